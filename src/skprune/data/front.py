"""The trade-off between loss and cost."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from skprune._base.checks import check_number
from skprune._base.typing import Array

if TYPE_CHECKING:
    import pandas as pd

# Losses this close, relative to their size, differ only by rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Point:
    """One subset of a pool.

    Attributes
    ----------
    weights : array of shape (members,)
        0 for a dropped member. A kept one has 1, its number of repeats, or a refitted multiplier.
    loss : float
        The loss on the rows that the search saw. It flatters the subset: it is not an estimate
        of accuracy.
    cost : float
    shift : array or float
        The refitted change to a booster's intercept.
    details : mapping
        Figures that the method adds, such as a lower bound.
    """

    weights: Array = field(repr=False)
    loss: float
    cost: float
    shift: Array | float = field(default=0.0, repr=False)
    details: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def mask(self) -> Array:
        return self.weights != 0

    @property
    def members(self) -> Array:
        """The indices of the members kept."""
        return np.flatnonzero(self.weights)


@dataclass(frozen=True, eq=False, repr=False)
class Front:
    """Non-empty subsets that no other subset found beats on both loss and cost.

    Points run by rising cost, and so by falling loss.

    Attributes
    ----------
    points : tuple of Point
    objective, cost, method : str
        The names of what was minimised, and how.
    details : mapping
        Figures about the whole search, such as the number of evaluations.
    """

    points: tuple[Point, ...]
    objective: str
    cost: str
    method: str
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def masks(self) -> Array:
        """Booleans of shape (points, members)."""
        return self.weights != 0

    @property
    def weights(self) -> Array:
        return np.array([point.weights for point in self])

    @property
    def losses(self) -> Array:
        return np.array([point.loss for point in self])

    @property
    def costs(self) -> Array:
        return np.array([point.cost for point in self])

    @property
    def sizes(self) -> Array:
        """The number of distinct members in each point."""
        return self.masks.sum(axis=1)

    def __len__(self) -> int:
        return len(self.points)

    def __iter__(self) -> Iterator[Point]:
        return iter(self.points)

    def __getitem__(self, index: int) -> Point:
        return self.points[index]

    def pick(self, max_cost: float | None = None) -> Point:
        """The point with the lowest loss that costs at most `max_cost`."""
        check_number("max_cost", max_cost)
        allowed = [point for point in self if max_cost is None or point.cost <= max_cost]
        if not allowed:
            raise ValueError(
                f"No subset meets max_cost={max_cost:g}. The cheapest costs {self[0].cost:g} "
                f"({self.cost}): allow at least that."
            )
        return allowed[-1]

    def to_frame(self) -> pd.DataFrame:
        """A row for each point: `cost`, `loss`, `size`, `members` and the method's own figures."""
        import pandas as pd

        return pd.DataFrame(
            {"cost": p.cost, "loss": p.loss, "size": len(p.members), "members": p.members.tolist()}
            | dict(p.details)
            for p in self
        )

    def __repr__(self) -> str:
        title = f"Front of {len(self)} by {self.method} (search loss, not test accuracy)"
        lines = [f"{point.cost:>10.6g}  {point.loss:>12.6g}" for point in self]
        if len(lines) > 30:
            lines[20:-8] = [f"{'...':>10}"]
        return "\n".join([title, f"{self.cost:>10}  {self.objective:>12}", *lines])


def undominated(losses: Array, costs: Array) -> Array:
    """Indices of the points that no other beats, by rising cost. The first of equals stays."""
    order = np.lexsort((losses, costs))
    ranked = losses[order]
    best_before = np.minimum.accumulate(np.concatenate([[np.inf], ranked[:-1]]))
    return order[ranked + _ROUNDING * np.abs(ranked) < best_before]


def undominated_points(points: Iterable[Point]) -> tuple[Point, ...]:
    given = list(points)
    losses, costs = np.array([(point.loss, point.cost) for point in given]).T
    return tuple(given[index] for index in undominated(losses, costs))
