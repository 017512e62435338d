"""Each cell as one byte, which is all that the search for splits needs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.typing import Array

MOST_BINS = 256


@dataclass(frozen=True, eq=False)
class Bins:
    """How some features of a matrix become bytes. Bin 0 is for gaps and the rarest categories.

    Attributes
    ----------
    features : int array
        The columns that are binned.
    edges : list of arrays
        For a numeric feature, the thresholds between its bins. For a categorical one, the code
        in each bin from 1 on.
    n_categories : int array
        For every column of the matrix, as in `Trees`.
    """

    features: Array
    edges: list[Array]
    n_categories: Array

    @classmethod
    def of(cls, matrix: Array, features: Array, n_categories: Array, most: int) -> Bins:
        """`matrix` holds just `features`. A numeric one gets at most `most` bins."""
        edges = [
            _commonest(column) if n_categories[feature] else _thresholds(column, most)
            for feature, column in zip(features, matrix.T, strict=True)
        ]
        return cls(features, edges, n_categories)

    @property
    def categorical(self) -> Array:
        return self.n_categories[self.features] > 0

    @property
    def counts(self) -> Array:
        """Each feature's number of bins."""
        return np.array([len(own) for own in self.edges]) + 2 - self.categorical

    def shortened(self) -> Bins:
        """With thresholds of 8 significant bits, which export in half the bytes, if those do."""
        edges = list(self.edges)
        for at in np.flatnonzero(~self.categorical):
            bits = edges[at].astype(np.float32).view(np.uint32) + np.uint32(0x8000)
            edges[at] = np.unique((bits >> 16 << 16).view(np.float32)).astype(np.float64)
        kept = [(len(new) + 1) / (len(old) + 1) for new, old in zip(edges, self.edges, strict=True)]
        return replace(self, edges=edges) if np.median(kept) > 0.7 and min(kept) > 0.05 else self

    def transform(self, matrix: Array) -> Array:
        """Bytes of shape (features, rows), from a matrix that holds just `features`."""
        binned = np.empty(matrix.shape[::-1], np.uint8)
        for out, column, edges, categorical in zip(
            binned, matrix.T, self.edges, self.categorical, strict=True
        ):
            # Rounded, so that a decimal and its float32 take the same branch in every library.
            with np.errstate(over="ignore"):
                place = np.searchsorted(edges, column if categorical else column.astype(np.float32))
            known = np.append(edges, np.nan)[place] == column if categorical else column == column
            out[:] = (place + 1) * known
        return binned


def _commonest(codes: Array) -> Array:
    values, counts = np.unique(codes[codes >= 0], return_counts=True)
    return np.sort(values[np.argsort(-counts, kind="stable")[: MOST_BINS - 1]]).astype(np.float64)


def _thresholds(column: Array, most: int) -> Array:
    """Float32 numbers midway between values, so that every library and type routes rows alike."""
    with np.errstate(over="ignore"):
        single = column.astype(np.float32)
    values, counts = np.unique(single[np.isfinite(single)], return_counts=True)
    after = np.arange(len(values) - 1)
    if len(values) >= most:
        # A value with more than a bin's share of the rows must not use up the bins of the others.
        filled = np.cumsum(np.minimum(counts, counts.sum() / most))
        after = np.unique(np.searchsorted(filled, filled[-1] * np.arange(1, most - 1) / (most - 1)))
        after = after[after < len(values) - 1]
    middle = values[after] / 2 + values[after + 1] / 2
    return np.where(middle < values[after + 1], middle, values[after]).astype(np.float64)
