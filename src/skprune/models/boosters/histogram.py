"""scikit-learn's histogram gradient boosting, whose trees have no public form."""

from __future__ import annotations

from copy import copy, deepcopy
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.utils.validation import check_is_fitted

from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.models.boosters.nodes import NewTree, StoredTree, flatten
from skprune.models.boosters.summed import BoosterAdapter, plain_numbers

_LINKS: dict[str, Link] = {
    "IdentityLink": "identity",
    "LogLink": "exp",
    "LogitLink": "sigmoid",
    "MultinomialLogit": "softmax",
}


class HistGradientBoostingAdapter(BoosterAdapter):
    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        super().__init__(copy(model))
        self.model._predictors = list(model._predictors)  # a warm start appends to the caller's
        self.stored = [tree for own in model._predictors for tree in own]
        link = _LINKS.get(type(model._loss.link).__name__)
        if link is None or (is_classifier(model) and link not in ("sigmoid", "softmax")):
            raise self.unsupported(f"has the loss {type(model._loss).__name__}")
        self.aim_at(
            model.quantile if model.loss == "quantile" else None, model.loss == "absolute_error"
        )
        # The model moves categorical columns to the front.
        columns = np.arange(model.n_features_in_)
        if model.is_categorical_ is not None:
            columns = np.argsort(~model.is_categorical_, kind="stable")
        width = model.n_trees_per_iteration_
        categorical = any(tree.nodes["is_categorical"].any() for tree in self.stored)
        self.trees = flatten(
            [_read_tree(t.nodes, index % width, columns) for index, t in enumerate(self.stored)],
            model._baseline_prediction.ravel(),
            model.n_features_in_,
            link,
            np.float64,
            "categorical splits" if categorical else "",
        )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor)

    @cached_property
    def _numbered(self) -> Any:
        """A model of one round, with a "class" for each tree and node numbers for values."""
        router, trees = copy(self.model), deepcopy(self.stored)
        for tree in trees:
            tree.nodes["value"] = np.arange(len(tree.nodes))
        router._predictors, router.n_trees_per_iteration_ = [trees], len(trees)
        router._baseline_prediction = np.zeros((1, 1))
        return router

    def as_matrix(self, X: Any) -> Array | None:
        if self.model.is_categorical_ is not None:  # its encoder has checks of its own
            return None
        return plain_numbers(X, self.trees, list(getattr(self.model, "feature_names_in_", ())))

    def stored_leaves(self, X: Any) -> Array:
        return self._numbered._raw_predict(X).T.astype(np.int32)

    def write(self, rounds: list[list[NewTree]]) -> Any:
        trees = [[_write_tree(tree, self.stored[tree.source]) for tree in own] for own in rounds]
        model = deepcopy(self.model, {id(self.model._predictors): trees})
        model.max_iter = len(rounds)
        model.train_score_, model.validation_score_ = np.empty(0), np.empty(0)
        return model


def _read_tree(nodes: Array, column: int, columns: Array) -> StoredTree:
    return StoredTree(
        column,
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp)),
        nodes["right"],
        columns[nodes["feature_idx"]],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"],
        nodes["count"],
    )


def _write_tree(tree: NewTree, source: Any) -> Any:
    nodes = source.nodes[tree.nodes]
    nodes["value"], nodes["is_leaf"], nodes["count"] = tree.value[:, 0], tree.is_leaf, tree.cover
    nodes["left"], nodes["right"] = tree.left.clip(0), tree.right.clip(0)
    nodes["is_categorical"][tree.is_leaf] = False
    categorical = nodes["is_categorical"] > 0
    sets = nodes["bitset_idx"][categorical]
    nodes["bitset_idx"] = np.where(categorical, np.cumsum(categorical) - 1, 0)
    binned, raw = source.binned_left_cat_bitsets[sets], source.raw_left_cat_bitsets[sets]
    return type(source)(nodes, binned, raw)
