"""The trees under construction, and the rows that they are fitted to."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from skprune._base.jit import helper, kernel, uint64
from skprune._base.typing import Array
from skprune.losses.smooth import Loss
from skprune.trees.flat import Trees
from skprune.trees.student.bins import MOST_BINS, Bins
from skprune.trees.student.lanes import LANES, load, repeat, store

#: A node's number is a byte, so that one instruction routes dozens of rows.
MOST_NODES = 255

# A split's children are `left` and `left + 1`, after it; a leaf has 0. `sides` says which bins go
# left. On a numeric feature those are 1 to `cut`, and perhaps 0; a categorical one has -1.
NODE = np.dtype(
    [("left", np.int32), ("feature", np.int32), ("cut", np.int32), ("sides", np.uint8, MOST_BINS)]
)


@dataclass(frozen=True, eq=False)
class Lesson:
    """Binned rows, and what the teacher predicts for them.

    Attributes
    ----------
    columns : uint8 array of shape (features, rows)
    truth : float32 array of shape (rows, width)
        Probabilities or values, padded with zeros to a width that `lanes` allows.
    weights : float32 array of shape (rows,)
    penalty : float
        The ridge on the step across each split.
    """

    bins: Bins
    columns: Array
    loss: Loss
    truth: Array
    weights: Array
    penalty: float

    @cached_property
    def rows(self) -> Array:
        return np.ascontiguousarray(self.columns.T)

    @cached_property
    def layout(self) -> Array:
        """For each feature: its number of bins, and whether it is categorical."""
        return np.column_stack([self.bins.counts, self.bins.categorical]).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes, their values, each row's leaf, and the features that the tree may use."""

    nodes: Array
    value: Array
    leaves: Array
    allowed: Array

    def route(self, columns: Array) -> Array:
        leaves = np.zeros(columns.shape[1], np.uint8)
        descend(self.nodes, 0, columns, leaves)
        return leaves


@dataclass(frozen=True, eq=False)
class Student:
    """A sum of trees and an offset."""

    offset: Array
    trees: list[Tree] = field(default_factory=list)

    @classmethod
    def constant(cls, lesson: Lesson) -> Student:
        mean = np.average(lesson.truth, axis=0, weights=lesson.weights)
        return cls(lesson.loss.scores(mean.astype(np.float32)))

    @classmethod
    def stump(cls, lesson: Lesson, feature: int = 0) -> Student:
        """The smallest student there is."""
        nodes, value = np.zeros(3, NODE), np.zeros((3, lesson.truth.shape[1]), np.float32)
        nodes["left"][0], nodes["feature"][0] = 1, feature
        nodes["cut"][0] = -1 if lesson.bins.categorical[feature] else 1
        nodes["sides"][0, 1] = value[1, 0] = 1
        tree = Tree(nodes, value, np.empty(0), np.ones(len(lesson.columns), bool))
        return cls(value[0], [replace(tree, leaves=tree.route(lesson.columns))])

    @property
    def n_nodes(self) -> int:
        return sum(len(tree.nodes) for tree in self.trees)

    @cached_property
    def bounds(self) -> Array:
        return np.cumsum([0, *(len(tree.nodes) for tree in self.trees)])

    def joined(self, name: str) -> Array:
        """A field of all the nodes, end to end."""
        return np.concatenate([tree.nodes[name] for tree in self.trees])

    @cached_property
    def left(self) -> Array:
        """Each node's left child among all the nodes, or -1."""
        left = self.joined("left")
        return np.where(left > 0, left + np.repeat(self.bounds[:-1], np.diff(self.bounds)), -1)

    @property
    def value(self) -> Array:
        return np.concatenate([tree.value for tree in self.trees])

    @property
    def features(self) -> Array:
        """The binned features in use."""
        return np.unique(self.joined("feature")[self.left >= 0])

    def with_values(self, offset: Array, value: Array) -> Student:
        values = np.split(value, self.bounds[1:-1])
        return Student(
            offset, [replace(t, value=v) for t, v in zip(self.trees, values, strict=True)]
        )

    def scores(self, columns: Array, routed: bool = False) -> Array:
        """The scores of binned rows. `routed` says that they are the lesson's."""
        scores = np.tile(self.offset, (columns.shape[1], 1))
        for tree in self.trees:
            combine(scores, tree.leaves if routed else tree.route(columns), tree.value, False)
        return scores

    def loss(self, lesson: Lesson) -> float:
        losses = lesson.loss.value(self.scores(lesson.columns, routed=True), lesson.truth)
        return float(np.average(losses.astype(np.float64), weights=lesson.weights))

    def cover(self, weights: Array) -> Array:
        """The weight that reaches each node."""
        cover = np.concatenate([np.bincount(t.leaves, weights, len(t.nodes)) for t in self.trees])
        sum_upwards(self.left, cover[:, None])
        return cover

    def as_trees(self, lesson: Lesson) -> Trees:
        """These trees on the matrix that was binned, giving scores with no link."""
        bins, left, sides = lesson.bins, self.left, self.joined("sides").astype(bool)
        own, cut, width = self.joined("feature"), self.joined("cut"), lesson.loss.n_outputs
        threshold, category_set = np.zeros(len(left)), np.full(len(left), -1)
        sets: list[Array] = []
        for node in np.flatnonzero(left >= 0):
            edges = bins.edges[own[node]]
            if cut[node] >= 0:
                threshold[node] = edges[cut[node] - 1] if cut[node] <= len(edges) else np.inf
                continue
            codes = np.zeros(bins.n_categories.max(), bool)
            codes[: bins.n_categories[bins.features[own[node]]]] = sides[node, 0]
            codes[edges.astype(np.intp)] = sides[node, 1 : len(edges) + 1]
            category_set[node] = len(sets)
            sets.append(codes)
        trees = Trees(
            bounds=self.bounds,
            member=np.arange(len(self.trees)),
            column=np.zeros(len(self.trees), np.intp),
            left=left,
            right=np.where(left < 0, -1, left + 1),
            feature=np.where(left < 0, 0, bins.features[own]),
            threshold=threshold,
            missing_left=sides[:, 0] & (left >= 0),
            category_set=category_set,
            category_sets=np.array(sets, bool).reshape(len(sets), bins.n_categories.max()),
            n_categories=bins.n_categories,
            cover=self.cover(lesson.weights),
            offset=self.offset[:width].astype(np.float64),
            value=self.value[:, :width],
            n_features=len(bins.n_categories),
            average=False,
            link="identity",
            input_dtype=np.float32,
        )
        return trees.with_leaves(trees.value)


