"""A linear SVM that is cheap to fit many times on one table."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skprune._base.checks import check_amounts, check_count, check_number, listing
from skprune._base.typing import Array
from skprune.estimators._hinge import PreparedRows


class LinearSVM(ClassifierMixin, BaseEstimator):
    """A hinge-loss linear SVM, the default member of Bacing and of hierarchies.

    It solves the problem of scikit-learn's ``LinearSVC(loss="hinge")``: the intercept is penalised
    like a coefficient, and many classes are fitted one against the rest. skprune's ensembles
    prepare the table once for all their members. Wide, well-scaled tables are solved by dual
    coordinate descent, and tall or unscaled ones by Newton's method.

    Parameters
    ----------
    C : float, default 1
        The cost of a unit of hinge loss on a row of weight 1.
    standardize : bool, default True
        Fit on features with mean 0 and variance 1. Sparse input stays sparse. Turn it off for
        TF-IDF.
    tol : float, default 0.1
        Stop once the dual's projected gradients span at most this.
    max_iter : int, default 10000
        The most passes of coordinate descent, or Newton steps.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    coef_, intercept_ : arrays of shape (outputs, features) and (outputs,)
        In the units of `X`. Two classes have one output.
    n_iter_ : int

    Examples
    --------
    >>> LinearSVM().fit([[0], [1], [4], [5]], list("aabb")).predict([[1.5], [9]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self, C: float = 1.0, *, standardize: bool = True, tol: float = 0.1, max_iter: int = 10_000
    ) -> None:
        self.C = C
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> LinearSVM:
        X, labels = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(labels)
        weights = np.ones(len(labels))
        if sample_weight is not None:
            weights = check_amounts("sample_weight", sample_weight, len(labels), "row")
        return self._fit_prepared(self._prepare(X, weights), labels, weights)

    def _prepare(self, X: Any, weights: Array | None) -> PreparedRows:
        check_number("C", self.C, 1e-12, 1e12)
        check_number("tol", self.tol)
        check_count("max_iter", self.max_iter)
        return PreparedRows(X, self.standardize, weights)

    def _fit_prepared(self, rows: PreparedRows, y: Array, weights: Array) -> LinearSVM:
        classes = np.unique(y[weights > 0])
        if len(classes) < 2:
            raise ValueError(f"y holds only one class ({listing(classes)}), but needs two or more.")
        fits = [
            rows.solve(np.where(y == label, 1.0, -1.0), self.C * weights, self.tol, self.max_iter)
            for label in (classes[1:] if len(classes) == 2 else classes)
        ]
        self.coef_, self.intercept_, passes = map(np.array, zip(*fits, strict=True))
        self.classes_, self.n_features_in_ = classes, self.coef_.shape[1]
        self.n_iter_ = int(passes.max())
        if self.n_iter_ == self.max_iter:
            message = (
                f"LinearSVM stopped at max_iter={self.max_iter}. Scale the features, lower C, or "
                "raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def decision_function(self, X: Any) -> Array:
        """Scores of shape (rows, classes), or (rows,) for the second of two classes."""
        check_is_fitted(self)
        return self._decide(validate_data(self, X, accept_sparse="csr", reset=False))

    def _decide(self, X: Any) -> Array:
        if len(self.coef_) == 1:
            return X @ self.coef_[0] + self.intercept_[0]
        return X @ self.coef_.T + self.intercept_

    def predict(self, X: Any) -> Array:
        return self._label(self.decision_function(X))

    def _label(self, scores: Array) -> Array:
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
