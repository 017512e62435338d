"""Add the values of the leaves that rows reached to their scores.

Every way adds in float64 and in the trees' order, so a row's result never depends on its batch.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.compiled.arithmetic import LANES, fill
from skprune.codegen.compiled.simd import (
    PERMUTE_BYTES,
    REGISTER_BYTES,
    convert,
    full,
    interleave,
    load,
    lookup,
    shifted,
    store,
    transpose,
    view,
    where,
)
from skprune.codegen.compiled.splits import Splits, first_alike
from skprune.codegen.compiled.stages import (
    Constant,
    Grid,
    Memory,
    Pointer,
    Stage,
    indices,
    table,
    unpack,
    whole,
    zeros,
)

#: The leaves whose values one permute chooses among: two AVX-512 registers, or one of AVX2.
_PAGE = 32 if PERMUTE_BYTES == 64 else 8
_PAGED_ROWS = REGISTER_BYTES
_ROWS = 4


class _Add(NamedTuple):
    leaves: Pointer
    scores: Pointer
    stride: int
    runs: Pointer  #: For each: the column that its terms add to, and the first of them.
    n_runs: int
    terms: Pointer  #: For each: where its tree's leaves and its values start, and its pages.
    values: Pointer
    in_float32: Any


class _AddVectors(NamedTuple):
    leaves: Pointer
    scores: Pointer
    stride: int
    runs: Pointer
    n_runs: int
    terms: Pointer
    values: Pointer
    places: Pointer  #: Where each leaf's values are. Leaves that are alike share theirs.
    width: int
    lanes: Any


class Sums:
    """The stages that add ranges of trees, by whichever way is quickest for their shape."""

    def __init__(self, splits: Splits, leaves: Grid, scores: Grid, memory: Memory) -> None:
        value = splits.trees.value[splits.leaves]
        self._leaves, self._scores, self._column = leaves, scores, splits.trees.column
        self._pages = whole(splits.n_leaves, _PAGE) // _PAGE
        self._starts, width = splits.leaf_bounds[:-1, None], value.shape[1]
        n_scores = len(splits.trees.offset)
        self.before, self.after = [fill(scores, np.zeros(n_scores))], []
        self._function: Any = _add_scalars
        self._tables: tuple[Any, ...] = (
            table(value, np.float64),
            Constant(value.dtype == np.float32),
        )
        lanes = min(2 ** int(width - 1).bit_length(), REGISTER_BYTES // 2)
        # In cycles for a row and a tree.
        by_pages = self._pages.mean() * width * (0.1 if PERMUTE_BYTES == 64 else 0.3)
        by_rows = 0.8 + 4 * width / REGISTER_BYTES * (width > 1)
        can_page = PERMUTE_BYTES and leaves.cells.dtype == np.uint8 and value.dtype == np.float64
        if can_page and by_pages < by_rows:
            self._function = _add_pages
            self._starts, words = _paged(splits, value, self._pages)
            self._tables = words, Constant(0)
        elif width > 1:
            distinct, which = np.unique(first_alike(value), return_inverse=True)
            padded = whole(width, lanes)
            values = table(np.pad(value[distinct], [(0, 0), (0, padded - width)]), np.float64)
            step = int(whole(max(self._column.max() + padded, n_scores), lanes))
            sums = memory.buffer(np.float64, whole(memory.n_rows, LANES) * step)
            places = table(np.arange(whole(n_scores, LANES)) * scores.stride, np.int64)
            turn = _Turn(sums, step, scores.cells, places, n_scores)
            self.before, self.after = [Stage(_clear_sums, turn)], [Stage(_turn_sums, turn)]
            self._scores = Grid(sums, step)
            self._function = _add_vectors
            self._tables = values, indices(which * padded), width, Constant(lanes)

    def add(self, start: int, end: int) -> Stage:
        """For trees whose leaves are first in the grid."""
        starts = self._starts[start:end]
        tree, own = np.indices(starts.shape).reshape(2, -1)
        column = self._column[start + tree] + own
        # A run adds to one place. Vectors may overlap, so they keep the order of their trees.
        by_vectors = self._function is _add_vectors
        order = np.arange(len(tree)) if by_vectors else np.argsort(column, kind="stable")
        tree, column = tree[order], np.append(column[order], -1)
        firsts = np.flatnonzero(np.diff(column, prepend=-1))
        runs = indices(column[firsts], firsts), len(firsts) - 1
        pages = self._pages[start + tree]
        terms = indices(tree * self._leaves.stride, starts.ravel()[order], pages)
        fields: Any = _AddVectors if by_vectors else _Add
        own_fields = fields(self._leaves.cells, *self._scores, *runs, terms, *self._tables)
        return Stage(self._function, own_fields)


def _paged(splits: Splits, value: Array, pages: Array) -> tuple[Array, Array]:
    """Where each tree's pages for each column start, and the pages: low words, then high ones."""
    width = value.shape[1]
    first = width * (pages.cumsum() - pages)[:, None] + pages[:, None] * np.arange(width)
    tree = np.repeat(np.arange(splits.n_trees), splits.n_leaves)
    page, entry = np.divmod(np.arange(len(tree)) - splits.leaf_bounds[tree], _PAGE)
    words = zeros(2 * _PAGE * width * pages.sum(), np.uint32)
    halves = np.ascontiguousarray(value).view(np.uint32).reshape(-1, width, 2)
    words.reshape(-1, 2, _PAGE)[first[tree] + page[:, None], :, entry[:, None]] = halves
    return 2 * _PAGE * first, words


