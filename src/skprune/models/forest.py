"""scikit-learn's random forests and extra trees."""

from typing import Any

from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from skprune._typing import Array
from skprune.models.bagged import BaggedAdapter

_FORESTS = RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor


class ForestAdapter(BaggedAdapter):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if model.n_outputs_ != 1:
            raise ValueError(
                f"This {type(model).__name__} is multi-output ({model.n_outputs_} targets), which "
                "skprune does not support. Fit and prune one model for each target."
            )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, _FORESTS)

    def leaves(self, X: Any, members: slice = slice(None)) -> Array:
        # The forest checks column names and encodes categories. Its trees do neither.
        return self.subset(range(self.n_members)[members]).apply(X).T
