"""Run an exported model, in onnxruntime or compiled by gcc."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import skprune
from tests.export.boards import STRICT

_DTYPES = {"float": "f4", "double": "f8", "int": "i4", "int32_t": "i4", "uint16_t": "u2"}

# A table from the batch function, and then the same table one row at a time.
_CALLS = """{{
    static {kind} out[ROWS][{width}];
    model_{name}_batch(rows, ROWS, out[0]);
    put(out);
    for (i = 0; i < ROWS; i++) {one};
    put(out);
}}"""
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
# Each text cell's place among the rows' cells, whether it is given, and its word.
_WORDS = """{
    uint32_t cell[2];
    char word[8000];
    while (fread(cell, sizeof cell, 1, stdin)) {
        for (i = 0; (word[i] = (char)getchar()); i++) continue;
        rows[*cell] = model_category((int)(*cell % MODEL_N_FEATURES), cell[1] ? word : NULL);
    }
}"""


def run_program(folder, source, *flags, stdin=b""):
    """What a C program prints. It is linked with no maths library."""
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    (folder / "main.c").write_text(source)
    command = ["gcc", *STRICT, *flags, "main.c", "-o", "main"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return subprocess.run(folder / "main", input=stdin, stdout=subprocess.PIPE, check=True).stdout


def run_header(rows, folder, flags=(), words=b""):
    """The indices of the classes (None for regression) and the outputs of `folder`/model.h."""
    header = (folder / "model.h").read_text()
    sizes = re.search(r"N_(?:CLASSES|OUTPUTS) (\d+)", header)
    calls, tables = [_WORDS] * bool(words), []
    for name, given, kind in re.findall(
        r"^   void model_(\w+)_batch\(const (\w+).*, (\w+) ", header, re.M
    ):
        fills = f"   void model_{name}(" in header
        row, width = "rows + i * MODEL_N_FEATURES", int(sizes[1]) if fills else 1
        one = f"model_{name}({row}, out[i])" if fills else f"*out[i] = model_{name}({row})"
        calls.append(_CALLS.format(kind=kind, width=width, name=name, one=one))
        tables.append(np.dtype((_DTYPES[kind], (2, len(rows), width))))
        flags = [*flags, f"-DINPUT={given}"]
    source = _PROGRAM % "\n".join(calls)
    printed = run_program(
        folder, source, f"-DROWS={len(rows)}", *flags, stdin=rows.tobytes() + words
    )
    results = [None]
    for table in tables:
        batch, singly = np.frombuffer(printed[: table.itemsize], table)[0]
        np.testing.assert_array_equal(batch, singly)
        results.append(batch[:, 0] if batch.shape[1] == 1 else batch)
        printed = printed[table.itemsize :]
    return results[-2:]


def _is_text(cells):
    return any(isinstance(cell, str) for cell in cells)


def in_c(model, rows, folder, classes=None, flags=(), **options):
    """Labels (None for regression), and probabilities or values. A frame may hold text."""
    options.setdefault("dtype", getattr(rows, "dtype", "float32"))
    header = skprune.to_c(model, folder / "model.h", **options).read_text()
    words = []
    if isinstance(rows, pd.DataFrame):
        table, rows = rows, np.zeros(rows.shape, options["dtype"])
        for index, (_, cells) in enumerate(table.items()):
            if not _is_text(cells):
                rows[:, index] = cells.to_numpy(float, na_value=np.nan)
            elif "model_category" in header:
                for row, cell in enumerate(cells):
                    place = np.array([row * rows.shape[1] + index, not pd.isna(cell)], np.uint32)
                    words.append(place.tobytes() + str(cell).encode() + b"\0")
    rows = np.asarray(rows, options["dtype"])
    index, outputs = run_header(rows, folder, flags, b"".join(words))
    return (index if classes is None else np.asarray(classes)[index]), outputs


def session(path):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def run_file(path, rows):
    """The labels (None for regression) and the outputs of an ONNX file."""
    loaded, feed = session(path), {}
    for own in loaded.get_inputs():
        dtype = {"tensor(float)": "f4", "tensor(double)": "f8", "tensor(string)": object}[own.type]
        cells = rows
        if own.name != "X":
            cells = rows.rename(columns=lambda c: c if isinstance(c, str) else f"x{c}")[[own.name]]
        as_text = dtype is object
        feed[own.name] = (
            cells.astype(object).fillna("").to_numpy() if as_text else np.asarray(cells, dtype)
        )
    return [None, *loaded.run(None, feed)][-2:]


def in_onnx(model, rows, folder, classes=None, **options):
    """As `in_c`."""
    pytest.importorskip("onnx")
    options.setdefault("dtype", getattr(rows, "dtype", "float32"))
    return run_file(skprune.to_onnx(model, folder / "model.onnx", **options), rows)
