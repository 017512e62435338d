"""The error of averaged probabilities, or of a weighted vote.

One member moves the gap between two classes by no more than its own weight, so a flip is scored
only against the rivals that are within that reach.
"""

from functools import cached_property

import numpy as np

from skprune._jit import helper, kernel, uint64
from skprune._typing import Array
from skprune.objectives._plurality import TiePrices
from skprune.objectives._sums import SumScorer, check_room
from skprune.pool import Pool
from skprune.target import Target

# Mean probabilities this close are tied: the order of a sum must not decide a row.
TIE = 1e-9


class MeanErrorScorer(SumScorer):
    """For any number of classes."""

    minds_dust = False

    def __init__(self, pool: Pool, target: Target) -> None:
        shares = pool.loaded().read()
        if pool.kind == "votes":
            shares = np.eye(pool.n_classes, dtype=np.float32)[shares]
        super().__init__(pool, shares.reshape(pool.n_members, -1), 2.0)
        self.truth = target.values.astype(np.int64)
        self.ties = TiePrices.of(target, pool.n_classes)

    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        slack, losses = TIE * (weight + amounts), np.empty(len(members))
        _by_rivals(
            self.cells,
            self.truth,
            *self.ties,
            total,
            1.001 * np.abs(amounts).max(initial=0) + slack.max(initial=0),
            members,
            amounts,
            slack,
            np.empty((2, len(self.truth) + 1), np.uint64),
            np.empty(len(total), np.uint64),
            losses,
        )
        return losses


class TwoClassMeanScorer(SumScorer):
    """Sums how far the wrong class leads. A row near a tie is scored for all members at once."""

    minds_dust = False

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
        self.weights, _, self.whole = TiePrices.of(target, 2)

    @cached_property
    def _by_row(self) -> Array:
        return self.cells.T.copy()

    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        halves = np.empty(len(members), np.int64)
        flips = self.weights, total, weight, members, amounts, halves
        if 8 * len(members) < self.n_members:
            _one_by_one(self.cells, *flips)
        else:
            _all_at_once(self._by_row, *flips, np.empty((2, self.n_members)))
        return halves / self.whole


@kernel
def _one_by_one(
    leads: Array,
    weights: Array,
    total: Array,
    weight: float,
    members: Array,
    amounts: Array,
    halves: Array,
) -> None:
    for index in range(len(members)):
        own, amount, lost = leads[members[index]], amounts[index], 0
        slack = TIE * (weight + amount)
        for row in range(len(total)):
            lost += _halves_lost(total[row] + amount * own[row], slack, weights[row])
        halves[index] = lost


@kernel
def _all_at_once(
    by_row: Array,
    weights: Array,
    total: Array,
    weight: float,
    members: Array,
    amounts: Array,
    halves: Array,
    scratch: Array,
) -> None:
    steps, lost, end = scratch[0], scratch[1].view(np.int64), 0
    while end < len(members):  # once, unless a member is named twice
        start, reach, settled = end, 0.0, 0
        for member in range(len(steps)):
            steps[member], lost[member] = 0.0, 0
        while end < len(members) and (end == start or steps[members[end]] == 0):
            steps[members[end]], reach = amounts[end], max(reach, abs(amounts[end]))
            end += 1
        slack = TIE * (weight + reach)
        reach = 1.001 * reach + slack
        for row in range(len(total)):
            lead, mass = total[row], weights[row]
            if abs(lead) > reach:
                settled += 2 * mass * (lead > 0)
                continue
            for member in range(uint64(len(steps))):
                after = lead + steps[member] * by_row[uint64(row), member]
                lost[member] += _halves_lost(after, slack, mass)
        for index in range(start, end):
            halves[index] = settled + lost[members[index]]


@helper
def _halves_lost(lead: float, slack: float, weight: int) -> int:
    return (weight if lead > slack else 0) + (weight if lead >= -slack else 0)


@kernel
def _by_rivals(
    cells: Array,
    truth: Array,
    weights: Array,
    prices: Array,
    whole: float,
    total: Array,
    reach: float,
    members: Array,
    amounts: Array,
    slack: Array,
    close: Array,
    rivals: Array,
    losses: Array,
) -> None:
    n_classes = len(prices) - 1
    # close[0] lists the rows that a flip can change; close[1] marks off their runs of `rivals`.
    n_close, n_rivals, settled = 0, 0, 0
    close[1, 0] = 0
    for row in range(len(truth)):
        own, first, lost = row * n_classes + truth[row], n_rivals, False
        for cell in range(row * n_classes, (row + 1) * n_classes):
            gap = total[cell] - total[own]
            lost |= gap > reach
            rivals[n_rivals] = cell
            n_rivals += (gap >= -reach) & (cell != own)
        if lost:
            settled += weights[row] * prices[n_classes]
            n_rivals = first
        elif n_rivals > first:
            close[0, n_close], close[1, n_close + 1] = row, n_rivals
            n_close += 1
    for index in range(len(members)):
        member, amount, loss = members[index], amounts[index], settled
        for position in range(n_close):
            at = close[0, position]
            mine = at * np.uint64(n_classes) + np.uint64(truth[at])
            level = total[mine] + amount * cells[member, mine]
            n_tied, beaten = 0, False
            for entry in range(close[1, position], close[1, position + 1]):
                gap = total[rivals[entry]] + amount * cells[member, rivals[entry]] - level
                beaten |= gap > slack[index]
                n_tied += gap >= -slack[index]
            loss += weights[at] * prices[np.uint64(n_classes if beaten else n_tied)]
        losses[index] = loss / whole
