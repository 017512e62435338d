"""Keep the best members of a fitted ensemble."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune import _sizing
from skprune._checks import as_generator, check_count, listing
from skprune._class_weights import implied_class_weights
from skprune._clock import Clock, start_clock
from skprune._measures import time_call
from skprune._rows import as_table, count_rows, spread_rows
from skprune._seen import SeenRows
from skprune._select import bind_folds, checked_pairing, find_front, member_costs
from skprune._threads import thread_map
from skprune._typing import Array, Seed
from skprune.front import Front, Point, undominated
from skprune.models import Adapter, Unwrapped, adapt, unwrap
from skprune.models.base import pickled_size
from skprune.objectives import MSE, Brier, Error, Objective, ObjectiveLike
from skprune.pool import Pool
from skprune.result import Budget, Candidates, HeldOut, Result
from skprune.search import Problem, Search, SearchLike, as_search
from skprune.search.base import DEFAULT_EFFORT
from skprune.target import Target

# With 40 selection rows this cut the loss against the full forest from about 2 points to 0.5,
# and with thousands it changes nothing.
_PRIOR_ROWS = 30
_CHECKED_ROWS, _TIMED_ROWS = 128, 1000
_MOST_CELLS_IN_MEMORY = 2**25
_MOST_WEIGHED = 16


def prune(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    max_members: int | None = None,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_cost: float | None = None,
    tolerance: float | None = None,
    method: SearchLike = "pep",
    objective: ObjectiveLike = "auto",
    cost: str | ArrayLike = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: int | None = 5,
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
    X, y
        Rows that the model was not trained on. For a bagged model they may be its training rows,
        which are recognised and scored out of bag. A booster's training rows are refused.
    max_members, max_nodes, max_bytes, max_cost : optional
        Limits on the result, which is then the best model within them. `max_bytes` is the size
        when pickled; `max_cost` is in the units of `cost`.
    tolerance : float, optional
        The held-out loss that may be given up to be smaller: a difference for classifiers (0.003
        is 0.3 points of error) and a share for regressors (0.01 is 1%). Those are the defaults
        when no limit is given.
    method : str or Search, default "pep"
    objective : str, Objective or callable, default "auto"
        As for `select`. "auto" searches on squared error, which overfits less than a count of
        mistakes, and judges a classifier's size by its error.
    cost : {"auto", "members", "nodes", "bytes", "latency"} or array, default "auto"
        What the front trades loss against. "auto" is "members", unless the limit is in nodes or
        bytes. "latency" searches on a proxy and then times the finalists, in seconds a row.
    sample_weight : array of shape (rows,), optional
    groups : array of shape (rows,), optional
        Rows of one group stay in one fold.
    cv : int or None, default 5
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
    budget = Budget(max_members, max_nodes, max_bytes, max_cost, tolerance)
    check_count("cv", cv, least=2)
    if cv is None and tolerance is not None:
        raise ValueError("tolerance is judged by cross-validation, so it cannot go with cv=None.")
    with start_clock("prune", time_limit, progress) as clock:
        wrapped = unwrap(model)
        adapter = adapt(wrapped.ensemble)
        if type(X).__module__.partition(".")[0] in ("xgboost", "lightgbm", "catboost"):
            raise TypeError(
                f"X is a {type(X).__name__}, whose rows cannot be picked. Pass the array, sparse "
                "matrix or data frame that it was made from."
            )
        X = as_table(X)
        target = checked_target(y, adapter.classes, count_rows(X), sample_weight, groups)
        wrapped.check(target)
        seen, X = SeenRows.of(X), wrapped.transform(X)
        adapter = _suited_to(method, adapter, X)
        builder = _Builder.of(wrapped, adapter, X, target)
        cost_name, costs = _costs(adapter, builder, cost, budget)

        pool = adapter.read(X)
        automatic = isinstance(objective, str) and objective == "auto"
        if automatic:
            objective = adapter.objective or (MSE if pool.classes is None else Brier)(_PRIOR_ROWS)
        checked_pairing(pool, target, method, objective)
        if pool.n_cells <= _MOST_CELLS_IN_MEMORY:
            pool = pool.loaded()
        if not assume_fresh:
            pool = _with_out_of_bag(wrapped, adapter, X, pool, target)
        search, loss = checked_pairing(pool, target, method, objective)
        by_error = automatic and not adapter.objective
        by_error &= pool.classes is not None and pool.out_of_bag is None

        if not target.weights.all():
            rows = np.flatnonzero(target.weights)
            pool, target = pool.take(rows), target.take(rows)
            groups = None if groups is None else np.asarray(groups)[rows]
        rng = as_generator(random_state)
        folds = [] if cv is None else _sizing.make_folds(target, cv, groups, rng)
        plan = _Plan(search, loss, automatic, Error() if by_error else loss, cost_name, costs)
        by_class = None
        if by_error and pool.kind == "scores":
            rows = _sizing.thinned(pool, rng.permutation(pool.n_rows))
            by_class = implied_class_weights(pool.take(rows), target.take(rows))
        if by_class is not None:
            target = replace(target, sample_weight=target.weights * by_class[target.values])
        front, points, held_out, expected = plan.run(pool, target, folds, rng, clock, n_jobs)
    if by_class is not None:
        details = {**front.details, "class_weights": by_class}
        front = replace(front, objective=f"weighted_{front.objective}", details=details)
        held_out = held_out and replace(held_out, metric=f"weighted_{held_out.metric}")
    candidates = _Subsets(model, front, points, held_out, expected, builder)
    if cost_name == "latency":
        candidates = candidates.timed()
    candidates.seen = seen
    return candidates.result(budget)


def checked_target(
    y: ArrayLike,
    classes: Array | None,
    n_rows: int,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None = None,
) -> Target:
    """The target of rows that a smaller model is to be chosen on."""
    target = Target.of(y, classes, n_rows, sample_weight)
    if classes is not None:
        present = classes[np.flatnonzero(np.bincount(target.values, target.weights))]
        if len(present) < 2:
            raise ValueError(
                f"y holds only one class ({listing(present)}), so members that always predict it "
                "would win. Pass rows of at least two classes."
            )
    if groups is not None and np.shape(groups) != (n_rows,):
        raise ValueError(f"groups has shape {np.shape(groups)}, but there are {n_rows} rows.")
    return target


def _suited_to(method: SearchLike, adapter: Adapter, X: Any) -> Adapter:
    """The adapter that reads votes, if the model has them and the method refuses its scores."""
    search, voting = as_search(method), adapter.as_votes()
    if voting is not adapter:
        try:
            search.check(adapter.read(X), Brier())
        except ValueError:
            return voting
    return adapter


def _costs(
    adapter: Adapter, builder: _Builder, cost: str | ArrayLike, budget: Budget
) -> tuple[str, Array]:
    """The cost to search on. A limit that no single member meets is refused here."""
    if isinstance(cost, str) and cost == "auto":
        cost = "nodes" if budget.max_nodes else "bytes" if budget.max_bytes else "members"
    name = cost if isinstance(cost, str) else None
    known: dict[str, Callable[[], Array]] = {
        "bytes": adapter.member_bytes,
        "latency": partial(adapter.member_latencies, builder.X),
    }
    if builder.nodes is not None:
        known["nodes"] = builder.nodes.copy
        if budget.max_nodes is not None and builder.nodes.min() > budget.max_nodes:
            raise budget.refuse("max_nodes", builder.nodes.min())
    elif name == "nodes" or budget.max_nodes is not None:
        raise ValueError(
            f"Nodes are counted only where every member is a tree, which is not so in this "
            f"{type(adapter.model).__name__}. Use bytes or members."
        )
    priced = {each: price() if each == name else np.empty(0) for each, price in known.items()}
    return member_costs(replace(builder.pool, costs=priced), cost)


def _with_out_of_bag(
    wrapped: Unwrapped, adapter: Adapter, X: Any, pool: Pool, target: Target
) -> Pool:
    overlap = wrapped.find_overlap(adapter, X, pool, target)
    if overlap is None:
        return pool
    if overlap.out_of_bag is None:
        raise ValueError(
            "X holds rows that the model was trained on, where members look better than they are. "
            f"They cannot be scored out of bag, because {overlap.obstacle}. Pass rows that the "
            "model has not seen (or assume_fresh=True, if these are such rows)."
        )
    return replace(pool, out_of_bag=overlap.out_of_bag)


@dataclass(frozen=True, eq=False)
class _Plan:
    """One search on all the rows, and the same search without each fold."""

    search: Search
    objective: Objective
    automatic: bool
    metric: Objective
    cost_name: str
    costs: Array

    def run(
        self,
        pool: Pool,
        target: Target,
        folds: list[Array],
        rng: np.random.Generator,
        clock: Clock,
        n_jobs: int | None,
    ) -> tuple[Front, list[Point], HeldOut | None, Array | None]:
        scorer_without = bind_folds(self.objective, self.automatic, pool, target, folds, n_jobs)
        n_runs = len(folds) + 1
        rngs = rng.spawn(n_runs)

        def run_one(index: int) -> tuple[Front, list[Point], Array]:
            fold = index - 1 if index else None
            own_pool, own_target, effort = pool, target, DEFAULT_EFFORT / 2
            if fold is not None:
                rows = np.delete(np.arange(pool.n_rows), folds[fold])
                if pool.kind == "scores":  # the scorer has them all; these only rank its subsets
                    rows = _sizing.thinned(pool, rows)
                own_pool, own_target, effort = (
                    pool.take(rows),
                    target.take(rows),
                    effort / len(folds),
                )
            scorer, own_clock = scorer_without(fold), clock.part(1 / n_runs, 1 / (n_runs - index))
            problem = Problem(
                own_pool, own_target, scorer, self.costs, rngs[index], own_clock, None, effort
            )
            front, beyond = find_front(problem, self.search, self.objective, self.cost_name)
            if not folds:
                return front, list(front), np.empty(0)
            if beyond is None:
                points = _sizing.with_reserves(replace(problem, clock=clock), front.points)
            else:
                points = [*front, *beyond]
            if fold is None:
                return front, points, np.empty(0)
            losses = _sizing.held_out_losses(self.metric, pool, target, folds[fold], points)
            return front, points, losses

        (front, points, _), *others = thread_map(run_one, range(n_runs), n_jobs)
        held_out = _sizing.estimate(points, [run[1:] for run in others], self.metric, target)
        if pool.kind == "scores" and held_out and isinstance(self.metric, Error | Brier | MSE):
            by_fold = [run[1] for run in others]
            return front, points, held_out, _sizing.held_out_gaps(pool, folds, by_fold, points)
        if pool.out_of_bag is None:
            return front, points, held_out, None
        return front, points, held_out, _sizing.excess_by_chance(scorer_without(None), points)


@dataclass(frozen=True, eq=False)
class _Builder:
    """Builds the model for a point, and checks on a few rows that it is what was scored."""

    wrapped: Unwrapped
    adapter: Adapter
    nodes: Array | None
    X: Any
    target: Target
    checked_X: Any
    pool: Pool  # of `checked_X`

    @classmethod
    def of(cls, wrapped: Unwrapped, adapter: Adapter, X: Any, target: Target) -> _Builder:
        _, checked_X = spread_rows(X, _CHECKED_ROWS)
        pool = adapter.read(checked_X).loaded()
        if not adapter.agrees(checked_X, pool.combine(np.ones(pool.n_members))):
            raise TypeError(
                f"This {type(adapter.model).__name__} does not predict what its members add up "
                "to, so it cannot be pruned exactly. Register a skprune.models.Adapter for it."
            )
        return cls(wrapped, adapter, adapter.member_nodes(), X, target, checked_X, pool)

    def build(self, point: Point) -> Any:
        ensemble = self.adapter.rebuild(point.weights, point.shift)
        scored = self.pool.combine(point.weights, point.shift)
        if not type(self.adapter)(ensemble).agrees(self.checked_X, scored):
            raise RuntimeError(
                f"The rebuilt {type(ensemble).__name__} does not predict what the search scored. "
                "This is a fault in its adapter: please report it, with your library versions."
            )
        return self.wrapped.rewrap(ensemble, self.X, self.target.labels, self.target.sample_weight)


@dataclass(eq=False)
class _Subsets(Candidates):
    original: Any
    front: Front
    points: list[Point]
    held_out: HeldOut | None
    by_chance: Array | None  # each point's excess loss, as reckoned without held-out labels
    builder: _Builder

    def build(self, index: int) -> Any:
        return self.builder.build(self.points[index])

    def n_nodes(self, index: int) -> int | None:
        nodes = self.builder.nodes
        return None if nodes is None else int(nodes[self.points[index].mask].sum())

    def _within_bytes(self, allowed: Array, budget: Budget, limit: int) -> Array:
        """Bisect, since a booster has a point for every number of rounds."""

        def n_bytes(index: int) -> int:
            return pickled_size(self.build(index))

        end = bisect_right(allowed.tolist(), limit, key=n_bytes)
        if end == 0:
            raise budget.refuse("max_bytes", n_bytes(allowed[0]))
        return allowed[:end]

    def choose(self, allowed: Array, budget: Budget) -> int:
        summed = self.builder.pool.kind == "scores"
        if summed and budget.max_bytes is not None and len(allowed) > _MOST_WEIGHED:
            allowed = self._within_bytes(allowed, budget, budget.max_bytes)
        if self.held_out and self.by_chance is not None and summed:
            return _sizing.choose_rounds(allowed, self.front, self.held_out, budget, self.by_chance)
        if self.held_out is not None:
            return _sizing.choose_size(
                allowed, len(self.front), self.held_out, budget, self.by_chance
            )
        if budget.tolerance is not None:
            raise ValueError("tolerance needs cross-validation: call prune with cv and more rows.")
        return int(max(allowed[allowed < len(self.front)], default=allowed[0]))

    def timed(self) -> _Subsets:
        """The same candidates, priced in measured seconds a row and no longer by the proxy."""
        _, X = spread_rows(self.builder.X, _TIMED_ROWS)
        adapter, points = self.builder.adapter, []
        for point in self.points:
            small = type(adapter)(adapter.rebuild(point.weights, point.shift))
            seconds, _ = time_call(partial(small.predict, X))
            points.append(replace(point, cost=seconds / count_rows(X)))
        n_front, costs = len(self.front), np.array([point.cost for point in points])
        on_front = undominated(self.front.losses, costs[:n_front])
        kept = np.concatenate([on_front, np.arange(n_front, len(points))])
        front = replace(self.front, points=tuple(points[index] for index in on_front))
        held_out = self.held_out and replace(
            self.held_out, excess=self.held_out.excess[kept], margin=self.held_out.margin[kept]
        )
        by_chance = None if self.by_chance is None else self.by_chance[kept]
        points = [points[index] for index in kept]
        return _Subsets(self.original, front, points, held_out, by_chance, self.builder)
