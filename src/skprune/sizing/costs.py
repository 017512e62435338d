"""The costs that a budget can limit. Each measures a whole candidate, as not all add up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from skprune._base.checks import check_count, check_number
from skprune.data.front import Front, Point
from skprune.models.base import pickled_size
from skprune.sizing.held_out import HeldOut


class Candidates(Protocol):
    """Models by rising size. The front's come first, and the last is usually the original."""

    @property
    def points(self) -> Sequence[Point]: ...

    @property
    def front(self) -> Front: ...

    @property
    def held_out(self) -> HeldOut | None: ...

    def n_nodes(self, index: int) -> int | None: ...

    def build(self, index: int) -> Any: ...


@dataclass(frozen=True)
class Cost:
    """One way to measure a candidate.

    Attributes
    ----------
    measure : callable
        From the candidates and an index to that candidate's cost.
    builds : bool
        Whether that takes building the model, so that few candidates should be measured.
    check : callable
        Refuses a limit that makes no sense, given its name and value.
    """

    measure: Callable[[Candidates, int], float]
    builds: bool = False
    check: Callable[[str, Any], None] = check_count

    @classmethod
    def of_model(cls, measure: Callable[[Any], float], check: Any = check_count) -> Cost:
        """A cost that is known only from the built model."""
        return cls(lambda candidates, index: measure(candidates.build(index)), True, check)


def _nodes(candidates: Candidates, index: int) -> int:
    n_nodes = candidates.n_nodes(index)
    if n_nodes is None:
        raise ValueError("max_nodes needs members that are trees. Use max_bytes instead.")
    return n_nodes


#: Each cost, by the argument that limits it.
COSTS: dict[str, Cost] = {
    "max_members": Cost(lambda candidates, index: len(candidates.points[index].members)),
    "max_nodes": Cost(_nodes),
    "max_cost": Cost(lambda candidates, index: candidates.points[index].cost, check=check_number),
    "max_bytes": Cost.of_model(pickled_size),
}
