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

_Z_95 = 1.645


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
    cautious = np.maximum(_falling(cautious), cautious - error / 2)  # unless the rise is clear
    strain = np.maximum(_falling(scores[2].clip(max=10)), [stage.strain for stage in stages])
    held_out = replace(
        blank,
        excess=np.append(excess, 0),
        margin=np.append(error * _Z_95, 0),
        cautious=np.append(cautious, 0),
        strain=np.append(strain, 0),
    )
    if blank.metric != "changed":
        return held_out
    # By default, as many decisions may change as would cost the usual tolerance in error.
    usual = _falling(regret) <= blank.allowance(None)
    return replace(held_out, default=float(cautious[usual.argmax()]) if usual.any() else 0.0)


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
