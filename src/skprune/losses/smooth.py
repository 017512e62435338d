"""The loss that goes with each link: squared error, log loss or Poisson deviance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skprune._base.typing import Array
from skprune.losses.links import Link
from skprune.trees._passes import padded

# Past this a probability is 0 or 1 in float32, and an exponent is still finite.
_MOST_SCORE = 30
_LEAST_MEAN = 1e-7


@dataclass(frozen=True)
class Loss:
    """Scores and means are float32 tables of `columns` columns, of which `n_outputs` are used.

    Two classes have one output, the second class's. For each of these losses, the gradient in
    the score is the mean less the truth.
    """

    link: Link
    n_outputs: int

    @property
    def columns(self) -> int:
        return padded(self.n_outputs)

    @property
    def classifies(self) -> bool:
        return self.link in ("sigmoid", "softmax")

    def mean(self, scores: Array) -> Array:
        """The probabilities or values that scores stand for."""
        if self.link == "identity":
            return scores
        if self.link != "softmax":
            odds = np.exp(scores.clip(-_MOST_SCORE, _MOST_SCORE))
            return odds if self.link == "exp" else odds / (1 + odds)
        # Outputs by rows, as NumPy is slow along a short last axis.
        odds = scores[:, : self.n_outputs].T.copy()
        odds = np.exp(np.maximum(odds - odds.max(axis=0), -_MOST_SCORE))
        mean = np.zeros_like(scores)
        mean[:, : self.n_outputs] = (odds / odds.sum(axis=0)).T
        return mean

    def scores(self, mean: Array) -> Array:
        """The inverse of `mean`."""
        if self.link == "identity":
            return mean
        logs = np.log(np.maximum(mean, _LEAST_MEAN))
        logs[..., self.n_outputs :] = 0
        return logs - np.log(np.maximum(1 - mean, _LEAST_MEAN)) if self.link == "sigmoid" else logs

    def curvature(self, mean: Array) -> Array:
        """Each output's own second derivative."""
        if self.link == "identity":
            return np.ones_like(mean)
        return mean if self.link == "exp" else mean * (1 - mean)

    def curvature_along(self, mean: Array, direction: Array) -> Array:
        """Each row's second derivative, as its scores move in one direction."""
        if self.link != "softmax":
            return (self.curvature(mean) * direction**2)[:, 0]
        moved = mean * direction
        return np.einsum("ij,ij->i", moved, direction) - np.einsum("ij->i", moved) ** 2

    def full(self, mean: Array) -> Array:
        """A mean with no padding, and with a column for every class."""
        return np.hstack([1 - mean, mean]) if self.link == "sigmoid" else mean[:, : self.n_outputs]


def as_padded(values: Array) -> Array:
    """A float32 copy, with zero columns added for the kernels."""
    table = np.zeros((len(values), padded(values.shape[1])), np.float32)
    table[:, : values.shape[1]] = values
    return table
