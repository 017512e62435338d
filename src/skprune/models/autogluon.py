"""AutoGluon's `TabularPredictor`: ask it, read its models, and write one that holds only some."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import FixedThresholdClassifier

from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.data.rows import spread_rows
from skprune.data.target import Target
from skprune.models.inputs import as_pandas, by_name

_TIMED_ROWS, _TIMINGS = 1000, 3


def is_predictor(model: Any) -> bool:
    return is_from(model, "autogluon.tabular", "TabularPredictor")


@contextmanager
def _quiet() -> Iterator[None]:
    """AutoGluon would log the work on a copy as if it were done to the user's predictor."""
    logger = logging.getLogger("autogluon")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def as_estimator(model: Any) -> Any:
    """A predictor as a scikit-learn model, with its decision threshold. Anything else as it is."""
    if not is_predictor(model):
        return model
    _check_fitted(model)
    estimator = (PredictorClassifier if model.can_predict_proba else PredictorRegressor)(model)
    if model.decision_threshold in (None, 0.5):
        return estimator
    return FixedThresholdClassifier(
        estimator,
        threshold=model.decision_threshold,
        pos_label=model.positive_class,
        response_method="predict_proba",
    )


class _Estimator(BaseEstimator):
    """It takes just the predictor's features, so a frame may hold the label too."""

    def __init__(self, predictor: Any) -> None:
        self.predictor = predictor
        self.feature_names_in_ = np.array(list(map(str, predictor.original_features)), object)
        self.n_features_in_ = len(self.feature_names_in_)

    def fit(self, X: Any, y: Any) -> NoReturn:
        raise TypeError("An AutoGluon predictor is fitted only once.")

    def __getstate__(self) -> dict[str, Any]:
        """With the models, so that its size is theirs."""
        return vars(self) | dict.fromkeys(["predictor", "_loaded"], self._loaded)

    @cached_property
    def _loaded(self) -> Any:
        """A copy with its models in memory. The original would read them again for each call."""
        loaded = deepcopy(self.predictor)
        with _quiet():
            loaded.unpersist()
            loaded.persist()
        return loaded

    def _frame(self, X: Any) -> pd.DataFrame:
        X = pd.DataFrame(by_name(as_pandas(X), self.feature_names_in_.tolist()))
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} columns, but the predictor takes {self.n_features_in_}."
            )
        return X.set_axis(self.predictor.original_features, axis=1).reset_index(drop=True)

    def predict(self, X: Any) -> Array:
        return np.asarray(self._loaded.predict(self._frame(X)))


class PredictorRegressor(RegressorMixin, _Estimator):
    pass


class PredictorClassifier(ClassifierMixin, _Estimator):
    @property
    def classes_(self) -> Array:
        """Sorted, whereas AutoGluon puts the positive class last."""
        return np.sort(self.predictor.class_labels)

    def predict_proba(self, X: Any) -> Array:
        order = np.argsort(self.predictor.class_labels)
        return self._loaded.predict_proba(self._frame(X)).to_numpy(np.float64)[:, order]


