"""Time a compiled model on this machine, in a few milliseconds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.compiled.predictor import CompiledModel
from skprune.codegen.compiled.rows import Reader
from skprune.codegen.compiled.slices import BLOCK
from skprune.trees.program import Program

_SINGLE_ROWS, _BATCH_ROWS, _REPEATS = 200, 4 * BLOCK, 5


class Timing(NamedTuple):
    one_row: float  #: Seconds for a call from Python with one row: a dict if there is text.
    batch: float  #: Seconds for each row of a batch. Turning text into codes is not counted.


def time_compiled(program: Program, X: Any = None) -> Timing:
    """Time the predictor for a float64 program, on raw rows or else on made-up ones."""
    # Made-up rows may hold what the model refuses.
    program = replace(
        program,
        columns=tuple(replace(own, refuses_gaps=False, allowed=None) for own in program.columns),
    )
    if X is None:
        rows = _made_up_rows(program)
    else:
        table = Reader(program, absent=0.0).table(X)
        rows = table.read(0, min(table.n_rows, _BATCH_ROWS))
    rows = np.resize(rows, (_BATCH_ROWS, program.n_features))
    on_codes = tuple(replace(column, categories=None) for column in program.columns)
    singly: list[Any] = list(rows[:_SINGLE_ROWS, None])
    batch = one_row = _method(replace(program, columns=on_codes))
    if program.feature_names and any(own.categories is not None for own in program.columns):
        one_row, singly = _method(program), [_as_dict(program, row[0]) for row in singly]
    return Timing(_least(one_row, singly), _least(batch, [rows]) / len(rows))


def _method(program: Program) -> Callable[[Any], Array]:
    fast = CompiledModel({"predict": program})
    return fast.predict_proba if program.gives_probabilities else fast.predict


def _least(method: Callable[[Any], Array], inputs: Sequence[Any]) -> float:
    """The quickest of a few rounds, which is the one that other work disturbed least."""
    seconds = []
    for _ in range(_REPEATS + 1):
        start = perf_counter()
        for X in inputs:
            method(X)
        seconds.append(perf_counter() - start)
    return min(seconds) / len(inputs)


def _as_dict(program: Program, row: Array) -> dict[Any, Any]:
    cells = {}
    for index in program.features:
        column, cell = program.columns[index], float(row[index])
        known = column.categories is not None and 0 <= cell < len(column.categories)
        cells[column.name] = (
            cell if column.categories is None else column.categories[int(cell)] if known else None
        )
    return cells


def _made_up_rows(program: Program) -> Array:
    """Each cell is one of its column's thresholds or codes."""
    rng, rows = np.random.default_rng(0), np.zeros((_SINGLE_ROWS, program.n_features))
    trees = [part.trees for part in program.parts]
    feature = np.concatenate([own.feature[own.left >= 0] for own in trees])
    threshold = np.concatenate([own.threshold[own.left >= 0] for own in trees])
    order = np.argsort(feature)
    bounds = np.searchsorted(feature[order], np.arange(program.n_features + 1))
    for index in program.features:
        words, own = program.columns[index].categories, order[bounds[index] : bounds[index + 1]]
        cells = threshold[own] if words is None else np.arange(len(words))
        rows[:, index] = rng.choice(cells, len(rows)) if len(cells) else 0
    return rows
