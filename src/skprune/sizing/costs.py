"""The costs that a budget can limit. Each measures a whole candidate, as not all add up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from skprune._base.checks import check_amounts, check_count, check_number, listing
from skprune._base.typing import Array
from skprune.codegen.compiled.timing import time_compiled
from skprune.data.front import Front, Point
from skprune.models.base import pickled_size
from skprune.models.programs.reading import read_program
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
    check : callable
        Refuses a limit that makes no sense, given its name and value.
    of_built : callable, optional
        From a model to its cost, where that is known only by building. Few are then measured.
    option : str, optional
        Another argument of the budget, which `of_built` takes.
    """

    measure: Callable[[Candidates, int], float]
    check: Callable[[str, Any], None] = check_count
    of_built: Callable[..., float] | None = None
    option: str | None = None

    @classmethod
    def of_model(
        cls, measure: Callable[..., float], check: Any = check_count, option: str | None = None
    ) -> Cost:
        return cls(
            lambda candidates, index: measure(candidates.build(index)), check, measure, option
        )

    @property
    def builds(self) -> bool:
        return self.of_built is not None


def priced_features(model: Any, feature_costs: Any = None) -> tuple[Array, Array]:
    """Whether the model depends on each of its input's columns, and what each costs."""
    program = read_program(model, "float64")
    names: Sequence[Any] = program.feature_names or range(program.n_features)
    if isinstance(feature_costs, Mapping | pd.Series):
        given = dict(feature_costs)
        if unknown := [name for name in given if name not in names]:
            raise ValueError(
                f"feature_costs names {unknown[0]!r}, but the model's columns are {listing(names)}."
            )
        feature_costs = [given.get(name, 1) for name in names]
    prices = np.ones(len(names)) if feature_costs is None else feature_costs
    reads = np.isin(np.arange(len(names)), program.features)
    return reads, check_amounts("feature_costs", prices, len(names), "column")


def _features(model: Any, feature_costs: Any = None) -> float:
    return float(np.dot(*priced_features(model, feature_costs)))


def _flash(model: Any) -> int:
    from skprune.codegen.c.header import flash_bytes

    return flash_bytes(read_program(model, "float32"))


def _latency(model: Any) -> float:
    return time_compiled(read_program(model, "float64")).one_row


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
    "max_features": Cost.of_model(_features, check_number, option="feature_costs"),
    "max_flash": Cost.of_model(_flash),
    "max_latency": Cost.of_model(_latency, check_number),
}
