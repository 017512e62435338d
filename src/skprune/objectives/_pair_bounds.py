"""Bound the weight of wrongly ranked pairs from a histogram, with no branch on any row.

Scores are laid on a grid. Each grid point has a slot, and so has each gap between two. Rows on one
point are tied, so only pairs that share a gap are in doubt. The grid's step is a power of two, so
the whole numbers that pure leaves add up to lie on its points.
"""

import numpy as np

from skprune._base.jit import helper, int32, kernel
from skprune._base.typing import Array

_MOST_POINTS = 2**15
# Many rows score exactly 0 or 1, and would queue for one slot. They take turns at this many.
_TURNS = 16


def pair_bounds(
    cells: Array,
    weights: Array,
    is_positive: Array,
    total: Array,
    weight: float,
    members: Array,
    amounts: Array,
) -> Array:
    """The least and the most that each flip ranks wrongly, of shape (2, flips)."""
    n_points = 1 + min(len(total) // 3, _MOST_POINTS)
    scales = np.exp2(np.floor(np.log2(n_points / (weight + amounts))))
    bounds = np.empty((2, len(members)))
    scratch = np.empty(len(total), np.uint32), np.zeros(4 * (n_points + 2 + _TURNS))
    rows = cells, weights, is_positive.view(np.uint8), total
    _bounds(*rows, weight, members, amounts, scales, n_points, *scratch, bounds)
    return bounds


@helper
def _slot(place: float, n_points: int) -> int:
    """A negative row's slot. A positive row has the next."""
    place = place if place > -0.5 else -0.5
    place = place if place < n_points + 0.5 else n_points + 0.5
    return 2 * int32(np.floor(place) + np.ceil(place)) + 2


@kernel
def _bounds(
    cells: Array,
    weights: Array,
    is_positive: Array,
    total: Array,
    weight: float,
    members: Array,
    amounts: Array,
    scales: Array,
    n_points: int,
    slots: Array,
    table: Array,
    bounds: Array,
) -> None:
    at_zero = 4 * (n_points + 2)
    at_top = at_zero + 2 * _TURNS
    for index in range(len(members)):
        own, amount, scale = cells[members[index]], amounts[index], scales[index]
        top = weight + amount
        for row in range(len(total)):
            score = total[row] + amount * own[row]
            slot, turn = _slot(score * scale, n_points), 2 * (row & (_TURNS - 1))
            slot = at_zero + turn if score == 0 else slot
            slots[row] = (at_top + turn if score == top else slot) + is_positive[row]
        for row in range(len(total)):
            table[slots[row]] += weights[row]
        for start, score in ((at_zero, 0.0), (at_top, top)):
            for turn in range(2 * _TURNS):
                table[_slot(score * scale, n_points) + turn % 2] += table[start + turn]
                table[start + turn] = 0.0
        below = wrong = doubt = 0.0
        for point in range(n_points + 2):
            gap_negative, gap_positive = table[4 * point], table[4 * point + 1]
            negative, positive = table[4 * point + 2], table[4 * point + 3]
            wrong += gap_negative * below + negative * (below + gap_positive + positive / 2)
            doubt += gap_negative * gap_positive
            below += gap_positive + positive
            for slot in range(4):
                table[4 * point + slot] = 0.0
        bounds[0, index], bounds[1, index] = wrong, wrong + doubt
