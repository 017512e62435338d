"""The jobs of `benchmarks.scale`. Each takes a number of rows, and gives two calls to time."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import clone
from sklearn.svm import LinearSVC

import skprune
from benchmarks import recipes, synthetic

SIZES = 300, 3000, 30_000
TRAINING_ROWS = 3000
AVERAGED = (
    "forest",
    "forest, 6 classes",
    "forest, regression",
    "extra trees",
    "balanced forest",
    "bagging",
)


def families():
    from catboost import CatBoostClassifier
    from imblearn.ensemble import BalancedRandomForestClassifier
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return {
        "forest": (ensemble.RandomForestClassifier(), 2),
        "forest, 6 classes": (ensemble.RandomForestClassifier(), 6),
        "forest, regression": (ensemble.RandomForestRegressor(max_features=0.3), 0),
        "extra trees": (ensemble.ExtraTreesClassifier(), 2),
        "balanced forest": (BalancedRandomForestClassifier(), 2),
        "bagging": (ensemble.BaggingClassifier(n_estimators=100, max_features=0.3), 2),
        "AdaBoost": (ensemble.AdaBoostClassifier(n_estimators=100), 2),
        "GradientBoosting": (ensemble.GradientBoostingClassifier(max_features=0.3), 2),
        "HistGradientBoosting": (ensemble.HistGradientBoostingClassifier(), 2),
        "XGBoost": (XGBClassifier(n_jobs=1), 2),
        "LightGBM": (LGBMClassifier(n_jobs=1, verbose=-1), 2),
        "CatBoost": (CatBoostClassifier(100, **quiet), 2),
    }


@cache
def trained(family, n_rows=TRAINING_ROWS, n_fresh=SIZES[-1]):
    """A model of 100 members, and the table whose first `n_rows` it was trained on."""
    model, n_classes = families()[family]
    X, y = synthetic.table(n_rows + n_fresh, n_classes)
    return model.set_params(random_state=0).fit(X[:n_rows], y[:n_rows]), X, y


def with_fresh_rows(family, n_rows):
    model, X, y = trained(family)
    return model, X[TRAINING_ROWS:][:n_rows], y[TRAINING_ROWS:][:n_rows]


def select_job(kind, n_classes, objective, n_rows):
    given, y = synthetic.predictions(kind, 100, n_rows, n_classes)
    make_pool = partial(getattr(skprune.Pool, f"from_{kind}"), given)
    shares = np.eye(n_classes, dtype=np.float32)[given] if kind == "votes" else given
    return (
        lambda: skprune.select(make_pool(), y, objective=objective),
        partial(recipes.select, shares, y, objective),
    )


def prune_job(family, n_rows):
    peer = recipes.prune_average if family in AVERAGED else recipes.prune_sum
    arguments = with_fresh_rows(family, n_rows)
    return lambda: skprune.prune(*arguments).model, partial(peer, *arguments)


def compress_job(family, n_rows):
    arguments = trained(family, n_rows, 0)
    return lambda: skprune.compress(*arguments).model, partial(recipes.compress, *arguments)


def estimator_job(name, n_rows):
    model, n_classes = families()["forest" if "Classifier" in name else "forest, regression"]
    model.set_params(random_state=0)
    X, y = synthetic.table(n_rows, n_classes)
    peer = recipes.prune_average if "Pruned" in name else recipes.compress
    return (
        lambda: getattr(skprune, name)(model).fit(X, y),
        lambda: peer(clone(model).fit(X, y), X, y),
    )


def bacing_job(n_rows):
    X, y = synthetic.table(n_rows, 2)
    bagging = ensemble.BaggingClassifier(LinearSVC(), 20, random_state=0)
    return lambda: skprune.BacingClassifier(n_estimators=20).fit(X, y), lambda: bagging.fit(X, y)


def shared_pool_job(n_rows):
    X, y = synthetic.table(n_rows, 6)
    targets, forest = np.eye(6, dtype=int)[y], ensemble.RandomForestClassifier(25, random_state=0)
    return (
        lambda: skprune.SharedPoolClassifier().fit(X, targets),
        partial(recipes.share_forests, forest, X, targets, 25),
    )


def hierarchy_job(n_rows):
    from hiclass import LocalClassifierPerNode

    X, y = synthetic.table(n_rows, 6)
    paths = np.column_stack([y // 3, y]).astype(str)
    peer = LocalClassifierPerNode(ensemble.BaggingClassifier(LinearSVC(), 10, random_state=0))
    return lambda: skprune.HierarchicalClassifier().fit(X, paths), lambda: peer.fit(X, paths)


def export_job(function, family, folder, n_rows):
    """Here the rows are those that ten trees, or 100 rounds, were trained on."""
    model, n_classes = families()[family]
    X, y = synthetic.table(n_rows, n_classes)
    model.set_params(n_estimators=10 if family in AVERAGED else 100, random_state=0).fit(X, y)
    return (
        partial(getattr(skprune, function), model, folder / "model"),
        partial(getattr(recipes, function), model, X, folder / "peer"),
    )


_LOAD = "model = joblib.load('model.joblib'); "
_READ = "table = pandas.read_csv('t.csv'); y = table.pop('y').to_numpy(); X = table.to_numpy(); "
_SHRINK = "model.joblib t.csv --target y -o small.joblib --trust"
_COMMANDS = {
    "prune": (_SHRINK, _LOAD + _READ + "recipes.prune_average(model, X, y)"),
    "compress": (_SHRINK, _LOAD + _READ + "recipes.compress(model, X, y)"),
    "select": ("t.csv --target y", _READ + "recipes.select(X.T.copy(), y, 'mse')"),
    "export": (
        "model.joblib -o model.onnx --trust",
        _LOAD + "recipes.to_onnx(model, numpy.zeros((1, 20)), pathlib.Path('peer.onnx'))",
    ),
}


def command_job(verb, folder, n_rows):
    """The peer is a new process that reads the same files, and follows the same recipe."""
    if verb == "select":
        model, (values, y) = None, synthetic.predictions("values", 100, n_rows, 0)
        X = values.T
    else:
        model, X, y = (
            with_fresh_rows("forest", n_rows) if verb == "prune" else trained("forest", n_rows, 0)
        )
    joblib.dump(model, folder / "model.joblib")
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(folder / "t.csv", index=False)
    arguments, script = _COMMANDS[verb]
    imports = (
        f"import sys; sys.path.append({str(Path.cwd())!r}); "
        "import joblib, numpy, pandas, pathlib; from benchmarks import recipes; "
    )
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    return (
        partial(run, [sys.executable, "-m", "skprune", verb, *arguments.split()]),
        partial(run, [sys.executable, "-c", imports + script]),
    )


def jobs(folder):
    """Each job's name, its peer's name, and a function from a size to the two calls."""
    for kind, n_classes, objectives in (
        ("votes", 2, ["error", "balanced_error", "brier", "balanced_brier"]),
        ("votes", 6, ["error", "brier"]),
        ("probabilities", 2, ["error", "brier", "log_loss", "roc_auc", "lift"]),
        ("probabilities", 6, ["error", "log_loss"]),
        ("values", 0, ["mse", "mae"]),
    ):
        for objective in objectives:
            name = f"select {objective}, {f'{n_classes}-class ' if n_classes else ''}{kind}"
            yield name, "AutoGluon", partial(select_job, kind, n_classes, objective)
    for family in families():
        peer = "AutoGluon" if family in AVERAGED else "matching pursuit"
        yield f"prune {family}", peer, partial(prune_job, family)
    for family in "forest", "forest, regression", "extra trees", "XGBoost", "LightGBM":
        yield f"compress {family}", "retraining", partial(compress_job, family)
    for verb, peer in ("Pruned", "AutoGluon"), ("Compressed", "retraining"):
        for name in f"{verb}Classifier", f"{verb}Regressor":
            yield f"{name}.fit", f"fit and {peer}", partial(estimator_job, name)
    yield "BacingClassifier.fit", "bagged LinearSVC", bacing_job
    yield "SharedPoolClassifier.fit", "forests and AutoGluon", shared_pool_job
    yield "HierarchicalClassifier.fit", "hiclass", hierarchy_job
    for function, family, peer in (
        ("to_onnx", "forest", "skl2onnx"),
        ("to_onnx", "XGBoost", "onnxmltools"),
        ("to_onnx", "LightGBM", "onnxmltools"),
        ("to_c", "forest", "emlearn"),
        ("to_c", "LightGBM", "m2cgen"),
    ):
        yield f"{function} {family}", peer, partial(export_job, function, family, folder)
    for verb in _COMMANDS:
        yield f"command {verb}", "a script", partial(command_job, verb, folder)
