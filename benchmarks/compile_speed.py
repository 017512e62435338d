"""`skprune.compile` beside other predictors. Name the trials to run: peers, pipeline, end-to-end.

The peers' pins conflict, so SKPRUNE_PEER_PYTHONS lists the interpreters that have them, separated
as in PATH. One needs lleaves and llvmlite 0.43; another pylignum, scikit-learn-intelex, tl2cgen,
treelite 4.4, ydf, onnxruntime, onnxmltools and skl2onnx. Both need this environment's lightgbm and
scikit-learn.

Models, and what the peers compile from them, are kept in a temporary folder, which is
printed. The first run fills it in about ten minutes. Delete a model's folder or file to train it
again.
"""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import gettempdir
from time import perf_counter

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skprune
from benchmarks import compile_peers
from benchmarks.common import load_frame, show, timed
from benchmarks.compile_peers import ONLY_BOOSTERS, SIZES, cached, rows_of, seconds
from benchmarks.compress_accuracy import FOREST_SETS, error, split
from skprune.models.programs import read_program

CACHE = Path(gettempdir(), "skprune-compile-speed")


def booster(**settings):
    return LGBMClassifier(n_jobs=1, verbose=-1, random_state=0, **settings)


MODELS = {
    "adult": (booster(n_estimators=300), "large/adult"),
    "adult-small": "adult",
    "spambase": (RandomForestClassifier(random_state=0), "binary/spambase"),
    "spambase-small": "spambase",
    "satimage": (booster(), "multiclass/satimage"),
    "satimage-small": "satimage",
    "categorical": (booster(), "churn/cell2cell"),
    "deep": (RandomForestClassifier(50, random_state=0), "multiclass/pendigits"),
    "wide": (booster(n_estimators=20, colsample_bytree=0.1, max_bin=63), "har/har"),
    "regression": (
        RandomForestRegressor(20, max_features=0.4, random_state=0),
        "regression/california-housing",
    ),
}


def output_of(model):
    return model.predict_proba if hasattr(model, "predict_proba") else model.predict


def n_nodes(model):
    return sum(part.trees.n_nodes for part in read_program(model, "float64").parts)


def folder_of(name):
    """The folder that holds a model, its test rows and its answers."""
    folder = CACHE / name
    if (folder / "facts.json").exists():
        return folder
    source = MODELS[name] if isinstance(MODELS[name], str) else name
    model, data = MODELS[source]
    (X, y), (X_test, _) = split(data, seed=0, most=40_000)
    # Every peer takes float32 cells as they are.
    X, X_test = X.astype(np.float32), X_test.astype(np.float32)
    if source != name:
        model = skprune.compress(
            compile_peers.native(folder_of(source)), X, y, random_state=0
        ).model
    elif name == "categorical":
        kinds = load_frame(data).drop(columns="target").dtypes
        model.fit(X, y, categorical_feature=[i for i, own in enumerate(kinds) if own.kind == "O"])
    else:
        model.fit(X, y)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    if hasattr(model, "booster_"):
        model.booster_.save_model(folder / "model.txt")
    np.save(folder / "rows.npy", X_test)
    np.save(folder / "expected.npy", output_of(model)(X_test[:500]).reshape(500, -1)[:, -1])
    (folder / "facts.json").write_text(json.dumps({"nodes": n_nodes(model)}))
    return folder


def own_figures(folder):
    model, X = compile_peers.native(folder), rows_of(folder)

    def first_calls():
        fast = skprune.compile(model)
        output_of(fast)(X[:1])
        return fast

    compiling, fast = timed(first_calls, repeats=1)
    predict, threaded = output_of(fast), output_of(skprune.compile(model, n_jobs=2))
    threaded(X[:1])
    times, nodes = [seconds(predict, X, size) for size in SIZES], n_nodes(model)
    doubles = X.astype(np.float64)
    return times, {
        "model": folder.name,
        "nodes": nodes,
        "compile s": compiling,
        "float64 row us": 1e6 * seconds(predict, doubles, 1),
        "float64 ms": 1e3 * seconds(predict, doubles, len(X)),
        "splits/ns": nodes / 2 * len(X) / times[-1] / 1e9,
        "2 threads x": times[-1] / seconds(threaded, X, len(X), perf_counter),
        "library row us": 1e6 * seconds(output_of(model), X[:20], 1),
        "library ms": 1e3 * seconds(output_of(model), X, len(X)),
        "error": np.abs(predict(X[:2000]) - output_of(model)(X[:2000])).max(),
    }


