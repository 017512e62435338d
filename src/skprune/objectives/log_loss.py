"""Log loss, from the true class's probability alone, with one logarithm for sixteen rows."""

from dataclasses import dataclass

import numpy as np

from skprune._base.jit import helper, reduction_kernel
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._sums import SumScorer, read_shares
from skprune.objectives.base import Objective, Scorer

_FLOOR = float(np.finfo(np.float64).eps)
# A product of 16 probabilities of at least the floor cannot underflow.
_DEPTHS = (16, 4, 1)
_ROOT_HALF_BITS = int(np.sqrt(np.float64(0.5)).view(np.int64))


@dataclass(frozen=True)
class LogLoss(Objective):
    """Minus the mean logarithm of the true class's probability or share of the vote.

    As in scikit-learn, a probability of 0 counts as 2.2e-16, so that such a row costs 36.
    """

    name = "log_loss"
    tasks = ("classification",)
    row_wise = True

    def loss(self, target: Target, combined: Array) -> float:
        true = combined[np.arange(len(target)), target.values].astype(np.float64)
        return target.mean(-np.log(np.maximum(true, _FLOOR)))

    def bind(self, pool: Pool, target: Target) -> Scorer:
        if pool.kind == "scores":
            return super().bind(pool, target)
        return _LogLossScorer(pool, target)


class _LogLossScorer(SumScorer):
    """Rows of equal weight are stacked in lanes, whose probabilities are multiplied."""

    def __init__(self, pool: Pool, target: Target) -> None:
        rows, self.lane_weights = _lanes(target.weights / target.weights.sum())
        cells = read_shares(pool, target.values).take(rows, axis=1)
        cells[:, rows < 0] = 1
        super().__init__(pool, cells, 0.3 + 1.5 * len(self.lane_weights) / len(rows))

    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        losses, products = np.empty(len(members)), np.empty(len(self.lane_weights))
        _flips(self.cells, self.lane_weights, total, weight, members, amounts, products, losses)
        return losses


def _lanes(weights: Array) -> tuple[Array, Array]:
    """Row indices of shape (depth, lanes), flattened and padded with -1; and the lanes' weights."""
    levels, counts = np.unique(weights, return_counts=True)
    depth = next(depth for depth in _DEPTHS if (-counts % depth).sum() <= len(weights) / 2)
    padding = -counts % depth
    slots = np.arange(len(weights)) + np.repeat(padding.cumsum() - padding, counts)
    rows = np.full(len(weights) + padding.sum(), -1)
    rows[slots] = np.argsort(weights, kind="stable")
    return rows.reshape(-1, depth).T.ravel(), np.repeat(levels, (counts + padding) // depth)


@helper
def _log(value: float) -> float:
    """The logarithm of a normal number to 15 digits, in a form that vectorises as libm's won't."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = 1 / 11 + square * (1 / 13 + square * (1 / 15 + square / 17))
    series = 1 / 3 + square * (1 / 5 + square * (1 / 7 + square * (1 / 9 + square * series)))
    return 2 * ratio * (1 + square * series) + np.int32(exponent) * np.log(2.0)


@reduction_kernel
def _flips(
    cells: Array,
    lane_weights: Array,
    total: Array,
    weight: float,
    members: Array,
    amounts: Array,
    products: Array,
    losses: Array,
) -> None:
    n_lanes = len(lane_weights)
    for index in range(len(members)):
        amount, scale = amounts[index], 1 / (weight + amounts[index])
        for lane in range(n_lanes):
            products[lane] = 1.0
        for start in range(0, len(total), n_lanes):
            own, sums = cells[members[index], start : start + n_lanes], total[start:]
            for lane in range(n_lanes):
                share = (sums[lane] + amount * own[lane]) * scale
                products[lane] *= share if share > _FLOOR else _FLOOR
        loss = 0.0
        for lane in range(n_lanes):
            loss -= lane_weights[lane] * _log(products[lane])
        losses[index] = max(loss, 0.0)
