import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from skprune.io import read_table, tables
from skprune.io.columns import Columns
from skprune.io.features import Features
from skprune.io.labels import spellings

pytest.importorskip("pyarrow")

CLEAN = "label,a,A,kind\n01,1.5,7,x\n1,-0.25,8,y z\n02,,9,NA\n"
EXPECTED = pd.DataFrame(
    {
        "label": ["01", "1", "02"],
        "a": [1.5, -0.25, np.nan],
        "A": [7, 8, 9],
        "kind": ["x", "y z", "NA"],
    }
)
SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"'),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n1,", "\n\n,,,\n  \n1,") + "\n\n",
    "title": "Results, spring\n\n" + CLEAN,
    "title of two lines": '"Results\nof spring"\r\n\r\n\r\nBy us\r\n' + CLEAN.replace("\n", "\r\n"),
    "padded title": "Results,,,\n,,,\n" + CLEAN,
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "header again": CLEAN.replace("\n02", "\nlabel,a,A,kind\n02"),
    "accounts": CLEAN.replace("1.5", "$1.50").replace("-0.25", "($0.25)"),
    "minus last": CLEAN.replace("-0.25", "0.25-"),
    "space and quote": CLEAN.replace("y z", ' "y z"'),
    "null": CLEAN.replace(",,", ",Null,"),
    "spaces": CLEAN.replace(",", " , "),
    "R": '"","label","a","A","kind"\n"1","01",1.5,7,"x"\n"2","1",-0.25,8,"y z"\n"3","02",NA,9,NA\n',
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_clean_table(saved, name):
    table = read_table(saved(SPELLINGS[name]), text=["label"])
    assert_frame_equal(table, EXPECTED, check_dtype=False)
    assert table["A"].dtype == np.int64


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("a,b\n", "has no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has fewer cells.*'4,5'"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9,10\n", "line 4 has more cells.*'7,8,9,10'"),
        ("a,b,a\n1,2,3\n", "'a' 2 times"),
        ('a,b\n1,"2\n3,4\n', "quote"),
        ('a,b\n1,x\n2,"y\n3,z\n4,"w\n', "line 3 has a quote"),
        (("a,b\n" + "1,x\n" * 9000 + "1,caf\xe9\n").encode("latin-1"), "UTF-8"),
        ("a,b\n1,caf\xe9\n".encode("latin-1"), "UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (b"PAR1 and no more", "Cannot read"),
        ("a;b\n1,234;5\n", "'1,234' in the column 'a'"),
    ],
)
def test_a_bad_table_is_refused_in_one_line_that_names_the_cause(saved, content, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        read_table(saved(content))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "decimal", "expected"),
    [
        ("a;b\n1,234;5\n", ",", 1.234),
        ("a;b\n1,234;5\n", ".", 1234),
        ("a;b\n1,234;0,5\n", None, 1.234),
        ("a;b\n1.234;0,5\n", None, 1234),
        ("a;b\n1.234,5;1\n", None, 1234.5),
        ('a,b\n"1,234",0.5\n', None, 1234),
        ("a,b\n1.234,5\n", None, 1.234),
        ("a;b\n\u22121\u00a0234,5;1\n", None, -1234.5),
    ],
)
def test_the_decimal_mark_comes_from_evidence_or_the_option(saved, content, decimal, expected):
    assert read_table(saved(content), decimal=decimal)["a"].tolist() == [expected]


def test_commas_in_every_number_are_not_the_separator(saved):
    table = read_table(saved("Title\na;b\n" + "0,5;1,5\n" * 200))
    assert table.to_dict("list") == {"a": [0.5] * 200, "b": [1.5] * 200}


def test_a_cell_may_hold_separators_quotes_and_line_ends(saved):
    table = pd.DataFrame({"two\nlines": [1, 2], "b": ['x;y,"z"\nw', "#;"]})
    assert_frame_equal(read_table(saved(table.to_csv(index=False))), table)


def test_numbers_come_back_exactly(saved):
    values = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-250, 250)
    assert (read_table(saved(pd.DataFrame({"a": values, "b": 1}).to_csv()))["a"] == values).all()


def test_a_name_is_neither_a_pattern_nor_a_partition(saved, tmp_path):
    (tmp_path / "year=1").mkdir()
    saved("a,b\n9,9\n", "year=1/t1.csv")
    assert read_table(saved("a,b\n1,2\n", "year=1/t[1].csv")).to_dict("list") == {
        "a": [1],
        "b": [2],
    }


