"""Our ONNX files beside skl2onnx's and onnxmltools', in onnxruntime on one thread.

The models are trained on adult's raw table. The other converters' files give plain tensors too.
onnxmltools cannot take text, so it is given codes, and the time to make those is not counted.
"""

import copy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import onnxmltools
import skl2onnx
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skprune
from benchmarks.common import load_frame, show, timed
from tests.export.runtimes import session

N_TRAINED, REPEATS = 10_000, 5


def by_column(table):
    return {name: table[[name]].to_numpy(table[name].dtype) for name in table}


def cases():
    """A name, a model, its rows in Python, our inputs, another converter's file and its inputs."""
    frame = load_frame("large/adult").rename(columns=lambda name: name.replace("-", "_"))
    y, X = as_codes(frame.pop("target")), frame.fillna("?")
    numbers = list(X.select_dtypes("number"))
    text = [name for name in X if name not in numbers]
    X = X.astype(dict.fromkeys(numbers, np.float32) | dict.fromkeys(text, object))
    codes = X.assign(**{name: as_codes(X[name]) for name in text}).to_numpy(np.float32)
    first, plain = slice(N_TRAINED), {"zipmap": False}
    for name, options in {
        "100 trees": {},
        "10 trees of 64 leaves": {"n_estimators": 10, "max_leaf_nodes": 64},
    }.items():
        forest = RandomForestClassifier(random_state=0, **options)
        steps = (OneHotEncoder(handle_unknown="ignore"), text), (StandardScaler(), numbers)
        model = make_pipeline(make_column_transformer(*steps), forest).fit(X[first], y[first])
        theirs = skl2onnx.to_onnx(model, X[:1], options=plain)
        yield f"one-hot pipeline, {name}", model, X, by_column(X), theirs, by_column(X)
        forest = copy.copy(forest).fit(codes[first], y[first])
        theirs = skl2onnx.to_onnx(forest, codes[:1], options=plain)
        yield f"forest, {name}", forest, codes, {"X": codes}, theirs, {"X": codes}
    typed = X.astype(dict.fromkeys(text, "category"))
    for name, rows, ours in ("categories", typed, by_column(X)), ("numbers", codes, {"X": codes}):
        model = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(rows[first], y[first])
        inputs = [("X", FloatTensorType([None, X.shape[1]]))]
        theirs = onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=False)
        yield f"LightGBM, {name}", model, rows, ours, theirs, {"X": codes}


def as_codes(cells):
    return cells.astype("category").cat.codes.to_numpy(np.int64)


def compare(folder, name, model, rows, our_inputs, theirs, their_inputs):
    row, expected = {"model": name}, model.predict_proba(rows)
    ours = skprune.to_onnx(model, folder / "model.onnx", decimals=False).read_bytes()
    files = ("ours", ours, our_inputs), ("theirs", theirs.SerializeToString(), their_inputs)
    for whose, content, inputs in files:
        seconds, (_, shares) = timed(partial(session(content).run, None, inputs), REPEATS)
        row |= {f"{whose} ms": 1e3 * seconds, f"{whose} kB": len(content) / 1e3}
        row[f"{whose} off"] = int((np.abs(shares - expected).max(axis=1) > 1e-4).sum())
    return row | {"ratio": row["theirs ms"] / row["ours ms"]}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        show([compare(Path(scratch), *case) for case in cases()])
