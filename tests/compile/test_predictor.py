"""What the predictor takes, refuses and stores."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skprune.codegen.compiled import predictor, stored
from skprune.codegen.compiled.predictor import CompiledModel
from skprune.codegen.compiled.timing import time_compiled
from skprune.trees.columns import Column
from skprune.trees.steps import Step
from tests.compile.programs import hard_rows, program_of, random_trees

WORDS = np.array(["red", "grün", "", "nan"], object)
COLUMNS = Column("size"), Column("colour", WORDS), Column("count"), Column("unused")


def compiled(program, **options):
    return CompiledModel({"predict": program}, **options)


@pytest.fixture(scope="module")
def named():
    trees = random_trees(np.random.default_rng(0), [30] * 9, n_features=3, width=3, coded=[1])
    trees = replace(trees, n_features=4, n_categories=np.array([0, 5, 0, 0]))
    return program_of(trees, [Step("softmax")], np.array(["a", "b", "c"]), columns=COLUMNS)


@pytest.fixture(scope="module")
def plain():
    return program_of(random_trees(np.random.default_rng(0), [30] * 9))


def frame_of(n_rows):
    rng = np.random.default_rng(n_rows)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)),
            "colour": pd.Series(rng.choice([*WORDS, "new", None], n_rows), dtype=object),
            "count": rng.integers(-2, 3, n_rows),
            "unused": pd.Timestamp("2020-01-01"),
        }
    )


def in_polars(frame, kind):
    polars = pytest.importorskip("polars")
    table = polars.DataFrame(frame.to_dict("list"), nan_to_null=True)
    return table.with_columns(polars.col("colour").cast(polars.String).cast(getattr(polars, kind)))


FORMS = {
    "frame": lambda frame: frame,
    "reordered, with more and fewer": lambda frame: frame.iloc[:, 2::-1].assign(extra="x"),
    "string": lambda frame: frame.astype({"colour": "string"}),
    "category": lambda frame: frame.astype({"colour": "category", "count": "category"}),
    "nullable": lambda frame: frame.astype({"size": "Float64", "count": "Int8"}),
    "objects": lambda frame: frame.astype({"size": "Float64"}).astype(object),
    "unnamed": lambda frame: frame.set_axis(range(4), axis=1),
    "array": lambda frame: frame.to_numpy(),
    "lists": lambda frame: frame.to_numpy().tolist(),
    "dicts": lambda frame: frame.to_dict("records"),
    "dict of columns": lambda frame: frame.to_dict("list"),
    "polars": lambda frame: in_polars(frame, "String"),
    "polars categorical": lambda frame: in_polars(frame, "Categorical"),
    "arrow": lambda frame: pytest.importorskip("pyarrow").table(frame),
}


@pytest.mark.parametrize("n_rows", [0, 1, 5, 700])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table(named, form, n_rows):
    frame, fast = frame_of(n_rows), compiled(named)
    expected = named.predict(named.encode(frame))
    np.testing.assert_allclose(fast.predict_proba(FORMS[form](frame)), expected, 1e-13)
    np.testing.assert_array_equal(fast.predict(FORMS[form](frame)), named.labels(expected))


def test_one_row_as_a_dict(named):
    frame, fast = frame_of(60), compiled(named)
    found = [fast.predict_proba(row) for row in frame.to_dict("records")]
    np.testing.assert_array_equal(np.vstack(found), fast.predict_proba(frame))
    gaps = [{"size": gap, "colour": gap, "count": 1} for gap in (None, np.nan, pd.NA)]
    assert len({fast.predict_proba(row).tobytes() for row in gaps}) == 1


def unaligned(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


LAYOUTS = {
    "reversed": lambda rows: rows[::-1, ::-1],
    "strided": lambda rows: np.repeat(rows, 2, axis=1)[::3, ::2],
    "broadcast": lambda rows: np.broadcast_to(rows[0], rows.shape),
    "unaligned and read-only": unaligned,
    "big-endian": lambda rows: rows.astype(">f8"),
    "unpickled": lambda rows: pickle.loads(pickle.dumps(rows)),
    "half": lambda rows: rows.astype(np.float16),
    "whole": lambda rows: rows.astype(np.int16),
    "true and false": lambda rows: rows > 0,
    "frame": pd.DataFrame,
    "frame of float32": lambda rows: pd.DataFrame(rows, dtype=np.float32),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_array(plain, layout):
    fast, rows = compiled(plain), LAYOUTS[layout](np.random.default_rng(0).normal(size=(600, 9)))
    for n_rows in 600, 600, 20, 1, 0:
        expected = plain.predict(np.array(rows[:n_rows], float))[:, 0]
        np.testing.assert_array_equal(fast.predict(rows[:n_rows]), expected)


def test_masked_and_absent_cells(plain):
    rows = np.random.default_rng(0).normal(size=(50, 9)).clip(0)
    fast = compiled(plain)
    masked = fast.predict(np.ma.masked_equal(rows, 0))
    np.testing.assert_array_equal(masked, fast.predict(np.where(rows == 0, np.nan, rows)))
    with pytest.raises(TypeError, match="sparse=True"):
        compiled(plain, absent=None).predict(sparse.csr_array(rows))
    np.testing.assert_array_equal(fast.predict(sparse.coo_array(rows)), fast.predict(rows))
    found = compiled(plain, absent=np.nan).predict(sparse.csc_array(rows))
    np.testing.assert_array_equal(found, masked)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros((1, 8)), r"\(1, 8\), but needs shape \(rows, 9\)"),
        (np.zeros((50, 10)), "needs shape"),
        (np.zeros((2, 9, 1)), "needs shape"),
        (np.zeros(9), r"pass \[row\]"),
        (np.array(1.0), "must be an array"),
        ([[0] * 9, [0] * 8], "needs shape"),
        (np.full((20, 9), "a"), "holds 'a', but needs numbers"),
        (np.zeros((1, 9), complex), "of type complex"),
        (np.zeros((1, 9), "datetime64[s]"), "of type datetime"),
        (pd.DataFrame(np.zeros((1, 3))), "has 3 columns, but needs 9"),
        ({"a": 1}, "no column names"),
        (None, "must be an array"),
        ("rows.csv", "must be an array"),
    ],
)
def test_wrong_arrays(plain, X, message):
    fast = compiled(plain)
    fast.predict(np.zeros((1, 9)))
    with pytest.raises((TypeError, ValueError), match=message):
        fast.predict(X)


@pytest.mark.parametrize("n_rows", [1, 200])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.rename(columns={"size": "Size"}), "lacks .*'size'. Is 'Size'"),
        (lambda f: f.drop(columns="size").iloc[0].to_dict(), "lacks .*'size'"),
        (lambda f: pd.concat([f, f["size"]], axis=1), "several columns named 'size'"),
        (lambda f: f.assign(size="big"), "'size' holds 'big', but needs numbers"),
        (lambda f: f.assign(size=f["unused"]), "column 'size'"),
        (lambda f: f.assign(colour=1), "'colour' holds 1, but needs text"),
        (lambda f: np.zeros(f.shape), "'colour' holds 0.0, but needs text"),
    ],
)
def test_wrong_frames(named, spoil, message, n_rows):
    with pytest.raises(ValueError, match=message):
        compiled(named).predict(spoil(frame_of(n_rows)))


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [("size", np.nan, "no value"), ("colour", "new", "a category"), ("count", 7, "a category")],
)
def test_what_the_model_refuses_is_refused(named, name, cell, message):
    columns = (
        Column("size", refuses_gaps=True),
        Column("colour", WORDS, allowed=np.arange(4)),
        Column("count", allowed=np.arange(-2, 3)),
        Column("unused", refuses_gaps=True),
    )
    fast, frame = compiled(replace(named, columns=columns)), frame_of(700)
    frame = frame.fillna({"size": 0}).replace({"colour": {"new": "red"}}).assign(unused=np.nan)
    np.testing.assert_array_equal(fast.predict(frame), compiled(named).predict(frame))
    frame.loc[600, name] = cell
    with pytest.raises(ValueError, match=f"row 600 of X, as the column '{name}' has {message}"):
        fast.predict(frame)
    with pytest.raises(ValueError, match="row 0 of X"):
        fast.predict(frame.loc[600].to_dict())


@pytest.mark.parametrize(
    "rule", [{"threshold": 0.8, "positive": 0}, {"classes": np.array([[0, 1], [3, 4]])}]
)
def test_other_rules_for_labels(rule):
    rng = np.random.default_rng(0)
    trees = random_trees(rng, [9] * 3, width=2)
    program = replace(program_of(trees, [Step("softmax")], np.array(["no", "yes"])), **rule)
    rows, fast = hard_rows(rng, trees, 99), compiled(program)
    np.testing.assert_array_equal(fast.predict(rows), program.labels(program.predict(rows)))
    assert len(fast.predict(rows[:0])) == 0


def test_a_regressor_has_only_predict(plain):
    names = "predict_proba", "decision_function", "classes_", "feature_names_in_"
    assert not any(hasattr(compiled(plain), name) for name in names)


def test_threads_and_pieces_change_nothing(named, plain, monkeypatch):
    for program, X in (
        (named, frame_of(5000)),
        (plain, hard_rows(np.random.default_rng(0), plain.parts[0].trees, 5000)),
    ):
        expected = compiled(program).predict(X)
        with monkeypatch.context() as patch:
            patch.setattr(predictor, "_LEAST_CYCLES", 1)
            patch.setattr(predictor, "_MOST_CELLS", 1000)
            fast = compiled(program, n_jobs=2)
            with ThreadPoolExecutor(4) as threads:
                for found in threads.map(fast.predict, [X] * 8):
                    np.testing.assert_array_equal(found, expected)


def test_a_pickle_names_only_its_loader_and_has_a_version(named, monkeypatch):
    fast, frame = compiled(named, n_jobs=2), frame_of(40)
    expected, content = fast.predict_proba(frame), pickle.dumps(fast)
    again = pickle.loads(content)
    np.testing.assert_array_equal(again.predict_proba(frame), expected)
    assert (again.n_jobs, content.count(b"skprune")) == (2, 1)
    monkeypatch.setattr(stored, "VERSION", 0)
    with pytest.raises(ValueError, match=r"format 1, .* Upgrade"):
        pickle.loads(content)


def test_timing_takes_rows_or_makes_them_up(named, plain):
    for program, X in (named, frame_of(30)), (named, None), (plain, None):
        assert all(0 < seconds < np.inf for seconds in time_compiled(program, X))
