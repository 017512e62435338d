"""scikit-learn's gradient boosting."""

from __future__ import annotations

from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.models import sklearn_trees
from skprune.models.base import Holds
from skprune.models.boosters.summed import BoosterAdapter
from skprune.models.inputs import sklearn_inputs
from skprune.models.nodes import Tree, as_rounds, with_cover
from skprune.trees.flat import Trees

# These describe the training run, round by round.
_STALE = ("train_score_", "oob_improvement_", "oob_scores_", "oob_score_")


class GradientBoostingAdapter(BoosterAdapter):
    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        super().__init__(copy(model))
        self.model.estimators_ = model.estimators_.copy()
        self.inputs = sklearn_inputs(model, np.float32)
        stored = self.model.estimators_.ravel().tolist()
        n_rounds, width = model.estimators_.shape
        if model.learning_rate == 0:
            raise self.unsupported("has learning_rate=0")
        self.steepness = 2 if model.loss == "exponential" else 1
        self.scale = self.steepness * model.learning_rate
        self.trained_on(model.loss, model.alpha if model.loss == "quantile" else None)
        self.fixed_start = model.init is None or isinstance(model.init, str)
        link: Link = "softmax" if width > 1 else "sigmoid" if is_classifier(model) else "identity"
        offset = np.zeros(width)
        if self.fixed_start:
            offset = self._start(np.zeros((1, model.n_features_in_)))[0]
        self.trees = sklearn_trees.flatten(
            stored,
            [self.scale * tree.tree_.value[:, 0] for tree in stored],
            self.inputs,
            offset=offset,
            average=False,
            link=link,
            member=np.repeat(np.arange(n_rounds), width),
            column=np.tile(np.arange(width), n_rounds),
        )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, GradientBoostingClassifier | GradientBoostingRegressor)

    def cells(self, X: Any) -> Any:
        options = {"dtype": np.float32, "order": "C", "accept_sparse": "csr"}
        return validate_data(self.model, X, reset=False, **options)

    def _start(self, X: Any) -> Array:
        """The `init` estimator's scores, from a model whose one round adds nothing."""
        bare = copy(self.model)
        bare.estimators_, bare.learning_rate = bare.estimators_[:1], 0.0
        vars(bare).pop("feature_names_in_", None)
        scores = bare.decision_function(X) if is_classifier(bare) else bare.predict(X)
        return self.steepness * scores.reshape(len(scores), -1)

    def offsets(self, X: Any) -> Array:
        return super().offsets(X) if self.fixed_start else self._start(self.cells(X))

    def read_trees(self) -> Trees:
        if not self.fixed_start:
            raise TypeError(
                f"This {type(self.model).__name__} starts from another model's predictions "
                f"(init={type(self.model.init).__name__}), which only skprune.prune supports."
            )
        return self.trees

    @property
    def holds(self) -> Holds | None:
        return Holds(missing=False, categories=False) if self.fixed_start else None

    def write(self, trees: Trees) -> Any:
        rounds = as_rounds(with_cover(trees, 1e-6), self.inputs, self.trees.offset)
        written = np.empty((len(rounds), len(rounds[0])), object)
        written[:] = [[self._write_tree(tree) for tree in own] for own in rounds]
        model = deepcopy(self.model, {id(self.model.estimators_): written})
        model.n_estimators = model.n_estimators_ = len(rounds)
        for name in _STALE:
            vars(model).pop(name, None)
        return model

    def _write_tree(self, tree: Tree) -> Any:
        unscaled = replace(tree, value=tree.value / self.scale)
        return sklearn_trees.written(self.model.estimators_[0, 0], unscaled, self.inputs)
