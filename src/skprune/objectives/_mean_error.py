"""The error of averaged probabilities, or of a weighted vote.

One member moves the gap between two classes by no more than its own weight, so a flip is scored
only against the rivals that are within that reach. Each is scored for all members at once.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from skprune._base.jit import helper, kernel, uint64
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._plurality import TiePrices
from skprune.objectives._sums import SumScorer, check_room
from skprune.objectives.base import REACH

# Mean probabilities this close are tied: the order of a sum must not decide a row.
TIE = 1e-9


class _MeanErrorScorer(SumScorer):
    minds_dust = False
    ties: TiePrices

    @abstractmethod
    def count(self, by_cell: Array, total: Array, steps: Array, reach: float, say: float) -> Array:
        """The integer loss of adding `steps` times each column of `by_cell` to `total`."""

    @cached_property
    def _by_cell(self) -> Array:
        return self.cells.T.copy()

    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        reach = float(np.abs(amounts).max(initial=0))
        limits, steps = (REACH * reach + TIE * weight, weight), np.zeros(self.n_members)
        if len(members) == 1:
            own = self.cells[members[0]][:, None]
            return self.count(own, total, amounts, *limits) / self.ties.whole
        steps[members] = amounts
        losses = self.count(self._by_cell, total, steps, *limits)[members] / self.ties.whole
        if len(others := (steps[members] != amounts).nonzero()[0]):  # both added and removed
            losses[others] = self.flips(total, weight, members[others], amounts[others])
        return losses


class ManyClassMeanScorer(_MeanErrorScorer):
    def __init__(self, pool: Pool, target: Target) -> None:
        shares = pool.loaded().read()
        check_room(pool, pool.n_classes * (8 if pool.kind == "votes" else shares.itemsize))
        if pool.kind == "votes":
            shares = np.eye(pool.n_classes, dtype=np.float32)[shares]
        super().__init__(pool, shares.reshape(pool.n_members, -1), 0.5)
        self.truth = target.values.astype(np.int64)
        self.ties = TiePrices.of(target, pool.n_classes)

    def count(self, by_cell: Array, total: Array, steps: Array, reach: float, say: float) -> Array:
        lost, scratch = np.zeros((2, len(steps)), np.int64)
        rows = self.truth, self.ties.weights, self.ties.prices
        _count_many(by_cell, *rows, total, steps, reach, say, scratch, lost)
        return lost


class TwoClassMeanScorer(_MeanErrorScorer):
    """Its cells are how far the wrong class leads."""

    def __init__(self, pool: Pool, target: Target) -> None:
        check_room(pool, 16)
        leads = np.empty((pool.n_members, pool.n_rows))
        for rows in pool.blocks():
            block, own = pool.read(rows), leads[:, rows]
            if pool.kind == "votes":
                np.subtract(block, block == 0, own, dtype=np.float64)
            else:
                np.subtract(block[:, :, 1], block[:, :, 0], own, dtype=np.float64)
            own *= 1 - 2.0 * target.values[rows]
        super().__init__(pool, leads, 0.15)
        self.ties = TiePrices.of(target, 2)

    def count(self, by_cell: Array, total: Array, steps: Array, reach: float, say: float) -> Array:
        lost = np.zeros(len(steps), np.int64)
        _count_two(by_cell, self.ties.weights, total, steps, reach, say, lost)
        return lost


@helper
def _price(lead: float, say: float, tie: int, miss: int) -> int:
    """A row's loss, when one rival leads by this much among members with this total say."""
    slack = TIE * say
    return miss if lead > slack else tie if lead >= -slack else 0


@kernel
def _count_two(
    by_row: Array,
    weights: Array,
    total: Array,
    steps: Array,
    reach: float,
    say: float,
    lost: Array,
) -> None:
    settled = 0
    for row in range(uint64(len(total))):
        lead, weight = total[row], weights[row]
        if abs(lead) > reach:
            settled += 2 * weight * (lead > 0)
            continue
        for member in range(uint64(len(steps))):
            after = lead + steps[member] * by_row[row, member]
            lost[member] += _price(after, say + steps[member], weight, 2 * weight)
    for member in range(len(steps)):
        lost[member] += settled


@kernel
def _count_many(
    by_cell: Array,
    truth: Array,
    weights: Array,
    prices: Array,
    total: Array,
    steps: Array,
    reach: float,
    say: float,
    n_tied: Array,
    lost: Array,
) -> None:
    n_classes, settled = len(prices) - 1, 0
    for row in range(len(truth)):
        first, weight = row * n_classes, weights[row]
        own, top, n_near = first + truth[row], -np.inf, -1
        for cell in range(first, first + n_classes):
            top = max(top, total[cell])
            n_near += total[cell] - total[own] >= -reach
        if top - total[own] > reach or n_near == 0:
            settled += weight * prices[n_classes] * (n_near > 0)
            continue
        mine, tie, miss = by_cell[own], weight * prices[1], weight * prices[n_classes]
        for cell in range(first, first + n_classes):
            gap, rival = total[cell] - total[own], by_cell[cell]
            if cell == own or gap < -reach:
                continue
            # With several rivals, one that is ahead counts as a tie too wide to be one.
            sums, small, large = (lost, tie, miss) if n_near == 1 else (n_tied, 1, n_classes)
            for member in range(uint64(len(steps))):
                lead = gap + steps[member] * (np.float64(rival[member]) - mine[member])
                sums[member] += _price(lead, say + steps[member], small, large)
        for member in range(uint64(len(steps) if n_near > 1 else 0)):
            lost[member] += weight * prices[uint64(min(n_tied[member], n_classes))]
            n_tied[member] = 0
    for member in range(len(steps)):
        lost[member] += settled
