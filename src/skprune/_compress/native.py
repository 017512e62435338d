"""Put refitted trees back into the original library's classes."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator

from skprune._base.typing import Array
from skprune._compress.reference import Reference
from skprune.losses.links import apply_link
from skprune.models import Unwrapped, calibration
from skprune.trees.flat import Trees

# The calibrator takes logarithms of the squeezed probabilities. Under this squeeze they are within
# about 1% of linear in the scores.
_MOST_SQUEEZE = 1e-3
# Leaves on a grid export in half the bits. This one moves the log odds by about 0.02.
_GRID = 0.04


@dataclass(frozen=True, eq=False)
class Builder:
    """Builds a model, and checks on the rows `X` that it predicts what its trees say."""

    wrapped: Unwrapped
    reference: Reference
    X: Any

    def check(self) -> None:
        """Refuse a model that cannot be read and rebuilt exactly, before any slow work."""
        adapter, trees = self.reference.adapter, self.reference.trees
        if not adapter.agrees(self.X, _output(trees, adapter.tree_leaves(self.X))):
            raise TypeError(
                f"This {type(adapter.model).__name__} does not predict what its trees add up to, "
                "so it cannot be compressed. Try skprune.prune."
            )

    def original(self) -> Any:
        if self.wrapped.calibrated:
            return deepcopy(self.wrapped.layers[0])
        adapter = self.reference.adapter
        return self.rewrap(adapter.rebuild(np.ones(adapter.n_members)))

    def build(self, fitted: Trees) -> Any:
        """The model whose scores, on the refit's scale, are the sum of these trees."""
        reference, adapter = self.reference, self.reference.adapter
        value, offset = reference.scale.to_model(fitted.value.astype(np.float64), fitted.offset)
        if fitted.average:
            value = value * fitted.n_trees
        squeeze = None
        if reference.votes:
            value, squeeze = _squeezed(value + offset, _GRID * np.sqrt(fitted.n_trees))
            offset = np.zeros(value.shape[1])
        trees = replace(fitted, value=value, offset=offset)
        ensemble = adapter.rebuild_trees(trees)
        if not type(adapter)(ensemble).agrees(self.X, _output(trees, self._leaves_in(trees))):
            raise RuntimeError(
                f"The rebuilt {type(ensemble).__name__} does not predict what was fitted. This is "
                "a fault in its adapter: please report it, with your library versions."
            )
        return self.rewrap(ensemble if squeeze is None else _sharpened(ensemble, 1 / squeeze))

    def _leaves_in(self, cut: Trees) -> Array:
        """Each row's leaf in the cut trees, found from its leaf in the original's."""
        full, leaves = self.reference.trees, self.reference.adapter.tree_leaves(self.X)
        parent, splits = np.arange(full.n_nodes), np.flatnonzero(full.left >= 0)
        parent[full.left[splits]] = parent[full.right[splits]] = splits

        def names(trees: Trees) -> Array:
            tree = np.repeat(trees.source_tree, np.diff(trees.bounds)).astype(np.int64)
            return tree << 32 | trees.source_node

        place = np.full(full.n_nodes, -1)
        place[np.isin(names(full), names(cut))] = np.arange(cut.n_nodes)
        leaves = leaves[np.isin(full.source_tree, cut.source_tree)]
        while (gone := place[leaves] < 0).any():
            leaves = np.where(gone, parent[leaves], leaves)
        return place[leaves]

    def rewrap(self, model: Any) -> Any:
        """The original's wrappers, less any calibrator, whose work the refit has done."""
        layers, after_calibrator = [], False
        for layer in self.wrapped.layers:
            its_own = after_calibrator and isinstance(layer, FrozenEstimator)
            after_calibrator = isinstance(layer, CalibratedClassifierCV)
            if not (after_calibrator or its_own):
                layers.append(layer)
        return replace(self.wrapped, layers=tuple(layers)).rewrap(model, None, np.empty(0))


def _output(trees: Trees, leaves: Array) -> Array:
    return apply_link(trees.link, trees.raw(leaves))


def _squeezed(scores: Array, step: float) -> tuple[Array, float]:
    """Valid probabilities, ``(1 + squeeze * scores) / classes``, for a forest's leaves to hold."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    scores = scores - scores.mean(axis=1, keepdims=True)
    # Rounding the running sum keeps each leaf's sum at 0.
    scores = np.diff(np.round(scores.cumsum(axis=1) / step), axis=1, prepend=0) * step
    squeeze = 1 / max(1 / _MOST_SQUEEZE, 1.01 * float(np.abs(scores).max()))
    return (1 + squeeze * scores) / scores.shape[1], squeeze


def _sharpened(forest: Any, factor: float) -> CalibratedClassifierCV:
    """The forest inside scikit-learn's temperature scaling, at a known inverse temperature."""
    # Only `fit` makes a calibrator, so it is fitted on a stand-in and then given its factor.
    codes = np.arange(len(forest.classes_)).repeat(3)
    X, stand_in = codes[:, None], DummyClassifier().fit(codes[:, None], codes)
    rows = np.arange(len(codes))
    model = CalibratedClassifierCV(
        FrozenEstimator(stand_in), method="temperature", cv=[(rows, rows)], ensemble=True
    )
    with config_context(enable_metadata_routing=False):
        model.fit(X, codes)
    (pair,) = model.calibrated_classifiers_
    pair.calibrators[0].beta_ = np.float64(factor)
    pair.classes = model.classes_ = forest.classes_
    model.cv, model.ensemble = None, False
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(forest, name):
            setattr(model, name, getattr(forest, name))
    return calibration.around(model, forest)
