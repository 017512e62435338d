"""A program's input: the raw columns, and the features that are looked up from them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skprune._base.typing import Array
from skprune.trees.hashing import category_hash


@dataclass(frozen=True, eq=False)
class Column:
    """One column of the raw table.

    Attributes
    ----------
    name : str or None
    categories : object array of str, or None
        None if the column holds numbers, even ones that stand for categories: they reach the trees
        as they are. Text reaches them as a code: the position of ``str(cell)`` in `categories`, or
        their number if it is not among them. A gap is NaN in both.
    refuses_gaps : bool
        Whether the model raises on a gap here. The program gives some answer all the same.
    allowed : array or None
        If the model raises on a category that it never saw: the numbers or codes that it takes.
    dropped : bool
        Whether the model drops the column unread, so that it may hold anything.
    hashes : rising int array or None
        If set, a word's code is the position of its hash here, and `categories` are stand-ins.
    """

    name: str | None = None
    categories: Array | None = None
    refuses_gaps: bool = False
    allowed: Array | None = None
    dropped: bool = False
    hashes: Array | None = None

    def hashed_code(self, cell: Any) -> int:
        assert self.hashes is not None
        at = int(np.searchsorted(self.hashes, own := category_hash(cell)))
        return at if own in self.hashes[at : at + 1] else len(self.hashes)

    def encode(self, cells: Any) -> Array:
        """The cells as float64 numbers or codes."""
        cells = pd.Series(cells)
        if self.categories is None:
            return cells.to_numpy(np.float64, na_value=np.nan)
        which, distinct = pd.factorize(cells.astype(object))
        if self.hashes is not None:
            return np.array([*map(self.hashed_code, distinct), np.nan])[which]
        found = pd.Index(self.categories, object).get_indexer([str(word) for word in distinct])
        return np.append(np.where(found < 0, len(self.categories), found), np.nan)[which]


@dataclass(frozen=True, eq=False)
class Bins:
    """A whole number for each range of one column.

    A cell with ``edges[i - 1] < cell <= edges[i]`` gives ``values[i]``, and a gap gives the last
    of the ``len(edges) + 2`` values. A text column's edges are 0, 1, 2 and so on, up to its last
    category, so that a code is its own i.
    """

    column: int
    edges: Array
    values: Array

    @property
    def inputs(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return 1

    @property
    def identity(self) -> tuple[int, bytes, bytes]:
        """Equal for bins that give the same."""
        return self.column, self.edges.tobytes(), self.values.tobytes()

    def apply(self, rows: Array) -> Array:
        cells = rows[:, self.column]
        return self.values[np.where(np.isnan(cells), -1, np.searchsorted(self.edges, cells))]


@dataclass(frozen=True, eq=False)
class Combination:
    """Features that are looked up by several columns at once, as CatBoost's statistics are.

    Attributes
    ----------
    terms : tuple of Bins
        Their int64 values add up, wrapping around, to a row's key.
    keys : sorted int64 array
    values : array of shape (keys + 1, features)
        Small whole numbers for each key, and lastly for a key that is not listed.
    """

    terms: tuple[Bins, ...]
    keys: Array
    values: Array

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(term.column for term in self.terms)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def apply(self, rows: Array) -> Array:
        key = np.sum([term.apply(rows) for term in self.terms], axis=0)
        return self.values[pd.Index(self.keys).get_indexer(key)]
