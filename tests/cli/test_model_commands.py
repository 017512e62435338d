import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skprune
from skprune.cli import _options, demo, main
from skprune.io import load_model, save_model

for library in ("pyarrow", "skops", "matplotlib"):
    pytest.importorskip(library)

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X, y = X.iloc[:, :8], y.map({0: "01", 1: "1"})
PARTS = {name: (X[start::3], y[start::3]) for start, name in enumerate(["train", "valid", "test"])}
PRUNE = "prune forest.skops valid.csv --target y --method reduce_error -j 1"


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(16, random_state=0).fit(*PARTS["train"])


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, forest):
    folder = tmp_path_factory.mktemp("inputs")
    save_model(forest, folder / "forest.skops")
    for name, (X, y) in PARTS.items():
        X.iloc[:, ::-1].assign(y=y, extra="no feature").to_csv(folder / f"{name}.csv")
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_prune_gives_what_the_library_gives(run, forest):
    done = run(f"{PRUNE} -o small.skops --test test.csv --max-members 5 --report r.html --json")
    expected = skprune.prune(forest, *PARTS["valid"], max_members=5, method="reduce_error")
    small = load_model("small.skops")
    assert done.json["members"] == expected.members.tolist()
    assert_array_equal(small.predict_proba(X), expected.model.predict_proba(X))
    assert done.json["report"]["is_test"]
    assert done.json["report"]["after"]["loss"] == pytest.approx(1 - small.score(*PARTS["test"]))
    assert done.json["report"]["verdict"] in Path("r.html").read_text()


def test_compress_then_report_then_export(run):
    line = "compress forest.skops train.csv --target y -o tiny.skops --max-nodes 60 -j 1"
    made = run(f"{line} --test test.csv --alternatives --report r.html --json").json
    assert made["n_nodes"] == made["report"]["after"]["nodes"] <= 60
    assert made["report"]["alternatives"]
    again = run("report forest.skops tiny.skops test.csv --target y --json").json["report"]
    assert again["after"]["loss"] == made["report"]["after"]["loss"]
    assert run("export tiny.skops -o model.h --name tumour").status == 0
    assert "tumour_predict" in Path("model.h").read_text()


def test_without_a_target_the_model_is_the_standard(run, forest):
    line = "prune forest.skops valid.csv -o small.skops --method reduce_error --max-members 5"
    found = run(f"{line} --test test.csv --json").json
    expected = skprune.prune(forest, PARTS["valid"][0], max_members=5, method="reduce_error")
    assert found["members"] == expected.members.tolist()
    again = run("report forest.skops small.skops test.csv --json").json["report"]
    assert again["agreement"] == found["report"]["agreement"] is not None


def test_the_measure_and_the_folds_reach_the_verb(run, forest):
    found = run(f"{PRUNE} -o small.skops --objective roc_auc --cv time:3 --json").json
    options = {"objective": "roc_auc", "cv": TimeSeriesSplit(3), "method": "reduce_error"}
    expected = skprune.prune(forest, *PARTS["valid"], **options)
    assert [own["held_out_loss"] for own in found["front"]] == expected.held_out.losses.tolist()


def test_a_saved_result_serves_the_other_commands(run, refusal):
    made = run(f"{PRUNE} -o small.skops -o run.skprune --max-members 4 --test test.csv --json").json
    saved = skprune.load("run.skprune")
    assert_array_equal(saved.model.predict_proba(X), load_model("small.skops").predict_proba(X))
    again = run("report run.skprune test.csv --target y --json").json["report"]
    assert [again[side]["loss"] for side in ("before", "after")] == [
        made["report"][side]["loss"] for side in ("before", "after")
    ]
    assert "NOT A TEST" in run("report run.skprune valid.csv --target y").out
    assert "one model" in refusal("report small.skops test.csv --target y")
    for name in "run.skprune", "small.skops":
        assert run(f"export {name} -o {name}.h --name m").status == 0
    assert Path("run.skprune.h").read_text() == Path("small.skops.h").read_text()


@pytest.mark.parametrize(("text", "amount"), [("2us", 2e-6), ("0.5 ms", 5e-4), ("3e-6", 3e-6)])
def test_a_time_may_have_a_unit(text, amount):
    assert _options.seconds(text) == pytest.approx(amount)


def test_without_test_rows_no_score_is_given(run):
    done = run(f"{PRUNE} -o small.skops --report r.html")
    for text in (done.out, Path("r.html").read_text()):
        assert "Accuracy was not measured" in text
        assert "test error" not in text.lower()
    assert run(f"{PRUNE} -o small.skops --json").json["report"]["after"]["loss"] is None


@pytest.mark.parametrize(("table", "rows"), [("valid", "selection"), ("train", "training")])
def test_seen_rows_do_not_pass_for_a_test(run, table, rows):
    done = run(f"{PRUNE} -o small.skops --test {table}.csv")
    assert f"{rows} error" in done.out
    assert "NOT A TEST" in done.out
    assert "test error" not in done.out.lower()
    line = f"report forest.skops small.skops {table}.csv --target y --chosen-on valid.csv --json"
    assert run(line).json["report"]["rows"] == rows


