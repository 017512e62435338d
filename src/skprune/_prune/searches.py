"""Run the search on all the rows, and again on each split's training rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skprune._base.clock import Clock
from skprune._base.threads import thread_map
from skprune._prune.constraints import Constraints
from skprune._prune.features import WithinFeatures
from skprune._prune.goals import Goal
from skprune._prune.members import Members, thinned
from skprune.data.front import Front, Point
from skprune.data.splitting import Split
from skprune.objectives import Scorer
from skprune.search import EA, PEP, SEP, Problem, Proposals, ReduceError, Search
from skprune.search.base import DEFAULT_EFFORT, along
from skprune.search.selection import bind_folds, find_front
from skprune.sizing.budget import Budget

_RESERVE_GROWTH = 1.3


class Found(NamedTuple):
    """One search's front; and its points, followed by larger ones that end with the whole pool."""

    front: Front
    points: list[Point]


@dataclass(frozen=True)
class _WithSmaller(Search):
    """A search that finds one subset, and that subset less one member after another."""

    search: Search

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.search.name

    def run(self, problem: Problem) -> Proposals:
        found = self.search.run(problem)
        start = found.counts[0] > 0
        order, _ = problem.scorer.walk(
            start, depth=start.sum() - 1, bias=np.where(start, 0, np.inf)
        )
        return Proposals(np.vstack([start, along(start, order)]), details=found.details)


def run_searches(
    search: Search,
    members: Members,
    goal: Goal,
    budget: Budget,
    folds: Sequence[Split],
    rng: np.random.Generator,
    clock: Clock,
    n_jobs: int | None,
) -> list[Found]:
    """What the search finds on all the rows, and then without each fold."""
    if budget.limits and isinstance(search, EA | SEP):
        search = _WithSmaller(
            replace(search, max_members=search.max_members or budget.limits.get("max_members"))
        )
    if "max_features" in budget.limits:
        search = WithinFeatures.of(search, members.builder, budget)
    # Reweighted rounds gain little on PEP's greedy start, which therefore stands in for it.
    by_rounds = goal.pool.kind == "scores" and members.cost_name == "members"
    in_folds = ReduceError() if by_rounds and search == PEP.tuned() else search
    scorer_without = _scorers(goal, folds, n_jobs)
    constraints = Constraints.of(members.reader, goal.pool, goal.target)
    n_runs = len(folds) + 1
    rngs = rng.spawn(n_runs)

    def run_one(index: int) -> Found:
        own, fold, effort = goal, None, DEFAULT_EFFORT / 2
        if index:
            fold, effort = index - 1, effort / len(folds)
            rows = folds[fold].train
            # A booster's scorer has all the rows; these only rank its subsets.
            own = goal.take(thinned(goal.pool, rows) if goal.pool.kind == "scores" else rows)
        scorer, own_clock = scorer_without(fold), clock.part(1 / n_runs, 1 / (n_runs - index))
        problem = Problem(
            own.pool, own.target, scorer, members.costs, rngs[index], own_clock, None, effort
        )
        method = in_folds if index else search
        front, beyond = find_front(
            problem, method, goal.objective, members.cost_name, constraints.kept_by, bool(index)
        )
        if not folds:
            return Found(front, list(front))
        if beyond is None:
            beyond = _reserves(replace(problem, clock=clock), front[-1])
        return Found(front, [*front, *beyond])

    return list(thread_map(run_one, range(n_runs), n_jobs))


def _scorers(
    goal: Goal, folds: Sequence[Split], n_jobs: int | None
) -> Callable[[int | None], Scorer]:
    """Folds that partition the rows share their sums. Other splits are each bound afresh."""

    def bind(own: Goal, parts: list) -> Callable[[int | None], Scorer]:
        return bind_folds(own.objective, own.automatic, own.pool, own.target, parts, n_jobs)

    n_rows, tests = len(goal.target), [test for _, test in folds]
    if not folds or (
        all(len(train) + len(test) == n_rows for train, test in folds)
        and (np.bincount(np.concatenate(tests), minlength=n_rows) == 1).all()
    ):
        return bind(goal, tests)
    return lambda fold: bind(goal if fold is None else goal.take(folds[fold].train), [])(None)


def _reserves(problem: Problem, last: Point) -> list[Point]:
    """A few greedy enlargements of the front's last point, and the whole pool.

    A front ends where the search loss stops falling, which on new rows may be too soon.
    """
    start, scorer = last.mask, problem.scorer
    if start.all():
        return []
    order, _ = scorer.walk(start, bias=np.where(start, np.inf, 0), stop=problem.clock.expired)
    sizes = np.unique(np.ceil(start.sum() * _RESERVE_GROWTH ** np.arange(1, 60))).astype(int)
    steps = sizes[sizes < start.sum() + len(order)] - start.sum() - 1
    masks = np.vstack([along(start, order, steps), np.ones_like(start)]).astype(np.uint8)
    return [
        Point(mask.astype(np.float64), float(loss), float(problem.costs[mask > 0].sum()))
        for mask, loss in zip(masks, scorer.score(masks), strict=True)
    ]
