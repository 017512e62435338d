"""Activity recognition on its official split: the PEP paper's methods, and what sets their size.

    python -m benchmarks.study_activity CACHE [--runs N] [--by-person]

Each run grows 100 bagged C4.5 trees on 75% of the training rows, and prunes on the rest, which
with --by-person come from other people. Its scores are kept in the folder CACHE.
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit

import skprune
from benchmarks.common import load_frame, show
from skprune.search import PEP
from skprune.study._datasets import Dataset
from skprune.study._growing import grow, vote
from skprune.study._plan import Plan
from skprune.study._task import score

PLAN = Plan.checked("bagging", "c45", None, 100, (), None, 0)
#: What a row costs when its class is one of several with the most votes.
TIES = {
    "shared": lambda top, y: 1 - top[..., np.arange(len(y)), y] / top.sum(axis=-1),
    "to the first class": lambda top, y: top.argmax(axis=-1) != y,
    "wrong": lambda top, y: ~top[..., np.arange(len(y)), y] | (top.sum(axis=-1) > 1),
    "right": lambda top, y: ~top[..., np.arange(len(y)), y],
}


def bagged_pool(data, train, people, run):
    """The votes on all rows, and the rows held out for pruning."""
    rng = np.random.default_rng(run)
    growing, pruning = np.split(rng.permutation(train), [len(train) * 3 // 4])
    if people is not None:
        splitter = GroupShuffleSplit(1, test_size=0.25, random_state=run)
        growing, pruning = (train[own] for own in next(splitter.split(train, groups=people[train])))
    learner, X = PLAN.inputs(data, growing)
    trees = grow("bagging", learner, X[growing], data.y[growing], 100, rng)
    return vote(trees, X, data.n_classes), pruning


def variants(pool, y, pruning, test, run):
    """Other readings of the paper: how the last subset is picked, the budget, and tied votes."""

    def figures(members):
        weights = np.bincount(members, minlength=pool.n_members)
        error = (pool.take(test).predict(weights) != y[test]).mean()
        return {"test_error": error, "size": len(members), "nodes": pool.costs["nodes"] @ weights}

    def front(search):
        seen = pool.take(pruning).loaded()
        options = {"objective": "error", "progress": False, "random_state": run}
        return skprune.select(seen, y[pruning], method=search, **options)

    whole = front(PEP("published"))
    least = whole.pick().loss
    noise = np.sqrt(least * (1 - least) / len(pruning))
    picks = {
        "pep, at most 14 trees": whole.pick(14),
        "pep, within a row": next(p for p in whole if p.loss <= least + 1.001 / len(pruning)),
        "pep, within a standard error": next(p for p in whole if p.loss <= least + noise),
        "pep, a tenth of the budget": front(PEP(4605)).pick(),
    }
    votes = np.eye(len(pool.classes), dtype=np.int8)[pool.take(pruning).read()]
    return {name: figures(point.members) for name, point in picks.items()} | {
        f"reduce_error, ties {name}": figures(reduce_error(votes, y[pruning], cost))
        for name, cost in TIES.items()
    }


def reduce_error(votes, y, cost):
    tally, left, order, losses = np.zeros_like(votes[0]), list(range(len(votes))), [], []
    while left:
        ranked = np.sort(tally, axis=1)
        near = ranked[:, -1] - ranked[:, -2] <= 1  # one vote changes no other row
        after = tally[near] + votes[:, near][left]
        own = cost(after == after.max(axis=-1, keepdims=True), y[near]).sum(axis=1)
        losses.append(own.min() + (tally.argmax(axis=1) != y)[~near].sum())
        order.append(left.pop(own.argmin()))
        tally += votes[order[-1]]
    return order[: np.argmin(np.round(losses, 6)) + 1]


def scores(run, by_person):
    pool, pruning = bagged_pool(DATA, TRAIN, PEOPLE if by_person else None, run)
    given = pool, DATA.y, pruning, TEST
    return {
        method: score(PLAN.search(method, 100), *given, np.random.default_rng(run))
        for method in PLAN.methods
    } | variants(*given, run)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cache", type=Path)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--by-person", action="store_true")
    args, frame, rows = parser.parse_args(), load_frame("har/har"), []
    DATA, PEOPLE = Dataset.of("har", frame, "target", ["split", "subject"]), frame["subject"].values
    TRAIN, TEST = (np.flatnonzero(frame["split"] == part) for part in ("train", "test"))
    for run in range(args.runs):
        found = joblib.Memory(args.cache, verbose=0).cache(scores)(run, args.by_person)
        rows += [{"method": method} | figures for method, figures in found.items()]
    table = pd.DataFrame(rows).assign(accuracy=lambda own: 100 * (1 - own["test_error"]))
    summary = table.groupby("method", sort=False).agg(
        accuracy=("accuracy", "mean"),
        deviation=("accuracy", "std"),
        trees=("size", "mean"),
        their_deviation=("size", "std"),
        nodes=("nodes", "mean"),
    )
    show(summary.round({"nodes": 0}).astype({"nodes": int}).reset_index())
