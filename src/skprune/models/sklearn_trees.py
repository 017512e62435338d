"""Read scikit-learn's decision trees, and write new ones."""

from collections.abc import Sequence
from copy import copy, deepcopy
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.models.inputs import Inputs
from skprune.models.nodes import Tree, packed, unpacked, with_stored_sets
from skprune.trees.flat import Trees
from skprune.trees.router import Router

_UNDEFINED = -2
# The values of `split_kind`, which nodes have from scikit-learn 1.10.
_LEAF, _NUMERIC, _SET, _HASH = -1, 0, 1, 2
#: How many categories a node's own set has room for.
MOST_CATEGORIES = 256
# With fewer rows, packing the trees for our router costs more than it saves.
_LEAST_ROWS, _NODES_A_ROW, _NODES_A_ROUTER = 512, 2, 2**16


def flatten(
    estimators: Sequence[Any],
    values: Sequence[Array],
    inputs: Inputs,
    *,
    offset: Array,
    average: bool,
    link: Link = "identity",
    member: Array | None = None,
    column: Array | None = None,
    features: Sequence[Array] | None = None,
) -> Trees:
    """Fitted decision trees as `Trees`, with their nodes in the same order.

    `values` holds an array of shape (nodes, width) for each tree; only the leaves are read.
    `features` holds the model's columns that each tree takes, if it does not take all of them.
    By default each tree is one member, and adds from the first output on.
    """
    if not inputs.categories and any(map(is_categorical, estimators)):
        raise TypeError(
            "Trees that each encode categories in their own way cannot be read as one model. Use "
            "skprune.prune, or encode the categories in a pipeline."
        )
    trees, order = [estimator.tree_ for estimator in estimators], np.arange(len(estimators))
    splits = _splits(trees, features)
    roots = np.repeat(splits["bounds"][:-1], np.diff(splits["bounds"]))
    for side in ("left", "right"):
        splits[side] = np.where(splits[side] < 0, -1, splits[side] + roots)
    flat = Trees(
        **splits,
        member=order if member is None else member,
        column=np.zeros_like(order) if column is None else column,
        value=np.concatenate(values),
        cover=np.concatenate([tree.weighted_n_node_samples for tree in trees]),
        offset=np.asarray(offset, np.float64),
        n_features=inputs.count or 0,
        average=average,
        link=link,
        input_dtype=np.float32,
    )
    if inputs.categories:
        flat = with_stored_sets(flat, [_sets(tree, inputs) for tree in trees], inputs)
    return flat.with_leaves(flat.value, copy=False)


