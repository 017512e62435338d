"""What a tree needs to know of one column: a step function of it, here called a ladder.

A feature starts as the ladder of its own thresholds. Each pipeline step turns a ladder on its
output into one on its input, until all are on the raw columns and the steps are gone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from skprune._base.typing import Array

#: A tree's ladder has this value where the tree sees NaN.
GAP = -1
#: The values of a domain, which is a ladder that says what a model takes in a column.
REFUSED, TAKEN, TAKEN_AS_CATEGORY, DROPPED = range(4)
ABOVE_IN_FLOAT32 = 2
# LightGBM takes anything this close to zero for zero.
_NEARLY_ZERO = float(np.float32(1e-35))


@dataclass(frozen=True, eq=False)
class Ranges:
    """A ladder on numbers. Its `edges` and `values` are as those of `Bins`.

    `above` marks the edges for which training's cells lay just above, and not on them. It is
    `ABOVE_IN_FLOAT32` where they did so after rounding, as for XGBoost, and else 1 or 0.
    """

    column: int
    edges: Array
    values: Array
    above: Array

    @property
    def gap(self) -> int:
        return int(self.values[-1])

    def at(self, cells: Any) -> Array:
        cells = np.asarray(cells, np.float64)
        return self.values[np.where(np.isnan(cells), -1, np.searchsorted(self.edges, cells))]

    def with_gap(self, value: int) -> Ranges:
        return replace(self, values=np.append(self.values[:-1], value))

    def with_value(self, low: float, high: float, value: int) -> Ranges:
        """The same, but giving `value` from `low` to `high`, both included."""
        first, last = np.searchsorted(self.edges, [low, high])
        below = np.nextafter(low, -np.inf)
        return Ranges(
            self.column,
            np.r_[self.edges[:first], below, high, self.edges[last:]],
            np.r_[self.values[: first + 1], value, self.values[last:]],
            np.r_[self.above[:first], True, False, self.above[last:]],
        )


class Hash(str):
    """Stands for the category that has some hash. No real word has its text."""

    @classmethod
    def of(cls, value: int) -> Hash:
        return cls(f"\0{value}")

    @property
    def value(self) -> int:
        return int(self[1:])


@dataclass(frozen=True, eq=False)
class Words:
    """A ladder on text.

    A model that stores only hashes has no `table`, but `hashed`, which gives any words' values.
    Its domain has the hashes that are `known`, if they can be told.
    """

    column: int
    table: dict[Any, int]
    unseen: int
    gap: int
    hashed: Callable[[Sequence[Any]], Array] | None = None
    known: Array | None = None

    def at(self, cells: Any) -> Array:
        gaps = np.asarray(pd.isna(cells))
        words = [cell for cell, is_gap in zip(cells, gaps, strict=True) if not is_gap]
        values = np.full(len(gaps), self.gap)
        if self.hashed and words:
            values[~gaps] = self.hashed(words)
        else:
            values[~gaps] = [self.table.get(word, self.unseen) for word in words]
        return values

    def with_gap(self, value: int) -> Words:
        return replace(self, gap=value)


@dataclass(frozen=True, eq=False)
class Line:
    """``scale * cell + shift``. A linear model needs this of a column, in place of a ladder."""

    column: int
    scale: float = 1.0
    shift: float = 0.0


Ladder = Ranges | Words | Line
#: Ladders, under whatever keys their owner knows them by.
Ladders = dict[Any, Any]


def flat(column: int, value: int, gap: int) -> Ranges:
    """A ladder that tells only gaps from other cells. It also fits text."""
    return Ranges(column, np.empty(0), np.array([value, gap]), np.empty(0, bool))


def is_flat(ladder: Ladder) -> bool:
    return isinstance(ladder, Ranges) and not len(ladder.edges)


def values_at(ladder: Any, cells: Any) -> Array:
    """`ladder.at`, for cells that may be text."""
    return ladder.values[pd.isna(cells).astype(int)] if is_flat(ladder) else ladder.at(cells)


def are_numbers(cells: Sequence[Any]) -> bool:
    return all(isinstance(cell, Real | np.bool_) for cell in cells)


def listed(column: int, cells: Sequence[Any], values: Array, other: int, gap: int) -> Ladder:
    """The ladder that has `values` at exactly these numbers or words, and `other` elsewhere."""
    if not are_numbers(cells):
        return Words(column, dict(zip(cells, values.tolist(), strict=True)), other, gap)
    numbers = np.array(cells, np.float64)
    with np.errstate(under="ignore"):
        return spans(column, np.nextafter(numbers, -np.inf), numbers, values, other, gap)


def spans(column: int, below: Array, high: Array, values: Array, other: int, gap: int) -> Ranges:
    """The ladder that has `values` above `below` and up to `high`, which must not overlap."""
    order = np.argsort(high)
    edges = np.c_[below[order], high[order]].ravel()
    steps = np.c_[np.full(len(order), other), values[order]].ravel()
    return Ranges(column, edges, np.r_[steps, other, gap], np.tile([True, False], len(order)))


def last_within(limits: Array, rising: Callable[[Array], Array]) -> Array:
    """For each limit, the largest float that `rising` maps to at most the limit.

    Floats are in the order of their bits, so this is a bisection with one round for each bit.
    """

    def number(rank: Array) -> Array:
        return np.copysign(np.abs(rank).view(np.float64), rank)

    high = np.full(len(limits), np.array(np.inf).view(np.int64))
    low, largest = -high, np.finfo(np.float64).max
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        within = ~(rising(np.maximum(number(middle), -largest)) > limits)
        low, high = np.where(within, middle, low), np.where(within, high, middle)
    return np.where(number(low) == largest, np.inf, number(low))


def around(number: float, dtype: Any) -> tuple[float, float]:
    """The least and the greatest float64 that a library of this type takes for `number`."""
    if dtype is np.float64:
        return (-_NEARLY_ZERO, _NEARLY_ZERO) if number == 0 else (number, number)
    own = np.float32(number)
    low, high = ((float(own) + float(np.nextafter(own, own + s * np.inf))) / 2 for s in (-1, 1))
    return float(np.nextafter(low, np.inf)), float(np.nextafter(high, -np.inf))


def is_short(numbers: Array) -> Array:
    """Whether each is a float32, or halfway between two, give or take two steps of float64."""
    return (np.asarray(numbers, np.float64).view(np.int64) + 2) % 2**20 <= 4


def rounded_edges(ladder: Ranges, dtype: Any, decimals: bool) -> Array:
    """The edges for cells of `dtype`.

    A processor may be set to take subnormal numbers for 0. So the only such edge is the one just
    below 0, which a writer can test in another way.

    One float32 stands for numbers on both sides of an edge. With `decimals`, it goes where the
    short decimal that it prints as goes, or else where training's cells went.
    """
    edges = ladder.edges
    nearest = edges.astype(dtype)
    left = nearest <= edges
    if decimals and dtype is np.float32:
        decimal = np.array([float(f"{number:.7g}") for number in nearest.tolist()])
        left = np.where(is_short(edges) | np.isinf(nearest), left, ladder.above == 0)
        left = np.where(decimal.astype(dtype) == nearest, decimal <= edges, left)
    rounded = np.where(left, nearest, np.nextafter(nearest, dtype(-np.inf)))
    info = np.finfo(dtype)
    near_zero = np.where(rounded < 0, -info.smallest_subnormal, 0)
    rounded = np.where(np.abs(rounded) < info.tiny, near_zero, rounded)
    return np.maximum.accumulate(rounded.astype(np.float64))
