"""The costs that a budget can limit. Each measures a whole candidate, as not all add up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from skprune._base.checks import check_amounts, check_count, check_number, listing
from skprune._base.typing import Array
from skprune.codegen.c import flash_bytes
from skprune.codegen.compiled.timing import time_compiled
from skprune.data.front import Front, Point
from skprune.data.names import spellable
from skprune.models.base import pickled_size
from skprune.models.programs.reading import read_program
from skprune.sizing.held_out import HeldOut
from skprune.trees.program import Program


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
        From a model, and whether its rows are sparse, to a cost that is known only by building.
        Few candidates are then measured.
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
        def of_candidate(candidates: Candidates, index: int) -> float:
            if candidates.n_nodes(index) is None and candidates.n_nodes(0) is not None:
                with suppress(TypeError, ValueError):  # the original may have no export
                    return measure(candidates.build(index))
                return np.inf
            return measure(candidates.build(index), getattr(candidates, "sparse", False))

        return cls(of_candidate, check, measure, option)

    @property
    def builds(self) -> bool:
        return self.of_built is not None


def priced_features(model: Any, feature_costs: Any = None) -> tuple[Array, Array]:
    """Whether the model depends on each of its input's columns, and what each costs."""
    program = _program(model, "float64", sparse=False)
    names: Sequence[Any] = program.feature_names or range(program.n_features)
    if isinstance(feature_costs, Mapping | pd.Series):
        given = {
            spellable(name) if isinstance(name, str) and name not in names else name: cost
            for name, cost in feature_costs.items()
        }
        if unknown := [name for name in given if name not in names]:
            raise ValueError(
                f"feature_costs names {unknown[0]!r}, but the model's columns are {listing(names)}."
            )
        feature_costs = [given.get(name, 1) for name in names]
    prices = np.ones(len(names)) if feature_costs is None else feature_costs
    reads = np.isin(np.arange(len(names)), program.features)
    return reads, check_amounts("feature_costs", prices, len(names), "column")


def _program(model: Any, dtype: str, sparse: bool) -> Program:
    return read_program(model, dtype, sparse=sparse, hashes=True, checked=False)


def _features(model: Any, sparse: bool = False, feature_costs: Any = None) -> float:
    return float(np.dot(*priced_features(model, feature_costs)))


def _bytes(model: Any, sparse: bool = False) -> int:
    return pickled_size(model)


def _flash(model: Any, sparse: bool = False) -> int:
    return flash_bytes(_program(model, "float32", sparse))


def _latency(model: Any, sparse: bool = False) -> float:
    return time_compiled(_program(model, "float64", sparse)).one_row


def _nodes(candidates: Candidates, index: int) -> float:
    """An original that is not made of trees meets no limit on nodes."""
    if candidates.n_nodes(0) is None:
        raise ValueError("max_nodes needs members that are trees. Use max_bytes instead.")
    n_nodes = candidates.n_nodes(index)
    return np.inf if n_nodes is None else n_nodes


#: Each cost, by the argument that limits it.
COSTS: dict[str, Cost] = {
    "max_members": Cost(lambda candidates, index: len(candidates.points[index].members)),
    "max_nodes": Cost(_nodes),
    "max_cost": Cost(lambda candidates, index: candidates.points[index].cost, check=check_number),
    "max_bytes": Cost.of_model(_bytes),
    "max_features": Cost.of_model(_features, check_number, option="feature_costs"),
    "max_flash": Cost.of_model(_flash),
    "max_latency": Cost.of_model(_latency, check_number),
}
