"""Record what a release pickles, and what those objects give, for test_stored.py.

    git archive COMMIT src | tar -x -C /tmp/release
    PYTHONPATH=/tmp/release/src python tests/stored/record.py tests/stored/COMMIT.xz

Each object is pickled apart, so that one that needs an absent library hides no other.
"""

import lzma
import pickle
import sys
from importlib import import_module

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skprune

TRAIN, FRESH, TEST = slice(0, 150), slice(150, 250), slice(250, 320)


def make_columns():
    rng = np.random.default_rng(0)
    X = rng.integers(-8, 9, size=(320, 3)) / 4
    X[:, 2] = rng.integers(6, size=len(X))
    value = X[:, 0] + X[:, 1] ** 2 / 2 + 2 * (X[:, 2] % 2) + rng.normal(size=len(X)) / 3
    three = np.digitize(value, np.quantile(value, [1 / 3, 2 / 3]))
    return {
        "X": X,
        "value": value,
        "count": np.exp(value / 3).round(),
        "two": (value > np.median(value)) * 1,
        "three": three,
        "path": np.array(["a/x", "a/y", "b"])[three],
        "several": np.column_stack([three == 0, three == 2]) * 1,
    }


def table(columns, form):
    X = columns["X"].copy()
    if form == "plain":
        return X
    X[::7, 0] = np.nan
    if form == "gaps":
        return X
    kinds = pd.Categorical.from_codes(X[:, 2].astype(int), list("uvwxyz"))
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": kinds})


def output(model, X):
    return np.asarray(getattr(model, "predict_proba", model.predict)(X))


def results():
    """A name, the verb, the library, the model, the table's form, the target and any options."""
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier, LGBMRegressor
    from xgboost import XGBClassifier

    small = {"n_estimators": 5, "max_depth": 3, "random_state": 0}
    leaves = {**small, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "min_child_samples": 5}
    forest, hist = ensemble.RandomForestClassifier, ensemble.HistGradientBoostingClassifier
    voters = [("line", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=2))]
    cat = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    for verb in "prune", "compress":
        for name, library, model, form, target in [
            ("forest", "sklearn", make_pipeline(StandardScaler(), forest(**small)), "plain", "two"),
            (
                "calibrated",
                "sklearn",
                CalibratedClassifierCV(forest(**small), cv=2),
                "gaps",
                "three",
            ),
            (
                "bagging",
                "sklearn",
                ensemble.BaggingRegressor(DecisionTreeRegressor(max_depth=3), 4, max_features=2),
                "plain",
                "value",
            ),
            (
                "gradient",
                "sklearn",
                ensemble.GradientBoostingRegressor(loss="quantile", **small),
                "plain",
                "value",
            ),
            ("histogram", "sklearn", hist(max_iter=4, max_depth=3), "frame", "three"),
            ("lightgbm", "lightgbm", LGBMClassifier(**leaves), "frame", "two"),
            (
                "poisson",
                "lightgbm",
                LGBMRegressor(objective="poisson", zero_as_missing=True, **leaves),
                "gaps",
                "count",
            ),
            (
                "xgboost",
                "xgboost",
                XGBClassifier(enable_categorical=True, n_jobs=1, **small),
                "frame",
                "three",
            ),
            ("catboost", "catboost", CatBoostClassifier(**small, **cat), "gaps", "two"),
        ]:
            yield f"{verb} {name}", verb, library, model, form, target, {}
    boosted = ensemble.AdaBoostClassifier(n_estimators=5)
    yield "prune votes", "prune", "sklearn", boosted, "plain", "two", {"method": "kappa"}
    yield "prune stack", "prune", "sklearn", ensemble.StackingClassifier(voters), "plain", "two", {}
    bacing = skprune.BacingClassifier(n_estimators=5)
    yield "prune bacing", "prune", "sklearn", bacing, "plain", "two", {"cv": None}


def estimators():
    """The estimator, and its target."""
    small = {"n_estimators": 4, "max_depth": 3}
    classifier = ensemble.RandomForestClassifier(**small)
    regressor = ensemble.RandomForestRegressor(**small)
    search = {"method": skprune.search.PEP(iterations=20), "objective": skprune.objectives.Brier()}
    yield skprune.PrunedClassifier(classifier, max_members=2, **search), "three"
    yield skprune.PrunedRegressor(regressor), "value"
    yield skprune.CompressedClassifier(classifier, max_nodes=30), "two"
    yield skprune.CompressedRegressor(regressor, max_nodes=30), "value"
    yield skprune.BacingClassifier(n_estimators=4), "two"
    yield skprune.HierarchicalClassifier(n_estimators=3), "path"
    yield skprune.SharedPoolClassifier(n_estimators=3), "several"
    yield skprune.LinearSVM(), "two"


def stored(thing, *libraries, **facts):
    versions = {name: import_module(name).__version__ for name in libraries}
    return {"pickle": pickle.dumps(thing), "libraries": versions, **facts}


def record():
    columns, found = make_columns(), {}
    for name, verb, library, model, form, target, options in results():
        X, y = table(columns, form), columns[target]
        model.fit(X[TRAIN], y[TRAIN])
        rows = TRAIN if verb == "compress" and "calibrated" not in name else FRESH
        result = getattr(skprune, verb)(model, X[rows], y[rows], **options)
        sizes = range(len(result.candidates.points))
        report = result.report(X[TEST], y[TEST])
        found[name] = stored(
            result,
            *{"sklearn", library, *["pandas"] * (form == "frame")},
            form=form,
            target=target,
            rows=rows,
            index=result.index,
            members=result.members,
            front=result.front.losses,
            held_out=result.held_out and result.held_out.losses,
            nodes=[result.candidates.n_nodes(size) for size in sizes],
            outputs=[output(result.candidates.build(size), X[TEST]).astype("f4") for size in sizes],
            losses={report.metric: (report.before.loss, report.after.loss)},
        )
        if name == "prune forest":
            found["Report"] = stored(report, change=report.change)
            found["Front"] = stored(result.front, losses=result.front.losses)
    X = columns["X"]
    for model, target in estimators():
        model.fit(X[TRAIN], columns[target][TRAIN])
        facts = {
            "target": target,
            "labels": model.predict(X[TEST]),
            "output": output(model, X[TEST]),
        }
        found[type(model).__name__] = stored(model, "sklearn", **facts)
    pool = skprune.Pool.from_votes(columns["path"].reshape(4, -1))
    found["Pool"] = stored(pool, labels=pool.predict(np.ones(4)))
    return {"columns": columns, "stored": found}


if __name__ == "__main__":
    with lzma.open(sys.argv[1], "wb") as file:
        pickle.dump(record(), file)
