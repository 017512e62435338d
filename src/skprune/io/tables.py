"""Read CSV, TSV and Parquet tables, through Arrow."""

from __future__ import annotations

import os
import shutil
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from skprune._base.optional import require
from skprune.io._header import Header, check_lines, find_header
from skprune.io._numbers import NumberReader
from skprune.io.labels import loose_name

# A text file is read in blocks, and no line may be longer than one.
_BLOCK_BYTES = 2**22 + 1
_PARQUET_ROWS = 2**16
_NOT_UTF8 = "it is not UTF-8 text. Save it as 'CSV UTF-8', or as Parquet."


def read_table(
    path: str | os.PathLike[str], *, text: Collection[str] = (), decimal: str | None = None
) -> pd.DataFrame:
    """Read a Parquet file, or a UTF-8 or UTF-16 text table whose header names its columns.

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
    (table,) = read_chunks(path, text=text, decimal=decimal, whole=True)
    return table


def read_chunks(
    path: str | os.PathLike[str],
    *,
    text: Collection[str] = (),
    decimal: str | None = None,
    whole: bool = False,
) -> Iterator[pd.DataFrame]:
    """As `read_table`, a few megabytes at a time. Each chunk's index counts the file's rows."""
    arrow, file, n_rows = require("pyarrow", "cli"), Path(path), 0
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}.")
    with file.open("rb") as stream:
        start = stream.read(4)
    if not file.is_file():
        raise ValueError(f"{path} is not a regular file. Save the table to one first.")
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path} is a workbook or a zip archive. Save it as CSV or Parquet.")
    read = _utf16 if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else _text
    chunks = _parquet(file, whole) if start == b"PAR1" else read(file, text, decimal, whole)
    try:
        for chunk in (chunk for chunk in chunks if not chunk.empty):
            yield chunk.set_axis(range(n_rows, n_rows := n_rows + len(chunk)))
    except UnicodeError:
        raise ValueError(f"Cannot read {path}: {_NOT_UTF8}") from None
    except (ValueError, OSError, arrow.ArrowNotImplementedError) as error:
        raise ValueError(f"Cannot read {path}: {str(error).splitlines()[0][:300]}") from None
    if not n_rows:
        raise ValueError(f"{path} has no rows. It needs a header, and then a line for each row.")


def _parquet(file: Path, whole: bool) -> Iterator[pd.DataFrame]:
    types = require("pyarrow", "cli").types
    with require("pyarrow.parquet", "cli").ParquetFile(file) as source:
        for part in [source.read()] if whole else source.iter_batches(_PARQUET_ROWS):
            columns = {}
            for name, cells in zip(part.column_names, part.columns, strict=True):
                if types.is_dictionary(cells.type):
                    cells = cells.cast(cells.type.value_type)
                if types.is_decimal(cells.type):  # by way of text, which rounds correctly
                    cells = cells.cast("string").cast("float64")
                if types.is_boolean(cells.type) and cells.null_count:
                    cells = cells.cast("float64")
                if not name.startswith("__index_level_"):
                    columns[name] = cells.to_pandas(date_as_object=False)
            yield pd.DataFrame(columns)


def _utf16(file: Path, *options: Any) -> Iterator[pd.DataFrame]:
    """Excel's "Unicode Text" and Windows PowerShell's output, by way of a copy in UTF-8."""
    with TemporaryDirectory() as folder:
        copy = Path(folder) / "table"
        with (
            file.open(encoding="utf-16", newline="") as source,
            copy.open("w", encoding="utf-8", newline="") as sink,
        ):
            shutil.copyfileobj(source, sink)
        yield from _text(copy, *options)


def _text(
    file: Path, text: Collection[str], decimal: str | None, whole: bool
) -> Iterator[pd.DataFrame]:
    compute, header, checked = require("pyarrow.compute", "cli"), find_header(file), False
    numbers = NumberReader(header.separator, decimal)
    respelled = set(map(loose_name, set(text) - set(header.names)))
    kept = {name for name in header.names if name in text or loose_name(name) in respelled}
    for columns in map(_tidy, _cells(file, header, whole)):
        read = numbers.read({name: own for name, own in columns.items() if name not in kept})
        for name, cells in ((name, own) for name, own in columns.items() if name not in read):
            if compute.any(compute.match_substring_regex(cells.unique(), "[\r\n]")).as_py():
                if not checked:  # Arrow lets a stray quote swallow the lines after it
                    check_lines(file, header)
                checked, cells = True, compute.replace_substring_regex(cells, "\r\n?", "\n")
            read[name] = cells.to_pandas()
        yield pd.DataFrame({name: read[name] for name in columns}, copy=False)


def _cells(file: Path, header: Header, whole: bool) -> Iterator[Any]:
    """The named columns below the header, as Arrow tables of text."""
    csv, blank = require("pyarrow.csv", "cli"), header.separator + ' \t"'
    places = [str(place) for place in range(len(header.names))]
    named = {place: name for place, name in zip(places, header.names, strict=True) if name}
    options = (
        csv.ReadOptions(column_names=places, block_size=_BLOCK_BYTES, use_threads=False),
        csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(named, "string"),
            include_columns=[*named],
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    with require("pyarrow", "cli").OSFile(os.fspath(file)) as stream:
        if stream.seek(header.end) == stream.size():
            return
        try:
            for part in (
                [csv.read_csv(stream, *options)] if whole else csv.open_csv(stream, *options)
            ):
                yield part.rename_columns([*named.values()])
        except ValueError:
            check_lines(file, header)  # which names the line
            raise


def _tidy(part: Any) -> dict[str, Any]:
    """The columns, trimmed, with null for an empty cell, and no blank rows or repeated headers."""
    compute, columns = require("pyarrow.compute", "cli"), {}
    for name, cells in zip(part.column_names, part.columns, strict=True):
        if not compute.utf8_trim_whitespace(cells).equals(cells):
            unquoted = compute.replace_substring_regex(cells, '^ +"([^"]*)" *$', r"\1")
            cells = compute.utf8_trim_whitespace(unquoted)
            cells = compute.if_else(compute.equal(cells, ""), None, cells)
        columns[name] = cells
    blank, repeat = True, len(columns) > 1
    for name, cells in columns.items():
        blank = compute.and_(blank, cells.is_null())
        repeat = compute.and_(repeat, compute.equal(cells, name).fill_null(False))
        if not compute.any(idle := compute.or_(blank, repeat)).as_py():
            return columns
    return {name: cells.filter(compute.invert(idle)) for name, cells in columns.items()}
