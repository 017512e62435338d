"""Ensemble selection with repeats."""

from dataclasses import dataclass

import numpy as np

from skprune._base.checks import check_count, check_number
from skprune.data.front import undominated
from skprune.data.pool import Pool
from skprune.objectives import Objective
from skprune.search.base import Problem, Proposals, Search
from skprune.search.greedy import Growth, best_alone, lowest_loss

# Scorers count repeats in a byte, and votes in 16 bits.
_MOST_REPEATS, _MOST_STEPS = 255, 10_000


@dataclass(frozen=True)
class Caruana(Search):
    """Keep adding the member that gives the lowest loss, even one that is already in.

    Caruana, Niculescu-Mizil, Crew and Ksikes (2004), without their bagging of members, which
    enlarges the result. A point's `weights` are its numbers of repeats, and a repeat costs
    nothing. It suits averaged probabilities or values and a smooth objective: under vote error,
    repeats of one member soon outvote any newcomer.

    Parameters
    ----------
    max_members : int, optional
        The most distinct members. Once they are in, only repeats are added.
    steps : int, default 100
        The additions to make, the first members included. At most 10,000.
    n_initial : int, default 1
        Start with this many of the best single members.
    """

    max_members: int | None = None
    steps: int = 100
    n_initial: int = 1
    name = "caruana"
    needs = "scorer"

    def __post_init__(self) -> None:
        check_count("max_members", self.max_members)
        check_count("steps", self.steps)
        check_number("steps", self.steps, 1, _MOST_STEPS)
        check_count("n_initial", self.n_initial)

    def check(self, pool: Pool, objective: Objective) -> None:
        if pool.kind == "scores":
            raise ValueError(
                f"The method 'caruana' weighs members of a vote or a mean by repeating them, but "
                f"this is {pool.description}, which are summed. Use 'pep' or 'reduce_error'."
            )

    def run(self, problem: Problem) -> Proposals:
        n, growth = problem.n_members, _Repeating(problem, self.max_members)
        growth.grow(lowest_loss, self.steps, best_alone(growth)[: self.n_initial][: growth.most])
        order, losses = np.array(growth.members), np.array(growth.losses)
        is_new = np.isin(np.arange(len(order)), np.unique(order, return_index=True)[1])
        steps = undominated(losses, (problem.costs[order] * is_new).cumsum())
        counts = np.array([np.bincount(order[: step + 1], minlength=n) for step in (*steps, 0)])
        return Proposals(counts // np.gcd.reduce(counts, axis=1)[:, None], None, {"order": order})


class _Repeating(Growth):
    def __init__(self, problem: Problem, max_members: int | None) -> None:
        super().__init__(problem)
        self.most = max_members or problem.n_members

    def add(self, member: int) -> None:
        super().add(member)
        counts = self.cursor.counts
        has_room = np.count_nonzero(counts) < self.most
        self.free = np.flatnonzero((counts < _MOST_REPEATS) & (has_room | (counts > 0)))
