"""Count and pick the rows of arrays, sparse matrices and data frames."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, indexable

from skprune._base.typing import Rows
from skprune.data.partitions import is_dask


def as_table(X: Any) -> Any:
    """`X` in a form whose rows can be picked. It must have some."""
    if X is None or np.isscalar(X):
        raise TypeError(f"X must be a table of rows; got {X!r}.")
    if is_dask(X):
        raise TypeError(
            "X is a Dask collection, which only prune and select take. Pass X.compute(), or a "
            "sample of it."
        )
    if type(X).__module__.partition(".")[0] in ("xgboost", "lightgbm", "catboost"):
        raise TypeError(
            f"X is a {type(X).__name__}, whose rows cannot be picked. Pass the array, sparse "
            "matrix or data frame that it was made from."
        )
    (X,) = indexable(X)
    if count_rows(X) == 0:
        raise ValueError("X has no rows. Pass some labelled rows to choose members on.")
    return X


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Rows) -> Any:
    return _safe_indexing(X, rows)


def spread_rows(X: Any, most: int) -> tuple[Any, Any]:
    """Up to `most` evenly spaced row indices, and those rows."""
    n_rows = count_rows(X)
    rows = np.linspace(0, n_rows - 1, min(most, n_rows)).astype(np.intp)
    return rows, take_rows(X, rows)
