"""Turn scikit-learn's decision trees into flat trees, and cut ones back again."""

from collections.abc import Sequence
from copy import copy, deepcopy
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.trees.deep import apply_tree
from skprune.trees.flat import Trees

_NO_CHILD, _UNDEFINED = -1, -2


def flatten(
    estimators: Sequence[Any],
    values: Sequence[Array],
    *,
    offset: Array,
    n_features: int,
    average: bool,
    link: Link = "identity",
    member: Array | None = None,
    column: Array | None = None,
    features: Sequence[Array] | None = None,
) -> Trees:
    """Fitted decision trees as `Trees`, whose `source_tree` is their position in `estimators`.

    `values` holds an array of shape (nodes, width) for each tree; only the leaves are read.
    `features` holds the model's columns that each tree takes, if it does not take all of them.
    By default each tree is one member, and adds from the first output on.
    """
    trees = [estimator.tree_ for estimator in estimators]
    counts = np.array([tree.node_count for tree in trees])
    bounds = np.append(0, np.cumsum(counts))
    roots, order = np.repeat(bounds[:-1], counts), np.arange(len(trees))

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    left, feature = joined("children_left"), joined("feature").clip(0)
    if features is not None:
        parts = np.split(feature, bounds[1:-1])
        feature = np.concatenate([own[part] for own, part in zip(features, parts, strict=True)])
    categorical = any(map(_is_categorical, estimators))
    flat = Trees(
        bounds=bounds,
        member=order if member is None else member,
        column=np.zeros_like(order) if column is None else column,
        left=np.where(left < 0, -1, left + roots),
        right=np.where(left < 0, -1, joined("children_right") + roots),
        feature=feature,
        threshold=joined("threshold"),
        missing_left=joined("missing_go_to_left").astype(bool),
        value=np.concatenate(values),
        cover=joined("weighted_n_node_samples"),
        source_tree=order,
        source_node=np.arange(bounds[-1]) - roots,
        offset=np.asarray(offset, np.float64),
        n_features=n_features,
        average=average,
        link=link,
        input_dtype=np.float32,
        irregular="categorical splits" if categorical else "",
    )
    return flat.with_leaves(flat.value)


def plain_trees(members: Sequence[Any]) -> list[Any] | None:
    """Each member's `tree_`, or None unless all are scikit-learn's own trees, not subclasses."""
    if all(type(member).__module__.startswith("sklearn.tree.") for member in members):
        return [member.tree_ for member in members]
    return None


def leaves_of(estimator: Any, X: Any) -> Array:
    """``estimator.apply(X)``, for float32 rows of the right width, without its slow checks."""
    plain = type(X) is np.ndarray and X.ndim == 2 and not _is_categorical(estimator)
    return apply_tree(estimator.tree_, X) if plain and np.isfinite(X).all() else estimator.apply(X)


def _is_categorical(estimator: Any) -> bool:
    return bool(np.any(getattr(estimator, "is_categorical_", False)))


def among_all_nodes(leaves: Array, estimators: Sequence[Any]) -> Array:
    """Each tree's own leaf numbers, of shape (trees, rows), as indices into `flatten`'s nodes."""
    counts = [0, *(estimator.tree_.node_count for estimator in estimators[:-1])]
    numbered = np.array(leaves, np.int32, order="C")
    numbered += np.cumsum(counts, dtype=np.int32)[:, None]
    return numbered


def cut_estimator(estimator: Any, trees: Trees, index: int, value: Array | None = None) -> Any:
    """A copy of a decision tree that has only the nodes of tree `index`, and new values.

    `value` stands in for ``trees.value``, for a model that stores its leaves on another scale.
    """
    nodes = slice(trees.bounds[index], trees.bounds[index + 1])
    values = (trees.value if value is None else value)[nodes]
    left, right = trees.left[nodes] - nodes.start, trees.right[nodes] - nodes.start
    is_leaf = left < 0

    # The pickle protocol is the one way to make a tree that needs no private module.
    make, (n_features, _, *rest), state = estimator.tree_.__reduce__()
    table = state["nodes"][trees.source_node[nodes]]
    table["left_child"] = np.where(is_leaf, _NO_CHILD, left)
    table["right_child"] = np.where(is_leaf, _NO_CHILD, right)
    table["feature"][is_leaf] = table["threshold"][is_leaf] = _UNDEFINED
    tree = make(n_features, np.array([values.shape[1]], np.intp), *rest)
    changes = {"nodes": table, "values": np.ascontiguousarray(values[:, None], np.float64)}
    tree.__setstate__(state | changes | {"node_count": len(table)})
    tree.max_depth = int(tree.compute_node_depths().max()) - 1

    bare = copy(estimator)
    bare.tree_ = None
    cut = deepcopy(bare)
    cut.tree_ = tree
    return cut
