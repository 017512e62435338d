"""One representation for every library's trees."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from skprune._base.jit import kernel
from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.losses.links import apply_link as apply_link  # results pickled by 0.1.0 look here


@dataclass(frozen=True, eq=False)
class Trees:
    """A model's trees, with all their nodes end to end. A child comes after its parent.

    The model gives ``link(offset + total)``, where `total` sums the values of the leaves that a
    row reaches, and is divided by the number of trees if `average` is set.

    Attributes
    ----------
    bounds : int array of shape (trees + 1,)
        Tree t holds the nodes from ``bounds[t]``, its root, up to ``bounds[t + 1]``.
    member : int array of shape (trees,)
        The ensemble member, or boosting round, that each tree belongs to.
    column : int array of shape (trees,)
        The first output that the tree adds to: its class in a multiclass booster, otherwise 0.
    left, right : int arrays of shape (nodes,)
        Indices among all nodes, or -1 at a leaf.
    feature : int array of shape (nodes,)
        A column of the table that the model takes.
    threshold : float64 array of shape (nodes,)
        A row goes left if its feature, cast to `input_dtype`, is at most this.
    missing_left : bool array of shape (nodes,)
        Whether NaN goes left.
    value : float64 array of shape (nodes, width)
        What a leaf adds, learning rate included. A split holds the mean of its leaves, by `cover`.
    cover : float64 array of shape (nodes,)
        The training weight that reached the node.
    source_tree, source_node : int arrays of shape (trees,) and (nodes,)
        The adapter's own numbers for them. Cutting keeps these, so that an adapter can rebuild by
        copying each remaining split, of whatever kind, from the original.
    offset : float64 array of shape (outputs,)
    category_set : int array of shape (nodes,)
        For a split on categories, its row of `category_sets`; otherwise -1.
    category_sets : bool array of shape (sets, codes)
        The codes that go left. Any other number goes right, and NaN follows `missing_left`.
    n_categories : int array of shape (features,)
        How many codes, from 0, a categorical feature has; 0 for a numeric one.
    irregular : str
        Empty if `feature`, `threshold` and `missing_left` route every row. Otherwise it names what
        they miss, such as "categorical splits", and only the adapter can route rows.
    """

    bounds: Array
    member: Array
    column: Array
    left: Array
    right: Array
    feature: Array
    threshold: Array
    missing_left: Array
    value: Array
    cover: Array
    source_tree: Array
    source_node: Array
    offset: Array
    n_features: int
    average: bool
    link: Link
    input_dtype: type[np.float32] | type[np.float64]
    irregular: str = ""
    category_set: Array = field(default_factory=lambda: np.empty(0, np.intp))
    category_sets: Array = field(default_factory=lambda: np.empty((0, 0), bool))
    n_categories: Array = field(default_factory=lambda: np.empty(0, np.intp))

    def __post_init__(self) -> None:
        # Trees without categories need not mention them.
        if not len(self.category_sets):
            object.__setattr__(self, "category_set", np.full(self.n_nodes, -1, np.intp))
        if not self.n_categories.any():
            object.__setattr__(self, "n_categories", np.zeros(self.n_features, np.intp))

    @property
    def n_trees(self) -> int:
        return len(self.bounds) - 1

    @property
    def n_nodes(self) -> int:
        return len(self.left)

    def apply(self, X: Array) -> Array:
        """The leaf that each tree sends each row of a dense matrix to, of shape (trees, rows)."""
        if self.irregular:
            raise ValueError(f"Trees with {self.irregular} can be applied only by their library.")
        rows = np.ascontiguousarray(np.asarray(X, self.input_dtype), np.float64)
        if rows.ndim != 2 or rows.shape[1] != self.n_features:
            raise ValueError(f"X has shape {rows.shape}, but needs {self.n_features} columns.")
        leaves = np.empty((self.n_trees, len(rows)), np.int32)
        splits = self.left, self.right, self.feature, self.threshold, self.missing_left
        _apply(self.bounds, *splits, self.category_set, self.category_sets, rows, leaves)
        return leaves

    def raw(self, leaves: Array) -> Array:
        """The scores before the link, of shape (rows, outputs)."""
        total = np.zeros((leaves.shape[1], len(self.offset)))
        for column, own in zip(self.column, leaves, strict=True):
            total[:, column : column + self.value.shape[1]] += self.value[own]
        return self.offset + (total / self.n_trees if self.average else total)

    def with_leaves(self, value: Array) -> Trees:
        """The same trees with these values at the leaves, and their means at the splits."""
        value = np.array(value, np.float64, order="C")
        _average_upwards(self.left, self.right, self.cover.astype(np.float64), value)
        return replace(self, value=value)

    def keep(self, nodes: Array) -> Trees:
        """The trees cut back to a mask of nodes, which holds each one's parent and sibling.

        A split whose children go becomes a leaf, and a tree whose root goes is dropped.
        """
        place, kept = np.cumsum(nodes) - 1, np.flatnonzero(nodes)
        trees = np.flatnonzero(nodes[self.bounds[:-1]])
        left, right = self.left[kept], self.right[kept]
        is_split = (left >= 0) & nodes[left]
        per_node = "feature", "threshold", "missing_left", "value", "cover", "source_node"
        return replace(
            self,
            bounds=np.append(place[self.bounds[trees]], len(kept)),
            left=np.where(is_split, place[left], -1),
            right=np.where(is_split, place[right], -1),
            category_set=np.where(is_split, self.category_set[kept], -1),
            **{name: getattr(self, name)[kept] for name in per_node},
            **{name: getattr(self, name)[trees] for name in ("member", "column", "source_tree")},
        )


@kernel
def _apply(
    bounds: Array,
    left: Array,
    right: Array,
    feature: Array,
    threshold: Array,
    missing_left: Array,
    category_set: Array,
    category_sets: Array,
    rows: Array,
    leaves: Array,
) -> None:
    for tree in range(len(leaves)):
        for row in range(len(rows)):
            node = bounds[tree]
            while left[node] >= 0:
                x = rows[row, feature[node]]
                if np.isnan(x):
                    goes_left = missing_left[node]
                elif category_set[node] < 0:
                    goes_left = x <= threshold[node]
                else:
                    known = 0 <= x < category_sets.shape[1]
                    goes_left = known and category_sets[category_set[node], int(x)]
                node = left[node] if goes_left else right[node]
            leaves[tree, row] = node


@kernel
def _average_upwards(left: Array, right: Array, cover: Array, value: Array) -> None:
    for node in range(len(left) - 1, -1, -1):
        low, high = left[node], right[node]
        if low >= 0:
            total = cover[low] + cover[high]
            share = cover[low] / total if total > 0 else 0.5
            for k in range(value.shape[1]):
                value[node, k] = share * value[low, k] + (1 - share) * value[high, k]
