"""The semidefinite relaxation of: minimise x'Gx over masks x of k members.

With v = (1, 2x - 1), x'Gx is v'Cv and the size is the sum of v_0 v_j. Putting a matrix V in the
place of vv' gives

    minimise <C, V>  where  diag(V) = 1,  sum_j V_0j = 2k - n,  V is positive semidefinite,

whose dual is to maximise b'y while Z = C - A*(y) is positive semidefinite. Both are solved at once
by the interior-point method of Helmberg, Rendl, Vanderbei and Wolkowicz (1996). Every iterate's Z
has a Cholesky factor, so b'y is a valid lower bound however early the method stops.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigvalsh, lapack

from skprune._base.typing import Array

_TOLERANCE = 1e-5
_MOST_ITERATIONS = 100
_STEPS = 0.8 ** np.array([0, 1, 2, 3, 5, 7, 10, 14, 20, 30, 45])


class Relaxation:
    """The relaxation for one G, to be solved for any size from 1 to n - 1."""

    def __init__(self, matrix: Array) -> None:
        sums = matrix.sum(axis=0)
        self.cost = np.block([[sums.sum(), sums], [sums[:, None], matrix]]) / 4
        self.scale = float(np.abs(matrix).max()) or 1.0
        lowest = eigvalsh(matrix, subset_by_index=(0, 0))[0]
        self.ridge = (max(-2 * lowest, 0) + self.scale / 10) / 4

    def solve(self, size: int, stop: Callable[[], bool]) -> tuple[float, Array]:
        """A lower bound on x'Gx, and a factor R of the relaxed solution V = RR'."""
        n = len(self.cost) - 1
        goals = np.append(np.ones(n + 1), 2 * size - n)
        primal, prices = self._start(goals[-1] / n)
        dual = self.cost - _spread(prices)
        factor, dual_factor = np.linalg.cholesky(primal), np.linalg.cholesky(dual)
        centring = 0.3
        for _ in range(_MOST_ITERATIONS):
            gap = float(np.vdot(primal, dual))
            if gap < _TOLERANCE * max(abs(goals @ prices), 1e-3 * self.scale) or stop():
                break
            direction = _newton(primal, dual_factor, goals, centring * gap / (n + 1))
            if direction is None:
                break
            forward, primal, factor = _advance(primal, factor, direction[0])
            back, dual, dual_factor = _advance(dual, dual_factor, -_spread(direction[1]))
            prices = prices + back * direction[1]
            if not (forward or back):
                break
            centring = max(0.05, 0.5 * (1 - min(forward, back)))
        return float(goals @ prices), factor

    def _start(self, mean: float) -> tuple[Array, Array]:
        """A strictly feasible V, that of independent members, and a y to match."""
        n = len(self.cost) - 1
        means = np.append(1, np.full(n, mean))
        primal = np.outer(means, means)
        np.fill_diagonal(primal, 1)
        edge = self.cost[0, 1:]
        curvature = self.cost[1:, 1:] + self.ridge * np.eye(n)
        by_edge, by_ones = np.linalg.solve(curvature, np.column_stack([edge, np.ones(n)])).T
        pull = (mean * n + by_edge.sum()) / by_ones.sum()
        corner = self.cost[0, 0] - (edge - pull) @ (by_edge - pull * by_ones) - self.ridge
        return primal, np.concatenate([[corner], np.full(n, -self.ridge), [2 * pull]])


def _measure(matrix: Array) -> Array:
    """A(V): the diagonal, and then the sum of V_0j."""
    return np.append(matrix.diagonal(), (matrix[0, 1:].sum() + matrix[1:, 0].sum()) / 2)


def _spread(prices: Array) -> Array:
    """A*(y), the adjoint of `_measure`."""
    matrix = np.diag(prices[:-1])
    matrix[0, 1:] = matrix[1:, 0] = prices[-1] / 2
    return matrix


def _newton(
    primal: Array, dual_factor: Array, goals: Array, barrier: float
) -> tuple[Array, Array] | None:
    """Steps in V and y towards ZV = barrier * I, or None once rounding leaves no way forward."""
    inverse = lapack.dpotri(dual_factor, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    # inverse @ (the size constraint's matrix) @ primal, which has rank two.
    left = np.column_stack([inverse[0], inverse[1:].sum(axis=0) / 2])
    sized = left @ np.vstack([primal[1:].sum(axis=0) / 2, primal[0]])
    system = np.empty((len(goals), len(goals)))
    np.multiply(inverse, primal, out=system[:-1, :-1])
    system[-1] = system[:, -1] = _measure(sized)
    _, change, failed = lapack.dposv(system.T, goals - barrier * _measure(inverse), lower=True)
    if failed:
        return None
    step = (inverse * change[:-1]) @ primal + change[-1] * sized
    return (step + step.T) / 2 + barrier * inverse - primal, change


def _advance(matrix: Array, factor: Array, step: Array) -> tuple[float, Array, Array]:
    """Go as far along `step` as stays well inside the cone: the length, matrix and its factor."""
    for length in _STEPS:
        if not lapack.dpotrf((matrix + 1.1 * length * step).T, lower=True, overwrite_a=True)[1]:
            moved = matrix + length * step
            moved_factor, failed = lapack.dpotrf(moved.T, lower=True)
            if not failed:
                return float(length), moved, moved_factor
    return 0.0, matrix, factor
