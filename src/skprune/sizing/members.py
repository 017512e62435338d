"""Choose how many members to keep, by cross-validating the search itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import stats

from skprune._base.typing import Array
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives import Objective, Scorer
from skprune.search import Problem
from skprune.search import rounds as _rounds
from skprune.search.base import along
from skprune.sizing.held_out import HeldOut

_RESERVE_GROWTH = 1.3
# More held-out rows than this cost time and memory, and barely narrow the estimate.
_MOST_HELD_OUT_ROWS, _MOST_HELD_OUT_CELLS = 20_000, 2**24


def with_reserves(problem: Problem, front: Sequence[Point]) -> list[Point]:
    """The front, followed by a few greedy enlargements of its last point and by the whole pool.

    A front ends where the search loss stops falling, which on new rows may be too soon.
    """
    start, scorer = front[-1].mask, problem.scorer
    if start.all():
        return list(front)
    bias = np.where(start, np.inf, 0)
    order, _ = scorer.walk(start, bias=bias, stop=problem.clock.expired)
    sizes = np.unique(np.ceil(start.sum() * _RESERVE_GROWTH ** np.arange(1, 60))).astype(int)
    steps = sizes[sizes < start.sum() + len(order)] - start.sum() - 1
    masks = np.vstack([along(start, order, steps), np.ones_like(start)]).astype(np.uint8)
    points = []
    for mask, loss in zip(masks, scorer.score(masks), strict=True):
        weights, shift = scorer.fit(mask)
        points.append(Point(weights, float(loss), float(problem.costs[mask > 0].sum()), shift))
    return [*front, *points[:-1], replace(points[-1], weights=np.ones(len(start)), shift=0.0)]


def held_out_losses(
    metric: Objective, pool: Pool, target: Target, rows: Array, points: Sequence[Point]
) -> Array:
    """The loss of each point on `rows`, and then that of the whole pool."""
    rows, whole = thinned(pool, rows), Point(np.ones(pool.n_members), np.nan, np.nan)
    return metric.evaluate(pool.take(rows), target.take(rows), [*points, whole])


def thinned(pool: Pool, rows: Array) -> Array:
    """Enough of `rows` to compare finished points on."""
    most = min(_MOST_HELD_OUT_ROWS, max(1000, _MOST_HELD_OUT_CELLS * pool.n_rows // pool.n_cells))
    return rows[:: -(-len(rows) // most)]


def estimate(
    points: Sequence[Point],
    folds: Sequence[tuple[Sequence[Point], Array]],
    metric: Objective,
    target: Target,
) -> HeldOut | None:
    """Give each point the held-out loss of what each fold's search found for the same cost."""
    curves = []
    for own, losses in folds:
        if np.isfinite(losses).all():  # a fold that lacks a class has no AUC
            curves.append(np.append(losses[_same_cost(own, points)], losses[-1]))
    if len(curves) < 2:
        return None
    table = np.array(curves)
    excess, original = table[:, :-1] - table[:, -1:], float(table[:, -1].mean())
    relative = target.classes is None
    # One row's worth of doubt, so that folds that happen to agree are not taken for certainty.
    doubt = (original if relative else 1) / len(target)
    error = np.sqrt(excess.var(axis=0, ddof=1) / len(table) + doubt**2)
    margin = stats.t.ppf(0.95, len(table) - 1) * error
    return HeldOut(metric.name, original, excess.mean(axis=0), margin, relative, n_rows=len(target))


def _same_cost(own: Sequence[Point], points: Sequence[Point]) -> Array:
    """For each of `points`, the dearest of a fold's `own` that costs no more."""
    costs = [point.cost for point in points]
    return (np.searchsorted([point.cost for point in own], costs, side="right") - 1).clip(0)


def held_out_gaps(
    pool: Pool, folds: Sequence[Array], by_fold: Sequence[Sequence[Point]], points: Sequence[Point]
) -> Array:
    """How far each point's size strays from the whole pool's predictions, on unseen rows."""
    curves = [
        _rounds.gaps(pool.take(thinned(pool, rows)), own)[_same_cost(own, points)]
        for rows, own in zip(folds, by_fold, strict=True)
    ]
    return np.mean(curves, axis=0)


def excess_by_chance(scorer: Scorer, points: Sequence[Point]) -> Array:
    """The mean squared loss, above the whole pool's, of random subsets of the points' sizes."""
    n = scorer.n_members
    spread = scorer.score(np.eye(n, dtype=np.uint8)).mean() - scorer.score(np.ones((1, n)))[0]
    return spread * (n / np.array([len(point.members) for point in points]) - 1) / max(n - 1, 1)


def with_caution(
    held_out: HeldOut, n_front: int, gaps: Array | None, by_chance: Array | None
) -> HeldOut:
    """The search's best point has the benefit of the doubt, and smaller ones have not."""
    excess, margin = held_out.excess, held_out.margin
    cautious = excess + margin * (np.arange(len(excess)) < n_front)
    if gaps is not None:
        cautious = np.clip(gaps * (1 if held_out.relative else 2), excess - margin, excess + margin)
    elif by_chance is not None:
        cautious = np.maximum(excess, by_chance)
    else:
        cautious[n_front - 1] -= 2 * margin[n_front - 1]
    cautious[:n_front] = np.maximum.accumulate(cautious[n_front - 1 :: -1])[::-1]
    return replace(held_out, cautious=cautious)
