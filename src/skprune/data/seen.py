"""Recognise the rows that a result was chosen on, without keeping them."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from skprune._base.typing import Array
from skprune.data.rows import spread_rows

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 100_000, 2000, 2**22
_FALSE_ALARMS = 1e-5


@dataclass(frozen=True, eq=False)
class SeenRows:
    """A hash of each row of some tables, or of a sample where they are large."""

    hashes: tuple[Array, ...]

    @classmethod
    def of(cls, *tables: Any) -> SeenRows:
        return cls(tuple(map(_hash_sample, tables)))

    def recognises(self, X: Any) -> bool:
        """Whether `X` shares more rows with one of the tables than fresh rows would."""
        given = _hash_sample(X)
        return any(_share_rows(seen, given) for seen in self.hashes)


def _share_rows(seen: Array, given: Array) -> bool:
    """Real data repeats rows, so a match proves nothing; but chance puts twins on either side."""
    if np.array_equal(np.sort(seen), np.sort(given)):
        return True
    values, counts = np.unique(np.concatenate([seen, given]), return_counts=True)
    twins = values[counts == 2]
    parted = np.count_nonzero(np.isin(twins, seen) & np.isin(twins, given))
    by_chance = 2 * len(seen) * len(given) / (len(seen) + len(given)) ** 2
    return bool(stats.binom.sf(parted - 1, len(twins), by_chance) < _FALSE_ALARMS)


def _hash_sample(X: Any) -> Array:
    width = 1 if sparse.issparse(X) else max(1, prod(getattr(X, "shape", ())[1:]))
    _, X = spread_rows(X, min(_MOST_ROWS, max(_LEAST_ROWS, _MOST_CELLS // width)))
    return hash_rows(X)


def hash_rows(X: Any) -> Array:
    """A uint64 for each row: the same in float32 and float64, and dense or sparse."""
    if sparse.issparse(X):
        return _hash_numbers(X)
    if not isinstance(X, pd.DataFrame):
        cells = np.asarray(X, object if isinstance(X, list) else None)
        X = pd.DataFrame(cells.reshape(len(cells), -1), copy=False).infer_objects()
    numeric = np.array([kind.kind in "biuf" for kind in X.dtypes], bool)
    # Rounded to float32, so that the same rows match after a trip through a text file.
    with np.errstate(over="ignore"):
        hashes = _hash_numbers(X.iloc[:, numeric].to_numpy(np.float32, na_value=np.nan))
    if not numeric.all():
        text = X.iloc[:, ~numeric].astype(str)
        hashes += pd.util.hash_pandas_object(text, index=False).to_numpy()
    return hashes


def _hash_numbers(numbers: Any) -> Array:
    factors = np.random.default_rng(0).integers(2**64, size=numbers.shape[1], dtype=np.uint64)
    if sparse.issparse(numbers):
        numbers = sparse.csr_array(numbers)
        bits = numbers.data.astype(np.float32).view(np.uint32).astype(np.uint64)
        return sparse.csr_array((bits, numbers.indices, numbers.indptr), numbers.shape) @ factors
    return np.einsum("ij,j->i", numbers.view(np.uint32), factors)
