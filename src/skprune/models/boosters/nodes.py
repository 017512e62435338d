"""Between flat `Trees` and the single trees that libraries store."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.trees.flat import Trees


@dataclass(frozen=True, eq=False)
class StoredTree:
    """A tree as it is read, in the adapter's own numbering, with its root at 0.

    The fields are those of `Trees`. Only leaves need a `value` and a `cover`.
    """

    column: int
    left: Any
    right: Any
    feature: Any
    threshold: Any
    missing_left: Any
    value: Any
    cover: Any


@dataclass(frozen=True, eq=False)
class NewTree:
    """A tree to write, breadth first, so that a right child directly follows its left sibling.

    Its node i stands for node ``nodes[i]`` of the stored tree `source`.
    """

    source: int
    nodes: Array
    left: Array
    value: Array
    cover: Array

    @property
    def is_leaf(self) -> Array:
        return self.left < 0

    @property
    def right(self) -> Array:
        return np.where(self.is_leaf, -1, self.left + 1)


def flatten(
    stored: Sequence[StoredTree],
    offset: Array,
    n_features: int,
    link: Link,
    input_dtype: type[np.float32] | type[np.float64],
    irregular: str = "",
) -> Trees:
    """Put trees end to end, less any nodes that nothing leads to.

    Member j is the j-th tree of each class: a round, unless a round grows several for a class.
    """

    def joined(name: str, dtype: type) -> Array:
        return np.concatenate([np.asarray(getattr(tree, name), dtype) for tree in stored])

    sizes = [len(tree.left) for tree in stored]
    starts = np.cumsum([0, *sizes])
    first = np.repeat(starts[:-1], sizes)
    left, right = joined("left", np.intp), joined("right", np.intp)
    left, right = np.where(left < 0, -1, left + first), np.where(left < 0, -1, right + first)
    value = joined("value", np.float64).reshape(len(left), -1)
    cover = joined("cover", np.float64)
    levels = _levels(starts[:-1], left, right)
    for level in reversed(levels):
        splits = level[left[level] >= 0]
        cover[splits] = cover[left[splits]] + cover[right[splits]]
    order, bounds, new_left = _by_tree(levels, starts, left)
    column = np.array([tree.column for tree in stored])
    trees = Trees(
        bounds=bounds,
        member=_rank_in_column(column),
        column=column,
        left=new_left,
        right=np.where(new_left < 0, -1, new_left + 1),
        feature=np.where(new_left < 0, 0, joined("feature", np.intp)[order]),
        threshold=np.where(new_left < 0, 0, joined("threshold", np.float64)[order]),
        missing_left=joined("missing_left", bool)[order],
        value=value[order],
        cover=cover[order],
        source_tree=np.arange(len(stored)),
        source_node=(np.arange(len(left)) - first)[order],
        offset=np.asarray(offset, np.float64),
        n_features=n_features,
        average=False,
        link=link,
        input_dtype=input_dtype,
        irregular=irregular,
    )
    return trees.with_leaves(trees.value)


def as_rounds(trees: Trees, offset: Array, kept: Array | None = None) -> list[list[NewTree]]:
    """The trees with indices `kept`, as whole rounds for a model whose own intercept is `offset`.

    The first round takes up the difference in intercept. A class that is short of trees gets
    single leaves of zero.
    """
    kept = np.arange(trees.n_trees) if kept is None else kept
    levels = _levels(trees.bounds[kept], trees.left, trees.right)
    order, bounds, left = _by_tree(levels, trees.bounds, trees.left)
    width, rank = trees.value.shape[1], _rank_in_column(trees.column[kept])
    blank = NewTree(0, np.zeros(1, np.intp), np.full(1, -1), np.zeros((1, width)), np.ones(1))
    rounds = [[blank] * (len(offset) // width) for _ in range(rank.max(initial=0) + 1)]
    for tree, place in zip(kept, rank, strict=True):
        span = slice(bounds[tree], bounds[tree + 1])
        own = order[span]
        rounds[place][trees.column[tree]] = NewTree(
            int(trees.source_tree[tree]),
            trees.source_node[own],
            np.where(left[span] < 0, -1, left[span] - span.start),
            trees.value[own],
            trees.cover[own],
        )
    rests = (trees.offset - offset).reshape(-1, width)
    rounds[0] = [replace(t, value=t.value + rest) for t, rest in zip(rounds[0], rests, strict=True)]
    return rounds


def positions(trees: Trees) -> tuple[Array, Array]:
    """A table and each tree's start in it: ``table[start + source_node]`` indexes all nodes."""
    starts = np.cumsum([0, *np.maximum.reduceat(trees.source_node, trees.bounds[:-1]) + 1])
    table = np.zeros(starts[-1], np.int32)
    table[per_node(trees, starts[:-1]) + trees.source_node] = np.arange(trees.n_nodes)
    return table, starts[:-1]


def per_node(trees: Trees, per_tree: Array) -> Array:
    return np.repeat(per_tree, np.diff(trees.bounds), axis=0)


def _levels(roots: Array, left: Array, right: Array) -> list[Array]:
    """The nodes at each depth, with siblings side by side."""
    levels = [roots]
    while len(splits := levels[-1][left[levels[-1]] >= 0]):
        levels.append(np.column_stack([left[splits], right[splits]]).ravel())
    return levels


def _by_tree(levels: list[Array], starts: Array, left: Array) -> tuple[Array, Array, Array]:
    """The nodes tree by tree; and, in that new numbering, the trees' bounds and left children."""
    nodes = np.concatenate(levels)
    tree = np.searchsorted(starts, nodes, side="right") - 1
    order = nodes[np.argsort(tree, kind="stable")]
    renumbered = np.full(len(left) + 1, -1)
    renumbered[order] = np.arange(len(order))
    bounds = np.cumsum([0, *np.bincount(tree, minlength=len(starts) - 1)])
    return order, bounds, renumbered[left[order]]


def _rank_in_column(column: Array) -> Array:
    rank = np.empty(len(column), np.intp)
    for each in np.unique(column):
        rank[column == each] = np.arange(np.count_nonzero(column == each))
    return rank
