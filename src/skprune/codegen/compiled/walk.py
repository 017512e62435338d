"""Route by walking: the work follows the depth of the trees, so it suits very large ones.

Eight walks take one step each in turn, until all have reached a leaf. No branch depends on a cell,
and the waits for memory overlap.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skprune._base.jit import helper, int64
from skprune.codegen.compiled.simd import shifted
from skprune.codegen.compiled.splits import Splits
from skprune.codegen.compiled.stages import Grid, Memory, Pointer, Stage, indices, table, unpack

_CACHED_BYTES = 2**20
#: As many as registers hold. Those past the end of a block stay within its spare line.
_WALKS = 8


def cost(splits: Splits) -> float:
    """Cycles for a row."""
    return splits.steps_per_row * (3 if 24 * len(splits.nodes) < _CACHED_BYTES else 5)


class _Walk(NamedTuple):
    cells: Pointer
    #: For each split: its column's place, its kind, and its left and right children. A child is
    #: the index of a split in this table, or the complement of a leaf's number. The kind is twice
    #: the start of a category set, or -2, plus 1 if NaN goes right.
    links: Pointer
    thresholds: Pointer  #: NaN for a split on categories, so that one test finds both rare cases.
    sets: Pointer
    n_codes: int
    roots: Pointer
    n_trees: int
    leaves: Pointer
    stride: int


class Walk:
    def __init__(self, splits: Splits, cells: Grid, memory: Memory, most_trees: int) -> None:
        trees = splits.trees
        link = ~splits.first
        link[splits.nodes] = np.arange(len(splits.nodes))
        on_codes, n_codes = splits.category_set >= 0, trees.category_sets.shape[1]
        kind = np.where(on_codes, 2 * n_codes * splits.category_set, -2) + ~splits.missing_left
        children = link[trees.left[splits.nodes]], link[trees.right[splits.nodes]]
        links = indices(splits.column * cells.stride, kind, *children)
        thresholds = table(np.where(on_codes, np.nan, splits.threshold), splits.dtype)
        self._tables = cells.cells, links, thresholds, table(trees.category_sets, np.uint8), n_codes
        self._roots = indices(np.pad(link[trees.bounds[:-1]], (0, _WALKS), constant_values=-1))
        self.leaves = memory.grid(np.int32, most_trees)
        self._function = _walk_trees if memory.n_rows == 1 else _walk_rows
        self.stages: list[Stage] = []

    def route(self, start: int, end: int) -> Stage:
        roots = self._roots[start:], end - start
        return Stage(self._function, _Walk(*self._tables, *roots, *self.leaves))


@helper
def _step(t: Any, node: int, row: int) -> int:
    """The child that a row goes to. A leaf stays as it is."""
    split = max(node, 0)
    own = shifted(t.links, 4 * split)
    x, threshold = t.cells[own[0] + row], t.thresholds[split]
    side = int64(x > threshold)
    if (x != x) | (threshold != threshold):
        if x != x:
            side = own[1] & 1
        else:
            side = 1 - t.sets[(own[1] >> 1) + int(x)] if 0 <= x < t.n_codes else 1
    child = int64(own[2 + side])
    return node if node < 0 else child


@helper
def _descend(t: Any, roots: Any, row: int, leaves: Any, by_rows: int) -> None:
    """Eight rows through one tree if `by_rows` is 1, and one row through eight trees if it is 0."""
    k = 1 - by_rows
    a, b, c, d = int64(roots[0]), int64(roots[k]), int64(roots[2 * k]), int64(roots[3 * k])
    e, f, g, h = int64(roots[4 * k]), int64(roots[5 * k]), int64(roots[6 * k]), int64(roots[7 * k])
    while a & b & c & d & e & f & g & h >= 0:
        a, b = _step(t, a, row), _step(t, b, row + by_rows)
        c, d = _step(t, c, row + 2 * by_rows), _step(t, d, row + 3 * by_rows)
        e, f = _step(t, e, row + 4 * by_rows), _step(t, f, row + 5 * by_rows)
        g, h = _step(t, g, row + 6 * by_rows), _step(t, h, row + 7 * by_rows)
    for i, leaf in enumerate((a, b, c, d, e, f, g, h)):
        leaves[i] = ~leaf


def _walk_rows(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for tree in range(t.n_trees):
        for row in range(0, n_rows, _WALKS):
            _descend(t, shifted(t.roots, tree), row, shifted(t.leaves, tree * t.stride + row), 1)


def _walk_trees(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for tree in range(0, t.n_trees, _WALKS):
        _descend(t, shifted(t.roots, tree), int64(0), shifted(t.leaves, tree), 0)
