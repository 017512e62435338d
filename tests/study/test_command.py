import json
import re

import pandas as pd
import pytest

from skprune.cli import main
from tests.study.tables import Fussy, study, table


@pytest.fixture
def command(tmp_path):
    folder = tmp_path / "tables"
    folder.mkdir()
    table().to_csv(folder / "first.csv", index=False)
    table(1).to_csv(folder / "second.tsv", sep="\t", index=False)
    (folder / "notes.txt").write_text("not a table")
    start = ["study", str(folder), "-o", str(tmp_path / "out"), "--jobs", "1"]
    return lambda *more: main([*start, "--repeats", "2", "--members", "5", *more])


def test_the_command_writes_results_and_a_report(tmp_path, command, capsys):
    assert command("--methods", "pep,full", "sep", "--sweep") == 0
    results = pd.read_csv(tmp_path / "out" / "results.csv")
    assert results.groupby(["dataset", "method"], sort=False).size().to_dict() == {
        (name, method): 2 for name in ("first", "second") for method in ("pep", "bagging", "sep")
    }
    assert set(pd.read_csv(tmp_path / "out" / "sweep.csv")["members"]) == {3, 4, 5, 6, 7}
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 2
    assert not re.search(r'(src|href)="[^#]', page)
    assert f"{results.groupby('method')['test_error'].mean()['pep']:.4f}" in page
    assert "Beside the paper" not in page
    assert "summed rank" in capsys.readouterr().out


@pytest.mark.usefixtures("no_report")
def test_a_learner_by_its_class_and_a_bad_table(tmp_path, command, capsys):
    (tmp_path / "tables" / "broken.parquet").write_bytes(b"PAR1 and no more")
    learner = "sklearn.neighbors.KNeighborsClassifier", "--learner-params", '{"n_neighbors": 3}'
    assert command("--methods", "pep", "--learner", *learner, "--quiet") == 1
    assert "broken" in capsys.readouterr().err
    assert len(pd.read_csv(tmp_path / "out" / "results.csv")) == 4
    settings = json.loads((tmp_path / "out" / "study.json").read_text())
    assert settings["learner"] == "KNeighborsClassifier(n_neighbors=3)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sweep", "many"], "needs pool sizes"),
        (["--learner", "sklearn.svm.Nothing"], "Cannot load"),
        (["--learner", "math.sqrt"], "is not one"),
        (["--learner", "sklearn.svm.SVC", "--learner-params", "C=1"], "JSON object"),
        (["--learner-params", "{}"], "needs a class"),
    ],
)
def test_mistakes_get_one_line(command, capsys, options, message):
    assert command(*options) == 1
    assert message in capsys.readouterr().err


def test_published_figures_appear_for_the_papers_sets_only(tmp_path):
    study(tmp_path, {"sonar": table(), "optdigits": table(n_classes=3)})
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<small>0.248 ±0.056</small>" in page
    assert "<small>11.4 ±4.2</small>" in page
    assert "<small>22.7" not in page  # the paper's optdigits has two classes


def test_names_stay_text_and_failures_show(tmp_path):
    data = {"=1+1": table(), "<b>x": table(n_rows=60)}
    study(tmp_path, data, learner=Fussy(), methods={"$\\x{$<i>": "sep", "pep": "pep"}, sweep=[5])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page
    assert "<i>" not in page
    assert "too few rows" in page
    assert set(pd.read_csv(tmp_path / "results.csv")["dataset"]) == {"'=1+1"}


def test_a_study_in_which_everything_fails_still_reports(tmp_path):
    found = study(tmp_path, {"t": table(n_rows=60)}, learner=Fussy())
    assert "nothing to compare" in repr(found)
    assert "too few rows" in (tmp_path / "report.html").read_text(encoding="utf-8")
