"""The columns that a model takes, and the matrix of numbers that its trees route."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skprune._base.checks import listing
from skprune._base.typing import Array
from skprune.data.names import places_of


@dataclass(frozen=True, eq=False)
class Categories:
    """How a categorical column becomes the codes that `Trees` split on.

    Attributes
    ----------
    codes : int array
        The library's own code for each of the trees' codes, rising. CatBoost's are hashes.
    labels : list or None
        What a frame holds for each of the library's codes. None if cells are those codes.
    has_rest : bool
        Whether every other category has one more code. If not, it counts as missing.
    hashed : bool
        Whether a cell is hashed to give the library's code.
    """

    codes: Array
    labels: list[Any] | None = None
    has_rest: bool = False
    hashed: bool = False

    def __len__(self) -> int:
        return len(self.codes) + self.has_rest

    @property
    def values(self) -> list[Any]:
        """The cell that each of the trees' codes stands for."""
        codes = self.codes.tolist()
        return codes if self.labels is None else [self.labels[code] for code in codes]

    @property
    def unseen(self) -> float:
        """The code of a cell that is not among `values`."""
        return len(self.codes) if self.has_rest else np.nan

    def encode(self, own: Array) -> Array:
        """The trees' codes, from the library's own."""
        found = pd.Index(self.codes.astype(np.float64)).get_indexer(own.astype(np.float64))
        return np.where(found >= 0, found, np.where(np.isnan(own), np.nan, self.unseen))


@dataclass(frozen=True, eq=False)
class Inputs:
    """The columns that a model was trained on.

    Attributes
    ----------
    names : list of str or None
        None if it was trained on an array.
    count : int or None
        None where the model does not say, as when it takes one column of documents.
    categories : dict
        The `Categories` of each categorical column, by position.
    stand_in : float
        A number that counts as missing, as NaN does.
    absent : float
        What a cell that a sparse matrix leaves out counts as.
    obstacle : str
        Why the words of its categories cannot be told from the model, if they cannot.
    """

    names: list[str] | None
    count: int | None
    categories: dict[int, Categories] = field(default_factory=dict)
    dtype: type[np.float32] | type[np.float64] = np.float64
    stand_in: float = np.nan
    absent: float = 0.0
    obstacle: str = ""

    @property
    def n_categories(self) -> Array:
        return np.array([len(self.categories.get(j, ())) for j in range(self.count or 0)], np.intp)

    def encode(self, cells: Any, features: Array | None = None) -> Array:
        """What the trees route, from numbers and the library's own codes. It may be `cells`.

        With `features`, only those columns are given.
        """
        shape = np.shape(cells)
        if len(shape) != 2 or shape[1] != self.count:
            raise ValueError(f"X has shape {shape}, but the model takes {self.count} columns.")
        rows = self._dense(cells, features)
        columns = range(shape[1]) if features is None else features.tolist()
        coded = [(at, j) for at, j in enumerate(columns) if j in self.categories]
        if not np.isnan(self.stand_in):
            rows = np.where(rows == self.dtype(self.stand_in), self.dtype(np.nan), rows)
        elif coded:
            rows = rows.copy()
        for at, j in coded:
            rows[:, at] = self.categories[j].encode(np.floor(rows[:, at]))
        return rows

    def _dense(self, cells: Any, features: Array | None) -> Array:
        if sparse.issparse(cells):
            stored = sparse.csr_array(cells)
            stored = (stored if features is None else stored[:, features]).tocoo(copy=True)
            stored.sum_duplicates()
            rows = np.full(stored.shape, self.absent, self.dtype)
            rows[stored.row, stored.col] = stored.data
            return rows
        try:
            if isinstance(cells, pd.DataFrame):
                cells = cells.to_numpy(self.dtype, na_value=np.nan)
            rows = np.asarray(cells, self.dtype)
        except (TypeError, ValueError) as error:
            raise ValueError(f"X has a cell that the model needs as a number: {error}") from None
        return rows if features is None else rows[:, features]


