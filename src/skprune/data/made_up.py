"""Rows that no model has seen, each a cross of two real ones."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skprune._base.typing import Array
from skprune.data.rows import take_rows


def crossed_rows(
    X: Any, first: Array, second: Array, shares: Array, rng: np.random.Generator
) -> Any:
    """The rows `first`, each with about its one of `shares` of its cells from its row of `second`.

    Every cell is a real one, and the table is of the same kind as `X`.
    """
    if sparse.issparse(X):
        # A cell's draw is made from one of its row and one of its column, so nothing is dense.
        X, by_row, by_column = X.tocsr(), rng.random(len(first)), rng.random(X.shape[1])
        parts = [X[first].tocoo(), X[second].tocoo()]
        kept = [
            ((by_row[part.row] + by_column[part.col]) % 1 < shares[part.row]) == side
            for side, part in enumerate(parts)
        ]
        data, row, col = (
            np.concatenate(
                [getattr(part, name)[own] for part, own in zip(parts, kept, strict=True)]
            )
            for name in ("data", "row", "col")
        )
        return type(X)((data, (row, col)), shape=parts[0].shape)
    sources = np.where(rng.random((np.shape(X)[1], len(first))) < shares, second, first)
    if isinstance(X, pd.DataFrame):
        columns = {at: X.iloc[:, at].array.take(rows) for at, rows in enumerate(sources)}
        return pd.DataFrame(columns).set_axis(X.columns, axis=1)
    if hasattr(X, "columns"):
        return type(X)({name: take_rows(X[name], sources[at]) for at, name in enumerate(X.columns)})
    return np.take_along_axis(np.asarray(X, None if hasattr(X, "dtype") else object), sources.T, 0)
