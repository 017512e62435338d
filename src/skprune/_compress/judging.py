"""Compare a cut model with its reference, on rows that neither was fitted on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from skprune._base.typing import Array
from skprune.losses.smooth import Loss

# A rise in Brier score foretells one in error of about this much, with far less noise.
_ERROR_PER_BRIER, _BRIER_SHARE = 0.7, 0.75
_MOST_SHARPENING = 2.0
# A class weight must be this many standard errors from 1 to be believed at all.
_WEIGHT_Z_SCORE = 2.5


@dataclass(frozen=True)
class Verdict:
    """One size's loss above the reference's, and the standard error of that.

    `balanced` is the same with every class counting equally. `sharpness` multiplies the scores,
    about those of the mean, to calibrate them.
    """

    excess: float
    error: float
    balanced: float
    balanced_error: float
    sharpness: float


@dataclass(frozen=True, eq=False)
class Judge:
    """Held-out rows, with the reference's means. `imitates` says that these are the truth too."""

    loss: Loss
    truth: Array
    weights: Array
    reference: Array
    imitates: bool

    @property
    def baseline(self) -> Array:
        """The scores of a model with no trees."""
        return self.loss.scores(self._mean(self.truth).astype(np.float32))

    @property
    def original(self) -> float:
        """The reference's error or squared error."""
        loss = self._mistakes if self.loss.classifies else self._squares
        return float(self._mean(loss(self.reference)))

    @property
    def unexplained(self) -> float:
        """The reference's squared error, as a share of a constant's."""
        constant = self._squares(self._mean(self.truth)[None])
        return float(self._mean(self._squares(self.reference)) / (self._mean(constant) + 1e-12))

    def _mean(self, per_row: Array) -> Array:
        return np.einsum("i,i...->...", self.weights / self.weights.sum(), per_row)

    def _squares(self, mean: Array) -> Array:
        gaps = mean - self.truth
        return np.einsum("ij,ij->i", gaps, gaps) * (2 if self.loss.link == "sigmoid" else 1)

    def _mistakes(self, mean: Array) -> Array:
        chosen = self.loss.full(mean).argmax(axis=1)
        return 1 - self.loss.full(self.truth)[np.arange(len(chosen)), chosen]

    def calibrated(self, scores: Array) -> tuple[Array, float]:
        """The means after the sharpening that gives the least log loss, and that sharpening."""
        if not self.loss.classifies:
            return self.loss.mean(scores), 1.0
        baseline, sharpness = self.baseline, 1.0
        spread, pull = scores - baseline, 10 / len(scores)  # towards 1, where rows are few
        for _ in range(3):
            mean = self.loss.mean(baseline + sharpness * spread)
            slope = self._mean(np.einsum("ij,ij->i", mean - self.truth, spread))
            bend = self._mean(self.loss.curvature_along(mean, spread))
            sharpness -= float((slope + pull * (sharpness - 1)) / (bend + pull))
            sharpness = float(np.clip(sharpness, 1 / _MOST_SHARPENING, _MOST_SHARPENING))
        return self.loss.mean(baseline + sharpness * spread), sharpness

    def preference(self, first: Array, second: Array) -> float:
        """How clearly the second scores beat the first, in standard errors."""
        gains = self._squares(self.calibrated(first)[0]) - self._squares(self.calibrated(second)[0])
        gain, error = _mean_and_error(gains, self.weights)
        return gain / (error + 1e-12)

    def verdict(self, scores: Array) -> Verdict:
        mean, sharpness = self.calibrated(scores)
        rises = self._squares(mean) - self._squares(self.reference)
        if not self.loss.classifies:
            return Verdict(*_mean_and_error(rises, self.weights), 0.0, 0.0, sharpness)
        share = 0.0 if self.imitates else _BRIER_SHARE
        mistakes = self._mistakes(mean) - self._mistakes(self.reference)
        rises = share * _ERROR_PER_BRIER * rises + (1 - share) * mistakes
        labels = self.loss.full(self.truth).argmax(axis=1)
        totals = np.bincount(labels, self.weights)
        even = _mean_and_error(rises, self.weights / totals[labels], labels)
        return Verdict(*_mean_and_error(rises, self.weights), *even, sharpness)


def _mean_and_error(
    values: Array, weights: Array, strata: Array | None = None
) -> tuple[float, float]:
    shares = weights / weights.sum()
    strata = np.zeros(len(values), np.intp) if strata is None else strata
    means = np.bincount(strata, shares * values) / np.bincount(strata, shares).clip(1e-300)
    deviations = shares * (values - means[strata])
    return float((shares * values).sum()), float(np.sqrt((deviations**2).sum()))


def temperature(loss: Loss, scores: Array, truth: Array, weights: Array) -> float:
    """The factor on a classifier's scores that gives the least Brier score."""

    def brier(log_factor: float) -> float:
        gaps = loss.mean(scores * float(np.exp(log_factor))) - truth
        return float(np.einsum("i,ij,ij->", weights, gaps, gaps)) + 0.1 * log_factor**2 / reach**2

    # The scores of a forest that was compressed before are tiny, and need a large factor.
    used = loss.full(loss.mean(scores))
    reach = 1 + max(0.0, -np.log(float(np.ptp(used)) + 1e-9))
    bounds = -2.0, 1 + 1.5 * reach
    found = optimize.minimize_scalar(
        brier, bounds=bounds, method="bounded", options={"xatol": 0.03}
    )
    return float(np.exp(found.x))


def implied_class_weights(probabilities: Array, labels: Array, weights: Array) -> Array:
    """The class weights under which a model's probabilities are unbiased on unseen rows.

    A model without class weights gives as much probability to class b on the rows of class a as
    it does the other way round. Weights tilt that flow, whether they came from `class_weight`,
    `scale_pos_weight` or resampling, and the weights that level it again are theirs.
    """
    n_classes = probabilities.shape[1]
    own = np.eye(n_classes)[labels]
    flow = (own * weights[:, None]).T @ probabilities
    np.fill_diagonal(flow, 0)
    # Half a row's flow each way keeps classes that are never confused near even.
    flow += 0.5 * weights.mean() * (1 - np.eye(n_classes)) / (n_classes - 1)
    balance = flow.T - np.diag(flow.sum(axis=1))
    balance[-1] = 1
    logs = np.log(np.linalg.solve(balance, np.eye(n_classes)[-1]).clip(1e-300))

    counts = own.sum(axis=0)
    logs -= logs[counts.argmax()]
    variance = ((weights[:, None] * (probabilities - own)) ** 2).sum(axis=0) + weights.mean() ** 2
    variance /= flow.sum(axis=0) * flow.sum(axis=1)
    logs *= (1 - _WEIGHT_Z_SCORE**2 * variance / (logs**2 + 1e-12)).clip(0) ** 0.5
    # Neglect of a rare class is a fault of the model's, and not a wish of its owner's.
    return np.exp(np.where(2 * counts < counts.max(), logs.clip(0), logs) * (counts > 0))
