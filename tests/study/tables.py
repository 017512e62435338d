"""Small tables, and learners that misbehave, for the study's tests."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from skprune.study import run_study

QUICK = {"repeats": 2, "members": 7, "methods": ["pep", "full", "reduce_error"], "progress": False}


def table(seed=0, n_rows=90, n_classes=2):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    return pd.DataFrame(
        {
            "signal": y + rng.normal(0, 0.6, n_rows),
            "noise": np.where(rng.random(n_rows) < 0.2, np.nan, rng.random(n_rows)),
            "colour": rng.choice(["red", "green", "blue", None], n_rows),
            "target": np.array(list("abcde"))[y],
        }
    )


def tables():
    return {"first": table(0), "second": table(1, 60, n_classes=3)}


def study(out, data=None, **settings):
    return run_study(tables() if data is None else data, out, **QUICK | settings)


def numbers(results):
    return results.drop(columns="seconds").reset_index(drop=True)


class Fussy(DecisionTreeClassifier):
    """Fails on the 20 training rows of the table "second"."""

    def fit(self, X, y):
        if len(y) == 20:
            raise RuntimeError("too few rows")
        return super().fit(X, y)


class Fatal(DecisionTreeClassifier):
    """Ends its process on those rows."""

    def fit(self, X, y):
        if len(y) == 20:
            os._exit(1)
        return super().fit(X, y)


class Stalling(DecisionTreeClassifier):
    """If the file named by STALL_FILE says so, notes its process there and waits to be killed."""

    def fit(self, X, y):
        order = Path(os.environ["STALL_FILE"])
        if len(y) == 20 and order.exists():
            try:
                order.rename(order.with_suffix(f".{os.getpid()}"))
                time.sleep(120)
            except FileNotFoundError:  # another process took the order
                pass
        return super().fit(X, y)


def stalled_process(order):
    """The id of the process that took the order to stall."""
    for _ in range(6000):
        for note in order.parent.glob(f"{order.name}.*"):
            return int(note.suffix[1:])
        time.sleep(0.05)
    raise TimeoutError("No learner stalled.")
