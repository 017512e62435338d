"""Wrappers that hold a model for each target or class."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier, MultiOutputRegressor
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.validation import check_is_fitted

from skprune._base.typing import Array
from skprune.data.labels import encode
from skprune.models.wrappers import Unwrapped, unwrap

_WRAPPERS = OneVsRestClassifier, MultiOutputClassifier, MultiOutputRegressor


@dataclass(frozen=True, eq=False)
class PerTarget:
    """A whole model, taken apart into models of one target each."""

    wrapped: Unwrapped

    @property
    def models(self) -> list[Any]:
        """A label that never varied has a constant for a model, which is not among these."""
        return [self.wrapped.ensemble.estimators_[j] for j in self._places]

    @property
    def _places(self) -> list[int]:
        members = self.wrapped.ensemble.estimators_
        return [j for j, own in enumerate(members) if type(own).__name__ != "_ConstantPredictor"]

    def transform(self, X: Any) -> Any:
        """The rows as each of `models` takes them."""
        return self.wrapped.transform(X)

    def targets(self, y: Any) -> list[Array]:
        """Each model's own labels or values."""
        holder = self.wrapped.ensemble
        y = np.asarray(self.wrapped.inner_target(y.toarray() if hasattr(y, "toarray") else y))
        n_targets = len(holder.estimators_)
        if isinstance(holder, OneVsRestClassifier) and not holder.multilabel_:
            codes = encode("y", y.ravel(), holder.classes_)
            y = (codes[:, None] == np.arange(len(holder.classes_))[-n_targets:]).astype(int)
        if y.shape[1:] != (n_targets,):
            raise ValueError(f"y has shape {y.shape}, but the model has {n_targets} targets.")
        return [y[:, j] for j in self._places]

    def join(self, models: Sequence[Any]) -> Any:
        """The whole model again, with these in place of `models`."""
        holder = copy(self.wrapped.ensemble)
        holder.estimators_, holder.estimator = list(holder.estimators_), clone(models[0])
        for j, model in zip(self._places, models, strict=True):
            holder.estimators_[j] = model
        return self.wrapped.rewrap(holder)


def labels_joined(models: list[Any], like: Any) -> Any:
    """A classifier of several labels that answers in the form that `like` does, from one each."""
    if lists_probabilities(like):
        joined = MultiOutputClassifier(clone(models[0]))
        joined.classes_ = [own.classes_ for own in models]
    else:
        joined = OneVsRestClassifier(clone(models[0]))
        joined.label_binarizer_ = LabelBinarizer().fit(np.eye(len(models), dtype=int))
        joined.classes_ = joined.label_binarizer_.classes_
    joined.estimators_, joined.n_features_in_ = models, models[0].n_features_in_
    if hasattr(models[0], "feature_names_in_"):
        joined.feature_names_in_ = models[0].feature_names_in_
    return joined


def lists_probabilities(model: Any) -> bool:
    """Whether a classifier of several labels gives a table for each, and not a column."""
    listed = isinstance(getattr(model, "classes_", None), list)
    return listed and not isinstance(model, ClassifierChain)


def per_target(model: Any) -> PerTarget | None:
    """None unless the model is, or wraps, one that holds a model for each target or class."""
    wrapped = unwrap(model)
    if not isinstance(wrapped.ensemble, _WRAPPERS):
        return None
    check_is_fitted(wrapped.ensemble)
    return PerTarget(wrapped)
