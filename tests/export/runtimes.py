"""Run an exported model, in onnxruntime or compiled by gcc."""

import shutil
import subprocess

import numpy as np
import pytest

import skprune

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]

# Each writes a table for the batch functions, and then the same table one row at a time.
_CLASSIFY = """
    float proba[ROWS][MODEL_N_CLASSES];
    int classes[ROWS];
    model_predict_proba_batch(rows, ROWS, proba[0]);
    model_predict_batch(rows, ROWS, classes);
    put(proba), put(classes);
    for (i = 0; i < ROWS; i++) {
        model_predict_proba(rows + i * MODEL_N_FEATURES, proba[i]);
        classes[i] = model_predict(rows + i * MODEL_N_FEATURES);
    }
    put(proba), put(classes);
"""
_REGRESS = """
    float values[ROWS];
    model_predict_batch(rows, ROWS, values);
    put(values);
    for (i = 0; i < ROWS; i++) values[i] = model_predict(rows + i * MODEL_N_FEATURES);
    put(values);
"""
_PROGRAM = """
#include <stdio.h>
#include "model.h"
#define put(array) fwrite(array, sizeof array, 1, stdout)
static INPUT rows[ROWS * MODEL_N_FEATURES];
int main(void) {
    size_t i;
    if (!fread(rows, sizeof rows, 1, stdin)) return 1;
    %s
    return 0;
}
"""


def run_program(folder, source, *flags, stdin=b""):
    """What a C program prints. It is linked with no maths library."""
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    (folder / "main.c").write_text(source)
    command = ["gcc", *STRICT, *flags, "main.c", "-o", "main"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return subprocess.run(folder / "main", input=stdin, stdout=subprocess.PIPE, check=True).stdout


def in_c(model, rows, folder, classes=None, flags=()):
    """Labels (None for regression), and probabilities or values."""
    skprune.to_c(model, folder / "model.h", dtype=rows.dtype)
    sizes = f"-DROWS={len(rows)}", f"-DINPUT={'float' if rows.itemsize == 4 else 'double'}"
    source = _PROGRAM % (_REGRESS if classes is None else _CLASSIFY)
    printed = run_program(folder, source, *sizes, *flags, stdin=rows.tobytes())
    batch, singly = printed[: len(printed) // 2], printed[len(printed) // 2 :]
    assert batch == singly
    if classes is None:
        return None, np.frombuffer(batch, np.float32)
    proba = np.frombuffer(batch[: -4 * len(rows)], np.float32).reshape(len(rows), -1)
    return np.asarray(classes)[np.frombuffer(batch[-4 * len(rows) :], np.int32)], proba


def session(path):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def in_onnx(model, rows, folder, classes=None):
    """As `in_c`."""
    pytest.importorskip("onnx")
    path = skprune.to_onnx(model, folder / "model.onnx", dtype=rows.dtype)
    outputs = session(path).run(None, {"X": rows})
    return [None, *outputs] if classes is None else outputs
