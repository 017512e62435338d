"""Turn a fitted model into a plan, and check the plan against the model."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from skprune._typing import Array
from skprune.export import _inputs, _stages
from skprune.export.plan import TOLERANCE, Part, Plan, one_score
from skprune.models import adapt, unwrap
from skprune.models.sklearn_trees import flatten
from skprune.result import Result
from skprune.trees.flat import Trees

_CHECKED_ROWS = 256


def read_plan(model: Any, dtype: Any) -> Plan:
    """What to export for `model`, taking rows of `dtype`. It has been checked against the model."""
    if dtype is None or dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f"dtype must be 'float32' or 'float64'; got {dtype!r}.")
    model = _held(model)
    parts = _parts(model, np.dtype(dtype).type)
    plan = Plan(tuple(parts), _classes(model), _feature_names(model))
    _check(plan, model)
    return plan


def _held(model: Any) -> Any:
    """The model inside any holders that only pass rows on to it."""
    if isinstance(model, Result):
        return _held(model.model)
    if isinstance(model, FrozenEstimator):
        return _held(model.estimator)
    if type(model).__module__.startswith("skprune.estimators.") and _is_fitted_holder(model):
        return _held(model.estimator_)
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        # Without a best model, `unwrap` says what to do.
        return _held(model.best_estimator_ if hasattr(model, "best_estimator_") else unwrap(model))
    return model


def _is_fitted_holder(model: Any) -> bool:
    check_is_fitted(model)
    return type(model).__name__.startswith(("Pruned", "Compressed"))


def _split(pipeline: Pipeline) -> tuple[list[Any], Any]:
    """The steps that change rows when predicting, and the model after them."""
    steps = [_held(step) for _, step in pipeline.steps if step not in (None, "passthrough")]
    return [step for step in steps[:-1] if not hasattr(step, "fit_resample")], steps[-1]


def _parts(model: Any, dtype: Any, for_calibrator: bool = False) -> list[Part]:
    model = _held(model)
    if isinstance(model, Pipeline):
        steps, last = _split(model)
        parts = _parts(last, dtype, for_calibrator)
        for step in reversed(steps):
            parts = [replace(part, trees=_inputs.before(step, part.trees)) for part in parts]
        return parts
    if isinstance(model, CalibratedClassifierCV | VotingClassifier | VotingRegressor):
        check_is_fitted(model)
        if for_calibrator:
            raise ValueError(
                f"A CalibratedClassifierCV around a {type(model).__name__} cannot be exported. "
                "Calibrate each tree model once, by itself."
            )
        if isinstance(model, CalibratedClassifierCV):
            pairs = model.calibrated_classifiers_
            return _mixed([[_calibrated(pair, dtype)] for pair in pairs], np.ones(len(pairs)))
        return _voters(model, dtype)
    trees = _inputs.for_dtype(_trees(model), dtype)
    classes = _classes(model)
    if classes is None:
        return [_stages.values(trees)]
    if len(classes) < 2:
        raise ValueError(f"This {type(model).__name__} knows one class, so it is a constant.")
    if len(classes) == 2:
        trees = one_score(trees)
    return [_response(model, trees) if for_calibrator else _stages.probabilities(trees)]


def _trees(model: Any) -> Trees:
    name = type(model).__name__
    if isinstance(model, DecisionTreeClassifier | DecisionTreeRegressor):
        check_is_fitted(model)
        if model.n_outputs_ != 1:
            raise ValueError(f"This {name} is multi-output, which cannot be exported.")
        value, n_features = model.tree_.value[:, 0], model.n_features_in_
        offset = np.zeros(value.shape[1])
        trees = flatten([model], [value], offset=offset, n_features=n_features, average=True)
    else:
        try:
            trees = adapt(model).read_trees()
        except TypeError as error:
            raise TypeError(
                f"This {name} cannot be exported. Only sums and means of decision trees can: "
                "forests, bagged trees, boosters, and votes among those."
            ) from error
    if trees.irregular:
        raise ValueError(
            f"This {name} has {trees.irregular}, which cannot be exported exactly. Train it on "
            "numeric columns, with NaN for a missing value."
        )
    if not np.isfinite(trees.value[trees.left < 0]).all():
        raise ValueError(f"This {name} has leaves that are not finite, which cannot be exported.")
    return trees


def _classes(model: Any) -> Array | None:
    if hasattr(model, "fit"):
        # CatBoost's regressors have an empty list of classes.
        return np.asarray(model.classes_) if len(getattr(model, "classes_", ())) else None
    return adapt(model).classes


def _feature_names(model: Any) -> tuple[str, ...] | None:
    names = _inputs.column_names(model)
    return None if names is None else tuple(map(str, names))


def _mixed(groups: Sequence[list[Part]], weights: Array) -> list[Part]:
    return [
        replace(part, weight=part.weight * share)
        for parts, share in zip(groups, weights / weights.sum(), strict=True)
        for part in parts
    ]


def _voters(model: Any, dtype: Any) -> list[Part]:
    groups = [_parts(member, dtype) for member in model.estimators_]
    used = [member != "drop" for _, member in model.estimators]
    weights = np.ones(len(groups)) if model.weights is None else np.array(model.weights)[used]
    if getattr(model, "voting", None) == "hard":
        if any(len(parts) > 1 for parts in groups):
            raise ValueError(
                "A hard VotingClassifier cannot be exported when a member is itself a vote, or is "
                'calibrated on several folds. Use voting="soft".'
            )
        groups = [[_stages.vote(part)] for (part,) in groups]
    return _mixed(groups, weights)


def _response(model: Any, trees: Trees) -> Part:
    """The part that gives what a calibrator takes from `model`."""
    rows = _probe_rows([trees], 32)
    if not hasattr(model, "decision_function"):
        rounded = _ask(model, "predict_proba", rows).dtype == np.float32
        return _stages.response(trees, None, rounded)
    # A decision function is a multiple of the scores, but which depends on the model and its loss.
    scores = trees.raw(trees.apply(rows)).ravel()
    scale = np.linalg.lstsq(scores[:, None], _ask(model, "decision_function", rows).ravel())[0][0]
    return _stages.response(trees, float(scale), rounded=False)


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
        return _stages.temperature(part, float(fitted[0].beta_), on_probabilities)
    if pair.method == "sigmoid":
        return _stages.sigmoid(part, *np.array([(one.a_, one.b_) for one in fitted], float).T)
    if pair.method == "isotonic":
        knots = [np.array([one.X_thresholds_, one.y_thresholds_], float) for one in fitted]
        return _stages.isotonic(part, tuple(knots))
    raise ValueError(f"Calibration by method={pair.method!r} cannot be exported.")


def _ask(model: Any, method: str, rows: Array) -> Array:
    # A library's bare booster has no scikit-learn methods, but its adapter does.
    asked = model if hasattr(model, "fit") else adapt(model)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        try:
            return np.asarray(getattr(asked, method)(_inputs.as_input(model, rows)))
        except Exception as error:  # Each library has error classes of its own.
            raise ValueError(
                f"This {type(model).__name__} cannot be exported, as it does not take a matrix of "
                f"numbers. Train it on numeric columns, not on categories or text. ({error})"
            ) from error


def _probe_rows(all_trees: Sequence[Trees], n_rows: int) -> Array:
    """Rows in which every value lies on a threshold, or is the next number above one."""
    rng, dtype = np.random.default_rng(0), all_trees[0].input_dtype
    # Most models refuse infinity, and sum their input to look for it.
    usable = [(trees.left >= 0) & (np.abs(trees.threshold) < 1e30) for trees in all_trees]
    pairs = list(zip(all_trees, usable, strict=True))
    feature = np.concatenate([trees.feature[splits] for trees, splits in pairs])
    threshold = np.concatenate([trees.threshold[splits] for trees, splits in pairs])
    by_feature = threshold[np.argsort(feature, kind="stable")]
    counts = np.bincount(feature, minlength=all_trees[0].n_features)
    used = np.flatnonzero(counts)
    picks = (counts.cumsum() - counts)[used] + rng.integers(counts[used], size=(n_rows, len(used)))
    on = by_feature[picks].astype(dtype)
    rows = np.zeros((n_rows, len(counts)), dtype)
    rows[:, used] = np.where(rng.random(on.shape) < 0.5, on, np.nextafter(on, dtype(np.inf)))
    return rows


def _check(plan: Plan, model: Any) -> None:
    rows = _probe_rows([part.trees for part in plan.parts], _CHECKED_ROWS)
    holed = np.where(np.random.default_rng(0).random(rows.shape) < 0.25, np.nan, rows)
    try:
        wrong = _disagreements(plan, model, np.vstack([rows, holed]))
    except ValueError:
        # The model does not take NaN.
        wrong = _disagreements(plan, model, rows)
    if wrong.any():
        raise ValueError(
            f"This {type(model).__name__} cannot be exported exactly: its trees, as skprune reads "
            f"them, differ from its own predictions on {wrong.sum()} of {len(wrong)} trial rows. "
            "A subclass, a custom loss or a custom decision rule can cause that."
        )


def _disagreements(plan: Plan, model: Any, rows: Array) -> Array:
    """Whether the plan's output differs from the model's, for each row."""
    planned, predicted = plan.predict(rows), _ask(model, "predict", rows).ravel()
    if plan.classes is None:
        # Some libraries add up their leaves in float32.
        return ~np.isclose(planned[:, 0], predicted, 0, TOLERANCE / 10 * np.abs(planned).max())
    chosen = (planned * (predicted[:, None] == plan.classes)).sum(axis=1)
    wrong: Array = chosen < planned.max(axis=1) - TOLERANCE
    if hasattr(model, "predict_proba") or not hasattr(model, "fit"):
        wrong |= ~np.isclose(planned, _ask(model, "predict_proba", rows), 0, TOLERANCE).all(axis=1)
    return wrong
