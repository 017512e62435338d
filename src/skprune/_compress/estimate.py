"""Smooth the folds' scores over the sizes, into the estimate that a size is chosen by."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.isotonic import isotonic_regression

from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.evaluator import Evaluator
from skprune._compress.path import Stage
from skprune.sizing.held_out import HeldOut

_Z_95, _MOST_NOISE_STRAIN = 1.645, 2.0


def estimate(evaluator: Evaluator, stages: Sequence[Stage]) -> HeldOut:
    """For the stages, and then for the original."""
    blank = evaluator.blank
    if not stages:
        return replace(blank, excess=np.zeros(1), margin=np.zeros(1))
    nodes = np.array([stage.student.n_nodes for stage in stages])
    scores = np.nan_to_num([stage.trial.score for stage in stages], nan=1e9, posinf=1e9).T
    excess, error, regret = (_smoothed(scores[row], nodes) for row in (0, 1, 3))
    error = error.clip(0)
    cautious = evaluator.cautious(excess, error)
    cautious = np.maximum(_falling(cautious), cautious - error)  # unless the rise is clear
    strain, regret, default = _falling(scores[2].clip(max=10)), _falling(regret), blank.default
    if not evaluator.labelled:
        # What the largest student still misses is the model's own noise, which none needs to learn.
        usual, noise = blank.allowance(None), regret[-1]
        allowed = settings.OVER_NOISE * noise
        if allowed > usual and not (evaluator.classifies and noise > settings.MOST_NOISE):
            strain = strain / np.clip(settings.OVER_NOISE * strain[-1], 1, _MOST_NOISE_STRAIN)
        else:
            allowed = usual
        if blank.metric == "changed" or allowed > usual:  # the same limit, in tolerance's units
            most = max(cautious[regret <= allowed], default=0) * (1 + 1e-9)
            default = float(most / (blank.allowance(1.0) or 1))
    return replace(
        blank,
        excess=np.append(excess, 0),
        margin=np.append(error * _Z_95, 0),
        cautious=np.append(cautious, 0),
        strain=np.append(np.maximum(strain, [stage.strain for stage in stages]), 0),
        default=default,
    )


def _falling(curve: Array) -> Array:
    """A larger student learns the same teacher better, so a rise is noise."""
    return isotonic_regression(curve, increasing=False)


def _smoothed(curve: Array, nodes: Array) -> Array:
    """Local linear fits against log size. Unlike local means, they do not bend a steep slope."""
    gaps = np.log(nodes / nodes[:, None]) / np.log(settings.SMOOTHING)
    weights = np.exp(-(gaps**2) / 2)
    first, second = ((weights * gaps**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights *= second - first * gaps + 1e-9
    return weights @ curve / weights.sum(axis=1)
