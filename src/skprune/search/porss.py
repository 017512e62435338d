"""Pareto optimisation with recombination."""

from dataclasses import dataclass
from math import ceil, e, inf

import numpy as np

from skprune._base.checks import check_count, look_up
from skprune.search._evolution import CROSSOVERS, Breeding, Evolution
from skprune.search.base import Problem, Proposals, Search


@dataclass(frozen=True)
class PORSS(Search):
    """PORSS (Qian, Bian and Feng, AAAI 2020): crossover and mutation, with no local search.

    The archive starts as the empty set. Each step recombines two parents and mutates both
    children. Children that are empty, or have twice `max_members` or more, are discarded. The
    paper's guarantees need a monotone objective, and so do not hold for vote error.

    Parameters
    ----------
    max_members : int, default 25
        The size limit k. The front covers every size up to it.
    crossover : {"one_point", "uniform"}
    iterations : int, optional
        The number of children. The default is the published 2 e k^2 n, cut short after a few
        seconds' worth of work.
    """

    max_members: int = 25
    crossover: str = "one_point"
    iterations: int | None = None
    name = "porss"
    needs = "scorer"

    def __post_init__(self) -> None:
        check_count("max_members", self.max_members)
        check_count("iterations", self.iterations)
        look_up("crossover", self.crossover, CROSSOVERS)

    def run(self, problem: Problem) -> Proposals:
        n = problem.n_members
        k = min(self.max_members, n)
        evolution = Evolution(problem, problem.costs)
        evolution.offer(np.zeros(n, bool), loss=inf)
        evolution.run(
            Breeding(self.crossover, crossover_rate=1, in_pairs=True, size_limit=2 * k),
            self.iterations or ceil(2 * e * k * k * n),
            inf if self.iterations else problem.effort,
        )
        found = evolution.proposals()
        sizes = found.counts.sum(axis=1)
        allowed = found.counts[(sizes > 0) & (sizes <= k)]
        cheapest = np.arange(n) == problem.costs.argmin()
        return Proposals(allowed if len(allowed) else cheapest[None], details=found.details)
