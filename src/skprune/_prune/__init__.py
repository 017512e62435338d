"""Keep the best members of a fitted ensemble."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.ensemble import IsolationForest

from skprune._base.checks import as_generator
from skprune._base.clock import Clock, start_clock
from skprune._base.typing import Seed
from skprune._prune.estimates import estimate
from skprune._prune.goals import Goal, set_goal
from skprune._prune.members import Members
from skprune._prune.parts import joined
from skprune._prune.searches import Found, run_searches
from skprune._prune.stacks import prune_stack
from skprune.data.dataset import Data
from skprune.data.partitions import Partitions, is_dask
from skprune.data.rows import as_table
from skprune.data.seen import SeenRows
from skprune.data.splitting import check_cv
from skprune.models import Adapter, Unwrapped, adapt, per_target, unwrap
from skprune.models.autogluon import is_predictor
from skprune.objectives import Objective, ObjectiveLike, as_objective
from skprune.result import Candidates, Result
from skprune.search import SearchLike, as_search
from skprune.sizing.budget import Budget
from skprune.sizing.held_out import HeldOut


def prune(
    model: Any,
    X: Any = None,
    y: ArrayLike | None = None,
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
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: Any = 5,
    assume_fresh: bool = False,
    time_limit: float | None = None,
    progress: bool = True,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Result:
    """Keep the members of a fitted ensemble that matter, and drop the rest.

    Parameters
    ----------
    model : fitted ensemble
        It is not changed. A booster's members are its rounds, which get new weights.
    X : table
        Rows that the model was not trained on or, for a bagged model, its training rows, which are
        recognised. It may be a Dask array or data frame, whose rows then stay on the cluster.
        AutoGluon's `TabularPredictor` needs none.
    y : array, optional
        Without it, the result stays close to the model's own predictions, and any rows will do.
    max_members, max_nodes, max_bytes, max_cost, max_flash, max_features, max_latency : optional
        Limits on the result, which is then the best model within them. `max_bytes` is the size
        when pickled, and `max_flash` that of the C export. `max_cost` is in the units of `cost`.
        `max_latency` is seconds for one row in `skprune.compile`'s predictor.
    feature_costs : mapping or array, optional
        What each input column counts towards `max_features`, if not 1.
    tolerance : float, optional
        The held-out loss that may be given up to be smaller: a difference for classifiers (0.003
        is 0.3 points of error) and a share for regressors (0.01 is 1%). Those are the defaults
        when no limit is given. Without `y`, it is the share of decisions that may change, or the
        mean squared change as a share of the predictions' variance. For an isolation forest, it
        is how far the scores' rank correlation may fall below 1, by default 0.018.
    method : str or Search, default "pep"
    objective : str, Objective or callable, default "auto"
        As for `select`. "auto" searches on squared error, which overfits less than a count of
        mistakes, and judges a classifier's size by its error.
    cost : {"auto", "members", "nodes", "bytes", "latency"} or array, default "auto"
        What the front trades loss against. "auto" is "members", unless a limit is one of
        size. "latency" searches on a proxy and then times the finalists, in seconds a row.
    sample_weight : array of shape (rows,), optional
    groups : array of shape (rows,), optional
        Rows of one group stay in one fold. For a ranker, each row's query.
    cv : int, scikit-learn splitter or None, default 5
        The folds that the search is repeated on, to learn how each size does on unseen rows.
        None skips that, and takes the lowest search loss within the limits.
    assume_fresh : bool, default False
        Skip the test for training rows.
    time_limit, progress, n_jobs, random_state
        As for `select`.

    Returns
    -------
    Result

    Examples
    --------
    >>> import skprune
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> forest = RandomForestClassifier(30, random_state=0).fit(X[::2], y[::2])
    >>> result = skprune.prune(forest, X[1::2], y[1::2], max_members=5)
    >>> len(result.model.estimators_) <= 5
    True
    """
    budget = Budget(
        max_members=max_members,
        max_nodes=max_nodes,
        max_bytes=max_bytes,
        max_cost=max_cost,
        max_flash=max_flash,
        max_features=max_features,
        feature_costs=feature_costs,
        max_latency=max_latency,
        tolerance=tolerance,
    )
    check_cv(cv)
    if cv is None and tolerance is not None:
        raise ValueError("tolerance is judged by cross-validation, so it cannot go with cv=None.")
    search, rng, parts = as_search(method), as_generator(random_state), per_target(model)
    if is_predictor(model):
        with start_clock("prune", time_limit, progress) as clock:
            given = X, y, sample_weight, groups
            return prune_stack(model, given, method, budget, objective, cost, cv, rng, clock)
    if X is None:
        raise TypeError("prune needs X: rows like those that the model will meet.")

    def candidates_of(
        model: Any, X: Any, y: Any, budget: Budget, cv: Any, clock: Clock
    ) -> Candidates:
        wrapped = unwrap(model)
        adapter = adapt(wrapped.ensemble)
        data = _checked(wrapped, adapter, X, y, sample_weight, groups)
        named = _named(objective, adapter, data)
        members = Members.read(wrapped, adapter, data, search, cost, budget, n_jobs)
        goal = set_goal(members, data, search, named, assume_fresh, rng)
        goal = replace(goal, only_ranks=isinstance(adapter.model, IsolationForest))
        splits = goal.splits(cv, data, rng)
        found = run_searches(search, members, goal, budget, splits, rng, clock, n_jobs)
        held_out = estimate(goal, splits, found, wrapped.threshold)
        return _candidates(model, data, members, goal, found[0], held_out)

    with start_clock("prune", time_limit, progress) as clock:
        if parts is None:
            candidates = candidates_of(model, X, y, budget, cv, clock)
        else:
            X, n_parts = as_table(X), len(parts.models)
            rows, targets = parts.transform(X), [None] * n_parts if y is None else parts.targets(y)
            each = [
                candidates_of(
                    own,
                    rows,
                    targets[at],
                    budget,
                    cv or 5,
                    clock.part(1 / n_parts, 1 / (n_parts - at)),
                )
                for at, own in enumerate(parts.models)
            ]
            candidates = joined(model, parts, each)
            candidates.seen, candidates.sparse = SeenRows.of(X), sparse.issparse(X)
    return Result.within(candidates, budget)


def _checked(
    wrapped: Unwrapped, adapter: Adapter, X: Any, y: Any, sample_weight: Any, groups: Any
) -> Data:
    several_quantiles = adapter.n_targets > 1 and adapter.loss_name == "quantile"
    if several_quantiles or isinstance(adapter.model, IsolationForest):
        y = None  # no squared error could judge these
    X = Partitions.of(X) if is_dask(X) else X
    y = wrapped.inner_target(y)
    return Data.of(X, y, adapter.classes, sample_weight, groups, adapter.n_targets)


def _named(objective: ObjectiveLike, adapter: Adapter, data: Data) -> Objective | None:
    if isinstance(objective, str) and objective == "auto":
        return None
    named = as_objective(objective, adapter.quantile)
    if data.y is None:
        raise ValueError(
            f"The objective {named.name!r} needs labels. Pass y, or leave objective='auto' to stay "
            "close to the model's own predictions."
        )
    return named


def _candidates(
    model: Any, data: Data, members: Members, goal: Goal, found: Found, held_out: HeldOut | None
) -> Candidates:
    builder, (front, points) = members.builder, found
    front = replace(front, details={**front.details, **goal.details})
    if "class_weights" in goal.details and goal.metric is not None:
        front = replace(front, objective=f"weighted_{front.objective}")
        held_out = held_out and replace(held_out, metric=f"weighted_{held_out.metric}")
    if members.cost_name == "latency":
        front, points, held_out = builder.timed(front, points, held_out)
    if builder.wrapped.calibrated and goal.metric is None and not isinstance(data.X, Partitions):
        builder = builder.taught_by(model, data.X)
    candidates = builder.candidates(model, front, points, held_out)
    candidates.seen, candidates.sparse = members.seen, sparse.issparse(data.X)
    candidates.objective = None if goal.automatic else goal.objective
    return candidates
