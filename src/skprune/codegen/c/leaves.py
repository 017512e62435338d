"""Store a part's leaves as whole numbers, in the fewest bits that are still accurate enough."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.c.source import Source, each, narrowest, packed_bytes
from skprune.codegen.c.text import literal, type_name
from skprune.trees.program import Part

# The finest grid that is looked for, and how many of the leaves' values screen each.
_MOST_LEVELS, _SCREENED = 2**14, 12
# About what one more look-up or subtraction in the walk compiles to.
_WORTH_A_STEP = 100


@dataclass(frozen=True, eq=False)
class Leaves:
    """A score is ``unit * (start + the sum of its leaves' values * 2**shift)``.

    Attributes
    ----------
    values : array of shape (leaves, width)
        In the order of the walk. They are floats only if no whole numbers would do.
    start : array of shape (outputs,)
        Its type is that of the sums. The difference of any two sums fits it too.
    most : float
        A bound on the size of any sum.
    """

    values: Array
    start: Array
    shift: int
    unit: float
    most: float

    @property
    def whole(self) -> bool:
        return self.start.dtype.kind == "i"

    @property
    def total(self) -> str:
        return type_name(self.start.dtype)


def fewest_bytes(part: Part, order: Array) -> Leaves:
    """The leaves at the nodes `order`.

    A softmax ignores what all scores share. So a leaf may drop its least value, which undoes any
    centring, or its last one, which then need not be stored.
    """
    value = part.trees.value
    shared = [step.operation for step in part.steps[:1]] == ["softmax"]
    if not shared or value.shape[1] < part.width or part.sums_in_float32:
        return _rounded(part, order)
    options = value, value - value.min(axis=1, keepdims=True), value[:, :-1] - value[:, -1:]
    each = [_rounded(replace(part, trees=replace(part.trees, value=own)), order) for own in options]
    return min(each, key=lambda leaves: packed_bytes(leaves.values))


def _rounded(part: Part, order: Array) -> Leaves:
    """Each tree's least value moves to the start, so that all bits go to what tells leaves apart.

    The error is bounded for the worst leaves of all trees at once, so it holds for every row.
    """
    trees = part.trees
    least = part.least_by_tree(trees.value)
    above = np.where(trees.left[:, None] < 0, trees.value - least[part.tree_of], 0)
    span = float(above.max()) or part.divisor * (part.reach or 1.0) / 2**12
    for levels in () if part.sums_in_float32 else _level_counts(above[order] / span):
        whole = np.round(above / span * levels)
        # Some of the slack is left for rounding the start.
        if part.most(whole / levels * span - above) > 0.95 * part.slack:
            continue
        step = span / levels / part.divisor
        offset = trees.offset + part.total(least)
        for total, bits in (np.int32, 30), (np.int64, 62):
            room = int(np.floor(bits - np.log2(max(part.reach, span / part.divisor) / step + 2)))
            # A shift by whole bytes is only a move on a small chip.
            for shift in range(min(room, 40) // 8 * 8, room + 1) if room >= 0 else ():
                unit = step / 2**shift
                start = np.round(offset / unit)
                if np.abs(start * unit - offset).max() <= 0.05 * part.slack + 1e-15 * part.reach:
                    most = part.reach / unit + 2**shift
                    return Leaves(narrowest(whole[order]), start.astype(total), shift, unit, most)
    start = (trees.offset * part.divisor).astype(trees.value.dtype)
    return Leaves(trees.value[order], start, 0, 1 / part.divisor, part.reach * part.divisor)


def _level_counts(shares: Array) -> list[int]:
    """Numbers of levels to try: those of a grid that the shares lie on, and of whole bits."""
    grids = np.arange(1, _MOST_LEVELS)
    distinct = np.unique(shares)
    for share in distinct[np.linspace(0, len(distinct) - 1, _SCREENED).astype(int)]:
        grids = grids[np.abs(grids * share - np.round(grids * share)) < 0.01]
    for _ in range(_SCREENED):  # a few values can lie between the levels of all the others
        if not len(grids):
            break
        share = distinct[np.abs(grids[0] * distinct - np.round(grids[0] * distinct)).argmax()]
        grids = grids[np.abs(grids * share - np.round(grids * share)) < 0.01]
    return sorted({*grids[:3].tolist(), *(2**bits - 1 for bits in (*range(8, 26), 32))})


def add_leaf(source: Source, leaves: Leaves) -> list[str]:
    """The statements that add the leaf `leaf` to `sum`."""
    values, lines = leaves.values, []
    width = values.shape[1]
    source.count("odd shift" * bool(leaves.shift % 8))

    def scaled(value: Any) -> str:
        return f"(({leaves.total}){value} << {leaves.shift})" if leaves.shift else str(value)

    if leaves.whole and width > 1 and _are_votes(values):
        source.count("votes")
        vote = source.read_packed("~votes", narrowest(values.argmax(axis=1)), "leaf")
        return [f"sum[{vote}] += {scaled(values.max())};"]
    if leaves.whole:
        distinct, which = _distinct_rows(values)
        if packed_bytes(distinct) + packed_bytes(which) + _WORTH_A_STEP < packed_bytes(values):
            values, lines = distinct, [f"leaf = {source.read_packed('~leaf_of', which, 'leaf')};"]
    if width == 1:
        return [*lines, f"*sum += {scaled(source.read_packed('~leaves', values, 'leaf'))};"]
    source.count("vector leaves")
    totals = values.sum(axis=1, dtype=np.int64)
    saved = packed_bytes(values) - packed_bytes(values[:, 1:])
    if leaves.whole and saved > _WORTH_A_STEP and (totals == totals[0]).all():
        source.count("implied column")
        value = source.read_packed("~leaves", values[:, :-1], f"leaf * {width - 1} + k")
        return [
            "size_t k;",
            *lines,
            f"sum[{width - 1}] += {scaled(literal(totals[0]))};",
            f"{each(width - 1)} {{",
            f"    {leaves.total} value = {scaled(value)};",
            f"    sum[k] += value, sum[{width - 1}] -= value;",
            "}",
        ]
    value = source.read_packed("~leaves", values, f"leaf * {width} + k")
    return ["size_t k;", *lines, f"{each(width)} sum[k] += {scaled(value)};"]


def _distinct_rows(values: Array) -> tuple[Array, Array]:
    as_bytes = np.ascontiguousarray(values).view(f"V{values[0].nbytes}").ravel()
    _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
    return values[first], narrowest(which)


def _are_votes(values: Array) -> bool:
    return bool(
        (((values == values.max()).sum(axis=1) == 1) & ((values > 0).sum(axis=1) == 1)).all()
    )
