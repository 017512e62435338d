"""The largest jobs: 1,000 members by 100,000 votes, 500 trees on 1,000,000 rows, 3,000 rounds."""

import sys
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import skprune
from benchmarks import recipes, synthetic
from benchmarks.common import measured, show, timed
from benchmarks.peers import nsga2_front


def on_one_and_two_threads(job, same):
    """Medians of three runs each, taken in turn."""
    runs = [measured(partial(job, n_jobs)) for n_jobs in (1, 2) * 3]
    (_, memory, first), (_, _, second) = runs[:2]
    one, two = np.median(np.reshape([run[0] for run in runs], (3, 2)), axis=0)
    figures = {"seconds": one, "MB": memory, "two threads": two, "speed-up": one / two}
    return figures | {"same result": np.array_equal(same(first), same(second))}, first


def large_select():
    votes, y = synthetic.predictions("votes", 1000, 100_000, 2)
    skprune.select(skprune.Pool.from_votes(votes[:20, :200]), y[:200])
    figures, front = on_one_and_two_threads(
        lambda n: skprune.select(skprune.Pool.from_votes(votes), y, n_jobs=n), lambda f: f.masks
    )
    greedy = skprune.select(skprune.Pool.from_votes(votes), y, method="reduce_error")
    sizes, losses = nsga2_front(votes, y, ("time", figures["seconds"]))
    figures["matches Reduce-Error"] = all(front.pick(p.cost).loss <= p.loss for p in greedy)
    figures["dominates NSGA-II"] = all(
        front.pick(size).loss < loss for size, loss in zip(sizes, losses, strict=True)
    )
    show([figures])


def large_prune():
    X, y = synthetic.table(1_020_000, 2)
    for leaf in 1, 5:  # pure leaves give votes, and mixed ones probabilities
        forest = RandomForestClassifier(500, min_samples_leaf=leaf, n_jobs=-1, random_state=0)
        forest.fit(X[:10_000], y[:10_000]).set_params(n_jobs=None)
        skprune.prune(forest, X[10_000:20_000], y[10_000:20_000])
        figures, result = on_one_and_two_threads(
            lambda n, f=forest: skprune.prune(f, X[20_000:], y[20_000:], n_jobs=n),
            lambda result: result.members,
        )
        own, _ = timed(lambda f=forest: f.predict_proba(X[20_000:]), repeats=1, warm_up=False)
        figures |= {"x predict_proba": figures["seconds"] / own, "kept": len(result.members)}
        show([{"min_samples_leaf": leaf} | figures])


def many_rounds():
    """Matching pursuit takes minutes on 3,000 rounds, so it is run on 1,000 only."""
    from lightgbm import LGBMClassifier

    X, y = synthetic.table(15_000, 2)
    for n_rounds in 1000, 3000:
        model = LGBMClassifier(n_estimators=n_rounds, learning_rate=10 / n_rounds, verbose=-1)
        arguments = model.fit(X[:5000], y[:5000]).set_params(n_jobs=1), X[5000:], y[5000:]
        skprune.prune(model, X[5000:5500], y[5000:5500], cv=None)
        figures, _ = on_one_and_two_threads(
            lambda n, given=arguments: skprune.prune(*given, n_jobs=n), lambda own: own.members
        )
        if n_rounds == 1000:
            pursuit, _ = timed(partial(recipes.prune_sum, *arguments), repeats=1, warm_up=False)
            figures["times faster"] = pursuit / figures["seconds"]
        show([{"rounds": n_rounds} | figures])


if __name__ == "__main__":
    parts = {"select": large_select, "prune": large_prune, "rounds": many_rounds}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
