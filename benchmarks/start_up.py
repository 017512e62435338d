"""Time to a first result in a new process: with an empty kernel cache, and with a full one."""

import os
import subprocess
import sys
import tempfile

from benchmarks.common import show

SCRIPT = """
from time import perf_counter
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
X, y = load_breast_cancer(return_X_y=True)
forest = RandomForestClassifier(100, random_state=0).fit(X[::2], y[::2])
votes = [tree.predict(X[1::2]) for tree in forest.estimators_]
start = perf_counter()
import skprune
{call}
print(perf_counter() - start)
"""
CALLS = {
    "prune": "skprune.prune(forest, X[1::2], y[1::2])",
    "select": "skprune.select(skprune.Pool.from_votes(votes), y[1::2])",
}


def seconds(call, cache):
    command = [sys.executable, "-c", SCRIPT.format(call=call)]
    return float(subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}))


if __name__ == "__main__":
    rows = []
    for verb, call in CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            first = seconds(call, cache)
            later = min(seconds(call, cache) for _ in range(3))
        rows.append({"verb": verb, "first ever": first, "later processes": later})
    show(rows)
