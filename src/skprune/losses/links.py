"""From summed scores to probabilities or values.

A booster's front is judged by linking hundreds of sums, so the exponential is one that vectorises.
"""

from math import factorial, log
from typing import Literal

import numpy as np

from skprune._base.jit import helper, int32, int64, reduction_kernel
from skprune._base.typing import Array

Link = Literal["identity", "sigmoid", "softmax", "exp"]

_SERIES = tuple(1 / factorial(power) for power in range(12, -1, -1))
_LOG_2, _MOST_EXPONENT = log(2), 700.0


def apply_link(link: Link, raw: Array) -> Array:
    """Probabilities (rows, classes) or values (rows,), from scores of shape (rows, outputs).

    Several targets or labels keep a column each.
    """
    if link == "sigmoid" and raw.shape[1] > 1:
        return apply_link(link, raw.reshape(-1, 1))[:, 1].reshape(raw.shape)
    if link == "sigmoid":
        shares = np.empty((2, len(raw)))
        _sigmoid(np.ascontiguousarray(raw[:, 0], np.float64), shares[0], shares[1])
        return shares.T
    if link == "softmax":
        shares = np.array(raw.T, np.float64, order="C")
        _softmax(shares, np.empty(len(raw)))
        return shares.T
    linked = np.exp(raw) if link == "exp" else raw
    return linked[:, 0] if raw.shape[1] == 1 else linked


@helper
def _exp(value: float) -> float:
    """To 13 digits or more, within e^-700 and e^700."""
    value = -_MOST_EXPONENT if value < -_MOST_EXPONENT else value
    value = _MOST_EXPONENT if value > _MOST_EXPONENT else value
    twos = np.rint(value * (1 / _LOG_2))
    rest, series = value - twos * _LOG_2, 0.0
    for coefficient in _SERIES:
        series = series * rest + coefficient
    return series * int64((int32(twos if twos == twos else 0) + 1023) << 52).view(np.float64)


@reduction_kernel
def _sigmoid(scores: Array, negative: Array, positive: Array) -> None:
    for row in range(len(scores)):
        share = 1 / (1 + _exp(-scores[row]))
        negative[row], positive[row] = 1 - share, share


@reduction_kernel
def _softmax(by_class: Array, scale: Array) -> None:
    n_classes, n_rows = by_class.shape
    for row in range(n_rows):
        scale[row] = by_class[0, row]
    for label in range(1, n_classes):
        for row in range(n_rows):
            scale[row] = by_class[label, row] if by_class[label, row] > scale[row] else scale[row]
    for label in range(n_classes):
        for row in range(n_rows):
            by_class[label, row] = _exp(by_class[label, row] - scale[row])
    for row in range(n_rows):
        scale[row] = 0.0
    for label in range(n_classes):
        for row in range(n_rows):
            scale[row] += by_class[label, row]
    for label in range(n_classes):
        for row in range(n_rows):
            by_class[label, row] /= scale[row]
