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

_GROWTH = 1.02


def thinned(proposals: Proposals) -> Proposals:
    """Of the large subsets, only sizes about 2% apart: each is slow to refit and to judge."""
    sizes = np.count_nonzero(proposals.counts, axis=1)
    band = (np.log(sizes.clip(1)) / np.log(_GROWTH)).astype(np.intp)
    largest = np.zeros(band.max() + 1, np.intp)
    np.maximum.at(largest, band, sizes)
    kept = np.flatnonzero((sizes <= CHEAP_SIZE) | (sizes == largest[band]))
    return replace(
        proposals,
        counts=proposals.counts[kept],
        losses=None if proposals.losses is None else proposals.losses[kept],
        point_details=proposals.point_details
        and [proposals.point_details[at] for at in kept.tolist()],
    )


def ranked(
    problem: Problem, refitted: Sequence[Point], objective: Objective, most_members: int | None
) -> tuple[tuple[Point, ...], list[Point]]:
    """The front by `objective`; and the points beyond it, which end with the whole pool."""
    n, costs = problem.n_members, np.cumsum(problem.costs)
    # Views of one vector, as n copies would take n^2 numbers.
    steps = np.repeat([1.0, 0.0], n)
    first = [
        Point(steps[n - size :][:n], np.nan, float(costs[size - 1])) for size in range(1, n + 1)
    ]
    points = [*first, *refitted]
    found = losses(objective, problem.pool, problem.target, points, problem.n_jobs)
    points = [replace(point, loss=loss) for point, loss in zip(points, found.tolist(), strict=True)]
    front = undominated_points([*points[:n][:most_members], *points[n:]])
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
    return replace(point, weights=point.weights.copy())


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
