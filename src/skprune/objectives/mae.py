"""Mean absolute error."""

from dataclasses import dataclass

import numpy as np

from skprune._jit import reduction_kernel
from skprune._typing import Array
from skprune.objectives._sums import SumScorer, check_room
from skprune.objectives.base import Objective, Scorer
from skprune.pool import Pool
from skprune.target import Target


@dataclass(frozen=True)
class MAE(Objective):
    """Mean absolute error."""

    name = "mae"
    tasks = ("regression",)
    row_wise = True

    def loss(self, target: Target, combined: Array) -> float:
        return target.mean(np.abs(combined - target.values))

    def bind(self, pool: Pool, target: Target) -> Scorer:
        if pool.kind == "scores":
            return super().bind(pool, target)
        return _AbsoluteScorer(pool, target)


class _AbsoluteScorer(SumScorer):
    """Sums residuals, each already multiplied by its row's share of the weight."""

    def __init__(self, pool: Pool, target: Target) -> None:
        check_room(pool, 8)
        residuals = pool.loaded().read() - target.values
        residuals *= target.weights / target.weights.sum()
        super().__init__(pool, residuals, 0.3)

    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        sums = np.empty(len(members))
        _absolute_sums(self.cells, total, members, amounts, sums)
        return sums / (weight + amounts)


@reduction_kernel
def _absolute_sums(cells: Array, total: Array, members: Array, amounts: Array, sums: Array) -> None:
    for index in range(len(members)):
        own, amount, running = cells[members[index]], amounts[index], 0.0
        for row in range(len(total)):
            running += abs(total[row] + amount * own[row])
        sums[index] = running
