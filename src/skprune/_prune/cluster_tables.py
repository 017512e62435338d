"""Read a model's members on a table that stays on a Dask cluster."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skprune.data.partitions import Partitions
from skprune.data.pool import Pool
from skprune.data.rows import take_rows
from skprune.data.target import Target
from skprune.models import Adapter, Unwrapped

_CHECKED_ROWS, _CALIBRATION_ROWS = 500, 20_000


def local_rows(table: Partitions, target: Target, calibrated: bool) -> tuple[Any, Target]:
    """Evenly spaced rows, every class among them, for the checks and for any calibrator."""
    most = _CALIBRATION_ROWS if calibrated else _CHECKED_ROWS
    rows = np.arange(0, len(target), -(-len(target) // most))
    if target.classes is not None:
        rows = np.union1d(rows, np.unique(target.values, return_index=True)[1])
    parts, _ = table.take(rows).gather(take_rows)
    join: Any = pd.concat if isinstance(parts[0], pd.DataFrame) else np.concatenate
    return join(parts), target.take(rows)


def read_members(table: Partitions, wrapped: Unwrapped, adapter: Adapter) -> Pool:
    return Pool.from_partitions(table.map(partial(_read_piece, wrapped, adapter)))


def _read_piece(wrapped: Unwrapped, adapter: Adapter, X: Any) -> Pool:
    return adapter.read(wrapped.transform(X))
