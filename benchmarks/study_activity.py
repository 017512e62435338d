"""Activity recognition on its official split: the PEP paper's methods, and then `compress`.

    python -m benchmarks.study_activity CACHE [--runs N]

Each run grows 100 bagged trees on 75% of the training rows, and prunes on the rest. A pool takes
minutes to grow, so its votes are kept in the folder CACHE. The forest is trained on all the
training rows, and compressed to the nodes of that run's PEP ensemble.
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import skprune
from benchmarks.common import load, load_frame, show
from skprune._base.files import atomic_path
from skprune.study._growing import grow, pruned_tree, vote
from skprune.study._plan import Plan
from skprune.study._task import score

PLAN = Plan.checked("bagging", "pruned_tree", None, 100, (), None, 0)


def bagged_pool(X, y, train, run, cache):
    """The votes on all rows, and the rows held out for pruning."""
    path = cache / f"pool-{run}.joblib"
    if not path.exists():
        rng = np.random.default_rng(run)
        growing, pruning = np.split(rng.permutation(train), [len(train) * 3 // 4])
        trees = grow("bagging", pruned_tree(len(growing)), X[growing], y[growing], 100, rng)
        with atomic_path(path) as draft:
            joblib.dump((vote(trees, X, y.max() + 1), pruning), draft)
    return joblib.load(path)


def papers_methods(pool, y, pruning, test, run):
    return {
        method: score(PLAN.search(method, 100), pool, y, pruning, test, np.random.default_rng(run))
        for method in PLAN.methods
    }


def forest_and_compressed(X, y, people, train, test, run, max_nodes):
    forest = RandomForestClassifier(60, random_state=run).fit(X[train], y[train])
    # Neighbouring rows of one person are near copies, so people are held out whole.
    result = skprune.compress(
        forest, X[train], y[train], max_nodes=max_nodes, groups=people[train], progress=False
    )
    nodes = sum(tree.tree_.node_count for tree in forest)
    models = {
        "random forest": (forest, len(forest), nodes),
        "compressed forest": (result.model, len(result.members), result.n_nodes),
    }
    return {
        name: {"test_error": 1 - model.score(X[test], y[test]), "size": size, "nodes": nodes}
        for name, (model, size, nodes) in models.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cache", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    X, labels = load("har/har")
    X, y = X.astype(np.float32), np.unique(labels, return_inverse=True)[1]
    frame = load_frame("har/har")
    train, test = (np.flatnonzero(frame["split"] == part) for part in ("train", "test"))
    people, rows = frame["subject"].to_numpy(), []
    for run in range(args.runs):
        pool, pruning = bagged_pool(X, y, train, run, args.cache)
        found = papers_methods(pool, y, pruning, test, run)
        found |= forest_and_compressed(X, y, people, train, test, run, found["pep"]["nodes"])
        rows += [{"method": method} | figures for method, figures in found.items()]
    table = pd.DataFrame(rows).assign(accuracy=lambda own: 100 * (1 - own["test_error"]))
    summary = table.groupby("method", sort=False).agg(
        accuracy=("accuracy", "mean"),
        deviation=("accuracy", "std"),
        lowest=("accuracy", "min"),
        trees=("size", "mean"),
        nodes=("nodes", "mean"),
    )
    show(summary.round({"nodes": 0}).astype({"nodes": int}).reset_index())


if __name__ == "__main__":
    main()
