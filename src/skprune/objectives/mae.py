"""Mean absolute error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skprune._base.jit import int16, int32, kernel, reduction_kernel
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._sums import SumCursor, SumScorer, check_room
from skprune.objectives.base import Cursor, Objective, Scorer

# Two rounded numbers of at most this size add up within 16 bits, and 2^16 such sums within 32.
_LEVELS, _RUN = 2**14 - 1, 2**16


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

    minds_dust = False

    def __init__(self, pool: Pool, target: Target) -> None:
        check_room(pool, 10)
        residuals = pool.loaded().read() - target.values
        residuals *= target.weights / target.weights.sum()
        super().__init__(pool, residuals, 0.1)
        self.magnitudes = np.maximum(residuals.max(axis=1), -residuals.min(axis=1)) * self.say

    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        sums = np.empty(len(members))
        _absolute_sums(self.cells, total, members, amounts, sums)
        return sums / (weight + amounts)

    @cached_property
    def rounded(self) -> tuple[Array, float]:
        """Each member's say times its cells, in 16 bits; and the unit that they count."""
        unit, rounded = max(self.heaviest / _LEVELS, 1e-300), np.empty(self.cells.shape, np.int16)
        for own, cells, say in zip(rounded, self.cells, self.say, strict=True):
            own[:] = np.rint(cells * (say / unit))
        return rounded, unit

    def cursor(self, counts: Array) -> Cursor:
        return _ScreeningCursor(self, counts)


class _ScreeningCursor(SumCursor):
    """Scores a walk's flips in 16 bits, and then exactly those that rounding leaves in doubt."""

    scorer: _AbsoluteScorer

    def peek_best(self, members: Array, steps: Array, bias: Array) -> Array:
        if self.is_delicate:
            return self.peek(members, steps)
        scorer, losses = self.scorer, np.empty(len(members))
        (rounded, unit), near = scorer.rounded, np.empty(len(self.total), np.int16)
        state = scorer.say, self.total, self.weight, near
        _screen(scorer.cells, rounded, unit, *state, members, steps, bias, losses)
        return losses


@reduction_kernel
def _absolute_sum(total: Array, amount: float, own: Array) -> float:
    running = 0.0
    for row in range(len(total)):
        running += abs(total[row] + amount * own[row])
    return running


@kernel
def _absolute_sums(cells: Array, total: Array, members: Array, amounts: Array, sums: Array) -> None:
    for index in range(len(members)):
        sums[index] = _absolute_sum(total, amounts[index], cells[members[index]])


@reduction_kernel
def _screen(
    cells: Array,
    rounded: Array,
    unit: float,
    say: Array,
    total: Array,
    weight: float,
    near: Array,
    members: Array,
    steps: Array,
    bias: Array,
    losses: Array,
) -> None:
    # No member can change the sign of a sum beyond `_LEVELS`, so the excess is a constant.
    # Rounding moves a row by at most half a unit in the sum, and half in the member.
    excess, doubt, ceiling = 0.0, 1.01 * len(total), np.inf
    for row in range(len(total)):
        level = total[row] * (1 / unit)
        held = level if level < _LEVELS else _LEVELS
        held = held if held > -_LEVELS else -_LEVELS
        excess += abs(level - held)
        near[row] = int32(np.rint(held))
    for index in range(len(members)):
        member, step, units = members[index], int16(steps[index]), excess
        for start in range(0, len(near), _RUN):
            sums, own, running = near[start : start + _RUN], rounded[member, start:], int32(0)
            for row in range(len(sums)):
                running = int32(running + abs(int16(sums[row] + step * own[row])))
            units += running
        scale = unit / (weight + step * say[member])
        losses[index] = (units - doubt) * scale + bias[member]
        ceiling = min(ceiling, (units + doubt) * scale + bias[member])
    for index in range(len(members)):
        amount = steps[index] * say[members[index]]
        if losses[index] > ceiling:
            losses[index] = np.inf
        else:
            losses[index] = _absolute_sum(total, amount, cells[members[index]]) / (weight + amount)
