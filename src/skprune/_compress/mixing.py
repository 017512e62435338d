"""New rows for the original model to label, each a cross of two similar rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skprune._base.typing import Array
from skprune.data.rows import take_rows

# The mean distance between the two, in a tree's order of its leaves.
_REACH = 8
_ORDERING_TREES = 16


def mixed_rows(X: Any, leaves: Array, weights: Array, count: int, rng: np.random.Generator) -> Any:
    """Rows that take each cell from one of two neighbours, so that every cell is a real one."""
    n_rows = len(weights)
    trees = rng.choice(len(leaves), min(_ORDERING_TREES, len(leaves)), replace=False)
    orders = np.argsort(leaves[trees] + rng.random(n_rows), axis=1)
    ranks = np.argsort(orders, axis=1)
    first = rng.choice(n_rows, count, p=weights / weights.sum())
    tree = rng.integers(len(trees), size=count)
    distance = rng.geometric(1 / _REACH, count) * rng.choice([-1, 1], count)
    second = orders[tree, (ranks[tree, first] + distance).clip(0, n_rows - 1)]
    return _crossed(X, first, second, rng)


def _crossed(X: Any, first: Array, second: Array, rng: np.random.Generator) -> Any:
    if sparse.issparse(X):
        # A cell's side comes from a bit of its row and a bit of its column: nothing is dense.
        X = X.tocsr()
        shifts, bits = rng.integers(62, size=len(first)), rng.integers(2**62, size=X.shape[1])
        parts = [X[first].tocoo(), X[second].tocoo()]
        kept = [(bits[p.col] >> shifts[p.row]) & 1 == side for side, p in enumerate(parts)]
        data, row, col = (
            np.concatenate([getattr(p, name)[own] for p, own in zip(parts, kept, strict=True)])
            for name in ("data", "row", "col")
        )
        return type(X)((data, (row, col)), shape=parts[0].shape)
    if not hasattr(X, "columns"):
        X = np.asarray(X, None if hasattr(X, "dtype") else object)
        return np.where(rng.random((len(first), X.shape[1])) < 0.5, X[first], X[second])
    columns = [np.where(rng.random(len(first)) < 0.5, first, second) for _ in X.columns]
    if isinstance(X, pd.DataFrame):
        crossed = pd.DataFrame({j: X.iloc[:, j].array.take(own) for j, own in enumerate(columns)})
        return crossed.set_axis(X.columns, axis=1)
    return type(X)(
        {name: take_rows(X[name], own) for name, own in zip(X.columns, columns, strict=True)}
    )
