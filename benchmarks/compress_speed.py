"""A whole `compress` call as a multiple of the forest's training time, and its peak memory.

`--million` runs a booster on a million generated rows instead, and `--classes` a forest on 40,000
rows of 26 classes.
"""

import sys
from functools import partial

from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import resample

import skprune
from benchmarks.common import load, measured, show, timed

SMALL = "large/adult", "binary/spambase", "multiclass/pendigits", "multiclass/letter"
LARGE = "large/adult", "churn/cell2cell", "large/shuttle"


def trial(name, X, y, model):
    training, model = timed(partial(model.fit, X, y), repeats=1, warm_up=False)
    seconds, megabytes, _ = measured(partial(skprune.compress, model, X, y))
    row = {"set": name, "rows": len(y), "seconds": seconds, "times training": seconds / training}
    return row | {"peak MB": megabytes}


def on_set(name, n_rows):
    X, y = resample(*load(name), n_samples=n_rows, replace=False, random_state=0)
    return trial(name, X, y, RandomForestClassifier(random_state=0))


if __name__ == "__main__":
    for name in "binary/spambase", "multiclass/pendigits":  # which loads the kernels
        on_set(name, 300)
    if "--million" in sys.argv:
        X, y = make_classification(10**6, 20, n_informative=8, random_state=0)
        show([trial("generated", X, y, LGBMClassifier(verbose=-1, n_jobs=1))])
    elif "--classes" in sys.argv:
        X, y = make_classification(
            40_000, 16, n_informative=10, n_classes=26, class_sep=2, random_state=0
        )
        show([trial("26 classes", X, y, RandomForestClassifier(random_state=0))])
    else:
        show([on_set(name, 4000) for name in SMALL] + [on_set(name, 40_000) for name in LARGE])
