"""Find a text table's separator and header, and the line on which it goes wrong."""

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
    """`names` has an empty one for an unnamed column. It ends on `line`, before the byte `end`."""

    separator: str
    names: list[str]
    line: int
    end: int


def find_header(file: Path) -> Header:
    with file.open(encoding="utf-8", newline="") as stream:
        raw = list(islice(stream, _LINES_READ))
    lines = [line.removeprefix("\ufeff") for line in raw]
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
    return Header(separator, rows[line], line, len("".join(raw[:line]).encode()))


def check_lines(file: Path, header: Header) -> None:
    """Refuse the first line that has a stray quote, or not as many cells as the header."""
    limit, line = csv.field_size_limit(2**31 - 1), header.line
    try:
        with file.open(encoding="utf-8", newline="") as stream:
            body = islice(stream, header.line, None)
            reader = csv.reader(body, delimiter=header.separator, strict=True)
            for row in reader:
                if len(row) != len(header.names) and "".join(row).strip():
                    more = "more" if len(row) > len(header.names) else "fewer"
                    raise ValueError(
                        f"line {line + 1} has {more} cells than the header's {len(header.names)}: "
                        f"{header.separator.join(row)[:60]!r}. Mend or remove it."
                    )
                line = header.line + reader.line_num
    except csv.Error:
        raise ValueError(
            f"line {line + 1} has a quote that is not closed, or not doubled. Mend or remove it."
        ) from None
    finally:
        csv.field_size_limit(limit)


def _split(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The cells of each row that is not blank, by its last line. An unsplittable line ends it."""
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), {}
    with suppress(csv.Error):
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows[reader.line_num] = cells
    return rows


def _evenness(rows: dict[int, list[str]]) -> int:
    """How many rows are split into the same number of cells."""
    widths = Counter(len(row) for row in rows.values() if len(row) > 1)
    return max(widths.values(), default=0)
