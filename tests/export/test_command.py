"""The options of `skprune export`."""

import numpy as np
import pytest

from skprune.cli import main
from skprune.io import save_model
from tests.export.runtimes import run_file
from tests.export.test_models import fitted, library
from tests.export.test_pipelines import TEXT, table, target


def test_catboosts_words_come_from_a_table(tmp_path, capsys):
    pytest.importorskip("onnx")
    X = table(0)[0].fillna({"count": 9} | dict.fromkeys(TEXT, "?")).astype({"count": int})
    model = library("catboost", "CatBoostClassifier", cat_features=[*TEXT, "count"])
    save_model(model.fit(X, target(2)), tmp_path / "model.cbm")
    X.to_csv(tmp_path / "train.csv", index=False)
    command = ["export", str(tmp_path / "model.cbm"), "-o", str(tmp_path / "model.onnx")]
    assert main(command) != 0
    assert "--categories" in capsys.readouterr().err
    assert main([*command, "--categories", str(tmp_path / "train.csv")]) == 0
    _, shares = run_file(tmp_path / "model.onnx", X)
    np.testing.assert_allclose(shares, model.predict_proba(X), atol=1e-4)


def test_a_header_of_whole_numbers(tmp_path, capsys):
    save_model(fitted("lightgbm", 2)[0], tmp_path / "model.txt")
    command = ["export", str(tmp_path / "model.txt"), "--dtype", "int16", "--only-needed"]
    assert main([*command, "--scale", "10", "-o", str(tmp_path / "m.h")]) == 0
    assert "int m_predict(const int16_t *row)" in (tmp_path / "m.h").read_text()
    assert main([*command, "-o", str(tmp_path / "m.onnx")]) != 0
    assert "is for a C header" in capsys.readouterr().err
