"""Reduce-Error ordering."""

from dataclasses import dataclass

import numpy as np

from skprune._checks import check_count
from skprune.search.base import Problem, Proposals, Search, along


@dataclass(frozen=True)
class ReduceError(Search):
    """Keep adding the member that gives the lowest loss, under any objective.

    Margineantu and Dietterich (1997), without backfitting. It is the walk from the empty set.

    Parameters
    ----------
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.
    """

    max_members: int | None = None
    name = "reduce_error"

    def __post_init__(self) -> None:
        check_count("max_members", self.max_members)

    def run(self, problem: Problem) -> Proposals:
        empty = np.zeros(problem.n_members, bool)
        order, losses = problem.scorer.walk(
            empty, depth=self.max_members, stop=problem.clock.expired
        )
        return Proposals(along(empty, order), losses, {"order": order})
