"""Choose 25 of 475 trees by SDP, beside cvxpy with SCS. --quick takes 80 trees.

Both start from G. skprune's time includes rounding and polishing; cvxpy's is the relaxation alone.
SCS's value is within its tolerance of the relaxation's, on either side, so it is no proven bound.
"""

import sys

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from benchmarks.common import load, show, thirds, timed
from benchmarks.sdp_peer import cvxpy_relaxation, rounded_value
from skprune import Pool
from skprune.data.target import Target
from skprune.search import Overlaps, solve_sdp


def forest_matrix(name, n_trees):
    X, y = load(name)
    y = np.unique(y, return_inverse=True)[1]
    train, held, _ = thirds(len(y), 0)
    forest = RandomForestClassifier(n_trees, random_state=0).fit(X[train], y[train])
    pool = Pool.from_votes([tree.predict(X[held]) for tree in forest.estimators_], np.unique(y))
    return Overlaps.of(pool, Target.of(y[held], pool.classes, len(held))).matrix()


def compare(name, n_trees, size=25):
    G = forest_matrix(name, n_trees)
    ours, (found,) = timed(lambda: solve_sdp(G, size))
    cvxpy_relaxation(G[:5, :5], 2)  # imports
    theirs, (bound, Y) = timed(lambda: cvxpy_relaxation(G, size), repeats=1, warm_up=False)
    value = rounded_value(G, size, Y)
    return {
        "data": name,
        "seconds": ours,
        "cvxpy": theirs,
        "ratio": theirs / ours,
        "x'Gx": found.value,
        "% above its": 100 * (found.value / value - 1),
        "bound": found.bound,
        "% below its": 100 * (1 - found.bound / bound),
        "gap %": 100 * found.gap,
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        show([compare("binary/spambase", 80 if "--quick" in sys.argv else 475)])
