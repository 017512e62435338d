"""Turn a fitted model into a program."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from skprune._base.typing import Array
from skprune.models import adapt
from skprune.models.aligned import original
from skprune.models.inputs import sklearn_inputs
from skprune.models.programs import inputs, stages
from skprune.models.programs.probing import ask, check, is_bare, probe_rows
from skprune.models.sklearn_trees import flatten
from skprune.trees.columns import Column
from skprune.trees.flat import Trees
from skprune.trees.program import Part, Program, one_score

_SINGLE_TREES = DecisionTreeClassifier, DecisionTreeRegressor


# The float next to a threshold of 0 is an underflow, which some programs set NumPy to raise on.
@np.errstate(under="ignore")
def read_program(model: Any, dtype: Any) -> Program:
    """What to export for `model`, taking rows of `dtype`. It has been checked against the model."""
    if dtype is None or dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f"dtype must be 'float32' or 'float64'; got {dtype!r}.")
    model = _held(model)
    parts = _parts(model, np.dtype(dtype).type)
    names = _feature_names(model) or [None] * parts[0].trees.n_features
    program = Program(tuple(parts), _classes(model), tuple(map(Column, names)))
    check(program, model)
    return program


def _held(model: Any) -> Any:
    """The model inside any holders that only pass rows on to it."""
    if isinstance(model, type | str | os.PathLike | list | tuple):
        raise TypeError(f"model must be one fitted model, or a Result; got {type(model).__name__}.")
    if isinstance(model, FrozenEstimator):
        return _held(model.estimator)
    if isinstance(model, BaseEstimator) and not isinstance(model, Pipeline):
        check_is_fitted(model)
    if hasattr(model, "_native_model"):
        return _held(model._native_model())
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        if not hasattr(model, "best_estimator_"):
            raise ValueError(f"This {type(model).__name__} holds no model. Fit it with refit=True.")
        return _held(model.best_estimator_)
    return model


def _split(pipeline: Pipeline) -> tuple[list[Any], Any]:
    """The steps that change rows when predicting, and the model after them."""
    steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
    steps = [step.estimator if isinstance(step, FrozenEstimator) else step for step in steps]
    return [step for step in steps[:-1] if not hasattr(step, "fit_resample")], steps[-1]


def _parts(model: Any, dtype: Any, for_calibrator: bool = False) -> list[Part]:
    model = _held(model)
    if isinstance(model, Pipeline) and original(model) is model:
        steps, last = _split(model)
        parts = _parts(last, dtype, for_calibrator)
        for step in reversed(steps):
            parts = [replace(part, trees=inputs.before(step, part.trees)) for part in parts]
        return parts
    if mixer := _mixer(model):
        if for_calibrator:
            raise ValueError(
                f"A CalibratedClassifierCV around this {type(model).__name__} cannot be exported, "
                "as that mixes several models. Calibrate each of them, and mix the results."
            )
        return mixer(model, dtype)
    trees = inputs.for_dtype(_trees(model), dtype)
    classes = _classes(model)
    if classes is None:
        return [stages.values(trees)]
    if len(classes) < 2:
        raise ValueError(f"This {type(model).__name__} knows only one class. It needs two.")
    if len(classes) == 2:
        trees = one_score(trees)
    return [_response(model, trees) if for_calibrator else stages.probabilities(trees)]


def _mixer(model: Any) -> Callable[[Any, Any], list[Part]] | None:
    """For a model that mixes the outputs of other models, the function that reads it."""
    if isinstance(model, CalibratedClassifierCV):
        return _folds
    if isinstance(model, VotingClassifier | VotingRegressor):
        return _voters
    if isinstance(model, Pipeline):
        return _aligned_voter
    if isinstance(model, BaggingClassifier | BaggingRegressor):
        member = model.estimators_[0]
        last = member[-1] if isinstance(member, Pipeline) else member
        sampled = last is member or not _split(member)[0]
        return None if sampled and isinstance(last, _SINGLE_TREES) else _bagged_models
    return None


def _trees(model: Any) -> Trees:
    name = type(model).__name__
    try:
        trees = _single_tree(model) if isinstance(model, _SINGLE_TREES) else _ensemble(model)
    except TypeError as error:
        raise TypeError(
            f"This {name} cannot be exported. Only a constant plus a sum of decision trees can: "
            "forests, bagged trees, boosters, and votes among those."
        ) from error
    if trees.n_categories.any():
        raise ValueError(
            f"This {name} has categorical splits, which cannot be exported exactly. Train it on "
            "numeric columns, with NaN for a missing value."
        )
    if not np.isfinite(trees.value[trees.left < 0]).all():
        raise ValueError(f"This {name} has leaves that are not finite, which cannot be exported.")
    return trees


def _single_tree(model: Any) -> Trees:
    if model.n_outputs_ != 1:
        raise ValueError(f"This {type(model).__name__} is multi-output, which cannot be exported.")
    value, columns = model.tree_.value[:, 0], sklearn_inputs(model)
    offset = np.zeros(value.shape[1])
    return flatten([model], [value], columns, offset=offset, average=True)


def _ensemble(model: Any) -> Trees:
    adapter = adapt(model)
    if not np.isnan(adapter.inputs.stand_in):
        raise ValueError(f"A stand-in for missing values cannot be exported: {model!r}.")
    return adapter.read_trees()


def _classes(model: Any) -> Array | None:
    if not is_bare(model):
        # CatBoost's regressors have an empty list of classes.
        return np.asarray(model.classes_) if len(getattr(model, "classes_", ())) else None
    return adapt(model).classes


def _feature_names(model: Any) -> tuple[str, ...] | None:
    names = inputs.column_names(model)
    return None if names is None else tuple(map(str, names))


def _mixed(groups: Sequence[list[Part]], weights: Array) -> list[Part]:
    return [
        replace(part, weight=part.weight * share)
        for parts, share in zip(groups, weights / weights.sum(), strict=True)
        for part in parts
    ]


def _folds(model: Any, dtype: Any) -> list[Part]:
    pairs = model.calibrated_classifiers_
    return _mixed([[_calibrated(pair, dtype)] for pair in pairs], np.ones(len(pairs)))


def _voters(model: Any, dtype: Any) -> list[Part]:
    groups = [_parts(member, dtype) for member in model.estimators_]
    used = [member != "drop" for _, member in model.estimators]
    weights = np.ones(len(groups)) if model.weights is None else np.array(model.weights)[used]
    if getattr(model, "voting", None) == "hard":
        groups = list(map(_as_vote, groups))
    return _mixed(groups, weights)


def _as_vote(parts: list[Part]) -> list[Part]:
    if len(parts) > 1:
        raise ValueError(
            "Hard voting cannot be exported when a member itself mixes several models, as one "
            "calibrated on folds does. Use soft voting."
        )
    return [stages.vote(parts[0])]


def _aligned_voter(pipeline: Any, dtype: Any) -> list[Part]:
    """A member that skprune made certain of its class, or gave another's columns."""
    member = original(pipeline)
    parts = _parts(member, dtype)
    if not np.array_equal(member.classes_, pipeline.classes_):
        raise ValueError(
            "A vote among models with different labels cannot be exported. Train them all on the "
            "same classes."
        )
    return _as_vote(parts)