def test_a_regressor_without_names_takes_columns_in_order(run, refusal):
    values, target = X.to_numpy()[:, 1:], X.to_numpy()[:, 0]
    model = RandomForestRegressor(8, random_state=0).fit(values[::2], target[::2])
    Path("model.pkl").write_bytes(pickle.dumps(model))
    X[1::2].rename(columns={"mean radius": "y"}).assign(id=1).to_csv(
        "rows.csv", sep=";", decimal=","
    )
    line = "prune model.pkl rows.csv --target y -o small.pkl --method reduce_error --max-members 3"
    assert "--trust" in refusal(line)
    assert "--drop" in refusal(f"{line} --trust")
    expected = skprune.prune(
        model, values[1::2], target[1::2], max_members=3, method="reduce_error"
    )
    assert run(f"{line} --trust --drop id --json").json["members"] == expected.members.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o forest.skops", "also an input"),
        ("-o link.skops", "also an input"),
        ("-o small.skops --test r.html --report r.html", "also an input"),
        ("-o nowhere/small.skops", "does not exist"),
        ("-o small.onnx", "skprune export"),
        ("-o small.json", "cannot hold"),
        ("-o small.skops --test absent.csv", "absent.csv: No such file"),
        ("-o small.skops --test narrow.csv", "lacks 1 of the model's 8 columns: 'mean area'"),
        ("-o small.skops --test strange.csv", "the label '1.0'"),
        ("-o small.skops --test huge.csv", "'mean area' is infinite or huge"),
        ("-o small.skops --target yy", "Did you mean 'y'"),
        ("-o small.skops --max-nodes 2", "Raise --max-nodes"),
        ("-o small.skops --objective eror", "Did you mean 'error'"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(refusal, options, message):
    Path("link.skops").hardlink_to("forest.skops")
    table = pd.read_csv("test.csv")
    table.drop(columns="mean area").to_csv("narrow.csv")
    table.assign(y=1.0).to_csv("strange.csv")
    table.assign(**{"mean area": 1e300}).to_csv("huge.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in refusal(f"{PRUNE} {options}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("cell", "fault"), [("-inf", "is infinite"), ("", "has no value")])
def test_an_odd_feature_is_located_unless_the_model_takes_it(run, refusal, cell, fault):
    rows = pd.read_csv("valid.csv", dtype=str)
    rows.loc[41, "mean area"] = cell
    rows.to_csv("valid.csv", index=False)
    line = "prune model.joblib valid.csv --target y -o small.joblib --trust"
    save_model(GradientBoostingClassifier(n_estimators=5).fit(*PARTS["train"]), "model.joblib")
    assert f"row 42 below the header, the column 'mean area' {fault}" in refusal(line)
    save_model(HistGradientBoostingClassifier(max_iter=5).fit(*PARTS["train"]), "model.joblib")
    assert run(line).status == 0


def test_a_gap_that_the_model_takes_is_not_blamed_for_an_infinity_beside_it(refusal):
    rows = pd.read_csv("valid.csv", dtype=str)
    rows.loc[41, ["mean radius", "mean area"]] = "", "inf"
    rows.to_csv("valid.csv", index=False)
    assert "'mean area' is infinite" in refusal(f"{PRUNE} -o small.skops")


def test_test_rows_that_only_the_model_refuses_are_found_before_any_work(refusal):
    rows, labels = PARTS["train"]
    encoder = make_column_transformer((OneHotEncoder(), ["extra"]), remainder="passthrough")
    model = make_pipeline(encoder, RandomForestClassifier(4, random_state=0))
    save_model(model.fit(rows.assign(extra="no feature"), labels), "model.joblib")
    table = pd.read_csv("test.csv", dtype=str)
    table.loc[3, "extra"] = "unheard of"
    table.to_csv("test.csv", index=False)
    line = "prune model.joblib valid.csv --target y -o small.joblib --trust --test test.csv"
    assert "row 4 below the header, the column 'extra' holds 'unheard of'" in refusal(line)
    table.loc[3, "extra"], table.loc[6, "mean area"] = "No Feature", "12 mm"
    table.to_csv("test.csv", index=False)
    assert "row 7 below the header, the column 'mean area' holds '12 mm'" in refusal(line)
    assert not Path("small.joblib").exists()


def test_export_to_onnx(run, refusal, forest):
    session = pytest.importorskip("onnxruntime").InferenceSession
    assert run("export forest.skops -o model.onnx --json").json["format"] == "onnx"
    labels, _ = session("model.onnx").run(None, {"X": PARTS["train"][0].to_numpy("float32")})
    assert_array_equal(labels, forest.predict(PARTS["train"][0]))
    assert ".onnx or .h" in refusal("export forest.skops -o model.c")


@pytest.mark.parametrize("line", ["", "prune", f"{PRUNE} -o s.skops --max-bytes lots"])
def test_wrong_usage_exits_with_2(line):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())


def test_ctrl_c_exits_with_130(run, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("skprune._prune.prune", interrupt)
    assert run(f"{PRUNE} -o small.skops").status == 130
    assert not Path("small.skops").exists()


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "skprune", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "skprune.cli" in loaded
    assert not loaded & {"numpy", "pandas", "sklearn", "numba", "scipy", "pyarrow", "matplotlib"}


@pytest.mark.parametrize("name", ["demo", "prune", "compress", "select", "report", "export"])
def test_each_help_has_examples(capsys, name):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"examples:\n  skprune {name}" in capsys.readouterr().out


def test_the_demo_shows_both_verbs_and_needs_no_extra(run, monkeypatch):
    monkeypatch.setattr(demo, "_TREES", 50)
    monkeypatch.setattr(demo, "_TRAINED_ROWS", 400)
    for library in ("skops", "skops.io", "matplotlib", "onnx"):
        monkeypatch.setitem(sys.modules, library, None)
    done = run("demo")
    assert done.status == 0
    assert done.out.count("\nchosen") == done.out.count("Test error changed by") == 2
