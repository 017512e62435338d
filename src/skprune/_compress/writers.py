"""The family that a result comes back in: the matrix that its trees see, and how it is built."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    StackingClassifier,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from skprune import models
from skprune._base.typing import Array
from skprune._compress.source import Source
from skprune.models import Adapter, Holds, Inputs
from skprune.trees.flat import Trees
from skprune.trees.importance import importances

_MOST_CODES, _MOST_ONE_HOT = 255, 64
_WITHOUT_IMPORTANCES = (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    StackingClassifier,
)


class Writer(ABC):
    """Takes rows as the model inside the wrappers does.

    Attributes
    ----------
    n_categories : int array
        For each column of the matrix, as in `Trees`.
    same_columns : bool
        Whether that is the matrix that the source's own trees see.
    is_default : bool
        Whether the caller left the family to us.
    wide_leaves : bool
        Whether a leaf holds every output. If not, there is a copy of each tree for each.
    """

    n_categories: Array
    same_columns: bool
    wide_leaves: bool
    is_default = True

    @abstractmethod
    def encode(self, inputs: Any, features: Array) -> Array:
        """Some columns of the matrix."""

    @abstractmethod
    def write(self, trees: Trees) -> Any: ...


def writer_for(source: Source, into: str | None, inputs: Any, n_targets: int) -> Writer:
    """By default the source's own family, or failing that one of scikit-learn's."""
    trees, is_sparse = source.trees, sparse.issparse(inputs)
    if into is None and trees is not None:
        assert source.adapter is not None
        # Log odds fit a forest only inside a wrapper, which other tools cannot read.
        two_votes = (
            trees.link == "identity" and source.classes is not None and len(source.classes) == 2
        )
        if not two_votes or trees.n_categories.any():
            return _Own(source.adapter, trees)
    is_default = into is None
    n_targets = 1 if source.several_labels else n_targets  # each gets a model of its own
    if into is None:
        into = "forest" if n_targets > 1 else "gradient" if is_sparse else "sklearn"
    models.check_into(into, source.classes, n_targets)
    if into == "sklearn" and is_sparse:
        raise ValueError(
            'into="sklearn" is HistGradientBoosting, which takes no sparse rows. Pass '
            'into="lightgbm", or leave into out.'
        )
    writer = _Other(into, source, inputs)
    writer.is_default = is_default
    return writer


class _Own(Writer):
    same_columns = True

    def __init__(self, adapter: Adapter, trees: Trees) -> None:
        self._adapter, self.n_categories = adapter, trees.n_categories
        self._missing_left = (adapter.holds or Holds()).missing_left
        self.wide_leaves = trees.value.shape[1] == len(trees.offset)

    def encode(self, inputs: Any, features: Array) -> Array:
        adapter = self._adapter
        if sparse.issparse(inputs) and len(self.n_categories) == inputs.shape[1]:
            matrix = adapter.inputs.encode(inputs, features)
        else:
            matrix = adapter.encode(inputs)[:, features]
        if self._missing_left is None:
            return matrix
        # Where a gap must go one way, it is just the lowest or the highest number.
        fixed = np.isnan(matrix) & (self.n_categories[features] == 0)
        return np.where(fixed, np.where(self._missing_left[features], -np.inf, np.inf), matrix)

    def write(self, trees: Trees) -> Any:
        if self._missing_left is not None:
            fixed = self._missing_left[trees.feature]
            trees = replace(
                trees, missing_left=np.where(trees.category_set < 0, fixed, trees.missing_left)
            )
        return _with_importances(self._adapter.write_trees(trees), trees)


class _Other(Writer):
    def __init__(self, kind: str, source: Source, inputs: Any) -> None:
        if len(np.shape(inputs)) != 2:
            raise TypeError(
                f"This {source.name} takes documents, and trees need a table. Make it a Pipeline "
                "whose first step turns them into columns."
            )
        self._kind, self._classes, self.wide_leaves = kind, source.classes, kind == "forest"
        self._labels_like = source.wrapped.ensemble if source.several_labels else None
        self.wide_leaves &= not source.several_labels
        self._encoder: Any = None
        self._names = None
        self.n_categories = np.zeros(inputs.shape[1], np.intp)
        if text := _text_columns(inputs):
            self._fit_encoder(inputs, text)
        elif isinstance(inputs, pd.DataFrame) and all(isinstance(n, str) for n in inputs.columns):
            self._names = list(inputs.columns)
        trees = source.trees
        self.same_columns = not text and (trees is None or trees.n_features == inputs.shape[1])
        # XGBoost takes a cell that a sparse matrix leaves out for a gap.
        absent = np.nan if kind == "xgboost" else 0.0
        self._inputs = Inputs(None, len(self.n_categories), absent=absent)

    def _fit_encoder(self, inputs: Any, text: list[Any]) -> None:
        as_codes = models.holds_of(self._kind).categories
        if as_codes:
            step = OrdinalEncoder(
                handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=_MOST_CODES
            )
        else:
            step = OneHotEncoder(
                handle_unknown="ignore", max_categories=_MOST_ONE_HOT, sparse_output=False
            )
        self._encoder = ColumnTransformer([("text", step, text)], remainder="passthrough")
        # No gap is learnt as a category, so that None and NaN are one and the same unknown.
        filled = pd.DataFrame(inputs).ffill().bfill()
        filled = filled if isinstance(inputs, pd.DataFrame) else filled.to_numpy()
        matrix = self._encoder.set_output(transform="default").fit_transform(filled)
        self.n_categories = np.zeros(matrix.shape[1], np.intp)
        if as_codes:
            codes = np.nan_to_num(matrix[:, : len(text)].astype(np.float64))
            self.n_categories[: len(text)] = codes.max(axis=0) + 1

    def encode(self, inputs: Any, features: Array) -> Array:
        cells = inputs if self._encoder is None else self._encoder.transform(inputs)
        matrix = self._inputs.encode(cells, features)
        if not models.holds_of(self._kind).missing and np.isnan(matrix).any():
            raise ValueError(
                f"X has gaps, which a {self._kind} model cannot take. Pass into='lightgbm'."
            )
        return matrix

    def write(self, trees: Trees) -> Any:
        if self._labels_like is None:
            model = models.into(self._kind, trees, self._classes, self._names)
        else:
            model = models.labels_into(self._kind, trees, self._labels_like, self._names)
        model = _with_importances(model, trees)
        if self._encoder is None:
            return model
        return Pipeline([("columns", self._encoder), ("model", model)])


def _with_importances(model: Any, trees: Trees) -> Any:
    """A forest has them, and what stands in for one would not."""
    if isinstance(model, _WITHOUT_IMPORTANCES):
        model.feature_importances_ = importances(trees)
    return model


def _text_columns(inputs: Any) -> list[Any]:
    """The names, or else positions, of the columns that do not hold numbers."""
    if sparse.issparse(inputs):
        return []
    frame = pd.DataFrame(inputs, copy=False).infer_objects()
    named = all(isinstance(name, str) for name in frame.columns)
    return [
        name if named else position
        for position, (name, dtype) in enumerate(frame.dtypes.items())
        if not pd.api.types.is_numeric_dtype(dtype)
    ]
