"""See through the estimators that hold an ensemble, and put a new one in its place."""

from __future__ import annotations

import itertools
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.rows import count_rows, take_rows
from skprune.data.target import Target
from skprune.models import calibration, decisions, isolation, training
from skprune.models.autogluon import as_estimator, is_predictor
from skprune.models.base import Adapter, Overlap
from skprune.models.inputs import by_name, names_of
from skprune.models.onnx_model import opened
from skprune.models.registry import adapt
from skprune.models.steps import steps_saw

_HOLDERS = FrozenEstimator, CalibratedClassifierCV, *decisions.THRESHOLDS
# A search records its candidates here, and a candidate may be a fitted model.
_SEARCH_RECORDS = ("param_grid", "param_distributions", "best_params_", "cv_results_")


@dataclass(frozen=True, eq=False)
class Unwrapped:
    """An ensemble, and the wrappers that were around it.

    Attributes
    ----------
    ensemble
    layers : tuple
        The wrappers, outermost first. They are copies, so refitting the original leaves them be.
    folds : tuple
        Where a calibrator held a forest for each fold, those forests. `ensemble` is then all their
        trees as one forest, which the original's calibrators do not fit.
    """

    ensemble: Any
    layers: tuple[Any, ...] = ()
    folds: tuple[Any, ...] = ()

    @property
    def calibrated(self) -> bool:
        """Whether `rewrap` fits a calibrator, and so needs rows that the ensemble never saw."""
        return any(isinstance(layer, CalibratedClassifierCV) for layer in self.layers)

    @property
    def needs_rows(self) -> bool:
        """Whether `rewrap` learns from rows: a calibrator, or the threshold of outliers."""
        return self.calibrated or isinstance(self.ensemble, IsolationForest)

    @property
    def threshold(self) -> float | None:
        """The second class's probability at which the label changes, if a wrapper sets that."""
        own = [layer for layer in self.layers if isinstance(layer, decisions.THRESHOLDS)]
        return decisions.threshold_of(own[0]) if own else None

    def inner_target(self, y: Any) -> Any:
        """`y` on the scale that the ensemble predicts."""
        for layer in self.layers:
            if isinstance(layer, TransformedTargetRegressor) and y is not None:
                y = decisions.inner_target(layer, y)
        return y

    @property
    def steps(self) -> list[Any]:
        """The pipeline steps before the ensemble, in order."""
        pipelines = [layer for layer in self.layers if isinstance(layer, Pipeline)]
        steps = [step for pipeline in pipelines for _, step in pipeline.steps[:-1]]
        return [step for step in steps if step not in (None, "passthrough")]

    @property
    def transformers(self) -> list[Any]:
        """The steps that act when predicting. Samplers act only in `fit`."""
        return [step for step in self.steps if not hasattr(step, "fit_resample")]

    def transform(self, X: Any) -> Any:
        """The rows as the ensemble receives them."""
        for step in self.transformers:
            X = step.transform(by_name(X, names_of(step)))
        X = by_name(X, names_of(self.ensemble))
        # Rows are picked later, which not every sparse format allows.
        return X.tocsr() if self.transformers and hasattr(X, "tocsr") else X

    def check(self, target: Target) -> None:
        """Refuse, before any slow work, rows that `rewrap` could not use."""
        if self.calibrated:
            calibration.check_every_class(target)

    def steps_saw(self, raw: Any, target: Target) -> bool:
        """Whether a target encoder or a sampler shows that it was fitted on these raw rows."""
        return steps_saw(self.steps, raw, target)

    def find_overlap(
        self, adapter: Adapter, X: Any, pool: Pool, target: Target, raw: Any = None
    ) -> Overlap | None:
        """As `adapter.find_overlap`, allowing for the wrappers. `raw` is `X` before `transform`."""
        if len(target) < pool.n_rows:  # a pool has a row for each target of each row
            values = target.values.reshape(len(target), -1)
            target = Target(np.broadcast_to(values, (len(target), adapter.n_targets)).ravel())
        if raw is not None and pool.n_rows == count_rows(raw) and self.steps_saw(raw, target):
            return Overlap(obstacle="a step of its pipeline learnt from their labels")
        for rows in (getattr(step, "sample_indices_", None) for step in self.steps):
            if rows is not None and len(rows) > pool.n_rows == rows.max() + 1:
                drawn = take_rows(X, rows)
                if adapter.find_overlap(drawn, adapter.read(drawn), target.take(rows)):
                    return Overlap(obstacle="a sampler repeated some of them")
        if not self.calibrated:
            return adapter.find_overlap(X, pool, target)
        # Each training row is held out of one fold only, so one of any two saw it.
        parts = [type(adapter)(fold) for fold in self.folds[:2]]
        pools = [part.read(X) for part in parts]
        for part, own in zip(parts or [adapter], pools or [pool], strict=True):
            if part.find_overlap(X, own, target) is not None:
                return Overlap(obstacle="the calibrator must be refitted, on rows that none saw")
        return None

    def retrain(self, X: Any, target: Target, seed: int, n_jobs: int | None = None) -> Any:
        """A whole model like this one, with every step fitted again on these raw rows, or None.

        A search keeps the settings that it chose. Only pipelines are around it, so `target` is
        on the ensemble's own scale.
        """
        return training.attempt(lambda: self._trained(X, target, seed, n_jobs))

    def _trained(self, X: Any, target: Target, seed: int, n_jobs: int | None) -> Any:
        steps: list[tuple[str, Any]] = []
        seeds, classifies = itertools.count(seed), target.classes is not None
        for step in self.steps:
            X, step = by_name(X, names_of(step)), training.seeded(step, seeds, classifies)
            if hasattr(step, "fit_resample"):
                X, labels = step.fit_resample(X, target.labels)
                target = Target.of(labels, target.classes, len(labels))
            else:
                X = step.fit_transform(X, target.labels)
                steps.append((f"step_{len(steps)}", step))
        try:
            adapter = adapt(self.ensemble)
        except TypeError:  # no ensemble
            blank = training.seeded(self.ensemble, seeds, classifies)
            model = training.fitted(blank, by_name(X, names_of(self.ensemble)), target)
        else:
            # The folds of a calibrator each had their share of the members.
            count = adapter.n_members // max(len(self.folds), 1)
            model = adapter.retrain(X, target, seed, n_jobs, n_members=count)
        return Pipeline([*steps, ("model", model)]) if steps and model is not None else model

    def rewrap(
        self, ensemble: Any, X: Any = None, y: Any = None, sample_weight: Array | None = None
    ) -> Any:
        """Copies of the wrappers, around another ensemble.

        A calibrator is refitted on `X` (as given by `transform`) and `y`, or without them is kept.
        """
        # `core` is `model` without its transformers, so it takes `X` as it is.
        if isinstance(ensemble, IsolationForest) and X is not None:
            ensemble = isolation.with_threshold(self.ensemble, ensemble, X)
        model = core = ensemble
        for layer in reversed(self.layers):
            if isinstance(layer, FrozenEstimator):
                model = FrozenEstimator(model)
            elif isinstance(layer, Pipeline):
                model = _with_steps(layer, model)
            elif isinstance(layer, CalibratedClassifierCV):
                rows = X, y, sample_weight
                core = layer if X is None else calibration.refitted(layer, core, *rows)
                model = calibration.around(core, model)
            elif isinstance(layer, decisions.THRESHOLDS):
                model = decisions.with_classifier(layer, model)
            elif isinstance(layer, TransformedTargetRegressor):
                model = decisions.with_regressor(layer, model)
            else:
                model = _with_best(layer, model)
        return model


