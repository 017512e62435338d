"""Read CSV, TSV and Parquet tables, through DuckDB."""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from skprune._optional import require
from skprune.io._numbers import number_readings

_TITLE_ROWS, _SPARE_CELLS = 100, 8
_LONGEST_LINE = 2**22
_CSV = (
    "header = false, quote = '\"', "
    f"escape = '\"', comment = '', hive_partitioning = false, max_line_size = {_LONGEST_LINE}"
)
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
    # DuckDB takes a path for a pattern, and would otherwise fetch extensions and spill to disk.
    pattern = glob.escape(str(file.resolve()))
    settings = {"autoinstall_known_extensions": False, "temp_directory": ""}
    try:
        with duckdb.connect(config=settings) as db:
            db.execute("set enable_progress_bar = false")
            if start == b"PAR1":
                table = _read_parquet(db, pattern)
            else:
                table = _read_text(db, pattern, text, decimal)
    except duckdb.Error as error:
        raise ValueError(f"Cannot read {path}: {_cause(error)}") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    if table.empty:
        raise ValueError(f"{path} has no rows. It needs a header, and then a line for each row.")
    return table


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


def _read_text(db: Any, pattern: str, text: Collection[str], decimal: str | None) -> pd.DataFrame:
    separator, width = _load_lines(db, pattern)
    names = _split_off_header(db, separator, width)
    numbers = {cell: name for cell, name in names.items() if name not in text}
    readings = number_readings(db, numbers, separator, decimal)
    table = db.execute(f"select {', '.join(readings.get(c, c) for c in names)} from cells").df()
    columns = {name: table.iloc[:, place] for place, name in enumerate(names.values())}
    for name in (names[cell] for cell in readings):
        values = columns[name].to_numpy()
        if (np.abs(values) < 2**53).all() and not (values % 1).any():
            columns[name] = columns[name].astype(np.int64)
    return pd.DataFrame(columns)


def _load_lines(db: Any, pattern: str) -> tuple[str, int]:
    """Fill the table `lines`, where a cell is null only past the end of its line."""
    # One way of sniffing sees past a title, and the other past a broken line.
    sniff = (
        f"select len(Columns), Delimiter from sniff_csv($1, {_CSV}, all_varchar = true, "
        "strict_mode = false, ignore_errors = $2)"
    )
    width, separator = max(db.execute(sniff, [pattern, lax]).fetchone() for lax in (False, True))
    width += _SPARE_CELLS
    # The sniffer's count of title lines is not used: it can take in rows above a longer line.
    db.execute(
        f"create table lines as from read_csv(?, {_CSV}, auto_detect = false, delim = ?, "
        "columns = ?, nullstr = chr(1), null_padding = true, parallel = false)",
        [pattern, separator, {f"c{index}": "varchar" for index in range(width)}],
    )
    return separator, width


def _split_off_header(db: Any, separator: str, width: int) -> dict[str, str]:
    """Make the table `cells` of the rows below the header, and return its columns' names."""
    cells = [f"c{index}" for index in range(width)]
    filled = f"coalesce({', '.join(map(_trimmed, cells))}) is not null"
    top = db.execute(f"select rowid, * from lines where {filled} limit {_TITLE_ROWS}").fetchall()
    if not top:
        raise ValueError("it is empty.")
    # A title reaches over few columns, even where a spreadsheet has padded it with empty cells.
    reach = [
        max(i for i, cell in enumerate(line) if i == 0 or (cell or "").strip()) for line in top
    ]
    usual = median_high(reach)
    start, *header = next(line for line, n in zip(top, reach, strict=True) if 3 * n > 2 * usual)
    header = [name.strip() for name in header if name is not None]
    rows = f"from lines where rowid > {start} and {filled}"

    beyond = [f"{_trimmed(cell)} is not null" for cell in cells[len(header) :]]
    last = max(index for index, name in enumerate(header) if name)
    uneven = " or ".join([f"{cells[last]} is null", *beyond])
    if line := db.execute(f"{rows} and ({uneven}) limit 1").fetchone():
        found = [cell for cell in line if cell is not None]
        raise ValueError(
            f"the header has {len(header)} cells, but the line that starts "
            f"{separator.join(found)[:60]!r} has {len(found)}. Mend or remove that line."
        )
    names = {cell: name for cell, name in zip(cells, header, strict=False) if name}
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} columns are named {name!r}. The header must name each once.")
    trimmed = ", ".join(f"{_trimmed(cell)} as {cell}" for cell in names)
    db.execute(f"create table cells as select {trimmed} {rows}; drop table lines")
    return names


def _trimmed(cell: str) -> str:
    return f"nullif(trim({cell}), '')"


def _cause(error: Exception) -> str:
    """DuckDB's message, without its advice on options that skprune's users cannot set."""
    message = str(error)
    if "Invalid unicode" in message:
        return "it is not UTF-8 text. Save it as 'CSV UTF-8', or as Parquet."
    if "sniffing" in message or "state machine" in message:
        return (
            "it is not a well-formed table. Look for a quote that is never closed, or for a mix "
            "of Windows and Unix line ends."
        )
    lines = message.partition("Possible ")[0].removeprefix("Invalid Input Error: ").splitlines()
    return "; ".join(line[:200] for line in lines[:3] if line)
