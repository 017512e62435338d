"""The loss's gradient and curvature, row by row and summed by leaf."""

from typing import Any

import numpy as np

from skprune._base.jit import helper, kernel, reduction_kernel, uint64
from skprune._base.typing import Array
from skprune.losses.smooth import LOGISTIC, MULTINOMIAL, POISSON, SQUARED
from skprune.trees.student.lanes import LANES, load, repeat, store, total


@helper
def _one(kind: int, state: Any) -> tuple[Any, Any]:
    """The mean and the curvature of a single output."""
    one = np.float32(1)
    mean = state / (one + state) if kind == LOGISTIC else state
    return mean, one if kind == SQUARED else mean if kind == POISSON else mean * (one - mean)


@kernel
def fill_slopes(
    kind: int, state: Array, truth: Array, weights: Array, slopes: Array, sizes: Array
) -> None:
    """Each row's weighted gradient and then its curvature, and how much it has to teach."""
    width = state.shape[1]
    if width == 1:
        states, truths, out = state.reshape(-1), truth.reshape(-1), slopes.reshape(-1)
        for row in range(len(weights)):
            mean, bend = _one(kind, states[row])
            gap = mean - truths[row]
            out[2 * row], out[2 * row + 1] = weights[row] * gap, weights[row] * bend
            sizes[row] = weights[row] * abs(gap)
        return
    for row in range(len(weights)):
        at, odds, squares = row * width, repeat(0), repeat(0)
        for lane in range(0, width, LANES):
            odds = odds + load(state, at + lane)
        scale, weight = repeat(1 / total(odds) if kind == MULTINOMIAL else 1), repeat(weights[row])
        for lane in range(0, width, LANES):
            means = load(state, at + lane) * scale
            gaps = means - load(truth, at + lane)
            bends = means * (repeat(1) - means) if kind == MULTINOMIAL else repeat(1)
            store(slopes, 2 * at + lane, weight * gaps)
            store(slopes, 2 * at + width + lane, weight * bends)
            squares = squares + gaps * gaps
        sizes[row] = weights[row] * np.sqrt(total(squares))


@kernel
def sum_by_leaf(leaves: Array, slopes: Array, sums: Array) -> None:
    width = slopes.shape[1]
    if width == 2:
        for row in range(len(leaves)):
            sums[leaves[row], 0] += slopes[uint64(row), 0]
            sums[leaves[row], 1] += slopes[uint64(row), 1]
        return
    for row in range(len(leaves)):
        for lane in range(0, width, LANES):
            at = leaves[row] * width + lane
            store(sums, at, load(sums, at) + load(slopes, row * width + lane))


@kernel
def sample(sizes: Array, count: int, phase: float, picked: Array, scales: Array) -> int:
    """Pick at most about `count` rows, each with a chance in proportion to its size.

    Sums over the picked rows, times `scales`, are unbiased. It returns how many there are.
    """
    step, n_picked = np.float32(0), 0
    if len(sizes) > count:
        # Rows larger than the step are certain, and leave more picks for the rest.
        step = np.float32(1e30)
        for _ in range(3):
            step = _capped_sum(sizes, step) / count
    step = max(step, np.float32(1e-30))
    inverse, filled = np.float32(1) / step, np.float32(phase)
    for row in range(len(sizes)):
        chance = min(np.float32(1), sizes[row] * inverse)
        filled += chance
        picked[uint64(n_picked)], scales[uint64(n_picked)] = row, chance
        taken = filled >= 1
        n_picked += taken  # type: ignore[assignment]
        filled -= np.float32(taken)
    for index in range(n_picked):
        scales[index] = np.float32(1) / scales[index]
    return n_picked


@reduction_kernel
def _capped_sum(sizes: Array, cap: np.float32) -> np.float32:
    summed = np.float32(0)
    for row in range(len(sizes)):
        summed += min(sizes[row], cap)
    return summed
