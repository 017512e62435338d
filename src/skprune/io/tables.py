"""Read CSV, TSV and Parquet tables, through DuckDB."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from skprune._base.optional import require
from skprune.io._header import Header, find_header
from skprune.io._numbers import as_double, decimal_marks
from skprune.io.labels import loose_name

_LONGEST_LINE = 2**22
_NOT_UTF8 = "it is not UTF-8 text. Save it as 'CSV UTF-8', or as Parquet."
_NULLABLE = ("Int", "UInt", "boolean")


def read_table(
    path: str | os.PathLike[str], *, text: Collection[str] = (), decimal: str | None = None
) -> pd.DataFrame:
    """Read a Parquet file, or a UTF-8 text table whose header names its columns.

    The separator is found from the file. Blank rows and titles above the header are skipped.

    Parameters
    ----------
    path : path
    text : collection of str
        Columns of a text table to keep as they are spelled, so that ``01`` is not ``1``. Only an
        empty cell is missing in them. Other columns become numbers if all their cells are.
        Parquet columns always keep their stored type.
    decimal : {".", ","}, optional
        The decimal mark, for a file whose numbers could be read both ways, such as ``1,234``.

    Raises
    ------
    ValueError
        If the file cannot be read in just one way. The message names the cause.
    """
    duckdb, file = require("duckdb", "cli"), Path(path)
    with file.open("rb") as stream:
        start = stream.read(4)
    if not file.is_file():
        raise ValueError(f"{path} is not a regular file. Save the table to one first.")
    if start == b"PK\x03\x04":
        raise ValueError(f"{path} is a workbook or a zip archive. Save it as CSV or Parquet.")
    # DuckDB would otherwise fetch extensions, and spill into the working folder.
    settings = {"autoinstall_known_extensions": False, "temp_directory": ""}
    try:
        with duckdb.connect(config=settings) as db:
            db.execute("set enable_progress_bar = false")
            if start == b"PAR1":
                table = _read_parquet(db, _as_pattern(file))
            else:
                with _with_plain_line_ends(file) as plain:
                    table = _read_text(db, _as_pattern(plain), find_header(plain), text, decimal)
    except duckdb.Error as error:
        raise ValueError(f"Cannot read {path}: {_cause(error)}") from None
    except UnicodeError:
        raise ValueError(f"Cannot read {path}: {_NOT_UTF8}") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    if table.empty:
        raise ValueError(f"{path} has no rows. It needs a header, and then a line for each row.")
    return table


def _as_pattern(file: Path) -> str:
    """DuckDB takes a path for a pattern."""
    return glob.escape(str(file.resolve()))


@contextmanager
def _with_plain_line_ends(file: Path) -> Iterator[Path]:
    """A private copy, as DuckDB reads mixed line ends only in a mode that drops stray cells."""
    with TemporaryDirectory() as folder:
        plain = Path(folder, "table.csv")
        with (
            file.open(encoding="utf-8-sig") as source,
            plain.open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(source, copy)
        yield plain


def _read_parquet(db: Any, pattern: str) -> pd.DataFrame:
    table = db.execute("from read_parquet(?, hive_partitioning = false)", [pattern]).df()
    # DuckDB renames columns that differ only in case.
    schema = db.execute("select name from parquet_schema(?)", [pattern]).fetchall()[1:]
    if len(schema) == table.shape[1]:
        table.columns = [name for (name,) in schema]
    # Models take NaN, but not the NA of pandas' nullable types.
    nullable = [name for name, kind in table.dtypes.items() if str(kind).startswith(_NULLABLE)]
    table = table.astype(dict.fromkeys(nullable, float))
    return table.drop(columns=table.filter(regex=r"^__index_level_\d+__$").columns)


def _read_text(
    db: Any, pattern: str, header: Header, text: Collection[str], decimal: str | None
) -> pd.DataFrame:
    names = _load_cells(db, pattern, header)
    respelled = set(map(loose_name, set(text) - set(names.values())))
    free = {
        p: name
        for p, name in names.items()
        if name not in text and loose_name(name) not in respelled
    }
    marks = decimal_marks(db, free, header.separator, decimal)
    columns = {}
    for mark, reading in (".", as_double(".")), (",", as_double(",")), (None, "cell"):
        chosen = [marks.get(place) == mark for place in names]
        if any(chosen):
            query = f"select {reading} as cell from cells where $1[place + 1]"
            cells = db.execute(query, [chosen]).df()["cell"].to_numpy().reshape(-1, sum(chosen))
            for name, own in zip(compress(names.values(), chosen), cells.T, strict=True):
                whole = mark and (np.abs(own) < 2**53).all() and not (own % 1).any()
                columns[name] = own.astype(np.int64) if whole else own
    return pd.DataFrame({name: columns[name] for name in names.values()})


def _load_cells(db: Any, pattern: str, header: Header) -> dict[int, str]:
    """Make the table `cells`, with a row for each cell, and return the column names by place.

    It is long and not wide, because DuckDB takes milliseconds to plan each column of a query.
    """
    cells = {f"c{index}": name for index, name in enumerate(header.names)}
    named = [cell for cell, name in cells.items() if name]
    # `trim` is slow, so it is kept for cells that could hold some kind of space.
    db.execute(
        "create macro tidy(cell) as nullif(case when contains(cell, ' ') "
        "or strlen(cell) != length(cell) then trim(cell) else cell end, '')"
    )
    db.execute(
        "create table cells as select place, tidy(cell) as cell from ("
        f"select unnest(range({len(named)}))::integer as place, unnest([{', '.join(named)}]) cell "
        "from read_csv(?, auto_detect = false, header = false, delim = ?, skip = ?, columns = ?, "
        "new_line = '\\n', quote = '\"', escape = '\"', hive_partitioning = false, "
        f"max_line_size = {_LONGEST_LINE}, store_rejects = true) "
        f"where coalesce(tidy({named[0]}), tidy(concat({', '.join(named)}))) is not null)",
        [pattern, header.separator, header.line, dict.fromkeys(cells, "varchar")],
    )
    rejected = db.execute(
        "select line, error_type, csv_line from reject_errors where trim(csv_line, ?) != '' "
        "order by line limit 1",
        [header.separator + " \t\r\n"],
    ).fetchone()
    if rejected is not None:
        line, fault, content = rejected
        faults = {
            "MISSING COLUMNS": f"has fewer cells than the header's {len(cells)}",
            "TOO MANY COLUMNS": f"has more cells than the header's {len(cells)}",
            "UNQUOTED VALUE": "has a quote that is not closed, or not doubled",
        }
        cause = faults.get(fault, f"is malformed ({fault.lower()})")
        raise ValueError(f"line {line} {cause}: {content.strip()[:60]!r}. Mend or remove it.")
    return dict(enumerate(filter(None, header.names)))


def _cause(error: Exception) -> str:
    """DuckDB's message, without its advice on options that skprune's users cannot set."""
    if "state machine" in str(error):
        return "it has a stray quote. Save it again as CSV."
    return str(error).removeprefix("Invalid Input Error: ").partition("\n")[0][:200]