def unwrap(model: Any) -> Unwrapped:
    """Find the ensemble inside any of the wrappers that we know, nested in any order."""
    if isinstance(model, FrozenEstimator):
        layer, inside = FrozenEstimator(model.estimator), unwrap(model.estimator)
    elif isinstance(model, Pipeline):
        layer, inside = _with_steps(model, model.steps[-1][1]), unwrap(model.steps[-1][1])
    elif isinstance(model, CalibratedClassifierCV):
        check_is_fitted(model)
        try:
            layer, inside = copy(model), _inside_calibrator(model)
        except (TypeError, ValueError):  # as a whole it can still teach
            return Unwrapped(model)
    elif isinstance(model, decisions.THRESHOLDS):
        layer, inside = copy(model), unwrap(decisions.classifier_in(model))
    elif isinstance(model, TransformedTargetRegressor):
        check_is_fitted(model)
        layer, inside = copy(model), unwrap(model.regressor_)
    elif _is_search(model):
        layer, inside = copy(model), unwrap(_best_of(model))
    elif is_predictor(model):
        return unwrap(as_estimator(model))
    elif hasattr(model, "_native_model"):
        return unwrap(model._native_model())
    else:
        return Unwrapped(opened(model))
    return replace(inside, layers=(layer, *inside.layers))


