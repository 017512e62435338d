"""Score a table, and write the scores, a few megabytes at a time."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from skprune._base.files import atomic_path
from skprune._base.optional import require
from skprune._base.typing import Array
from skprune._compile import compile
from skprune.cli._labelled import read_features
from skprune.cli._output import say
from skprune.codegen.compiled.predictor import CompiledModel
from skprune.codegen.compiled.rows import RefusedCellError
from skprune.io.columns import Columns, is_text
from skprune.io.features import Features, features_of
from skprune.io.labels import loose_name
from skprune.io.model_files import model_in
from skprune.models import Predictor

# What a spreadsheet would run, less a signed number or a lone sign, which it only shows.
_FORMULA, _HARMLESS = r"^[=+\-@\t\r]", r"^[+-][\d.,]*([eE][+-]?\d+)?$"


class Scorer:
    """The compiled model or, if it cannot be compiled, the model itself."""

    def __init__(self, loaded: Any, args: Namespace) -> None:
        self.model, self.args = model_in(loaded), args
        self.own, self.wanted = Predictor(self.model), features_of(self.model)
        self.compiled: CompiledModel | None = None
        try:
            self.compiled = compile(loaded)
        except (TypeError, ValueError) as error:
            say(args, f"The model's own library does the scoring, which is slower. {error}")
        else:
            self.wanted = _needed(self.wanted, self.compiled)

    def chunks(self) -> Iterator[Any]:
        """Arrow tables of the kept columns and the scores."""
        arrow, args = require("pyarrow", "cli"), self.args
        features = set(map(loose_name, self.wanted.names or ()))
        text = [name for name, known in self.wanted.categories.items() if is_text(known)]
        text += [name for name in args.keep if loose_name(name) not in features]
        for columns in Columns.chunks(args.table, text, args.decimal):
            kept = {name: arrow.array(columns.cells(name)) for name in args.keep}
            for name, cells in kept.items():  # A column's type must not depend on the chunk.
                if arrow.types.is_null(cells.type):
                    kept[name] = cells.cast("string")
                elif name not in text and arrow.types.is_integer(cells.type):
                    kept[name] = cells.cast("float64")
            scores = self._scores(columns)
            for name in kept.keys() & scores.keys():
                raise ValueError(f"--keep {name} has the name of a score's column. Rename it.")
            yield arrow.table(kept | scores)

    def _scores(self, columns: Columns) -> dict[str, Array]:
        besides, fast, own = [*self.args.drop, *self.args.keep], self.compiled, self.own
        if fast is None:
            X = read_features(self.model, columns, besides)
            return _named(own.predict(X), own.output(X) if own.has_probabilities else None, own)
        X = columns.features(self.wanted, besides)
        try:
            probabilities = fast.predict_proba(X) if hasattr(fast, "predict_proba") else None
            return _named(fast.predict(X), probabilities, own)
        except RefusedCellError as error:
            raise ValueError(
                f"In {columns.source}, row {columns.table.index[error.row] + 1:,} below the "
                f"header, {error.column} has {error.what}, and the model refuses that row. Mend or "
                "remove it."
            ) from None


def _needed(wanted: Features, fast: CompiledModel) -> Features:
    """Only the columns that the model depends on, and as numbers wherever it needs them."""
    used = {str(column.name): column for column in fast.used_columns}
    if wanted.names is None or not used or not set(used) <= set(wanted.names):
        return wanted
    words = {
        name: list(own.categories) if own.hashes is None else None
        for name, own in used.items()
        if own.categories is not None
    }
    known = words | {name: own for name, own in wanted.categories.items() if name in used}
    return replace(wanted, names=list(used), categories=known, as_category=False, numeric=True)


def _named(predicted: Array, probabilities: Array | None, own: Predictor) -> dict[str, Array]:
    """Several targets are told apart by their numbers, from 0."""
    scores = {"prediction": predicted}
    if predicted.ndim > 1:
        scores = {f"prediction_{place}": cells for place, cells in enumerate(predicted.T)}
    if probabilities is not None:
        labels = np.arange(probabilities.shape[1]) if own.classes is None else own.classes
        pairs = zip(labels.tolist(), probabilities.T, strict=True)
        scores |= {f"probability_{label}": cells for label, cells in pairs}
    return scores


def write_chunks(chunks: Iterator[Any], path: str) -> int:
    """Write Arrow tables as one file, whole or not at all, and count their rows."""
    first, n_rows = next(chunks), 0
    with atomic_path(path) as draft:
        is_parquet = path.lower().endswith(".parquet")
        if is_parquet:
            writer = require("pyarrow.parquet", "cli").ParquetWriter(draft, first.schema)
        else:
            csv, separator = require("pyarrow.csv", "cli"), "\t" if path.lower()[-3] == "t" else ","
            options = csv.WriteOptions(delimiter=separator)
            writer = csv.CSVWriter(str(draft), _inert(first[:0]).schema, write_options=options)
        with writer:
            for chunk in (own.cast(first.schema) for own in chain([first], chunks)):
                writer.write_table(chunk if is_parquet else _inert(chunk))
                n_rows += len(chunk)
    return n_rows


def _inert(table: Any) -> Any:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    arrow, compute = require("pyarrow", "cli"), require("pyarrow.compute", "cli")

    def inert(cells: Any) -> Any:
        if cells.type not in (arrow.string(), arrow.large_string()):
            return cells
        marked = compute.replace_substring_regex(cells, _FORMULA, r"'\0")
        return compute.if_else(compute.match_substring_regex(cells, _HARMLESS), cells, marked)

    names = inert(arrow.array(table.column_names)).to_pylist()
    return arrow.table(list(map(inert, table.columns)), names)
