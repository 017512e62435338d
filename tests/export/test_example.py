"""The activity recognition example, on a small made-up table."""

import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "activity_recognition.py"


@pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("size")), reason="needs gcc and size")
def test_it_goes_from_a_table_to_a_compiled_program(tmp_path, capsys):
    pytest.importorskip("pyarrow")
    activity, subject = np.arange(240) % 3, np.arange(240) // 30
    features = 5 * np.eye(3)[activity] + np.random.default_rng(0).normal(size=(240, 3))
    table = pd.DataFrame(features, columns=["x", "y", "z"]).assign(
        target=np.array(["LAYING", "SITTING", "WALKING"])[activity],
        subject=subject,
        split=np.where(subject < 6, "train", "test"),
    )
    table.to_csv(tmp_path / "table.csv", index=False)
    runpy.run_path(str(EXAMPLE))["main"](tmp_path / "table.csv", tmp_path / "out", seed=0)
    assert float(re.search(r"Compiled C: ([\d.]+)%", capsys.readouterr().out)[1]) > 90
