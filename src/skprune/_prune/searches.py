"""Run a search on all the rows, and again without each fold."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.clock import Clock
from skprune._base.threads import thread_map
from skprune._base.typing import Array
from skprune.data.front import Front, Point
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives import MSE, Brier, Error, Objective
from skprune.search import Problem, Search
from skprune.search.base import DEFAULT_EFFORT
from skprune.search.selection import bind_folds, find_front
from skprune.sizing import members as _sizing
from skprune.sizing.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class Plan:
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
    ) -> tuple[Front, list[Point], HeldOut | None]:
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
        gaps = by_chance = None
        if pool.kind == "scores" and held_out and isinstance(self.metric, Error | Brier | MSE):
            gaps = _sizing.held_out_gaps(pool, folds, [run[1] for run in others], points)
        if pool.out_of_bag is not None:
            by_chance = _sizing.excess_by_chance(scorer_without(None), points)
        return (
            front,
            points,
            held_out and _sizing.with_caution(held_out, len(front), gaps, by_chance),
        )
