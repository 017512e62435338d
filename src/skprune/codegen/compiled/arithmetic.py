"""The stages after the trees: a program's steps, on a grid of scores, and writing the output."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from skprune._base.jit import helper, int64
from skprune._base.typing import Array
from skprune.codegen.compiled.cells import rank
from skprune.codegen.compiled.simd import convert, full, load, shifted, store, view, where
from skprune.codegen.compiled.stages import (
    Constant,
    Grid,
    Memory,
    Pointer,
    Stage,
    indices,
    output_address,
    table,
    unpack,
    whole,
)
from skprune.trees.steps import LOG_GUARD, Step

#: The rows that are worked on at once. Those past a block's end are worked on too, and ignored.
LANES = 8


def new_scores(memory: Memory, width: int) -> Grid:
    return memory.grid(np.float64, whole(width, LANES), LANES)


class _Scores(NamedTuple):
    scores: Pointer
    stride: int
    width: int
    constants: Pointer
    n_constants: int
    in_float32: Any


def _on_scores(
    function: Any, scores: Grid, width: int, constants: Any = (), single: bool = False
) -> Stage:
    numbers = table(constants, np.float64)
    return Stage(function, _Scores(*scores, width, numbers, len(numbers), Constant(single)))


def fill(scores: Grid, values: Array) -> Stage:
    """Give each column one value."""
    return _on_scores(_fill, scores, len(values), values)


def divide(scores: Grid, divisor: int, offset: Array) -> Stage:
    """``score / divisor + offset``. A product would part the classes that a forest ties."""
    return _on_scores(_divide, scores, len(offset), np.append(offset, divisor))


def best(scores: Grid, width: int) -> Stage:
    """Put the number of the first highest score in the first column."""
    return _on_scores(_best, scores, width)


def run_steps(
    steps: Iterable[Step], scores: Grid, width: int, memory: Memory
) -> tuple[list[Stage], Grid]:
    """The stages for some steps, and the grid in which they leave their result."""
    stages = []
    for step in steps:
        name, constants = step.operation.removesuffix("32"), step.constants
        if name == "linear":
            source, scores = scores, new_scores(memory, len(constants[1]))
            taken, given = np.indices(constants[0].shape).reshape(2, -1)
            stages += [
                fill(scores, constants[1]),
                add(source, scores, taken, given, constants[0].ravel()),
            ]
        elif name == "interpolate":
            bounds = len(constants) + 1 + np.cumsum([0, *(own.size for own in constants)])
            knots = np.concatenate([bounds, *(own.ravel() for own in constants)])
            stages.append(_on_scores(_interpolate, scores, width, knots))
        else:
            stages += [best(scores, width)] if name == "vote" else []
            numbers, single = np.concatenate([[], *constants]), name != step.operation
            stages.append(_on_scores(_STEPS[name], scores, width, numbers, single))
        width = step.width_after(width)
    return stages, scores


class _Terms(NamedTuple):
    source: Pointer
    target: Pointer
    places: Pointer
    factors: Pointer
    n_terms: int


def add(source: Grid, target: Grid, taken: Array, given: Array, factors: Array) -> Stage:
    """Add each `taken` column of `source`, times its factor, to the `given` one of `target`."""
    places = indices(taken * source.stride, given * target.stride)
    return Stage(
        _add, _Terms(source.cells, target.cells, places, table(factors, np.float64), len(factors))
    )


class _Write(NamedTuple):
    scores: Pointer
    stride: int
    width: int
    few: Any  #: The width again, if it is small enough to compile for; otherwise 0.
    out: Pointer


def write(scores: Grid, width: int, dtype: Any) -> Stage:
    few = Constant(width if width <= 2 else 0)
    return Stage(_write, _Write(*scores, width, few, output_address(dtype)))


def _write(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    width = t.few if t.few else t.width
    for row in range(n_rows):
        column = 0
        while column < width:
            t.out[row * width + column] = t.scores[column * t.stride + row]
            column += 1


def _add(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for i in range(t.n_terms):
        source, target = shifted(t.source, t.places[2 * i]), shifted(t.target, t.places[2 * i + 1])
        for row in range(0, n_rows, LANES):
            term = convert(load(source, row, LANES), np.float64) * t.factors[i]
            store(target, row, load(target, row, LANES) + term)


@helper
def _rounded(x: Any, in_float32: int) -> Any:
    return convert(convert(x, np.float32), np.float64) if in_float32 else x


_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
#: ln 2 in two parts. The first has so few bits that its multiples are exact.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
#: Adding this rounds to a whole number k, and leaves the exponent of 2**k in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023


@helper
def _exponential(x: Any) -> Any:
    """``2**k * exp(r)`` for a small r, to about one part in 1e16."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    series = full(0.0, LANES)
    for coefficient in _TAYLOR:
        series = series * r + coefficient
    scaled = series * view(view(rounded, np.uint64) << 52, np.float64)
    return where(x > 709.4, np.inf, where(x < -708.0, 0.0, scaled))


