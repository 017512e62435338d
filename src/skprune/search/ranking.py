"""Orderings that score each member once, against the whole pool's vote, and sort."""

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.jit import kernel
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.search.base import Problem, Proposals
from skprune.search.greedy import Growth, VoteOrdering
from skprune.search.votes import RightSums, Votes


@dataclass(frozen=True)
class Orientation(VoteOrdering):
    """Sort by how far each member's rights and wrongs point where the whole pool is weak.

    Martínez-Muñoz and Suárez (2006). Where the pool is equally strong on all rows there is no such
    direction, and members are sorted by their error.

    Parameters
    ----------
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.
    own_size : bool, default False
        Use the paper's rule for the size: keep the members with a positive score, and at least
        one. The front is then that one subset.
    """

    max_members: int | None = None
    own_size: bool = False
    name = "orientation"

    def opening(self, growth: Growth) -> Array:
        scores = _orientations(growth.votes)
        return np.argsort(-(scores if scores.any() else growth.votes.right_weight), kind="stable")

    def run(self, problem: Problem) -> Proposals:
        found = super().run(problem)
        if not self.own_size:
            return found
        n_positive = int((_orientations(Votes(problem.pool, problem.target)) > 0).sum())
        mask = np.isin(np.arange(problem.n_members), found.details["order"][: max(n_positive, 1)])
        return replace(found, counts=mask[None], losses=None)


def _orientations(votes: Votes) -> Array:
    """Each member's product with the reference vector, times a positive constant."""
    n_right = (votes.labels == votes.truth).sum(axis=0, dtype=np.int32)
    margins = 2.0 * n_right - votes.n_members
    if np.ptp(margins[votes.weights > 0]) == 0:
        return np.zeros(votes.n_members)
    first, second = votes.weights @ margins, votes.weights @ margins**2
    along_ones = 2 * votes.right_weight - votes.total_weight
    along_pool = 2 * RightSums(votes)(margins) - first
    return along_ones * second - along_pool * first


@dataclass(frozen=True)
class IndividualContribution(VoteOrdering):
    """Sort by a score that pays most for being right when most of the pool is wrong.

    Lu, Wu, Zhu and Bongard (2010), who call it EPIC.

    Parameters
    ----------
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.
    """

    max_members: int | None = None
    name = "individual_contribution"

    def opening(self, growth: Growth) -> Array:
        return np.argsort(-contributions(growth.votes), kind="stable")


def contributions(votes: Votes) -> Array:
    """Each member's individual contribution."""
    pool = Pool(votes.labels, "votes", np.arange(votes.n_classes))
    counts = np.rint(pool.combine(np.ones(votes.n_members)) * votes.n_members)
    ranked, rows = np.sort(counts, axis=1), np.arange(len(counts))
    first, second = ranked[:, -1], ranked[:, max(votes.n_classes - 2, 0)]
    true = counts[rows, votes.truth]
    earnings = (true - first)[:, None] - counts
    earnings[rows, votes.truth] = np.where(true < first, 2 * first - true, second)
    totals = np.empty(votes.n_members)
    _earn(votes.labels, earnings * votes.weights[:, None], totals)
    return totals


@kernel
def _earn(labels: Array, earnings: Array, totals: Array) -> None:
    for member in range(len(labels)):
        total = 0.0
        for row in range(len(earnings)):
            total += earnings[row, labels[member, row]]
        totals[member] = total
