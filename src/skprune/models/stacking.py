"""scikit-learn's stacking, where a linear final estimator makes the model a sum over members."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.utils import check_array

from skprune._base.typing import Array, Rows
from skprune.data.pool import LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.losses.links import Link, apply_link
from skprune.models.named import NamedAdapter


class StackingAdapter(NamedAdapter):
    """A member adds its predictions times the final estimator's coefficients for them.

    Pruning refits those coefficients, by one multiplier a member, and the intercept.
    """

    precision = 1e-5

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if isinstance(getattr(model, "classes_", None), list):
            raise ValueError(
                f"This {type(model).__name__} is multilabel, which skprune does not support. Fit "
                "and prune one model for each label."
            )
        final = model.final_estimator_
        link = _linear_link(final)
        if link is None:
            raise TypeError(
                f"The final estimator of this {type(model).__name__} is a {type(final).__name__}, "
                "whose output is not a sum over the members, so none can be dropped exactly. Use a "
                "linear final_estimator, such as LogisticRegression or RidgeCV, or prune the "
                "members as a list and stack those kept with cv='prefit'."
            )
        self.link: Link = link
        self.coefficients = np.atleast_2d(final.coef_).astype(np.float64)
        # No public attribute says how many of the final estimator's columns each member fills.
        self.widths = np.array(model._n_feature_outs)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, StackingClassifier | StackingRegressor)

    def read(self, X: Any) -> Pool:
        n_rows, n_outputs = count_rows(X), len(self.coefficients)
        offset = np.zeros((n_rows, n_outputs)) + self.model.final_estimator_.intercept_
        if self.model.passthrough:
            own = self.coefficients[:, self.widths.sum() :]
            offset += check_array(X, accept_sparse="csr") @ own.T
        scores = LazyRows((self.n_members, n_rows, n_outputs), partial(self._read_members, X))
        link = None if self.link == "identity" else partial(apply_link, self.link)
        return Pool(scores, "scores", self.classes, offset=offset, link=link)

    def _read_members(self, X: Any, rows: Rows) -> Array:
        columns, ends = self.model.transform(take_rows(X, rows)), np.cumsum(self.widths)
        columns = check_array(columns, accept_sparse="csr")
        spans = map(slice, ends - self.widths, ends)
        return np.array([columns[:, span] @ self.coefficients[:, span].T for span in spans])

    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        members = np.flatnonzero(weights)
        model = self.keeping(members)
        model.stack_method_ = [model.stack_method_[j] for j in members]
        model._n_feature_outs = self.widths[members].tolist()
        scale = np.ones(self.coefficients.shape[1])
        scale[: self.widths.sum()] = np.repeat(weights, self.widths)
        final, coefficients = model.final_estimator_, (self.coefficients * scale)[:, scale != 0]
        final.coef_ = coefficients if np.ndim(final.coef_) == 2 else coefficients[0]
        intercept = np.zeros(len(coefficients)) + final.intercept_ + shift
        scalar = np.ndim(final.intercept_) == 0 and len(intercept) == 1
        final.intercept_ = intercept[0] if scalar else intercept
        final.n_features_in_ = coefficients.shape[1]
        return model


def _linear_link(final: Any) -> Link | None:
    """The link that turns the final estimator's linear scores into its output, if one does."""
    if not isinstance(vars(final).get("coef_"), np.ndarray) or "intercept_" not in vars(final):
        return None
    coefficients = np.atleast_2d(final.coef_)
    probe = np.random.default_rng(0).normal(size=(8, coefficients.shape[1]))
    probe /= 1 + np.abs(coefficients).sum()
    scores = probe @ coefficients.T + final.intercept_
    links: list[Link] = ["identity", "exp"]
    if hasattr(final, "classes_"):
        links = ["sigmoid" if len(coefficients) == 1 else "softmax"]
        if not hasattr(final, "predict_proba"):
            return links[0]
    output = final.predict_proba(probe) if hasattr(final, "classes_") else final.predict(probe)
    with np.errstate(over="ignore"):
        return next((link for link in links if np.allclose(apply_link(link, scores), output)), None)
