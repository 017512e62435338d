"""The manual's table of families is true."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import skprune
from skprune._compress import settings
from skprune.io import load_model, save_model
from skprune.models import Predictor, count_nodes, unwrap
from tests.models.table_cases import FRESH, QUERIES, ROWS, X

MANUAL = (Path(__file__).parents[2] / "docs/models.md").read_text("utf-8")
TABLE = re.findall(
    r"^\| (.+?) \| (yes|no|a copy) \| (yes|no|as trees) \| (yes|no|some) \|$", MANUAL, re.M
)
CASES = [(row, name) for row, own in ROWS.items() for name in own]

pytestmark = pytest.mark.filterwarnings("ignore:Cannot compute class probabilities")
every_case = pytest.mark.parametrize(("row", "name"), CASES)


def says(row, column):
    (cells,) = (cells for cells in TABLE if cells[0].startswith(row))
    return cells[column]


@cache
def fitted(row, name):
    return ROWS[row][name]()


def assert_stands_in(small, model):
    before, after = Predictor(model), Predictor(small)
    assert np.array_equal(after.classes, before.classes)
    labels = before.predict(X), after.predict(X)
    assert (labels[0].dtype.kind == "f") == (labels[1].dtype.kind == "f") or before.several_labels
    assert labels[0].shape == labels[1].shape
    wanted = before.output(X)
    assert np.mean((after.output(X) - wanted) ** 2) < 0.35 * wanted.var(axis=0).mean()


def test_every_row_has_cases():
    assert len(TABLE) == len(ROWS)


@every_case
def test_prune(row, name):
    model, y = fitted(row, name)
    rows = X[FRESH], None if y is None else y[FRESH]
    if says(row, 1) == "no":
        with pytest.raises((TypeError, ValueError), match=r"skprune\.compress|list\(|as a list"):
            skprune.prune(model, *rows)
        return
    small = skprune.prune(model, *rows, groups=QUERIES if "rank" in row else None).model
    assert type(small) is type(Predictor(model).model)
    assert says(row, 1) == "yes" or count_nodes(small) == count_nodes(model)
    assert_stands_in(small, model)


@every_case
def test_compress(row, name, monkeypatch):
    monkeypatch.setattr(settings, "POLISHING_CYCLES", 1)
    monkeypatch.setattr(settings, "MADE_UP_PER_ROW", 4)
    model, _ = fitted(row, name)
    most = min((count_nodes(model) or 200) - 1, 90)
    if says(row, 2) == "no":
        with pytest.raises(TypeError, match=r"skprune\.prune"):
            skprune.compress(model, X[FRESH])
        return
    small = skprune.compress(model, X[FRESH], max_nodes=most, cv=2).model
    assert count_nodes(small) <= most
    assert says(row, 2) == "as trees" or type(small) is type(model)
    assert type(unwrap(small).ensemble).__module__.partition(".")[0] != "skprune"
    assert_stands_in(small, model)


@pytest.mark.parametrize("row", ["Their rankers", "`FixedThreshold", "`TransformedTarget"])
def test_a_skops_file_needs_no_trust(row, tmp_path):
    pytest.importorskip("skops")
    for model, _ in (fitted(row, name) for name in ROWS[row]):
        save_model(model, tmp_path / "model.skops")
        assert np.array_equal(load_model(tmp_path / "model.skops").predict(X), model.predict(X))


@pytest.mark.parametrize("row", ROWS)
def test_export(row, tmp_path):
    def exports(model):
        try:  # it checks what it writes against the model
            return skprune.to_c(model, tmp_path / "model.h").stat().st_size > 0
        except (TypeError, ValueError):
            return False

    found = {exports(fitted(row, name)[0]) for name in ROWS[row]}
    assert found == {"yes": {True}, "no": {False}, "some": {True, False}}[says(row, 3)]
