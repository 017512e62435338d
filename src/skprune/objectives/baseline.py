"""Compare two models' outputs by any objective, with a standard error."""

import numpy as np

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.splitting import make_folds
from skprune.data.target import Target
from skprune.objectives.base import Objective

_BLOCKS = 24


class Baseline:
    """The original's loss on some held-out rows, to compare candidates with.

    The standard error is a jackknife's, leaving out a block of rows at a time, so the objective
    need not be a mean over rows. The rows of one of the target's `groups` stay in one block.

    Parameters
    ----------
    objective : Objective
        One that makes no sense for this target is refused.
    target : Target
    original : array
        Probabilities of shape (rows, classes), or values.

    Attributes
    ----------
    loss : float
    relative : bool
        Whether a tolerance in this objective is a share of `loss`, and not a difference.
    """

    def __init__(self, objective: Objective, target: Target, original: Array) -> None:
        kind = "values" if target.classes is None else "probabilities"
        objective.check(Pool(original[None], kind, target.classes), target)  # type: ignore[arg-type]
        # Not by class: blocks with the same mix would hide how much the mix itself varies.
        blocks = make_folds(_BLOCKS, len(target), np.random.default_rng(0), None, target.groups)
        kept = [rows for rows, _ in blocks if target.weights[rows].any()]
        self._objective = objective
        self._samples = [(rows, target.take(rows)) for rows in (np.arange(len(target)), *kept)]
        self._losses = self._losses_of(original)
        self.loss, self.relative = float(self._losses[0]), objective.is_relative(target)

    def compare(self, candidate: Array) -> tuple[float, float]:
        """A candidate's loss above the original's, and the standard error of that."""
        excess = self._losses_of(candidate) - self._losses
        others = excess[1:][np.isfinite(excess[1:])]  # a sample that lacks a class has no AUC
        error = others.std() * np.sqrt(len(others) - 1) if len(others) > 1 else np.inf
        return float(excess[0]), float(error)

    def _losses_of(self, output: Array) -> Array:
        return np.array([self._objective.loss(own, output[rows]) for rows, own in self._samples])
