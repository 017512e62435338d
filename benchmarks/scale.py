"""Every verb at a small size, the usual size and ten times that, beside a baseline.

``python -m benchmarks.scale [WORD ...]`` runs the jobs whose names hold any of the words.
"""

import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import clone
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import skprune
from benchmarks import synthetic
from benchmarks.common import measured, show

SIZES = 300, 3000, 30_000
TRAINING_ROWS = 3000


def families():
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return {
        "forest": (ensemble.RandomForestClassifier(), 2),
        "forest, 6 classes": (ensemble.RandomForestClassifier(), 6),
        "forest, regression": (ensemble.RandomForestRegressor(max_features=0.3), 0),
        "bagging": (ensemble.BaggingClassifier(n_estimators=100, max_features=0.3), 2),
        "AdaBoost": (ensemble.AdaBoostClassifier(n_estimators=100), 2),
        "GradientBoosting": (ensemble.GradientBoostingClassifier(max_features=0.3), 2),
        "HistGradientBoosting": (ensemble.HistGradientBoostingClassifier(), 2),
        "XGBoost": (XGBClassifier(n_jobs=1), 2),
        "LightGBM": (LGBMClassifier(n_jobs=1, verbose=-1), 2),
        "CatBoost": (CatBoostClassifier(100, **quiet), 2),
    }


@cache
def trained(family):
    """A model of 100 members, and rows that it has not seen."""
    model, n_classes = families()[family]
    X, y = synthetic.table(TRAINING_ROWS + SIZES[-1], n_classes)
    model.set_params(random_state=0).fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    return model, X[TRAINING_ROWS:], y[TRAINING_ROWS:]


def select_job(kind, n_classes, objective, n_rows):
    """The baseline is one plain greedy pass to 20 members, on the objective's own NumPy loss."""
    given, y = synthetic.predictions(kind, 100, n_rows, n_classes)
    make_pool = partial(getattr(skprune.Pool, f"from_{kind}"), given)

    def greedy():
        target = skprune.target.Target.of(y, make_pool().classes, n_rows)
        loss = partial(skprune.objectives.as_objective(objective).loss, target)
        shares, total = np.eye(n_classes)[given] if kind == "votes" else given, 0
        for size in range(1, 21):
            total = total + min(shares, key=lambda own, t=total, s=size: loss((t + own) / s))

    return lambda: skprune.select(make_pool(), y, objective=objective), greedy


def prune_job(family, n_rows):
    model, X, y = trained(family)
    return lambda: skprune.prune(model, X[:n_rows], y[:n_rows]), lambda: model.predict(X[:n_rows])


def compress_job(family, n_rows):
    model, n_classes = families()[family]
    X, y = synthetic.table(n_rows, n_classes)
    model.set_params(random_state=0)
    return lambda: skprune.compress(model, X, y), lambda: model.fit(X, y)


def estimator_job(name, n_rows):
    X, y = synthetic.table(n_rows, 2)
    forest = ensemble.RandomForestClassifier(30, random_state=0)
    return lambda: getattr(skprune, name)(forest).fit(X, y), lambda: clone(forest).fit(X, y)


def bacing_job(n_rows):
    X, y = synthetic.table(n_rows, 2)
    bagging = ensemble.BaggingClassifier(LinearSVC(), 20, random_state=0)
    return lambda: skprune.BacingClassifier(n_estimators=20).fit(X, y), lambda: bagging.fit(X, y)


def shared_pool_job(n_rows):
    X, y = synthetic.table(n_rows, 6)
    targets, forest = np.eye(6, dtype=int)[y], ensemble.RandomForestClassifier(25, random_state=0)
    return (
        lambda: skprune.SharedPoolClassifier().fit(X, targets),
        lambda: [forest.fit(X, own) for own in targets.T],
    )


def hierarchy_job(n_rows):
    X, y = synthetic.table(n_rows, 6)
    paths = [f"{label // 3}/{label}" for label in y]
    flat = ensemble.BaggingClassifier(LinearSVC(), 10, random_state=0)
    return lambda: skprune.HierarchicalClassifier().fit(X, paths), lambda: flat.fit(X, y)


def export_job(function, folder, n_rows):
    X, y = synthetic.table(n_rows, 2)
    forest = ensemble.RandomForestClassifier(10, random_state=0).fit(X, y)
    export = partial(getattr(skprune, function), forest, folder / "model")
    return export, lambda: joblib.dump(forest, folder / "model.joblib")


def command_job(verb, folder, n_rows):
    """The baseline is a new process that loads the same model and table, and predicts."""
    model, X, y = trained("forest")
    joblib.dump(model, folder / "model.joblib")
    pd.DataFrame(X[:n_rows]).add_prefix("x").assign(y=y[:n_rows]).to_csv(
        folder / "t.csv", index=False
    )
    ours = f"-m skprune {verb} model.joblib t.csv --target y -o small.joblib --trust".split()
    script = (
        "import joblib, pandas\n"
        "joblib.load('model.joblib').predict(pandas.read_csv('t.csv').to_numpy()[:, :-1])"
    )
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    return lambda: run([sys.executable, *ours]), lambda: run([sys.executable, "-c", script])


def jobs(folder):
    """Each job's name, its baseline's name, and a function from a size to the two."""
    for kind, n_classes, objectives in (
        ("votes", 2, ["error", "balanced_error", "brier"]),
        ("votes", 6, ["error", "brier"]),
        ("probabilities", 2, ["error", "brier", "log_loss", "roc_auc", "lift"]),
        ("values", 0, ["mse", "mae"]),
    ):
        for objective in objectives:
            name = f"select {objective}, {n_classes or 'no'}-class {kind}"
            yield name, "NumPy greedy", partial(select_job, kind, n_classes, objective)
    for family in families():
        yield f"prune {family}", "its predict", partial(prune_job, family)
    for family in "forest", "XGBoost", "LightGBM":
        yield f"compress {family}", "its fit", partial(compress_job, family)
    for name in "PrunedClassifier", "CompressedClassifier":
        yield f"{name}.fit", "the forest's fit", partial(estimator_job, name)
    yield "BacingClassifier.fit", "bagged LinearSVC", bacing_job
    yield "SharedPoolClassifier.fit", "a forest for each target", shared_pool_job
    yield "HierarchicalClassifier.fit", "flat bagged LinearSVC", hierarchy_job
    for function in "to_onnx", "to_c":
        yield function, "joblib.dump", partial(export_job, function, folder)
    for verb in "prune", "compress":
        yield f"command {verb}", "load and predict", partial(command_job, verb, folder)


def run(name, baseline_name, make):
    row = {"job": name, "baseline": baseline_name}
    for warm_up in make(SIZES[0])[::-1]:
        warm_up()
    times = []
    for n_rows in SIZES:
        ours, baseline = make(n_rows)
        theirs, (seconds, memory, _) = measured(baseline)[0], measured(ours)
        row |= {f"{n_rows} s": round(seconds, 3), f"{n_rows} ratio": round(seconds / theirs, 2)}
        times.append(seconds)
    return row | {"10x rows": round(times[-1] / times[-2], 1), "MB": round(memory)}


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        words = sys.argv[1:] or [""]
        show([run(*job) for job in jobs(Path(scratch)) if any(word in job[0] for word in words)])
