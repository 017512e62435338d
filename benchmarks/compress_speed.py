"""A whole `compress` call as a multiple of the forest's training time, and its memory."""

import sys
import tracemalloc
from functools import partial

from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import resample

import skprune
from benchmarks.common import load, show, timed

CASES = (
    ("large/adult", 4000),
    ("binary/spambase", 4000),
    ("multiclass/pendigits", 4000),
    ("multiclass/letter", 4000),
    ("large/adult", 40_000),
    ("large/shuttle", 40_000),
)


def trial(name, n_rows, n_trees):
    X, y = resample(*load(name), n_samples=n_rows, replace=False, random_state=0)
    fit = partial(RandomForestClassifier(n_trees, random_state=0).fit, X, y)
    training, forest = timed(fit, repeats=1, warm_up=False)
    job = partial(skprune.compress, forest, X, y)
    tracemalloc.start()  # this call also compiles the kernels
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    compressing, _ = timed(job, repeats=1, warm_up=False)
    return {
        "set": name,
        "rows": len(y),
        "training s": training,
        "compress s": compressing,
        "ratio": compressing / training,
        "peak bytes a row and tree": peak / len(y) / n_trees,
    }


if __name__ == "__main__":
    quick = "--quick" in sys.argv
    trial("binary/spambase", 1000, 5)
    show([trial(*case, 10 if quick else 100) for case in CASES[: 1 if quick else None]])
