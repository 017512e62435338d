"""Keep a booster's new weights from undoing its monotonicity, or the sign of its predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skprune._prune.members import thinned, whole_output
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.models import Adapter
from skprune.search import Problem


@dataclass(frozen=True, eq=False)
class Constraints:
    """What reweighted rounds must keep.

    Attributes
    ----------
    monotone : bool
        No weight may be negative.
    rows : Pool or None
        The rows with the lowest predictions, if none is negative.
    floor : float
        The least that may be predicted on them. It leaves some room for new rows.
    """

    monotone: bool = False
    rows: Pool | None = None
    floor: float = 0.0

    @classmethod
    def of(cls, adapter: Adapter, pool: Pool, target: Target) -> Constraints:
        if pool.kind != "scores":
            return cls()
        monotone = bool(np.any(adapter.monotone()))
        if pool.classes is not None or pool.link is not None or target.values.min() < 0:
            return cls(monotone)
        rows = thinned(pool, np.arange(pool.n_rows))
        output = whole_output(pool.take(rows))
        lowest = pool.take(rows[np.argsort(output)[:1000]])
        return cls(monotone, lowest.loaded() if output.min() >= 0 else None, output.min() / 2)

    def kept_by(self, problem: Problem, points: Sequence[Point]) -> list[Point]:
        """The points that keep the constraints, or can be mended to."""
        if self.monotone:
            points = [_without_negative_weights(problem, point) for point in points]
            points = [point for point in points if point.mask.any()]
        if self.rows is None or not points:
            return list(points)
        lowest = [output.min() for output in self.rows.combine_each(points)]
        return [point for point, own in zip(points, lowest, strict=True) if own >= self.floor]


def _without_negative_weights(problem: Problem, point: Point) -> Point:
    weights, shift = point.weights, point.shift
    while (weights < 0).any():
        weights, shift = problem.scorer.fit((weights > 0).astype(np.uint8))
    return replace(
        point, weights=weights, shift=shift, cost=float(problem.costs[weights > 0].sum())
    )
