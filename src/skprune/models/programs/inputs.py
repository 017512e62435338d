"""Move thresholds back through casts and preprocessing, so that they apply to the raw rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from skprune._base.typing import Array
from skprune.trees.flat import Trees

# Each column of their output rises with the same column of their input, and depends on no other.
_SCALERS = MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler


def column_names(model: Any) -> Any:
    """The names of the columns that a model was fitted on, or None."""
    # scikit-learn's attribute, and then those of CatBoost and of XGBoost's and LightGBM's boosters.
    for attribute in ("feature_names_in_", "feature_names_", "feature_names", "feature_name"):
        if (names := getattr(model, attribute, None)) is not None:
            return names() if callable(names) else names
    return None


def as_input(estimator: Any, rows: Array) -> Any:
    """A matrix in the form that the estimator was fitted on: with column names, if it had any."""
    names = column_names(estimator)
    return rows if names is None else pd.DataFrame(rows, columns=names)


def for_dtype(trees: Trees, dtype: Any) -> Trees:
    """Trees that take rows of `dtype`, and route each exactly as `trees` do."""
    splits = trees.left >= 0
    distinct, which = np.unique(trees.threshold[splits], return_inverse=True)
    threshold = np.zeros(trees.n_nodes)
    threshold[splits] = _last_within(distinct, lambda x: x.astype(trees.input_dtype), dtype)[which]
    return replace(trees, threshold=threshold, input_dtype=dtype)


def before(step: Any, trees: Trees) -> Trees:
    """Trees that take a pipeline step's input, from trees that take its output."""
    if type(step) in _SCALERS:
        return _before_scaler(step, trees)
    if isinstance(step, SelectorMixin):
        return among(trees, step.get_support(indices=True), step.n_features_in_)
    if type(step) is SimpleImputer and not step.add_indicator and pd.isna(step.missing_values):
        return _before_imputer(step, trees)
    raise ValueError(
        f"The Pipeline step {step!r} cannot be exported exactly. Scalers, feature selectors and a "
        "SimpleImputer of NaN can. Export the model after this step, and give it transformed rows."
    )


def among(trees: Trees, columns: Array, n_features: int) -> Trees:
    """Trees that take a wider table, of which they knew only `columns`."""
    feature = columns[np.where(trees.left >= 0, trees.feature, 0)]
    return replace(trees, feature=feature, n_features=n_features)


def _transform(step: Any, rows: Array) -> Array:
    return np.asarray(step.transform(as_input(step, rows.copy())))


def _before_imputer(step: SimpleImputer, trees: Trees) -> Trees:
    if step.statistics_.dtype.kind not in "iuf" and step.strategy != "constant":
        raise ValueError(
            f"The Pipeline step {step!r} was fitted on text, which cannot be exported."
        )
    fills = _transform(step, np.full((1, step.n_features_in_), np.nan, trees.input_dtype))[0]
    missing_left = fills[np.where(trees.left >= 0, trees.feature, 0)] <= trees.threshold
    # A column that was empty in training has no fill, and is dropped.
    kept = np.flatnonzero(~pd.isna(step.statistics_))
    return among(replace(trees, missing_left=missing_left), kept, step.n_features_in_)


def _before_scaler(step: Any, trees: Trees) -> Trees:
    splits = np.flatnonzero(trees.left >= 0)
    # Each split gets a cell of its own, in its feature's column.
    feature = trees.feature[splits]
    cells = pd.Series(feature).groupby(feature).cumcount().to_numpy(), feature
    rows = np.zeros((cells[0].max(initial=0) + 1, trees.n_features), trees.input_dtype)

    def scaled(x: Array) -> Array:
        rows[cells] = x
        return _transform(step, rows)[cells]

    threshold = np.zeros(trees.n_nodes)
    threshold[splits] = _last_within(trees.threshold[splits], scaled, trees.input_dtype)
    return replace(trees, threshold=threshold)


def _last_within(limits: Array, rising: Callable[[Array], Array], dtype: Any) -> Array:
    """For each limit, the largest number of `dtype` that `rising` maps to at most the limit.

    Floats are in the order of their bits, so this is a bisection with one round for each bit.
    """
    bits = np.dtype(f"i{np.dtype(dtype).itemsize}")

    def number(rank: Array) -> Array:
        return np.copysign(np.abs(rank).astype(bits).view(dtype), rank.astype(dtype))

    high = np.full(len(limits), np.array(np.inf, dtype).view(bits), np.int64)
    low = -high
    with np.errstate(over="ignore"):
        for _ in range(8 * bits.itemsize):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            finite = np.maximum(number(middle), np.finfo(dtype).min)
            within = rising(finite) <= limits
            low, high = np.where(within, middle, low), np.where(within, high, middle)
    return np.where(limits == np.inf, np.inf, number(low))
