import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Bunch

from skprune.search import PEP, ReduceError
from skprune.study import _workers
from tests.study.tables import Fussy, numbers, study, table, tables

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def performed(monkeypatch):
    """The tasks that really run."""
    tasks, perform = [], _workers.perform

    def spy(task, *rest):
        tasks.append(task)
        return perform(task, *rest)

    monkeypatch.setattr(_workers, "perform", spy)
    return tasks


def test_the_default_is_the_papers_nine_methods(tmp_path):
    found = study(tmp_path, methods=None)
    saved = pd.read_csv(tmp_path / "results.csv")
    assert list(saved) == ["dataset", "repeat", "method", "test_error", "size", "seconds"]
    assert len(saved) == 2 * 2 * 9
    assert_frame_equal(saved, found.results)
    assert found.table("size")[["bagging", "best_individual"]].values.tolist() == [[7, 1]] * 2
    assert len(found.compare("size")) == 7
    settings = json.loads((tmp_path / "study.json").read_text())
    assert settings["format"] == 1
    assert settings["methods"]["pep"] == repr(PEP(iterations="published"))
    assert settings["methods"]["ea"] == "EA(evaluations=96, max_members=None)"


def test_a_folder_from_before_a_method_gained_a_setting_is_resumed(tmp_path):
    first, path = study(tmp_path, methods=["ea"]), tmp_path / "study.json"
    path.write_text(path.read_text().replace(", max_members=None", ""))
    assert_frame_equal(study(tmp_path, methods=["ea"]).results, first.results)


def test_test_rows_are_unseen(tmp_path):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.random(900), "target": rng.integers(2, size=900)})
    errors = study(tmp_path, {"noise": noise}, learner="tree").table()
    assert errors.min(axis=None) > 0.44


def test_numbers_do_not_depend_on_the_rest_of_the_study(tmp_path):
    whole = study(tmp_path / "a", repeats=3, members=9, sweep=[5, 7]).sweep
    part = study(tmp_path / "b", {"second": tables()["second"]}, methods=["pep"]).sweep
    same = whole.query("dataset == 'second' and repeat < 2 and method == 'pep' and members == 7")
    assert_frame_equal(numbers(same), numbers(part))


def test_only_new_work_runs(tmp_path, performed):
    first = study(tmp_path)
    performed.clear()
    assert_frame_equal(study(tmp_path).sweep, first.sweep)
    assert not performed
    study(tmp_path, methods=["pep", "sep"], replace=True)
    assert {task.trials for task in performed} == {(("sep", 7),)}
    assert set(pd.read_csv(tmp_path / "results.csv")["method"]) == {"pep", "sep"}
    performed.clear()
    study(tmp_path, repeats=3, replace=True)
    assert [task.repeat for task in performed] == [2, 2]


def test_a_study_may_grow_in_its_folder(tmp_path):
    study(tmp_path, {"first": table()}, methods=["pep"], repeats=1)
    assert len(study(tmp_path, sweep=[5]).sweep) == 2 * 2 * 3 * 2


def changed(column, value):
    frame = table()
    frame.loc[0, column] = value
    return {"first": frame}


