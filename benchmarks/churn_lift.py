"""Lift at 5% on the churn sets: Bacing, bagging of the same SVM, and gradient boosting."""

import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import OneHotEncoder

from benchmarks.common import load_frame, show
from skprune import BacingClassifier
from skprune.metrics import lift_score

# Training rows and splits. All other rows are for testing.
SETS = {"iranian": (1575, 30), "cell2cell": (10_000, 5)}


def trial(frame, y, train, test, seed):
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(min_frequency=0.01, handle_unknown="infrequent_if_exist"),
        sparse_threshold=0,
    )
    X = encoder.fit(frame.iloc[train]).transform(frame)
    models = {
        "Bacing": BacingClassifier(lift=0.05),
        "Bacing, narrow": BacingClassifier(lift=0.05, cost="narrow"),
        "bagging": BacingClassifier(lift=0.05, cost="constant"),
        "boosting": HistGradientBoostingClassifier(),
    }
    scores = {
        name: model.set_params(random_state=seed).fit(X[train], y[train]).predict_proba(X[test])
        for name, model in models.items()
    }
    lifts = {name: lift_score(y[test], own[:, 1]) for name, own in scores.items()}
    vote = sum(member.predict(X[test]) for member in models["bagging"].estimators_)
    gain = lifts["Bacing"] - lifts["bagging"]
    return lifts | {"bagging, by votes": lift_score(y[test], vote), "gain on bagging": gain}


if __name__ == "__main__":
    for name, sizes in SETS.items():
        n_rows, n_splits = (500, 2) if "--quick" in sys.argv else sizes
        frame = load_frame(f"churn/{name}")
        y = (frame.pop("target") == "Yes").to_numpy()
        splits = StratifiedShuffleSplit(n_splits, train_size=n_rows, random_state=1).split(y, y)
        table = pd.DataFrame(trial(frame, y, *rows, seed) for seed, rows in enumerate(splits))
        wins = np.sum(table["gain on bagging"] > 0), np.sum(table["gain on bagging"] < 0)
        print(f"{name}: at most {1 / y.mean():.2f}; wins and losses {wins[0]}, {wins[1]}")
        show(table.agg(["mean", "sem"]).reset_index(names=""))
