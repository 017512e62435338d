"""Report on a subset of a table's models, from their predictions on test rows."""

import numpy as np

from skprune._base.typing import Array
from skprune.cli._predictions import Predictions
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.seen import SeenRows
from skprune.data.target import Target
from skprune.reporting.measures import Measures, losses_of
from skprune.reporting.report import Report, paired_interval


def compare_subset(point: Point, chosen_on: Predictions, test: Predictions) -> Report:
    """All the models against those of `point`."""
    pool = test.pool
    target = Target.of(test.y, pool.classes, pool.n_rows, test.sample_weight)

    def measure(weights: Array) -> tuple[Measures, Array]:
        combined = pool.combine(weights)
        predicted = combined if pool.classes is None else combined.argmax(axis=1)
        losses, others = losses_of(predicted, combined, target)
        size = int(np.count_nonzero(weights))
        return Measures(size, None, None, None, target.mean(losses), others), losses

    (before, old), (after, new) = measure(np.ones(pool.n_members)), measure(point.weights)
    metric = "mse" if pool.classes is None else "error"
    if SeenRows.of(_as_rows(chosen_on.pool)).recognises(_as_rows(pool)):
        return Report(before, after, metric, (np.nan, np.nan), pool.n_rows, "selection")
    return Report(before, after, metric, paired_interval(new - old, target), pool.n_rows)


def _as_rows(pool: Pool) -> Array:
    return np.moveaxis(pool.read(), 0, 1)
