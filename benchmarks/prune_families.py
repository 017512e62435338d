"""How far `prune` shrinks isolation forests and rankers, on test rows. Each set is split in thirds.

The rankers' queries are runs of 20 rows of a regression set, graded by the target's quantiles.
"""

import numpy as np
from lightgbm import LGBMRanker
from scipy import stats
from sklearn.ensemble import IsolationForest
from sklearn.metrics import ndcg_score

import skprune
from benchmarks.common import load, show, thirds

QUERY, SEEDS = 20, range(2)
OUTLIERS = "large/shuttle", "binary/spambase", "multiclass/satimage", "multiclass/pendigits"
RANKED = "regression/california-housing", "regression/wine-quality", "regression/abalone"


def isolation(name, n_trees, seed):
    X, _ = load(name)
    train, _, test = (X[rows[:4000]] for rows in thirds(len(X), seed))
    model = IsolationForest(n_estimators=n_trees, random_state=seed).fit(train)
    result = skprune.prune(model, train)
    models = model, result.model, result.at(max_members=n_trees // 5).model
    correlations = stats.spearmanr([own.score_samples(test) for own in models], axis=1).statistic
    return n_trees / len(result.members), *correlations[0, 1:]


def ranker(name, n_trees, seed):
    X, y = load(name)
    y = np.digitize(y, np.quantile(y, [0.5, 0.75, 0.9, 0.97]), right=True)
    train, held, test = (rows[: len(rows) // QUERY * QUERY] for rows in thirds(len(y), seed))
    model = LGBMRanker(n_estimators=n_trees, verbose=-1, n_jobs=1)
    model.fit(X[train], y[train], group=[QUERY] * (len(train) // QUERY))
    queries = np.arange(len(held)) // QUERY
    result = skprune.prune(model, X[held], y[held], groups=queries, tolerance=0.005)
    gains = 2 ** y[test].reshape(-1, QUERY) - 1
    before, after, tenth = (
        ndcg_score(gains, own.predict(X[test]).reshape(-1, QUERY), k=10)
        for own in (model, result.model, result.at(max_members=n_trees // 10).model)
    )
    return n_trees / len(result.members), before - after, before - tenth


if __name__ == "__main__":
    for job, names, *measures in (
        (isolation, OUTLIERS, "rank correlation", "with a fifth"),
        (ranker, RANKED, "NDCG@10 lost", "with a tenth"),
    ):
        columns = "data", "trees", "times fewer", *measures
        rows = [
            (name, size, *np.mean([job(name, size, seed) for seed in SEEDS], axis=0))
            for name in names
            for size in (100, 300)
        ]
        show([dict(zip(columns, row, strict=True)) for row in rows])
