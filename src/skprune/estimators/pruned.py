"""Train an ensemble and prune it, in one `fit`."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

from skprune._base.checks import as_generator, look_up
from skprune._base.typing import Array, Seed
from skprune._prune import prune
from skprune.data.dataset import Data
from skprune.data.pool import Pool
from skprune.data.rows import take_rows
from skprune.data.splitting import check_cv, hold_out
from skprune.estimators._base import (
    Smaller,
    SmallerClassifier,
    SmallerRegressor,
    last_step,
)
from skprune.models import adapt, unwrap
from skprune.models.majority import with_majority_vote
from skprune.models.registry import adapter_class
from skprune.models.wrappers import innermost
from skprune.objectives import ObjectiveLike, as_objective
from skprune.search import SearchLike, as_search
from skprune.sizing.budget import Budget

_HELD_OUT = 0.25
_PER_TARGET = OneVsRestClassifier, MultiOutputClassifier, MultiOutputRegressor


class _Pruned(Smaller):
    def __init__(
        self,
        estimator: Any = None,
        *,
        max_members: int | None = None,
        max_nodes: int | None = None,
        max_bytes: int | None = None,
        max_cost: float | None = None,
        max_flash: int | None = None,
        max_features: float | None = None,
        feature_costs: Any = None,
        max_latency: float | None = None,
        tolerance: float | None = None,
        method: SearchLike = "pep",
        objective: ObjectiveLike = "auto",
        cost: str | ArrayLike = "auto",
        validation_fraction: float | str = "auto",
        cv: Any = 5,
        assume_fresh: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.max_members = max_members
        self.max_nodes = max_nodes
        self.max_bytes = max_bytes
        self.max_cost = max_cost
        self.max_flash = max_flash
        self.max_features = max_features
        self.feature_costs = feature_costs
        self.max_latency = max_latency
        self.tolerance = tolerance
        self.method = method
        self.objective = objective
        self.cost = cost
        self.validation_fraction = validation_fraction
        self.cv = cv
        self.assume_fresh = assume_fresh
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _shrink(self, X: Any, y: Array, sample_weight: Array | None, groups: Array | None) -> Any:
        budget = Budget.of(self)
        self._check_settings()
        model = None
        if self._frozen:
            model = self._train(X, y, sample_weight)
        elif groups is None and self._could_select_out_of_bag():
            model = self._train(X, y, sample_weight)
            model = model if _knows_its_bags(model, X, y) else None
        held_out = model is None
        if held_out:
            fraction = self.validation_fraction
            fraction = _HELD_OUT if isinstance(fraction, str) else fraction
            rng = as_generator(self.random_state)
            train, held = hold_out(
                fraction, len(y), rng, y if is_classifier(self) and y.ndim == 1 else None, groups
            )
            model = self._train(*_take(train, X, y, sample_weight))
            X, y, sample_weight, groups = _take(held, X, y, sample_weight, groups)
        result = prune(
            self._with_rule(model, X, y, sample_weight),
            X,
            y,
            **budget.arguments,
            method=self.method,
            objective=self.objective,
            cost=self.cost,
            sample_weight=sample_weight,
            groups=groups,
            cv=self.cv,
            assume_fresh=self.assume_fresh if self._frozen else held_out,
            progress=False,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        # The Result itself holds the full model and the rows, so it is not kept.
        self.members_, self.n_nodes_ = result.members, result.n_nodes
        self.front_, self.held_out_ = result.front, result.held_out
        return result.model

    def _check_settings(self) -> None:
        if not self._frozen:
            inner = innermost(self._template)
            adapter_class(innermost(inner.estimator) if isinstance(inner, _PER_TARGET) else inner)
        as_search(self.method)
        if self.objective != "auto":
            as_objective(self.objective)
        check_cv(self.cv)
        fraction = self.validation_fraction
        if not (fraction == "auto" or (isinstance(fraction, Real) and 0 < float(fraction) < 1)):
            raise ValueError(
                f"validation_fraction must be 'auto' or a number between 0 and 1; got {fraction!r}."
            )

    def _could_select_out_of_bag(self) -> bool:
        _, ensemble = last_step(self._template)
        if self.validation_fraction != "auto" or not getattr(ensemble, "bootstrap", False):
            return False
        # The methods say what they need only by refusing a pool, so they are shown a small one.
        cells = np.eye(2, dtype=np.uint8)
        pool = Pool.from_votes(cells) if is_classifier(self) else Pool.from_values(cells)
        squared = "mse" if pool.classes is None else "brier"
        objective = as_objective(squared if self.objective == "auto" else self.objective)
        try:
            as_search(self.method).check(replace(pool, out_of_bag=cells > 0), objective)
        except ValueError:
            return False
        return objective.takes_out_of_bag

    def _with_rule(self, model: Any, X: Any, y: Array, sample_weight: Array | None) -> Any:
        """The model under the combining rule that was asked for."""
        return model


def _knows_its_bags(model: Any, X: Any, y: Array) -> bool:
    """A step that resamples, or encodes the target, hides which member saw which row."""
    wrapped = unwrap(model)
    adapter, rows = adapt(wrapped.ensemble), wrapped.transform(X)
    target = Data.of(rows, y, adapter.classes, n_targets=adapter.n_targets).target
    assert target is not None
    overlap = wrapped.find_overlap(adapter, rows, adapter.read(rows), target, X)
    return overlap is not None and overlap.out_of_bag is not None


def _take(rows: Array, *tables: Any) -> list[Any]:
    return [None if table is None else take_rows(table, rows) for table in tables]


class PrunedClassifier(SmallerClassifier, _Pruned):
    """A classifier that trains an ensemble and keeps the members that matter.

    Parameters
    ----------
    estimator : classifier, optional
        Any scikit-learn style ensemble that `prune` takes; a random forest by default. Inside a
        `FrozenEstimator`, a fitted model or a list of them is pruned with no training, and then
        `fit` needs no `y`.
    max_members, max_nodes, max_bytes, max_cost, max_flash, max_features, feature_costs, max_latency
        The limits, as for `prune`.
    tolerance, method, objective, cost, cv, n_jobs
        As for `prune`.
    voting : {"auto", "hard"}, default "auto"
        "auto" keeps the ensemble's own rule. "hard" gives each member one vote, as in Qian, Yu and
        Zhou, "Pareto Ensemble Pruning" (AAAI 2015); probabilities are then shares of the vote.
    validation_fraction : float or "auto", default "auto"
        The share of the rows, or groups, that is kept from training to choose members on. "auto"
        trains on all rows and chooses out of bag where it can, and otherwise keeps a quarter.
    assume_fresh : bool, default False
        For a frozen model: skip the test for its training rows.
    random_state : int, Generator, RandomState or None, default 0
        Seeds the split, the search, and an estimator that has no seed of its own.

    Attributes
    ----------
    estimator_
        The pruned model. It loads and predicts without skprune.
    members_, n_nodes_, front_, held_out_
        As in `Result`.
    classes_, n_features_in_, feature_names_in_
        Those of `estimator_`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skprune import PrunedClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = PrunedClassifier(RandomForestClassifier(20), max_members=5).fit(X, y)
    >>> len(model.estimator_.estimators_) <= 5
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_members: int | None = None,
        max_nodes: int | None = None,
        max_bytes: int | None = None,
        max_cost: float | None = None,
        max_flash: int | None = None,
        max_features: float | None = None,
        feature_costs: Any = None,
        max_latency: float | None = None,
        tolerance: float | None = None,
        method: SearchLike = "pep",
        objective: ObjectiveLike = "auto",
        cost: str | ArrayLike = "auto",
        voting: str = "auto",
        validation_fraction: float | str = "auto",
        cv: Any = 5,
        assume_fresh: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(
            estimator,
            max_members=max_members,
            max_nodes=max_nodes,
            max_bytes=max_bytes,
            max_cost=max_cost,
            max_flash=max_flash,
            max_features=max_features,
            feature_costs=feature_costs,
            max_latency=max_latency,
            tolerance=tolerance,
            method=method,
            objective=objective,
            cost=cost,
            validation_fraction=validation_fraction,
            cv=cv,
            assume_fresh=assume_fresh,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.voting = voting

    def _default_estimator(self) -> Any:
        return RandomForestClassifier()

    def _check_settings(self) -> None:
        super()._check_settings()
        look_up("voting", self.voting, dict.fromkeys(["auto", "hard"]))

    def _with_rule(self, model: Any, X: Any, y: Array, sample_weight: Array | None) -> Any:
        if self.voting == "auto":
            return model
        wrapped = unwrap(model)
        voters = with_majority_vote(wrapped.ensemble)
        return wrapped.rewrap(voters, wrapped.transform(X), y, sample_weight)


class PrunedRegressor(SmallerRegressor, _Pruned):
    """A regressor that trains an ensemble and keeps the members that matter.

    Its parameters and attributes are those of `PrunedClassifier`, less `voting` and `classes_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.ensemble import RandomForestRegressor
    >>> from skprune import PrunedRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = PrunedRegressor(RandomForestRegressor(20), max_members=5).fit(X, y)
    >>> len(model.members_) <= 5
    True
    """

    def _default_estimator(self) -> Any:
        return RandomForestRegressor()
