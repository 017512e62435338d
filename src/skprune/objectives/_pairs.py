"""Count the pairs of a positive and a negative row that a subset ranks wrongly, without sorting.

Equal votes give few scores, and one pass over the rows tells how every member would shift them.
Otherwise the rarer class's scores go into ordered buckets, in which the other's are looked up.
"""

from functools import cached_property

import numpy as np

from skprune._base.jit import kernel, uint64
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._pair_bounds import pair_bounds
from skprune.objectives._sums import SumScorer, read_shares

# Scores that crowd into few buckets, so that a row takes more steps than this, are sorted instead.
_MOST_STEPS_A_ROW = 12


def misranked_share(scores: Array, is_positive: Array, weights: Array) -> float:
    """One minus the area under the ROC curve, by sorting. A tied pair counts a half."""
    levels = np.unique(scores, return_inverse=True)[1]
    negative, positive = (np.bincount(levels, weights * own) for own in (~is_positive, is_positive))
    return float(_misranked(negative, positive) / (negative.sum() * positive.sum()))


def _misranked(negative: Array, positive: Array) -> Array:
    """The weight of wrongly ranked pairs, from each class's weight at rising scores on axis 0."""
    return (negative * (positive.cumsum(axis=0) - positive / 2)).sum(axis=0)


class PairScorer(SumScorer):
    """Scores one class against the rest."""

    def __init__(self, pool: Pool, target: Target, label: int) -> None:
        cells = read_shares(pool, label)
        self.counts_votes = cells.dtype == np.uint8 and pool.member_weights is None
        super().__init__(pool, cells, 0.3 if self.counts_votes else 8.0)
        self.is_positive, self.weights = target.values == label, target.weights
        sides = [np.flatnonzero(own) for own in (self.is_positive, ~self.is_positive)]
        # On a fold with one class, all subsets tie.
        self.pairs = self.weights[sides[0]].sum() * self.weights[sides[1]].sum() or 1.0
        # Buckets run from the end that the rarer class should not be at.
        self.direction = 1.0 if len(sides[0]) <= len(sides[1]) else -1.0
        self.rarer, self.commoner = (own.astype(np.uint32) for own in sorted(sides, key=len))

    def score_effort(self, size: float) -> float:
        return super().score_effort(size) + 8 * len(self.weights)

    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        # The pass for all members costs about as much as the buckets of one in twenty.
        if self.counts_votes and amounts.all() and 20 * len(members) > self.n_members:
            return self._by_levels(total, members, amounts) / self.pairs
        losses = np.empty(len(members))
        _by_buckets(
            self.cells,
            self.weights,
            self.rarer,
            self.commoner,
            self.direction,
            total,
            weight,
            members,
            amounts,
            np.empty((4, len(total) + 2)),
            np.empty((4, len(total) + 2), np.uint32),
            len(self.rarer) + 1,
            losses,
        )
        losses /= self.pairs
        for index in np.flatnonzero(np.isnan(losses)):
            scores = total + amounts[index] * self.cells[members[index]].astype(np.float64)
            losses[index] = misranked_share(scores, self.is_positive, self.weights)
        return losses

    def bounds(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        """A floor and a ceiling on each of `flips`, in a fraction of its time."""
        rows = self.cells, self.weights, self.is_positive
        return pair_bounds(*rows, total, weight, members, amounts) / self.pairs

    @cached_property
    def _by_row(self) -> Array:
        return self.cells.T.copy()

    def _by_levels(self, total: Array, members: Array, amounts: Array) -> Array:
        # A slot for each count of votes and class, with a spare count at both ends.
        n_slots = 2 * (int(total.max()) + 3)
        slots = 2 * (total.astype(np.int64) + 1) + self.is_positive
        moving = np.zeros((n_slots, self.n_members))
        _add_rows(self._by_row, slots, self.weights, moving)
        moving = moving.take(members, axis=1)
        after = np.bincount(slots, self.weights, n_slots)[:, None] - moving
        after[2:] += moving[:-2] * (amounts > 0)
        after[:-2] += moving[2:] * (amounts < 0)
        return _misranked(after[0::2], after[1::2])


@kernel
def _add_rows(by_row: Array, slots: Array, weights: Array, table: Array) -> None:
    for row in range(len(slots)):
        sums, weight = table[slots[row]], weights[row]
        for member in range(len(sums)):
            sums[member] += weight * by_row[row, member]


@kernel
def _by_buckets(
    cells: Array,
    weights: Array,
    rarer: Array,
    commoner: Array,
    direction: float,
    total: Array,
    weight: float,
    members: Array,
    amounts: Array,
    numbers: Array,
    links: Array,
    n_buckets: int,
    losses: Array,
) -> None:
    """A bucket of both classes chains its distinct scores, from 1. A NaN loss needs a sort."""
    scores, entry_score, entry_weight, below = numbers[0], numbers[1], numbers[2], numbers[3]
    buckets, first, following, contested = links[0], links[1], links[2], links[3]
    last, middle = n_buckets - 1.0, n_buckets * (1 - direction) / 2
    for index in range(len(members)):
        own, amount = cells[members[index]], amounts[index]
        scale, steps_left = n_buckets / (weight + amount), _MOST_STEPS_A_ROW * len(total)
        for row in range(len(total)):
            scores[row] = direction * (total[row] + amount * own[row])
            place = scores[row] * scale + middle
            place = place if place > 0 else 0.0
            buckets[row] = np.int32(place if place < last else last)
        for bucket in range(n_buckets + 1):
            first[bucket], below[bucket], contested[bucket] = 0, 0.0, 0
        for row in commoner:
            contested[buckets[row]] = 1
        n_entries = uint64(0)
        for row in rarer:
            own_bucket = buckets[row]
            below[own_bucket] += weights[row]
            if not contested[own_bucket]:
                continue
            entry = uint64(first[own_bucket])
            while entry and entry_score[entry] != scores[row] and steps_left > 0:
                entry, steps_left = uint64(following[entry]), steps_left - 1
            if not entry:
                entry = n_entries = n_entries + uint64(1)
                entry_score[entry], entry_weight[entry] = scores[row], 0.0
                following[entry], first[own_bucket] = first[own_bucket], entry
            entry_weight[entry] += weights[row]
        running = 0.0
        for bucket in range(n_buckets):
            running, below[bucket] = running + below[bucket], running
        wrong = 0.0
        for row in commoner:
            beaten, entry = below[buckets[row]], uint64(first[buckets[row]])
            while entry and steps_left > 0:
                halves = (entry_score[entry] < scores[row]) + (entry_score[entry] <= scores[row])
                beaten += 0.5 * halves * entry_weight[entry]
                entry, steps_left = uint64(following[entry]), steps_left - 1
            wrong += weights[row] * beaten
        losses[index] = wrong if steps_left > 0 else np.nan
