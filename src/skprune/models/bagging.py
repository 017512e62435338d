"""scikit-learn's bagging, over any learner."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.utils.validation import validate_data

from skprune._base.typing import Array, Rows
from skprune.data.pool import LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.models.bagged import BaggedAdapter
from skprune.models.sklearn_trees import leaves_of


class BaggingAdapter(BaggedAdapter):
    per_member = ("estimators_", "estimators_features_", "_seeds")

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.model.estimators_features_ = list(model.estimators_features_)
        if len(model._seeds) != self.n_members:
            # A warm start keeps only its last batch's seeds, so the draws cannot be replayed.
            self.model._seeds = np.resize(model._seeds, self.n_members)
            vars(self.model).pop("_sample_weight", None)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, BaggingClassifier | BaggingRegressor)

    def leaves(self, X: Any, members: slice = slice(None)) -> Array:
        pairs = self._members_and_inputs(X, members, np.float32)
        return np.array([leaves_of(member, own) for member, own in pairs])

    def member_features(self) -> list[Array]:
        return list(self.model.estimators_features_)

    def read(self, X: Any) -> Pool:
        if self.trees is not None:
            return super().read(X)
        shape, read = (self.n_members, count_rows(X)), partial(self._read_members, X)
        if self.classes is None:
            return Pool(LazyRows(shape, read), "values")
        if hasattr(self.model.estimators_[0], "predict_proba"):
            return Pool(LazyRows((*shape, len(self.classes)), read), "probabilities", self.classes)
        return Pool(LazyRows(shape, read), "votes", self.classes)

    def _read_members(self, X: Any, rows: Rows) -> Array:
        pairs = self._members_and_inputs(take_rows(X, rows), slice(None), None)
        return np.array([self._output(member, own) for member, own in pairs])

    def _output(self, member: Any, X: Any) -> Array:
        if self.classes is None:
            return np.asarray(member.predict(X), np.float64)
        if hasattr(member, "predict_proba"):
            return self.spread_over_classes(member, np.asarray(member.predict_proba(X), np.float64))
        return member.predict(X).astype(np.min_scalar_type(len(self.classes)))

    def _members_and_inputs(self, X: Any, members: slice, dtype: Any) -> Any:
        options = {"accept_sparse": ["csr", "csc"], "dtype": dtype, "ensure_all_finite": False}
        X = validate_data(self.model, X, reset=False, **options)
        everything = np.arange(X.shape[1])
        for member, features in zip(
            self.model.estimators_[members], self.model.estimators_features_[members], strict=True
        ):
            yield member, X if np.array_equal(features, everything) else X[:, features]
