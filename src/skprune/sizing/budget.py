"""What the user asks of a result."""

from __future__ import annotations

from typing import Any

from skprune._base.checks import check_number, look_up
from skprune.sizing.costs import COSTS, Cost


class Budget:
    """The limits that a result must meet, and the loss that it may give up to be smaller.

    Attributes
    ----------
    limits : dict
        The limits that are set, by their names in `COSTS`.
    tolerance : float or None
    """

    def __init__(self, *, tolerance: float | None = None, **limits: float | None) -> None:
        check_number("tolerance", tolerance)
        for name, limit in limits.items():
            look_up("limit", name, COSTS).check(name, limit)
        self.tolerance = tolerance
        self.limits = {name: limit for name, limit in limits.items() if limit is not None}

    @classmethod
    def of(cls, holder: Any) -> Budget:
        """From the attributes of an estimator, or of a command's arguments."""
        return cls(**{name: getattr(holder, name, None) for name in ("tolerance", *COSTS)})

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that ask a verb for this budget."""
        return {**self.limits, "tolerance": self.tolerance}

    def cost(self, name: str) -> Cost:
        return COSTS[name]

    def refuse(self, name: str, least: float) -> ValueError:
        return ValueError(
            f"No model meets {name}={self.limits[name]:,}: the smallest has {least:,.10g}. "
            f"Raise {name} to at least that."
        )
