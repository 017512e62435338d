"""Trees as every router sees them: leaves numbered from the left, and splits as steps on a line."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from skprune._base.jit import kernel
from skprune._base.typing import Array
from skprune.trees.flat import Trees


class Cuts(NamedTuple):
    """The distinct numbers that cells are compared with, and the splits in terms of them.

    A split sends the lowest cells left if it is numeric, and right if it is on categories. It
    changes sides past each of its cuts: one threshold, or both ends of each run of codes.
    """

    value: Array  #: Sorted within each column.
    bounds: Array  #: Column c has the values from ``bounds[c]`` up to ``bounds[c + 1]``.
    rule: Array  #: For each split. Splits that route every row alike share a rule.
    example: Array  #: For each rule, one split that follows it.
    rule_cuts: Array  #: Each rule's cuts, in rising order, end to end.
    rule_bounds: Array


class Splits:
    """The splits of some trees, in the trees' order, for cells of one type.

    Parameters
    ----------
    trees : Trees
    features : int array
        The sorted features that a block's columns hold.
    dtype : float32 or float64
        The type of those columns.

    Attributes
    ----------
    n_leaves, leaf_bounds : int arrays
        Each tree's count of leaves, and where they start among all the leaves.
    leaves : int array
        The node of each leaf, from left to right.
    nodes, tree, depth, column, threshold, missing_left, category_set : arrays
        For each split.
    low, middle, high : int arrays
        A split's left side holds its tree's leaves from `low` up to `middle`, and its right side
        the rest up to `high`.
    """

    def __init__(self, trees: Trees, features: Array, dtype: type[np.floating]) -> None:
        self.trees, self.n_columns, self.dtype = trees, len(features), dtype
        left, right = (np.array(side, np.int64) for side in (trees.left, trees.right))
        self.first, count, depth = np.zeros((3, trees.n_nodes), np.int64)
        _number_leaves(left, right, self.first, count, depth)
        tree = np.repeat(np.arange(trees.n_trees), np.diff(trees.bounds))
        self.n_leaves = count[trees.bounds[:-1]]
        self.leaf_bounds = np.append(0, self.n_leaves.cumsum())
        leaves = np.flatnonzero(left < 0)
        self.leaves = np.empty_like(leaves)
        self.leaves[self.leaf_bounds[tree[leaves]] + self.first[leaves]] = leaves

        self.nodes = nodes = np.flatnonzero(left >= 0)
        self.tree, self.depth = tree[nodes], depth[nodes]
        self.low, self.middle = self.first[nodes], self.first[right[nodes]]
        self.high = self.low + count[nodes]
        self.column = np.searchsorted(features, trees.feature[nodes])
        self.missing_left = trees.missing_left[nodes].astype(bool)
        self.category_set = trees.category_set[nodes]
        self.threshold = rounded_down(trees.threshold[nodes], dtype)

    @property
    def n_trees(self) -> int:
        return len(self.n_leaves)

    @cached_property
    def steps_per_row(self) -> float:
        """How many splits a row like the training rows passes, in all the trees."""
        at_roots = self.trees.cover[self.trees.bounds[self.tree]]
        by_leaves = (self.high - self.low) / self.n_leaves[self.tree]
        share = np.divide(self.trees.cover[self.nodes], at_roots, by_leaves, where=at_roots > 0)
        return float(share.sum())

    @cached_property
    def cuts(self) -> Cuts:
        on_codes = self.category_set >= 0
        packed = np.packbits(self.trees.category_sets, axis=1)
        same_set = first_alike(packed)
        what = self.threshold.astype(np.float64).view(np.int64)
        what[on_codes] = same_set[self.category_set[on_codes]]
        what = np.unique(what, return_inverse=True)[1]
        key = (what * self.n_columns + self.column) * 4 + 2 * on_codes + self.missing_left
        _, example, rule = np.unique(key, return_index=True, return_inverse=True)

        numeric, by_codes = np.flatnonzero(~on_codes[example]), np.flatnonzero(on_codes[example])
        sets = self.trees.category_sets[self.category_set[example[by_codes]]]
        which, code = np.nonzero(np.diff(sets, axis=1, prepend=False, append=False))
        with np.errstate(under="ignore"):
            below = np.nextafter(code.astype(self.dtype), self.dtype(-np.inf))
        owner = np.append(numeric, by_codes[which])
        order = np.argsort(owner, kind="stable")
        owner, value = owner[order], np.append(self.threshold[example[numeric]], below)[order]

        values, value = np.unique(value, return_inverse=True)
        key = self.column[example[owner]] * len(values) + value
        distinct, rule_cuts = np.unique(key, return_inverse=True)
        column, value = np.divmod(distinct, max(len(values), 1))
        bounds = np.searchsorted(column, np.arange(self.n_columns + 1))
        rule_bounds = np.searchsorted(owner, np.arange(len(example) + 1))
        return Cuts(values[value], bounds, rule, example, rule_cuts, rule_bounds)


@np.errstate(over="ignore", under="ignore")
def rounded_down(values: Array, dtype: type[np.floating]) -> Array:
    nearest = values.astype(dtype)
    return np.where(nearest > values, np.nextafter(nearest, dtype(-np.inf)), nearest)


def first_alike(rows: Array) -> Array:
    """For each row of a matrix, the first one that has the same bytes."""
    if not rows.size:
        return np.zeros(len(rows), np.intp)
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, which = np.unique(whole_rows, return_index=True, return_inverse=True)
    return first[which]


@np.errstate(over="ignore", under="ignore")
def sees_only_float32(trees: Trees) -> bool:
    """Whether rounding a row to float32, and the thresholds too, changes no branch."""
    if trees.input_dtype == np.float32:
        return True
    splits = trees.left >= 0
    if (trees.category_set[splits] >= 0).any():
        return False
    threshold = trees.threshold[splits]
    above = np.nextafter(threshold, np.inf)
    parted = threshold.astype(np.float32) < above.astype(np.float32)
    return bool((parted | (threshold == np.inf)).all())


@kernel
def _number_leaves(left: Array, right: Array, first: Array, count: Array, depth: Array) -> None:
    """Each node's leftmost leaf, its number of leaves, and its depth."""
    for node in range(len(left) - 1, -1, -1):
        count[node] = 1 if left[node] < 0 else count[left[node]] + count[right[node]]
    for node in range(len(left)):
        if left[node] >= 0:
            first[left[node]] = first[node]
            first[right[node]] = first[node] + count[left[node]]
            depth[left[node]] = depth[right[node]] = depth[node] + 1