class Stack:
    """A predictor's models, and their predictions for rows that they were not trained on.

    Attributes
    ----------
    names : list of str
        The models that can predict, other than weighted ensembles.
    needs : bool array of shape (models, models)
        Each model's ancestors, and itself.
    in_use : bool array of shape (models,)
        The models behind the predictor's own predictions.
    outputs : array of shape (models, rows) or (models, rows, classes)
    whole : array
        The predictor's own output. Like the others, it is from before any temperature scaling.
    threshold : float or None
        For two classes, the second's probability above which it is predicted.
    target : Target
        Only the classes that the models were trained on count: AutoGluon drops rare ones.
    """

    def __init__(self, predictor: Any) -> None:
        _check(predictor)
        # Loading and timing models changes what a predictor holds in memory.
        self.predictor, self._best = deepcopy(predictor), predictor.model_best
        self._trainer = trainer = self.predictor._trainer
        self.threshold = predictor.decision_threshold
        usable = predictor.model_names(can_infer=True)
        self._ensembles = [name for name in usable if _only_weighs(trainer, name)]
        self.names = [name for name in usable if name not in self._ensembles]
        *needs, self.in_use = (
            np.isin(self.names, trainer.get_minimum_model_set(name))
            for name in (*self.names, self._best)
        )
        self.needs = np.array(needs)
        self._X, self._y = predictor.load_data_internal("val" if predictor.has_val else "train")
        stored = np.array(self._stored([*self.names, self._best]), np.float64)
        # Some ways of splitting leave rows out of every fold.
        self._covered = np.isfinite(stored.reshape(*stored.shape[:2], -1)).all(axis=(0, 2))
        self._native = stored[:-1, self._covered]
        self._set_rows(stored[:, self._covered], self._y[self._covered], self._stored_weights())

    def _stored(self, names: Sequence[str]) -> list[Array]:
        """A model that was refitted on all the rows is known by the one that it came from."""
        parents = self._trainer.model_refit_map(inverse=True)
        sources = [parents.get(name, name) for name in names]
        if self.predictor.has_val:
            found = self._trainer.get_model_pred_proba_dict(self._X, sources, use_val_cache=True)
            return [found[name] for name in sources]
        return [self._trainer.get_model_oof(name) for name in sources]

    def _stored_weights(self) -> Array | None:
        if not self.predictor.weight_evaluation:
            return None
        return self._X[self.predictor.sample_weight].to_numpy(np.float64)[self._covered]

    def _set_rows(self, native: Array, y: Any, weights: Array | None) -> None:
        if self._trainer.problem_type == "binary":
            native = np.stack([1 - native, native], axis=2)
        elif native.ndim == 3:  # they are stored in single precision
            native = native / native.sum(axis=2, keepdims=True)
        self.outputs, self.whole = native[:-1], native[-1]
        codes = np.arange(native.shape[2]) if native.ndim == 3 else None
        self.target = Target.of(np.asarray(y), codes, len(y), weights)
        if codes is not None:
            classes = np.asarray(self.predictor.transform_labels(codes, inverse=True))
            self.target = replace(self.target, classes=classes)

    @_quiet()
    def add_rows(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Judge on these rows too, but for any that the predictor was fitted with."""
        predictor, rows = self.predictor, self._transformed(X)
        classes = np.asarray(predictor.class_labels) if predictor.can_predict_proba else None
        given = Target.of(y, classes, len(rows), sample_weight)
        labels = np.asarray(predictor.transform_labels(given.labels), np.float64)
        known = [predictor.load_data_internal(part, return_y=False)[0] for part in ("train", "val")]
        seen = [_hashes(own[rows.columns]) for own in known if own is not None]
        new = ~np.isin(_hashes(rows), np.concatenate(seen)) & (labels == labels)
        if not new.any():
            return
        names = [*self.names, self._best]
        self.predictor.unpersist()
        if self._temperature is not None:
            self.predictor.persist([self._best], with_ancestors=False, max_memory=None)
            self._trainer.load_model(self._best).temperature_scalar = None
        found = self._trainer.get_model_pred_proba_dict(rows[new], names)
        old = np.concatenate([self.outputs, self.whole[None]])
        old = old[..., 1] if self._trainer.problem_type == "binary" else old
        self._set_rows(
            np.concatenate([old, [found[name] for name in names]], axis=1),
            np.concatenate([self.target.values, labels[new].astype(self.target.values.dtype)]),
            np.concatenate([self.target.weights, given.weights[new]]),
        )

    def _transformed(self, X: Any) -> pd.DataFrame:
        X, names = as_pandas(X), self.predictor.original_features
        if not isinstance(X, pd.DataFrame):
            raise TypeError(f"X must be a data frame, as AutoGluon takes; got {type(X).__name__}.")
        return self.predictor.transform_features(by_name(X, list(map(str, names))))

    def loss(self, target: Target, output: Array) -> float:
        """The predictor's own metric, as an error, at its own decision threshold."""
        metric, weights = self.predictor.eval_metric, target.sample_weight
        if self._trainer.problem_type == "binary":
            threshold = 0.5 if self.threshold is None else self.threshold
            output = (output[:, 1] > threshold) * 1 if metric.needs_pred else output[:, 1]
        elif output.ndim == 2 and metric.needs_pred:
            output = output.argmax(axis=1)
        if metric.needs_threshold and not np.ptp(target.values):  # one class has no ranking
            return np.nan
        return float(metric.error(target.values, output, sample_weight=weights))

    @_quiet()
    def latencies(self, X: Any) -> tuple[Array, float]:
        """Each model's seconds a row once it is in memory, and those that any choice takes.

        The leaderboard's times will not do: there each row meets only one fold of a bagged model.
        """
        fixed = self.predictor._learner.preprocess_1_time or 0.0
        if X is None:
            rows = self._X.iloc[np.arange(_TIMED_ROWS) % len(self._X)]
        else:
            X, timings = spread_rows(as_pandas(X), _TIMED_ROWS)[1], []
            for _ in range(_TIMINGS):
                start, rows = perf_counter(), self._transformed(X)
                timings.append(perf_counter() - start)
            fixed = min(timings) / len(rows)
        found: dict[str, Array] = {}
        seconds = {}
        for name in self.predictor.model_names(can_infer=True):  # ancestors come first
            self.predictor.unpersist()
            self.predictor.persist([name], with_ancestors=False, max_memory=None)
            timings = []
            for _ in range(_TIMINGS):
                found.pop(name, None)
                start = perf_counter()
                found = self._trainer.get_model_pred_proba_dict(rows, [name], found)
                timings.append(perf_counter() - start)
            seconds[name] = min(timings) / len(rows)
        self.predictor.unpersist()
        weighing = min((seconds[name] for name in self._ensembles), default=0.0)
        return np.array([seconds[name] for name in self.names]), fixed + weighing

    def sizes(self) -> Array:
        """Each model's bytes on disk."""
        return np.array([self._trainer.load_model(name).disk_usage() for name in self.names], float)

    def write(self, weights: Array | None) -> Any:
        """A predictor that mixes the models by `weights`, or for None as the original does.

        It lies in a new folder beside the original's, and holds no rows.
        """
        home = Path(self.predictor.path).resolve()
        with TemporaryDirectory(dir=home.parent, prefix=".skprune-") as folder, _quiet():
            draft = type(self.predictor).load(str(shutil.copytree(home, Path(folder) / "draft")))
            best = self._best if weights is None else self._weigh(draft, weights)
            draft.set_model_best(best, save_trainer=True)
            draft.delete_models(models_to_keep=best, dry_run=False)
            if draft.problem_type == "binary":  # one that was set by hand may not be saved yet
                draft.set_decision_threshold(self.threshold)
            draft.save_space()
            draft.save(silent=True)
            names = (f"{home.name}-pruned{f'-{n}' if n > 1 else ''}" for n in count(1))
            final = next(path for path in map(home.with_name, names) if not path.exists())
            small = type(draft).load(str(Path(draft.path).rename(final)))
            small.persist()
        return small

    def _weigh(self, draft: Any, weights: Array) -> str:
        """Add the weighted ensemble to `draft`, and return its name."""
        trainer, members = draft._trainer, np.flatnonzero(weights)
        names = [self.names[member] for member in members]
        if self._temperature is not None and self._best in self.names:
            _set_temperature(trainer, self._best, None)  # the search saw it unscaled
        stored = dict(zip(names, self._native[members], strict=True))
        X = trainer.get_inputs_to_stacker(
            self._X[self._covered],
            base_models=names,
            model_pred_proba_dict=stored,
            use_orig_features=False,
        )
        if (row_weights := self._stored_weights()) is not None:
            X[draft.sample_weight] = row_weights
        # No public method takes the weights.
        added = trainer.generate_weighted_ensemble(
            X,
            self._y[self._covered],
            level=1 + max(map(trainer.get_model_level, names)),
            base_model_names=names,
            stack_name="aux1",
            name_suffix="Pruned",
            check_if_best=False,
            child_cls="SIMPLE_ENS_WEIGHTED",
            child_hyperparameters={"weights": weights[members].tolist()},
        )
        if not added:
            raise RuntimeError(
                f"AutoGluon did not build the weighted ensemble: {draft.model_failures()}"
            )
        if self._temperature is not None:
            mixed = np.tensordot(weights, self.outputs, 1)
            _set_temperature(trainer, added[0], _best_temperature(mixed, self.target))
        return str(added[0])

    @cached_property
    def _temperature(self) -> float | None:
        return self._trainer.load_model(self._best).temperature_scalar


def _check_fitted(predictor: Any) -> None:
    if not predictor.is_fit:
        raise ValueError("This TabularPredictor is not fitted. Call its fit first.")


def _check(predictor: Any) -> None:
    _check_fitted(predictor)
    if predictor.problem_type not in ("binary", "multiclass", "regression"):
        raise ValueError(
            f"This TabularPredictor's problem_type is {predictor.problem_type!r}, but prune takes "
            "'binary', 'multiclass' or 'regression'. Use skprune.compress."
        )
    if not predictor._trainer.is_data_saved:
        raise ValueError(
            "This TabularPredictor no longer holds its models' out-of-fold predictions, as after "
            "save_space, clone_for_deployment or prune. Pass the full predictor, or use "
            "skprune.compress."
        )


def _only_weighs(trainer: Any, name: str) -> bool:
    return trainer.get_model_attribute(name, "type").__name__ == "WeightedEnsembleModel"


def _hashes(rows: pd.DataFrame) -> Array:
    return pd.util.hash_pandas_object(rows, index=False).to_numpy()


def _best_temperature(probabilities: Array, target: Target) -> float:
    logits, rows = np.log(probabilities.clip(1e-15)), np.arange(len(target))

    def log_loss(temperature: float) -> float:
        return -target.mean(special.log_softmax(logits / temperature, axis=1)[rows, target.values])

    return float(optimize.minimize_scalar(log_loss, bounds=(0.2, 5)).x)


def _set_temperature(trainer: Any, name: str, temperature: float | None) -> None:
    model = trainer.load_model(name)
    model.temperature_scalar = temperature
    model.save()
