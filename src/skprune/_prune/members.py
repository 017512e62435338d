"""Read what each member of a model predicts on the rows, and what each costs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.typing import Array
from skprune._prune import cluster_tables
from skprune._prune.subsets import Builder
from skprune.data.dataset import Data
from skprune.data.partitions import Partitions
from skprune.data.pool import Pool
from skprune.data.rows import spread_rows
from skprune.data.seen import SeenRows
from skprune.models import Adapter, Unwrapped
from skprune.objectives import Brier
from skprune.search import Search
from skprune.search.selection import member_costs
from skprune.sizing.budget import Budget

_MOST_CELLS_IN_MEMORY, _SCALED_ROWS = 2**25, 1000
# More rows than this cost time and memory, and barely narrow an estimate.
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS = 20_000, 2**24


@dataclass(frozen=True, eq=False)
class Members:
    """An ensemble's members on the rows at hand: all of them, or a sample of a cluster's.

    Attributes
    ----------
    data : Data
        The rows, as the ensemble receives them.
    reader : Adapter
        The builder's adapter, holding what it has worked out about these rows.
    """

    builder: Builder
    reader: Adapter
    data: Data
    pool: Pool
    seen: SeenRows
    cost_name: str
    costs: Array

    @classmethod
    def read(
        cls,
        wrapped: Unwrapped,
        adapter: Adapter,
        data: Data,
        search: Search,
        cost: str | ArrayLike,
        budget: Budget,
        n_jobs: int | None,
    ) -> Members:
        if isinstance(data.X, Partitions):
            data = cluster_tables.local_rows(data, wrapped.calibrated)
        seen, data = SeenRows.of(data.X), replace(data, X=wrapped.transform(data.X))
        adapter = _suited_to(search, adapter, data.X)
        adapter.n_jobs = n_jobs
        builder = Builder.of(wrapped, adapter, data)
        cost_name, costs = _costs(builder, cost, budget)
        if data.scales is not None and adapter.predict_proba(builder.checked_X) is None:
            data = replace(data, scales=_scales(adapter, data))
        reader = adapter.for_rows(data.X)
        return cls(builder, reader, data, held(reader.read(data.X), n_jobs), seen, cost_name, costs)


def held(pool: Pool, n_jobs: int | None) -> Pool:
    """The pool in memory, unless it is large."""
    return pool.loaded(n_jobs) if pool.n_cells <= _MOST_CELLS_IN_MEMORY else pool


def whole_output(pool: Pool) -> Array:
    return pool.combine(np.ones(pool.n_members))


def thinned(pool: Pool, rows: Array) -> Array:
    """Enough of `rows`, in their order, to compare finished points on."""
    most = min(_MOST_SAMPLED_ROWS, max(1000, _MOST_SAMPLED_CELLS // pool.row_cells))
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def _scales(adapter: Adapter, data: Data) -> Array:
    """Weights that make a tolerance the same share of each target's own error, or its variance."""
    rows, X = spread_rows(data.X, _SCALED_ROWS)
    output = whole_output(adapter.read(X)).reshape(len(rows), -1)
    sizes = output.var(axis=0)
    if data.y is not None:  # a model may fit its training rows exactly
        sizes = np.maximum(((output - data.y[rows]) ** 2).mean(axis=0), sizes / 1000)
    return 1 / np.where(sizes > 0, sizes, sizes.max() or 1)


def _suited_to(search: Search, adapter: Adapter, X: Any) -> Adapter:
    """The adapter that reads votes, if the model has them and the method refuses its scores."""
    voting = adapter.as_votes()
    if voting is not adapter:
        try:
            search.check(adapter.read(X), Brier())
        except ValueError:
            return voting
    return adapter


def _costs(builder: Builder, cost: str | ArrayLike, budget: Budget) -> tuple[str, Array]:
    """The cost to search on. A limit that no single member meets is refused here."""
    adapter = builder.adapter
    if isinstance(cost, str) and cost == "auto":
        by_size = {"max_nodes", "max_flash", "max_latency"} & set(budget.limits)
        cost = "bytes" if "max_bytes" in budget.limits else "members"
        cost = "nodes" if by_size and builder.nodes is not None else cost
    for limit in budget.limits.keys() - {"max_bytes"}:
        if (measure := budget.cost(limit).of_built) is not None:
            measure(builder.alone(0))  # a model that cannot be exported is refused now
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
