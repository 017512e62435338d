"""Open results that were pickled before they had a format version, by release 0.1.0.

Such a pickle holds the objects that did the work, and their classes are gone or changed. They are
loaded as inert stand-ins, and the candidates are made anew from what those hold.
"""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib.numpy_pickle import NumpyUnpickler
from joblib.numpy_pickle_utils import _COMPRESSORS, _detect_compressor
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator

from skprune._base.typing import Array
from skprune.data.front import Point
from skprune.models import Adapter, Unwrapped, adapt, calibration, unwrap
from skprune.result.candidates import Candidates, Subsets
from skprune.sizing.held_out import HeldOut
from skprune.trees.flat import Trees

_STOOD_IN_FOR = (
    "skprune._compress.",
    "skprune._subsets",
    "skprune.estimators._bacing_adapter",
    "skprune.models.",
    "skprune.trees.",
)


class _StandIn:
    """Takes any class's attributes, and runs none of its code."""

    def __new__(cls, *items: Any) -> _StandIn:  # a named tuple has items
        return super().__new__(cls)


class _Unpickler(NumpyUnpickler):
    """joblib's, which reads plain pickles too."""

    def __init__(self, path: str, stream: Any) -> None:
        super().__init__(path, stream, None)
        self.classes: list[Any] = []

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(_STOOD_IN_FOR):
            return type(name, (_StandIn,), {})
        self.classes.append(super().find_class(module, name))
        return self.classes[-1]


def unpickle(path: str | os.PathLike[str]) -> tuple[Any, list[Any]]:
    """What a pickle or joblib file holds, and the classes that it names."""
    with Path(path).open("rb") as stream:
        compressor = _COMPRESSORS.get(_detect_compressor(stream))
        content = stream if compressor is None else compressor.decompressor_file(stream)
        unpickler = _Unpickler(os.fspath(path), content)
        return unpickler.load(), unpickler.classes


def read_unversioned(state: dict[str, Any]) -> tuple[Candidates, int, Any]:
    """As `read_state`, from the attributes of an old `Result`."""
    old = state["candidates"]
    candidates = _of_compress(old, state) if hasattr(old, "stages") else _of_prune(old)
    return candidates, state["index"], state["model"]


def _of_prune(old: Any) -> Candidates:
    builder, each = old.builder, old.builder.nodes
    subsets = Subsets(votes=builder.pool.kind == "votes")
    nodes = [None if each is None else int(each[point.mask].sum()) for point in old.points]
    held = old.held_out and _with_caution(old)
    candidates = Candidates(old.original, subsets, old.points, nodes, old.front, held, old.seen)
    wrapped = unwrap(old.original)
    if wrapped.calibrated:
        adapter = adapt(wrapped.ensemble)
        adapter = adapter.as_votes() if subsets.votes else adapter
        subsets.live = partial(_recalibrated, wrapped, adapter, builder.X, builder.target)
    return candidates


def _with_caution(old: Any) -> HeldOut:
    """The estimate, with the margins by which that release chose sizes."""
    held, n_front = old.held_out, len(old.front)
    cautious = held.excess + held.margin * (np.arange(len(held.excess)) < n_front)
    if old.by_chance is None:
        cautious[n_front - 1] -= 2 * held.margin[n_front - 1]
    elif old.builder.pool.kind == "scores":
        close = old.by_chance * (1 if held.relative else 2)
        cautious = np.clip(close, held.excess - held.margin, held.excess + held.margin)
    else:
        cautious = np.maximum(held.excess, old.by_chance)
    # Along the front, a larger size was never taken for the worse.
    cautious[:n_front] = np.maximum.accumulate(cautious[n_front - 1 :: -1])[::-1]
    return replace(held, cautious=cautious, n_rows=len(old.builder.target))


def _recalibrated(wrapped: Any, adapter: Any, X: Any, target: Any, point: Point) -> Any:
    ensemble = adapter.rebuild(point.weights, point.shift)
    return wrapped.rewrap(ensemble, X, target.labels, target.sample_weight)


def _of_compress(old: Any, state: dict[str, Any]) -> Candidates:
    wrapped, reference = unwrap(old.original), old.builder.reference
    adapter = adapt(wrapped.ensemble)
    old_trees, trees = reference.trees, adapter.read_trees()
    places = _same_nodes(old_trees, trees)
    models = []
    for stage in old.stages:
        kept = places[np.isin(_node_names(old_trees), _node_names(stage.trees))]
        model = _refitted(adapter, trees, kept, stage.trees, reference.scale)
        models.append(_without_calibrators(wrapped).rewrap(model))
    models.append(old.original)
    models[state["index"]] = state["model"]
    nodes = [int(point.cost) for point in old.points]
    held = replace(old.held_out, basis=old.basis, n_rows=len(old.rows.target))
    # The caution and the guard on the balanced error that chose sizes then.
    usual = held.allowance(None) or np.inf
    cautious = held.excess + 0.7 * np.minimum(held.margin / 1.645, usual)
    held = replace(held, cautious=cautious, strain=old.balanced / (4 * usual))
    return Candidates(old.original, models, old.points, nodes, old.front, held, old.seen)