def _add_pages(packed: Any, memory: Any, n_rows: int) -> None:
    """Look a vector of leaves up in registers, a page of the tree at a time."""
    t = unpack(packed, memory)
    for run in range(t.n_runs):
        scores = shifted(t.scores, t.runs[2 * run] * t.stride)
        for row in range(0, n_rows, _PAGED_ROWS):
            total = load(scores, row, _PAGED_ROWS)
            for i in range(t.runs[2 * run + 1], t.runs[2 * run + 3]):
                leaf = convert(load(t.leaves, t.terms[3 * i] + row, _PAGED_ROWS), np.uint32)
                words = shifted(t.values, t.terms[3 * i + 1])
                low, high = lookup(words, 0, _PAGE, leaf), lookup(words, _PAGE, _PAGE, leaf)
                for page in range(1, t.terms[3 * i + 2]):
                    later = leaf > page * _PAGE - 1
                    low = where(later, lookup(words, 2 * page * _PAGE, _PAGE, leaf), low)
                    high = where(later, lookup(words, (2 * page + 1) * _PAGE, _PAGE, leaf), high)
                total = total + view(interleave(low, high), np.float64)
            store(scores, row, total)


def _add_scalars(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for run in range(t.n_runs):
        scores = shifted(t.scores, t.runs[2 * run] * t.stride)
        first, last, row = t.runs[2 * run + 1], t.runs[2 * run + 3], 0
        while row + _ROWS <= n_rows and not t.in_float32:
            a, b, c, d = scores[row], scores[row + 1], scores[row + 2], scores[row + 3]
            for i in range(first, last):
                leaf = shifted(t.leaves, t.terms[3 * i] + row)
                values = shifted(t.values, t.terms[3 * i + 1])
                a, b = a + values[leaf[0]], b + values[leaf[1]]
                c, d = c + values[leaf[2]], d + values[leaf[3]]
            scores[row], scores[row + 1], scores[row + 2], scores[row + 3] = a, b, c, d
            row += _ROWS
        while row < n_rows:
            a = scores[row]
            for i in range(first, last):
                a += t.values[t.terms[3 * i + 1] + t.leaves[t.terms[3 * i] + row]]
                if t.in_float32:
                    a = np.float64(np.float32(a))
            scores[row] = a
            row += 1


def _add_vectors(packed: Any, memory: Any, n_rows: int) -> None:
    """Add all of a leaf's values at once, to sums that are kept row by row."""
    t = unpack(packed, memory)
    for run in range(t.n_runs):
        first, last, step = t.runs[2 * run + 1], t.runs[2 * run + 3], t.stride
        for column in range(0, t.width, t.lanes):
            values, sums = shifted(t.values, column), shifted(t.scores, t.runs[2 * run] + column)
            row = 0
            while row + _ROWS <= n_rows:
                own = shifted(sums, row * step)
                a, b = load(own, 0, t.lanes), load(own, step, t.lanes)
                c, d = load(own, 2 * step, t.lanes), load(own, 3 * step, t.lanes)
                for i in range(first, last):
                    leaf = shifted(t.leaves, t.terms[3 * i] + row)
                    places = shifted(t.places, t.terms[3 * i + 1])
                    a = a + load(values, places[leaf[0]], t.lanes)
                    b = b + load(values, places[leaf[1]], t.lanes)
                    c = c + load(values, places[leaf[2]], t.lanes)
                    d = d + load(values, places[leaf[3]], t.lanes)
                for k, total in enumerate((a, b, c, d)):
                    store(own, k * step, total)
                row += _ROWS
            while row < n_rows:
                a = load(sums, row * step, t.lanes)
                for i in range(first, last):
                    place = t.places[t.terms[3 * i + 1] + t.leaves[t.terms[3 * i] + row]]
                    a = a + load(values, place, t.lanes)
                store(sums, row * step, a)
                row += 1


class _Turn(NamedTuple):
    sums: Pointer
    step: int
    scores: Pointer
    places: Pointer
    width: int


def _clear_sums(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for at in range(0, ((n_rows + LANES - 1) & -LANES) * t.step, LANES):
        store(t.sums, at, full(0.0, LANES))


def _turn_sums(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for row in range(0, n_rows, LANES):
        for column in range(0, t.width, LANES):
            scores, places = shifted(t.scores, row), shifted(t.places, column)
            transpose(t.sums, 8 * (row * t.step + column), 8 * t.step, scores, places)
