"""Find what the top-scoring rows gain after each flip, without sorting.

Flips in one direction put the cut at about the same score. So a band is kept around the cuts seen
so far, and only the rows that a flip could bring into it are ranked. A cut outside it widens it.
"""

import numpy as np

from skprune._base.jit import reduction_kernel, uint64
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._sums import SumScorer, read_shares
from skprune.objectives.base import REACH

# The band reaches this share of a member's say beyond the cuts seen.
_MARGIN = 1 / 32
_NARROWINGS, _FEW_ROWS = 4, 64


class TopRowsScorer(SumScorer):
    """Minus the lift of one class, in the rows of weight `quota` that score highest for it."""

    def __init__(self, pool: Pool, target: Target, column: int, quota: float) -> None:
        super().__init__(pool, read_shares(pool, column), 1.0)
        self.weights, self.quota = target.weights, quota
        self.gains = self.weights * (target.values == column)
        # On a fold with no positive, all subsets tie.
        self.scale = self.weights.sum() / (self.gains.sum() or 1) / quota

    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        found, room = np.empty(len(members)), len(total) + 1
        scratch = np.empty((2, 3, room)), np.empty(room, np.uint32)
        _flips(
            self.cells,
            self.weights,
            self.gains,
            self.quota,
            total,
            weight,
            members,
            amounts,
            *scratch,
            found,
        )
        return -self.scale * found


@reduction_kernel
def _take_top(
    scores: Array, weights: Array, gains: Array, quota: float, low: float, high: float, kept: Array
) -> tuple[float, float]:
    """Quickselect: the gain within `quota`, and the score at the cut.

    The first split is at a guess that the cut lies from `low` to `high`. `kept` is scratch.
    """
    found = 0.0
    while True:
        above = above_gain = reached = reached_gain = 0.0
        for row in range(len(scores)):
            score, weight, gain = scores[row], weights[row], gains[row]
            above += weight if score > high else 0.0
            above_gain += gain if score > high else 0.0
            reached += weight if score >= low else 0.0
            reached_gain += gain if score >= low else 0.0
        if quota <= above:
            low, high = np.nextafter(high, np.inf), np.inf
        elif quota > reached:
            found, quota = found + reached_gain, quota - reached
            low, high = -np.inf, np.nextafter(low, -np.inf)
        elif low < high:
            found, quota = found + above_gain, quota - above
        else:
            part = (quota - above) / (reached - above)
            return found + above_gain + part * (reached_gain - above_gain), low
        n_kept = uint64(0)
        for row in range(len(scores)):
            score = scores[row]
            if (score >= low) & (score <= high):
                kept[0, n_kept], kept[1, n_kept], kept[2, n_kept] = score, weights[row], gains[row]
                n_kept += uint64(1)
        if not n_kept:  # the rows fall short of the quota, if only by rounding
            return found, -np.inf
        scores, weights, gains = kept[0, :n_kept], kept[1, :n_kept], kept[2, :n_kept]
        first, middle, last = scores[0], scores[len(scores) // 2], scores[-1]
        low = high = max(min(first, middle), min(max(first, middle), last))


@reduction_kernel
def _narrowed(
    scores: Array, weights: Array, quota: float, low: float, high: float
) -> tuple[float, float]:
    """A closer guess at the cut, by interpolation. These passes vectorise, and splits do not."""
    start, end, reached, above = low, high, np.inf, 0.0
    for _ in range(_NARROWINGS if len(scores) > _FEW_ROWS else 0):
        from_start = past_end = 0.0
        for row in range(len(scores)):
            score, weight = scores[row], weights[row]
            from_start += weight if score >= start else 0.0
            past_end += weight if score > end else 0.0
        if past_end >= quota:
            low, reached = end, past_end
        elif from_start < quota:
            high, above = start, from_start
        else:
            low, high, reached, above = start, end, from_start, past_end
        if low == high:
            break
        middle = high - (high - low) * (quota - above) / (reached - above)
        start, end = max(middle - (high - low) / 16, low), min(middle + (high - low) / 16, high)
    return low, high


@reduction_kernel
def _list_near(
    total: Array, weights: Array, gains: Array, least: float, most: float, near: Array, out: Array
) -> tuple[int, float, float]:
    """List the rows from `least` to `most`. Returns their number, and the weight and gain above."""
    n_near, sure_weight, sure_gain = uint64(0), 0.0, 0.0
    for row in range(len(total)):
        is_sure, weight, gain = total[row] > most, weights[row], gains[row]
        sure_weight, sure_gain = sure_weight + weight * is_sure, sure_gain + gain * is_sure
        near[n_near], out[1, n_near], out[2, n_near] = row, weight, gain
        n_near += uint64((total[row] >= least) & ~is_sure)
    return n_near, sure_weight, sure_gain


@reduction_kernel
def _flips(
    cells: Array,
    weights: Array,
    gains: Array,
    quota: float,
    total: Array,
    weight: float,
    members: Array,
    amounts: Array,
    scratch: Array,
    near: Array,
    found: Array,
) -> None:
    kept, listed = scratch[0], scratch[1]
    for removes in (False, True):
        reach, low, high = 0.0, np.inf, -np.inf
        for amount in amounts:
            reach = max(reach, REACH * (-amount if removes else amount))
        n_near, sure_weight, sure_gain = uint64(0), quota, 0.0  # there is no band yet
        for index in range(len(members)):
            own, amount = cells[members[index]], amounts[index]
            if (amount < 0) != removes:
                continue
            if sure_weight < quota:
                scores, left = listed[0, :n_near], quota - sure_weight
                for position in range(n_near):
                    scores[position] = total[near[position]] + amount * own[near[position]]
                start, end = _narrowed(scores, listed[1], left, low, high)
                gain, cut = _take_top(scores, listed[1], listed[2], left, start, end, kept)
                found[index] = sure_gain + gain
                if low <= cut <= high:
                    continue
            # The cut is outside the band, so rank all the rows, and widen the band to hold it.
            scores = listed[0, : len(total)]
            for row in range(len(total)):
                scores[row] = total[row] + amount * own[row]
            start, end = (low - reach, high + reach) if low <= high else (0.0, weight + amount)
            for _ in range(2):
                start, end = _narrowed(scores, weights, quota, start, end)
            found[index], cut = _take_top(scores, weights, gains, quota, start, end, kept)
            if index + 1 < len(members):
                low, high = min(low, cut - _MARGIN * reach), max(high, cut + _MARGIN * reach)
                least, most = (low, high + reach) if removes else (low - reach, high)
                band = _list_near(total, weights, gains, least, most, near, listed)
                n_near, sure_weight, sure_gain = band
