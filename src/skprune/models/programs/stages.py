"""The steps after the trees, for each link and calibration, and how far they magnify an error."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from skprune._base.typing import Array
from skprune.trees.flat import Trees
from skprune.trees.program import ROUNDING, TOLERANCE, Part
from skprune.trees.steps import LOG_GUARD, Step, affine

_COMPLEMENT, _SOFTMAX = Step("complement"), Step("softmax")


def values(trees: Trees) -> Part:
    """A regressor's predictions."""
    if trees.link == "exp":
        # An error in the score is a relative error in the value.
        return Part(trees, (Step("exp"),), 1.0, 2 * ROUNDING)
    if trees.link == "sigmoid":
        return Part(trees, (Step("logistic"),), 0.25, TOLERANCE / 10)
    part = Part(trees, (), 1.0)
    return replace(part, tolerance=max(ROUNDING * part.reach, TOLERANCE * min(1, part.reach / 10)))


def probabilities(trees: Trees) -> Part:
    """A classifier's probabilities."""
    if trees.link == "softmax":
        return Part(trees, (_SOFTMAX,), 0.5)
    if trees.link == "sigmoid":
        return Part(trees, (Step("logistic"), _COMPLEMENT), 0.25)
    return Part(trees, (_COMPLEMENT,) if len(trees.offset) == 1 else (), 1.0)


def response(trees: Trees, decision_scale: float | None, rounded: bool) -> Part:
    """What a calibrator is given. Two classes have one column.

    That is the decision function, `decision_scale` times the scores, if the model has one.
    Otherwise it is the probabilities, `rounded` if the library works them out in float32.
    """
    if decision_scale is not None:
        scaling = affine(decision_scale, 0, len(trees.offset))
        return Part(trees, (scaling,), abs(decision_scale))
    if trees.link == "sigmoid":
        return Part(trees, (Step("logistic32" if rounded else "logistic"),), 0.25)
    if trees.link == "softmax":
        return Part(trees, (Step("softmax32" if rounded else "softmax"),), 0.5)
    return Part(trees, (), 1.0)


def temperature(part: Part, beta: float, on_probabilities: bool) -> Part:
    """Temperature scaling of a `response`."""
    n_classes = max(2, part.width)
    if not on_probabilities:
        if part.width == 1:
            return _then(part, beta / 2, affine(2 * beta, 0, 1), Step("logistic"), _COMPLEMENT)
        return _then(part, beta / 2, affine(beta, 0, n_classes), _SOFTMAX)
    both = (_COMPLEMENT,) if part.width == 1 else ()
    steps = *both, Step("log"), affine(beta, 0, n_classes), _SOFTMAX
    if part.trees.link != "identity":
        # The logarithm undoes the link.
        return _then(part, beta, *steps)
    # Both bounds turn on the least probability that the trees can give, where a logarithm and a
    # power below 1 are steepest.
    lowest = part.trees.offset + part.total(part.least_by_tree(part.trees.value))
    highest = part.trees.offset - part.total(part.least_by_tree(-part.trees.value))
    least = max(0.0, min(lowest.min(), 1 - highest.max())) + LOG_GUARD
    gain = beta * min(0.5 / least, n_classes * least ** min(beta - 1, 0))
    return _then(part, gain, *steps)


def sigmoid(part: Part, a: Array, b: Array) -> Part:
    """Platt scaling of a `response`: ``1 / (1 + exp(a * response + b))`` for each column."""
    steps = affine(-a, -b, part.width), Step("logistic")
    if part.width == 1:
        return _then(part, np.abs(a).max() / 4, *steps, _COMPLEMENT)
    return _then(part, np.abs(a).max() / 2, *steps, Step("normalise"))


def isotonic(part: Part, knots: tuple[Array, ...]) -> Part:
    """Isotonic calibration of a `response`, from each column's array of shape (2, knots)."""
    # One knot is a constant. A second spares the writers a special case.
    knots = tuple(k if k.shape[1] > 1 else np.hstack([k, k + np.c_[[1, 0]]]) for k in knots)
    step = Step("interpolate", knots)
    if any(own.operation.endswith("32") for own in part.steps):
        # A segment can be so steep that the library's own rounding shows, so that is repeated.
        part = replace(part, trees=_in_float32(part.trees))
    if part.width == 1:
        x, y = knots[0]
        return _then(part, np.abs(np.diff(y) / np.diff(x)).max(), step, _COMPLEMENT)
    # Where every column is nearly 0, normalising magnifies an error without limit.
    return _then(part, np.inf, step, Step("normalise"))


def vote(part: Part) -> Part:
    """A classifier's hard vote, which any error could flip."""
    return _then(part, np.inf, Step("vote"))


def _in_float32(trees: Trees) -> Trees:
    """The trees with float32 values, and each output's offset added to its first tree."""
    value = trees.value.astype(np.float32)
    for column, first in zip(*np.unique(trees.column, return_index=True), strict=True):
        value[trees.bounds[first] : trees.bounds[first + 1]] += np.float32(trees.offset[column])
    return replace(trees, value=value, offset=np.zeros_like(trees.offset))


def _then(part: Part, gain: float, *steps: Step) -> Part:
    return replace(part, steps=part.steps + steps, gain=max(part.gain * float(gain), 0.01))
