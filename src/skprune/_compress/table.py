"""Raw rows as bins, and as points in a space where near rows are alike."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor

from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.source import Source
from skprune._compress.writers import writer_for
from skprune.data.rows import count_rows, spread_rows, take_rows
from skprune.trees.student.bins import MOST_BINS, Bins

_BLOCK_CELLS, _SAMPLED_ROWS = 2**22, 20_000
_MOST_LEVELS, _MOST_SPREADS = 12, 4


class Table:
    """The features that a model relies on, binned as they are in some rows `X`.

    Attributes
    ----------
    bins : Bins
    importance : array of shape (features,)
    """

    def __init__(
        self, source: Source, into: str | None, n_targets: int, X: Any, short_edges: bool
    ) -> None:
        """`short_edges` asks for thresholds that take two bytes in an export."""
        self.source, self._options = source, (into, n_targets, short_edges)
        _, X = spread_rows(X, max(min(_SAMPLED_ROWS, 4 * _BLOCK_CELLS // _width(X)), 500))
        inputs = source.wrapped.transform(X)
        self.writer = writer = writer_for(source, into, inputs, n_targets)
        importance = self._importance(X, inputs)
        ranked = np.argsort(-importance, kind="stable")[: settings.MOST_FEATURES]
        features = np.sort(ranked[: max(np.count_nonzero(importance), 1)])
        self.importance = importance[features] + 1e-12
        matrix = writer.encode(inputs, features)
        self.bins = Bins.of(matrix, features, writer.n_categories, settings.BINS)
        if short_edges:
            self.bins = self.bins.shortened()
        pairs = zip(self.bins.transform(matrix), matrix.T, self.bins.categorical, strict=True)
        self._coordinates = [
            (own * share**settings.IMPORTANCE_POWER).astype(np.float32)
            for own, share in zip(map(_coordinates, pairs), self.importance, strict=True)
        ]

    def like(self, source: Source, X: Any) -> Table:
        """The table for a twin, whose steps and categories are its own."""
        into, n_targets, short_edges = self._options
        return self if source is self.source else Table(source, into, n_targets, X, short_edges)

    def _importance(self, X: Any, inputs: Any) -> Array:
        if self.source.importances is not None and self.writer.same_columns:
            return self.source.importances
        rows, inputs = spread_rows(inputs, 4000)
        if not sparse.issparse(inputs):
            matrix = self.writer.encode(inputs, np.arange(len(self.writer.n_categories)))
            inputs = np.nan_to_num(matrix.clip(-1e30, 1e30), nan=-1e30)
        guide = ExtraTreesRegressor(20, max_features=0.3, min_samples_leaf=3, random_state=0)
        return guide.fit(inputs, self.source.output(take_rows(X, rows))).feature_importances_

    def columns(self, inputs: Any) -> Array:
        """The bins, as (features, rows), of rows that the pipeline's steps have transformed."""
        return self.bins.transform(self.writer.encode(inputs, self.bins.features))

    def bins_of(self, X: Any) -> Array:
        """The bins of raw rows."""
        blocks = (take_rows(X, rows) for rows in self.blocks(X, count_rows(X)))
        return np.hstack([self.columns(self.source.wrapped.transform(own)) for own in blocks])

    def read(self, X: Any) -> tuple[Array, Array]:
        """The bins of raw rows, and the source's output for them."""
        parts = []
        for rows in self.blocks(X, count_rows(X)):
            block = take_rows(X, rows)
            inputs = self.source.wrapped.transform(block)
            parts.append((self.columns(inputs), self.source.output(block, inputs)))
        return joined(parts)

    def blocks(self, X: Any, count: int) -> Iterator[slice]:
        """Runs of `count` rows like `X`, each of bounded size."""
        width = _width(X) if sparse.issparse(X) else max(_width(X), len(self.writer.n_categories))
        step = max(_BLOCK_CELLS // width, 500)
        return (slice(start, min(start + step, count)) for start in range(0, count, step))

    def points(self, columns: Array) -> Array:
        """Float32 coordinates of binned rows."""
        return np.hstack(
            [own[cells] for own, cells in zip(self._coordinates, columns, strict=True)]
        )


def joined(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    columns, outputs = zip(*parts, strict=True)
    return np.hstack(columns), np.concatenate(outputs)


def _width(X: Any) -> int:
    """The cells that a row takes, once the features in use are dense."""
    if sparse.issparse(X):
        return max(X.nnz // X.shape[0], min(X.shape[1], settings.MOST_FEATURES))
    return max(prod(getattr(X, "shape", ())[1:]), 1)


def _coordinates(feature: tuple[Array, Array, bool]) -> Array:
    """For each bin: the mean of its value and its rank, in spreads; or which level it is."""
    cells, values, categorical = feature
    counts = np.bincount(cells, minlength=MOST_BINS)
    if categorical:
        levels = np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(counts))]
        return (np.arange(MOST_BINS)[:, None] == levels) * 1.5
    counts[0] = 0
    finite = np.where(np.isfinite(values), values, 0).astype(np.float64).clip(-1e100, 1e100)
    means = np.bincount(cells, finite, MOST_BINS) / counts.clip(1)
    place = np.zeros(MOST_BINS)
    for own in means, counts.cumsum() - counts / 2:
        centred = own - counts @ own / max(counts.sum(), 1)
        spread = np.sqrt(counts @ centred**2 / max(counts.sum(), 1)) or np.inf
        place += (centred / spread).clip(-_MOST_SPREADS, _MOST_SPREADS) / 2
    place[0] = 0
    if not (cells == 0).any():
        return place[:, None]
    return np.column_stack([place, np.arange(MOST_BINS) == 0])
