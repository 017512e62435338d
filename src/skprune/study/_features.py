"""Tell a column of numbers or dates from one of categories, where no model can say which it is."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from skprune._base.typing import Array
from skprune.io._numbers import MISSING, NUMBER
from skprune.io.columns import Columns, matching

# Categories such as 2, 3, 4 and 5more are few, and no word among them is rare.
_FEW_CATEGORIES, _RARE = 20, 0.05
_MEASURE = r"[^\w]{0,3}\d.*"
_DATE = r"(\w+,? )?(\d{1,4}|[A-Za-z]{3,9})[-/. ]+(\d{1,2}|[A-Za-z]{3,9})[-/., ]+\d{1,4}([T ].*)?"
_REMEDY = "Mend the cells, or name the column with --nominal or --drop."


def read_feature(
    rows: Columns, name: str, kept: pd.Index, nominal: bool, alike: str | None
) -> tuple[Array, bool]:
    """The `kept` rows of a column as float32, and whether it is nominal. Then it holds codes."""
    column = rows.cells(name).infer_objects()
    if column.dtype.kind == "O" and not (nominal or isinstance(column.dtype, pd.CategoricalDtype)):
        column = _as_quantities(rows, name)
    if nominal or column.dtype.kind == "O":
        column = rows.spelled_once(name, alike, gaps=MISSING)[kept]
        codes = pd.factorize(column.astype(str), sort=True)[0]
        return np.where(column.isna(), np.nan, codes).astype(np.float32), True
    column = column[kept]
    if types.is_datetime64_any_dtype(column):
        column = column - column.min()
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    with np.errstate(over="ignore"):
        numbers = column.to_numpy(np.float32, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan), False


def _as_quantities(rows: Columns, name: str) -> pd.Series:
    """Dates as dates, and categories as they are. Numbers that are still text are refused."""
    cells = rows.words(name, gaps=MISSING)
    text = cells[cells.notna() & ~cells.isin(MISSING)].astype(str)
    numbers, dates = matching(text, NUMBER), matching(text, _DATE)

    def refuse(wrong: pd.Series, reason: str) -> None:
        rows.refuse(name, wrong.reindex(cells.index, fill_value=False), f"{reason} {_REMEDY}")

    if dates.mean() > 0.5 and not numbers.any():
        readings = _as_dates(text[dates])
        if readings or text.nunique() > _FEW_CATEGORIES:
            refuse(~dates, "among dates.")
            refuse(dates & (not readings), "but dates need one spelling, such as 2024-12-31.")
            refuse(readings[0] != readings[-1], "which could start with the day or the month.")
            return readings[0].reindex(cells.index)
    if numbers.any() and ((~numbers).mean() < _RARE or text[numbers].nunique() > _FEW_CATEGORIES):
        refuse(~numbers, "among numbers.")
        # A typed table may keep codes as text, but codes have no fractions or signs.
        plain = matching(text, r"-?\d+")
        refuse(~plain & ~matching(text, r"-?\d+\.\d+"), "which is not spelled like its neighbours.")
        return cells if plain.all() else text.astype(float).reindex(cells.index)
    measures = matching(text, _MEASURE)
    if measures.mean() > 0.5 and text[measures].nunique() > _FEW_CATEGORIES:
        refuse(measures, "which looks like a quantity, but is no plain number.")
    return cells


def _as_dates(text: pd.Series) -> list[pd.Series]:
    """Each reading that suits all the cells."""
    with warnings.catch_warnings(action="ignore"):
        layouts = {guess_datetime_format(text.iloc[0], first) for first in (False, True)}
    if text.iloc[0][:4].isdecimal():  # a year is never followed by the day
        text, layouts = text.str.replace(r"^(\d+)[/.](\d+)[/.]", r"\1-\2-", regex=True), {"ISO8601"}
    readings = []
    for layout in sorted(filter(None, layouts)):
        with suppress(ValueError):
            readings.append(pd.to_datetime(text, format=layout, utc=True))
    return readings
