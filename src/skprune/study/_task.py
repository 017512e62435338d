"""One repeat on one data set: a split, a pool, and every method on that pool."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from hashlib import sha256
from time import perf_counter
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.search import Search
from skprune.search.selection import select
from skprune.study._datasets import Dataset
from skprune.study._growing import grow, vote
from skprune.study._plan import Plan

#: A method's name, and the size of the pool that it chooses from.
Trial = tuple[str, int]


@dataclass(frozen=True)
class Task:
    dataset: str
    repeat: int
    trials: tuple[Trial, ...] = ()

    def rng(self, seed: int, *purpose: Any) -> np.random.Generator:
        """Random numbers that depend on this key alone, and not on what else the study holds."""
        key = json.dumps([seed, self.dataset, self.repeat, *purpose])
        return np.random.default_rng(int.from_bytes(sha256(key.encode()).digest()))

    def thirds(self, seed: int, n_rows: int) -> list[Array]:
        """The rows to train on, to select on and to test on."""
        return np.array_split(self.rng(seed, "split").permutation(n_rows), 3)


@dataclass(frozen=True)
class Outcome:
    """The scores of a task's trials, and the error of each one that failed."""

    task: Task
    scores: dict[Trial, dict[str, Any]] = field(default_factory=dict)
    errors: dict[Trial, str] = field(default_factory=dict)

    @classmethod
    def failed(cls, task: Task, error: BaseException) -> Outcome:
        return cls(task, errors=dict.fromkeys(task.trials, describe(error)))


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def perform(task: Task, dataset: Dataset, plan: Plan) -> Outcome:
    """Run a task. An error in a learner or a method is part of the outcome."""
    train, selection, test = task.thirds(plan.seed, len(dataset.y))
    try:
        learner, X = plan.inputs(dataset, train)
        most, rng = max(size for _, size in task.trials), task.rng(plan.seed, "pool")
        members = grow(plan.pool, learner, X[train], dataset.y[train], most, rng)
        votes = vote(members, X, dataset.n_classes)
    except Exception as error:
        return Outcome.failed(task, error)
    outcome = Outcome(task)
    for method, size in task.trials:
        search, rng = plan.search(method, size), task.rng(plan.seed, "search", size)
        try:
            outcome.scores[method, size] = score(
                search, _first(votes, size), dataset.y, selection, test, rng
            )
        except Exception as error:
            outcome.errors[method, size] = describe(error)
    return outcome


def score(
    search: Search | None,
    pool: Pool,
    y: Array,
    selection: Array,
    test: Array,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """How the subset with the lowest error on the rows `selection` does on the rows `test`."""
    weights, seconds = np.ones(pool.n_members), 0.0
    if search is not None:
        seen, start = pool.take(selection).loaded(), perf_counter()
        front = select(
            seen, y[selection], method=search, objective="error", progress=False, random_state=rng
        )
        weights, seconds = front.pick().weights, perf_counter() - start
    nodes = pool.costs["nodes"][weights != 0].sum()
    return {
        "test_error": float((pool.take(test).predict(weights) != y[test]).mean()),
        "size": int(np.count_nonzero(weights)),
        "seconds": round(seconds, 6),
        "nodes": None if np.isnan(nodes) else int(nodes),
    }


def _first(pool: Pool, size: int) -> Pool:
    says = None if pool.member_weights is None else pool.member_weights[:size]
    smaller = Pool.from_votes(pool.read()[:size], pool.classes, member_weights=says)
    return replace(smaller, costs={"nodes": pool.costs["nodes"][:size]})
