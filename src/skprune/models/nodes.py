"""Between flat `Trees` and the single trees that libraries store."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.models.inputs import Inputs
from skprune.trees.flat import Trees


@dataclass(frozen=True, eq=False)
class Tree:
    """One tree, with its root at 0. The fields are those of `Trees`.

    `sets` has, for each split on categories, the library's own codes that go left. A tree that is
    read needs a `value` and a `cover` only at its leaves. One to be written is breadth first, so
    that a right child directly follows its left sibling.
    """

    column: int
    left: Any
    right: Any
    feature: Any
    threshold: Any
    missing_left: Any
    value: Any
    cover: Any
    sets: dict[int, Array] = field(default_factory=dict)

    @property
    def is_leaf(self) -> Array:
        return np.asarray(self.left < 0)

    @property
    def gain(self) -> Array:
        """The weighted squared change in value that each split makes, for importances."""
        steps = [
            self.cover[side] * ((self.value[side] - self.value) ** 2).sum(axis=1)
            for side in (self.left, self.right)
        ]
        return np.where(self.is_leaf, 0.0, steps[0] + steps[1])


def flatten(stored: Sequence[Tree], offset: Array, link: Link, inputs: Inputs) -> Trees:
    """Put trees end to end, breadth first, less any nodes that nothing leads to.

    Member j is the j-th tree of each class: a round, unless a round grows several for a class.
    """

    def joined(name: str, dtype: type) -> Array:
        return np.concatenate([np.asarray(getattr(tree, name), dtype) for tree in stored])

    sizes = [len(tree.left) for tree in stored]
    starts = np.cumsum([0, *sizes])
    first = np.repeat(starts[:-1], sizes)
    left, right = joined("left", np.intp), joined("right", np.intp)
    column = np.array([tree.column for tree in stored])
    feature = np.where(left < 0, 0, joined("feature", np.intp))
    trees = Trees(
        bounds=starts,
        member=_rank_in_column(column),
        column=column,
        left=np.where(left < 0, -1, left + first),
        right=np.where(left < 0, -1, right + first),
        feature=feature,
        threshold=np.where(left < 0, 0, joined("threshold", np.float64)),
        missing_left=joined("missing_left", bool),
        value=joined("value", np.float64).reshape(len(left), -1),
        cover=joined("cover", np.float64),
        offset=np.asarray(offset, np.float64),
        n_features=inputs.count or 0,
        average=False,
        link=link,
        input_dtype=inputs.dtype,
    )
    return breadth_first(with_stored_sets(trees, [tree.sets for tree in stored], inputs))


def with_stored_sets(trees: Trees, stored: Sequence[dict[int, Array]], inputs: Inputs) -> Trees:
    """Add each tree's `sets` to trees whose nodes are still in their stored order."""
    sets = {
        root + node: codes
        for root, own in zip(trees.bounds.tolist(), stored, strict=False)
        for node, codes in own.items()
        if trees.left[root + node] >= 0
    }
    n_categories = inputs.n_categories
    table = np.zeros((len(sets), n_categories.max(initial=0)), bool)
    for row, (node, codes) in zip(table, sets.items(), strict=True):
        row[np.searchsorted(inputs.categories[trees.feature[node]].codes, codes)] = True
    category_set = np.full(trees.n_nodes, -1, np.intp)
    category_set[list(sets)] = np.arange(len(sets))
    return replace(trees, category_set=category_set, category_sets=table, n_categories=n_categories)


