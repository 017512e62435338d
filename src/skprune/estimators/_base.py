"""What the estimators that train a model and then make it smaller have in common."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from inspect import signature
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    RegressorMixin,
    is_classifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import assert_all_finite, column_or_1d, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from skprune._base.checks import as_generator, check_amounts
from skprune._base.typing import Array, Seed
from skprune.data.agreement import trained_on_these_labels
from skprune.data.rows import as_table, count_rows
from skprune.models.training import seeded


class Smaller(MetaEstimatorMixin, BaseEstimator, metaclass=ABCMeta):
    """Checks the input, has a subclass make the small model, and predicts with that alone."""

    estimator: Any
    random_state: Seed

    @abstractmethod
    def _default_estimator(self) -> Any: ...

    @abstractmethod
    def _shrink(self, X: Any, y: Any, sample_weight: Array | None, groups: Array | None) -> Any:
        """The small, fitted model, from checked input."""

    @property
    def _frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    @property
    def _template(self) -> Any:
        """The estimator as given or by default, and not frozen."""
        if self.estimator is None:
            return self._default_estimator()
        return self.estimator.estimator if self._frozen else self.estimator

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train the estimator, unless it is frozen, and make it smaller.

        Parameters
        ----------
        X : table of shape (rows, features)
            In any form that the estimator takes.
        y : array of shape (rows,) or (rows, targets)
            A frozen model needs none.
        sample_weight : array of shape (rows,), optional
        groups : array of shape (rows,), optional
            Rows of one group stay on one side of every split.
        """
        self._check_estimator()
        if y is None and not self._frozen:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X, labels = as_table(X), None if y is None else self._checked_labels(y)
        n_rows = count_rows(X)
        for name, given in ("y", labels), ("groups", groups):
            if given is not None and np.shape(np.asarray(given))[:1] != (n_rows,):
                raise ValueError(f"{name} has shape {np.shape(given)}, but X has {n_rows} rows.")
        if n_rows < 2:
            raise ValueError("X has only 1 sample. Pass enough rows to choose a smaller model on.")
        if sample_weight is not None:
            sample_weight = check_amounts("sample_weight", sample_weight, n_rows, "row")
        groups = None if groups is None else np.asarray(groups)
        with trained_on_these_labels(not self._frozen):
            self.estimator_ = self._shrink(X, labels, sample_weight, groups)
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        return self

    def _checked_labels(self, y: Any) -> Array:
        labels = np.asarray(y)
        if labels.ndim != 2 or labels.shape[1] == 1:
            labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        if is_classifier(self):
            check_classification_targets(labels)
        return labels

    def _check_estimator(self) -> None:
        model = self._template
        if self._frozen and isinstance(model, list | tuple) and model:
            model = model[0][1] if isinstance(model[0], tuple) else model[0]
        task = get_tags(self).estimator_type
        if not hasattr(model, "__sklearn_tags__") or get_tags(model).estimator_type != task:
            raise TypeError(
                f"{type(self).__name__} needs a scikit-learn style {task}, and got "
                f"{type(model).__name__}. Wrap a fitted model, or a list of them, in "
                "FrozenEstimator; for a library's native booster, use the skprune functions."
            )

    def _train(self, X: Any, y: Array, sample_weight: Array | None) -> Any:
        """A fitted clone of the estimator or, if it is frozen, the model inside."""
        if self._frozen:
            return self._template
        rng = as_generator(self.random_state)
        seeds = (int(rng.integers(2**31)) for _ in count())
        model = seeded(self._template, seeds, is_classifier(self))
        prefix, _ = last_step(model)
        weights = {} if sample_weight is None else {f"{prefix}sample_weight": sample_weight}
        with config_context(enable_metadata_routing=False):
            return model.fit(X, y, **weights)

    def _native_model(self) -> Any:
        """What `unwrap` takes in place of this estimator, so that it exports and compares."""
        check_is_fitted(self)
        return self.estimator_

    def predict(self, X: Any) -> Array:
        """The small model's labels or values, of shape (rows,) or (rows, targets)."""
        check_is_fitted(self)
        predicted = np.asarray(self.estimator_.predict(X))
        return predicted.ravel() if predicted.shape[1:] == (1,) else predicted

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from an earlier release takes the defaults of the parameters added since."""
        parameters = signature(type(self)).parameters.values()
        defaults = {own.name: own.default for own in parameters if own.default is not own.empty}
        super().__setstate__(defaults | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self._template, "__sklearn_tags__"):
            tags.input_tags = get_tags(self._template).input_tags
        return tags


def _has_probabilities(self: Smaller) -> bool:
    model = getattr(self, "estimator_", self._template)
    return isinstance(model, list | tuple) or hasattr(model, "predict_proba")


class SmallerClassifier(ClassifierMixin, Smaller):
    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The small model's probabilities, of shape (rows, classes)."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)


class SmallerRegressor(RegressorMixin, Smaller):
    pass


def last_step(model: Any) -> tuple[str, Any]:
    """The end of any nested pipelines, and the prefix of its parameters' names."""
    prefix = ""
    while isinstance(model, Pipeline):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return prefix, model
