"""Read the caller's rows, in whatever form, as matrices of numbers and codes."""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from skprune._base.checks import listing
from skprune._base.typing import Array
from skprune.data.names import places_of
from skprune.trees.columns import Column
from skprune.trees.program import Program

#: Up to this many rows, reading a frame cell by cell is quicker than column by column.
_FEW_ROWS = 128
#: Up to this many, copying a numeric frame whole is quicker than asking pandas for each column.
_SOME_ROWS = 4096


class Table(NamedTuple):
    """Rows whose shape and names have been checked."""

    n_rows: int
    dtype: Any
    read: Callable[[int, int], Array]  #: The rows from a start up to an end, as a matrix.
    copies: bool = True


class Reader:
    """Only the columns that the program uses are read. The others hold anything.

    Parameters
    ----------
    program : Program
    absent : float or None
        What stands for a cell that a sparse matrix does not store. None if nothing does.
    """

    def __init__(self, program: Program, absent: float | None) -> None:
        self._columns, self._absent = program.columns, absent
        self._names, self._used = program.feature_names, program.features.astype(np.intp)
        self._own = [_OwnColumn(program.columns[index], index) for index in self._used.tolist()]
        self._texts = [(at, own) for at, own in enumerate(self._own) if own.codes is not None]
        self._used_names = [str(own.column.name) for own in self._own]
        self.has_text = bool(self._texts)
        is_used = np.isin(np.arange(len(self._columns)), self._used)
        self._pack: Any = struct.Struct("".join(np.where(is_used, "d", "8x"))).pack_into
        self._last: tuple[list[Any] | None, list[int]] = None, []

    @staticmethod
    def is_row(cells: Mapping[Any, Any]) -> bool:
        """Whether a dict is one row, and not a dict of columns. Its first value tells."""
        first = next(iter(cells.values()), None)
        return isinstance(first, str) or not hasattr(first, "__len__")

    def one_row(self, row: Mapping[Any, Any]) -> Array:
        """A row that is given by its columns' names."""
        if self._names is None:
            raise ValueError(
                "The model has no column names, so it cannot take a dict. Pass an array of shape "
                f"(1, {len(self._columns)})."
            )
        try:
            cells = [row[name] for name in self._used_names]
        except KeyError:
            values = list(row.values())
            cells = [values[place] for place in self._places(list(row))]
        return self._encoded(cells)

    def _encoded(self, cells: list[Any]) -> Array:
        """One row, from its cells in the used columns."""
        rows, numbers = np.empty((1, len(self._columns))), cells.copy()
        try:
            for at, own in self._texts:
                numbers[at] = own.codes[cells[at]]
            self._pack(rows, 0, *numbers)
        except (KeyError, TypeError, struct.error):
            rows[0, self._used] = [own.cell(x) for own, x in zip(self._own, cells, strict=True)]
        return rows

    def table(self, X: Any) -> Table:
        if isinstance(X, Mapping):
            if self.is_row(X):
                row = self.one_row(X)
                return Table(1, np.float64, lambda start, end: row)
            return self._pandas(pd.DataFrame(X))
        if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
            rows = X
            return Table(
                len(X), np.float64, lambda a, b: np.vstack([*map(self.one_row, rows[a:b])])
            )
        if isinstance(X, pd.DataFrame):
            return self._pandas(X)
        if isinstance(X, getattr(sys.modules.get("polars"), "DataFrame", ())):
            return self._polars(X)
        if hasattr(X, "column_names") and hasattr(X, "to_pandas"):
            return self._pandas(X.to_pandas())
        return self._sparse(X) if sparse.issparse(X) else self._array(X)

    def _array(self, X: Any) -> Table:
        if isinstance(X, list | tuple) and not X:
            X = np.empty((0, len(self._columns)))
        if np.ma.isMaskedArray(X):
            X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
        # NumPy would make text of all of a list's cells if any is text.
        rows = np.asarray(X, object if isinstance(X, list | tuple) else None)
        self._check_shape(rows.shape, X)
        if rows.dtype.kind in "biuf" and not self.has_text:
            dtype = np.float32 if rows.dtype == np.float32 else np.float64
            copies = rows.dtype != dtype
            return Table(len(rows), dtype, lambda a, b: rows[a:b].astype(dtype, copy=False), copies)
        if rows.dtype == object and 0 < len(rows) <= _FEW_ROWS:
            return self._by_cells(rows[:, self._used])
        return self._by_columns(len(rows), np.float64, [rows[:, index] for index in self._used])

    def _sparse(self, X: Any) -> Table:
        if self._absent is None:
            raise TypeError(
                "X is sparse, but the model was compiled for dense rows, and XGBoost tells the two "
                "apart. Compile it with sparse=True."
            )
        self._check_shape(X.shape, X)
        rows = X.tocsr()
        dtype = np.float32 if rows.dtype == np.float32 else np.float64

        def read(start: int, end: int) -> Array:
            part = rows[start:end].tocoo()
            cells = np.full(part.shape, self._absent, dtype)
            cells[part.row, part.col] = part.toarray()[part.row, part.col]
            return self._array(cells).read(0, end - start)

        return Table(X.shape[0], np.float64 if self.has_text else dtype, read)

    def _pandas(self, frame: pd.DataFrame) -> Table:
        places = self._places(frame.columns.tolist())
        kinds = frame.dtypes.to_numpy()
        dtype = _float_type(kinds[places])
        if not self.has_text and all(map(_is_plain, set(kinds))) and _float_type(kinds) == dtype:
            if len(kinds) == len(self._columns) and places == self._used.tolist():
                return Table(len(frame), dtype, lambda a, b: frame.iloc[a:b].to_numpy(dtype))
            if len(frame) <= _SOME_ROWS:
                rows = np.empty((len(frame), len(self._columns)), dtype, order="F")
                rows[:, self._used] = frame.to_numpy(dtype)[:, places]
                return self._array(rows)
        if dtype == np.float64 and 0 < len(frame) <= _FEW_ROWS:
            return self._by_cells(frame.to_numpy(object)[:, places])
        columns = [column for _, column in frame.iloc[:, places].items()]
        plain = [c.to_numpy() if isinstance(c.dtype, np.dtype) else c.array for c in columns]
        return self._by_columns(len(frame), dtype, plain)

    def _polars(self, frame: Any) -> Table:
        polars, places = sys.modules["polars"], self._places(frame.columns)
        columns = [frame.to_series(place) for place in places]
        numeric = [own for own in columns if own.dtype.is_numeric()]
        narrow = numeric and all(own.dtype == polars.Float32 for own in numeric)
        if not narrow and 0 < len(frame) <= _FEW_ROWS:
            return self._by_cells([[row[place] for place in places] for row in frame.rows()])
        return self._by_columns(len(frame), np.float32 if narrow else np.float64, columns)

    def _by_cells(self, rows: Any) -> Table:
        encoded = np.vstack([self._encoded(list(row)) for row in rows])
        return Table(len(rows), np.float64, lambda start, end: encoded[start:end])

    def _by_columns(self, n_rows: int, dtype: Any, columns: Sequence[Any]) -> Table:
        def read(start: int, end: int) -> Array:
            rows = np.empty((end - start, len(self._columns)), dtype, order="F")
            for own, cells in zip(self._own, columns, strict=True):
                rows[:, own.index] = own.cells(cells[start:end])
            return rows

        return Table(n_rows, dtype, read)

    def _check_shape(self, shape: tuple[int, ...], X: Any) -> None:
        width = len(self._columns)
        if not shape:
            raise TypeError(f"X must be an array, a data frame or a dict; got {type(X).__name__}.")
        if len(shape) != 2 or shape[1] != width:
            hint = " For one row, pass [row]." if shape == (width,) else ""
            raise ValueError(f"X has shape {shape}, but needs shape (rows, {width}).{hint}")

    def _places(self, labels: list[Any]) -> list[int]:
        """Where the used columns are among some labelled ones. Most calls repeat the last."""
        last = self._last
        if labels != last[0]:
            self._last = last = labels, self._found(labels)
        return last[1]

    def _found(self, labels: list[Any]) -> list[int]:
        unnamed = not any(isinstance(label, str) for label in labels)
        given = list(map(str, labels))
        if self._names is None or (unnamed and not set(self._used_names) <= set(given)):
            if len(labels) != len(self._columns):
                raise ValueError(f"X has {len(labels)} columns, but needs {len(self._columns)}.")
            return self._used.tolist()
        place = places_of(given)
        if missing := [name for name in self._used_names if name not in place]:
            close = get_close_matches(str(missing[0]), set(given) - set(self._names), n=1)
            hint = f" Is {close[0]!r} one of them?" if close else ""
            raise ValueError(f"X lacks the model's columns {listing(missing)}.{hint}")
        repeats = self._used_names if len(set(given)) < len(given) else []
        if twice := [name for name in repeats if given.count(given[place[name]]) > 1]:
            raise ValueError(f"X has several columns named {listing(twice)}. Keep one of each.")
        return [place[name] for name in self._used_names]

    def refusal(self, rows: Array, start: int) -> ValueError:
        """The error for the first cell that the model refuses, among rows that follow `start`."""
        wrong = np.column_stack([own.refused(rows[:, own.index]) for own in self._own])
        row, place = divmod(int(wrong.argmax()), len(self._own))
        own = self._own[place]
        cell = rows[row, own.index]
        what = "no value" if np.isnan(cell) else "a category that it was not trained on"
        return RefusedCellError(start + row, own.label, what)