def _bagged_models(model: Any, dtype: Any) -> list[Part]:
    groups = []
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        parts = _parts(member, dtype)
        if len(getattr(member, "classes_", ())) < len(getattr(model, "classes_", ())):
            raise ValueError(
                f"A member of this {type(model).__name__} was trained without some class, which "
                "cannot be exported."
            )
        trees = [inputs.among(part.trees, columns, model.n_features_in_) for part in parts]
        groups.append([replace(part, trees=own) for part, own in zip(parts, trees, strict=True)])
    return _mixed(groups, np.ones(len(groups)))


def _response(model: Any, trees: Trees) -> Part:
    """The part that gives what a calibrator takes from `model`."""
    rows = probe_rows([trees], 32)
    if not hasattr(model, "decision_function"):
        rounded = ask(model, "predict_proba", rows).dtype == np.float32
        return stages.response(trees, None, rounded)
    # A decision function is a multiple of the scores, but which depends on the model and its loss.
    scores = trees.raw(trees.apply(rows)).ravel()
    scale = np.linalg.lstsq(scores[:, None], ask(model, "decision_function", rows).ravel())[0][0]
    return stages.response(trees, float(scale), rounded=False)


def _calibrated(pair: Any, dtype: Any) -> Part:
    (part,) = _parts(pair.estimator, dtype, for_calibrator=True)
    if len(pair.estimator.classes_) != len(pair.classes):
        raise ValueError(
            "A fold of this CalibratedClassifierCV was trained without some class, which cannot be "
            "exported. Fit it with ensemble=False."
        )
    fitted = pair.calibrators
    if pair.method == "temperature":
        on_probabilities = not hasattr(pair.estimator, "decision_function")
        return stages.temperature(part, float(fitted[0].beta_), on_probabilities)
    if pair.method == "sigmoid":
        return stages.sigmoid(part, *np.array([(one.a_, one.b_) for one in fitted], float).T)
    if pair.method == "isotonic":
        knots = [np.array([one.X_thresholds_, one.y_thresholds_], float) for one in fitted]
        return stages.isotonic(part, tuple(knots))
    raise ValueError(f"Calibration by method={pair.method!r} cannot be exported.")
