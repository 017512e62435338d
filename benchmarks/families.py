"""AdaBoost and imbalanced-learn's forest, pruned and cut to their first members.

Train on a third of the rows, choose on the next and test on the last; figures are mean test error
in percent (balanced error for the forest). Then the time to read members, over `predict`'s.
"""

import argparse

import numpy as np
import pandas as pd
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

import skprune
from benchmarks.common import load, show, thirds, timed
from skprune.models import adapt

FAMILIES = {
    "AdaBoost": (
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=100, random_state=0),
        accuracy_score,
        ["binary/sick", "binary/letter-br", "binary/tic-tac-toe", "multiclass/satimage"],
    ),
    "BalancedRandomForest": (
        BalancedRandomForestClassifier(100, random_state=0),
        balanced_accuracy_score,
        ["binary/sick", "churn/iranian", "marketing/caravan"],
    ),
}
SIZES = 33, 10


def measure(model, score, name, seed):
    X, y = load(name)
    X = np.nan_to_num(X, nan=-1)
    train, held, test = ((X[rows], y[rows]) for rows in thirds(len(y), seed))
    adapter = adapt(model.fit(*train))
    result = skprune.prune(model, *held, max_members=SIZES[0], progress=False)
    models = {"all": model}
    for size in SIZES:
        models[f"pruned {size}"] = result.at(max_members=size).model
        models[f"first {size}"] = adapter.rebuild((np.arange(adapter.n_members) < size) * 1.0)
    errors = {key: 100 - 100 * score(test[1], own.predict(test[0])) for key, own in models.items()}
    reading, _ = timed(lambda: adapt(model).read(test[0]).loaded(), repeats=1)
    predicting, _ = timed(lambda: model.predict(test[0]), repeats=1)
    return errors | {"read / predict": reading / predicting}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    rows = []
    for family, (model, score, names) in FAMILIES.items():
        for name in names[:1] if quick else names:
            runs = [measure(model, score, name, seed) for seed in range(1 if quick else 2)]
            rows.append({"model": family, "data": name, **pd.DataFrame(runs).mean()})
    show(rows)


if __name__ == "__main__":
    main()
