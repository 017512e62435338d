"""Put refitted trees back into the original library's classes."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from skprune._base.typing import Array
from skprune._compress.reference import Reference
from skprune.losses.links import apply_link
from skprune.models import Unwrapped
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
        if not adapter.agrees(self.X, _output(trees, trees.apply(adapter.encode(self.X)))):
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
        trees = replace(fitted, value=value, offset=offset, link=reference.scale.loss.link)
        return self.rewrap(adapter.write_trees(trees))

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
