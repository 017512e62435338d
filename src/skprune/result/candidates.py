"""The models that one search found, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import IsolationForest

from skprune.data.front import Front, Point
from skprune.data.seen import SeenRows
from skprune.models import adapt, unwrap
from skprune.reporting.subject import Subject
from skprune.result.copies import snapshot
from skprune.sizing.held_out import HeldOut


@dataclass(eq=False)
class Subsets:
    """`prune`'s models, which are built on demand from the original and a point's weights.

    Attributes
    ----------
    votes : bool
        Whether the weights count the members' votes, as `Adapter.as_votes` reads them.
    live : callable, optional
        Builds a point's model while the rows are at hand: it checks the model on them, and fits
        any calibrator. It is never stored.
    calibrators : dict
        By a point's index, what was fitted for each calibrator around its model.
    thresholds : dict
        By a point's index, an isolation forest's `offset_`.
    """

    votes: bool = False
    live: Callable[[Point], Any] | None = None
    calibrators: dict[int, list[Any]] = field(default_factory=dict)
    thresholds: dict[int, float] = field(default_factory=dict)


@dataclass(eq=False)
class Candidates:
    """Models by rising cost, with what is known of each.

    Attributes
    ----------
    original
        The model that was given, as it was then.
    models : sequence of fitted models, or Subsets
    points : sequence of Point
        The front's points, and any larger ones that are kept in case those lose too much.
    nodes : sequence of int or None
    front : Front
    held_out : HeldOut or None
    seen : SeenRows or None
        Hashes of the rows that the search saw, so that a report on them is not taken for a test.
    objective : str, Objective, callable or None
        The measure that the user named. A function of the user's own is not stored.
    sparse : bool
        Whether the rows were sparse, which changes how XGBoost reads a zero.
    alternatives : callable, optional
        From a number of nodes to simpler models by name. It holds rows, and is never stored.
    """

    original: Any
    models: Sequence[Any] | Subsets
    points: Sequence[Point]
    nodes: Sequence[int | None]
    front: Front
    held_out: HeldOut | None
    seen: SeenRows | None = None
    _: KW_ONLY
    objective: Any = None
    sparse: bool = False
    alternatives: Callable[[int], dict[str, Any]] | None = None

    def __post_init__(self) -> None:
        given, self.original = self.original, snapshot(self.original)
        if isinstance(self.models, list):
            self.models = [self.original if model is given else model for model in self.models]

    def n_nodes(self, index: int) -> int | None:
        return self.nodes[index]

    def build(self, index: int) -> Any:
        """A new model for one point."""
        if not isinstance(self.models, Subsets):
            return deepcopy(self.models[index])
        point = self.points[index]
        if self.models.live is not None:
            return self.models.live(point)
        wrapped = self.subject.wrapped
        adapter = self.subject.adapter or adapt(wrapped.ensemble)  # which says why there is none
        adapter = adapter.as_votes() if self.models.votes else adapter
        fitted = iter(self.models.calibrators.get(index, ()))
        layers = tuple(
            _with(layer, calibrated_classifiers_=[deepcopy(next(fitted))])
            if isinstance(layer, CalibratedClassifierCV)
            else layer
            for layer in wrapped.layers
        )
        ensemble = adapter.rebuild(point.weights, point.shift)
        if index in self.models.thresholds:
            ensemble.offset_ = self.models.thresholds[index]
        return replace(wrapped, layers=layers).rewrap(ensemble)

    def finish_with_rows(self) -> None:
        """Keep what each point's model learns from the rows, so that none need be stored."""
        subsets = self.models
        if not (isinstance(subsets, Subsets) and self.subject.wrapped.needs_rows):
            return
        for index in set(range(len(self.points))) - set(subsets.calibrators):
            built = unwrap(self.build(index))
            if isinstance(built.ensemble, IsolationForest):
                subsets.thresholds[index] = built.ensemble.offset_
            subsets.calibrators[index] = [
                _with(layer.calibrated_classifiers_[0], estimator=None)
                for layer in built.layers
                if isinstance(layer, CalibratedClassifierCV)
            ]

    @property
    def are_subsets(self) -> bool:
        return isinstance(self.models, Subsets)

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.original)

    @cached_property
    def original_size(self) -> tuple[int | None, int | None]:
        """The original's members and nodes."""
        return self.subject.count_parts()


def _with(holder: Any, **attributes: Any) -> Any:
    changed = copy(holder)
    vars(changed).update(attributes)
    return changed
