"""Cost-complexity pruning of all the trees at once, with one price for a split."""

import numpy as np

from skprune._base.jit import kernel
from skprune._base.typing import Array
from skprune.trees.student.model import Student, Tree

# A tree costs this many splits besides its own: it takes time to fit, and to predict with.
_TREE_PRICE = 1.0
_HALVINGS = 24


def cut(student: Student, worth: Array, most_nodes: int, most_trees: int) -> Student:
    """The part that keeps the most worth within the limits, or else the best single split."""
    roots, sizes = student.bounds[:-1], np.diff(student.bounds)
    ranked = np.argsort(-np.add.reduceat(worth, roots), kind="stable")
    allowed = np.repeat(np.isin(np.arange(len(roots)), ranked[:most_trees]), sizes)
    splits = best_splits(student.left, roots, worth, most_nodes, allowed)
    trees = zip(student.trees, roots, strict=True)
    return Student(student.offset, [_cut_back(t, splits[at:]) for t, at in trees if splits[at]])


def best_splits(
    left: Array, roots: Array, worth: Array, most_nodes: int, allowed: Array | bool = True
) -> Array:
    """A mask of the splits to keep. It holds the parent of each."""
    # The tilt parts equal splits, which would otherwise all go at the same price.
    tilt = np.linspace(1, 0.999, len(worth))
    worth = np.maximum(worth, 1e-9 * worth.max() + 1e-30) * tilt * allowed
    net, size = np.zeros(len(left)), np.zeros(len(left), np.int64)

    def kept(log_price: float) -> Array:
        _net_worth(left, worth, np.exp(log_price), net, size)
        return roots[net[roots] > _TREE_PRICE * np.exp(log_price)]

    low, high = np.log(worth.max()) - 14, np.log(worth.sum())
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if size[kept(middle)].sum() > most_nodes else (low, middle)
    splits, level = np.zeros(len(left), bool), kept(high)
    if not len(level):
        splits[roots[worth[roots].argmax()]] = True
    while len(level):
        splits[level] = True
        children = np.append(left[level], left[level] + 1)
        level = children[net[children] > 0]
    return splits


def without_dead_ends(student: Student) -> Student:
    """Splice out every split that sends all its rows one way, as a move may leave it."""
    return Student(student.offset, [_cut_back(t, t.nodes["left"] > 0) for t in student.trees])


def _cut_back(tree: Tree, splits: Array) -> Tree:
    n = len(tree.nodes)
    source, left, leaves = np.empty(n, np.int64), np.zeros(n, np.int32), np.empty_like(tree.leaves)
    size = _renumber(tree.nodes["left"].astype(np.int64), splits, tree.leaves, source, left, leaves)
    nodes = tree.nodes[source[:size]]
    nodes["left"] = left[:size]
    return Tree(nodes, tree.value[source[:size]], leaves, tree.allowed)


@kernel
def _net_worth(left: Array, worth: Array, price: float, net: Array, size: Array) -> None:
    for node in range(len(left) - 1, -1, -1):
        child = left[node]
        own = worth[node] - price + net[child] + net[child + 1] if child >= 0 else 0.0
        net[node] = max(own, 0.0)
        size[node] = 1 + size[child] + size[child + 1] if own > 0 else 1


@kernel
def _renumber(
    old_left: Array, splits: Array, old_leaves: Array, source: Array, left: Array, leaves: Array
) -> int:
    """Keep the nodes under `splits` that rows reach, breadth first, and say how many they are."""
    reached, place = np.zeros(len(old_left), np.bool_), np.full(len(old_left), -1)
    for row in range(len(leaves)):
        reached[old_leaves[row]] = True
    for node in range(len(old_left) - 1, -1, -1):
        if old_left[node]:
            reached[node] = reached[old_left[node]] or reached[old_left[node] + 1]
    source[0], size, index = 0, 1, 0
    while index < size:
        node = source[index]
        child = old_left[node]
        if not (child and splits[node]):
            place[node] = index
        elif reached[child] and reached[child + 1]:
            left[index], source[size], source[size + 1] = size, child, child + 1
            size += 2
        else:
            source[index] = child if reached[child] else child + 1
            continue
        index += 1
    for node in range(len(old_left)):
        if old_left[node] and place[node] >= 0:
            place[old_left[node]] = place[old_left[node] + 1] = place[node]
    for row in range(len(leaves)):
        leaves[row] = place[old_leaves[row]]
    return size
