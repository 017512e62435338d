"""Pack one part's trees into the narrowest tables that are still accurate enough."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skprune._base.typing import Array
from skprune.trees.program import Part


@dataclass(frozen=True, eq=False)
class Tables:
    """Only splits are stored, breadth first in each tree so that the jumps are short.

    Attributes
    ----------
    roots : array of shape (trees,)
    tests : array of shape (splits,)
        Twice the feature, plus 1 if NaN goes right.
    thresholds : array
    threshold_of : array of shape (splits,), or None if each split has its own threshold
    links : array of shape (splits, 2)
        Left and right. One below `n_leaves` is a leaf. Otherwise the next split is
        ``link - n_leaves + 1`` further on.
    n_leaves : int
    leaves : array of shape (leaves, width), or None if a leaf's number is the class it votes for
    first_leaf : array of shape (trees,), or None if all trees share their leaves
    unit, offset : float, and array of shape (outputs,)
        A score is ``offset + total / unit``, where `total` sums the leaves.
    depth : int
        The most splits that a row meets in one tree.
    row_sum : int or None
        What every row's totals add up to, if they all agree. `leaves` then lacks its last column.
    """

    roots: Array
    tests: Array
    thresholds: Array
    threshold_of: Array | None
    links: Array
    n_leaves: int
    leaves: Array | None
    first_leaf: Array | None
    unit: float
    offset: Array
    depth: int
    row_sum: int | None


def narrowest(values: Array) -> Array:
    """Whole numbers that are not negative, in the smallest type that holds them."""
    return values.astype(np.min_scalar_type(int(values.max())))


def pack(part: Part) -> Tables:
    trees, tree = part.trees, part.tree_of
    splits, depth = _breadth_first(part)
    # A tree that is one leaf becomes a split with that leaf on both sides.
    is_split = trees.left[splits] >= 0
    children = np.where(is_split, [trees.left[splits], trees.right[splits]], splits).T
    place = np.zeros(trees.n_nodes, np.int64)
    place[splits] = np.arange(len(splits))
    jumps = place[children] - place[splits, None] - 1

    at_leaf = trees.left < 0

    def links_to(numbers: Array) -> Array:
        by_node = np.zeros(trees.n_nodes, np.int64)
        by_node[at_leaf] = numbers
        return narrowest(np.where(at_leaf[children], by_node[children], numbers.max() + 1 + jumps))

    values, unit, offset = _round_leaves(part)
    leaves: Array | None
    first_leaf = row_sum = None
    if values.shape[1] > 1 and _are_votes(values):
        leaves, numbers, unit = None, values.argmax(axis=1), unit / float(values.max())
    else:
        if row_sum := _row_sum(part, values):
            values = values[:, :-1]
        leaves, numbers = np.unique(values, axis=0, return_inverse=True)
        # Leaves that seldom repeat are better numbered within each tree: the links are narrower.
        starts = narrowest(np.searchsorted(tree[at_leaf], np.arange(trees.n_trees)))
        within = np.arange(len(values)) - starts[tree[at_leaf]]
        shared = _bytes(leaves) + links_to(numbers).nbytes
        if _bytes(values) + starts.nbytes + links_to(within).nbytes < shared:
            leaves, numbers, first_leaf = values, within, starts

    thresholds = trees.threshold[splits].astype(trees.input_dtype)
    distinct, which = np.unique(thresholds, return_inverse=True)
    by_table = distinct.nbytes + narrowest(which).nbytes < thresholds.nbytes
    return Tables(
        roots=narrowest(place[trees.bounds[:-1]]),
        tests=narrowest(is_split * (2 * trees.feature[splits] + ~trees.missing_left[splits])),
        thresholds=distinct if by_table else thresholds,
        threshold_of=narrowest(which) if by_table else None,
        links=links_to(numbers),
        n_leaves=int(numbers.max()) + 1,
        leaves=leaves,
        first_leaf=first_leaf,
        unit=unit,
        offset=offset,
        depth=depth,
        row_sum=row_sum,
    )


def bits_each(leaves: Array) -> int:
    """The bits that each leaf value takes. Fewer than its type has means that they are packed."""
    needed = 64 if leaves.dtype.kind == "f" else int(leaves.max()).bit_length()
    # Any 25 bits lie within four bytes.
    return needed if 8 < needed <= 25 else 8 * leaves.itemsize


def packed(leaves: Array) -> Array:
    """The values' bits end to end, lowest first, and three more bytes for the last read."""
    bits = np.unpackbits(leaves.astype("<u4").reshape(-1, 1).view(np.uint8), 1, bitorder="little")
    return np.pad(np.packbits(bits[:, : bits_each(leaves)], bitorder="little"), (0, 3))


def _bytes(leaves: Array) -> int:
    return leaves.size * bits_each(leaves) // 8


def _are_votes(values: Array) -> bool:
    return bool(
        (((values == values.max()).sum(axis=1) == 1) & ((values > 0).sum(axis=1) == 1)).all()
    )


def _row_sum(part: Part, values: Array) -> int | None:
    if values.shape[1] == 1 or values.dtype.kind == "f":
        return None
    sums = values.sum(axis=1, dtype=np.int64)
    tree = part.tree_of[part.trees.left < 0]
    by_tree = sums[np.searchsorted(tree, np.arange(part.trees.n_trees))]
    # Below 2**24, even float32 finds the last total exactly.
    usable = (sums == by_tree[tree]).all() and 0 < by_tree.sum() < 2**24
    return int(by_tree.sum()) if usable else None


def _breadth_first(part: Part) -> tuple[Array, int]:
    """The roots and the other splits, by tree and then by depth; and the number of depths."""
    trees = part.trees
    levels = [trees.bounds[:-1]]
    while len(levels[-1]):
        below = np.column_stack([trees.left[levels[-1]], trees.right[levels[-1]]]).ravel()
        levels.append(below[(below >= 0) & (trees.left[below] >= 0)])
    nodes = np.concatenate(levels)
    return nodes[np.argsort(part.tree_of[nodes], kind="stable")], len(levels) - 1


def _round_leaves(part: Part) -> tuple[Array, float, Array]:
    """The leaves as whole numbers of the fewest bits, with the `unit` and `offset` of `Tables`.

    Each tree's least value moves to the offset, so that all bits go to what tells leaves apart.
    The error is bounded for the worst leaves of all trees at once, so it holds for every row.
    """
    trees, at_leaf = part.trees, part.trees.left < 0
    unrounded = trees.value[at_leaf], float(part.divisor), trees.offset
    if part.sums_in_float32:
        return unrounded
    least = part.least_by_tree(trees.value)
    above = trees.value - least[part.tree_of]
    distinct = np.unique(above[at_leaf])
    span = float(distinct[-1]) or 1.0
    # Leaves that lie on a grid, as votes do, need only as many levels as it has.
    gaps = np.diff(distinct)
    grid = round(span / gaps[gaps > span / 2**32].min(initial=span))
    for levels in sorted({grid, *(2**bits - 1 for bits in (*range(8, 26), 32))}):
        whole = np.round(above / span * levels)
        if part.most(whole / levels * span - above) <= part.slack:
            unit = levels / span * part.divisor
            return narrowest(whole[at_leaf]), unit, trees.offset + part.total(least)
    return unrounded
