"""Reward disagreement between members during any search."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from skprune._base.checks import check_number
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.objectives import Cursor, Objective, Scorer
from skprune.search.base import Problem, Proposals, Search
from skprune.search.pep import PEP
from skprune.search.votes import Votes, check_votes


@dataclass(frozen=True)
class Diverse(Search):
    """Run a search on the loss minus `gamma` times the subset's diversity.

    Diversity is the share of rows on which two members vote differently, averaged over the
    subset's pairs; it is 0 for one member. The PEP paper suggests it without a definition, so this
    one is ours. The subsets found are then judged by the plain loss, which is what the front
    holds. Each point's details give its `diversity`.

    Parameters
    ----------
    search : Search, default ``PEP.tuned()``
    gamma : float, default 0.1
        The loss that one unit of diversity is worth.
    """

    search: Search = field(default_factory=PEP.tuned)
    gamma: float = 0.1
    name = "diverse"

    def __post_init__(self) -> None:
        check_number("gamma", self.gamma, most=1e9)
        if not isinstance(self.search, Search):
            raise TypeError(
                f"search must be an object from skprune.search, such as PEP(); got {self.search!r}."
            )

    def check(self, pool: Pool, objective: Objective) -> None:
        check_votes(self.name, pool)
        self.search.check(pool, objective)

    def run(self, problem: Problem) -> Proposals:
        votes = Votes(problem.pool, problem.target)
        differences = 1 - votes.agreement(problem.clock.expired) / votes.total_weight
        if problem.clock.expired():  # some pairs may not have been compared
            return self.search.run(problem)
        scorer = DiverseScorer(problem.scorer, differences, self.gamma)
        found = self.search.run(replace(problem, scorer=scorer))
        figures = [
            {**(found.point_details[index] if found.point_details else {}), "diversity": float(own)}
            for index, own in enumerate(scorer.diversity(found.counts))
        ]
        return replace(found, losses=None, point_details=figures)


class DiverseScorer(Scorer):
    """Another scorer's loss, less `gamma` times the mean of `differences` over pairs."""

    def __init__(self, plain: Scorer, differences: Array, gamma: float) -> None:
        self.plain, self.differences, self.gamma = plain, differences, gamma
        self.n_members = plain.n_members
        self.effort = plain.effort + 10 + 4e4 / plain.n_members  # walks are stepped from Python
        self.least_effort = plain.least_effort

    def diversity(self, counts: Array) -> Array:
        held = np.asarray(counts, np.float64)
        return _over_pairs(np.einsum("ij,ij->i", held @ self.differences, held), held.sum(axis=1))

    def score(self, counts: Array) -> Array:
        return self.plain.score(counts) - self.gamma * self.diversity(counts)

    def score_effort(self, size: float) -> float:
        return self.plain.score_effort(size) + 0.1 * self.n_members**2

    def cursor(self, counts: Array) -> Cursor:
        return _DiverseCursor(self, counts)


class _DiverseCursor(Cursor):
    scorer: DiverseScorer

    def __init__(self, scorer: DiverseScorer, counts: Array) -> None:
        super().__init__(scorer, counts)
        self.plain, self.apart = scorer.plain.cursor(counts), scorer.differences @ self.counts

    def peek(self, members: Array, steps: Array) -> Array:
        totals = self.apart @ self.counts + 2 * steps * self.apart[members]
        diversity = _over_pairs(totals, int(self.counts.sum()) + steps)
        return self.plain.peek(members, steps) - self.scorer.gamma * diversity

    def move(self, member: int, step: int) -> None:
        super().move(member, step)
        self.plain.move(member, step)
        self.apart += step * self.scorer.differences[member]


def _over_pairs(totals: Array, sizes: Array) -> Array:
    return np.where(sizes > 1, totals, 0) / np.maximum(sizes * (sizes - 1), 1)
