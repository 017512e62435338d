"""Search a pool whose rows stay on a Dask cluster.

Labels and weights come to the client. Features and predictions do not, apart from samples.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skprune._base.typing import Array
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives import Cursor, Objective, Scorer
from skprune.search import Search

SAMPLED_ROWS = 100_000


def rows_to_fetch(
    pool: Pool, search: Search, objective: Objective, rng: np.random.Generator
) -> Array | None:
    """A sample of the rows if the search cannot work from sums on the cluster, else None."""
    if pool.partitions is None:
        return None
    by_sums = objective.summarises and search.needs != "rows"
    if by_sums or (search.needs == "sums" and objective.row_wise):
        return None
    return _sample(pool.n_rows, rng)


def _sample(n_rows: int, rng: np.random.Generator) -> Array:
    if n_rows <= SAMPLED_ROWS:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, SAMPLED_ROWS, replace=False))


@dataclass(frozen=True)
class OnCluster(Objective):
    """Scores each batch by one pass over the cluster, for a search that proposes few subsets."""

    objective: Objective

    def loss(self, target: Target, combined: Array) -> float:
        return self.objective.loss(target, combined)

    def bind(self, pool: Pool, target: Target) -> Scorer:
        return _ClusterScorer(self.objective, pool, target)


@dataclass(eq=False)
class _ClusterScorer(Scorer):
    objective: Objective
    pool: Pool
    target: Target

    def __post_init__(self) -> None:
        self.n_members, self.effort = self.pool.n_members, float(SAMPLED_ROWS)

    def score(self, counts: Array) -> Array:
        points = [Point(own, np.nan, np.nan) for own in counts]
        return self.objective.evaluate(self.pool, self.target, points)

    def cursor(self, counts: Array) -> Cursor:
        """A pass for each step would be too slow, so steps are guided by a sample."""
        return self._on_sample.cursor(counts)

    @cached_property
    def _on_sample(self) -> Scorer:
        rows = _sample(self.pool.n_rows, np.random.default_rng(0))
        return self.objective.bind(self.pool.take(rows).loaded(), self.target.take(rows))
