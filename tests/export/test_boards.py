"""The header on small boards: its size, its whole-number form, and a simulated Arduino Uno."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as ens

import skprune
from skprune.codegen.c import c_header, flash_bytes
from tests.export.boards import compiled_bytes, installed, run_on_uno
from tests.export.programs import random_program
from tests.export.runtimes import in_onnx, run_header
from tests.export.test_models import data, fitted, forest, library

on_avr = pytest.mark.skipif(
    not (shutil.which("avr-gcc") and shutil.which("simavr")), reason="needs gcc-avr and simavr"
)


@pytest.mark.skipif(not installed(), reason="needs a C compiler")
@pytest.mark.parametrize("seed", range(2001, 2007))
def test_flash_bytes_bounds_every_target(seed, tmp_path):
    program = random_program(seed)
    header = c_header(program, "model")
    sizes = [compiled_bytes(header, target, tmp_path) for target in installed()]
    for flash, ram in filter(None, sizes):
        assert flash <= flash_bytes(program)
        assert ram == 0


@pytest.mark.parametrize(
    ("name", "n_classes"), [("votes", 2), ("soft leaves", 3), ("lightgbm", 2), ("histogram", 3)]
)
def test_whole_numbers_give_the_same_classes(name, n_classes, tmp_path):
    model, X = fitted(name, n_classes)[0], data(n_classes, nan=True)[0]
    header = skprune.to_c(model, tmp_path / "model.h", dtype="int16", scale=10).read_text()
    assert not re.search(r"\b(float|double)\b", header)
    rows = np.where(np.isnan(X), -(2**15), (10 * X).round()).astype(np.int16)
    labels, shares = run_header(rows, tmp_path)
    np.testing.assert_array_equal(labels, model.predict(X))
    np.testing.assert_allclose(shares / 65535, model.predict_proba(X), atol=1.2e-4)


def test_whole_numbers_give_values_with_fixed_decimals(tmp_path):
    X, y = data(0)
    model = ens.GradientBoostingRegressor(n_estimators=9).fit(X, y)
    header = skprune.to_c(model, tmp_path / "model.h", dtype="int32", scale=[10] * 6).read_text()
    _, values = run_header((10 * X).round().astype(np.int32), tmp_path)
    decimals = int(re.search(r"DECIMALS (\d+)", header)[1])
    np.testing.assert_allclose(values / 10**decimals, model.predict(X), atol=2e-4)
    with pytest.raises(ValueError, match="too large for int16"):
        skprune.to_c(model, tmp_path / "model.h", dtype="int16", scale=1e5)


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs gcc-arm-none-eabi")
@pytest.mark.parametrize(
    ("dtype", "calls"), [("float32", "predict"), ("int16", "predict|predict_proba")]
)
def test_no_floating_point_routine_is_linked(dtype, calls, tmp_path):
    header = skprune.to_c(fitted("lightgbm", 3)[0], tmp_path / "model.h", dtype=dtype).read_text()
    compiled_bytes(header, "Cortex-M4, no FPU", tmp_path, calls)
    needed = subprocess.check_output(["arm-none-eabi-nm", "-u", "calls.o"], cwd=tmp_path, text=True)
    assert not re.search(r"__aeabi_([fd]|\w+2[fd])", needed)


@on_avr
@pytest.mark.parametrize("kind", ["forest", "booster"])
def test_a_simulated_uno_gives_pythons_labels(kind, tmp_path):
    X, y = data(3)
    model = forest(n_estimators=8) if kind == "forest" else library("lightgbm", "LGBMClassifier")
    skprune.to_c(model.fit(X, y), tmp_path / "model.h")
    labels, first_shares = run_on_uno(X[:150].astype(np.float32), tmp_path)
    np.testing.assert_array_equal(labels, model.predict(X[:150]))
    np.testing.assert_allclose(first_shares, model.predict_proba(X[:150])[:, 0], atol=1e-4)


def test_an_export_can_take_only_the_needed_columns(tmp_path):
    X, y = data(2)
    wide = pd.DataFrame(np.c_[0 * X[:, :2], X[:, :3]], columns=list("abcde"))
    model = forest().fit(wide, y)
    header = skprune.to_c(model, tmp_path / "model.h").read_text()
    assert "2 c; 3 d; 4 e" in header
    header = skprune.to_c(model, tmp_path / "model.h", only_needed=True).read_text()
    assert "0 c; 1 d; 2 e" in header
    rows = np.ascontiguousarray(X[:, :3], np.float32)
    for labels, _ in run_header(rows, tmp_path), in_onnx(model, rows, tmp_path, only_needed=True):
        np.testing.assert_array_equal(labels, model.predict(wide))
