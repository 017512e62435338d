"""The draft of one ensemble or linear model, with its link."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import get_tags

from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.models.adaboost import AdaBoostAdapter
from skprune.models.onnx_model import OnnxModel
from skprune.models.predictor import Predictor
from skprune.models.programs import onnx_trees
from skprune.models.programs.drafts import (
    COMPLEMENT,
    EXP,
    LOGISTIC,
    NORMALISE,
    SOFTMAX,
    Draft,
    mixed,
)
from skprune.models.programs.ensembles import Context, of_slopes, of_trees
from skprune.models.registry import adapt
from skprune.trees.program import one_score
from skprune.trees.steps import affine

SINGLE_TREES = DecisionTreeClassifier, DecisionTreeRegressor

_BOOSTERS = "xgboost", "lightgbm", "catboost"
_ONE_AGAINST_THE_REST = "multiclassova", "MultiClassOneVsAll"


def read(model: Any, context: Context, decision: bool) -> Draft:
    if is_linear(model):
        return linked(model, of_slopes(*slopes_of(model)), decision)
    try:
        if isinstance(model, OnnxModel):
            return _of_onnx(model, context)
        if id(model) not in context.adapters:
            context.adapters[id(model)] = model, adapt(model)
        adapter = context.adapters[id(model)][1]
        trees = adapter.read_trees()
    except TypeError as error:
        inner = "" if context.at == type(model).__name__ else f", a {type(model).__name__},"
        raise TypeError(
            f"{context.at}{inner} cannot be exported, as it is not a sum of plain decision trees. "
            "Use skprune.compress with into= to turn it into one."
        ) from error
    library = next((own for own in _BOOSTERS if _is_of(model, own)), "sklearn")
    if library == "lightgbm" and adapter.inputs.obstacle:
        raise ValueError(
            f"{adapter.inputs.obstacle} Train it on unordered categories to export it."
        )
    classes = _classes(model, adapter, context)
    if classes is not None and classes.shape == (2,) and not isinstance(model, IsolationForest):
        trees = one_score(trees)
    takes_gaps = library != "sklearn" or get_tags(model).input_tags.allow_nan
    statistics = getattr(adapter, "statistics", ())
    gaps_left = adapter.columns.missing_left() if statistics else ()  # type: ignore[attr-defined]
    draft = of_trees(trees, adapter.inputs, context, library, takes_gaps, statistics, gaps_left)
    draft = replace(draft, classes=classes)
    if isinstance(model, IsolationForest):
        return replace(draft.then(1, EXP, affine(-1, -model.offset_, 1)), threshold=0.0)
    if decision:
        return draft.times(_decision_scale(adapter) * np.eye(draft.width))
    return _with_link(draft, trees.link, getattr(adapter, "variant", ""), model)


def _of_onnx(model: OnnxModel, context: Context) -> Draft:
    (trees, inputs), classes = onnx_trees.read_trees(model), getattr(model, "classes_", None)
    trees = one_score(trees) if classes is not None and len(classes) == 2 else trees
    draft = of_trees(trees, inputs, context, "onnx")
    return _with_link(replace(draft, classes=classes), trees.link, "", model)


def _is_of(model: Any, library: str) -> bool:
    return any(base.__module__.partition(".")[0] == library for base in type(model).__mro__)


def _classes(model: Any, adapter: Any, context: Context) -> Array | None:
    if isinstance(model, IsolationForest):
        return np.array([-1, 1])
    labels = is_from(model, "catboost", "CatBoostClassifier") or (
        hasattr(model, "__sklearn_tags__") and is_classifier(model)
    )
    if labels and adapter.n_targets > 1:
        listed = isinstance(model.classes_, list)
        return yes_or_no(model.classes_ if listed else [[0, 1]] * adapter.n_targets, context)
    classes = Predictor(model).classes
    if classes is not None and len(classes) < 2:
        raise ValueError(f"{context.at} knows only one class. It needs two.")
    return classes


def yes_or_no(classes: Sequence[Any], context: Context) -> Array:
    """Several targets' labels, of shape (targets, 2)."""
    if any(len(own) != 2 for own in classes):
        raise ValueError(
            f"{context.at} has several targets, and one does not have just two classes, which "
            "cannot be exported. Train a model for each target."
        )
    return np.array(classes)


def _decision_scale(adapter: Any) -> float:
    """A decision function over the scores that the link takes."""
    if isinstance(adapter, AdaBoostAdapter):
        return len(adapter.model.classes_) - 1.0
    rounds = adapter.n_members if getattr(adapter, "averaged", False) else 1
    return float(rounds / getattr(adapter, "steepness", 1))


def _with_link(draft: Draft, link: str, variant: str, model: Any) -> Draft:
    if any(name in variant for name in _ONE_AGAINST_THE_REST):
        link = "sigmoid"
    if "RMSEWithUncertainty" in variant and _gives_variance(model):
        mean, log_spread = (draft.times(np.eye(2)[:, [j]]) for j in range(2))
        variance = log_spread.then(2, affine(2, 0, 1), EXP).times(np.array([[0.0, 1.0]]))
        return mixed([mean.times(np.array([[1.0, 0.0]])), variance], [1, 1], None, "")
    gain, steps = {
        "identity": (1, ()),
        "sigmoid": (0.25, (LOGISTIC,)),
        "softmax": (0.5, (SOFTMAX,)),
        "exp": (1, (EXP,)),
    }[link]
    two_classes = draft.classes is not None and draft.classes.shape == (2,)
    return draft.then(gain, *steps, *[COMPLEMENT] * two_classes)


def _gives_variance(model: Any) -> bool:
    """As with an exponent, only a CatBoost regressor that was told its loss transforms scores."""
    told = {"loss_function", "objective"} & model.get_params().keys()
    return bool(told) and is_from(model, "catboost", "CatBoostRegressor")


def is_linear(model: Any) -> bool:
    held = getattr(model, "__dict__", {})
    return "coef_" in held and "intercept_" in held


def slopes_of(model: Any) -> tuple[Array, Array]:
    """Of shapes (columns, outputs) and (outputs,)."""
    slopes = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    slopes = np.atleast_2d(slopes).T.astype(np.float64)
    return slopes, np.zeros(slopes.shape[1]) + model.intercept_


def linked(model: Any, scores: Draft, decision: bool) -> Draft:
    """What a linear model makes of its scores. One with no probabilities is sure of its class."""
    if not is_classifier(model):
        return scores.then(1, EXP) if _has_log_link(model) else scores
    scores = replace(scores, classes=np.asarray(model.classes_))
    if decision:
        return scores
    if not hasattr(model, "predict_proba"):
        return (scores.times(np.array([[0.0, 1.0]])) if scores.width == 1 else scores).as_vote()
    if scores.width == 1:
        return scores.then(0.25, LOGISTIC, COMPLEMENT)
    if isinstance(model, LogisticRegression) and model.solver != "liblinear":
        return scores.then(0.5, SOFTMAX)
    return scores.then(1, LOGISTIC, NORMALISE)


def _has_log_link(model: Any) -> bool:
    return type(getattr(getattr(model, "_base_loss", None), "link", None)).__name__ == "LogLink"
