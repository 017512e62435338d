"""skprune predict."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skprune.io import save_model, tables

pytest.importorskip("pyarrow")


@pytest.fixture(autouse=True)
def short_chunks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 3000)
    monkeypatch.setattr(tables, "_PARQUET_ROWS", 70)


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"{i:05}" for i in range(300)],
            "size": rng.normal(size=300).round(3),
            "town": rng.choice(["Köln", "007", "Oslo"], 300),
            "idle": 1.0,
        }
    )


def piped(rows, last, unseen="ignore"):
    X, y = rows.drop(columns="id"), np.where((rows["size"] > 0) ^ (rows.town == "007"), "=a", "-")
    encoder = OneHotEncoder(handle_unknown=unseen)
    model = make_pipeline(
        make_column_transformer((encoder, ["town"]), remainder=StandardScaler()), last
    )
    save_model(model.fit(X, y), "m.pkl")
    return model


@pytest.mark.parametrize("table", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("last", [RandomForestClassifier(5), KNeighborsClassifier()])
def test_scores_are_the_models_own_in_every_chunk(run, rows, last, table):
    model = piped(rows, last)
    rows.loc[200:, "town"] = "new"
    rows.to_csv(table, index=False) if table == "t.csv" else rows.to_parquet(table)
    done = run(f"predict m.pkl {table} -o s.parquet --keep id --keep size --trust --json")
    assert (done.json["rows"], done.json["compiled"]) == (300, hasattr(last, "estimators_"))
    scores = pd.read_parquet("s.parquet")
    assert list(scores) == ["id", "size", "prediction", "probability_-", "probability_=a"]
    assert (scores[["id", "size"]] == rows[["id", "size"]]).all(axis=None)
    np.testing.assert_array_equal(scores.prediction, model.predict(rows))
    np.testing.assert_allclose(scores.iloc[:, 3:], model.predict_proba(rows), atol=1e-12)


def test_text_stays_text_in_a_spreadsheet_and_unused_columns_may_be_absent(run, rows):
    piped(rows, RandomForestClassifier(5))
    ids = ["=1+1", "@x", "+a,b", "-1+A1", "-1.5", "007", 'a"b']
    rows[:7].assign(**{"=id": ids}).drop(columns="idle").to_csv("t.csv", index=False)
    assert run("predict m.pkl t.csv -o s.tsv --keep =id --trust").status == 0
    lines = list(csv.reader(Path("s.tsv").read_text().splitlines(), delimiter="\t"))
    expected = ["'=id", "'=1+1", "'@x", "'+a,b", "'-1+A1", "-1.5", "007", 'a"b']
    assert [line[0] for line in lines] == expected
    assert {line[1] for line in lines[1:]} == {"'=a", "-"}


def test_a_model_without_names_and_with_two_targets(run, refusal, rows):
    X = rows[["size", "idle"]].to_numpy()
    model = RandomForestRegressor(3).fit(X, np.column_stack([X[:, 0], X[:, 0] ** 2]))
    save_model(model, "m.skops")
    rows.to_csv("t.csv", index=False)
    assert "--drop" in refusal("predict m.skops t.csv -o s.csv")
    assert "300 rows" in run("predict m.skops t.csv -o s.csv --keep id --drop town").out
    scores = pd.read_csv("s.csv")[["prediction_0", "prediction_1"]]
    np.testing.assert_allclose(scores, model.predict(X))


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [("size", "#DIV/0!", "holds '#DIV/0!'"), ("town", "new", "has a category")],
)
def test_a_late_fault_names_its_row_and_spares_the_old_file(refusal, rows, name, cell, message):
    piped(rows, RandomForestClassifier(5), unseen="error")
    rows = rows.astype(object)
    rows.loc[279, name] = cell
    rows.to_csv("t.csv", index=False)
    Path("s.csv").write_text("old")
    said = refusal("predict m.pkl t.csv -o s.csv --trust")
    assert f"row 280 below the header, the column '{name}' {message}" in said
    assert Path("s.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["m.pkl", "s.csv", "t.csv"]


def test_wrong_outputs(refusal):
    assert "must end in .csv" in refusal("predict m.pkl t.csv -o s.xlsx")
    assert "also an input" in refusal("predict m.pkl t.csv -o t.csv")
