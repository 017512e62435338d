"""Cheap copies of a model, which share its trees and arrays."""

from collections.abc import Callable
from copy import copy
from typing import Any

# scikit-learn's records of each training row. Nothing predicts from them.
_ROW_RECORDS = ("oob_decision_function_", "oob_prediction_", "_sample_weight", "inlier_mask_")
_HOLDS_MODELS = ("_CalibratedClassifier",)


def snapshot(model: Any) -> Any:
    """A copy that stays as it is when `model`, or any estimator in it, is fitted again."""
    return _copied(model, lambda estimator: None, {})


def without_rows(models: Any) -> Any:
    """A copy that predicts the same, without what its estimators remember of single rows."""
    return _copied(models, _forget_rows, {})


def _forget_rows(estimator: Any) -> None:
    state = vars(estimator)
    # A sampler acts only in training, and its fitted helpers hold whole rows, as SMOTE's do.
    samples = hasattr(estimator, "fit_resample") and not hasattr(estimator, "predict")
    for name, value in list(state.items()):
        is_helper = samples and name.endswith("_") and hasattr(value, "get_params")
        if is_helper or (name in _ROW_RECORDS and value is not None):
            del state[name]


def _copied(value: Any, edit: Callable[[Any], None], done: dict[int, Any]) -> Any:
    if id(value) in done:
        return done[id(value)]
    if type(value) in (list, tuple):
        new = type(value)(_copied(item, edit, done) for item in value)
    elif type(value) is dict or type(value).__name__ == "Bunch":
        new = type(value)()
        new.update((key, _copied(item, edit, done)) for key, item in value.items())
    elif _is_estimator(value):
        new = done[id(value)] = copy(value)
        # A class with a copy of its own, as CatBoost's, has copied its parts already.
        if not hasattr(type(value), "__copy__"):
            vars(new).update({key: _copied(item, edit, done) for key, item in vars(value).items()})
        edit(new)
    else:
        return value
    done[id(value)] = new
    return new


def _is_estimator(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "get_params") or kind.__name__ in _HOLDS_MODELS
