"""The C4.5 decision tree, which is the member of the PEP paper's pools."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import (
    Tags,
    assert_all_finite,
    check_array,
    check_consistent_length,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skprune._base.checks import check_amounts, check_number, listing
from skprune._base.typing import Array
from skprune.study import _c45_kernels as kernels

_MOST_LOOKED_UP = 2**22


class C45Classifier(ClassifierMixin, BaseEstimator):
    """Quinlan's C4.5 tree (release 8), with the defaults of Weka's J48.

    It splits by gain ratio, gives a nominal column a branch for each value, and shares a row with a
    missing cell among the branches. It is pruned by upper confidence limits on its training
    errors, and a subtree may be raised into its parent's place. No step is random.

    Parameters
    ----------
    confidence : float or None, default 0.25
        Lower prunes more. It must be at most 0.5. None leaves the tree unpruned.
    min_samples_leaf : float, default 2
        The weight that at least two branches of a split must each have.
    categorical_features : list of int or str, optional
        Further nominal columns, by position or name. A data frame's columns of text, categories
        or truth values are nominal anyway.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    categories_ : dict
        The values of each nominal column, by position. A row with any other value gets the classes
        of the node that tests it.
    n_nodes_, n_leaves_ : int

    Notes
    -----
    A weight counts as that many rows, so weights that add up to 1 give a single leaf.

    References
    ----------
    J. R. Quinlan, "C4.5: Programs for Machine Learning" (1993), and "Improved Use of Continuous
    Attributes in C4.5" (JAIR 4, 1996).

    Examples
    --------
    >>> import pandas as pd
    >>> days = pd.DataFrame({"sky": ["sun", "rain", "cloud"] * 4})
    >>> tree = C45Classifier().fit(days, ["out", "in", "out"] * 4)
    >>> tree.n_leaves_, tree.predict(days[:2]).tolist()
    (3, ['out', 'in'])
    """

    def __init__(
        self,
        confidence: float | None = 0.25,
        *,
        min_samples_leaf: float = 2,
        categorical_features: list[int] | list[str] | None = None,
    ) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.categorical_features = categorical_features

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> C45Classifier:
        check_number("confidence", self.confidence, 1e-9, 0.5)
        check_number("min_samples_leaf", self.min_samples_leaf, 1e-3)
        cells = _checked(X, self.categorical_features)
        validate_data(self, X, y, skip_check_array=True)
        labels = check_array(
            column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y"
        )
        check_consistent_length(cells, labels)
        check_classification_targets(labels)
        weights = np.ones(len(labels))
        if sample_weight is not None:
            weights = check_amounts("sample_weight", sample_weight, len(labels), "row")
        self.classes_, codes = np.unique(labels, return_inverse=True)
        nominal = {place: pd.Categorical(_column(cells, place)) for place in self._nominal(cells)}
        self.categories_ = {place: own.categories for place, own in nominal.items()}
        n_values = np.zeros(cells.shape[1], np.int64)
        n_values[list(self.categories_)] = [max(len(own), 1) for own in self.categories_.values()]
        X = _as_codes(cells, {place: own.codes for place, own in nominal.items()})
        return self._fit_codes(X, n_values, codes, weights)

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        cells = _checked(X, self.categories_)
        validate_data(self, X, reset=False, skip_check_array=True)
        codes = {}
        for place, known in self.categories_.items():
            found = known.get_indexer(column := _column(cells, place))
            codes[place] = np.where((found < 0) & pd.notna(column), self._n_values[place], found)
        return self._shares(_as_codes(cells, codes))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _fit_codes(self, X: Array, n_values: Array, y: Array, weights: Array) -> C45Classifier:
        rows = np.flatnonzero(weights)
        columns, weights = np.ascontiguousarray(X[rows].T, np.float64), weights[rows].astype(float)
        table = kernels.Table(columns, n_values, y[rows].astype(np.int32))
        order = columns[n_values == 0].argsort(axis=1).astype(np.int32)
        counts = np.arange(0.0)
        whole = (weights == weights.round()).all() and not np.isnan(columns).any()
        if whole and weights.sum() < _MOST_LOOKED_UP:
            counts = np.arange(weights.sum() + 1)
        known = counts * np.log2(np.maximum(counts, 1))
        room, size = len(rows) // 4 + 1, -1
        while size < 0:
            room *= 4
            features, first = np.zeros((2, room), np.int64)
            tally = np.zeros((room, len(self.classes_)))
            nodes = kernels.Nodes(features, np.zeros(room), first, tally)
            size = kernels.grow(table, weights, order, float(self.min_samples_leaf), known, nodes)
        if self.confidence is not None:
            z = NormalDist().inv_cdf(1 - self.confidence)
            kernels.prune(table, weights, float(self.confidence), z, nodes)
        kept = np.empty(size, np.int64)
        kept = kept[: kernels.reachable(nodes, n_values, kept)]
        self._nodes, self._n_values = tuple(own[kept] for own in nodes), n_values
        self.n_nodes_, self.n_leaves_ = len(kept), int((nodes.feature[kept] < 0).sum())
        return self

    def _shares(self, X: Array) -> Array:
        shares = np.zeros((len(X), len(self.classes_)))
        kernels.apply(kernels.Nodes(*self._nodes), self._n_values, X, shares)
        return shares

    def _nominal(self, cells: Any) -> list[int]:
        names, width = list(getattr(cells, "columns", ())), cells.shape[1]
        stated = [] if self.categorical_features is None else list(self.categorical_features)
        places: list[Any] = [
            names.index(own) if isinstance(own, str) and own in names else own for own in stated
        ]
        if not all(np.issubdtype(type(own), np.integer) and 0 <= own < width for own in places):
            raise ValueError(
                f"categorical_features must name columns of X, or give positions below {width}; "
                f"got {listing(stated)}."
            )
        typed = [
            place for place, own in enumerate(getattr(cells, "dtypes", ())) if own.kind in "Ob"
        ]
        return sorted({*map(int, places), *typed})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _checked(X: Any, nominal: Any) -> Any:
    if isinstance(X, pd.DataFrame) and not X.empty:
        return X
    words = nominal is not None and len(nominal) > 0
    return check_array(X, dtype=None if words else np.float64, ensure_all_finite=False)


def _as_codes(cells: Any, codes: dict[int, Array]) -> Array:
    """The table as numbers, given the codes of its nominal columns, with -1 for a gap."""
    X = np.empty(cells.shape)
    numeric = [place for place in range(X.shape[1]) if place not in codes]
    if numeric:
        numbers = getattr(cells, "iloc", cells)[:, numeric] if codes else cells
        framed = isinstance(numbers, pd.DataFrame)
        X[:, numeric] = numbers.to_numpy(float, na_value=np.nan) if framed else numbers
    for place, own in codes.items():
        X[:, place] = np.where(own < 0, np.nan, own)
    assert_all_finite(X, allow_nan=True, input_name="X")
    return X


def _column(cells: Any, place: int) -> Any:
    return getattr(cells, "iloc", cells)[:, place]
