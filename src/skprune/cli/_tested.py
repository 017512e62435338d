"""Report on a subset of a table's models, from their predictions on test rows."""

import numpy as np

from skprune._base.typing import Array
from skprune.cli._predictions import Predictions
from skprune.data.dataset import Data
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.seen import SeenRows
from skprune.objectives import as_objective
from skprune.reporting.compare import Measured, report_of, targets_of
from skprune.reporting.measures import Measures
from skprune.reporting.report import Report
from skprune.reporting.scores import Output, Truth


def compare_subset(
    point: Point, chosen_on: Predictions, test: Predictions, objective: str
) -> Report:
    """All the models against those of `point`."""
    pool = test.pool

    def measure(weights: Array) -> Measured:
        combined = pool.combine(weights)
        output = Output(combined)
        if pool.classes is not None:
            output = Output(combined.argmax(axis=1), pool.classes, combined)
        return Measures(int(np.count_nonzero(weights)), None, None, None), [output]

    old, new = measure(np.ones(pool.n_members)), measure(point.weights)
    data = Data.of(_as_rows(pool), None, None, test.sample_weight)
    if objective == "auto":
        objective = "mse" if pool.classes is None else "error"
    truth = Truth(targets_of(test.y, old[1], data), [as_objective(objective)])
    is_seen = SeenRows.of(_as_rows(chosen_on.pool)).recognises(data.X)
    return report_of(old, new, {}, truth, data, "selection" if is_seen else "test")


def _as_rows(pool: Pool) -> Array:
    return np.moveaxis(pool.read(), 0, 1)
