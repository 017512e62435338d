"""Plurality vote error for any number of classes, with exact integer losses.

Each row numbers the classes afresh: 0 is its true class, and 1 upwards are the wrong ones that
some member votes for. Rows are sorted by how many they have, so each number's tally is a short run
that vectorises. A flip matters only on rows where the true class is within one vote of its
strongest rival, and only those are visited.
"""

from math import lcm
from typing import NamedTuple

import numpy as np

from skprune._base.exact import as_integers
from skprune._base.jit import helper, int16, int64, kernel, uint64
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._walk import list_flips, lock_best
from skprune.objectives.base import VOTE_EFFORT, Cursor, Scorer

# Ties among up to this many classes are priced exactly; wider ones to eight digits.
_WIDEST_EXACT_TIE = 18


class TiePrices(NamedTuple):
    """Integer losses that stand for 1 - 1/t without rounding."""

    weights: Array  # (rows,)
    prices: Array  # (classes + 1,): the loss of a tie with r rivals at r, and of a miss last
    whole: float  # the loss of getting every row wrong

    @classmethod
    def of(cls, target: Target, n_classes: int) -> "TiePrices":
        miss = lcm(*range(1, min(n_classes, _WIDEST_EXACT_TIE) + 1))
        weights = as_integers(target.weights, 2.0**62 / miss)
        prices = np.append(miss - miss // np.arange(1, n_classes + 1), miss)
        return cls(weights, prices, float(miss * int(weights.sum())))


class _Votes(NamedTuple):
    by_member: Array  # (members, rows)
    by_row: Array  # (rows, members)
    lengths: Array  # for each class number, how many rows use it
    weights: Array
    prices: Array
    whole: float


class PluralityScorer(Scorer):
    least_effort = VOTE_EFFORT

    def __init__(self, pool: Pool, target: Target) -> None:
        weights, prices, whole = TiePrices.of(target, pool.n_classes)
        by_row, n_rivals = pool.loaded().read().T.copy(), np.empty(pool.n_rows, np.int64)
        _renumber(by_row, target.values, np.empty(pool.n_classes, np.int64), n_rivals)
        n_rivals[weights == 0] = 0
        # Rows that all members get right never cost anything.
        rows = np.argsort(-n_rivals, kind="stable")[: np.count_nonzero(n_rivals)]
        lengths = np.bincount(n_rivals[rows], minlength=2)[::-1].cumsum()[::-1].copy()
        by_row = by_row[rows]
        self.votes = _Votes(by_row.T.copy(), by_row, lengths, weights[rows], prices, whole)
        self.n_members = pool.n_members
        self.effort = 30 + 0.1 * len(rows)

    def blank(self) -> Array:
        """The tallies of an empty subset, and a last row for each row's strongest rival."""
        return np.zeros((len(self.votes.lengths) + 1, len(self.votes.weights)), np.int16)

    def score(self, counts: Array) -> Array:
        losses = np.empty(len(counts))
        _score(*self.votes, np.ascontiguousarray(counts, np.uint8), self.blank(), losses)
        return losses

    def cursor(self, counts: Array) -> Cursor:
        return _PluralityCursor(self, counts)


class _PluralityCursor(Cursor):
    def __init__(self, scorer: PluralityScorer, counts: Array) -> None:
        super().__init__(scorer, counts)
        self.votes, self.tally = scorer.votes, scorer.blank()
        self.table = np.empty(2 * len(self.votes.lengths), np.int64)
        self.size = _load(self.votes.by_member, self.votes.lengths, self.counts, self.tally)

    def peek(self, members: Array, steps: Array) -> Array:
        losses, sums = np.empty(len(members)), np.empty(len(members), np.int64)
        state = self.tally, self.table, sums, self.size
        _peek(*self.votes, *state, members, steps, len(members), losses)
        return losses

    def move(self, member: int, step: int) -> None:
        super().move(member, step)
        self.size += step
        _move(self.votes.by_member, self.votes.lengths, self.tally, member, step)

    def descend(self, bias: Array, order: Array, losses: Array) -> None:
        members, steps, sums = np.empty((3, len(bias)), np.int64)
        state = self.tally, self.table, sums, self.size, self.counts
        scratch = members, steps, np.empty(len(bias))
        self.size = _descend(*self.votes, *state, bias, *scratch, order, losses)


@kernel
def _renumber(by_row: Array, truth: Array, numbers: Array, n_rivals: Array) -> None:
    for row in range(len(truth)):
        for label in range(len(numbers)):
            numbers[label] = -1
        numbers[truth[row]] = count = 0
        for member in range(by_row.shape[1]):
            label = by_row[row, member]
            if numbers[label] < 0:
                count += 1
                numbers[label] = count
            by_row[row, member] = numbers[label]
        n_rivals[row] = count


@kernel
def _move(by_member: Array, lengths: Array, tally: Array, member: int, step: int) -> None:
    for label in range(len(lengths)):
        for row in range(lengths[label]):
            tally[label, row] += (
                int16(step) if int16(by_member[member, row]) == int16(label) else int16(0)
            )


@kernel
def _load(by_member: Array, lengths: Array, counts: Array, tally: Array) -> int:
    size = 0
    for member in range(len(counts)):
        if counts[member]:
            _move(by_member, lengths, tally, member, int64(counts[member]))
            size += counts[member]
    return size


@helper
def _find_rivals(lengths: Array, tally: Array) -> None:
    last = len(lengths)
    for row in range(lengths[0]):
        tally[last, row] = tally[1, row]
    for label in range(2, last):
        for row in range(lengths[label]):
            tally[last, row] = max(tally[last, row], tally[label, row])


@helper
def _rivals_with(tally: Array, row: int, votes: int) -> int:
    count = 0
    for label in range(1, len(tally) - 1):
        count += tally[label, row] == votes
    return count


@helper
def _price(prices: Array, own: int, top: int, n_top: int) -> int:
    """The loss when the true class has `own` votes and `n_top` rivals have the most, `top`."""
    return 0 if own > top else prices[n_top] if own == top else prices[len(prices) - 1]


@kernel
def _score(
    by_member: Array,
    by_row: Array,
    lengths: Array,
    weights: Array,
    prices: Array,
    whole: float,
    subsets: Array,
    tally: Array,
    losses: Array,
) -> None:
    last = len(lengths)
    for subset in range(len(subsets)):
        # A batch is often mutants of one parent, each a few flips from the one before.
        own, before = subsets[subset], subsets[max(subset - 1, 0)]
        size = n_changed = 0
        for member in range(len(own)):
            size += own[member] > 0
            n_changed += own[member] != before[member]
        if subset and n_changed < size:
            for member in range(len(own)):
                if own[member] != before[member]:
                    step = int64(own[member]) - int64(before[member])
                    _move(by_member, lengths, tally, member, step)
        else:
            for label in range(last):
                for row in range(lengths[label]):
                    tally[label, row] = 0
            _load(by_member, lengths, own, tally)
        _find_rivals(lengths, tally)
        missed = tied = 0
        for row in range(len(weights)):
            missed += weights[row] * (tally[0, row] < tally[last, row])
        for row in range(len(weights)):
            if tally[0, row] == tally[last, row]:
                tied += weights[row] * prices[_rivals_with(tally, row, int64(tally[0, row]))]
        losses[subset] = (missed * prices[len(prices) - 1] + tied) / whole if size else np.inf


@kernel
def _peek(
    by_member: Array,
    by_row: Array,
    lengths: Array,
    weights: Array,
    prices: Array,
    whole: float,
    tally: Array,
    table: Array,
    sums: Array,
    size: int,
    members: Array,
    steps: Array,
    n_tried: int,
    losses: Array,
) -> None:
    last, missed = len(lengths), 0
    _find_rivals(lengths, tally)
    for row in range(len(weights)):
        missed += weights[row] * (tally[0, row] + 1 < tally[last, row])
    for index in range(n_tried):
        sums[index] = missed * prices[len(prices) - 1]
    for row in range(len(weights)):
        own, top = int64(tally[0, row]), int64(tally[last, row])
        if uint64(own - top + 1) > 2:
            continue
        # The row's loss after a vote for each class is added (even slots) or removed (odd ones).
        weight, n_top = weights[row], _rivals_with(tally, row, top)
        now = _price(prices, own, top, n_top)
        leads = _price(prices, own, top + 1, int64(1))
        joins = _price(prices, own, top, n_top + 1)
        if n_top > 1:
            drops = _price(prices, own, top, n_top - 1)
        else:
            drops = _price(prices, own, top - 1, _rivals_with(tally, row, top - 1) + 1)
        table[0] = weight * _price(prices, own + 1, top, n_top)
        table[1] = weight * _price(prices, own - 1, top, n_top)
        for label in range(1, last):
            behind = top - tally[label, row]
            table[2 * label] = weight * (leads if behind == 0 else joins if behind == 1 else now)
            table[2 * label + 1] = weight * (drops if behind == 0 else now)
        for index in range(n_tried):
            vote = by_row[row, uint64(members[index])]
            sums[index] += table[uint64(2 * vote + (steps[index] < 0))]
    for index in range(n_tried):
        losses[index] = sums[index] / whole if size + steps[index] else np.inf


@kernel
def _descend(
    by_member: Array,
    by_row: Array,
    lengths: Array,
    weights: Array,
    prices: Array,
    whole: float,
    tally: Array,
    table: Array,
    sums: Array,
    size: int,
    counts: Array,
    bias: Array,
    members: Array,
    steps: Array,
    tried: Array,
    order: Array,
    losses: Array,
) -> int:
    votes = by_member, by_row, lengths, weights, prices, whole
    for index in range(len(order)):
        n_free = list_flips(counts, bias, members, steps)
        _peek(*votes, tally, table, sums, size, members, steps, n_free, tried)
        best = lock_best(tried, members, n_free, bias)
        order[index], losses[index] = members[best], tried[best]
        counts[members[best]] += steps[best]
        size += steps[best]
        _move(by_member, lengths, tally, members[best], steps[best])
    return size
