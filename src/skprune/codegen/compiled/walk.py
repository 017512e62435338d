"""Route by walking: the work follows the depth of the trees, so it suits very large ones.

Many walks take one step each in turn, and finished ones drop out of the list. No branch depends
on a cell, and the waits for memory overlap.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skprune._base.jit import helper, int64
from skprune.codegen.compiled.simd import shifted
from skprune.codegen.compiled.splits import Splits
from skprune.codegen.compiled.stages import Grid, Memory, Pointer, Stage, indices, table, unpack

_CACHED_BYTES = 2**20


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
    walks: Pointer  #: The rows, or the trees, that have not yet reached a leaf.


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
        self._roots = indices(link[trees.bounds[:-1]])
        self.leaves = memory.grid(np.int32, most_trees)
        self._walks = memory.buffer(np.int32, max(memory.n_rows, most_trees))
        self._function = _walk_trees if memory.n_rows == 1 else _walk_rows
        self.stages: list[Stage] = []

    def route(self, start: int, end: int) -> Stage:
        roots = self._roots[start:], end - start
        return Stage(self._function, _Walk(*self._tables, *roots, *self.leaves, self._walks))


@helper
def _child(t: Any, split: int, row: int) -> int:
    own = shifted(t.links, 4 * split)
    x, threshold = t.cells[own[0] + row], t.thresholds[split]
    side = int64(x > threshold)
    if (x != x) | (threshold != threshold):
        if x != x:
            side = own[1] & 1
        else:
            side = 1 - t.sets[(own[1] >> 1) + int(x)] if 0 <= x < t.n_codes else 1
    return own[2 + side]


def _walk_rows(packed: Any, memory: Any, n_rows: int) -> None:
    """A block's rows, through one tree at a time."""
    t = unpack(packed, memory)
    for tree in range(t.n_trees):
        leaves, root = shifted(t.leaves, tree * t.stride), t.roots[tree]
        for row in range(n_rows):
            leaves[row], t.walks[row] = root, row
        n_walks = n_rows if root >= 0 else 0
        while n_walks > 0:
            kept = 0
            for i in range(n_walks):
                own = t.walks[i]
                child = _child(t, leaves[own], own)
                leaves[own], t.walks[kept] = child, own
                kept += child >= 0
            n_walks = kept
        for row in range(n_rows):
            leaves[row] = ~leaves[row]


def _walk_trees(packed: Any, memory: Any, n_rows: int) -> None:
    """One row, through all the trees at once."""
    t = unpack(packed, memory)
    n_walks = 0
    for tree in range(t.n_trees):
        t.leaves[tree], t.walks[n_walks] = t.roots[tree], tree
        n_walks += t.roots[tree] >= 0
    while n_walks > 0:
        kept = 0
        for i in range(n_walks):
            own = t.walks[i]
            child = _child(t, t.leaves[own], 0)
            t.leaves[own], t.walks[kept] = child, own
            kept += child >= 0
        n_walks = kept
    for tree in range(t.n_trees):
        t.leaves[tree] = ~t.leaves[tree]