class Leaves:
    """Finds the leaves of fitted decision trees, in each tree's own numbering."""

    def __init__(self, estimators: Sequence[Any], features: Sequence[Array] | None = None) -> None:
        self.estimators, self.features = estimators, features
        self.n_nodes = max(estimator.tree_.node_count for estimator in estimators)
        self.plain = not any(map(is_categorical, estimators))
        self.routers: dict[int, Router] = {}

    def __call__(self, rows: Any, members: slice = slice(None), checked: bool = False) -> Array:
        """For float32 rows, as (members, rows). Unless `checked`, the trees may refuse them."""
        chosen = range(len(self.estimators))[members]
        leaves = np.empty((len(chosen), rows.shape[0]), np.int32)
        dense = self.plain and isinstance(rows, np.ndarray)
        checked = checked or (dense and bool(np.isfinite(rows).all()))
        if not (dense and checked) or len(rows) < max(_LEAST_ROWS, self.n_nodes / _NODES_A_ROW):
            for own, j in zip(leaves, chosen, strict=True):
                tree = self.estimators[j].tree_ if checked else self.estimators[j]
                own[:] = tree.apply(rows if self.features is None else rows[:, self.features[j]])
            return leaves
        step = max(_NODES_A_ROUTER // self.n_nodes, 1)
        for first in range(chosen.start - chosen.start % step, chosen.stop, step):
            router = self._router(first, step)
            start, stop = max(chosen.start, first), min(chosen.stop, first + step)
            own = slice(start - first, stop - first)
            roots = router.bounds[own, None].astype(np.int32)
            np.subtract(
                router.leaves(rows, own), roots, leaves[start - chosen.start :][: len(roots)]
            )
        return leaves

    def _router(self, first: int, count: int) -> Router:
        if first not in self.routers:
            own = slice(first, first + count)
            trees = [estimator.tree_ for estimator in self.estimators[own]]
            splits = _splits(trees, self.features and self.features[own])
            self.routers[first] = Router.of(**splits, dtype=np.float32, from_roots=True)
        return self.routers[first]


def _splits(trees: Sequence[Any], features: Sequence[Array] | None) -> dict[str, Any]:
    """Fields of `Trees`, but for children that are counted from their own roots."""
    bounds = np.cumsum([0, *(tree.node_count for tree in trees)])

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    feature = joined("feature").clip(0)
    if features is not None:
        parts = np.split(feature, bounds[1:-1])
        feature = np.concatenate([own[part] for own, part in zip(features, parts, strict=True)])
    return {
        "bounds": bounds,
        "left": joined("children_left"),
        "right": joined("children_right"),
        "feature": feature,
        "threshold": joined("threshold"),
        "missing_left": joined("missing_go_to_left").astype(bool),
    }


def _sets(tree: Any, inputs: Inputs) -> dict[int, Array]:
    nodes, sets = tree.__getstate__()["nodes"], {}
    for at in np.flatnonzero(nodes["split_kind"] > _NUMERIC).tolist():
        codes, words = inputs.categories[nodes["feature"][at]].codes, nodes["left_cat_bitset"][at]
        if nodes["split_kind"][at] == _HASH:
            sets[at] = codes[_mixed(codes.astype(np.uint32) ^ words[0]) % 2 == 1]
        else:
            sets[at] = np.intersect1d(unpacked(words), codes)
    return sets


def _mixed(words: Array) -> Array:
    """The hash by which extra trees send categories left."""
    words = (words ^ words >> 16) * np.uint32(0x7FEB352D)
    words = (words ^ words >> 15) * np.uint32(0x846CA68B)
    return words ^ words >> 16


def plain_trees(members: Sequence[Any]) -> list[Any] | None:
    """Each member's `tree_`, or None unless all are scikit-learn's own trees, not subclasses."""
    if all(type(member).__module__.startswith("sklearn.tree.") for member in members):
        return [member.tree_ for member in members]
    return None


def target_values(model: Any, tree: Any) -> Array:
    """At each node, each target's value or, of several labels, each one's probability."""
    if not hasattr(model, "classes_"):
        return tree.value[:, :, 0]
    if any(len(labels) != 2 for labels in model.classes_):
        raise ValueError(
            f"This {type(model).__name__} is multi-output, and some target does not have just two "
            "classes. Fit one model for each target, as MultiOutputClassifier does."
        )
    return tree.value[:, :, 1]


def is_categorical(estimator: Any) -> bool:
    return bool(np.any(getattr(estimator, "is_categorical_", False)))


def written(like: Any, tree: Tree, inputs: Inputs) -> Any:
    """A decision tree of the same class and settings as `like`, which takes all of `inputs`."""
    # The pickle protocol is the one way to make a tree that needs no private module.
    make, (_, _, n_outputs, *categorical), state = like.tree_.__reduce__()
    table, is_leaf = np.zeros(len(tree.left), state["nodes"].dtype), tree.is_leaf
    table["left_child"], table["right_child"] = tree.left, tree.right
    table["feature"] = np.where(is_leaf, _UNDEFINED, tree.feature)
    table["threshold"] = np.where(is_leaf, _UNDEFINED, tree.threshold)
    table["missing_go_to_left"] = tree.missing_left
    table["weighted_n_node_samples"], table["n_node_samples"] = tree.cover, np.ceil(tree.cover)
    # Importances are falls in impurity, so a node's is the variance of the leaves below it.
    spread, depths = tree.gain, np.zeros(len(table), int)
    for node in np.flatnonzero(~is_leaf)[::-1].tolist():
        left, right = tree.left[node], tree.right[node]
        spread[node] += spread[left] + spread[right]
        depths[node] = 1 + max(depths[left], depths[right])
    table["impurity"] = spread / tree.cover
    if categorical:
        categorical = [np.where(inputs.n_categories > 0, inputs.n_categories, -1)]
        table["split_kind"] = np.where(is_leaf, _LEAF, _NUMERIC)
    for node, codes in tree.sets.items():
        if codes.max(initial=0) >= MOST_CATEGORIES:
            raise ValueError(f"scikit-learn's trees hold sets of {MOST_CATEGORIES} categories.")
        table["split_kind"][node] = _SET
        table["left_cat_bitset"][node] = packed(codes, MOST_CATEGORIES // 32)

    values = tree.value.reshape(len(table), n_outputs, -1)
    if n_outputs > 1 and hasattr(like, "classes_"):
        values = np.concatenate([1 - values, values], axis=2)
    values = np.ascontiguousarray(values, np.float64)
    built = make(
        inputs.count, np.full(n_outputs, values.shape[2], np.intp), n_outputs, *categorical
    )
    contents = {"nodes": table, "values": values, "node_count": len(table)}
    built.__setstate__(state | contents | {"max_depth": int(depths[0])})
    bare = copy(like)
    bare.tree_, bare.n_features_in_ = None, inputs.count
    if isinstance(bare.random_state, np.random.RandomState):
        bare.random_state = None  # a booster's generator, which would be copied into every tree
    new = deepcopy(bare)
    new.tree_ = built
    return new
