"""Pareto Ensemble Pruning."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil, inf
from typing import Literal

import numpy as np
from joblib import effective_n_jobs

from skprune._base.checks import check_count, check_number
from skprune._base.jit import helper, kernel
from skprune._base.threads import thread_map
from skprune._base.typing import Array
from skprune.search._evolution import Breeding, Evolution, published_iterations
from skprune.search.base import DEFAULT_EFFORT, Problem, Proposals, Search
from skprune.search.greedy import prefixes

_ITERATIONS_PER_MEMBER = 500
_ITERATIONS_PER_WALK = 100  # in time taken
_MEMBERS_PER_GREEDY_WALK = 20
# Far below any real difference between two losses, and far above rounding.
_TIE_BREAK = 1e-12


@dataclass(frozen=True)
class PEP(Search):
    """Pareto Ensemble Pruning (Qian, Yu and Zhou, AAAI 2015).

    An archive holds the subsets that no other beats on both loss and cost. Each iteration mutates
    one of them. A child that enters the archive starts a variable-depth search (VDS), whose
    subsets are offered in turn.

    ``PEP()`` is the published algorithm. The name ``"pep"`` stands for ``PEP.tuned()``.

    Parameters
    ----------
    iterations : int or "published", optional
        ``"published"`` is n^2 ln n for n members. The default is the published budget of 100
        members, or 500 a member for larger pools; fewer with `explore`, which makes them slower.
        It is cut short after a few seconds' worth of work. That work is reckoned from sizes and
        not timed, so a seed always gives the same result.
    greedy_start : bool, default False
        Offer the walk from the empty set first, so that the front is at least as good as
        Reduce-Error's on any budget. On the default budget, that walk alone gives a booster's
        subsets of over 128 rounds.
    depth : int, optional
        The most flips in a walk. By default a walk flips every member.
    crossover : float, default 0
        The share of children made by uniform crossover of two parents before they mutate.
    explore : float, default 0
        The share of children that start a walk even if the archive rejects them.
    random_ties : bool, default False
        Break ties in a walk at random, and not by the lowest index.
    weigh_costs : bool, default False
        Make walks trade loss against cost at about the front's own rate, and not seek loss alone.
    restarts : int, default 1
        Independent runs that share the budget and pool their fronts. `n_jobs` runs them at once.
    """

    iterations: int | Literal["published"] | None = None
    greedy_start: bool = False
    depth: int | None = None
    crossover: float = 0.0
    explore: float = 0.0
    random_ties: bool = False
    weigh_costs: bool = False
    restarts: int = 1
    name = "pep"
    needs = "scorer"

    def __post_init__(self) -> None:
        if self.iterations != "published":
            check_count("iterations", self.iterations)
        check_count("depth", self.depth)
        check_count("restarts", self.restarts)
        check_number("crossover", self.crossover, most=1)
        check_number("explore", self.explore, most=1)

    @classmethod
    def tuned(cls) -> PEP:
        """The settings that reached the best fronts in equal time (see docs/benchmarks.md)."""
        return cls(
            greedy_start=True, depth=20, explore=0.1, random_ties=True, weigh_costs=True, restarts=2
        )

    def run(self, problem: Problem) -> Proposals:
        n = problem.n_members
        widest = self._widest(problem)
        iterations, most_effort = self._budget(problem, widest)
        empty = np.zeros(n, bool)
        greedy = None
        if self.greedy_start:
            greedy = problem.scorer.walk(empty, stop=problem.clock.expired)
        size_limit = widest + 1 if widest < n else 0
        breeding = Breeding(
            crossover_rate=self.crossover, forced_rate=self.explore, size_limit=size_limit
        )
        rngs = problem.rng.spawn(self.restarts)

        def evolve(index: int) -> Proposals:
            rounds_left = -((index - self.restarts) // effective_n_jobs(problem.n_jobs))
            clock = problem.clock.part(1 / self.restarts, 1 / rounds_left)
            own = replace(problem, rng=rngs[index], clock=clock)
            evolution = Evolution(own, problem.costs, self._walk)
            evolution.offer(own.rng.random(n) < widest / (2 * n))
            if greedy is not None:
                evolution.offer(empty, (greedy[0][:widest], greedy[1][:widest]), inf)
                evolution.effort = 0
            share = (iterations + index) // self.restarts
            evolution.run(breeding, share, most_effort / self.restarts)
            if not evolution.proposals().counts.any():  # only the empty set so far
                evolution.offer(~empty)
            return evolution.proposals()

        runs = list(thread_map(evolve, range(self.restarts), problem.n_jobs))
        details = {name: sum(run.details[name] for run in runs) for name in runs[0].details}
        if greedy is not None and widest < n:
            runs.append(prefixes(problem, *greedy))
        counts = np.concatenate([run.counts for run in runs])
        return Proposals(counts, np.concatenate([run.losses for run in runs]), details)

    def _widest(self, problem: Problem) -> int:
        """The size up to which subsets are bred."""
        by_default = self.greedy_start and self.iterations is None
        return int(min(problem.n_members, problem.scorer.cheap_size if by_default else inf))

    def _budget(self, problem: Problem, widest: int) -> tuple[int, float]:
        """The iterations to run, and the effort after which to stop sooner."""
        n = problem.n_members
        if self.iterations == "published":
            return published_iterations(n), inf
        if self.iterations is not None:
            return self.iterations, inf
        share, effort = problem.effort / DEFAULT_EFFORT, DEFAULT_EFFORT
        if self.greedy_start:  # the front is already good, so spend in proportion to that walk
            greedy = problem.scorer.effort * widest * (2 * n - widest + 1) / 2
            in_proportion = greedy * widest / _MEMBERS_PER_GREEDY_WALK
            effort = min(effort, max(problem.scorer.least_effort, in_proportion))
        iterations = published_iterations(100) if n <= 100 else _ITERATIONS_PER_MEMBER * n
        return ceil(share * iterations / (1 + _ITERATIONS_PER_WALK * self.explore)), share * effort

    def _walk(self, evolution: Evolution, start: Array) -> tuple[Array, Array]:
        problem, bias = evolution.problem, None
        if self.random_ties or self.weigh_costs:
            bias = self._bias(evolution, start)
        return problem.scorer.walk(start, depth=self.depth, bias=bias, stop=problem.clock.expired)

    def _bias(self, evolution: Evolution, start: Array) -> Array:
        rng, archive, standing = evolution.problem.rng, evolution.archive, evolution.standing
        if archive.losses[standing[0]] == inf:
            standing = standing[1:]
        if not len(standing):
            return np.zeros(len(start))
        bias = rng.random(len(start)) if self.random_ties else np.zeros(len(start))
        cost = float(start.dot(archive.member_costs)) if self.weigh_costs else 0.0
        share = 2 * rng.random() if cost else 0.0
        front = archive.costs, archive.losses, standing
        _price_flips(*front, start, archive.member_costs, cost, share, bias)
        return bias


@kernel
def _price_flips(
    costs: Array,
    losses: Array,
    standing: Array,
    start: Array,
    member_costs: Array,
    cost: float,
    share: float,
    bias: Array,
) -> None:
    """Shrink `bias` to tie-breaks, and add `share` of the front's rate of loss for cost."""
    price = 0.0
    if cost:
        cheaper = _loss_at(costs, losses, standing, cost / 2)
        price = share * (cheaper - _loss_at(costs, losses, standing, 2 * cost)) / (1.5 * cost)
    for member in range(len(bias)):
        bias[member] *= _TIE_BREAK * abs(losses[standing[0]])
        bias[member] += (-price if start[member] else price) * member_costs[member]


@helper
def _loss_at(costs: Array, losses: Array, standing: Array, cost: float) -> float:
    """The front's loss, linear between its points and level beyond them."""
    below = standing[0]
    for above in standing:
        if costs[above] > cost:
            if above == below:
                break
            slope = (losses[above] - losses[below]) / (costs[above] - costs[below])
            return losses[below] + slope * (cost - costs[below])
        below = above
    return losses[below]
