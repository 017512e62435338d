"""One decision tree, as a forest of one."""

from __future__ import annotations

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.losses.links import apply_link
from skprune.models.base import Adapter, Holds, Overlap
from skprune.models.forest import ForestAdapter
from skprune.models.overlap import trees_saw_every_row
from skprune.trees import forms
from skprune.trees.flat import Trees

# What a tree knows of its columns and labels, which a forest keeps for all its members.
_SHARED = (
    *("classes_", "n_classes_", "n_outputs_", "n_features_in_", "feature_names_in_"),
    *("is_categorical_", "_preprocessor", "_categorical_encoder", "_categorical_counts"),
)
_ONLY_THE_FORESTS = "feature_names_in_", "_preprocessor", "_categorical_encoder"


class TreeAdapter(Adapter):
    """One tree is written as a tree again. Several are written as a random forest."""

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        super().__init__(copy(model))
        classifies = isinstance(model, DecisionTreeClassifier)
        forest = RandomForestClassifier(1) if classifies else RandomForestRegressor(1)
        self.shared = {name: own for name, own in vars(model).items() if name in _SHARED}
        member = copy(model)
        for name in _ONLY_THE_FORESTS:
            vars(member).pop(name, None)
        vars(forest).update(self.shared, estimators_=[member], estimator_=type(model)())
        self.forest = ForestAdapter(forest)
        self.inputs, self.loss_name = self.forest.inputs, self.forest.loss_name
        self.n_targets = self.forest.n_targets

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, DecisionTreeClassifier | DecisionTreeRegressor)

    @property
    def n_members(self) -> int:
        return 1

    def read(self, X: Any) -> Pool:
        return self.forest.read(X)

    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        return deepcopy(self.model)

    def read_trees(self) -> Trees:
        return self.forest.read_trees()

    def encode(self, X: Any) -> Array:
        return self.forest.encode(X)

    @property
    def holds(self) -> Holds | None:
        return self.forest.holds

    def write_trees(self, trees: Trees) -> Any:
        if trees.n_trees > 1:
            return self.forest.write_trees(trees)
        if trees.link != "identity":
            shares = apply_link(trees.link, forms.widened(trees).value + trees.offset)
            offset = np.zeros(shares.shape[1])
            trees = replace(trees, value=shares, offset=offset, column=np.zeros(1, np.intp))
        (tree,) = self.forest.write_trees(replace(trees, link="identity")).estimators_
        vars(tree).update(deepcopy(self.shared))
        return tree

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        seen = self.forest.trees and trees_saw_every_row(self.forest.trees, self.forest.leaves(X))
        if seen or self.forest.find_overlap(X, pool, target):
            return Overlap(obstacle="its one tree was grown on all of them")
        return None

    def member_nodes(self) -> Array:
        return np.array([self.model.tree_.node_count])
