"""The same function as other trees: summed, with other outputs, or for rows of another type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.trees.flat import Trees
from skprune.trees.router import rounded_down


def summed(trees: Trees) -> Trees:
    if not trees.average:
        return trees
    return replace(trees, value=trees.value / trees.n_trees, average=False)


def widened(trees: Trees) -> Trees:
    """Trees whose leaves each hold a value for every output."""
    width, n_outputs = trees.value.shape[1], len(trees.offset)
    if width == n_outputs:
        return trees
    value = np.zeros((trees.n_nodes, n_outputs))
    outputs = trees.per_node(trees.column)[:, None] + np.arange(width)
    np.put_along_axis(value, outputs, trees.value, axis=1)
    return replace(trees, value=value, column=np.zeros_like(trees.column))


def joined(each: Sequence[Trees], weights: Array) -> Trees:
    """The weighted sum of some trees that have the same features, outputs and width of leaves."""
    each = list(map(summed, each))

    def stacked(name: str, shifts: Any = None) -> Any:
        own = [getattr(trees, name) for trees in each]
        if shifts is not None:
            own = [np.where(a < 0, -1, a + by) for a, by in zip(own, shifts[:-1], strict=True)]
        return np.concatenate(own)

    nodes = np.cumsum([0, *(trees.n_nodes for trees in each)])
    sets = [trees.category_sets for trees in each]
    n_codes = max(own.shape[1] for own in sets)
    return replace(
        each[0],
        bounds=np.unique(stacked("bounds", nodes)),
        member=np.repeat(np.arange(len(each)), [trees.n_trees for trees in each]),
        left=stacked("left", nodes),
        right=stacked("right", nodes),
        value=stacked("value") * np.repeat(weights, np.diff(nodes))[:, None],
        offset=weights @ np.array([trees.offset for trees in each]),
        category_set=stacked("category_set", np.cumsum([0, *map(len, sets)])),
        category_sets=np.vstack([np.pad(a, ((0, 0), (0, n_codes - a.shape[1]))) for a in sets]),
        **{n: stacked(n) for n in ("column", "feature", "threshold", "missing_left", "cover")},
    )


def with_link(trees: Trees, link: Link, n_outputs: int) -> Trees:
    """Summed trees for a model with this link. Two classes may have one score or two."""
    trees, given = summed(trees), (trees.link, len(trees.offset))
    if given == (link, n_outputs):
        return trees
    if (given, (link, n_outputs)) == (("softmax", 2), ("sigmoid", 1)):
        mixing = np.array([[-1.0], [1.0]])
    elif (given, (link, n_outputs)) == (("sigmoid", 1), ("softmax", 2)):
        mixing = np.array([[0.0, 1.0]])
    else:
        raise ValueError(
            f"These trees have {given[1]} outputs and the {given[0]} link, but the model needs "
            f"{n_outputs} and the {link} link."
        )
    trees = widened(trees)
    return replace(trees, value=trees.value @ mixing, offset=trees.offset @ mixing, link=link)


def for_dtype(trees: Trees, dtype: Any) -> Trees:
    """Trees that take rows of `dtype`.

    They route every row as before, except that float32 cannot tell a threshold from the numbers
    just above it. Those then go left with it.
    """
    if trees.input_dtype == dtype:
        return trees
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        if dtype == np.float32:
            threshold = trees.threshold.astype(np.float32).astype(np.float64)
        else:
            low = rounded_down(trees.threshold, np.float32)
            half = (low.astype(np.float64) + np.nextafter(low, np.float32(np.inf))) / 2
            threshold = np.where(half.astype(np.float32) > low, np.nextafter(half, -np.inf), half)
    return replace(trees, threshold=threshold, input_dtype=dtype)


def with_sets(trees: Trees, n_categories: Array) -> Trees:
    """Trees in which every split on a categorical feature has a set, and a set of its own."""
    splits = np.flatnonzero(trees.left >= 0)
    is_categorical = n_categories[trees.feature[splits]] > 0
    if (trees.category_set[splits[~is_categorical]] >= 0).any():
        raise ValueError("These trees split a column by category that the model takes as numbers.")
    splits, codes = splits[is_categorical], np.arange(n_categories.max(initial=0))
    given, width = trees.category_set[splits], min(len(codes), trees.category_sets.shape[1])
    sets = (codes <= trees.threshold[splits, None]) & (given < 0)[:, None]
    sets[given >= 0, :width] = trees.category_sets[given[given >= 0], :width]
    sets &= codes < n_categories[trees.feature[splits], None]
    category_set = np.full(trees.n_nodes, -1, np.intp)
    category_set[splits] = np.arange(len(splits))
    return replace(trees, category_set=category_set, category_sets=sets, n_categories=n_categories)


def flipped(trees: Trees, nodes: Array) -> Trees:
    """After `with_sets`: a mask of splits on categories, with their two sides exchanged."""
    nodes = nodes & (trees.category_set >= 0)
    sets = trees.category_sets.copy()
    in_range = np.arange(sets.shape[1]) < trees.n_categories[trees.feature[nodes], None]
    sets[trees.category_set[nodes]] ^= in_range
    return replace(
        trees,
        left=np.where(nodes, trees.right, trees.left),
        right=np.where(nodes, trees.left, trees.right),
        missing_left=trees.missing_left ^ nodes,
        category_sets=sets,
    )


def last_code_left(trees: Trees) -> Array:
    """For each node, whether it has a set that holds its feature's last code."""
    on_sets, found = np.flatnonzero(trees.category_set >= 0), np.zeros(trees.n_nodes, bool)
    last = trees.n_categories[trees.feature[on_sets]] - 1
    found[on_sets] = trees.category_sets[trees.category_set[on_sets], last]
    return found
