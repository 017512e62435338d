"""The error of averaged probabilities, or of a weighted vote.

A cursor keeps the summed probabilities. One member moves the gap between two classes by no more
than its own weight, so a flip is scored only against the rivals that are within that reach.
"""

import numpy as np

from skprune._jit import kernel
from skprune._typing import Array
from skprune.objectives._plurality import TiePrices
from skprune.objectives.base import Cursor, Scorer
from skprune.pool import Pool, add_up
from skprune.target import Target

# Mean probabilities this close are tied: the order of a sum must not decide a row.
TIE = 1e-9


class MeanErrorScorer(Scorer):
    def __init__(self, pool: Pool, target: Target) -> None:
        shares = pool.loaded().read()
        if pool.kind == "votes":
            shares = np.eye(pool.n_classes, dtype=np.float32)[shares]
        self.cells = np.ascontiguousarray(shares).reshape(pool.n_members, -1)
        self.truth = target.values.astype(np.int64)
        self.ties = TiePrices.of(target, pool.n_classes)
        self.say = np.ones(pool.n_members) if pool.member_weights is None else pool.member_weights
        self.n_members, self.n_classes = pool.n_members, pool.n_classes
        self.effort = 50.0 + pool.n_rows

    def score(self, counts: Array) -> Array:
        losses = np.full(len(counts), np.inf)
        for index in np.flatnonzero(counts.any(axis=1)):
            losses[index] = _MeanErrorCursor(self, counts[index]).loss()
        return losses

    def score_effort(self, size: float) -> float:
        return 1e4 + self.cells.shape[1] * (3 + 0.4 * size)

    def cursor(self, counts: Array) -> Cursor:
        return _MeanErrorCursor(self, counts)


class _MeanErrorCursor(Cursor):
    scorer: MeanErrorScorer

    def __init__(self, scorer: MeanErrorScorer, counts: Array) -> None:
        super().__init__(scorer, counts)
        self.total = np.zeros(scorer.cells.shape[1])
        add_up(scorer.cells, self.counts * scorer.say, self.total)

    def loss(self) -> float:
        """The present loss, which is that of a flip with no weight."""
        return float(self.peek(np.zeros(1, np.int64), np.zeros(1, np.int64))[0])

    def peek(self, members: Array, steps: Array) -> Array:
        scorer = self.scorer
        amounts = steps * scorer.say[members]
        slack = TIE * (self.counts @ scorer.say + amounts)
        losses = np.empty(len(members))
        n_rows = len(scorer.truth)
        _peek(
            scorer.cells,
            scorer.truth,
            *scorer.ties,
            self.total,
            1.001 * np.abs(amounts).max(initial=0) + slack.max(initial=0),
            members,
            amounts,
            slack,
            np.empty((2, n_rows + 1), np.uint64),
            np.empty(len(self.total), np.uint64),
            losses,
        )
        if self.counts.sum() == 1:
            losses[steps < 0] = np.inf
        return losses

    def move(self, member: int, step: int) -> None:
        super().move(member, step)
        scorer = self.scorer
        add_up(
            scorer.cells[member : member + 1], step * scorer.say[member : member + 1], self.total
        )


@kernel
def _peek(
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
