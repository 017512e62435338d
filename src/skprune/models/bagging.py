"""scikit-learn's bagging, over any learner."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.utils.validation import validate_data

from skprune._base.typing import Array, Rows
from skprune.data.pool import LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.models.bagged import BaggedAdapter


class BaggingAdapter(BaggedAdapter):
    per_member: ClassVar[tuple[str, ...]] = ("estimators_", "estimators_features_", "_seeds")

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
        return self._leaves(self._checked(X, np.float32), members)

    def member_features(self) -> list[Array] | None:
        own, everything = self.model.estimators_features_, np.arange(self.model.n_features_in_)
        return None if all(np.array_equal(each, everything) for each in own) else list(own)

    def holding(self, members: list[Any]) -> Any:
        model = super().holding(members)
        model.estimators_features_ = [np.arange(model.n_features_in_)] * len(members)
        return model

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
        pairs = self._members_and_inputs(self._checked(take_rows(X, rows), None))
        return np.array([self._output(member, own) for member, own in pairs])

    def _output(self, member: Any, X: Any) -> Array:
        if self.classes is None:
            return np.asarray(member.predict(X), np.float64)
        if hasattr(member, "predict_proba"):
            return self.spread_over_classes(member, np.asarray(member.predict_proba(X), np.float64))
        return member.predict(X).astype(np.min_scalar_type(len(self.classes)))

    def _checked(self, X: Any, dtype: Any) -> Any:
        options = {"accept_sparse": "csr", "dtype": dtype, "ensure_all_finite": False}
        return validate_data(self.model, X, reset=False, **options)

    def _members_and_inputs(self, X: Any) -> Any:
        everything = np.arange(X.shape[1])
        for member, features in zip(
            self.model.estimators_, self.model.estimators_features_, strict=True
        ):
            yield member, X if np.array_equal(features, everything) else X[:, features]