class RefusedCellError(ValueError):
    """A cell on which the original model raises an error too."""

    def __init__(self, row: int, column: str, what: str) -> None:
        super().__init__(row, column, what)
        self.row, self.column, self.what = row, column, what

    def __str__(self) -> str:
        return (
            f"The model refuses row {self.row} of X, as {self.column} has {self.what}. Mend or "
            "remove that row."
        )


def _is_plain(kind: Any) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "biuf"


def _float_type(kinds: Array) -> Any:
    """The type that NumPy gives a frame's numeric columns together."""
    numeric = set(filter(_is_plain, (getattr(own, "numpy_dtype", own) for own in set(kinds))))
    return np.float32 if numeric and np.result_type(*numeric) == np.float32 else np.float64


class _OwnColumn:
    """Encodes one column's cells as `Column.encode` does, but checks them and is quick."""

    def __init__(self, column: Column, index: int) -> None:
        self.column, self.index = column, index
        self.label = f"the column {index if column.name is None else column.name!r}"
        words = column.categories
        self.codes: Any = None if words is None else {w: float(i) for i, w in enumerate(words)}
        self.is_hashed = words is not None and column.hashes is not None
        if self.is_hashed:  # Its words are learnt as they come.
            self.codes = {}

    def cell(self, cell: Any) -> float:
        if pd.isna(cell) is True:
            return np.nan
        if self.codes is None:
            try:
                return float(cell)
            except (TypeError, ValueError):
                raise ValueError(f"In X, {self.label} holds {cell!r}, but needs numbers.") from None
        if self.is_hashed:
            return self._hashed(cell)
        code = self.codes.get(str(cell))
        if code is None and not isinstance(cell, str) and not self._could_be_unseen(cell):
            raise ValueError(
                f"In X, {self.label} holds {cell!r}, but needs text, such as "
                f"{listing(list(self.codes), 3)}."
            )
        return len(self.codes) if code is None else code

    def _hashed(self, cell: Any) -> float:
        code = self.codes.get(cell) if isinstance(cell, str) else None
        if code is None:
            code = float(self.column.hashed_code(cell))
            if isinstance(cell, str) and code < np.size(self.column.hashes):  # type: ignore[arg-type]
                self.codes[cell] = code
        return code

    def _could_be_unseen(self, cell: Any) -> bool:
        """A number is a new category only if it is spelled like those that are known."""
        spelled = str(cell)
        whole = isinstance(cell, Number) and spelled.lstrip("-").isdigit()
        return whole and any(word.lstrip("-").isdigit() for word in self.codes)

    def cells(self, cells: Any) -> Array:
        """From an array of NumPy's or pandas', or a Polars series."""
        if hasattr(cells, "to_physical"):
            return self._polars(cells)
        if self.codes is None and cells.dtype.kind in "biuf":
            plain = isinstance(cells, np.ndarray)
            return cells if plain else cells.to_numpy(np.float64, na_value=np.nan)
        if cells.dtype.kind in "Mmc":
            raise ValueError(f"In X, {self.label} is of type {cells.dtype}. Convert it first.")
        if self.codes is None and cells.dtype == object:
            try:
                return cells.astype(np.float64)
            except (TypeError, ValueError):
                pass  # Each distinct cell is looked at below.
        which, distinct = pd.factorize(cells)
        return np.array([*map(self.cell, distinct.tolist()), np.nan]).take(which)

    def _polars(self, cells: Any) -> Array:
        polars = sys.modules["polars"]
        if self.codes is None and (cells.dtype.is_numeric() or cells.dtype == polars.Boolean):
            return cells.cast(polars.Float64).to_numpy()
        is_text = cells.dtype in (polars.String, polars.Categorical, polars.Enum)
        if self.codes is None or self.is_hashed or not is_text:
            return self.cells(np.fromiter(cells.to_list(), object, len(cells)))
        known = cells.cast(polars.String).cast(polars.Enum(list(self.codes)), strict=False)
        codes = known.to_physical().cast(polars.Float64).fill_null(len(self.codes)).to_numpy()
        return np.where(cells.is_null().to_numpy(), np.nan, codes) if cells.null_count() else codes

    def refused(self, cells: Array) -> Array:
        gaps, allowed = np.isnan(cells), self.column.allowed
        unseen = allowed is not None and ~gaps & ~np.isin(cells, allowed.astype(cells.dtype))
        return (gaps & self.column.refuses_gaps) | unseen