def breadth_first(trees: Trees, kept: Array | None = None) -> Trees:
    """The trees with indices `kept`, in level order, with splits that sum up their leaves."""
    kept = np.arange(trees.n_trees) if kept is None else kept
    levels, cover = [trees.bounds[kept]], trees.cover.astype(np.float64)
    while len(splits := levels[-1][trees.left[levels[-1]] >= 0]):
        levels.append(np.column_stack([trees.left[splits], trees.right[splits]]).ravel())
    for level in reversed(levels):
        splits = level[trees.left[level] >= 0]
        cover[splits] = cover[trees.left[splits]] + cover[trees.right[splits]]
    nodes = np.concatenate(levels)
    tree = np.searchsorted(trees.bounds, nodes, side="right") - 1
    order = nodes[np.argsort(tree, kind="stable")]
    renumbered = np.full(trees.n_nodes + 1, -1)
    renumbered[order] = np.arange(len(order))
    left, per_node = renumbered[trees.left[order]], ("feature", "threshold", "missing_left")
    ordered = replace(
        trees,
        bounds=np.append(renumbered[trees.bounds[kept]], len(order)),
        member=trees.member[kept],
        column=trees.column[kept],
        left=left,
        right=np.where(left < 0, -1, left + 1),
        cover=cover[order],
        category_set=np.where(left < 0, -1, trees.category_set[order]),
        **{name: getattr(trees, name)[order] for name in per_node},
    )
    return ordered.with_leaves(trees.value[order])


def with_cover(trees: Trees, least: float) -> Trees:
    """Trees with some weight in every leaf, as SHAP divides by it. Counts have a `least` of 1."""
    return replace(
        trees, cover=np.maximum(trees.cover.round() if least == 1 else trees.cover, least)
    )


def each_tree(trees: Trees, inputs: Inputs) -> list[Tree]:
    """The trees one by one, to be written."""
    trees, found = breadth_first(trees), []
    for index, column in enumerate(trees.column.tolist()):
        span = slice(trees.bounds[index], trees.bounds[index + 1])
        is_leaf, rows = trees.left[span] < 0, trees.category_set[span]
        left, feature = np.where(is_leaf, -1, trees.left[span] - span.start), trees.feature[span]
        sets = {}
        for node in np.flatnonzero(rows >= 0).tolist():
            codes = inputs.categories[feature[node]].codes
            sets[node] = codes[trees.category_sets[rows[node], : len(codes)]]
        test = [np.where(is_leaf, 0, own) for own in (feature, trees.threshold[span])]
        rest = trees.missing_left[span] & ~is_leaf, trees.value[span], trees.cover[span]
        right = np.where(is_leaf, -1, left + 1)
        found.append(Tree(column, left, right, test[0], test[1], *rest, sets))
    return found


def as_rounds(trees: Trees, inputs: Inputs, offset: Array) -> list[list[Tree]]:
    """Whole rounds of one tree for each output, for a model whose own intercept is `offset`.

    A tree of several values becomes a copy for each output that it adds to. The first round takes
    up the difference in intercept. An output that is short of trees gets single leaves of zero.
    """
    by_output: list[list[Tree]] = [[] for _ in offset]
    for tree in each_tree(trees, inputs):
        for at, value in enumerate(tree.value.T):
            if value.any() or tree.value.shape[1] == 1:
                by_output[tree.column + at].append(replace(tree, value=value[:, None]))
    none, zero = np.full(1, -1), np.zeros(1, np.intp)
    blank = Tree(0, none, none, zero, np.zeros(1), zero > 0, np.zeros((1, 1)), np.ones(1))
    n_rounds = max(1, *map(len, by_output))
    for own, rest in zip(by_output, trees.offset - offset, strict=True):
        own += [blank] * (n_rounds - len(own))
        own[0] = replace(own[0], value=own[0].value + rest)
    return list(map(list, zip(*by_output, strict=True)))


def packed(codes: Array, n_words: int = 1) -> Array:
    """A set of codes as the bits of at least `n_words` 32-bit words, lowest first."""
    bits = np.zeros(32 * max(n_words, int(codes.max(initial=0)) // 32 + 1), bool)
    bits[codes] = True
    return np.packbits(bits, bitorder="little").view("<u4")


def unpacked(words: Array) -> Array:
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def _rank_in_column(column: Array) -> Array:
    rank = np.empty(len(column), np.intp)
    for each in np.unique(column):
        rank[column == each] = np.arange(np.count_nonzero(column == each))
    return rank
