"""Fit and read many members of one learner on one table, which is checked only once."""

from itertools import repeat
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.base import is_classifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import validate_data

from skprune._base.typing import Array
from skprune.estimators.svm import LinearSVM
from skprune.models.training import seeded

_TREES = (DecisionTreeClassifier, ExtraTreeClassifier)
SEEDS = 2**31 - 1


class Learner:
    """Fits members on some rows of a table. Threads may share it."""

    def __init__(self, estimator: Any, X: Any, weights: Array | None = None) -> None:
        self.estimator, self.X = estimator, X
        self.parameters = estimator.get_params()
        self.prepared = estimator._prepare(X, weights) if type(estimator) is LinearSVM else None

    def fit_weighted(self, y: Array, weights: Array, seed: int) -> Any:
        """A member that never sees the rows of weight 0."""
        if self.prepared is not None:
            return LinearSVM(**self.parameters)._fit_prepared(self.prepared, y, weights)
        rows = np.flatnonzero(weights)
        return self._new(seed).fit(self.X[rows], y[rows], sample_weight=weights[rows])

    def fit_drawn(self, y: Array, rows: Array, seed: int) -> Any:
        """A member fitted on `rows`, which may repeat. The learner need not take weights."""
        if self.prepared is not None or type(self.estimator) in _TREES:
            return self.fit_weighted(y, np.bincount(rows, minlength=len(y)).astype(float), seed)
        return self._new(seed).fit(self.X[rows], y[rows])

    def _new(self, seed: int) -> Any:
        return seeded(self.estimator, repeat(seed), classifies=True, anew=True)


def checked_learner(estimator: Any) -> Any:
    instance = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (instance and is_classifier(estimator)):
        raise TypeError(
            f"estimator must be a scikit-learn classifier, such as LinearSVC(); got {estimator!r}."
        )
    return estimator


def checked_table(model: Any, learner: Any, X: Any, *y: Any, **options: Any) -> Any:
    """`validate_data`, giving the form that `learner` reads without another copy."""
    return validate_data(
        model,
        X,
        *y,
        accept_sparse="csr",
        dtype=np.float32 if type(learner) in _TREES else [np.float64, np.float32],
        ensure_all_finite="allow-nan" if get_tags(learner).input_tags.allow_nan else True,
        **options,
    )


def with_input_tags(tags: Tags, learner: Any) -> Tags:
    """Say that an ensemble takes sparse input and NaN if its learner does."""
    own = get_tags(checked_learner(learner)).input_tags
    tags.input_tags.sparse, tags.input_tags.allow_nan = own.sparse, own.allow_nan
    return tags


def votes(member: Any, X: Any) -> Array:
    """The member's class index for each row of a checked table."""
    if type(member) is LinearSVM:
        return member._label(member._decide(X))
    return np.asarray(member.predict(X, **_unchecked(member, X)))


def positive_scores(member: Any, X: Any, slope: float = 1.0) -> Array:
    """How sure a two-class member is of its second class, from 0 to 1.

    A member with no probabilities gives the logistic function of `slope` times its margin.
    """
    if type(member) is LinearSVM:
        return special.expit(slope * member._decide(X))
    if hasattr(member, "predict_proba"):
        return member.predict_proba(X, **_unchecked(member, X))[:, 1]
    if hasattr(member, "decision_function"):
        return special.expit(slope * member.decision_function(X))
    return votes(member, X).astype(np.float64)


def _unchecked(member: Any, X: Any) -> dict[str, bool]:
    """A tree takes longer to check a dense table than to apply itself to it."""
    return {"check_input": False} if type(member) in _TREES and not sparse.issparse(X) else {}
