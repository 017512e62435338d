"""What the user asks of a result."""

from __future__ import annotations

from functools import partial
from typing import Any

from skprune._base.checks import check_number, look_up
from skprune.sizing.costs import COSTS, Cost


class Budget:
    """The limits that a result must meet, and the loss that it may give up to be smaller.

    Attributes
    ----------
    limits : dict
        The limits that are set, by their names in `COSTS`.
    options : dict
        Those of the costs' options that are set, such as `feature_costs`.
    tolerance : float or None
    """

    def __init__(self, *, tolerance: float | None = None, **limits: Any) -> None:
        check_number("tolerance", tolerance)
        given = {option: limits.pop(option, None) for option in _options()}
        for name, limit in limits.items():
            look_up("limit", name, COSTS).check(name, limit)
        self.tolerance = tolerance
        self.limits = {name: limit for name, limit in limits.items() if limit is not None}
        self.options = {name: value for name, value in given.items() if value is not None}
        for option, name in _options().items():
            if option in self.options and name not in self.limits:
                raise ValueError(f"{option} only says how {name} is counted. Pass {name} too.")

    @classmethod
    def of(cls, holder: Any) -> Budget:
        """From the attributes of an estimator, or of a command's arguments."""
        names = "tolerance", *COSTS, *_options()
        return cls(**{name: getattr(holder, name, None) for name in names})

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that ask a verb for this budget."""
        return {**self.limits, **self.options, "tolerance": self.tolerance}

    def cost(self, name: str) -> Cost:
        cost = COSTS[name]
        if cost.of_built is None or cost.option not in self.options:
            return cost
        return Cost.of_model(partial(cost.of_built, **{cost.option: self.options[cost.option]}))

    def refuse(self, name: str, least: float) -> ValueError:
        return ValueError(
            f"No model meets {name}={self.limits[name]:,}: the smallest has {least:,.10g}. "
            f"Raise {name} to at least that."
        )


def _options() -> dict[str, str]:
    return {cost.option: name for name, cost in COSTS.items() if cost.option}
