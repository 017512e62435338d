"""Take labels, numbers and a model's features out of a table."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skprune._base.checks import check_amounts, listing
from skprune._base.typing import Array
from skprune.io._numbers import ERROR_CELL, MISSING, NUMBER
from skprune.io.labels import loose_name, respellings, spellings, value_of
from skprune.io.tables import read_chunks, read_table

if TYPE_CHECKING:
    from skprune.io.features import Features


@dataclass(frozen=True, eq=False)
class Columns:
    """A table, and the name of its file for messages."""

    table: pd.DataFrame
    source: str

    @classmethod
    def read(
        cls, path: str | os.PathLike[str], text: Collection[str] = (), decimal: str | None = None
    ) -> Columns:
        return cls(read_table(path, text=text, decimal=decimal), os.fspath(path))

    @classmethod
    def chunks(
        cls, path: str | os.PathLike[str], text: Collection[str] = (), decimal: str | None = None
    ) -> Iterator[Columns]:
        """A part at a time, for a table of any length."""
        for table in read_chunks(path, text=text, decimal=decimal):
            yield cls(table, os.fspath(path))

    def __contains__(self, name: str) -> bool:
        return name in self.table.columns or len(self._alike.get(loose_name(name), [])) == 1

    def cells(self, name: str) -> pd.Series:
        return self.table[self._own_name(name)]

    def words(self, name: str, gaps: Collection[str] = ()) -> pd.Series:
        """A column of labels or categories, in which a spreadsheet's error is none."""
        cells = self.cells(name)
        errors = matching(cells, ERROR_CELL) & ~cells.isin(gaps)
        self.refuse(name, errors, "which is a spreadsheet's error. Mend or empty that cell.")
        return cells

    def spelled_once(self, name: str, alike: str | None, gaps: Collection[str] = ()) -> pd.Series:
        """A column of labels or categories, with one spelling for each."""
        cells = self.words(name, gaps).astype(object)
        usual, doubt = respellings(cells, alike)
        if doubt is not None:
            self.refuse(
                name,
                cells == doubt[0],
                f"and other rows hold {doubt[1]!r}. Say whether they are the same, with --alike "
                "merge or --alike keep.",
            )
        return cells.replace(usual) if usual else self.cells(name)

    def refuse(self, name: str, wrong: pd.Series, reason: str) -> None:
        """Point at the first of the `wrong` cells, if there is one."""
        if wrong.any():
            raise ValueError(f"{self._holds(name, wrong)}, {reason}")

    def others(self, names: Collection[str]) -> list[str]:
        """The columns besides `names`, all of which must be there."""
        taken = set(map(self._own_name, names))
        return [name for name in self.table.columns if name not in taken]

    def filled(self, name: str) -> pd.Series:
        """A column that must have a value in every row."""
        cells = self.words(name)
        if cells.isna().any():
            raise ValueError(
                f"{self._place(name, cells.isna())} has no value ({cells.isna().sum():,} in all). "
                "Fill or remove those rows."
            )
        return cells

    def numbers(self, name: str, gaps: bool = False) -> pd.Series:
        """A column of numbers, or of true and false."""
        cells = self.cells(name) if gaps else self.filled(name)
        if cells.dtype.kind in "biuf" and (gaps or np.isfinite(cells).all()):
            return cells
        numbers = as_numbers(cells)
        wrong = numbers.isna() & cells.notna() & ~(cells.isin(MISSING) & gaps)
        self.refuse(name, wrong & ~matching(cells, NUMBER), "but needs a number.")
        # The reader has taken every column that spells its numbers in one way.
        wrong |= matching(cells, ".*,.*")
        self.refuse(name, wrong, "but needs a plain number, spelled like the others in its column.")
        return numbers

    def weights(self, name: str | None) -> Array | None:
        """A column of sample weights, if one is named."""
        if name is None:
            return None
        return check_amounts(f"The column {name!r}", self.numbers(name), len(self.table), "row")

    def labels(self, name: str, classes: Array) -> Array:
        """A column as the members of `classes` that it spells."""
        cells = self.filled(name)
        place = {label: index for index, label in enumerate(classes.tolist())}
        matched = spellings(cells, place)
        unknown = ~cells.isin(list(matched))
        if unknown.any():
            raise ValueError(
                f"{self._place(name, unknown)} holds the label {cells[unknown].tolist()[0]!r}, "
                f"which the model does not know. It knows {listing(classes)}."
            )
        return classes[cells.map({c: place[label] for c, label in matched.items()}).to_numpy(int)]

    def features(self, wanted: Features, besides: Collection[str]) -> Any:
        """The rows as a model takes them: by name or, if it has none, in the table's order."""
        spare = self.others(besides)
        if wanted.names is not None:
            self._refuse_missing(wanted.names)
            return pd.DataFrame({name: self._feature(name, wanted) for name in wanted.names})
        if len(spare) != (wanted.count or 1):
            raise ValueError(
                f"The model has no column names, so it takes its {wanted.count or 1} features in "
                f"order, but {self.source} has {len(spare)} ({listing(spare, 4)}). Name any "
                "extra ones with --drop."
            )
        if all(re.fullmatch(NUMBER, name) for name in spare) and not _counts_up(spare):
            raise ValueError(
                f"{self.source} starts with numbers ({listing(spare, 3)}), and not with a header. "
                "Add a line that names the columns."
            )
        if wanted.count is None:
            return self.cells(spare[0]).fillna("").astype(str).tolist()
        return pd.DataFrame({name: self._feature(name, wanted) for name in spare}).to_numpy(
            np.float64 if wanted.numeric else None
        )

    def odd_cells(self, names: Collection[str], wanted: Features) -> Iterator[tuple[int, str, str]]:
        """The row, text and description of the first cell of each kind that some models refuse."""
        own = {name: self.cells(name) for name in names}
        texts = [name for name in names if own[name].dtype.kind == "O"]
        odd = {
            name: own[name].notna() & ~own[name].isin(MISSING) & ~matching(own[name], NUMBER)
            for name in texts
            if name not in wanted.categories
        }
        for name, known in ((n, k) for n, k in wanted.categories.items() if k is not None):
            odd[name] = own[name].notna() & ~own[name].isin([*spellings(own[name], known)])
        for name, wrong in ((name, wrong) for name, wrong in odd.items() if wrong.any()):
            yield int(wrong.argmax()), str(own[name][wrong].iloc[0]), self._holds(name, wrong)
        floats = [name for name in names if own[name].dtype.kind == "f"]
        # Infinity comes first: a model that takes gaps may refuse it, in a row that has both.
        for name in islice((name for name in floats if _is_huge(own[name]).any()), 1):
            wrong = _is_huge(own[name])
            yield int(wrong.argmax()), "", f"{self._place(name, wrong)} is infinite or huge"
        words = [name for name in names if name in wanted.categories or name in texts]
        for name in [*words, *islice((name for name in floats if own[name].hasnans), 1)]:
            if (wrong := own[name].isna() | own[name].isin(MISSING)).any():
                yield int(wrong.argmax()), "", f"{self._place(name, wrong)} has no value"

    def _feature(self, name: str, wanted: Features) -> pd.Series:
        cells = self.cells(name)
        if name not in wanted.categories:
            truths = cells.dtype.kind == "O" and _are_truths(cells)
            return self.numbers(name, gaps=True) if wanted.numeric or truths else cells
        known = wanted.categories[name]
        if known is None:
            return cells.astype(object).fillna("").astype(str)
        matched = spellings(cells, known)
        self.words(name, gaps=[*MISSING, *matched])
        matched |= wanted.completions(name, set(cells.dropna()) - set(matched))
        # A later part of a long table may well hold only new categories.
        if not matched and cells.notna().any() and pd.notna(known).any() and cells.index[0] == 0:
            raise ValueError(
                f"The column {name!r} of {self.source} holds {listing(cells.dropna().unique(), 3)}"
                f", and none of the model's categories ({listing(known, 3)})."
            )
        # An encoder tells None from NaN.
        gap = None if None in known else np.nan
        codes, found = pd.factorize(cells)
        values = [matched.get(cell, gap if cell in MISSING else cell) for cell in found.tolist()]
        column = pd.Series(np.array([*values, gap], object)[codes], cells.index, dtype=object)
        if wanted.as_category:
            return column.where(column.isin(known)).astype(pd.CategoricalDtype(known))
        return column if is_text(known) else column.infer_objects()

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self.table.columns:
            alike.setdefault(loose_name(name), []).append(name)
        return alike

    def _own_name(self, name: str) -> str:
        if name in self.table.columns:
            return name
        if len(alike := self._alike.get(loose_name(name), [])) == 1:
            return alike[0]
        close = get_close_matches(str(name), list(map(str, self.table.columns)), n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        one = " Is it separated by commas, semicolons or tabs?" if self.table.shape[1] == 1 else ""
        raise ValueError(
            f"{self.source} has no column {name!r}.{hint} Its header has "
            f"{listing(self.table.columns)}.{one}"
        )

    def _refuse_missing(self, names: Sequence[str]) -> None:
        # Two features that differ only in case must not both be taken from one column.
        wanted = Counter(map(loose_name, names))
        missing = [
            name
            for name in names
            if name not in self.table
            and not wanted[loose_name(name)] == len(self._alike.get(loose_name(name), [])) == 1
        ]
        if missing:
            raise ValueError(
                f"{self.source} lacks {len(missing)} of the model's {len(names)} columns: "
                f"{listing(missing)}. Its header has {listing(self.table.columns)}."
            )

    def _holds(self, name: str, wrong: pd.Series) -> str:
        return f"{self._place(name, wrong)} holds {self.cells(name)[wrong].tolist()[0]!r}"

    def _place(self, name: str, wrong: pd.Series) -> str:
        row = self.table.index[wrong.to_numpy().argmax()] + 1
        return f"In {self.source}, row {row:,} below the header, the column {name!r}"


def is_text(categories: Sequence[Any] | None) -> bool:
    return categories is None or any(isinstance(value, str) for value in categories)


def matching(cells: pd.Series, pattern: str) -> pd.Series:
    """Which cells are text that the pattern matches whole."""
    found = [] if cells.dtype.kind != "O" else cells.dropna().unique().tolist()
    match = re.compile(pattern).fullmatch
    return cells.isin([cell for cell in found if isinstance(cell, str) and match(cell)])


def as_numbers(cells: pd.Series) -> pd.Series:
    """The finite numbers among some cells, with NaN for the rest."""
    if cells.dtype.kind in "biuf":
        return cells.astype(float).replace([np.inf, -np.inf], np.nan)
    values = {cell: value_of(cell) for cell in cells.dropna().unique()}
    numbers = {cell: float(value) for cell, value in values.items() if value is not None}
    return cells.astype(object).map(numbers).astype(float)


def _counts_up(names: list[str]) -> bool:
    return any(names == [str(start + i) for i in range(len(names))] for start in (0, 1))


def _is_huge(numbers: Any) -> Any:
    return np.abs(numbers) > np.finfo(np.float32).max


def _are_truths(cells: pd.Series) -> bool:
    return all(str(cell).lower() in ("true", "false") for cell in cells.dropna().unique())
