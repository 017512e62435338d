"""scikit-learn's random forests and extra trees."""

from typing import Any

from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from skprune._base.typing import Array
from skprune.data.target import Target
from skprune.models.bagged import BaggedAdapter
from skprune.models.inputs import by_name

_FORESTS = RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor


class ForestAdapter(BaggedAdapter):
    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, _FORESTS)

    def leaves(self, X: Any, members: slice = slice(None)) -> Array:
        if self.trees is None:
            return self.subset(range(self.n_members)[members]).apply(X).T
        return self._leaves(self.model._validate_X_predict(X), members, checked=True)

    def encode(self, X: Any) -> Array:
        return self.inputs.encode(self.model._validate_X_predict(by_name(X, self.inputs.names)))

    def train(
        self, X: Any, target: Target, count: int, seed: int, n_jobs: int | None, changes: Any
    ) -> Any:
        # A forest grows the same trees on any number of threads, which a booster may not.
        threads = {"n_jobs": n_jobs} if n_jobs else {}
        return super().train(X, target, count, seed, n_jobs, threads | changes)
