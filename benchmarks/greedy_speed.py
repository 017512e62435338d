"""Twenty greedy steps on 500 trees and 10,000 rows of letter, beside AutoGluon and Reduce-Error.

skprune's times include building the Pool and binding the objective. AutoGluon's rounds all cost
the same, so it runs fewer (the column "rounds") and its time is scaled to 20; --full runs all 20.
--quick takes 40 trees and 1,000 rows. --orderings skips AutoGluon.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from benchmarks.common import load, show, timed
from benchmarks.peers import autogluon_selection
from skprune import Pool, search, select

STEPS = 20
METRICS = {"error": "accuracy", "log_loss": "log_loss", "roc_auc": "roc_auc"}
ORDERINGS = (
    search.BestIndividual(),
    search.Kappa(),
    search.Complementarity(),
    search.MarginDistance(),
    search.DREP(rho=0.35),
    search.UWA(),
    search.Orientation(),
    search.IndividualContribution(),
)


def letter_probabilities(n_classes, leaf_rows, n_trees, n_rows):
    """Two classes are A-M and N-Z. Leaves of one row give probabilities of only 0 and 1."""
    X, y = load("multiclass/letter")
    y = np.unique(y, return_inverse=True)[1] * n_classes // 26
    held, train = np.split(
        np.random.default_rng(0).permutation(len(y))[: n_rows * 3 // 2], [n_rows]
    )
    forest = RandomForestClassifier(n_trees, min_samples_leaf=leaf_rows, random_state=0)
    shares = np.empty((n_trees, n_rows, n_classes), np.float32)
    for own, tree in zip(shares, forest.fit(X[train], y[train]).estimators_, strict=True):
        own[:] = tree.predict_proba(X[held])
    return shares, y[held]


def beside_autogluon(shares, y, leaf_rows, full):
    n_classes = shares.shape[2]
    # AutoGluon is given one column for two classes, and so is skprune.
    given = np.ascontiguousarray(shares[:, :, 1]) if n_classes == 2 else shares
    pools = {"probabilities": partial(Pool.from_probabilities, given)}
    if leaf_rows == 1:
        pools["votes"] = partial(Pool.from_votes, shares.argmax(axis=2).astype(np.uint8))
    for objective, metric in METRICS.items():
        if metric == "roc_auc" and n_classes > 2:
            continue
        rounds = STEPS if full else 5 if n_classes == 2 else 2
        autogluon_selection(shares[:2], y, 1, metric)  # imports
        theirs, _ = timed(partial(autogluon_selection, shares, y, rounds, metric), 1, False)
        theirs *= STEPS / rounds
        for kind, build in pools.items():
            ours = seconds(build, y, search.ReduceError(STEPS), objective)
            yield {
                "classes": n_classes,
                "leaf rows": leaf_rows,
                "pool": kind,
                "objective": objective,
                "seconds": ours,
                "AutoGluon": theirs,
                "rounds": rounds,
                "ratio": theirs / ours,
            }


def beside_reduce_error(shares, y):
    build = partial(Pool.from_votes, shares.argmax(axis=2).astype(np.uint8))
    for steps in STEPS, len(shares):
        base = seconds(build, y, search.ReduceError(steps))
        row = {"classes": shares.shape[2], "steps": steps, "reduce_error seconds": base}
        for method in ORDERINGS:
            row[method.name] = seconds(build, y, replace(method, max_members=steps)) / base
        yield row | {"caruana": seconds(build, y, search.Caruana(steps=steps)) / base}


def seconds(build, y, method, objective="error"):
    return timed(lambda: select(build(), y, method=method, objective=objective))[0]


def main(options):
    size = (40, 1000) if "--quick" in options else (500, 10_000)
    peer_rows, own_rows = [], []
    for n_classes, leaf_rows in (2, 1), (2, 5), (26, 1):
        shares, y = letter_probabilities(n_classes, leaf_rows, *size)
        if "--orderings" not in options:
            peer_rows += beside_autogluon(shares, y, leaf_rows, "--full" in options)
        if leaf_rows == 1:
            own_rows += beside_reduce_error(shares, y)
    if peer_rows:
        show(peer_rows)
    print("\nEach method's time over Reduce-Error's:")
    show(own_rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