def peer_figures(folder_names):
    pythons = os.environ.get("SKPRUNE_PEER_PYTHONS", sys.executable).split(os.pathsep)
    for python in pythons:
        command = [python, "-P", compile_peers.__file__, *folder_names]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        yield from (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{"))


def markdown(rows):
    """A table as docs/compile.md has it, with three significant digits."""

    def cell(value):
        if isinstance(value, str):
            return value
        return f"{value if isinstance(value, int) else float(f'{value:.3g}'):,.10g}"

    lines = [list(rows[0]), ["---", *["--:"] * (len(rows[0]) - 1)], *map(dict.values, rows)]
    print("", *(" | ".join(map(cell, line)) for line in lines), sep="\n", flush=True)


def peers(names):
    folders = [folder_of(name) for name in names]
    ours = {folder.name: own_figures(folder) for folder in folders}
    found, ratios = list(peer_figures(folders)), {}
    print({own["peer"]: own["version"] for own in found})
    for own in found:
        if own.get("refused", ONLY_BOOSTERS) != ONLY_BOOSTERS:
            print(f"{own['peer']} on {own['model']}: {own['refused']}")
    times = {(own["peer"], own["model"]): own["seconds"] for own in found if "seconds" in own}
    times |= {("skprune", name): own[0] for name, own in ours.items()}
    for size, column in pd.DataFrame(times, SIZES).iterrows():
        unit, scale = ("ms", 1e3) if size == SIZES[-1] else ("us", 1e6)
        table = scale * column.unstack(0).loc[list(names)]
        ratios[size] = table.drop(columns="skprune").min(axis=1) / table["skprune"]
        mean = np.exp(np.log(ratios[size]).mean())
        print(f"\n{size:,} rows, in {unit}. Geometric mean of the ratios: {mean:.3g}")
        show(table.assign(ratio=ratios[size]).rename_axis("model").reset_index())
    print()
    show([own[1] for own in ours.values()])
    markdown(
        [
            {"Model": name, "Nodes": figures["nodes"], "µs": 1e6 * own[0], "ms": 1e3 * own[-1]}
            | {f"{size:,}": ratios[size][name] for size in SIZES}
            for name, (own, figures) in ours.items()
        ]
    )


def kept(name, make):
    path = cached(CACHE / f"{name}.pkl", lambda to: to.write_bytes(pickle.dumps(make())))
    return pickle.loads(Path(path).read_bytes())


def pipeline():
    """Raw rows of adult, with its text columns, through a one-hot pipeline."""
    frame = load_frame("large/adult")
    X, y = frame.drop(columns=["target", "split"], errors="ignore"), frame["target"]
    text = list(X.columns.difference(X.select_dtypes("number").columns))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, text), remainder=StandardScaler())
    model = make_pipeline(columns, booster()).fit(X[:20_000], y[:20_000])
    compiling, fast = timed(lambda: skprune.compile(model))
    X = X[20_000:].sample(SIZES[-1], replace=True, random_state=0)
    gap = np.abs(fast.predict_proba(X[:5000]) - model.predict_proba(X[:5000])).max()
    print(f"\nThe pipeline compiles in {compiling:.2f} s. Its largest error is {gap:.2g}.")
    records = X[:300].to_dict("records")
    as_dict = seconds(lambda rows: fast.predict_proba(rows[0]), records, 1)
    row, batch = seconds(model.predict_proba, X[:20], 1), seconds(model.predict_proba, X, len(X))
    trials = {
        "One dict": (row, as_dict),
        "One-row frame": (row, seconds(fast.predict_proba, X, 1)),
        "100,000-row frame": (batch, seconds(fast.predict_proba, X, len(X))),
    }
    markdown(
        [
            {"Input": name, "Pipeline, µs": 1e6 * old, "Compiled, µs": 1e6 * new}
            for name, (old, new) in trials.items()
        ]
    )


def end_to_end():
    """Default `compress` and then `compile`, against a forest of 100 in scikit-learn."""
    rows = []
    for name in FOREST_SETS:
        train, test = split(name, seed=3)

        def make(train=train):
            forest = RandomForestClassifier(random_state=0).fit(*train)
            return forest, skprune.compress(forest, *train, random_state=0).model

        forest, small = kept(f"end-to-end-{Path(name).name}", make)
        fast, X = skprune.compile(small), np.random.default_rng(0).choice(test[0], SIZES[-1])
        theirs, ours = (seconds(own.predict_proba, X, len(X)) for own in (forest, fast))
        one_row = seconds(forest.predict_proba, X[:20], 1) / seconds(fast.predict_proba, X, 1)
        rows.append(
            {
                "data": name,
                "nodes": n_nodes(small),
                "error change": error(fast, *test) - error(forest, *test),
                "forest ms": 1e3 * theirs,
                "skprune ms": 1e3 * ours,
                "batch x": theirs / ours,
                "one row x": one_row,
            }
        )
    print()
    show(rows)
    figures = pd.DataFrame(rows)[["error change", "batch x", "one row x"]]
    show(figures.agg(["min", "median", "max"]).reset_index())


if __name__ == "__main__":
    chosen = [name for name in sys.argv[1:] if name in MODELS]
    trials = {
        "peers": lambda: peers(chosen or MODELS),
        "pipeline": pipeline,
        "end-to-end": end_to_end,
    }
    CACHE.mkdir(exist_ok=True)
    print("Models are kept in", CACHE)
    for trial in [name for name in sys.argv[1:] if name not in MODELS] or trials:
        trials[trial]()
