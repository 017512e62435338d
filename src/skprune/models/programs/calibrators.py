"""scikit-learn's calibrators as steps, with how far each magnifies an error."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import calibration

from skprune._base.typing import Array
from skprune.models.programs.drafts import COMPLEMENT, LOGISTIC, NORMALISE, SOFTMAX, Draft
from skprune.trees.flat import Trees
from skprune.trees.program import TOLERANCE, Part
from skprune.trees.steps import LOG_GUARD, Step, affine, linear

#: From 1.10 a calibrator takes probabilities where it can, and all but isotonic their logarithms.
ON_LOGITS = hasattr(calibration, "_ensure_logits")

LOG = Step("log")
# Scaled by this, a probability is far above `LOG_GUARD`.
UNGUARDED = 1e30
# Log-odds up to this come back unchanged from a probability in float64.
_ROUND_TRIP = 12
_MOST_TERMS = 6


def calibrated(draft: Draft, pair: Any, on_probabilities: bool) -> Draft:
    """`draft` gives a fold's probabilities or else its decision function."""
    fitted, rounds = pair.calibrators, draft.rounds_output and on_probabilities
    if rounds and (part := draft.only) is not None:
        twins = {LOGISTIC: Step("logistic32"), SOFTMAX: Step("softmax32")}
        steps = tuple(twins.get(step, step) for step in part.steps)
        # A step can be so steep that the library's own rounding shows, so that is repeated.
        trees = _in_float32(part.trees) if pair.method == "isotonic" else part.trees
        draft = draft.with_parts([replace(part, steps=steps, trees=trees)])
    least = float(np.finfo(np.float32 if rounds else np.float64).eps)
    draft = replace(draft, rounds_output=False, threshold=None, classes=np.asarray(pair.classes))
    if pair.method == "temperature":
        return _temperature(draft, float(fitted[0].beta_), on_probabilities, least)
    if on_probabilities and draft.width == 2:
        draft = draft.second_class()
    width = draft.width
    last = COMPLEMENT if width == 1 else NORMALISE
    if pair.method == "sigmoid":
        a, b = np.array([(one.a_, one.b_) for one in fitted], float).T
        draft = _logits(draft, least) if on_probabilities and ON_LOGITS else draft
        gain = np.abs(a).max() / (4 if width == 1 else 2)
        return draft.then(gain, affine(-a, -b, width), LOGISTIC, last)
    if pair.method == "isotonic":
        knots = [np.array([one.X_thresholds_, one.y_thresholds_], float) for one in fitted]
        # One knot is a constant. A second spares the writers a special case.
        knots = [k if k.shape[1] > 1 else np.hstack([k, k + np.c_[[1, 0]]]) for k in knots]
        # Where every column is nearly 0, normalising magnifies an error without limit.
        gain = np.abs(np.diff(knots[0][1]) / np.diff(knots[0][0])).max() if width == 1 else np.inf
        return draft.then(gain, Step("interpolate", tuple(knots)), last)
    raise ValueError(f"Calibration by method={pair.method!r} cannot be exported.")


def _clipped(width: int, least: float) -> Step:
    ends = np.array([least, 1 - least])
    return Step("interpolate", (np.array([ends, ends * UNGUARDED]),) * width)


def _scores(draft: Draft) -> Draft | None:
    """The log-odds behind a booster's probabilities, if a logarithm would give just those back."""
    part = draft.only
    if part is None or part.slopes is not None or part.reach > _ROUND_TRIP:
        return None
    linked = part.steps in ((LOGISTIC,), (LOGISTIC, COMPLEMENT), (SOFTMAX,))
    return draft.with_parts([replace(part, steps=(), gain=1.0)]) if linked else None


def _log_gain(draft: Draft, least: float) -> float:
    """A logarithm undoes a link. Otherwise it is steepest at the least probability."""
    part = draft.only
    if part is not None and part.trees.link != "identity":
        return 4.0
    return 1 / (least + (0 if part is None else max(0, min(*_ends(part)))))


def _ends(part: Part) -> tuple[float, float]:
    """How near to 0 and to 1 the scores can come."""
    lowest = part.trees.offset + part.total(part.least_by_tree(part.trees.value))
    highest = part.trees.offset - part.total(part.least_by_tree(-part.trees.value))
    return float(lowest.min()), float(1 - highest.max())


def _logits(draft: Draft, least: float) -> Draft:
    width = draft.width
    if width == 1 and (scores := _scores(draft)) is not None:
        return scores
    signs = np.hstack([np.eye(width), -np.eye(width)])
    both = linear(signs, np.repeat([0, 1], width))
    steps = both, _clipped(2 * width, least), LOG, linear(signs.T)
    return draft.then(2 * _log_gain(draft, least), *steps)


def _temperature(draft: Draft, beta: float, on_probabilities: bool, least: float) -> Draft:
    if not on_probabilities and draft.width == 1:
        return draft.then(beta / 2, affine(2 * beta, 0, 1), LOGISTIC, COMPLEMENT)
    scores = _scores(draft) if on_probabilities else draft
    if scores is not None:
        link = (LOGISTIC, COMPLEMENT) if scores.width == 1 else (SOFTMAX,)
        return scores.then(beta / 2, affine(beta, 0, scores.width), *link)
    if (near_even := _near_even(draft, beta)) is not None:
        return near_even
    width = draft.width
    steps = *[_clipped(width, least)] * ON_LOGITS, LOG, affine(beta, 0, width), SOFTMAX
    slope = _log_gain(draft, least if ON_LOGITS else LOG_GUARD)
    return draft.then(beta * min(slope / 2, width * slope ** max(1 - beta, 0)), *steps)


def _near_even(draft: Draft, beta: float) -> Draft | None:
    """For a forest whose shares stay near an even split, a short series for the logarithm.

    The difference from that split then has all of a float32's digits.
    """
    part, n_classes = draft.only, draft.width
    if part is None or part.steps not in ((), (COMPLEMENT,)) or part.slopes is not None:
        return None
    lowest, headroom = _ends(part)
    most = max(1 - n_classes * lowest, n_classes * (1 - headroom) - 1)
    powers = np.arange(1, _MOST_TERMS + 1)
    close = beta * most ** (powers + 1) < TOLERANCE / 20
    if most > 0.5 or not close.any():
        return None
    powers = powers[: close.argmax() + 1]
    terms = (-1 / beta) ** (powers - 1) / powers
    scale, link = beta, (SOFTMAX,)
    if part.width == 1:  # log(1 + u) - log(1 - u) has only the odd terms
        terms, scale = terms * (powers % 2) / 2.0 ** (powers - 1), 2 * beta
        link = LOGISTIC, COMPLEMENT  # type: ignore[assignment]
    series = [Step("polynomial", (np.r_[terms[::-1], 0],))] * bool(terms[1:].any())
    scores = draft.with_parts([replace(part, steps=())])
    return scores.then(
        scale * n_classes, affine(scale * n_classes, -scale, part.width), *series, *link
    )


def _in_float32(trees: Trees) -> Trees:
    """The trees with float32 values, and each output's offset added to its first tree."""
    value: Array = trees.value.astype(np.float32)
    for column, first in zip(*np.unique(trees.column, return_index=True), strict=True):
        own = trees.offset[column : column + value.shape[1]].astype(np.float32)
        value[trees.bounds[first] : trees.bounds[first + 1]] += own
    return replace(trees, value=value, offset=np.zeros_like(trees.offset))
