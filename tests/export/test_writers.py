"""Both writers against the plain reading of programs drawn at random."""

import numpy as np
import pandas as pd
import pytest

from skprune.codegen.c import c_header
from skprune.codegen.onnx_graph import onnx_bytes
from tests.export.programs import LINKS, RARE, random_program, random_rows
from tests.export.runtimes import run_file, run_header

CHECKS = "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"
CASES = list(enumerate(LINKS * 2 + RARE))


def assert_follows(program, rows, labels, outputs):
    expected = program.predict(rows)
    np.testing.assert_allclose(outputs.reshape(expected.shape), expected, rtol=2e-6, atol=1e-4)
    if program.classes is not None:
        nudges = 3e-4 * np.vstack([np.eye(program.n_outputs), -np.eye(program.n_outputs)])
        chosen = program.labels(expected)
        clear = np.all([program.labels(expected + nudge) == chosen for nudge in nudges], axis=0)
        np.testing.assert_array_equal(labels[clear], chosen[clear])


def labels_of(program, index):
    return index if index is None or program.classes.ndim == 2 else program.classes[index]


@pytest.mark.parametrize(("seed", "link"), CASES)
def test_c(seed, link, tmp_path):
    program = random_program(seed, link, np.float64 if seed % 5 == 4 else np.float32)
    rows = random_rows(program, 300)
    (tmp_path / "model.h").write_text(c_header(program, "model"))
    index, outputs = run_header(rows, tmp_path, CHECKS)
    assert_follows(program, rows, labels_of(program, index), outputs)


@pytest.mark.parametrize(("seed", "link"), CASES)
def test_onnx(seed, link, tmp_path):
    pytest.importorskip("onnx")
    program = random_program(seed, link, np.float64 if seed % 5 == 4 else np.float32)
    rows = random_rows(program, 300)
    table = pd.DataFrame(rows, columns=program.feature_names)
    for column in program.columns:
        if column.categories is not None:
            words = dict(enumerate([*column.categories, "unseen"]))
            table[column.name] = table[column.name].map(words)
    (tmp_path / "model.onnx").write_bytes(onnx_bytes(program))
    assert_follows(program, rows, *run_file(tmp_path / "model.onnx", table))
