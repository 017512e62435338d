"""The arithmetic that turns summed leaves into probabilities or values."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from skprune._base.typing import Array

#: What scikit-learn's temperature scaling adds to a probability before it takes the logarithm.
LOG_GUARD = 1e-12

Operation = Literal[
    "affine",
    "complement",
    "exp",
    "interpolate",
    "linear",
    "log",
    "logistic",
    "logistic32",
    "normalise",
    "polynomial",
    "softmax",
    "softmax32",
    "vote",
]


@dataclass(frozen=True, eq=False)
class Step:
    """One operation on a row's scores.

    ``affine`` gives ``scale * score + shift`` by column, from `constants` ``(scale, shift)``.
    ``linear`` gives ``scores @ matrix + shift``, from ``(matrix, shift)``.
    ``polynomial`` has one array of coefficients for all columns, highest power first.
    ``interpolate`` has one array of shape (2, knots) for each column, and is flat past the ends.
    ``complement`` turns ``[p]`` into ``[1 - p, p]``. ``log`` adds `LOG_GUARD` first.
    ``logistic32`` and ``softmax32`` round to float32 wherever XGBoost does.
    ``normalise`` makes a row of zeros uniform.
    ``vote`` gives 1 to the first highest score and 0 to the others.
    """

    operation: Operation
    constants: tuple[Array, ...] = ()

    @property
    def is_exacting(self) -> bool:
        """Whether it can magnify the rounding of float32 beyond any bound."""
        return self.operation in ("interpolate", "log", "logistic32", "softmax32")

    def width_after(self, width: int) -> int:
        if self.operation == "linear":
            return len(self.constants[1])
        return 2 if self.operation == "complement" else width

    def apply(self, scores: Array) -> Array:
        match self.operation:
            case "affine":
                return self.constants[0] * scores + self.constants[1]
            case "complement":
                return np.hstack([1 - scores, scores])
            case "exp":
                return np.exp(scores)
            case "interpolate":
                pairs = zip(scores.T, self.constants, strict=True)
                return np.column_stack([np.interp(column, *knots) for column, knots in pairs])
            case "linear":
                return scores @ self.constants[0] + self.constants[1]
            case "log":
                return np.log(np.maximum(scores, 0) + LOG_GUARD)
            case "logistic":
                return special.expit(scores)
            case "logistic32":
                return _single(1 / _single(1 + _single(np.exp(np.minimum(-scores, 88)))))
            case "normalise":
                scores = np.where(scores.any(axis=1, keepdims=True), scores, 1)
                return scores / scores.sum(axis=1, keepdims=True)
            case "polynomial":
                return np.polyval(self.constants[0], scores)
            case "softmax":
                return special.softmax(scores, axis=1)
            case "softmax32":
                odds = _single(np.exp(_single(scores - scores.max(axis=1, keepdims=True))))
                return _single(odds / _single(odds.sum(axis=1, keepdims=True)))
            case "vote":
                return np.eye(scores.shape[1])[scores.argmax(axis=1)]


def _single(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)


def affine(scale: Array | float, shift: Array | float, width: int) -> Step:
    return Step("affine", (np.full(width, scale, np.float64), np.full(width, shift, np.float64)))


def linear(matrix: Array, shift: Array | float = 0.0) -> Step:
    return Step("linear", (matrix.astype(np.float64), np.full(matrix.shape[1], shift, np.float64)))


def apply_steps(steps: Iterable[Step], scores: Array) -> Array:
    for step in steps:
        scores = step.apply(scores)
    return scores


def width_after(steps: Iterable[Step], width: int) -> int:
    for step in steps:
        width = step.width_after(width)
    return width
