"""New rows for a teacher to label, each put together from the cells of a few near rows.

Every cell is one that its column really holds, so the rows are valid for any model. The idea is
from Buciluă, Caruana and Niculescu-Mizil, "Model Compression" (KDD 2006).
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.table import Table, joined
from skprune.data.dataset import Data
from skprune.data.made_up import crossed_rows
from skprune.data.rows import take_rows

_MOST_SEARCHED, _BLOCK = 6000, 500


def made_up(
    table: Table, data: Data, columns: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Bins and the source's output for `count` new rows like `data`, which has bins `columns`."""
    starts = rng.permutation(len(data))[:_MOST_SEARCHED]
    neighbours = starts[_nearest(table.points(columns[:, starts]))]
    families = np.column_stack([starts, neighbours])
    used, families = np.unique(families, return_inverse=True)
    families, X = families.reshape(len(starts), -1), take_rows(data.X, used)
    # Documents have no cells until a pipeline's steps have made some.
    raw = len(getattr(X, "shape", ())) == 2
    if not raw and table.source.wrapped.calibrated:
        return table.read(X)
    X = X if raw else table.source.wrapped.transform(X)
    chances, parts = data.weights[starts] / data.weights[starts].sum(), []
    for block in table.blocks(X, count):
        rows = _mixed(
            X, families[rng.choice(len(starts), block.stop - block.start, p=chances)], rng
        )
        parts.append(
            table.read(rows) if raw else (table.columns(rows), table.source.output(None, rows))
        )
    return joined(parts)


def _nearest(points: Array) -> Array:
    count, squares = min(settings.NEIGHBOURS + 1, len(points)), (points**2).sum(axis=1) / 2
    blocks = np.array_split(points, -(-len(points) // _BLOCK))
    return np.vstack(
        [np.argpartition(squares - own @ points.T, count - 1)[:, :count] for own in blocks]
    )


def _mixed(X: Any, families: Array, rng: np.random.Generator) -> Any:
    """A row for each family: the row to start from, and then its neighbours."""
    count, size = families.shape
    flat, firsts = families.ravel(), np.arange(count) * size

    def relative() -> Array:
        return flat[firsts + rng.integers(1, size, count)]

    shares = np.asarray(rng.uniform(settings.LEAST_SWAPPED, 1, count))
    if sparse.issparse(X):
        return crossed_rows(X, families[:, 0], relative(), shares / 2, rng)
    # A step along the line between two neighbours keeps the columns' local correlations.
    ahead, behind, step = relative(), relative(), settings.JITTER * rng.standard_normal(count)
    frame, cells = pd.DataFrame(X, copy=False), {}
    for position, (_, column) in enumerate(frame.items()):
        donors = np.where(rng.random(count) < shares, relative(), families[:, 0])
        if pd.api.types.is_numeric_dtype(numbers := column.infer_objects()):
            values = numbers.to_numpy(np.float64, na_value=np.nan)
            with np.errstate(all="ignore"):
                wanted = values[donors] + step * (values[ahead] - values[behind])
            donors = _holding(values, wanted, donors)
        cells[position] = column.array.take(donors)
    if isinstance(X, pd.DataFrame):
        columns = {at: pd.Series(own, dtype=frame.dtypes.iloc[at]) for at, own in cells.items()}
        return pd.DataFrame(columns).set_axis(X.columns, axis=1)
    return np.column_stack([np.asarray(own, X.dtype) for own in cells.values()])


def _holding(values: Array, wanted: Array, otherwise: Array) -> Array:
    """The rows whose values are nearest to those `wanted`, where those are numbers."""
    known = np.flatnonzero(np.isfinite(values))
    distinct, first = np.unique(values[known], return_index=True)
    if not len(distinct):
        return otherwise
    nearest = np.searchsorted(distinct[1:] / 2 + distinct[:-1] / 2, wanted)
    return np.where(np.isfinite(wanted), known[first][nearest], otherwise)
