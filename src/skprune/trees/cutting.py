"""Cost-complexity pruning of all the trees at once, with one price for a split."""

import numpy as np

from skprune._base.jit import kernel
from skprune._base.typing import Array
from skprune.trees.flat import Trees

# A tree costs this many splits besides its own. It saves bytes and time, and no accuracy.
TREE_PRICE = 3.0
_HALVINGS, _CLOSE_ENOUGH, _LEAST_USED = 20, 0.995, 0.75


def families(trees: Trees) -> Array:
    """Each split's node, left child and right child, parents first."""
    splits = np.flatnonzero(trees.left >= 0)
    return np.column_stack([splits, trees.left[splits], trees.right[splits]]).astype(np.uint32)


def tree_of_split(trees: Trees) -> Array:
    """The tree that each split is in."""
    return np.repeat(np.arange(trees.n_trees), np.diff(trees.bounds) // 2)


def choose_nodes(
    trees: Trees, family: Array, worth: Array, most_nodes: int, most_members: int, whole: bool
) -> Array:
    """A mask of the nodes that keep the most worth within the limits, for `Trees.keep`.

    A member goes when none of its trees has a split left. With `whole`, a tree keeps all of its
    splits or none. If nothing fits, the mask is the best single split, or with `whole` tree.
    """
    tree = tree_of_split(trees)
    sizes = np.diff(trees.bounds)
    # The tilt parts equal trees, which would otherwise all go at the same price.
    worth = np.maximum(worth, 1e-9 * worth.max() + 1e-30) * (1 - 0.01 * tree / trees.n_trees)
    totals = np.bincount(tree, worth, trees.n_trees)
    if whole:
        worth = (totals / np.maximum(sizes // 2, 1))[tree]
    ranked = np.argsort(-np.bincount(trees.member, totals), kind="stable")
    worth = worth * np.isin(trees.member, ranked[:most_members])[tree]

    roots, member_size = trees.bounds[:-1], np.bincount(trees.member)
    net, splits_under = np.zeros(trees.n_nodes), np.zeros(trees.n_nodes, np.int64)

    def size_at(log_price: float, tree_price: float) -> tuple[int, Array]:
        price = np.exp(log_price)
        _net_worth(family, worth, price, net, splits_under)
        alive = net[roots] > tree_price * price
        members = np.bincount(trees.member, alive) > 0
        return 2 * splits_under[roots[alive]].sum() + member_size[members].sum(), alive

    # Among the last few trees, a price on each can take one too many and waste the budget.
    for tree_price in TREE_PRICE, 0.0:
        low, high = np.log(worth[worth > 0].min() / (2 + tree_price)), np.log(worth.max())
        for step in range(_HALVINGS):
            middle = (low + high) / 2 if step else low
            size, _ = size_at(middle, tree_price)
            low, high = (middle, high) if size > most_nodes else (low, middle)
            if low == high or _CLOSE_ENOUGH * most_nodes <= size <= most_nodes:
                break
        size, alive = size_at(high, tree_price)
        if size >= _LEAST_USED * most_nodes:
            break
    if not alive.any():
        at_root = np.flatnonzero(family[:, 0] == roots[tree])
        best = tree[at_root[worth[at_root].argmax()]]
        alive[best], net[:] = True, whole
        net[roots[best]] = 1
    net[roots[~alive]] = 0
    keep = np.zeros(trees.n_nodes, np.bool_)
    keep[roots] = np.isin(trees.member, trees.member[alive])
    _keep_downwards(family, net, keep)
    return keep


def places(family: Array, keep: Array) -> Array:
    """Each node's index after the cut or, if it goes, that of the leaf that takes its rows."""
    place = (np.cumsum(keep) - 1).astype(np.uint32)
    _inherit(family, keep, place)
    return place


@kernel
def _net_worth(family: Array, worth: Array, price: float, net: Array, splits_under: Array) -> None:
    for split in range(len(family) - 1, -1, -1):
        node, left, right = family[split, 0], family[split, 1], family[split, 2]
        own = worth[split] - price + net[left] + net[right]
        net[node] = max(own, 0.0)
        splits_under[node] = (own > 0) * (1 + splits_under[left] + splits_under[right])


@kernel
def _keep_downwards(family: Array, net: Array, keep: Array) -> None:
    for split in range(len(family)):
        node = family[split, 0]
        keep[family[split, 1]] = keep[family[split, 2]] = keep[node] and net[node] > 0


@kernel
def _inherit(family: Array, keep: Array, place: Array) -> None:
    for split in range(len(family)):
        if not keep[family[split, 1]]:
            place[family[split, 1]] = place[family[split, 2]] = place[family[split, 0]]
