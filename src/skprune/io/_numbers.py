"""Decide which columns of a text table hold numbers, and with which decimal mark."""

import re
from typing import Any

#: How R, Weka, SQL and spreadsheets spell a missing number.
MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "?")

_FIRST_ROWS = 50
_OTHER_MARK = {".": ",", ",": "."}
_MINUS, _THIN_SPACES = "\u2212", "\u00a0\u202f"


def decimal_marks(
    db: Any, names: dict[int, str], separator: str, decimal: str | None
) -> dict[int, str]:
    """The decimal mark of each of these columns of `cells` that holds only numbers, by place."""
    if decimal not in (None, *_OTHER_MARK):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}.")
    # Only a file with semicolons is likely to group digits with points.
    doubtful = ".," if separator == ";" else ","
    marked = " or ".join(f"contains(cell, '{mark}')" for mark in doubtful)
    verdicts = f"select place, {_fits('.', '$1')}, {_fits(',', '$2')}, min(cell) filter ({marked})"
    # The first rows rule out most marks, which spares matching them against the rest.
    n_places = db.execute("select coalesce(max(place) + 1, 0) from cells").fetchone()[0]
    possible = [[place in names for place in range(n_places)]] * 2
    for cells in f"(from cells limit {_FIRST_ROWS * n_places})", "cells":
        columns = db.execute(
            f"{verdicts} from {cells} group by place order by place", possible
        ).fetchall()
        possible = [[own[side] for own in columns] for side in (1, 2)]
    fitting, doubts = {}, []
    for place, point, comma, example in columns:
        if point or comma:
            fitting[place] = "." * point + "," * comma
            doubts += [(example, names[place])] if point and comma and example else []
    proven = {marks for marks in fitting.values() if len(marks) == 1}
    if decimal is None and len(proven) != 1 and doubts:
        raise ValueError(
            "{!r} in the column {!r} could be a fraction or a number of thousands. Give the "
            "decimal mark, with --decimal , or --decimal .".format(*doubts[0])
        )
    if decimal is not None:
        return {place: decimal for place, marks in fitting.items() if decimal in marks}
    usual = proven.pop() if len(proven) == 1 else "."
    return {place: marks if len(marks) == 1 else usual for place, marks in fitting.items()}


def as_double(mark: str) -> str:
    """The SQL that reads `cell` as a number."""
    # `translate` deletes the characters that it has no replacement for.
    found = f"{mark}{_MINUS}{_OTHER_MARK[mark]}{_THIN_SPACES}"
    respelled = f"try_cast(translate(cell, '{found}', '.-') as double)"
    plain = "try_cast(cell as double), " if mark == "." else ""
    return f"coalesce({plain}{respelled}, 'nan')"


def _fits(mark: str, possible: str) -> str:
    """The SQL for whether all cells are numbers with this decimal mark, or missing.

    `possible` names a list that is false for the places that need no look.
    """
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_THIN_SPACES}]\d{{3}})+"
    digits = rf"(\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+"
    number = rf"[{_MINUS}+-]?(({digits})([eE][+-]?\d+)?|[iI]nf(inity)?)"
    pattern = "|".join([number, *map(re.escape, MISSING)])
    matches = f"coalesce(regexp_full_match(cell, '{pattern}'), true)"
    return f"bool_and(case when {possible}[place + 1] then {matches} else false end)"
