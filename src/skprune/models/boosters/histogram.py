"""scikit-learn's histogram gradient boosting, whose trees have no public form."""

from __future__ import annotations

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.utils.validation import check_is_fitted

from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.models.boosters.summed import BoosterAdapter
from skprune.models.inputs import Categories, sklearn_inputs
from skprune.models.nodes import Tree, as_rounds, flatten, packed, unpacked, with_cover
from skprune.trees.flat import Trees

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
        stored = [tree for own in model._predictors for tree in own]
        link = _LINKS.get(type(model._loss.link).__name__)
        if link is None or (is_classifier(model) and link not in ("sigmoid", "softmax")):
            raise self.unsupported(f"has the loss {type(model._loss).__name__}")
        self.trained_on(
            model.loss if isinstance(model.loss, str) else None,
            model.quantile if model.loss == "quantile" else None,
        )
        self.inputs = sklearn_inputs(model)
        # Its encoder moves categorical columns to the front. `into` makes models with none.
        self.columns = np.arange(model.n_features_in_)
        if model._preprocessor is not None:
            self.columns = np.argsort(~model.is_categorical_, kind="stable")
        elif model.is_categorical_ is not None:
            known = model._bin_mapper.bin_thresholds_
            columns = np.flatnonzero(model.is_categorical_).tolist()
            categories = {j: Categories(known[j].astype(np.intp)) for j in columns}
            self.inputs = replace(self.inputs, categories=categories)
        width = model.n_trees_per_iteration_
        self.trees = flatten(
            [self._read_tree(tree, index % width) for index, tree in enumerate(stored)],
            model._baseline_prediction.ravel(),
            link,
            self.inputs,
        )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor)

    def cells(self, X: Any) -> Array:
        rows = self.model._preprocess_X(X, reset=False)
        return rows if self.model._preprocessor is None else rows[:, np.argsort(self.columns)]

    def write(self, trees: Trees) -> Any:
        rounds = as_rounds(with_cover(trees, 1), self.inputs, trees.offset)
        written = [[self._write_tree(tree) for tree in own] for own in rounds]
        model = deepcopy(self.model, {id(self.model._predictors): written})
        model._baseline_prediction = trees.offset.astype(np.float64).reshape(1, -1)
        model.max_iter = len(rounds)
        model.train_score_, model.validation_score_ = np.empty(0), np.empty(0)
        return model

    def _read_tree(self, tree: Any, column: int) -> Tree:
        nodes, sets = tree.nodes, tree.raw_left_cat_bitsets
        on_sets = np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist()
        return Tree(
            column,
            np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp)),
            nodes["right"],
            self.columns[nodes["feature_idx"]],
            nodes["num_threshold"],
            nodes["missing_go_to_left"],
            nodes["value"],
            nodes["count"],
            {node: unpacked(sets[nodes["bitset_idx"][node]]) for node in on_sets},
        )

    def _write_tree(self, tree: Tree) -> Any:
        like = self.model._predictors[0][0]
        nodes = np.zeros(len(tree.left), like.nodes.dtype)
        nodes["value"], nodes["is_leaf"], nodes["count"] = (
            tree.value[:, 0],
            tree.is_leaf,
            tree.cover,
        )
        nodes["left"], nodes["right"] = tree.left.clip(0), tree.right.clip(0)
        nodes["feature_idx"] = np.argsort(self.columns)[tree.feature]
        nodes["num_threshold"], nodes["missing_go_to_left"] = tree.threshold, tree.missing_left
        nodes["gain"], depths = tree.gain, nodes["depth"]
        for node in np.flatnonzero(~tree.is_leaf).tolist():
            depths[tree.left[node] : tree.right[node] + 1] = depths[node] + 1
        nodes["is_categorical"][list(tree.sets)] = True
        nodes["bitset_idx"][list(tree.sets)] = np.arange(len(tree.sets))
        sets = np.array([packed(codes, 8) for codes in tree.sets.values()], np.uint32).reshape(
            -1, 8
        )
        return type(like)(nodes, sets, sets.copy())
