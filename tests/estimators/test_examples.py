import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "expected", "pictures"),
    [
        ("bacing", r"accuracy with \d members: 0\.9", []),
        ("churn_lift", r"Bacing: .* is [5-9]\.", ["lift.png"]),
        ("shared_pool", r"radio, from 60 rows: 0\.[78]", ["sharing.png"]),
        ("hierarchy", r"Only where sure: +\['sport/hockey' 'sport'\]", []),
    ],
)
def test_the_example_runs(name, expected, pictures, tmp_path, monkeypatch, capsys):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    pyplot.close("all")
    assert re.search(expected, capsys.readouterr().out)
    assert [path.name for path in tmp_path.iterdir()] == pictures
