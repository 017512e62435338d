"""Find a study's tables, and turn them into numbers."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn import datasets

from skprune._base.checks import listing
from skprune._base.typing import Array
from skprune.io.columns import Columns
from skprune.io.tables import read_table
from skprune.study._digest import digest
from skprune.study._features import read_feature

Data: TypeAlias = str | os.PathLike[str] | Mapping[str, pd.DataFrame] | None
Reader: TypeAlias = Callable[[], tuple[pd.DataFrame, str]]

_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq")
_LEAST_ROWS = 6
_MOST_CLASSES = 1000
# Keeps a column of identifiers from growing the table by the square of its rows.
_MOST_LEVELS = 100


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table as numbers. Nominal columns hold codes, and missing cells NaN."""

    name: str
    values: Array
    nominal: Array
    y: Array
    n_unlabelled: int
    fingerprint: str

    @classmethod
    def of(
        cls,
        name: str,
        table: pd.DataFrame,
        target: str,
        drop: Collection[str] = (),
        nominal: Collection[str] = (),
        alike: str | None = None,
    ) -> Dataset:
        whole = Columns(table.reset_index(drop=True), name)
        labelled = whole.table[whole.cells(target).notna()]
        features = labelled[whole.others([target, *(own for own in drop if own in whole)])]
        if len(labelled) < _LEAST_ROWS or features.empty:
            raise ValueError(
                f"There are {len(labelled)} labelled rows and {features.shape[1]} features. A "
                f"study needs at least {_LEAST_ROWS} rows and one feature."
            )
        rows = Columns(labelled, name)
        y = _class_indices(rows.spelled_once(target, alike))
        stated = {rows.cells(own).name for own in nominal if own in rows}
        read = [read_feature(whole, own, labelled.index, own in stated, alike) for own in features]
        values, kinds = np.column_stack([own for own, _ in read]), np.array([k for _, k in read])
        return cls(name, values, kinds, y, len(table) - len(labelled), digest(values, kinds, y))

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    def filled(self, train: Array) -> Array:
        """All rows as a matrix that any learner takes, using only what the rows `train` show.

        A nominal column becomes one indicator a value, missing included. A missing number becomes
        the median, beside a column that marks it.
        """
        columns = []
        for column, nominal in zip(self.values.T, self.nominal, strict=True):
            missing = np.isnan(column)
            if nominal:
                codes = np.where(missing, -1, column)
                levels, counts = np.unique(codes[train], return_counts=True)
                most = 1 if len(levels) == 2 else _MOST_LEVELS
                columns += [codes == own for own in levels[np.argsort(-counts, stable=True)[:most]]]
                continue
            known = column[train][~missing[train]].astype(np.float64)
            columns.append(np.where(missing, np.median(known) if len(known) else 0, column))
            if missing[train].any():
                columns.append(missing)
        return np.stack(columns, axis=1, dtype=np.float32)


def _class_indices(labels: pd.Series) -> Array:
    y, classes = pd.factorize(labels.astype(str), sort=True)
    fractional = types.is_float_dtype(labels) and (labels % 1 != 0).any()
    most = min(_MOST_CLASSES, len(y) // 2)
    if not 2 <= len(classes) <= (min(most, 20) if fractional else most):
        raise ValueError(
            f"The column {labels.name!r} holds {len(classes)} different values in {len(y)} rows "
            f"({listing(classes, 3)}). A study compares classifiers, so it needs from 2 to "
            f"{_MOST_CLASSES} class labels that repeat."
        )
    return y


def find_readers(
    data: Data,
    openml: Sequence[str | int],
    target: str | None,
    nominal: Sequence[str],
    decimal: str | None,
) -> dict[str, Reader]:
    """For each data set, a function that gives its table and the name of its label column."""
    label = "target" if target is None else target
    readers: dict[str, Reader] = {}
    if isinstance(data, Mapping):
        readers = {str(name): partial(_given, table, label) for name, table in data.items()}
    elif isinstance(data, str | os.PathLike):
        files = _tables_at(Path(data))
        stems = Counter(file.stem for file in files)
        for file in files:
            name = file.stem if stems[file.stem] == 1 else file.name
            readers[name] = partial(_read, file, label, nominal, decimal)
    elif data is not None:
        raise TypeError(
            f"data must be a folder, a file or a dict of data frames; got {type(data).__name__}."
        )
    for name in map(str, openml):
        readers[f"{name} (OpenML)" if name in readers else name] = partial(_fetch, name, target)
    if not readers:
        raise ValueError("There is nothing to study. Give a folder of tables, or OpenML names.")
    return readers


def _tables_at(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    visible = (file for file in path.iterdir() if not file.name.startswith("."))
    files = sorted(file for file in visible if file.suffix.lower() in _SUFFIXES)
    if not files:
        raise ValueError(f"{path} holds no table. Put {', '.join(_SUFFIXES)} files in it.")
    return files


def _given(table: pd.DataFrame, label: str) -> tuple[pd.DataFrame, str]:
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"A data set must be a pandas DataFrame; got {type(table).__name__}.")
    return table, label


def _read(
    file: Path, label: str, nominal: Sequence[str], decimal: str | None
) -> tuple[pd.DataFrame, str]:
    return read_table(file, text=[label, *nominal], decimal=decimal), label


def _fetch(wanted: str, target: str | None) -> tuple[pd.DataFrame, str]:
    """`wanted` is an id, a name, or a name and a version, as in "vehicle:1"."""
    name, _, version = wanted.partition(":")
    which = (
        {"data_id": int(name)}
        if wanted.isdecimal()
        else {"name": name, "version": int(version) if version else "active"}
    )
    bunch = datasets.fetch_openml(**which, target_column=target or "default-target", as_frame=True)
    if not isinstance(bunch.target, pd.Series):
        raise ValueError("OpenML gives this set no single label column. Name one as the target.")
    return pd.concat([bunch.data, bunch.target], axis=1), str(bunch.target.name)
