"""One way to ask any whole model for its predictions."""

from __future__ import annotations

import json
import warnings
from typing import Any

import numpy as np
from sklearn.base import ClusterMixin, DensityMixin, OutlierMixin
from sklearn.ensemble import IsolationForest

from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.data.rows import count_rows
from skprune.models.autogluon import as_estimator
from skprune.models.base import Adapter, label_shares
from skprune.models.boosters.xgboost import as_wrapper
from skprune.models.inputs import by_name, names_of
from skprune.models.onnx_model import opened
from skprune.models.registry import adapt
from skprune.models.wrappers import unwrap

_ROUNDING = 1e-4


class Predictor:
    """A model of any kind, on raw rows. Named columns are matched by name.

    Attributes
    ----------
    model
        As it was given, except that a list has become a voting model, and a path an `OnnxModel`.
    classes : array or None
        None for anything but a classifier of one target.
    has_probabilities : bool
        False for a classifier that gives only labels, which `output` takes for certain.
    several_labels : bool
        Whether it answers several questions of yes or no.
    """

    def __init__(self, model: Any) -> None:
        model = as_estimator(opened(model))
        if not isinstance(model, list | tuple) and not any(
            callable(getattr(model, method, None)) for method in ("predict", "predict_proba")
        ):
            raise TypeError(
                f"model must be a fitted model that predicts; got {type(model).__name__}."
            )
        self.model = adapt(model).model if isinstance(model, list | tuple) else model
        self._asked, self._core = _askable(self.model), _core(self.model)
        core, gives_shares = self._core, hasattr(self._asked, "predict_proba")
        self.several_labels = _has_several_labels(core)
        self.classes = None if self.several_labels else _classes(self._asked, core)
        # With this objective, XGBoost's predict_proba gives margins.
        margins = getattr(core, "objective", None) == "binary:logitraw"
        self.has_probabilities = self.classes is not None and gives_shares and not margins
        self._names = names_of(self.model)

    def predict(self, X: Any) -> Array:
        """Labels or values, with a column each if there are several targets."""
        if not hasattr(self._asked, "predict"):
            assert self.classes is not None
            return self.classes[self.output(X).argmax(axis=1)]
        predicted = self._ask("predict", X)
        if self.has_probabilities and predicted.shape[1:] == (2,):  # XGBoost's two-class softprob
            assert self.classes is not None
            return self.classes[predicted.argmax(axis=1)]
        return predicted[:, 0] if predicted.shape[1:] == (1,) else predicted

    def output(self, X: Any) -> Array:
        """Probabilities of shape (rows, classes) or (rows, labels), or values or outlier scores."""
        if isinstance(self._core, IsolationForest):
            return self._ask("score_samples", X)
        if self.several_labels and hasattr(self._asked, "predict_proba"):
            return self._ask("predict_proba", X).astype(np.float64)
        if self.has_probabilities:
            return _as_shares(self._ask("predict_proba", X).astype(np.float64))
        if self.classes is not None:
            return (self.predict(X)[:, None] == self.classes).astype(np.float64)
        return self.predict(X).astype(np.float64)

    def check_replaceable(self) -> None:
        """Refuse a model whose answers no classifier or regressor made of trees could give."""
        name = type(self._core).__name__
        if isinstance(self._core, IsolationForest):
            raise TypeError(
                f"An {name}'s scores follow from the shape of its trees, so no other trees can "
                "stand in for them. Use skprune.prune."
            )
        each = getattr(self._core, "classes_", None)
        if isinstance(each, list) and np.ndim(each[0]) and not self.several_labels:
            raise TypeError(
                f"This {name} has several targets, and not all have just two classes. Fit one "
                "model for each target, as MultiOutputClassifier does."
            )

    def _ask(self, method: str, X: Any) -> Array:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            answer = getattr(self._asked, method)(by_name(X, self._names))
        answer = label_shares(answer) if self.several_labels else answer
        answer = np.asarray(answer.toarray() if hasattr(answer, "toarray") else answer)
        if answer.shape[:1] != (count_rows(X),):
            raise ValueError(
                f"The model's {method} gave shape {answer.shape} for {count_rows(X)} rows, but "
                "must give one answer for each row."
            )
        return answer


def _askable(model: Any) -> Any:
    """A library's own booster gives labels and probabilities only through its adapter."""
    if not _is_bare(model):
        return model
    try:
        return adapt(model)
    except ValueError:
        if not is_from(model, "xgboost", "Booster"):
            raise
        return as_wrapper(model)


def _classes(asked: Any, core: Any) -> Array | None:
    if isinstance(asked, Adapter):
        return asked.classes
    if is_from(core, "lightgbm", "LGBMClassifier") and callable(core.objective):
        return None  # it gives only scores
    if isinstance(core, OutlierMixin) and not isinstance(core, IsolationForest):
        return np.array([-1, 1])
    if isinstance(core, ClusterMixin | DensityMixin):
        count = getattr(core, "n_components", None) or np.max(core.labels_) + 1
        return np.arange(count)
    classes = getattr(asked, "classes_", None)
    # CatBoost's regressors have no classes, and several targets have a list each.
    single = classes is not None and len(classes) and np.ndim(classes[0]) == 0
    return np.asarray(classes) if single else None


def _as_shares(given: Array) -> Array:
    """Probabilities that add up to 1, as those of one class against the rest need not."""
    if given.min() < -_ROUNDING or given.max() > 1 + _ROUNDING:
        raise ValueError(
            f"The model's predict_proba gave {given.min():.3g} to {given.max():.3g}, but "
            "probabilities lie between 0 and 1."
        )
    totals = given.sum(axis=-1, keepdims=True)
    return np.divide(given, totals, out=given, where=(abs(totals - 1) > _ROUNDING) & (totals > 0))


def _core(model: Any) -> Any:
    try:
        return unwrap(model).ensemble
    except (TypeError, ValueError):  # a wrapper that cannot be rebuilt still predicts
        return model


def _has_several_labels(model: Any) -> bool:
    """Whether a classifier answers several questions of yes or no."""
    if is_from(model, "xgboost", "XGBClassifier"):
        learner = json.loads(model.get_booster().save_config())["learner"]
        return bool(learner["learner_model_param"]["num_target"] != "1")
    if is_from(model, "catboost", "CatBoostClassifier"):
        stated = json.loads(dict(model.get_metadata()).get("params", "{}"))
        return stated.get("loss_function", {}).get("type") in ("MultiLogloss", "MultiCrossEntropy")
    if isinstance(classes := getattr(model, "classes_", None), list) and np.ndim(classes[0]):
        return all(len(own) == 2 for own in classes)
    binarizer = getattr(model, "label_binarizer_", getattr(model, "_label_binarizer", None))
    return getattr(binarizer, "y_type_", "") == "multilabel-indicator"


def _is_bare(model: Any) -> bool:
    """Whether this is a library's own booster, which only its adapter makes into a classifier."""
    if is_from(model, "catboost", "CatBoost"):
        return not is_from(model, "catboost", "CatBoostClassifier", "CatBoostRegressor")
    return is_from(model, "xgboost", "Booster") or is_from(model, "lightgbm", "Booster")
