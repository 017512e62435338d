"""scikit-learn's isolation forest, whose score follows from the mean length of a row's paths."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.ensemble import IsolationForest

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.rows import spread_rows
from skprune.data.target import Target
from skprune.models import sklearn_trees
from skprune.models.bagging import BaggingAdapter
from skprune.models.base import Adapter, Overlap
from skprune.trees.flat import Trees

_MOST_ROWS = 50_000


class IsolationAdapter(BaggingAdapter):
    """A member's value is the logarithm of the anomaly score that it would give alone."""

    per_member = (
        *BaggingAdapter.per_member,
        "_average_path_length_per_tree",
        "_decision_path_lengths",
    )

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.loss_name = None

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, IsolationForest)

    def member_features(self) -> list[Array] | None:
        # Trees that drew as many features as there are were given all, in their own order.
        drew_fewer = self.model._max_features != self.model.n_features_in_
        return list(self.model.estimators_features_) if drew_fewer else None

    @cached_property
    def node_predictions(self) -> list[Array]:
        # The length of a path, on average, among as many rows as a tree was grown on.
        n = self.model.max_samples_
        usual = 2 * (np.log(n - 1) + np.euler_gamma - (n - 1) / n) if n > 2 else 1.0
        parts = self.model._decision_path_lengths, self.model._average_path_length_per_tree
        return [-np.log(2) * (down + on - 1) / usual for down, on in zip(*parts, strict=True)]

    def agrees(self, X: Any, combined: Array) -> bool:
        return np.allclose(self.model.score_samples(X), -np.exp(combined), 0, self.precision)

    def read_trees(self) -> Trees:
        """They give the anomaly score, which is minus `score_samples`."""
        return sklearn_trees.flatten(
            self.model.estimators_,
            [own[:, None] for own in self.node_predictions],
            self.inputs,
            offset=np.zeros(1),
            average=True,
            link="exp",
            features=self.member_features(),
        )

    @property
    def holds(self) -> None:
        """A tree's values follow from its shape, so no others can be written."""

    def write_trees(self, trees: Trees) -> Any:
        return Adapter.write_trees(self, trees)

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        """With no labels to fit, the training rows are as good as any."""
        return None


def with_threshold(original: IsolationForest, smaller: IsolationForest, X: Any) -> IsolationForest:
    """A copy of `smaller` that calls as many of these rows outliers as `original` does."""
    _, X = spread_rows(X, _MOST_ROWS)
    old, new = np.sort(original.score_samples(X)), np.sort(smaller.score_samples(X))
    model = copy(smaller)
    model.offset_ = original.offset_ + float(np.interp(original.offset_, old, new - old))
    return model
