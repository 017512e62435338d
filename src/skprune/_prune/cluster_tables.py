"""Read a model's members on a table that stays on a Dask cluster."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skprune.data.dataset import Data
from skprune.data.partitions import Partitions
from skprune.data.pool import Pool
from skprune.data.rows import take_rows
from skprune.models import Adapter, Unwrapped

_CHECKED_ROWS, _CALIBRATION_ROWS = 500, 20_000


def local_rows(data: Data, calibrated: bool) -> Data:
    """Evenly spaced rows, every class among them, for the checks and for any calibrator."""
    if data.y is None:
        raise ValueError("Without y, a few thousand rows are enough. Pass a sample of X, computed.")
    most = _CALIBRATION_ROWS if calibrated else _CHECKED_ROWS
    rows = np.arange(0, len(data), -(-len(data) // most))
    if data.classes is not None:
        rows = np.union1d(rows, np.unique(data.y, return_index=True)[1])
    data = data.take(rows)
    parts, _ = data.X.gather(take_rows)
    join: Any = pd.concat if isinstance(parts[0], pd.DataFrame) else np.concatenate
    return replace(data, X=join(parts))


def read_members(table: Partitions, wrapped: Unwrapped, adapter: Adapter) -> Pool:
    return Pool.from_partitions(table.map(partial(_read_piece, wrapped, adapter)))


def _read_piece(wrapped: Unwrapped, adapter: Adapter, X: Any) -> Pool:
    return adapter.read(wrapped.transform(X))
