"""C45Classifier beside Weka's J48, on a random half of each two-class set: votes, nodes and time.

    python -m benchmarks.c45

The times are the processor's, for the quickest of 30 fits, so that the JVM is warm.
"""

import sys
from functools import partial
from time import thread_time

import numpy as np
import pandas as pd

from benchmarks.common import load_frame, names_in, show
from skprune.study import C45Classifier
from skprune.study._datasets import Dataset
from skprune.study._growing import CodedC45
from tests.study.j48 import AVAILABLE, run_j48

FITS = 30


def problem(name):
    frame = load_frame(name).sample(frac=1, random_state=0)
    X = frame.drop(columns="target")
    nominal = X.columns.difference(X.select_dtypes("number").columns)
    return X.astype(dict.fromkeys(nominal, "category")), pd.factorize(frame["target"], sort=True)[0]


def quickest(job):
    times = []
    for _ in range(FITS):
        start = thread_time()
        job()
        times.append(thread_time() - start)
    return min(times)


def trial(name, X, y, seconds, nodes, votes):
    half, tree = len(y) // 2, C45Classifier()
    ours = quickest(partial(tree.fit, X[:half], y[:half]))
    # J48 is timed on a table that is already coded and checked, as a study's is.
    data = Dataset.of(name, X.assign(target=y), "target")
    coded = CodedC45(tree, data.values, data.nominal, 2)
    rows = data.values[:half], coded._n_values, y[:half], np.ones(half)
    return {
        "set": name,
        "agree": (tree.predict(X[half:]) == votes).mean(),
        "nodes": tree.n_nodes_,
        "J48's nodes": nodes,
        "J48's ms": 1e3 * seconds,
        "times faster, from a frame": seconds / ours,
        "from codes": seconds / quickest(partial(coded._fit_codes, *rows)),
    }


if __name__ == "__main__":
    if not AVAILABLE:
        sys.exit("Install Debian's weka and a JDK, or set WEKA_JAR.")
    names = names_in("binary")
    problems = list(map(problem, names))
    theirs = run_j48(problems, FITS)
    rows = [trial(n, *own, *other) for n, own, other in zip(names, problems, theirs, strict=True)]
    show(rows)
    show(pd.DataFrame(rows).drop(columns="set").agg(["mean", "median"]).reset_index())
