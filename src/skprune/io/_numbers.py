"""Decide which columns of a text table hold numbers, and with which decimal mark."""

import re
from typing import Any

#: How R, Weka, SQL and spreadsheets spell a missing number.
MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "?")

_OTHER_MARK = {".": ",", ",": "."}
_MINUS, _THIN_SPACES = "\u2212", "\u00a0\u202f"


def number_readings(
    db: Any, names: dict[str, str], separator: str, decimal: str | None
) -> dict[str, str]:
    """For each column of `cells` that holds only numbers, the SQL that converts it."""
    if decimal not in (None, *_OTHER_MARK):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}.")
    fits = {mark: _fitting(db, list(names), mark) for mark in _OTHER_MARK}
    mark = decimal or _decimal_mark(db, names, fits, separator)
    other = _OTHER_MARK[mark]
    readings = {cell: _reading(cell, other) for cell in fits[other] if decimal is None}
    return readings | {cell: _reading(cell, mark) for cell in fits[mark]}


def _decimal_mark(db: Any, names: dict[str, str], fits: dict[str, set[str]], separator: str) -> str:
    """The mark that settles the columns which could be read both ways, such as 1,234."""
    proven = [mark for mark, other in _OTHER_MARK.items() if fits[mark] - fits[other]]
    if len(proven) == 1:
        return proven[0]
    # Only a file with semicolons is likely to group digits with points.
    doubtful = "[.,]" if separator == ";" else ","
    both = [cell for cell in names if cell in fits["."] & fits[","]]
    examples = _each(db, both, f"first(@) filter (regexp_matches(@, '{doubtful}'))")
    for cell, example in examples.items():
        if example is not None:
            raise ValueError(
                f"{example!r} in the column {names[cell]!r} could be a fraction or a number of "
                "thousands. Give the decimal mark, with --decimal , or --decimal ."
            )
    return "."


def _fitting(db: Any, cells: list[str], mark: str) -> set[str]:
    """The columns whose cells are all numbers, or missing, when `mark` is the decimal mark."""
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_THIN_SPACES}]\d{{3}})+"
    digits = rf"(\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+"
    number = rf"[{_MINUS}+-]?(({digits})([eE][+-]?\d+)?|[iI]nf(inity)?)"
    pattern = "|".join([number, *map(re.escape, MISSING)])
    fit = _each(db, cells, f"coalesce(bool_and(regexp_full_match(@, '{pattern}')), true)")
    return {cell for cell in cells if fit[cell]}


def _reading(cell: str, mark: str) -> str:
    # `translate` deletes the characters that it has no replacement for.
    found = f"{mark}{_MINUS}{_OTHER_MARK[mark]}{_THIN_SPACES}"
    plain = f"translate({cell}, '{found}', '.-')"
    if mark == ".":
        return f"coalesce(try_cast({cell} as double), try_cast({plain} as double))"
    return f"try_cast({plain} as double)"


def _each(db: Any, cells: list[str], aggregate: str) -> dict[str, Any]:
    """An aggregate of each column, which stands in it as @."""
    if not cells:
        return {}
    wanted = ", ".join(aggregate.replace("@", cell) for cell in cells)
    return dict(zip(cells, db.execute(f"select {wanted} from cells").fetchone(), strict=True))