@helper
def _goes_left(cell: int, first: Any, span: Any) -> bool:
    """With bytes that wrap around, one comparison also sends bin 0 either way."""
    return np.uint8(cell - first) <= span


@kernel
def descend(nodes: Array, first_child: int, columns: Array, leaves: Array) -> None:
    """Send rows on through the splits whose children are numbered from `first_child`."""
    for index in range(len(nodes)):
        node = nodes[index]
        if node.left == 0 or node.left < first_child:
            continue
        cells, here, right = columns[node.feature], np.uint8(index), np.uint8(node.left + 1)
        sides = node.sides
        if node.cut < 0:
            for row in range(len(leaves)):
                child = np.uint8(right - sides[cells[row]])
                leaves[row] = child if leaves[row] == here else leaves[row]
            continue
        first = np.uint8(1 - sides[0])
        span = np.uint8(node.cut - first)
        for row in range(len(leaves)):
            child = np.uint8(right - _goes_left(cells[row], first, span))
            leaves[row] = child if leaves[row] == here else leaves[row]


@kernel
def reach(nodes: Array, columns: Array, reached: Array) -> None:
    """For every node and row, the leaf that the row would reach from there."""
    for index in range(len(nodes) - 1, -1, -1):
        node, own = nodes[index], reached[index]
        cells, sides = columns[node.feature], node.sides
        low, high = reached[node.left], reached[min(node.left + 1, len(nodes) - 1)]
        if node.left == 0:
            for row in range(len(own)):
                own[row] = index
        elif node.cut < 0:
            for row in range(len(own)):
                a, b = low[row], high[row]
                own[row] = b ^ ((a ^ b) * sides[cells[row]])
        else:
            first = np.uint8(1 - sides[0])
            span = np.uint8(node.cut - first)
            for row in range(len(own)):
                a, b = low[row], high[row]
                own[row] = a if _goes_left(cells[row], first, span) else b


@kernel
def combine(state: Array, leaves: Array, table: Array, multiply: bool) -> None:
    """Add each row's entry of `table` to its state, or multiply by it."""
    width = state.shape[1]
    if width == 1:
        for row in range(len(leaves)):
            old, entry = state[uint64(row), 0], table[leaves[row], 0]
            state[uint64(row), 0] = old * entry if multiply else old + entry
        return
    # A floor on products, as subnormal numbers are very slow.
    floor = repeat(1e-20)
    for row in range(len(leaves)):
        for lane in range(0, width, LANES):
            own, other = load(state, row * width + lane), load(table, leaves[row] * width + lane)
            store(state, row * width + lane, own * other + floor if multiply else own + other)


@kernel
def sum_upwards(left: Array, table: Array) -> None:
    for node in range(len(left) - 1, -1, -1):
        if left[node] >= 0:
            for k in range(table.shape[1]):
                table[node, k] = table[left[node], k] + table[left[node] + 1, k]
