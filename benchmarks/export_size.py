"""The compiled size of the C header beside emlearn's, for the same trees.

A size is the code and data of an object file that calls the one-row class and probability
functions, built by gcc with -Os. The models are pruned forests, which both can write. emlearn's
leaves are given its finest setting, 8 bits, unless they are plain votes.
"""

import ctypes
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import emlearn
import numpy as np

import skprune
from benchmarks.common import show
from benchmarks.export_models import small_models
from skprune.models import unwrap

OURS = """#include "model.h"
int label(const float *row, int n_features) { return model_predict(row); }
void proba(const float *row, float *out) { model_predict_proba(row, out); }
"""
BATCH = """
void batch(const float *rows, size_t n, float *out) { model_predict_proba_batch(rows, n, out); }
"""


def compiled_bytes(source, folder):
    flags = "-Os", "-fno-pic", "-fno-asynchronous-unwind-tables", f"-I{emlearn.includedir}"
    (folder / "model.c").write_text(source)
    subprocess.run(["gcc", "-w", *flags, "-c", "model.c"], cwd=folder, check=True)
    report = subprocess.run(["size", "model.o"], cwd=folder, check=True, capture_output=True)
    return int(report.stdout.splitlines()[1].split()[3])


def emlearn_source(forest, method, dtype):
    leaves = [tree.tree_.value[tree.tree_.children_left < 0] for tree in forest.estimators_]
    bits = 0 if np.isin(np.concatenate(leaves), (0, 1)).all() else 8
    return emlearn.convert(forest, method=method, dtype=dtype, leaf_bits=bits).save(name="model")


def labels(source, function, X, folder):
    """The class that a compiled function gives each row."""
    (folder / f"{function}.c").write_text(source)
    command = ["gcc", "-shared", "-fPIC", f"{function}.c", "-o", f"{function}.so"]
    subprocess.run(command, cwd=folder, check=True)
    predict = getattr(ctypes.CDLL(folder / f"{function}.so"), function)
    return np.array([predict(row.ctypes, len(row)) for row in np.ascontiguousarray(X)])


def compare(name, _verb, result, X, folder):
    skprune.to_c(result.model, folder / "model.h")
    forest, ours = unwrap(result.model).ensemble, compiled_bytes(OURS, folder)
    inline = emlearn_source(forest, "inline", "float")
    theirs, expected = compiled_bytes(inline, folder), result.model.predict(X)
    return {
        "data": name,
        "nodes": result.n_nodes,
        "bytes": ours,
        "with batch": compiled_bytes(OURS + BATCH, folder),
        "emlearn": theirs,
        "ratio": ours / theirs,
        "same label": np.mean(labels(OURS, "label", X, folder) == expected),
        "emlearn's": np.mean(labels(inline, "model_predict", X, folder) == expected),
        # Its tables take only 16-bit whole numbers as features, so they are not the same model.
        "emlearn int16": compiled_bytes(emlearn_source(forest, "loadable", "int16_t"), folder),
    }


if __name__ == "__main__":
    rows = []
    for small in small_models(quick="--quick" in sys.argv, compressed=False):
        with TemporaryDirectory() as scratch:
            rows.append(compare(*small, Path(scratch)))
    show(rows)
