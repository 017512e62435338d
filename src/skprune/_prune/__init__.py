"""Keep the best members of a fitted ensemble."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from skprune._base.checks import as_generator, check_count, listing
from skprune._base.clock import start_clock
from skprune._base.typing import Array, Seed
from skprune._prune import cluster_tables
from skprune._prune.searches import Plan
from skprune._prune.subsets import Builder
from skprune.data.class_weights import implied_class_weights
from skprune.data.partitions import Partitions, is_dask
from skprune.data.pool import Pool
from skprune.data.rows import as_table, count_rows
from skprune.data.seen import SeenRows
from skprune.data.splitting import make_folds
from skprune.data.target import Target
from skprune.models import Adapter, Overlap, Unwrapped, adapt, unwrap
from skprune.objectives import MSE, Brier, Error, ObjectiveLike
from skprune.result import Result
from skprune.search import SearchLike, as_search
from skprune.search import cluster as _cluster
from skprune.search.selection import checked_pairing, member_costs
from skprune.sizing import members as _sizing
from skprune.sizing.budget import Budget

# With 40 selection rows this cut the loss against the full forest from about 2 points to 0.5,
# and with thousands it changes nothing.
_PRIOR_ROWS = 30
_MOST_CELLS_IN_MEMORY = 2**25


def prune(
    model: Any,
    X: Any,
    y: ArrayLike,
    *,
    max_members: int | None = None,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_cost: float | None = None,
    tolerance: float | None = None,
    method: SearchLike = "pep",
    objective: ObjectiveLike = "auto",
    cost: str | ArrayLike = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: int | None = 5,
    assume_fresh: bool = False,
    time_limit: float | None = None,
    progress: bool = True,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Result:
    """Keep the members of a fitted ensemble that matter, and drop the rest.

    Parameters
    ----------
    model : fitted ensemble
        It is not changed. A booster's members are its rounds, which get new weights.
    X, y
        Rows that the model was not trained on. For a bagged model they may be its training rows,
        which are recognised and scored out of bag. A booster's training rows are refused.
        `X` may be a Dask array or data frame, whose rows then stay on the cluster.
    max_members, max_nodes, max_bytes, max_cost : optional
        Limits on the result, which is then the best model within them. `max_bytes` is the size
        when pickled; `max_cost` is in the units of `cost`.
    tolerance : float, optional
        The held-out loss that may be given up to be smaller: a difference for classifiers (0.003
        is 0.3 points of error) and a share for regressors (0.01 is 1%). Those are the defaults
        when no limit is given.
    method : str or Search, default "pep"
    objective : str, Objective or callable, default "auto"
        As for `select`. "auto" searches on squared error, which overfits less than a count of
        mistakes, and judges a classifier's size by its error.
    cost : {"auto", "members", "nodes", "bytes", "latency"} or array, default "auto"
        What the front trades loss against. "auto" is "members", unless the limit is in nodes or
        bytes. "latency" searches on a proxy and then times the finalists, in seconds a row.
    sample_weight : array of shape (rows,), optional
    groups : array of shape (rows,), optional
        Rows of one group stay in one fold.
    cv : int or None, default 5
        The folds that the search is repeated on, to learn how each size does on unseen rows.
        None skips that, and takes the lowest search loss within the limits.
    assume_fresh : bool, default False
        Skip the test for training rows.
    time_limit, progress, n_jobs, random_state
        As for `select`.

    Returns
    -------
    Result

    Examples
    --------
    >>> import skprune
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> forest = RandomForestClassifier(30, random_state=0).fit(X[::2], y[::2])
    >>> result = skprune.prune(forest, X[1::2], y[1::2], max_members=5)
    >>> len(result.model.estimators_) <= 5
    True
    """
    budget = Budget(
        max_members=max_members,
        max_nodes=max_nodes,
        max_bytes=max_bytes,
        max_cost=max_cost,
        tolerance=tolerance,
    )
    check_count("cv", cv, least=2)
    if cv is None and tolerance is not None:
        raise ValueError("tolerance is judged by cross-validation, so it cannot go with cv=None.")
    with start_clock("prune", time_limit, progress) as clock:
        wrapped = unwrap(model)
        adapter = adapt(wrapped.ensemble)
        remote = Partitions.of(X) if is_dask(X) else None
        X = X if remote else as_table(X)
        n_rows = len(remote) if remote else count_rows(X)
        target = local = checked_target(y, adapter.classes, n_rows, sample_weight, groups)
        wrapped.check(target)
        if remote:
            X, local = cluster_tables.local_rows(remote, target, wrapped.calibrated)
        seen, X = SeenRows.of(X), wrapped.transform(X)
        adapter = _suited_to(method, adapter, X)
        adapter.n_jobs = n_jobs
        builder = Builder.of(wrapped, adapter, X, local)
        cost_name, costs = _costs(adapter, builder, cost, budget)

        pool = adapter.read(X)
        automatic = isinstance(objective, str) and objective == "auto"
        if automatic:
            objective = adapter.objective or (MSE if pool.classes is None else Brier)(_PRIOR_ROWS)
        checked_pairing(pool, target, method, objective)
        reader = adapter.for_rows(X)  # not given to the builder, which the result keeps
        pool = pool if reader is adapter else reader.read(X)
        if pool.n_cells <= _MOST_CELLS_IN_MEMORY:
            pool = pool.loaded(n_jobs)
        if not assume_fresh:
            pool = _with_out_of_bag(wrapped, reader, X, pool, local, remote is not None)
        if remote:
            pool = cluster_tables.read_members(remote, wrapped, adapter)
        search, loss = checked_pairing(pool, target, method, objective)

        rng = as_generator(random_state)
        details: dict[str, Any] = {}
        rows = _cluster.rows_to_fetch(pool, search, loss, rng)
        if rows is not None:
            details["sampled_rows"] = len(rows)
        elif not target.weights.all():
            rows = np.arange(n_rows)
        if rows is not None:
            rows = rows[target.weights[rows] > 0]
            pool, target = pool.take(rows), target.take(rows)
            pool = pool.loaded() if details else pool
            groups = None if groups is None else np.asarray(groups)[rows]
        labels = None if target.classes is None else target.values
        groups = None if groups is None else np.asarray(groups)
        folds = [test for _, test in make_folds(cv, len(target), rng, labels, groups)]

        by_error = automatic and not adapter.objective and pool.classes is not None
        by_class = _class_weights(adapter, pool, target, rng) if by_error else None
        if by_class is not None:
            target = replace(target, sample_weight=target.weights * by_class[target.values])
            details["class_weights"] = by_class
        metric = Error() if by_error and pool.out_of_bag is None else loss
        plan = Plan(search, loss, automatic, metric, cost_name, costs)
        front, points, held_out = plan.run(pool, target, folds, rng, clock, n_jobs)
    front = replace(front, details={**front.details, **details})
    if by_class is not None:
        front = replace(front, objective=f"weighted_{front.objective}")
        held_out = held_out and replace(held_out, metric=f"weighted_{held_out.metric}")
    if cost_name == "latency":
        front, points, held_out = builder.timed(front, points, held_out)
    candidates = builder.candidates(model, front, points, held_out)
    candidates.seen, candidates.sparse = seen, issparse(X)
    candidates.objective = None if automatic else objective
    return Result.within(candidates, budget)


def checked_target(
    y: ArrayLike,
    classes: Array | None,
    n_rows: int,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None = None,
) -> Target:
    """The target of rows that a smaller model is to be chosen on."""
    target = Target.of(y, classes, n_rows, sample_weight)
    if classes is not None:
        present = classes[np.flatnonzero(np.bincount(target.values, target.weights))]
        if len(present) < 2:
            raise ValueError(
                f"y holds only one class ({listing(present)}), so members that always predict it "
                "would win. Pass rows of at least two classes."
            )
    if groups is not None and np.shape(groups) != (n_rows,):
        raise ValueError(f"groups has shape {np.shape(groups)}, but there are {n_rows} rows.")
    return target


def _suited_to(method: SearchLike, adapter: Adapter, X: Any) -> Adapter:
    """The adapter that reads votes, if the model has them and the method refuses its scores."""
    search, voting = as_search(method), adapter.as_votes()
    if voting is not adapter:
        try:
            search.check(adapter.read(X), Brier())
        except ValueError:
            return voting
    return adapter


def _class_weights(
    adapter: Adapter, pool: Pool, target: Target, rng: np.random.Generator
) -> Array | None:
    """The class weights that the model was trained for, which plain error would undo."""
    if pool.out_of_bag is not None:
        return adapter.class_weights(target)
    rows = _sizing.thinned(pool, rng.permutation(pool.n_rows))
    output, own = pool.take(rows).combine(np.ones(pool.n_members)), target.take(rows)
    return implied_class_weights(output, own.values, own.sample_weight)


def _costs(
    adapter: Adapter, builder: Builder, cost: str | ArrayLike, budget: Budget
) -> tuple[str, Array]:
    """The cost to search on. A limit that no single member meets is refused here."""
    if isinstance(cost, str) and cost == "auto":
        cost = next((own for own in ("nodes", "bytes") if f"max_{own}" in budget.limits), "members")
    name = cost if isinstance(cost, str) else None
    known: dict[str, Callable[[], Array]] = {
        "bytes": adapter.member_bytes,
        "latency": partial(adapter.member_latencies, builder.X),
    }
    if builder.nodes is not None:
        known["nodes"] = builder.nodes.copy
        if builder.nodes.min() > budget.limits.get("max_nodes", np.inf):
            raise budget.refuse("max_nodes", builder.nodes.min())
    elif name == "nodes" or "max_nodes" in budget.limits:
        raise ValueError(
            f"Nodes are counted only where every member is a tree, which is not so in this "
            f"{type(adapter.model).__name__}. Use bytes or members."
        )
    priced = {each: price() if each == name else np.empty(0) for each, price in known.items()}
    return member_costs(replace(builder.pool, costs=priced), cost)


def _with_out_of_bag(
    wrapped: Unwrapped, adapter: Adapter, X: Any, pool: Pool, target: Target, remote: bool
) -> Pool:
    overlap = wrapped.find_overlap(adapter, X, pool, target)
    if overlap is None:
        return pool
    if remote:
        overlap = Overlap(obstacle="they are on a Dask cluster")
    if overlap.out_of_bag is None:
        raise ValueError(
            "X holds rows that the model was trained on, where members look better than they are. "
            f"They cannot be scored out of bag, because {overlap.obstacle}. Pass rows that the "
            "model has not seen (or assume_fresh=True, if these are such rows)."
        )
    return replace(pool, out_of_bag=overlap.out_of_bag)
