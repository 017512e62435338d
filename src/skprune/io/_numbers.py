"""Read a text table's columns as numbers, with the decimal mark that its cells show."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skprune._base.optional import require
from skprune._base.typing import Array

#: How R, Weka, SQL and spreadsheets spell a missing number.
MISSING = tuple(
    dict.fromkeys(
        spell(gap)
        for gap in ("NA", "N/A", "#N/A", "NaN", "NULL", "None", "<NA>", "?")
        for spell in (str, str.lower, str.upper, str.capitalize)
    )
)
#: What a spreadsheet leaves where a formula failed, in any language, or a column was too narrow.
ERROR_CELL = r"#[A-ZÀ-Ý¡¿][A-ZÀ-Ý0-9/_]+[!?]|#N/A|#{3,}|Err:\d{3}"

_FIRST_ROWS = 20
_OTHER_MARK = {".": ",", ",": "."}
_GROUPING = " '\u2019\u00a0\u202f"
_MINUS, _CURRENCY = "-\u2212", "[$€£¥]"


def number_pattern(mark: str) -> str:
    """A number with this decimal mark, as it is typed, or as a spreadsheet shows money."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_GROUPING}]\d{{3}})+"
    digits = rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    money = f"(?:{_CURRENCY}[{_GROUPING}]?)?{digits}(?:[{_GROUPING}]?{_CURRENCY})?"
    return rf"{_CURRENCY}?(?:[{_MINUS}+]?{money}|\({money}\))|{money}-|[+-]?(?i:inf(?:inity)?)"


#: A cell that is a number with either mark.
NUMBER = "|".join(map(number_pattern, _OTHER_MARK))
_SPELLED = {
    mark: re.compile("|".join([number_pattern(mark), *map(re.escape, MISSING)]))
    for mark in _OTHER_MARK
}


@dataclass
class NumberReader:
    """Keeps the marks that earlier parts of a file have `proven`."""

    separator: str
    decimal: str | None
    proven: set[str] = field(default_factory=set)

    def read(self, columns: Mapping[str, Any]) -> dict[str, Array]:
        """Those of these Arrow columns of text that hold only numbers and gaps."""
        readings = {name: self._readings(cells) for name, cells in columns.items()}
        self.proven.update(mark for own in readings.values() if len(own) == 1 for mark in own)
        usual = min(self.proven) if len(self.proven) == 1 else None
        numbers = {}
        for name, own in readings.items():
            if len(own) == 2 and usual is None:
                self._refuse_doubt(name, columns[name], own)
            if own:
                values = own.get(usual or ".", next(iter(own.values())))
                whole = (np.abs(values) < 2**53).all() and (values == values.round()).all()
                numbers[name] = values.astype(np.int64) if whole else values
        return numbers

    def _readings(self, cells: Any) -> dict[str, Array]:
        """The column's values under each mark that suits all its cells."""
        readings, first = {}, [cell for cell in cells[:_FIRST_ROWS].to_pylist() if cell]
        for mark in self.decimal or _OTHER_MARK:
            # The first rows rule out most marks, which spares trying them on the rest.
            fits = all(map(_SPELLED[mark].fullmatch, first))
            if fits and (values := _values(cells, mark)) is not None:
                readings[mark] = values
        return readings

    def _refuse_doubt(self, name: str, cells: Any, readings: dict[str, Array]) -> None:
        for row in np.flatnonzero(np.abs(readings["."] - readings[","]) > 0)[:1]:
            # Only a file with semicolons is likely to group digits with points.
            if "," in (cell := cells[row].as_py()) or self.separator == ";":
                raise ValueError(
                    f"{cell!r} in the column {name!r} could be a fraction or a number of "
                    "thousands. Give the decimal mark, with --decimal , or --decimal ."
                )


def _values(cells: Any, mark: str) -> Array | None:
    compute = require("pyarrow.compute", "cli")
    if mark == "." or not compute.any(compute.match_substring(cells, ".")).as_py():
        with suppress(ValueError):
            plain = cells if mark == "." else compute.replace_substring(cells, ",", ".")
            return plain.cast("float64").to_numpy(zero_copy_only=False)
    gaps = compute.is_in(cells, require("pyarrow", "cli").array(MISSING))
    cells = compute.if_else(gaps, None, cells)
    if not compute.all(_has(cells, f"^(?:{number_pattern(mark)})$"), min_count=0).as_py():
        return None
    # Beside a plain minus sign, (3) or 3- means something else. Two currencies are two units.
    signs = rf"^{_CURRENCY}?[{_MINUS}]", r"\(|-$"
    units = compute.extract_regex(cells, f"(?P<unit>{_CURRENCY})").drop_null().flatten()[0]
    if all(compute.any(_has(cells, sign)).as_py() for sign in signs) or len(units.unique()) > 1:
        return None
    negative = _has(cells, "|".join(signs))
    noise = rf"^{_CURRENCY}?[{_MINUS}+]|-$|[(){_OTHER_MARK[mark]}{_GROUPING}]|{_CURRENCY}"
    plain = compute.replace_substring(compute.replace_substring_regex(cells, noise, ""), mark, ".")
    sizes = plain.cast("float64")
    return compute.if_else(negative, compute.negate(sizes), sizes).to_numpy(zero_copy_only=False)


def _has(cells: Any, pattern: str) -> Any:
    return require("pyarrow.compute", "cli").match_substring_regex(cells, pattern)
