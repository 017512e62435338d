"""How much the members' mistakes overlap: the matrix G of SDP pruning."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from skprune._base.checks import look_up
from skprune._base.limits import check_memory
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives.moments import weighted_products

NORMALISATIONS = dict.fromkeys(("mean", "min"))


@dataclass(frozen=True, eq=False)
class Overlaps:
    """Weighted counts of shared mistakes. Those of different rows add up with ``+``.

    Attributes
    ----------
    both_wrong : array of shape (groups, members, members)
    weight : array of shape (groups,)
        The weight of each group's rows. There is one group, or one for each class if balanced.
    """

    both_wrong: Array
    weight: Array

    def __add__(self, other: Overlaps) -> Overlaps:
        return Overlaps(self.both_wrong + other.both_wrong, self.weight + other.weight)

    @classmethod
    def of(
        cls, pool: Pool, target: Target, balanced: bool = False, n_jobs: int | None = None
    ) -> Overlaps:
        check_memory(
            3 * 8 * (pool.n_classes if balanced else 1) * pool.n_members**2,
            f"Counting the shared mistakes of {pool.n_members:,} members",
            "Search the members in parts.",
        )
        return pool.total(partial(_of_block, balanced), target, n_jobs)

    def matrix(self, normalisation: str = "mean") -> Array:
        """G: error rates on the diagonal, and shares of mistakes in common off it.

        Shared mistakes are divided by each member's own and averaged ("mean"), or divided by the
        better member's ("min"). With several groups, G is the mean of those that have rows.
        """
        look_up("normalisation", normalisation, NORMALISATIONS)
        total, present = np.zeros(self.both_wrong.shape[1:]), np.flatnonzero(self.weight)
        for group in present:
            own = self.both_wrong[group].diagonal()
            shares = self.both_wrong[group] / np.where(own > 0, own, 1)
            part = (
                np.maximum(shares, shares.T) if normalisation == "min" else (shares + shares.T) / 2
            )
            np.fill_diagonal(part, own / self.weight[group])
            total += part
        return total / len(present)


def _of_block(balanced: bool, pool: Pool, target: Target) -> Overlaps:
    wrong = pool.read_votes() != target.values
    groups = target.values if balanced else np.zeros(len(target), np.intp)
    weight = np.bincount(groups, target.weights, pool.n_classes if balanced else 1)
    both_wrong = np.zeros((len(weight), pool.n_members, pool.n_members))
    for group in np.flatnonzero(weight):
        rows = np.flatnonzero(groups == group)
        both_wrong[group] = weighted_products(
            wrong.take(rows, axis=1), target.take(rows).sample_weight
        )
    return Overlaps(both_wrong, weight)
