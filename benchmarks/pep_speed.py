"""The whole published PEP run beside pymoo's NSGA-II and AutoGluon's ensemble selection."""

import numpy as np
from sklearn.ensemble import BaggingClassifier
from threadpoolctl import threadpool_limits

import skprune
from benchmarks.common import load, show, thirds, timed
from benchmarks.peers import autogluon_selection, nsga2_front

SEEDS = range(5)


def bagged_votes(name):
    X, y = load(name)
    y = np.unique(y, return_inverse=True)[1]
    train, held, _ = thirds(len(y), 0)
    bagging = BaggingClassifier(n_estimators=100, random_state=0).fit(X[train], y[train])
    return np.array([tree.predict(X[held]) for tree in bagging.estimators_]), y[held]


def compare(name):
    votes, y = bagged_votes(name)

    def run(method, seed):
        pool = skprune.Pool.from_votes(votes)
        return skprune.select(pool, y, method=method, objective="error", random_state=seed)

    theirs, (sizes, losses) = timed(lambda: nsga2_front(votes, y), repeats=1, warm_up=False)
    probabilities = np.eye(y.max() + 1, dtype=np.float32)[votes]
    greedy, _ = timed(lambda: autogluon_selection(probabilities, y, 100), repeats=1, warm_up=False)
    for label, method in ("published", skprune.search.PEP(iterations=46_052)), ("default", "pep"):
        runs = [timed(lambda s=seed, m=method: run(m, s), repeats=1) for seed in SEEDS]
        ours = np.median([seconds for seconds, _ in runs])
        covered = [
            front.pick(size).loss <= loss + 1e-12
            for _, front in runs
            for size, loss in zip(sizes, losses, strict=True)
        ]
        yield {
            "data": name,
            "PEP": label,
            "seconds": ours,
            "NSGA-II": theirs,
            "ratio": theirs / ours,
            "AutoGluon": greedy,
            "ratio ": greedy / ours,
            "its points matched": np.mean(covered),
            "best loss": np.mean([front.losses[-1] for _, front in runs]),
            "its best": losses.min(),
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        show([row for name in ("binary/spambase", "multiclass/satimage") for row in compare(name)])
