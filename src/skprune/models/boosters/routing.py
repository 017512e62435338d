"""Send dense rows down shallow trees, faster than the libraries report their leaves.

A run of rows goes down a tree one level at a time, with no branches: a leaf leads to itself.
"""

from dataclasses import dataclass

import numpy as np

from skprune._base.jit import kernel, uint64
from skprune._base.typing import Array
from skprune.trees.flat import Trees

_RUN = 256


@dataclass(frozen=True, eq=False)
class Router:
    """For regular trees, on rows of their `input_dtype`.

    A run holds a feature twice if need be, with NaN as minus infinity, which goes left, and as
    NaN, which goes right. `features` and `missing` say what each of its columns is.
    """

    trees: Trees
    splits: Array
    children: Array
    thresholds: Array
    depths: Array
    features: Array
    missing: Array
    symmetric: bool

    @classmethod
    def of(cls, trees: Trees, symmetric: bool) -> "Router":
        """`symmetric` trees are full, breadth first, and have one test on each level."""
        is_leaf, own = trees.left < 0, np.arange(trees.n_nodes)
        kinds = np.where(is_leaf, 0, 2 * trees.feature + trees.missing_left)
        used = np.flatnonzero(np.bincount(kinds))
        children = np.where(is_leaf, own, [trees.left, trees.right]).T.ravel()
        dtype = trees.input_dtype
        with np.errstate(over="ignore"):
            rounded = trees.threshold.astype(dtype)
            below = np.nextafter(rounded, dtype(-np.inf))
        depths = np.zeros(trees.n_nodes, np.intp)
        _depths(trees.left, trees.right, depths)
        return cls(
            trees,
            np.searchsorted(used, kinds).astype(np.uint32),
            children.astype(np.uint32),
            np.where(rounded > trees.threshold, below, rounded),
            np.maximum.reduceat(depths, trees.bounds[:-1]),
            used // 2,
            np.where(used % 2, -np.inf, np.nan).astype(dtype),
            symmetric,
        )

    def leaves(self, rows: Array) -> Array:
        leaves = np.empty((self.trees.n_trees, len(rows)), np.uint32)
        run, at = np.zeros((len(self.features), _RUN), rows.dtype), np.empty(_RUN, np.uint32)
        tests = self.splits, self.thresholds, self.children, self.trees.bounds, self.depths
        _route(*tests, self.symmetric, self.features, self.missing, rows, run, at, leaves)
        return leaves.view(np.int32)


@kernel
def _depths(left: Array, right: Array, depths: Array) -> None:
    for node in range(len(left)):
        if left[node] >= 0:
            depths[left[node]] = depths[right[node]] = depths[node] + 1


@kernel
def _route(
    splits: Array,
    thresholds: Array,
    children: Array,
    bounds: Array,
    depths: Array,
    symmetric: bool,
    features: Array,
    missing: Array,
    rows: Array,
    run: Array,
    at: Array,
    leaves: Array,
) -> None:
    for start in range(0, len(rows), _RUN):
        size = min(_RUN, len(rows) - start)
        for row in range(size):
            for column in range(len(features)):
                x = rows[start + row, uint64(features[column])]
                run[column, row] = missing[column] if np.isnan(x) else x
        for tree in range(len(depths)):
            # Within a level of a symmetric tree, `at` counts from the level's first node.
            first = bounds[tree]
            for row in range(_RUN):
                at[row] = 0
            for _ in range(depths[tree] if symmetric else min(depths[tree], 1)):
                own, threshold = run[splits[first]], thresholds[first]
                for row in range(_RUN):
                    at[row] = 2 * at[row] + (not own[row] <= threshold)
                first = children[2 * first] if symmetric else first
            if symmetric or depths[tree] == 0:
                for row in range(_RUN):
                    at[row] += first
            else:
                for row in range(_RUN):
                    at[row] = children[uint64(2 * first + at[row])]
                for _ in range(depths[tree] - 1):
                    for row in range(_RUN):
                        node = at[row]
                        goes_right = not run[splits[node], row] <= thresholds[node]
                        at[row] = children[uint64(2 * node + goes_right)]
            out = leaves[tree, start:]
            for row in range(size):
                out[row] = at[row]