@pytest.mark.parametrize(
    "change",
    [
        {"random_state": 1},
        {"members": 5},
        {"pool": "adaboost"},
        {"learner": "stump"},
        {"learner": DecisionTreeClassifier(max_depth=3)},
        {"drop": ["noise"]},
        {"target": "colour"},
        {"ea_evaluations": 50},
        {"methods": {"ea": ReduceError(2)}},
        {"data": changed("signal", 9.0)},
        {"data": changed("target", "b")},
        {"data": {"renamed": table()}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_never_reuses_results(tmp_path, performed, change):
    start = {"data": {"first": table()}, "repeats": 1, "methods": ["ea"]}
    start["learner"] = DecisionTreeClassifier(max_depth=2)
    study(tmp_path, **start)
    first = (tmp_path / "results.csv").read_bytes()
    with pytest.raises(ValueError, match="holds another study"):
        study(tmp_path, **start | change)
    assert (tmp_path / "results.csv").read_bytes() == first
    study(tmp_path, **start | change, replace=True)
    assert len(performed) == 2


def test_another_version_of_a_library_reuses_nothing(tmp_path, performed, monkeypatch):
    study(tmp_path)
    monkeypatch.setattr("sklearn.__version__", "99")
    study(tmp_path)
    assert len(performed) == 8


def test_a_damaged_task_runs_again(tmp_path, performed):
    first = study(tmp_path)
    next((tmp_path / "skprune-tasks").iterdir()).write_text('{"scores": {')
    assert_frame_equal(numbers(study(tmp_path).sweep), numbers(first.sweep))
    assert len(performed) == 5


def test_a_failing_task_is_reported_and_retried(tmp_path, performed, capsys):
    found = study(tmp_path, learner=Fussy(), progress=True)
    assert set(found.results["dataset"]) == {"first"}
    assert len(found.failures) == len(pd.read_csv(tmp_path / "failures.csv")) == 2 * 3
    assert set(found.failures["error"]) == {"RuntimeError: too few rows"}
    shown = capsys.readouterr().err
    assert shown.count("too few rows") == 1
    assert "4/4 tasks, 00:00 left" in shown
    performed.clear()
    study(tmp_path, learner=Fussy())
    assert [task.dataset for task in performed] == ["second"] * 2


@dataclass(frozen=True)
class TwoClassesOnly(ReduceError):
    def run(self, problem):
        assert problem.pool.n_classes == 2
        return super().run(problem)


def test_editing_a_method_or_learner_of_ones_own_reuses_nothing(tmp_path, performed, monkeypatch):
    settings = {"data": {"first": table()}, "repeats": 1, "learner": Fussy()}
    settings["methods"] = {"mine": TwoClassesOnly()}
    study(tmp_path, **settings)
    study(tmp_path, **settings)
    assert len(performed) == 1
    monkeypatch.setattr(TwoClassesOnly, "run", ReduceError.run)
    study(tmp_path, **settings)
    monkeypatch.setattr(Fussy, "fit", DecisionTreeClassifier.fit)
    study(tmp_path, **settings)
    assert len(performed) == 3


def test_a_failing_method_spares_the_others_and_gains_nothing(tmp_path):
    found = study(tmp_path, methods={"pep": "pep", "picky": TwoClassesOnly()})
    assert found.table().isna().values.tolist() == [[False, False], [False, True]]
    assert found.compare()["mean"].tolist() == pytest.approx(found.table().loc["first"].tolist())


def test_unusable_tables_are_reported_and_unlabelled_rows_counted(tmp_path):
    data = {
        "good": changed("target", None)["first"],
        "no label": table().drop(columns="target"),
        "one class": table().assign(target="a"),
        "regression": table().assign(target=np.linspace(0, 1, 90)),
        "tiny": table()[:4],
    }
    found = study(tmp_path, data)
    assert found.failures["dataset"].tolist() == list(data)[1:]
    assert found.settings["datasets"]["good"]["unlabelled_rows"] == 1
    assert set(found.results["dataset"]) == {"good"}


def test_openml_sets_come_through_scikit_learn(tmp_path, monkeypatch):
    calls = []

    def fetch_openml(**options):
        calls.append(options)
        if options.get("name") == "absent":
            raise ValueError("No active dataset absent found.")
        frame = table().astype({"colour": "category", "target": "category"})
        return Bunch(data=frame.drop(columns="target"), target=frame["target"].rename("class"))

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch_openml)
    found = study(tmp_path / "a", {}, openml=["first", "vehicle:1", 31, "absent"], repeats=1)
    shared = {"target_column": "default-target", "as_frame": True}
    assert calls[:3] == [
        {"name": "first", "version": "active"} | shared,
        {"name": "vehicle", "version": 1} | shared,
        {"data_id": 31} | shared,
    ]
    assert found.failures["dataset"].tolist() == ["absent"]
    local = study(tmp_path / "b", {"first": table()}, repeats=1)
    assert_frame_equal(numbers(found.results[:3]), numbers(local.results))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": ["pepp"]}, "Did you mean 'pep'"),
        ({"methods": []}, "at least one"),
        ({"methods": ["exhaustive"], "members": 100}, "100"),
        ({"repeats": 0}, "repeats must be"),
        ({"sweep": [1]}, "members must be"),
        ({"pool": "forest"}, "random_forest"),
        ({"learner": "c46"}, "Unknown learner"),
        ({"learner": LinearRegression()}, "classifier"),
        ({"learner": make_pipeline(FunctionTransformer(lambda X: X), Fussy())}, "must pickle"),
        ({"random_state": None}, "random_state must be"),
        ({"target": "label"}, "no column 'label'"),
        ({"drop": ["nose"]}, "column 'nose'"),
        ({"data": table()}, "dict of data frames"),
        ({"data": {}}, "nothing to study"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        study(tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="no study wrote"):
        study(tmp_path)
    with pytest.raises(ValueError, match="holds the data"):
        study(tmp_path, tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"
