"""Choose how many members to keep, by cross-validating the search itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from skprune._base.typing import Array
from skprune.data.front import Front, Point
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives import Objective, Scorer
from skprune.result import Budget, HeldOut
from skprune.search import Problem
from skprune.search import rounds as _rounds
from skprune.search.base import along

_RESERVE_GROWTH = 1.3
_MOST_SKILL_LOST = 0.1
# More held-out rows than this cost time and memory, and barely narrow the estimate.
_MOST_HELD_OUT_ROWS, _MOST_HELD_OUT_CELLS = 20_000, 2**24


def make_folds(
    target: Target, n_folds: int, groups: ArrayLike | None, rng: np.random.Generator
) -> list[Array]:
    """Row indices of each fold. Groups stay whole; otherwise classes are spread evenly."""
    if groups is not None:
        units, names = pd.factorize(np.asarray(groups), use_na_sentinel=False)
        fold_of_row = rng.permutation(len(names))[units] % n_folds
    else:
        order = rng.permutation(len(target))
        if target.classes is not None:
            order = order[np.argsort(target.values[order], kind="stable")]
        fold_of_row = np.empty(len(target), np.intp)
        fold_of_row[order] = np.arange(len(target)) % n_folds
    folds = [np.flatnonzero(fold_of_row == fold) for fold in range(fold_of_row.max() + 1)]
    return folds if len(folds) > 1 else []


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
    return HeldOut(metric.name, original, excess.mean(axis=0), margin, relative)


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


def choose_size(
    allowed: Array, n_front: int, held_out: HeldOut, budget: Budget, by_chance: Array | None
) -> int:
    """Start from the best allowed point of the front, and leave it only on clear evidence.

    Stopping at the first size that merely looks good enough picks lucky sizes, and loses accuracy.

    Out of bag, the rows teach the search little that the members had not learnt, and the estimate
    is noisy. So the size grows until both the estimate and `by_chance`, the excess of a random
    subset of that size, are within tolerance.
    """
    best = max(int((allowed < n_front).sum()) - 1, 0)
    excess, margin = held_out.excess[allowed], held_out.margin[allowed]
    allowance = held_out.allowance(budget.tolerance)
    doubt = margin[best]
    if by_chance is not None:
        excess, doubt = np.maximum(excess, by_chance[allowed]), 0
    if excess[best] - doubt > allowance:
        larger = np.maximum(excess[best:], allowance)
        return int(allowed[best + larger.argmin()])
    shrink = budget.tolerance is not None or not budget.limits
    clearly_within = excess + margin <= allowance
    while shrink and best > 0 and clearly_within[best - 1] and clearly_within[best]:
        best -= 1
    return int(allowed[best])


def choose_rounds(
    allowed: Array, front: Front, held_out: HeldOut, budget: Budget, gaps: Array
) -> int:
    """As `choose_size`, for reweighted members, whose front a few rows can end far too soon.

    A size is safe if it is clearly within tolerance, or if it stays that close to the whole
    model's predictions (`gaps`) and is not clearly worse.
    """
    best = max(int((allowed < len(front)).sum()) - 1, 0)
    excess, margin = held_out.excess[allowed], held_out.margin[allowed]
    allowance = held_out.allowance(budget.tolerance)
    # Error rose by up to about twice the gap in Brier score.
    close = gaps[allowed] <= (allowance if held_out.relative else allowance / 2)
    safe = np.where(close, excess - margin, excess + margin) <= allowance
    if not safe[best]:
        return int(allowed[best + np.argmax([*safe[best:-1], True])])
    if budget.tolerance is None:
        if budget.limits:
            return int(allowed[best])
        # With a rare class, one round is as often right as the whole model, and ranks far worse.
        first, last = front.losses[[0, -1]]
        safe[:best] &= front.losses[allowed[:best]] <= last + _MOST_SKILL_LOST * (first - last)
    while best > 0 and safe[best - 1]:
        best -= 1
    return int(allowed[best])
