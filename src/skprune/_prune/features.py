"""Search for subsets whose members, between them, read few enough of the input's columns."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.typing import Array
from skprune._prune.subsets import Builder
from skprune.data.pool import Pool
from skprune.objectives import Objective
from skprune.search import Problem, Proposals, Search
from skprune.search.greedy import prefixes
from skprune.sizing.budget import Budget
from skprune.sizing.costs import priced_features

# A member costs its new columns, and this share of the limit: one greedy order for each.
_MEMBER_PRICES = 0.01, 0.1, 1.0


@dataclass(frozen=True, eq=False)
class WithinFeatures(Search):
    """Another search's subsets that meet the limit, and greedy orders that price new columns.

    Attributes
    ----------
    reads : array of shape (members, columns)
    prices : array of shape (columns,)
    """

    search: Search
    reads: Array
    prices: Array
    limit: float

    @classmethod
    def of(cls, search: Search, builder: Builder, budget: Budget) -> WithinFeatures:
        costs = budget.options.get("feature_costs")
        each = [priced_features(builder.alone(at), costs) for at in range(builder.pool.n_members)]
        reads, prices = np.array([own for own, _ in each]), each[0][1]
        if (least := (reads @ prices).min()) > budget.limits["max_features"]:
            raise budget.refuse("max_features", least)
        return cls(search, reads, prices, budget.limits["max_features"])

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.search.name

    @property
    def needs(self) -> str:  # type: ignore[override]
        return self.search.needs

    @property
    def max_members(self) -> int:
        """How many of a booster's first rounds are within the limit."""
        return int((np.logical_or.accumulate(self.reads) @ self.prices <= self.limit).sum())

    def check(self, pool: Pool, objective: Objective) -> None:
        self.search.check(pool, objective)

    def run(self, problem: Problem) -> Proposals:
        found = self.search.run(problem)
        within = ((found.counts > 0) @ self.reads) @ self.prices <= self.limit
        orders = [self._greedy(problem, share * self.limit).counts for share in _MEMBER_PRICES]
        counts = np.concatenate([found.counts[within], *orders])
        return replace(found, counts=counts, losses=None, point_details=())

    def _greedy(self, problem: Problem, member_price: float) -> Proposals:
        cursor = problem.scorer.cursor(np.zeros(problem.n_members, np.uint8))
        read = np.zeros(len(self.prices), bool)
        order: list[int] = []
        losses: list[float] = []
        while not (order and problem.clock.expired()):
            extra = self.reads @ (self.prices * ~read)
            free = np.flatnonzero((cursor.counts == 0) & (extra + read @ self.prices <= self.limit))
            if not len(free):
                break
            tried = cursor.peek(free, np.ones(len(free), np.int64))
            gains = (losses[-1] if losses else tried.max()) - tried
            best = np.where(gains > 0, gains / (extra[free] + member_price + 1e-12), gains).argmax()
            cursor.move(int(free[best]), 1)
            read |= self.reads[free[best]]
            order.append(free[best])
            losses.append(tried[best])
        return prefixes(problem, np.array(order), np.array(losses))
