"""Train a model and compress it, in one `fit`."""

from __future__ import annotations

from typing import Any

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from skprune._base.typing import Array, Seed
from skprune._compress import compress
from skprune.estimators._base import Smaller, SmallerClassifier, SmallerRegressor
from skprune.objectives import ObjectiveLike
from skprune.sizing.budget import Budget


class _Compressed(Smaller):
    def __init__(
        self,
        estimator: Any = None,
        *,
        into: str | None = None,
        max_nodes: int | None = None,
        max_bytes: int | None = None,
        max_members: int | None = None,
        max_flash: int | None = None,
        max_features: float | None = None,
        feature_costs: Any = None,
        max_latency: float | None = None,
        tolerance: float | None = None,
        objective: ObjectiveLike = "auto",
        cv: Any = "auto",
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.into = into
        self.max_nodes = max_nodes
        self.max_bytes = max_bytes
        self.max_members = max_members
        self.max_flash = max_flash
        self.max_features = max_features
        self.feature_costs = feature_costs
        self.max_latency = max_latency
        self.tolerance = tolerance
        self.objective = objective
        self.cv = cv
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _shrink(self, X: Any, y: Array, sample_weight: Array | None, groups: Array | None) -> Any:
        budget = Budget.of(self)
        result = compress(
            self._train(X, y, sample_weight),
            X,
            y,
            **budget.arguments,
            into=self.into,
            objective=self.objective,
            cv=self.cv,
            time_limit=self.time_limit,
            sample_weight=sample_weight,
            groups=groups,
            progress=False,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        # The Result itself holds the full model, so it is not kept.
        self.members_, self.n_nodes_ = result.members, result.n_nodes
        self.front_, self.held_out_ = result.front, result.held_out
        return result.model


class CompressedClassifier(SmallerClassifier, _Compressed):
    """A classifier that trains a model, and keeps a few small trees that stand in for it.

    Parameters
    ----------
    estimator : classifier, optional
        Any scikit-learn style model that `compress` takes; a random forest by default. Inside a
        `FrozenEstimator`, a fitted model is compressed as it is, and `fit` needs no `y`.
    into, tolerance, objective, cv, time_limit, n_jobs
        As for `compress`.
    max_nodes, max_bytes, max_members, max_flash, max_features, feature_costs, max_latency
        As for `compress`.
    random_state : int, Generator, RandomState or None, default 0
        Seeds the tuning, and an estimator that has no seed of its own.

    Attributes
    ----------
    estimator_
        The compressed model. It loads and predicts without skprune.
    members_, n_nodes_, front_, held_out_
        As in `Result`.
    classes_, n_features_in_, feature_names_in_
        Those of `estimator_`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skprune import CompressedClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> CompressedClassifier(RandomForestClassifier(20), max_nodes=60).fit(X, y).n_nodes_ <= 60
    True
    """

    def _default_estimator(self) -> Any:
        return RandomForestClassifier()


class CompressedRegressor(SmallerRegressor, _Compressed):
    """A regressor that trains a model, and keeps a few small trees that stand in for it.

    Its parameters and attributes are those of `CompressedClassifier`, less `classes_`.
    """

    def _default_estimator(self) -> Any:
        return RandomForestRegressor()
