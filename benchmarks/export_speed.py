"""The C header beside onnxruntime, on one thread, for the same small models.

The C is built by gcc -O2. export_onnx.py compares the ONNX file with other converters'.
"""

import ctypes
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

import skprune
from benchmarks.common import show, timed
from benchmarks.export_models import small_models

N_ROWS, REPEATS = 50_000, 7
LIBRARY = """#include "model.h"
void batch(const float *rows, size_t n, float *out) { model_predict_proba_batch(rows, n, out); }
void singly(const float *rows, size_t n, float *out) {
    for (; n--; rows += MODEL_N_FEATURES, out += MODEL_N_CLASSES) model_predict_proba(rows, out);
}
"""


def compiled(model, folder):
    skprune.to_c(model, folder / "model.h")
    (folder / "model.c").write_text(LIBRARY)
    command = ["gcc", "-O2", "-shared", "-fPIC", "model.c", "-o", "model.so"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(folder / "model.so")


def call(function, X, n_classes):
    out = np.empty((len(X), n_classes), np.float32)
    function(X.ctypes, ctypes.c_size_t(len(X)), out.ctypes)
    return out


def in_onnxruntime(content, X):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return timed(lambda: session.run(["probabilities"], {"X": X}), REPEATS)[0]


def compare(name, verb, result, test_rows, folder):
    # Drawn at random, so that no branch predictor can learn their order.
    X = np.random.default_rng(0).choice(test_rows, N_ROWS)
    model, library = result.model, compiled(result.model, folder)
    batch, proba = timed(partial(call, library.batch, X, len(model.classes_)), REPEATS)
    singly, _ = timed(partial(call, library.singly, X, len(model.classes_)), REPEATS)
    ours = in_onnxruntime(skprune.to_onnx(model, folder / "model.onnx").read_bytes(), X)
    return {
        "data": name,
        "verb": verb,
        "nodes": result.n_nodes,
        "C batch ms": 1e3 * batch,
        "C by row ms": 1e3 * singly,
        "our ONNX ms": 1e3 * ours,
        "ratio": ours / batch,
        "error": np.abs(proba[:5000] - model.predict_proba(X[:5000])).max(),
    }


if __name__ == "__main__":
    rows = []
    for small in small_models(quick="--quick" in sys.argv):
        # A folder each, because a library is loaded only once from any path.
        with TemporaryDirectory() as scratch:
            rows.append(compare(*small, Path(scratch)))
    show(rows)