def names_of(model: Any) -> list[str] | None:
    """The names by which to put a frame's columns in order for any model, if it needs that."""
    if isinstance(model, Pipeline):
        acting = [step for _, step in model.steps if step not in (None, "passthrough")]
        return names_of(next(step for step in acting if not hasattr(step, "fit_resample")))
    if isinstance(model, ColumnTransformer):  # it finds its own, and may not need them all
        return None
    held = getattr(model, "__dict__", {})
    if isinstance(model, list | tuple) or "named_estimators_" in held:
        members = held.get("estimators_", model)
        each = [names_of(own[1] if isinstance(own, tuple) else own) for own in members]
        return each[0] if each and each.count(each[0]) == len(each) else None
    if "calibrated_classifiers_" in held:
        return names_of(held["calibrated_classifiers_"][0].estimator)
    for inner in () if "estimators_" in held else ("best_estimator_", "estimator_", "regressor_"):
        if inner in held and not hasattr(model, "transform"):
            return names_of(held[inner])
    return names_of(model.estimator) if isinstance(model, FrozenEstimator) else stored_names(model)


def stored_names(model: Any) -> list[str] | None:
    """The names of the columns that a model was fitted on."""
    # scikit-learn's attribute, and then those of CatBoost and of XGBoost's and LightGBM's boosters.
    for attribute in ("feature_names_in_", "feature_names_", "feature_names", "feature_name"):
        if (names := getattr(model, attribute, None)) is not None:
            names = list(map(str, names() if callable(names) else names))
            made_up = ([f"{prefix}{j}" for j in range(len(names))] for prefix in ("", "Column_"))
            return None if names in made_up else names
    return None


def by_name(X: Any, names: Sequence[str] | None) -> Any:
    """A frame's columns in the order of `names`. Anything without names is taken by position."""
    columns = list(getattr(X, "columns", ()))
    if names is None or not columns or (given := list(map(str, columns))) == list(names):
        return X
    if not any(isinstance(column, str) for column in columns) and not set(names) <= set(given):
        return X
    places = places_of(given)
    if lacking := [name for name in names if name not in places]:
        raise ValueError(
            f"X lacks the columns {listing(lacking)}, which the model was trained on. It has "
            f"{listing(given)}. Add or rename them, or pass an array in the model's order."
        )
    order = [places[name] for name in names]
    if repeated := [given[at] for at in order if given.count(given[at]) > 1]:
        raise ValueError(f"X has several columns named {listing(repeated)}. Keep one of each.")
    return (
        X.iloc[:, order] if isinstance(X, pd.DataFrame) else X.select([columns[j] for j in order])
    )


def as_pandas(X: Any) -> Any:
    """Another library's frame as pandas' own, and anything else as it is."""
    return X.to_pandas() if hasattr(X, "to_pandas") else X


def with_codes(frame: Any, codes: dict[int, Array]) -> Any:
    """A frame with numbers at these positions. A negative one is a gap."""
    frame = frame.copy(deep=False)
    for position, own in codes.items():
        frame.isetitem(position, np.where(own < 0, np.nan, own))
    return frame


def category_columns(X: Any) -> list[int]:
    """The positions of a frame's columns of pandas' category type."""
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else ()
    return [j for j, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)]


def sklearn_inputs(model: Any, dtype: Any = np.float64) -> Inputs:
    """For any estimator that follows scikit-learn. Its own trees may have an encoder inside."""
    categories = {}
    if getattr(model, "_preprocessor", None) is not None:
        learnt = model._preprocessor.transformers_[0][1].categories_
        for j, own in zip(np.flatnonzero(model.is_categorical_).tolist(), learnt, strict=True):
            labels = [label for label in own.tolist() if label == label]
            categories[j] = Categories(np.arange(len(labels)), labels)
    count = getattr(model, "n_features_in_", None)
    return Inputs(stored_names(model), count, categories, dtype)
