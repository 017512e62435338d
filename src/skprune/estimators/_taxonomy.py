"""The tree that a set of path labels spans, and walks down it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from skprune._base.typing import Array
from skprune.data.paths import Path, nodes_on

_LEAST_SCORE = 1e-9


class Taxonomy:
    """Nodes are numbered so that a parent comes before its children. The root is node 0.

    A label that is also an inner node gets a leaf of its own, with the same path, which competes
    with the children.

    Attributes
    ----------
    paths : list of tuples
    parents : array of shape (nodes,)
    children : list of lists
    leaves : dict
        The leaf of each label.
    """

    def __init__(self, labels: Sequence[Path]) -> None:
        self.paths: list[Path] = [(), *sorted(nodes_on(set(labels)))]
        number = {path: node for node, path in enumerate(self.paths)}
        parents = [0] + [number[path[:-1]] for path in self.paths[1:]]
        inner = set(parents)
        self.leaves = {label: number[label] for label in labels}
        for label in labels:
            if number[label] in inner:
                self.leaves[label] = len(self.paths)
                self.paths.append(label)
                parents.append(number[label])
        self.parents = np.array(parents)
        self.children: list[list[int]] = [[] for _ in parents]
        for node in range(1, len(parents)):
            self.children[parents[node]].append(node)

    def rows_under(self, labels: Sequence[set[Path]]) -> list[Array]:
        """For each node, the rows that have a label at or below it."""
        direct = defaultdict(list)
        for row, own in enumerate(labels):
            for label in own:
                direct[self.leaves[label]].append(row)
        under = [np.array(direct[node], np.intp) for node in range(len(self.paths))]
        for node, children in reversed(list(self.families())):
            under[node] = np.unique(np.concatenate([under[child] for child in children]))
        return under

    def families(self) -> Iterator[tuple[int, list[int]]]:
        """Each inner node and its children, from the top down."""
        return ((node, children) for node, children in enumerate(self.children) if children)

    def reach(self, scores: Array) -> Array:
        """Split each node's probability among its children. Arrays are (nodes, rows)."""
        reach = np.ones_like(scores)
        for node, children in self.families():
            own = scores[children].clip(_LEAST_SCORE)
            reach[children] = reach[node] * own / own.sum(axis=0)
        return reach

    def retreat(self, nodes: Array, reach: Array, threshold: float) -> Array:
        """Move each row's node up until its probability is `threshold`, but not to the root."""
        nodes, rows = nodes.copy(), np.arange(len(nodes))
        while len(rows):
            unsure = reach[nodes[rows], rows] < threshold
            rows = rows[unsure & (self.parents[nodes[rows]] > 0)]
            nodes[rows] = self.parents[nodes[rows]]
        return nodes

    def follow(self, scores: Array, threshold: float) -> Array:
        """Whether a node and all its ancestors score at least `threshold`."""
        passed = scores >= threshold
        for node, children in self.families():
            passed[children] &= passed[node]
        return passed
