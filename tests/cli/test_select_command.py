import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skprune

pytest.importorskip("pyarrow")

NAMES = [f"model {letter}" for letter in "abcdefg"]
SELECT = "select rows.csv --target y --method reduce_error"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predictions(kind, labels=(0, 1), seed=0):
    """A pool and its truth. The truth is also in the table, as `y`."""
    rng, labels = np.random.default_rng(seed), np.array(labels)
    codes = rng.integers(len(labels), size=120)
    y, noise = labels[codes], rng.normal(size=(len(NAMES), 120))
    if kind == "votes":
        cells = labels[(codes + (noise > 0.6) * rng.integers(1, 3, noise.shape)) % len(labels)]
        pool = skprune.Pool.from_votes(cells)
    elif kind == "probabilities":
        cells = 1 / (1 + np.exp(1 - 2 * codes + 2 * noise))
        pool = skprune.Pool.from_probabilities(cells, labels)
    else:
        y = rng.integers(30, size=120)
        pool = skprune.Pool.from_values(cells := y + noise)
    return pd.DataFrame(cells.T, columns=NAMES).assign(y=y), pool, y


@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        ("votes", (2, 10, 1)),
        ("votes", ("01", "1", "1.0")),
        ("votes", ("NA", "None", "EU")),
        ("probabilities", ("no", "yes")),
        ("probabilities", (0, 1)),
        ("values", (0, 1)),
    ],
)
def test_select_gives_what_the_library_gives(run, kind, labels):
    table, pool, y = predictions(kind, labels)
    table.to_csv("rows.csv", sep=";", decimal=",")
    test, test_pool, test_y = predictions(kind, labels, seed=1)
    test.iloc[:, ::-1].to_csv("test.csv", index=False)
    point = skprune.select(pool, y, method="reduce_error").pick(4)
    found = run(f"{SELECT} --max-members 4 --test test.csv --json").json
    assert found["kind"] == kind
    assert found["members"] == [NAMES[member] for member in point.members]
    assert found["search_loss"] == pytest.approx(point.loss)
    predicted = test_pool.predict(point.weights)
    loss = np.mean((predicted - test_y) ** 2 if kind == "values" else predicted != test_y)
    assert found["report"]["after"]["loss"] == pytest.approx(loss)
    assert found["report"]["is_test"]


def test_a_column_may_spell_whole_numbers_as_floats(run):
    table, *_ = predictions("votes")
    table.to_csv("rows.csv")
    expected = run(f"{SELECT} --json").json
    table.astype(dict.fromkeys(NAMES[:4], float)).to_csv("rows.csv")
    assert run(f"{SELECT} --json").json == expected


@pytest.mark.parametrize("kind", ["votes", "probabilities"])
def test_labels_in_another_case_are_not_more_classes(run, refusal, kind):
    for labels, option in (("no", "yes"), ""), (("cat", "dog"), "--alike merge"):
        table, *_ = predictions(kind, labels)
        table.to_csv("rows.csv")
        expected = run(f"{SELECT} --json").json
        table.loc[::9, "y"] = table["y"][::9].str.title()
        table.to_csv("rows.csv")
        assert run(f"{SELECT} {option} --json").json == expected
    assert "--alike" in refusal(SELECT)


def test_labels_that_differ_only_in_case_stay_apart(run):
    for labels, option in (("hId", "had", "hid"), ""), (("AA", "Aa", "aa"), "--alike keep"):
        predictions("votes", labels)[0].to_csv("rows.csv")
        assert run(f"{SELECT} {option} --json").json["classes"] == list(labels)


def test_a_prediction_that_is_no_label_draws_a_warning(run):
    predictions("votes")[0].assign(**{"model a": ["l", *[1] * 119]}).to_csv("rows.csv")
    assert "count as wrong: ['l']" in run(SELECT).err


def test_the_same_rows_are_not_a_test(run):
    table, *_ = predictions("votes")
    table.to_csv("rows.csv")
    table[::-1].to_csv("copy.csv")
    assert "NOT A TEST" in run(f"{SELECT} --test copy.csv").out


def test_probabilities_of_the_first_class_are_not_misread(run, refusal):
    table, *_ = predictions("probabilities", ("stays", "leaves"))
    table.replace({"y": {"leaves": "z"}}).to_csv("rows.csv")
    expected = run(f"{SELECT} --json").json["members"]
    table.to_csv("rows.csv")
    assert "--positive" in refusal(SELECT)
    assert run(f"{SELECT} --positive leaves --json").json["members"] == expected


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("votes", {"id": range(120)}, "'id'.*--drop"),
        ("votes", {"model b": ["NA", *[1] * 119]}, "'model b' holds 'NA'"),
        ("votes", {"y": 1}, "only the label '1'"),
        ("probabilities", {"id": range(120)}, "'id' runs from 0 to 119"),
        ("probabilities", {"y": [0, 1, 2] * 40}, "need two classes"),
        ("values", {"y": ["mm", *range(119)]}, "row 1 .* 'y' holds 'mm'"),
        ("values", {"name": "x"}, "'name' holds 'x'.*--drop"),
        ("values", {"model c": [1.5] * 119 + [None]}, "row 120 .* 'model c' has no value"),
    ],
)
def test_a_column_that_is_no_prediction_is_named(refusal, kind, change, message):
    predictions(kind)[0].assign(**change).to_csv("rows.csv")
    assert pd.Series(refusal(SELECT)).str.contains(message).item()


def test_column_names_stay_text(run):
    pytest.importorskip("matplotlib")
    table, *_ = predictions("values")
    names = {name: f'<i>$\\no{{$ id="x"\x1b{name}' for name in NAMES}
    table.rename(columns=names).to_csv("rows.csv")
    done = run(f"{SELECT} --report r.html")
    page = Path("r.html").read_text()
    assert "&lt;i&gt;$\\no{$" in page
    assert "<i>" not in page
    assert "\x1b" not in done.out


def test_it_starts_without_scikit_learn(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,y\n0,1,0\n1,1,1\n0,0,1\n")
    script = (
        "import sys, skprune.cli\n"
        "assert skprune.cli.main(['select', 't.csv', '--target', 'y']) == 0\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
