"""The front of a pool of scores, whose members are summed and so must be reweighted.

The search runs on least squares (see `Refit`). Its subsets then compete, on the objective itself,
with the first rounds as they stand, for every number of rounds.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from skprune._base.typing import Array
from skprune.data.front import Point, undominated_points
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives import Objective
from skprune.objectives._least_squares import CHEAP_SIZE
from skprune.search import Problem, Proposals

# Sizes are tried this factor apart: large ones always, and all where only a curve is wanted.
_GROWTH, _ROUGH_GROWTH = 1.02, 1.1


def _ladder(sizes: Array, rough: bool) -> Array:
    """The places of the sizes that are worth refitting and judging."""
    band = (np.log(sizes.clip(1)) / np.log(_ROUGH_GROWTH if rough else _GROWTH)).astype(np.intp)
    largest = np.zeros(band.max() + 1, np.intp)
    np.maximum.at(largest, band, sizes)
    return np.flatnonzero((sizes <= (0 if rough else CHEAP_SIZE)) | (sizes == largest[band]))


def thinned(proposals: Proposals, rough: bool) -> Proposals:
    kept = _ladder(np.count_nonzero(proposals.counts, axis=1), rough)
    return replace(
        proposals,
        counts=proposals.counts[kept],
        losses=None if proposals.losses is None else proposals.losses[kept],
        point_details=proposals.point_details
        and [proposals.point_details[at] for at in kept.tolist()],
    )


def ranked(
    problem: Problem,
    refitted: Sequence[Point],
    objective: Objective,
    most_members: int | None,
    rough: bool,
) -> tuple[tuple[Point, ...], list[Point]]:
    """The front by `objective`; and the points beyond it, which end with the whole pool."""
    total, sizes = problem.n_members, np.arange(1, problem.n_members + 1)
    sizes = sizes[_ladder(sizes, rough)] if rough else sizes
    n, costs = len(sizes), np.cumsum(problem.costs)[sizes - 1]
    # Views of one vector, as a copy for each size would take the square of its length.
    steps = np.repeat([1.0, 0.0], total)
    weights = [steps[total - size :][:total] for size in sizes]
    found = losses(
        objective,
        problem.pool,
        problem.target,
        [*(Point(own, np.nan, np.nan) for own in weights), *refitted],
        problem.n_jobs,
    ).tolist()
    points = [*map(Point, weights, found, costs.tolist())]
    points += [replace(point, loss=loss) for point, loss in zip(refitted, found[n:], strict=True)]
    n_allowed = np.count_nonzero(sizes <= (total if most_members is None else most_members))
    front = undominated_points([*points[:n_allowed], *points[n:]])
    if not front:
        return front, []
    beyond = [
        min(
            [point, *points[: np.searchsorted(costs, point.cost, "right")][-1:]],
            key=attrgetter("loss"),
        )
        for point in points[n:]
        if front[-1].cost < point.cost < costs[-1]
    ]
    beyond = sorted((p for p in beyond if p.cost > front[-1].cost), key=attrgetter("cost", "loss"))
    # Even where the front ends with every member, it may have reweighted them.
    whole = [] if (front[-1].weights == 1).all() else [points[n - 1]]
    return tuple(map(_standing_alone, front)), list(map(_standing_alone, [*beyond, *whole]))


def _standing_alone(point: Point) -> Point:
    return point if point.weights.base is None else replace(point, weights=point.weights.copy())


def losses(
    objective: Objective,
    pool: Pool,
    target: Target,
    points: Sequence[Point],
    n_jobs: int | None = None,
) -> Array:
    """As `objective.evaluate`, with an undefined loss counted as the worst."""
    return np.nan_to_num(
        objective.evaluate(pool, target, points, n_jobs), nan=np.inf, posinf=np.inf
    )
