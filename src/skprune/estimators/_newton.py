"""Solve a weighted hinge-loss SVM by Newton steps, whose number does not grow with the rows.

The hinge's corner is rounded over a band of margins. A row's multiplier is then
``bound * clip(centre + slack / width, 0, 1)``, where slack is one minus its margin, and only the
rows within the band have curvature. Moving `centre` to the multipliers that were found, as an
augmented Lagrangian does, leads to the unrounded solution.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from skprune._base.jit import reduction_kernel
from skprune._base.typing import Array

# A wide band is easy to solve, and leads the way to a narrower one.
_FIRST_WIDTH, _NARROWING, _WIDTH, _LEAST_WIDTH = 4.0, 0.4, 0.1, 1e-5
# A tall table starts from the solution of some of its rows.
_THINNING, _LEAST_SAMPLE, _ROWS_PER_FEATURE = 7, 1000, 20
# Keeps the Hessian invertible where huge, equal columns drown the penalty in rounding.
_JITTER = 1e-13
# Where no row has curvature, a direction can be too long by as many halvings as this.
_MOST_TRIALS = 400


def minimise(
    X: Any, signs: Array, bounds: Array, penalty: Array, tol: float, max_steps: int
) -> tuple[Array, int]:
    """The w that minimises ``w'Pw / 2 + sum(bounds * hinge(signs * Xw))``, and the steps taken.

    It stops by the dual solver's rule: the projected gradients span at most `tol`.
    """
    weights, width = np.zeros(len(penalty)), _FIRST_WIDTH
    if len(signs) > _THINNING * max(_LEAST_SAMPLE, _ROWS_PER_FEATURE * len(penalty)):
        some = np.s_[::_THINNING]
        weights, _ = minimise(X[some], signs[some], _THINNING * bounds[some], penalty, 1, max_steps)
        width = _WIDTH / _NARROWING
    slack, centre, pulls = 1 - signs * (X @ weights), np.full(len(signs), 0.5), signs * bounds
    for step in range(1, max_steps + 1):
        shares = centre + slack / width
        band = np.flatnonzero((shares > 0) & (shares < 1))
        gradient = penalty @ weights - (pulls * shares.clip(0, 1)) @ X
        direction = _solve(penalty + _products(X[band], bounds[band] / width), -gradient)
        change, bend = signs * (X @ direction), penalty @ direction
        length = _line_search(shares, change, bounds, width, weights @ bend, direction @ bend)
        weights += length * direction
        slack -= length * change
        if width > _WIDTH:
            width = max(width * _NARROWING, _WIDTH)
        elif max(length, 1) * np.abs(change).max() <= 0.1 * min(width, max(tol, 1e-12)):
            centre = (centre + slack / width).clip(0, 1)
            if slack[centre < 1].max(initial=0) - slack[centre > 0].min(initial=0) <= tol:
                return weights, step
            width = max(width * _NARROWING, _LEAST_WIDTH)
    return weights, max_steps


def _products(X: Any, weights: Array) -> Array:
    scaled = X * np.sqrt(weights)[:, None]
    products = scaled.T @ scaled
    return products.toarray() if sparse.issparse(products) else products


def _solve(hessian: Array, pull: Array) -> Array:
    hessian.flat[:: len(pull) + 1] *= 1 + _JITTER * len(pull)
    return lapack.dposv(hessian, pull, overwrite_a=True)[1]


@reduction_kernel
def _line_search(
    shares: Array, change: Array, bounds: Array, width: float, start: float, bend: float
) -> float:
    """The root of the loss's slope along a direction, by Newton's method within a bracket."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(_MOST_TRIALS):
        slope, curvature, rate = start + length * bend, bend, length / width
        for row in range(len(shares)):
            share, pull = shares[row] - rate * change[row], bounds[row] * change[row]
            slope -= pull * min(max(share, 0.0), 1.0)
            curvature += pull * change[row] * (1 / width) * ((share > 0) & (share < 1))
        if slope == 0:
            return length
        low, high = (length, high) if slope < 0 else (low, length)
        guess = length - slope / curvature
        if abs(guess - length) <= 1e-3 * length:
            return guess
        length = guess if low < guess < high else (low + high) / 2
    return low