def _fill(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for column in range(t.width):
        for at in range(column * t.stride, column * t.stride + n_rows, LANES):
            store(t.scores, at, full(t.constants[column], LANES))


def _divide(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    divisor = t.constants[t.width]
    for column in range(t.width):
        for at in range(column * t.stride, column * t.stride + n_rows, LANES):
            x = load(t.scores, at, LANES)
            store(t.scores, at, (x if divisor == 1 else x / divisor) + t.constants[column])


def _affine(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for column in range(t.width):
        scale, shift = t.constants[column], t.constants[t.width + column]
        for at in range(column * t.stride, column * t.stride + n_rows, LANES):
            store(t.scores, at, load(t.scores, at, LANES) * scale + shift)


def _complement(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for row in range(0, n_rows, LANES):
        x = load(t.scores, row, LANES)
        store(t.scores, t.stride + row, x)
        store(t.scores, row, 1.0 - x)


def _exp(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for column in range(t.width):
        for at in range(column * t.stride, column * t.stride + n_rows, LANES):
            store(t.scores, at, _exponential(load(t.scores, at, LANES)))


def _logistic(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for column in range(t.width):
        for at in range(column * t.stride, column * t.stride + n_rows, LANES):
            x = 0.0 - load(t.scores, at, LANES)
            odds = _exponential(where(x > 88.0, 88.0, x) if t.in_float32 else x)
            total = _rounded(1.0 + _rounded(odds, t.in_float32), t.in_float32)
            store(t.scores, at, _rounded(1.0 / total, t.in_float32))


def _softmax(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for row in range(0, n_rows, LANES):
        most, total = full(-np.inf, LANES), full(0.0, LANES)
        for column in range(t.width):
            x = load(t.scores, column * t.stride + row, LANES)
            most = where(x > most, x, most)
        for column in range(t.width):
            x = _rounded(load(t.scores, column * t.stride + row, LANES) - most, t.in_float32)
            odds = _rounded(_exponential(x), t.in_float32)
            store(t.scores, column * t.stride + row, odds)
            total = total + odds
        share = 1.0 / _rounded(total, t.in_float32)
        for column in range(t.width):
            x = load(t.scores, column * t.stride + row, LANES) * share
            store(t.scores, column * t.stride + row, _rounded(x, t.in_float32))


def _normalise(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for row in range(0, n_rows, LANES):
        total = full(0.0, LANES)
        for column in range(t.width):
            total = total + load(t.scores, column * t.stride + row, LANES)
        for column in range(t.width):
            x = load(t.scores, column * t.stride + row, LANES)
            store(t.scores, column * t.stride + row, where(total == 0.0, 1 / t.width, x / total))


def _polynomial(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for column in range(t.width):
        for at in range(column * t.stride, column * t.stride + n_rows, LANES):
            x, total = load(t.scores, at, LANES), full(0.0, LANES)
            for power in range(t.n_constants):
                total = total * x + t.constants[power]
            store(t.scores, at, total)


def _best(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for row in range(0, n_rows, LANES):
        most, chosen = load(t.scores, row, LANES), full(0.0, LANES)
        for column in range(1, t.width):
            x = load(t.scores, column * t.stride + row, LANES)
            most, chosen = where(x > most, x, most), where(x > most, column, chosen)
        store(t.scores, row, chosen)


def _vote(packed: Any, memory: Any, n_rows: int) -> None:
    """Follows `_best`."""
    t = unpack(packed, memory)
    for row in range(0, n_rows, LANES):
        chosen = load(t.scores, row, LANES)
        for column in range(t.width):
            store(t.scores, column * t.stride + row, where(chosen == column, full(1.0, LANES), 0.0))


def _log(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for column in range(t.width):
        for at in range(column * t.stride, column * t.stride + n_rows):
            t.scores[at] = math.log(max(t.scores[at], 0.0) + LOG_GUARD)


def _interpolate(packed: Any, memory: Any, n_rows: int) -> None:
    """The constants start with the bounds of each column's own: its knots, then their values."""
    t = unpack(packed, memory)
    for column in range(t.width):
        start = int(t.constants[column])
        n_knots = (int(t.constants[column + 1]) - start) >> 1
        knots, values = shifted(t.constants, start), shifted(t.constants, start + n_knots)
        for at in range(column * t.stride, column * t.stride + n_rows):
            x = t.scores[at]
            i = rank(knots, int64(0), n_knots, x)
            if i == 0 or i == n_knots or knots[i] == x:
                t.scores[at] = values[min(i, n_knots - 1)]
            else:
                slope = (values[i] - values[i - 1]) / (knots[i] - knots[i - 1])
                t.scores[at] = slope * (x - knots[i - 1]) + values[i - 1]


_STEPS = {
    "affine": _affine,
    "complement": _complement,
    "exp": _exp,
    "log": _log,
    "logistic": _logistic,
    "normalise": _normalise,
    "polynomial": _polynomial,
    "softmax": _softmax,
    "vote": _vote,
}
