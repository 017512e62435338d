"""The compiled size of the C header beside emlearn's, for the same trees.

A size is the code and data of an object file that calls the one-row class and probability
functions, built by gcc with -Os. emlearn's leaves are given its finest setting, 8 bits, unless they
are plain votes. It has no calibration, so it gets the trees alone.
"""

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
int label(const float *row) { return model_predict(row); }
void proba(const float *row, float *out) { model_predict_proba(row, out); }
"""
BATCH = """
void batch(const float *rows, size_t n, float *out) { model_predict_proba_batch(rows, n, out); }
"""


def compiled_bytes(source, folder):
    flags = "-Os", "-fno-pic", "-fno-asynchronous-unwind-tables", f"-I{emlearn.includedir}"
    (folder / "model.c").write_text(source)
    subprocess.run(["gcc", *flags, "-c", "model.c"], cwd=folder, check=True)
    report = subprocess.run(["size", "model.o"], cwd=folder, check=True, capture_output=True)
    return int(report.stdout.splitlines()[1].split()[3])


def emlearn_bytes(forest, method, dtype, folder):
    leaves = [tree.tree_.value[tree.tree_.children_left < 0] for tree in forest.estimators_]
    bits = 0 if np.isin(np.concatenate(leaves), (0, 1)).all() else 8
    converted = emlearn.convert(forest, method=method, dtype=dtype, leaf_bits=bits)
    return compiled_bytes(converted.save(name="model"), folder)


def compare(name, verb, result, folder):
    skprune.to_c(result.model, folder / "model.h")
    forest, ours = unwrap(result.model).ensemble, compiled_bytes(OURS, folder)
    floats = emlearn_bytes(forest, "inline", "float", folder)
    # Its tables take only 16-bit whole numbers as features, so they are not the same model.
    tables = emlearn_bytes(forest, "loadable", "int16_t", folder)
    return {
        "data": name,
        "verb": verb,
        "nodes": result.n_nodes,
        "bytes": ours,
        "with batch": compiled_bytes(OURS + BATCH, folder),
        "emlearn float": floats,
        "ratio": ours / floats,
        "emlearn int16 tables": tables,
        "ratio ": ours / tables,
    }


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        models = small_models(quick="--quick" in sys.argv)
        show([compare(name, verb, result, Path(scratch)) for name, verb, result, _ in models])
