"""Quick learners whose mistakes differ from those of a forest or a booster."""

from __future__ import annotations

import numpy as np
from scipy import linalg
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.scale import Scale
from skprune._compress.table import Table

_BLOCK, _GRADIENT_ROWS = 128, 500


class KernelRidge:
    """Ridge regression with a Laplace kernel, which is smooth where trees are stepped.

    It is fitted twice. The first fit's gradients show the directions that matter, and the second
    stretches those (Radhakrishnan and others, "Mechanism for feature learning", Science 2024).
    """

    def __init__(self, table: Table, columns: Array, truth: Array, weights: Array) -> None:
        """The rows must be in random order, as only the first few thousand are used."""
        self._table, most = table, settings.KERNEL_ROWS
        points = table.points(columns[:, :most])
        self._mean = np.average(truth, axis=0, weights=weights).astype(np.float32)
        truth, ridges = truth - self._mean, settings.KERNEL_RIDGE * weights.mean() / weights
        self._stretch = np.eye(points.shape[1], dtype=np.float32)
        self._fit(points[: most // 2], truth, ridges)
        self._stretch = self._directions()
        self._fit(points, truth, ridges)

    def _fit(self, points: Array, truth: Array, ridges: Array) -> None:
        stretched = points @ self._stretch
        self._centre = stretched.mean(axis=0)
        self._reach = settings.KERNEL_REACH * np.sqrt(2 * stretched.var(axis=0).sum()) + 1e-12
        self._points = (stretched - self._centre) / self._reach
        squares = np.einsum("ij,ij->i", self._points, self._points)
        self._lifted = np.column_stack([-2 * self._points, np.ones_like(squares), squares]).T.copy()
        gram = self._kernel(self._points)
        gram.flat[:: len(gram) + 1] = 1 + ridges[: len(gram)].clip(settings.KERNEL_RIDGE / 3, 1e6)
        factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        self._weights = linalg.cho_solve(factor, truth[: len(gram)], check_finite=False).copy()

    def _kernel(self, points: Array) -> Array:
        squares = np.einsum("ij,ij->i", points, points)
        kernel = np.column_stack([points, squares, np.ones_like(squares)]) @ self._lifted
        for rows in np.array_split(kernel, -(-len(kernel) // 32)):  # each stays in the cache
            np.exp(np.negative(np.sqrt(np.abs(rows, out=rows), out=rows), out=rows), out=rows)
        return kernel

    def _directions(self) -> Array:
        at = self._points[:_GRADIENT_ROWS]
        kernel = self._kernel(at)
        distances = -np.log(kernel.clip(1e-30))
        pulls = np.where(distances > 2e-3, kernel / distances.clip(2e-3), 0)
        outer = np.zeros((at.shape[1],) * 2)
        for weights in self._weights.T:
            gradients = pulls @ (weights[:, None] * self._points) - (pulls @ weights)[:, None] * at
            outer += gradients.T @ gradients
        sizes, axes = np.linalg.eigh(outer / (np.trace(outer) + 1e-300))
        return (axes * sizes.clip(1e-12) ** 0.25).astype(np.float32)

    def scores(self, columns: Array) -> Array:
        points = (self._table.points(columns) @ self._stretch - self._centre) / self._reach
        blocks = np.array_split(points, -(-len(points) // _BLOCK))
        return np.vstack([self._kernel(own) @ self._weights for own in blocks]) + self._mean


class Booster:
    """A small booster for one output, which follows a faint signal where a forest follows noise."""

    def __init__(
        self, table: Table, columns: Array, truth: Array, weights: Array, scale: Scale
    ) -> None:
        self._classifies, n_rows = scale.classifies, len(weights)
        family = (
            HistGradientBoostingClassifier if self._classifies else HistGradientBoostingRegressor
        )
        self._categorical = table.bins.categorical & (table.bins.counts <= settings.BINS)
        self._model = family(
            max_leaf_nodes=int(np.clip(np.sqrt(n_rows) / 5, 4, 64)),
            min_samples_leaf=int(np.clip(n_rows / 50, 2, 20)),
            max_features=0.3,
            l2_regularization=1.0,
            categorical_features=self._categorical if self._categorical.any() else None,
            early_stopping=False,
            random_state=0,
        )
        even = (weights == weights[0]).all()  # weights make its binning slow
        self._model.fit(columns.T, truth[:, 0], None if even else weights / weights.mean())

    def scores(self, columns: Array) -> Array:
        ask = self._model.decision_function if self._classifies else self._model.predict
        return ask(columns.T).astype(np.float32)[:, None]
