"""Search a pool of predictions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.checks import as_generator, check_amounts, look_up
from skprune._base.clock import start_clock
from skprune._base.typing import Array, Seed
from skprune.data.front import Front, Point
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives import Objective, ObjectiveLike, Scorer, as_objective
from skprune.objectives.refit import Refit
from skprune.search import Problem, Search, SearchLike, as_search
from skprune.search import cluster as _cluster
from skprune.search import rounds as _rounds


def select(
    pool: Pool,
    y: ArrayLike,
    *,
    method: SearchLike = "pep",
    objective: ObjectiveLike = "auto",
    cost: str | ArrayLike = "members",
    sample_weight: ArrayLike | None = None,
    time_limit: float | None = None,
    progress: bool = True,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Front:
    """Find the subsets of a pool that best trade loss against cost.

    Parameters
    ----------
    pool : Pool
        The members' predictions, on rows that they were not trained on.
    y : array of shape (rows,)
    method : str or Search, default "pep"
        A name from `skprune.search.METHODS`, or an object from `skprune.search`.
    objective : str, Objective or callable, default "auto"
        A name from `skprune.objectives.OBJECTIVES`, an object from `skprune.objectives`, or a
        function ``(y_true, combined_prediction) -> loss``. "auto" is "error" for votes, "brier"
        for probabilities and "mse" for values. Subsets of summed scores are found and reweighted
        by least squares, and then ranked by the objective, along with the first rounds.
    cost : str or array of shape (members,), default "members"
        What to keep low beside the loss. A subset costs the sum over its members.
    sample_weight : array of shape (rows,), optional
    time_limit : float, optional
        Seconds after which the best front so far is returned. A search that is cut short by it
        is not repeatable.
    progress : bool, default True
        Show a bar for a long search, if on a terminal.
    n_jobs : int, optional
        Threads. The result does not depend on it.
    random_state : int, Generator, RandomState or None, default 0

    Returns
    -------
    Front
        Its losses are those of the rows searched, so they are lower than on new rows.

    Examples
    --------
    >>> import skprune
    >>> votes = [[0, 1, 1, 1], [1, 1, 0, 1], [0, 0, 0, 1], [1, 0, 0, 0]]
    >>> front = skprune.select(skprune.Pool.from_votes(votes), [0, 1, 0, 1])
    >>> front.costs.tolist(), front.losses.tolist()
    ([1.0, 3.0], [0.25, 0.0])
    >>> front.pick().members.tolist()
    [0, 1, 2]
    """
    if not isinstance(pool, Pool):
        raise TypeError(
            f"select needs a Pool, and got {type(pool).__name__}. Wrap predictions with "
            "Pool.from_votes, from_probabilities or from_values; for a model, use skprune.prune."
        )
    target = Target.of(y, pool.classes, pool.n_rows, sample_weight)
    automatic = isinstance(objective, str) and objective == "auto"
    if automatic:
        objective = "mse" if pool.classes is None else "error" if pool.kind == "votes" else "brier"
    search, loss = checked_pairing(pool, target, method, objective)
    cost_name, costs = member_costs(pool, cost)
    with start_clock(search.name, time_limit, progress) as clock:
        rng = as_generator(random_state)
        rows = _cluster.rows_to_fetch(pool, search, loss, rng)
        if rows is not None:
            pool, target = pool.take(rows).loaded(), target.take(rows)
        scorer = bind_folds(loss, automatic, pool, target, [], n_jobs)(None)
        problem = Problem(pool, target, scorer, costs, rng, clock, n_jobs)
        front, _ = find_front(problem, search, loss, cost_name)
    sampled = {} if rows is None else {"sampled_rows": len(rows)}
    return replace(front, details={**front.details, **sampled})


def checked_pairing(
    pool: Pool, target: Target, method: SearchLike, objective: ObjectiveLike
) -> tuple[Search, Objective]:
    search, loss = as_search(method), as_objective(objective)
    search.check(pool, loss)
    loss.check(pool, target)
    return search, loss


def member_costs(pool: Pool, cost: str | ArrayLike) -> tuple[str, Array]:
    """The cost's name, and each member's cost."""
    if not isinstance(cost, str):
        return "cost", check_amounts("cost", cost, pool.n_members, "member")
    known = {"members": np.ones(pool.n_members), **pool.costs}
    costs = look_up("cost", cost, known, ", or one number for each member")
    return cost, np.asarray(costs, np.float64)


def bind_folds(
    objective: Objective,
    automatic: bool,
    pool: Pool,
    target: Target,
    folds: Sequence[Array],
    n_jobs: int | None,
) -> Callable[[int | None], Scorer]:
    """The scorers to search with: the objective's own, unless members must be reweighted."""
    if pool.partitions is not None and not objective.summarises:
        objective = _cluster.OnCluster(objective)
    binder = Refit.for_objective(objective, pool, automatic) if pool.kind == "scores" else objective
    return binder.bind_folds(pool, target, folds, n_jobs)


def find_front(
    problem: Problem,
    search: Search,
    objective: Objective,
    cost_name: str,
    admit: Callable[[Problem, Sequence[Point]], Sequence[Point]] | None = None,
    rough: bool = False,
) -> tuple[Front, list[Point] | None]:
    """The front and, if the search has them to hand, the larger points that it beats.

    `admit` may mend or drop reweighted points before they are ranked. If `rough`, they are tried
    at fewer sizes.
    """
    proposals = search.run(problem)
    if problem.pool.kind != "scores":
        points, beyond = problem.points(proposals), None
    else:
        points = problem.points(_rounds.thinned(proposals, rough))
        points = points if admit is None else tuple(admit(problem, points))
        most_members = getattr(search, "max_members", None)
        points, beyond = _rounds.ranked(problem, points, objective, most_members, rough)
    if not points:
        raise ValueError(
            f"The objective {objective.name!r} was infinite for every subset tried. It must be "
            "finite for some."
        )
    return Front(points, objective.name, cost_name, search.name, proposals.details), beyond
