"""Route one row by bit masks, which suits many small trees.

A split that sends a row right rules out the leaves on its left, and the row's leaf is the first
that nothing rules out (QuickScorer: Lucchese et al., 2015). Here all that a column rules out, in
every tree, is worked out beforehand for each range between its cuts. A row then takes one search
and one long OR for each column.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skprune._base.jit import int64, kernel
from skprune._base.typing import Array
from skprune.codegen.compiled.cells import rank
from skprune.codegen.compiled.simd import REGISTER_BYTES, full, load, read, store, trailing_zeros
from skprune.codegen.compiled.splits import Splits
from skprune.codegen.compiled.stages import (
    LINE,
    Grid,
    Memory,
    Pointer,
    Stage,
    indices,
    table,
    unpack,
    whole,
    zeros,
)

#: The masks grow with the cuts times the leaves.
_MOST_BYTES = 2**24
_CACHED_BYTES = 2**20
_LANES = 2 * REGISTER_BYTES // 8


def _layout(splits: Splits) -> tuple[Array, int, Array]:
    """The byte at which each tree's bits start, the words in a mask, and the columns in use."""
    starts = np.append(0, (whole(splits.n_leaves, 8) // 8).cumsum())
    return starts[:-1], whole(starts[-1], 8 * _LANES) // 8, np.unique(splits.column)


def cost(splits: Splits) -> float:
    """Cycles for a row."""
    _, n_words, used = _layout(splits)
    n_cuts = np.diff(splits.cuts.bounds)[used]
    n_bytes = 8 * n_words * (n_cuts + 2).sum()
    if n_bytes > _MOST_BYTES:
        return np.inf
    per_line = max(LINE / REGISTER_BYTES, 1 if n_bytes < _CACHED_BYTES else 4)
    searches = 3 * np.log2(n_cuts + 2).sum()
    return float(searches + per_line * len(used) * n_words / 8 + 2 * splits.n_trees)


class _Masks(NamedTuple):
    cells: Pointer
    columns: Pointer  #: For each: its place, the range of its cuts, and its first mask less that.
    n_columns: int
    cuts: Pointer
    masks: Pointer  #: For each column: one for each range between cuts, and one for NaN.
    n_words: int
    starts: Pointer
    n_trees: int
    leaves: Pointer
    chosen: Pointer
    ruled_out: Pointer


class Masks:
    def __init__(self, splits: Splits, cells: Grid, memory: Memory, most_trees: int) -> None:
        starts, n_words, used = _layout(splits)
        cuts = splits.cuts
        spare = np.zeros(splits.n_columns, np.int64)
        spare[used] = 2 * np.arange(len(used))
        masks = zeros((len(cuts.value) + 2 * len(used)) * n_words, np.uint64)
        first = 8 * starts[splits.tree]
        _fill(
            masks.view(np.uint8).reshape(-1, 8 * n_words),
            np.column_stack([first + splits.low, first + splits.middle, cuts.rule, splits.column]),
            np.column_stack([splits.category_set >= 0, splits.missing_left]),
            spare,
            *(np.array(own, np.int64) for own in (cuts.bounds, cuts.rule_cuts, cuts.rule_bounds)),
        )
        self.leaves = memory.grid(np.int32, most_trees)
        self.stages: list[Stage] = []
        ranges = cuts.bounds[used], cuts.bounds[used + 1]
        self._fields = _Masks(
            cells.cells,
            indices(used * cells.stride, *ranges, spare[used]),
            len(used),
            table(cuts.value),
            masks,
            n_words,
            indices(starts),
            splits.n_trees,
            self.leaves.cells,
            memory.buffer(np.int64, len(used)),
            memory.buffer(np.uint64, n_words),
        )

    def route(self, start: int, end: int) -> Stage:
        """For all the trees at once."""
        return Stage(_route, self._fields)


@kernel
def _fill(
    masks: Array,
    splits: Array,
    flags: Array,
    spare: Array,
    bounds: Array,
    rule_cuts: Array,
    rule_bounds: Array,
) -> None:
    for i in range(len(splits)):
        low, middle, rule, column = splits[i, 0], splits[i, 1], splits[i, 2], splits[i, 3]
        goes_right, cut, last = flags[i, 0], rule_bounds[rule], bounds[column + 1] + 1
        for place in range(bounds[column], last + 1):
            if place == last:
                goes_right = not flags[i, 1]
            elif cut < rule_bounds[rule + 1] and rule_cuts[cut] < place:
                goes_right, cut = not goes_right, cut + 1
            if goes_right:
                for byte in range(low >> 3, (middle + 7) >> 3):
                    bits = (1 << min(middle - 8 * byte, 8)) - (1 << max(low - 8 * byte, 0))
                    masks[place + spare[column], byte] |= bits


def _route(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for i in range(t.n_columns):
        x, end = t.cells[t.columns[4 * i]], int64(t.columns[4 * i + 2])
        found = rank(t.cuts, int64(t.columns[4 * i + 1]), end, x)
        t.chosen[i] = ((found if x == x else end + 1) + t.columns[4 * i + 3]) * t.n_words
    for word in range(0, t.n_words, _LANES):
        bits = full(np.uint64(0), _LANES)
        for i in range(t.n_columns):
            bits = bits | load(t.masks, t.chosen[i] + word, _LANES)
        store(t.ruled_out, word, bits)
    for tree in range(t.n_trees):
        passed = 0
        left = ~read(t.ruled_out, t.starts[tree])
        while left == 0:
            passed += 8
            left = ~read(t.ruled_out, t.starts[tree] + passed)
        t.leaves[tree] = 8 * passed + trailing_zeros(left)