def _node_names(trees: Any) -> Array:
    """The same number for a node of the original, and for what a cut has left of it."""
    tree = np.repeat(trees.source_tree, np.diff(trees.bounds)).astype(np.int64)
    return tree << 32 | trees.source_node


def _same_nodes(old: Any, new: Trees) -> Array:
    """Each old node's place in today's reading, which may swap the sides of a split."""
    places = np.empty(len(old.left), np.intp)
    level, places[old.bounds[:-1]] = old.bounds[:-1], new.bounds[:-1]

    def unlike(ours: Array, theirs: Array) -> Array:
        values = ((old.value[ours] - new.value[theirs]) ** 2).sum(axis=1)
        return values + (old.cover[ours] - new.cover[theirs]) ** 2

    while len(splits := level[old.left[level] >= 0]):
        left, right = old.left[splits], old.right[splits]
        first, second = new.left[places[splits]], new.right[places[splits]]
        swapped = unlike(left, second) + unlike(right, first) < unlike(left, first) + unlike(
            right, second
        )
        places[left], places[right] = np.where(swapped, [second, first], [first, second])
        level = np.concatenate([left, right])
    return places


def _refitted(adapter: Adapter, trees: Trees, kept: Array, cut: Any, scale: Any) -> Any:
    """The model of the `kept` nodes, with the values of `cut`, which are on the refit's scale."""
    value, offset, link = cut.value.astype(np.float64), cut.offset, scale.loss.link
    if link == "exp":
        offset = offset + np.log(scale.unit)
    else:
        value, offset = value * scale.unit, offset * scale.unit + scale.centre
    n_trees, squeeze = len(cut.bounds) - 1, None
    value = value * n_trees if cut.average else value
    if cut.link == "identity" and link in ("sigmoid", "softmax"):
        value, squeeze = _squeezed(value + offset, 0.04 * np.sqrt(n_trees))
        offset = np.zeros(value.shape[1])
    values = np.zeros((trees.n_nodes, value.shape[1]))
    values[kept] = value
    trees = replace(trees, value=values, offset=offset)
    model = adapter.write_trees(trees.keep(np.isin(np.arange(trees.n_nodes), kept)))
    return model if squeeze is None else _with_temperature(model, 1 / squeeze)


def _squeezed(scores: Array, step: float) -> tuple[Array, float]:
    """Probabilities ``(1 + squeeze * scores) / classes``, as that release's forests held them."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    scores = scores - scores.mean(axis=1, keepdims=True)
    scores = np.diff(np.round(scores.cumsum(axis=1) / step), axis=1, prepend=0) * step
    squeeze = 1 / max(1000, 1.01 * float(np.abs(scores).max()))
    return (1 + squeeze * scores) / scores.shape[1], squeeze


def _with_temperature(forest: Any, factor: float) -> CalibratedClassifierCV:
    # Only `fit` makes a calibrator, so it is fitted on a stand-in and then given its factor.
    codes = np.arange(len(forest.classes_)).repeat(3)
    rows, stand_in = np.arange(len(codes)), DummyClassifier().fit(codes[:, None], codes)
    model = CalibratedClassifierCV(
        FrozenEstimator(stand_in), method="temperature", cv=[(rows, rows)], ensemble=True
    )
    with config_context(enable_metadata_routing=False):
        model.fit(codes[:, None], codes)
    (pair,) = model.calibrated_classifiers_
    pair.calibrators[0].beta_ = np.float64(factor)
    pair.classes = model.classes_ = forest.classes_
    model.cv, model.ensemble = None, False
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(forest, name):
            setattr(model, name, getattr(forest, name))
    return calibration.around(model, forest)


def _without_calibrators(wrapped: Unwrapped) -> Unwrapped:
    """The refit did their work. A frozen layer just inside one goes with it."""
    outside = zip(wrapped.layers, (None, *wrapped.layers), strict=False)
    layers = tuple(
        layer
        for layer, outer in outside
        if not isinstance(
            outer if isinstance(layer, FrozenEstimator) else layer, CalibratedClassifierCV
        )
    )
    return replace(wrapped, layers=layers)
