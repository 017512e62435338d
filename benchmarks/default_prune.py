"""What the default `prune` keeps and costs, on test rows. Each set is split in thirds."""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import is_classifier
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor

import skprune
from benchmarks.common import load, names_in, show, thirds

# Folder, model, whether `prune` gets the training rows, and repeats.
CASES = {
    "bagging": ("binary", BaggingClassifier, False, 5),
    "forest": ("binary", RandomForestClassifier, False, 5),
    "forest, training rows": ("binary", RandomForestClassifier, True, 10),
    "forest, many classes": ("multiclass", RandomForestClassifier, False, 2),
    "forest, regression": ("regression", RandomForestRegressor, False, 2),
}


def trial(case, name, seed):
    _, family, out_of_bag, _ = CASES[case]
    X, y = load(name, one_hot=True)
    train, held, test = thirds(len(y), seed)
    model = family(n_estimators=100, random_state=seed).fit(X[train], y[train])
    rows = train if out_of_bag else held
    if is_classifier(model):
        rows = rows[np.isin(y[rows], model.classes_)]
    result = skprune.prune(model, X[rows], y[rows])
    if is_classifier(model):
        before, after = (
            100 * np.mean(m.predict(X[test]) != y[test]) for m in (model, result.model)
        )
    else:
        before, after = (
            np.mean((m.predict(X[test]) - y[test]) ** 2) for m in (model, result.model)
        )
        before, after = 100, 100 * after / before
    return {"case": case, "kept": len(result.members), "before": before, "after": after}


if __name__ == "__main__":
    trials = pd.DataFrame(
        Parallel(-1)(
            delayed(trial)(case, name, seed)
            for case in sys.argv[1:] or CASES
            for name in names_in(CASES[case][0])
            for seed in range(CASES[case][3])
        )
    )
    grouped = trials.assign(change=trials["after"] - trials["before"]).groupby("case", sort=False)
    show(grouped.mean().assign(standard_error=grouped["change"].sem()).reset_index())
