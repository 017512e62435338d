"""Smooth the folds' scores over the sizes, into the estimate that a size is chosen by."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.isotonic import isotonic_regression

from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.judge import Judge
from skprune._compress.path import Stage
from skprune.sizing.held_out import HeldOut

_Z_95, _MOST_NOISE_STRAIN = 1.645, 2.0


def estimate(judge: Judge, stages: Sequence[Stage]) -> HeldOut:
    """For the stages, and then for the original."""
    blank = judge.blank
    if not stages:
        return replace(blank, excess=np.zeros(1), margin=np.zeros(1))
    nodes = np.array([stage.student.n_nodes for stage in stages])
    scores = np.nan_to_num([stage.score for stage in stages], nan=1e9, posinf=1e9).T
    excess, error, regret = (_smoothed(scores[row], nodes) for row in (0, 1, 3))
    error = error.clip(0)
    cautious = judge.cautious(excess, error)
    cautious = np.maximum(_falling(cautious), cautious - error)  # unless the rise is clear
    strain, regret, default = _falling(scores[2].clip(max=10)), _falling(regret), blank.default
    if not judge.labelled:
        allowed = blank.allowance(None)
        if (level := _levelled(judge, regret, nodes)) > allowed:
            allowed, strain = level, strain / np.clip(1.2 * strain[-1], 1, _MOST_NOISE_STRAIN)
        # The same limit, in the units of `tolerance`.
        within = cautious[regret <= allowed]
        if blank.metric == "changed" or allowed > blank.allowance(None):
            default = float(max(within, default=0) / (blank.allowance(1.0) or 1)) * (1 + 1e-9)
    return replace(
        blank,
        excess=np.append(excess, 0),
        margin=np.append(error * _Z_95, 0),
        cautious=np.append(cautious, 0),
        strain=np.append(np.maximum(strain, [stage.strain for stage in stages]), 0),
        default=default,
    )


def _levelled(judge: Judge, regret: Array, nodes: Array) -> float:
    """A little over the level at which twice the nodes come no closer to the model, or 0.

    What is left there is the model's own noise, which no student learns and none needs to.
    """
    level = regret[-1] + judge.negligible(regret[-1])
    noisy = judge.classifies and regret[-1] > settings.MOST_NOISE
    return 0.0 if noisy or 2 * nodes[(regret <= level).argmax()] > nodes[-1] else float(level)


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
