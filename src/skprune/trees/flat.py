"""One representation for every library's trees."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from skprune._base.jit import kernel
from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.trees.router import Router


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
        A column of the matrix that the model's adapter encodes.
    threshold : float64 array of shape (nodes,)
        A row goes left if its feature, cast to `input_dtype`, is at most this.
    missing_left : bool array of shape (nodes,)
        Whether NaN goes left.
    value : float64 array of shape (nodes, width)
        What a leaf adds, learning rate included. A split holds the mean of its leaves, by `cover`.
    cover : float64 array of shape (nodes,)
        The training weight that reached the node.
    offset : float64 array of shape (outputs,)
    category_set : int array of shape (nodes,)
        For a split on categories, its row of `category_sets`; otherwise -1.
    category_sets : bool array of shape (sets, codes)
        The codes that go left. Any other number goes right, and NaN follows `missing_left`.
    n_categories : int array of shape (features,)
        How many codes, from 0, a categorical feature has; 0 for a numeric one.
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
    offset: Array
    n_features: int
    average: bool
    link: Link
    input_dtype: type[np.float32] | type[np.float64]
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
        rows = np.asarray(X, self.input_dtype)
        if rows.ndim != 2 or rows.shape[1] != self.n_features:
            raise ValueError(f"X has shape {rows.shape}, but needs {self.n_features} columns.")
        return self.router().leaves(rows)

    def router(self) -> Router:
        """What `apply` runs. Keep it, to send many batches down the same splits."""
        splits = self.left, self.right, self.feature, self.threshold, self.missing_left
        sets = self.category_set, self.category_sets
        return Router.of(self.bounds, *splits, self.input_dtype, *sets)

    def per_node(self, per_tree: Array) -> Array:
        return np.repeat(per_tree, np.diff(self.bounds), axis=0)

    def raw(self, leaves: Array) -> Array:
        """The scores before the link, of shape (rows, outputs)."""
        total = np.zeros((leaves.shape[1], len(self.offset)))
        for column, own in zip(self.column, leaves, strict=True):
            total[:, column : column + self.value.shape[1]] += self.value[own]
        return self.offset + (total / self.n_trees if self.average else total)

    def with_leaves(self, value: Array, copy: bool = True) -> Trees:
        """The same trees with these values at the leaves, and their means at the splits."""
        value = np.array(value, np.float64, order="C", copy=copy or None)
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
        per_node = "feature", "threshold", "missing_left", "value", "cover"
        return replace(
            self,
            bounds=np.append(place[self.bounds[trees]], len(kept)),
            left=np.where(is_split, place[left], -1),
            right=np.where(is_split, place[right], -1),
            category_set=np.where(is_split, self.category_set[kept], -1),
            **{name: getattr(self, name)[kept] for name in per_node},
            **{name: getattr(self, name)[trees] for name in ("member", "column")},
        )


@kernel
def _average_upwards(left: Array, right: Array, cover: Array, value: Array) -> None:
    for node in range(len(left) - 1, -1, -1):
        low, high = left[node], right[node]
        if low >= 0:
            total = cover[low] + cover[high]
            share = cover[low] / total if total > 0 else 0.5
            for k in range(value.shape[1]):
                value[node, k] = share * value[low, k] + (1 - share) * value[high, k]
