"""How well each query's rows are ranked."""

from dataclasses import dataclass

import numpy as np

from skprune._base.checks import check_count
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives.base import Objective


@dataclass(frozen=True)
class NDCG(Objective):
    """One minus the normalised discounted cumulative gain of each query's top `k` rows.

    `groups` names each row's query, and a row of relevance y gains 2^y - 1. Tied rows share their
    places. Queries with no relevant row are left out, and a query weighs the mean of its rows.
    """

    k: int = 10
    name = "ndcg"
    tasks = ("regression",)
    is_share = True

    def __post_init__(self) -> None:
        check_count("k", self.k)

    def check(self, pool: Pool, target: Target) -> None:
        super().check(pool, target)
        if target.groups is None:
            raise ValueError("NDCG ranks rows within queries. Pass each row's query as groups=.")
        if not (target.values.min() >= 0 and 0 < target.values.max() <= 64):
            raise ValueError(
                f"y runs from {target.values.min():g} to {target.values.max():g}, but NDCG needs "
                "grades of relevance, such as 0 to 4, that are not all 0."
            )

    def loss(self, target: Target, combined: Array) -> float:
        assert target.groups is not None
        _, query, sizes = np.unique(target.groups, return_inverse=True, return_counts=True)
        gains = np.exp2(target.values) - 1
        found, best = (self._gains(query, sizes, gains, by) for by in (combined, gains))
        weights = np.bincount(query, target.weights) / sizes * (best > 0)
        if not weights.any():
            return np.nan
        return 1 - float(np.average(found / np.where(best > 0, best, 1), weights=weights))

    def _gains(self, query: Array, sizes: Array, gains: Array, scores: Array) -> Array:
        order = np.lexsort((-scores, query))
        query, scores = query[order], scores[order]
        place = np.arange(len(order)) - (sizes.cumsum() - sizes)[query]
        tie = np.cumsum((place == 0) | (scores != np.roll(scores, 1))) - 1
        shared = (np.bincount(tie, gains[order]) / np.bincount(tie))[tie]
        return np.bincount(query, shared * (place < self.k) / np.log2(place + 2))
