"""Wrappers that change what a model's output means: a decision threshold, or a target's scale."""

from __future__ import annotations

from copy import copy, deepcopy
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from skprune._base.typing import Array

THRESHOLDS = FixedThresholdClassifier, TunedThresholdClassifierCV


def classifier_in(layer: Any) -> Any:
    """A fixed threshold may be put around a fitted model, with no fit of its own."""
    return getattr(layer, "estimator_", layer.estimator)


def threshold_of(layer: Any) -> float:
    """The second class's probability at which the label changes."""
    fixed = isinstance(layer, FixedThresholdClassifier)
    level = _as_probability(layer, layer.threshold if fixed else layer.best_threshold_)
    positive = layer.pos_label if fixed else layer._curve_scorer._get_pos_label()
    return 1 - level if positive == classifier_in(layer).classes_[0] else level


def _as_probability(layer: Any, level: Any) -> float:
    if isinstance(level, str):
        return 0.5
    if not _on_scores(layer):
        return float(level)
    model = classifier_in(layer)
    last = model[-1] if hasattr(model, "steps") else model
    return float(special.expit(level * (2 if getattr(last, "loss", "") == "exponential" else 1)))


def _on_scores(layer: Any) -> bool:
    has_shares = hasattr(classifier_in(layer), "predict_proba")
    return layer.response_method == "decision_function" or not has_shares


def with_classifier(layer: Any, model: Any) -> Any:
    """The same threshold, around another model."""
    new = copy(layer)
    new.estimator_, new.estimator = (
        model,
        model if "estimator_" not in vars(layer) else clone(model),
    )
    if _on_scores(layer) and type(model) is not type(classifier_in(layer)):
        # Another kind of model may have scores on another scale, or none.
        name = "threshold" if isinstance(layer, FixedThresholdClassifier) else "best_threshold_"
        setattr(new, name, _as_probability(layer, getattr(layer, name)))
        new.response_method = "predict_proba"
    return new


def with_regressor(layer: TransformedTargetRegressor, model: Any) -> TransformedTargetRegressor:
    new = copy(layer)
    new.regressor_, new.regressor = model, clone(model)
    new.transformer_ = deepcopy(layer.transformer_)
    return new


def inner_target(layer: TransformedTargetRegressor, y: Any) -> Array:
    """Targets on the scale of the regressor inside."""
    given = np.asarray(y, np.float64)
    with np.errstate(all="ignore"):
        moved = layer.transformer_.transform(given.reshape(len(given), -1))
    moved = np.asarray(moved, np.float64).reshape(given.shape)
    if not np.isfinite(moved[np.isfinite(given)]).all():
        raise ValueError(
            f"y holds {given[~np.isfinite(moved)][0]:g}, which this TransformedTargetRegressor "
            "cannot transform. Pass the target on its own scale, as it was given to fit."
        )
    return moved
