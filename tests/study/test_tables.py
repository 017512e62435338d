import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skprune.io import read_table
from skprune.study._datasets import Dataset

pytest.importorskip("pyarrow")

RNG = np.random.default_rng(0)
DAYS = pd.Series(pd.date_range("2024-01-01", periods=60, freq="3D"))
CLEAN = pd.DataFrame(
    {
        "size": RNG.normal(size=60).round(3),
        "day": DAYS,
        "doors": ["2", "3", "4", "5more"] * 15,
        "target": ["no", "yes"] * 30,
    }
)


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        table.to_csv(tmp_path / "t.csv", index=False)
        return Dataset.of("t", read_table(tmp_path / "t.csv", text=["target"]), "target", **options)

    return read


def with_cell(column, cell):
    table = CLEAN.astype(str)
    table.loc[5, column] = cell
    return table


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        CLEAN.rename(columns=str.upper),
        with_cell("target", "Yes"),
        CLEAN.assign(target=["0", "1", "0.0", "1.0"] * 15),
        *(
            CLEAN.assign(day=DAYS.dt.strftime(layout))
            for layout in ("%d.%m.%Y", "%m/%d/%Y", "%Y/%m/%d", "%b %d, %Y", "%d-%b-%Y")
        ),
    ],
)
def test_each_spelling_gives_the_clean_numbers(read, table):
    expected, found = Dataset.of("t", CLEAN, "target"), read(table)
    assert found.nominal.tolist() == [False, False, True]
    assert_array_equal(found.values, expected.values)
    assert_array_equal(found.y, expected.y)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("size", cell) for cell in ("#DIV/0!", "#WERT!", "(3)", "3-", "3%", "n.a.", "1,5", "<1")),
        ("day", "soon"),
        ("doors", "#REF!"),
        ("doors", "5MORE"),
        ("target", "#N/A"),
    ],
)
def test_a_bad_cell_is_named(read, column, cell):
    table = with_cell(column, cell)
    for load in read, lambda table: Dataset.of("t", table, "target"):
        with pytest.raises(ValueError, match=f"row 6 below the header, the column '{column}'"):
            load(table)


def test_what_could_be_read_two_ways_is_refused_until_it_is_named(read):
    months = pd.Series([f"{1 + row % 12}/{1 + row // 12}/2024" for row in range(60)])
    for cells, cause in (months, "day or the month"), (CLEAN["size"].astype(str) + "%", "quantity"):
        with pytest.raises(ValueError, match=cause):
            read(CLEAN.assign(day=cells))
        assert read(CLEAN.assign(day=cells), nominal=["Day"]).nominal[1]


def test_labels_that_differ_only_in_case_stay_apart(read):
    assert read(CLEAN.assign(target=["hid", "hId", "had"] * 20)).n_classes == 3
    genes = CLEAN.assign(target=["AA", "Aa", "bb"] * 20)
    assert [read(genes, alike=way).n_classes for way in ("keep", "merge")] == [3, 2]
