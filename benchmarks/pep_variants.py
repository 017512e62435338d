"""Which extensions of PEP reach the best front in equal time?

A front's quality is its mean search loss over a range of budgets, as a percentage below
Reduce-Error's. No test rows are involved.
"""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import skprune
from benchmarks.common import load, show
from skprune.search import PEP

BASE = PEP(iterations=10**9, greedy_start=True)
TUNED = replace(PEP.tuned(), iterations=10**9)
VARIANTS = {
    "published": PEP(iterations=10**9),
    "greedy start": BASE,
    "+ random ties": replace(BASE, random_ties=True),
    "+ 4 restarts": replace(BASE, restarts=4),
    "+ crossover": replace(BASE, crossover=0.5),
    "+ short walks": replace(BASE, depth=20),
    "+ exploring": replace(BASE, explore=0.1),
    "+ weighing costs": replace(BASE, weigh_costs=True),
    "tuned": TUNED,
    "tuned + crossover": replace(TUNED, crossover=0.5),
}
# Data set, members, rows, objective, cost and seconds.
CASES = [
    ("churn/iranian", 100, 1500, "error", "members", 0.05),
    ("large/adult", 100, 3000, "error", "members", 0.1),
    ("large/adult", 500, 10_000, "error", "members", 0.5),
    ("multiclass/splice", 100, 1500, "error", "members", 0.3),
    ("multiclass/pendigits", 300, 3000, "brier", "members", 0.05),
    ("churn/cell2cell", 200, 3000, "error", "nodes", 0.2),
    ("multiclass/segment", 200, 1000, "brier", "nodes", 0.05),
]


def make_pool(name, n_members, n_rows):
    X, y = load(name)
    rows = np.random.default_rng(0).permutation(len(y))
    train, held = rows[:1000], rows[1000 : 1000 + n_rows]
    y = np.unique(y, return_inverse=True)[1]
    trees = []
    for leaves in (None, 64, 24, 8):  # mixed sizes, so that nodes and members differ
        forest = RandomForestClassifier(
            n_members // 4, max_leaf_nodes=leaves, random_state=leaves or 0
        )
        trees += forest.fit(X[train], y[train]).estimators_
    votes = np.array([tree.predict(X[held]) for tree in trees], int)
    pool = skprune.Pool.from_votes(votes, classes=np.unique(y))
    return replace(pool, costs={"nodes": np.array([t.tree_.node_count for t in trees])}), y[held]


def mean_loss(front, budgets, greedy):
    """A budget that the front cannot meet is charged the loss of the best single member."""
    return np.mean([(front.pick(b) if b >= front[0].cost else greedy[0]).loss for b in budgets])


def main(variants=VARIANTS, n_seeds=3):
    gains = {label: {"variant": label} for label in variants}
    for name, n_members, n_rows, objective, cost, seconds in CASES:
        pool, y = make_pool(name, n_members, n_rows)
        shared = {"objective": objective, "cost": cost}
        greedy = skprune.select(pool, y, method="reduce_error", **shared)
        skprune.select(pool, y, method=PEP(100), **shared)
        budgets = pool.costs.get(cost, np.ones(1)).max() * np.arange(3, 41)
        for label, method in variants.items():
            fronts = (
                skprune.select(pool, y, method=method, time_limit=seconds, random_state=s, **shared)
                for s in range(n_seeds)
            )
            loss = np.mean([mean_loss(front, budgets, greedy) for front in fronts])
            column = f"{name.split('/')[1][:8]}-{n_members}"
            gains[label][column] = round(100 * (1 - loss / mean_loss(greedy, budgets, greedy)), 2)
    show([row | {"mean": np.mean(list(row.values())[1:])} for row in gains.values()])


if __name__ == "__main__":
    main()
