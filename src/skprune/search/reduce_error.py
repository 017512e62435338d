"""The orderings that go by the objective alone: Reduce-Error and Best Individual."""

from dataclasses import dataclass

import numpy as np

from skprune._base.typing import Array
from skprune.search.base import Problem, Proposals
from skprune.search.greedy import Growth, Ordering, best_alone, prefixes


@dataclass(frozen=True)
class ReduceError(Ordering):
    """Keep adding the member that gives the lowest loss, under any objective.

    Margineantu and Dietterich (1997), without backfitting.

    Parameters
    ----------
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.
    """

    max_members: int | None = None
    name = "reduce_error"
    needs = "scorer"

    def run(self, problem: Problem) -> Proposals:
        # With this criterion the shared loop is the walk from the empty set, which is compiled.
        empty = np.zeros(problem.n_members, bool)
        walk = problem.scorer.walk(empty, depth=self.max_members, stop=problem.clock.expired)
        return prefixes(problem, *walk)


@dataclass(frozen=True)
class BestIndividual(Ordering):
    """The member with the lowest loss on its own: the baseline that an ensemble must beat.

    Parameters
    ----------
    max_members : int or None, default 1
        With more than 1, the next best members join in turn. None orders the whole pool.
    """

    max_members: int | None = 1
    name = "best_individual"
    needs = "scorer"

    def opening(self, growth: Growth) -> Array:
        return best_alone(growth)
