"""Test error of LightGBM and XGBoost cut to a third and a tenth of their 100 default rounds.

Each set of at least 3,000 rows is split at random: 60% to train, 20% to prune on, 20% to test.
Beside `prune` stand the first rounds as they are, and a new model of that many rounds whose
learning rate is chosen on the pruning rows. `--quick` runs one set once.
"""

import json
import sys
from argparse import ArgumentParser
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from xgboost import XGBClassifier, XGBRegressor

import skprune
from benchmarks.common import load, load_frame, names_in, show

GROUPS = "binary", "multiclass", "har", "churn", "large", "regression"
LEAST_ROWS, ROUNDS, SIZES = 3000, 100, (33, 10)
RATES = {33: (0.15, 0.3), 10: (0.3, 0.6)}
LIBRARIES = {
    "LightGBM": [partial(kind, verbose=-1) for kind in (LGBMClassifier, LGBMRegressor)],
    "XGBoost": [XGBClassifier, XGBRegressor],
}


def first_rounds(library, model, X, size):
    if library == "LightGBM":
        return model.predict(X, num_iteration=size)
    return model.predict(X, iteration_range=(0, size))


def trial(library, name, seed):
    X, y = load(name)
    regression = name.startswith("regression")
    y = y if regression else np.unique(y, return_inverse=True)[1]
    order = np.random.default_rng(seed).permutation(len(y))
    train, held, test = np.split(order, [len(y) * 3 // 5, len(y) * 4 // 5])

    def fit(**settings):
        return LIBRARIES[library][regression](n_jobs=1, **settings).fit(X[train], y[train])

    def loss(predicted, rows=test):
        return np.mean((predicted - y[rows]) ** 2 if regression else 100 * (predicted != y[rows]))

    model = fit(n_estimators=ROUNDS)
    whole = loss(model.predict(X[test]))

    def change(predicted):
        """In points of error, or in per cent of squared error."""
        return 100 * (loss(predicted) / whole - 1) if regression else loss(predicted) - whole

    result = skprune.prune(model, X[held], y[held])
    row = {"task": "regression" if regression else "classification", "library": library}
    row |= {"set": name, "error": np.nan if regression else whole, "kept": len(result.members)}
    row["default"] = change(result.model.predict(X[test]))
    for size in SIZES:
        # XGBoost's own rate is 0.3, where LightGBM's is 0.1.
        rates = np.array(RATES[size]) * (1.5 if library == "XGBoost" else 1)
        retrained = min(
            (fit(n_estimators=size, learning_rate=rate) for rate in rates),
            key=lambda new: loss(new.predict(X[held]), held),
        )
        row[f"prune {size}"] = change(result.at(max_members=size).model.predict(X[test]))
        row[f"first {size}"] = change(first_rounds(library, model, X[test], size))
        row[f"retrain {size}"] = change(retrained.predict(X[test]))
    return row


def summarise(trials):
    by_set = trials.groupby(["task", "library", "set"]).mean()
    show(by_set.round(2).reset_index())
    # With its default settings LightGBM diverges on shuttle, so any cut gains.
    steady = by_set.drop("large/shuttle", level="set", errors="ignore")
    for title, table in (("All sets", by_set), ("Without shuttle", steady)):
        print(f"\n{title}")
        show(table.groupby(["task", "library"]).mean().round(2).reset_index())


if __name__ == "__main__":
    names = ["marketing/caravan", *(name for group in GROUPS for name in names_in(group))]
    names = [name for name in names if len(load_frame(name)) >= LEAST_ROWS]
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    # har takes longer to train on than all the others together, so it is split only once.
    runs = [(name, 0) for name in sorted(names, key=lambda name: name == "har/har")]
    runs += [(name, seed) for seed in range(1, options.splits) for name, _ in runs[:-1]]
    rows = []
    for run in [("churn/iranian", 0)] if options.quick else runs:
        for library in LIBRARIES:
            rows.append(trial(library, *run))
            print(json.dumps(rows[-1]), file=sys.stderr, flush=True)
    summarise(pd.DataFrame(rows))