def test_parquet_keeps_names_and_types(tmp_path):
    pytest.importorskip("pyarrow")
    table = EXPECTED.assign(gappy=pd.array([1, None, 3], "Int64")).set_axis([5, 3, 9])
    table.to_parquet(tmp_path / "table.data")
    expected = EXPECTED.assign(gappy=[1, np.nan, 3])
    assert_frame_equal(read_table(tmp_path / "table.data"), expected)


@pytest.mark.parametrize(
    ("cells", "known", "expected"),
    [
        (["1", "1.0", "01"], ["01", "1", "1.0"], {"1": "1", "1.0": "1.0", "01": "01"}),
        (["1", "1.0", "01", "1,0"], [0, 1], {"1": 1, "1.0": 1, "01": 1, "1,0": 1}),
        (["1", "2"], ["01", "02"], {"1": "01", "2": "02"}),
        (["1", "01"], ["1", "2"], {"1": "1"}),
        (["1.00"], ["1", "01"], {}),
        (["TRUE", "false"], [False, True], {"TRUE": True, "false": False}),
        (["a", "A"], ["a"], {"a": "a", "A": "a"}),
        (["hid", "HID", "HAD"], ["hid", "hId", "had"], {"hid": "hid"}),
        (["e\u0301\u00a0x"], ["\u00e9 x"], {"e\u0301\u00a0x": "\u00e9 x"}),
        (["9007199254740993"], [9007199254740992], {}),
        ([1, 2], ["1", "2"], {1: "1", 2: "2"}),
    ],
)
def test_labels_are_not_mangled(cells, known, expected):
    assert spellings(pd.Series(cells), known) == expected


@pytest.mark.parametrize(
    ("cell", "shown"),
    [("3 kg", "'3 kg'"), ("", "no value"), ("2,5", "'2,5'"), ("#DIV/0!", "error")],
)
def test_a_cell_that_is_no_number_is_pointed_at(saved, cell, shown):
    columns = Columns.read(saved(f"a;b\n0.5;1\n{cell};2\n"))
    with pytest.raises(ValueError, match=f"row 2 below the header, the column 'a' .*{shown}"):
        columns.numbers("a")


def test_names_match_loosely_only_where_that_is_unambiguous(saved):
    columns = Columns.read(saved("Mean Area,LABEL,a\n1,01,2\n"), text=["label"])
    assert columns.cells("label").tolist() == ["01"]
    assert columns.features(Features(["mean_area"], 1), []).to_dict("list") == {"mean_area": [1]}
    with pytest.raises(ValueError, match="lacks 1 of the model's 2 columns: 'A'"):
        columns.features(Features(["a", "A"], 2), [])


@pytest.mark.parametrize("shape", [(3, 2000), (60_000, 5)])
def test_wide_and_long_tables_keep_their_order(saved, shape):
    table = pd.DataFrame(np.arange(np.prod(shape)).reshape(shape)).add_prefix("c")
    assert_frame_equal(read_table(saved(table.to_csv(index=False))), table)


@pytest.mark.parametrize("cells", [("-1", "(3)"), ("-1", "3-"), ("$1", "\u20ac1"), ("1", "3%")])
def test_numbers_of_two_conventions_are_refused(saved, cells):
    with pytest.raises(ValueError, match="below the header, the column 'a' holds"):
        Columns.read(saved("a,b\n{},1\n{},2\n".format(*cells))).numbers("a")


def test_chunks_keep_the_rows_their_numbers_and_the_decimal_mark(saved, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 64)
    path = saved("a;b\n0,5;1\n" + "1,234;2\n" * 50 + "1,234;x\n")
    chunks = list(Columns.chunks(path))
    assert len(chunks) > 3
    assert pd.concat(own.numbers("a") for own in chunks).tolist() == [0.5] + [1.234] * 51
    with pytest.raises(ValueError, match="row 52 below the header, the column 'b' holds 'x'"):
        chunks[-1].numbers("b")


def test_a_first_row_of_numbers_is_not_taken_for_a_header(saved):
    with pytest.raises(ValueError, match="not with a header"):
        Columns.read(saved("0.5,3\n1.5,4\n")).features(Features(None, 2), [])
    assert Columns.read(saved("0,1\n1.5,4\n")).features(Features(None, 2), []).shape == (1, 2)
