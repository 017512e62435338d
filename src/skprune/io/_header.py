"""Find a text table's separator and header.

DuckDB's own sniffer is not used. Where most cells have decimal commas it splits on those, and it
takes all the rows above an overlong line for a title, and drops them.
"""

import csv
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high

# The comma is last, so that it loses a tie: it is the one that also occurs within numbers.
_SEPARATORS = "\t;|,"
_LINES_READ = 100


@dataclass(frozen=True)
class Header:
    """`names` has an empty one for an unnamed column. `line` counts rows from 1."""

    separator: str
    names: list[str]
    line: int


def find_header(file: Path) -> Header:
    with file.open(encoding="utf-8", newline="") as stream:
        lines = list(islice(stream, _LINES_READ))
    splits = {separator: _split(lines, separator) for separator in _SEPARATORS}
    separator = max(splits, key=lambda separator: _evenness(splits[separator]))
    rows = splits[separator]
    if not rows:
        raise ValueError("it is empty.")
    # A title reaches over few columns, even where a spreadsheet has padded it with empty cells.
    reach = {n: max(i for i, cell in enumerate(row, 1) if cell) for n, row in rows.items()}
    usual = median_high(reach.values())
    line = next(line for line in rows if 3 * reach[line] > 2 * usual)
    name, count = Counter(filter(None, rows[line])).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"line {line} has {name!r} {count} times, but should be a header that names each "
            "column once."
        )
    return Header(separator, rows[line], line)


def _split(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The cells of each row that is not blank, by line number. An unsplittable line ends it."""
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), {}
    with suppress(csv.Error):
        for line, row in enumerate(reader, 1):
            if any(cells := [cell.strip() for cell in row]):
                rows[line] = cells
    return rows


def _evenness(rows: dict[int, list[str]]) -> int:
    """How many rows are split into the same number of cells."""
    widths = Counter(len(row) for row in rows.values() if len(row) > 1)
    return max(widths.values(), default=0)