class OpaqueCalibrator:
    """In the place of an adapter, it says why `unwrap` left a calibrator whole."""

    def __init__(self, model: Any) -> None:
        _inside_calibrator(model)
        raise TypeError("A CalibratedClassifierCV has no adapter. Pass it to unwrap first.")

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, CalibratedClassifierCV)


def innermost(model: Any) -> Any:
    """The estimator that wrappers will train, before they are fitted."""
    while True:
        if isinstance(model, Pipeline):
            model = model.steps[-1][1]
        elif isinstance(model, TransformedTargetRegressor):
            model = model.regressor
        elif isinstance(model, _HOLDERS) or _is_search(model):
            model = model.estimator
        else:
            return model


def _is_search(model: Any) -> bool:
    # Their base class is private, and other libraries' searches follow it without inheriting.
    return all(hasattr(model, name) for name in ("estimator", "refit", "scoring", "error_score"))


def _inside_calibrator(model: CalibratedClassifierCV) -> Unwrapped:
    distinct = {id(pair.estimator): pair.estimator for pair in model.calibrated_classifiers_}
    insides = [unwrap(estimator) for estimator in distinct.values()]
    folds = [
        calibration.relabelled(forest, model.classes_)
        for inside in insides
        for forest in inside.folds or [inside.ensemble]
    ]
    if len(folds) == 1:
        return replace(insides[0], ensemble=folds[0])
    same_input = len({joblib.hash(inside.transformers) for inside in insides}) == 1
    return Unwrapped(calibration.merged(folds, same_input), insides[0].layers, tuple(folds))


def _best_of(search: Any) -> Any:
    check_is_fitted(search)
    if not hasattr(search, "best_estimator_"):
        raise ValueError(
            f"This {type(search).__name__} holds no fitted model, as with refit=False. Fit a model "
            "with its best_params_, and pass that."
        )
    return search.best_estimator_


def _with_steps(pipeline: Pipeline, last: Any) -> Pipeline:
    new = copy(pipeline)
    new.steps = [*deepcopy(list(pipeline.steps[:-1])), (pipeline.steps[-1][0], last)]
    return new


def _with_best(search: Any, best: Any) -> Any:
    new = copy(search)
    new.best_estimator_, new.estimator = best, clone(best)
    if new.scoring is None:  # the default scorer holds the estimator that it was made for
        new.scorer_ = check_scoring(new.estimator)
    for name in _SEARCH_RECORDS:
        if name in vars(new):
            setattr(new, name, _unfitted(getattr(new, name)))
    return new


def _unfitted(value: Any) -> Any:
    """A copy of a search's records, in which each model is reduced to its settings."""
    if isinstance(value, FrozenEstimator):
        return _unfitted(value.estimator)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value)(**_unfitted(value.get_params(deep=False)))
    if isinstance(value, dict):
        return {key: _unfitted(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_unfitted, value))
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.copy()
        cells = np.ma.getdata(value)
        for index in np.ndindex(cells.shape):
            cells[index] = _unfitted(cells[index])
        return value
    return deepcopy(value)
