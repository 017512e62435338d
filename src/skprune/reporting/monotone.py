"""Look for rows on which a smaller model breaks the original's monotone constraints."""

from __future__ import annotations

from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.data.rows import spread_rows
from skprune.reporting.report import Check
from skprune.reporting.subject import Subject
from skprune.trees.flat import Trees

_PROBED_ROWS, _PROBED_CUTS = 100, 200
# Of the scores' size. Leaves are often stored in float32.
_ROUNDING = 1e-6


def monotone_checks(original: Subject, smaller: Subject, X: Any) -> list[Check]:
    """A check for each constrained feature, where both models are trees on the same features."""
    if original.adapter is None or smaller.adapter is None:
        return []
    directions = original.adapter.monotone()
    if not directions.any():
        return []
    try:
        trees = smaller.adapter.read_trees()
    except TypeError:
        return []
    if original.adapter.inputs.count != smaller.adapter.inputs.count:
        return []
    rows = smaller.adapter.encode(smaller.wrapped.transform(spread_rows(X, _PROBED_ROWS)[1]))
    names = original.adapter.inputs.names
    return [
        Check(
            "monotone",
            f"steady {'rise' if directions[feature] > 0 else 'fall'} with "
            + (f"feature {feature}" if names is None else names[feature]),
            None,
            None,
            _is_monotone(trees, rows, feature, directions[feature]),
        )
        for feature in np.flatnonzero(directions).tolist()
    ]


def _is_monotone(trees: Trees, rows: Array, feature: int, direction: int) -> bool:
    """Slide each row along the feature, past the thresholds on it."""
    cuts = np.unique(trees.threshold[(trees.left >= 0) & (trees.feature == feature)])
    cuts = cuts[np.isfinite(cuts)]
    if not len(cuts):
        return True
    ends = np.abs(cuts).max() * 2 + 1
    _, stops = spread_rows(np.hstack([-ends, (cuts[1:] + cuts[:-1]) / 2, ends]), _PROBED_CUTS)
    slid = np.repeat(np.asarray(rows, np.float64), len(stops), axis=0)
    slid[:, feature] = np.tile(stops, len(rows))
    scores = trees.raw(trees.apply(slid)).reshape(len(rows), len(stops), -1)
    if scores.shape[2] == 2:  # the constraint is on the second class
        scores = scores[:, :, 1:] - scores[:, :, :1]
    return bool((direction * np.diff(scores, axis=1)).min() >= -_ROUNDING * np.abs(scores).max())
