"""The columns that a whole model takes."""

from __future__ import annotations

from typing import Any

from skprune.models.boosters.catboost import CatBoostAdapter
from skprune.models.boosters.lightgbm import LightGBMAdapter
from skprune.models.boosters.xgboost import XGBoostAdapter
from skprune.models.inputs import Inputs, sklearn_inputs, stored_names
from skprune.models.registry import adapt
from skprune.models.wrappers import unwrap


def booster_inputs(model: Any) -> Inputs | None:
    """None unless this is XGBoost's, LightGBM's or CatBoost's own, which store their categories."""
    if not any(own.accepts(model) for own in (XGBoostAdapter, LightGBMAdapter, CatBoostAdapter)):
        return None
    try:
        return adapt(model).inputs
    except ValueError:  # it has no trees that can be read, but it still predicts
        names = stored_names(model)
        return Inputs(names, getattr(model, "n_features_in_", len(names) if names else None))


def inputs_of(model: Any) -> Inputs:
    """For a pipeline, what its first step takes."""
    wrapped = unwrap(model)
    if wrapped.transformers:
        return sklearn_inputs(wrapped.transformers[0])
    try:
        return adapt(wrapped.ensemble).inputs
    except TypeError:  # not an ensemble
        return sklearn_inputs(wrapped.ensemble)
