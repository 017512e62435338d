"""Build a library's own model from trees alone.

A model of the right shape is fitted on a few made-up rows, and its adapter writes the trees into
it. So whatever else a release of the library keeps in a fitted model is there.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import FunctionTransformer

from skprune._base.checks import listing
from skprune._base.typing import Array
from skprune.data.names import spellable
from skprune.models.base import Holds
from skprune.models.inputs import Categories
from skprune.models.per_target import labels_joined, lists_probabilities
from skprune.models.registry import adapt
from skprune.trees import forms
from skprune.trees.flat import Trees

_HOLDS = {
    "lightgbm": Holds(),
    "xgboost": Holds(),
    "sklearn": Holds(),
    "gradient": Holds(missing=False, categories=False),
    "forest": Holds(categories=False),
}
KINDS = tuple(_HOLDS)
_MOST_BINS = 255


def holds_of(kind: str) -> Holds:
    """The splits that `into` can store in this kind of model."""
    if not isinstance(kind, str) or kind not in _HOLDS:
        raise ValueError(f"into must be one of {listing(KINDS)}; got {kind!r}.")
    return _HOLDS[kind]


def check_into(kind: str, classes: Array | None, n_targets: int = 1) -> None:
    """Refuse, before any slow work, what this kind of model cannot be."""
    holds_of(kind)
    if kind in ("lightgbm", "xgboost"):
        _library(kind)
    if kind == "xgboost" and classes is not None and classes.tolist() != list(range(len(classes))):
        raise ValueError(
            f"XGBoost's classifiers have the labels 0, 1, 2 and so on, but this model's are "
            f'{listing(classes)}. Pass into="lightgbm" or into="sklearn".'
        )
    if n_targets > 1 and kind not in ("xgboost", "forest"):
        raise ValueError(
            f"A {kind} model has one target, but this model has {n_targets}. Pass "
            'into="xgboost" or into="forest".'
        )


def into(
    kind: str, trees: Trees, classes: Array | None, feature_names: Sequence[str] | None = None
) -> Any:
    """A model that gives what `trees` do, on their matrix or a frame with these names.

    A categorical feature's cells are its codes, or NaN.
    """
    n_targets = len(trees.offset) if classes is None else 1
    check_into(kind, classes, n_targets)
    if not _HOLDS[kind].categories:
        if (trees.category_set >= 0).any():
            raise ValueError(f"A {kind} model cannot split on sets of categories.")
        trees = replace(trees, n_categories=np.zeros_like(trees.n_categories))
    if trees.link == "exp" and kind in ("gradient", "forest"):
        return _exponential(into(kind, replace(trees, link="identity"), None, feature_names))

    n_rows = 2 * (2 if classes is None else len(classes))
    X: Any = np.zeros((n_rows, trees.n_features))
    if feature_names is not None:
        X = pd.DataFrame(
            X, columns=list(map(spellable if kind == "lightgbm" else str, feature_names))
        )
    y = np.ones((n_rows, n_targets)).squeeze() if classes is None else np.tile(classes, 2)
    model = _unfitted(kind, trees, classes)
    defaults = type(model)().get_params()
    quick = {name: 1 for name in ("n_estimators", "max_iter", "n_jobs") if name in defaults}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the made-up rows
        model.set_params(**quick, random_state=0).fit(X, y / 2 if classes is None else y)
    if "n_jobs" in quick:
        model.set_params(n_jobs=None)
    if kind == "sklearn" and trees.n_categories.any():
        _take_codes(model, trees.n_categories)
    adapter: Any = adapt(model)
    if kind in ("lightgbm", "xgboost"):
        codes = {j: np.arange(n) for j, n in enumerate(trees.n_categories.tolist()) if n}
        known = {j: Categories(own, has_rest=kind == "xgboost") for j, own in codes.items()}
        adapter.inputs = replace(adapter.inputs, categories=known)
        adapter.trees = replace(adapter.trees, n_categories=adapter.inputs.n_categories)
    return adapter.write_trees(trees)


def labels_into(kind: str, trees: Trees, like: Any, names: Sequence[str] | None = None) -> Any:
    """A classifier of several labels, as `like` is, from trees with the log odds of each."""
    trees = forms.widened(trees)
    each = like.classes_ if lists_probabilities(like) else [np.arange(2)] * len(trees.offset)
    models = [
        into(kind, replace(trees, value=trees.value[:, [j]], offset=trees.offset[[j]]), own, names)
        for j, own in enumerate(each)
    ]
    return labels_joined(models, like)


def _unfitted(kind: str, trees: Trees, classes: Array | None) -> Any:
    role, link = "Regressor" if classes is None else "Classifier", trees.link
    if kind == "lightgbm":
        objective = {"exp": "poisson", "sigmoid": "cross_entropy"}.get(link)
        family = getattr(_library(kind), f"LGBM{role}")
        return family(objective=objective if classes is None else None, verbose=-1)
    if kind == "xgboost":
        objective = {"exp": "count:poisson", "sigmoid": "reg:logistic"}.get(link)
        settings: dict[str, Any] = {"objective": objective} if classes is None and objective else {}
        if trees.n_categories.any():
            kinds = ["c" if n else "q" for n in trees.n_categories]
            settings |= {"enable_categorical": True, "feature_types": kinds}
        return getattr(_library(kind), f"XGB{role}")(**settings)
    if kind == "sklearn":
        loss = {"loss": "poisson"} if link == "exp" else {}
        return getattr(ensemble, f"HistGradientBoosting{role}")(**loss)
    if kind == "gradient":
        return getattr(ensemble, f"GradientBoosting{role}")(learning_rate=1.0)
    return getattr(ensemble, f"RandomForest{role}")()


def _library(kind: str) -> Any:
    try:
        return import_module(kind)
    except ImportError as error:
        raise ImportError(f'into="{kind}" needs that library. Run: pip install {kind}') from error


def _take_codes(model: Any, n_categories: Array) -> None:
    """Let a HistGradientBoosting split on codes as they come. Its own encoder is slow."""
    if n_categories.max() > _MOST_BINS:
        raise ValueError(
            f"HistGradientBoosting takes {_MOST_BINS} categories in a column, but one has "
            f'{n_categories.max()}. Pass into="lightgbm".'
        )
    bins = model._bin_mapper
    model.is_categorical_, bins.is_categorical_ = (
        n_categories > 0,
        (n_categories > 0).view(np.uint8),
    )
    for j in np.flatnonzero(n_categories):
        bins.bin_thresholds_[j] = np.arange(n_categories[j], dtype=np.float64)


def _exponential(regressor: Any) -> TransformedTargetRegressor:
    model = TransformedTargetRegressor(clone(regressor), func=np.log, inverse_func=np.exp)
    model.transformer_ = FunctionTransformer(np.log, np.exp, validate=True).fit([[1.0]])
    model.regressor_, model._training_dim = regressor, 1
    if hasattr(regressor, "feature_names_in_"):
        model.feature_names_in_ = regressor.feature_names_in_
    return model
