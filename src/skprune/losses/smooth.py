"""The losses that trees are fitted on, apart from the link that turns scores into predictions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skprune._base.typing import Array

#: Kernels tell the losses apart by these.
SQUARED, POISSON, LOGISTIC, MULTINOMIAL = range(4)

# Past this a probability is 0 or 1 in float32, and an exponent is still finite.
_MOST_SCORE = 30
_LEAST_MEAN = 1e-7


@dataclass(frozen=True)
class Loss:
    """A loss whose gradient in the score is the mean less the truth.

    Scores and means are tables whose first `n_outputs` columns are used; any others are padding.
    Two classes have one output, the second class's.
    """

    kind: int
    n_outputs: int = 1

    @property
    def classifies(self) -> bool:
        return self.kind in (LOGISTIC, MULTINOMIAL)

    def state(self, scores: Array) -> Array:
        """What a leaf's own state adds to, or unless the loss is squared, multiplies."""
        if self.kind == SQUARED:
            return scores.copy()
        odds = np.exp(scores.clip(-_MOST_SCORE, _MOST_SCORE))
        odds[..., self.n_outputs :] = 0
        return odds

    def mean(self, scores: Array) -> Array:
        """The probabilities or values that scores stand for."""
        state = self.state(scores)
        if self.kind == MULTINOMIAL:
            return state / np.einsum("...j->...", state)[..., None]
        return state / (1 + state) if self.kind == LOGISTIC else state

    def scores(self, mean: Array) -> Array:
        """The inverse of `mean`."""
        if self.kind == SQUARED:
            return mean
        logs = np.log(np.maximum(mean, _LEAST_MEAN))
        if self.kind == LOGISTIC:
            return logs - np.log(np.maximum(1 - mean, _LEAST_MEAN))
        if self.kind == MULTINOMIAL:
            logs -= logs[..., : self.n_outputs].mean(axis=-1, keepdims=True)
        logs[..., self.n_outputs :] = 0
        return logs

    def value(self, scores: Array, truth: Array) -> Array:
        """Each row's loss, up to a term that does not depend on the scores."""
        if self.kind == SQUARED:
            return np.einsum("ij,ij->i", scores - truth, scores - truth) / 2
        totals = np.einsum("ij->i", self.state(scores))
        if self.kind != POISSON:
            totals = np.log(totals + (self.kind == LOGISTIC))
        return totals - np.einsum("ij,ij->i", scores.clip(None, _MOST_SCORE), truth)

    def full(self, mean: Array) -> Array:
        """A mean with no padding, and with a column for every class."""
        return np.hstack([1 - mean, mean]) if self.kind == LOGISTIC else mean[:, : self.n_outputs]
