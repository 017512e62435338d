"""Compare a student's output with the model's, on rows that neither was fitted to."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.trials import Trials
from skprune.data.dataset import Data
from skprune.data.target import Target
from skprune.objectives import Objective
from skprune.objectives.baseline import Baseline
from skprune.sizing.held_out import HeldOut
from skprune.sizing.safeguards import Safeguards, strain, tilted

# How many labels are drawn for each row, where the model's probabilities stand in for the truth.
_DRAWS = 4
# Shares of a vote are flatter than the chances that they stand for.
_VOTE_POWER = 2


class Score(NamedTuple):
    """One student's loss above the model's, with its standard error, and the safeguards' strain.

    Where the loss is the share of decisions changed, `regret` is the error that those would add
    if the model's probabilities were right. Otherwise it is the excess again.
    """

    excess: float
    error: float
    strain: float
    regret: float


class Evaluator:
    """Held-out rows, with the model's output as `X`, and the measure that `tolerance` is in.

    Attributes
    ----------
    blank : HeldOut
        What the estimate is of, with no candidates yet.
    """

    def __init__(
        self,
        rows: Data,
        trials: Trials,
        given: Data,
        objective: Objective | None,
        threshold: float | None,
    ) -> None:
        """`given` are the caller's rows. `objective` is theirs, or the model's own loss."""
        self._original = rows.X
        self.classifies = rows.classes is not None
        self._votes = trials.folds[0].source.votes
        self._by_twins = trials.noise is not None and trials.folds[0].split is not None
        self._y = rows.y if trials.labelled else None
        self._threshold, self._guards = threshold, None
        if rows.X.ndim == 1 or self.classifies:
            self._guards = Safeguards(rows.X, self._y, rows.weights, threshold=threshold)
        self._baseline = None if objective is None else _baseline(objective, rows, trials)
        self._counts_changes = self.classifies and given.y is None
        self._decided = tilted(rows.X, threshold)
        self._weights = trials.weighted(rows).weights
        if self._y is not None and self.classifies:
            if threshold is not None:  # an error costs most on the side that it favours
                self._weights = (
                    self._weights * np.clip([threshold, 1 - threshold], 1e-6, 1)[self._y]
                )
            self._squares = self._calibrated_squares(self._decided)
        self.blank = replace(self._describe(objective, trials), n_rows=len(given))

    @property
    def labelled(self) -> bool:
        return self._y is not None

    def negligible(self, regret: float) -> float:
        """A gain that is not worth more nodes."""
        usual = self.blank.allowance(None)
        return usual / 10 if self.labelled else max(usual / 3, regret / 10)

    def _describe(self, objective: Objective | None, trials: Trials) -> HeldOut:
        def held_out(metric: str, level: float, relative: bool, **more: float) -> HeldOut:
            return HeldOut(metric, level, np.empty(0), np.empty(0), relative, **more)  # type: ignore[arg-type]

        if objective is not None and self._baseline is not None:
            return held_out(objective.name, self._baseline.loss, self._baseline.relative)
        if self._y is not None and self.classifies:
            weighted = trials.class_weights is not None or self._threshold is not None
            wrong = self._mean(self._decided.argmax(axis=1) != self._y)
            return held_out("weighted_error" if weighted else "error", wrong, False)
        if self._y is not None:
            return held_out("mse", self._mean((self._original - self._y) ** 2), True)
        if self.classifies:
            return held_out("changed" if self._counts_changes else "drift", 0.0, False)
        real = trials.held
        if real.y is None:
            basis = float(np.mean(self._original.var(axis=0)))
            return held_out("drift", 0.0, True, basis=basis, default=settings.DEFAULT_DRIFT)
        # On training rows this is too low, which only makes the tolerance stricter.
        basis = max(
            float(np.var(real.X - real.y)), settings.DEFAULT_DRIFT * 10 * self._original.var()
        )
        return held_out("drift", 0.0, True, basis=basis)

    def score(self, output: Array) -> Score:
        decided = tilted(output, self._threshold)
        strained = 0.0 if self._guards is None else strain(self._guards.check(output))
        if self._baseline is not None:
            excess, error = self._baseline.compare(np.resize(output, self._baseline.shape))
            return Score(excess, error, strained, excess)
        rises = self._rises(decided)
        if not self._counts_changes:
            return Score(*self._mean_and_error(rises), strained, self._mean(rises))
        changed = decided.argmax(axis=1) != self._decided.argmax(axis=1)
        return Score(*self._mean_and_error(changed), strained, self._mean(rises))

    def cautious(self, excess: Array, error: Array) -> Array:
        """What is held against the tolerance, for students of rising size.

        A twin has fewer rows than the model, and suffers more from that than a small student
        does. So a part of the students' lead over a twin is not counted.
        """
        lead = max(-excess.min(), 0)
        # The margin is capped, so that few rows do not rule out every size.
        caution = settings.CAUTION if self._baseline is None else settings.CAUTION_NAMED
        margin = caution * np.minimum(error, max(self.blank.allowance(None), lead))
        return excess + np.maximum(margin, self._by_twins * settings.LEAD_DOUBTED * lead)

    def _rises(self, output: Array) -> Array:
        """Each row's loss above the model's."""
        original, y = self._decided, self._y
        if not self.classifies:
            if y is not None:
                return (output - y) ** 2 - (original - y) ** 2
            return ((output - original) ** 2).reshape(len(output), -1).mean(axis=1)
        chosen = output.argmax(axis=1)
        if y is None:
            sharp = original ** (_VOTE_POWER if self._votes else 1)
            return (sharp.max(axis=1) - sharp[np.arange(len(chosen)), chosen]) / sharp.sum(axis=1)
        squares = settings.ERROR_PER_BRIER * (self._calibrated_squares(output) - self._squares)
        mistakes = 1.0 * (chosen != y) - (original.argmax(axis=1) != y)
        return settings.BRIER_SHARE * squares + (1 - settings.BRIER_SHARE) * mistakes

    def _calibrated_squares(self, probabilities: Array) -> Array:
        """Each row's Brier score at the best temperature, which changes no decision."""
        logs = np.log(probabilities.T + 1e-3 * probabilities.std() + 1e-12, order="C").astype(
            np.float32
        )
        logs -= logs.max(axis=0)
        truth = self._y, np.arange(logs.shape[1])

        def squares(log_power: float) -> Array:
            shares = np.exp(np.maximum(logs * np.float32(np.exp(log_power)), -30))
            shares /= shares.sum(axis=0)
            return np.einsum("ji,ji->i", shares, shares) - 2 * shares[truth] + 1

        best = optimize.minimize_scalar(
            lambda x: self._mean(squares(x)), bounds=(-2, 4), options={"xatol": 0.05}
        )
        return squares(best.x)

    def _mean(self, per_row: Array) -> float:
        return float(np.average(per_row, weights=self._weights))

    def _mean_and_error(self, per_row: Array) -> tuple[float, float]:
        mean, shares = self._mean(per_row), self._weights / self._weights.sum()
        return mean, float(np.sqrt(np.sum((shares * (per_row - mean)) ** 2)))


class _Repeated(Baseline):
    """A baseline that knows the shape of the outputs that it takes."""

    def __init__(self, objective: Objective, target: Target, original: Array) -> None:
        self.shape = (len(target), *original.shape[1:])
        super().__init__(objective, target, np.resize(original, self.shape))


def _baseline(objective: Objective, rows: Data, trials: Trials) -> _Repeated:
    """Without labels of unseen rows, they are drawn as if the model were right."""
    if rows.target is not None:
        return _Repeated(objective, rows.target, rows.X)
    rng, count, real = np.random.default_rng(0), len(rows), trials.held
    if rows.classes is None:
        y = np.tile(rows.X, _DRAWS) + rng.choice(real.y - real.X, _DRAWS * count)
    else:
        draws = (np.arange(_DRAWS)[:, None] + rng.random(count)) / _DRAWS
        y = (draws[:, :, None] > rows.X.cumsum(axis=1)[:, :-1]).sum(axis=2).ravel()
    return _Repeated(objective, Target(y, rows.classes), rows.X)
