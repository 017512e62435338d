"""Route a block by running every split on all its rows at once, with one bit for each row.

A *slice* is 512 bits: one fact about each row of the block. All the work is one operation on three
slices, ``test ? yes : no``, which AVX-512 does in a single instruction.

With a tree's leaves numbered from the left, let ``at_least[p]`` be the slice of the rows whose leaf
is p or later. A split that parts the leaves from `low` up to `high` at `middle` gives
``at_least[middle] = goes_right ? at_least[low] : at_least[high]``, and both of those are known from
its ancestors. The bits of the leaf's number are then XORs of these slices.

The slices ``goes_right`` come about in the same way. A binary search places each cell among its
column's cuts, and that search is a tree whose splits at one depth all share a slice. A set of
categories with many cuts is looked up instead, in a table that holds eight sets in each byte.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skprune._base.jit import helper, int64
from skprune._base.typing import Array
from skprune.codegen.compiled.simd import (
    PERMUTE_BYTES,
    REGISTER_BYTES,
    convert,
    full,
    load,
    lookup,
    no_indices,
    shifted,
    store,
    view,
    where,
)
from skprune.codegen.compiled.splits import Splits
from skprune.codegen.compiled.stages import (
    LINE,
    Buffer,
    Constant,
    Grid,
    Memory,
    Pointer,
    Stage,
    indices,
    table,
    unpack,
    whole,
)

BLOCK = 8 * LINE
#: The most cuts in one search. Its deepest level then fits in registers.
_LEVELS = 6
_CUTS = 2**_LEVELS - 1
#: The bit of a search's result that marks NaN.
_GAP = 7
#: The slices of no row and of every row.
_NONE, _ALL = 0, 1
#: Trees are run a level at a time in groups of about this many leaves, which fit the first cache.
_GROUP = 256
_MOST_LEAVES = 2**16
_MOST_BYTES = 2**26
_CACHED_BYTES = 2**20
_LANES = REGISTER_BYTES // 2
#: Looking one set up costs about as much as this many cuts.
_SET_CUTS = 16


def cost(splits: Splits) -> tuple[float, float]:
    """Cycles for a block however few its rows, and for each row."""
    cuts = splits.cuts
    n_slices = len(cuts.value) + np.minimum(np.diff(cuts.rule_bounds), _SET_CUTS).sum()
    if splits.n_leaves.max() > _MOST_LEAVES or LINE * n_slices > _MOST_BYTES:
        return np.inf, np.inf
    narrowness = LINE / REGISTER_BYTES
    each = 3 * narrowness + (0 if LINE * n_slices < _CACHED_BYTES else 4)
    # A search among few cuts skips the deeper levels, which are the dearer.
    work = (-(-np.diff(cuts.bounds) // _CUTS)).sum() + len(cuts.value) / 12
    searches = work * np.dtype(splits.dtype).itemsize / (35 if PERMUTE_BYTES == 64 else 7)
    return each * (len(splits.nodes) + n_slices) + 50 * narrowness * splits.n_trees, searches


class _Search(NamedTuple):
    cells: Pointer
    searches: Pointer  #: For each: its column's place, and its number of levels.
    n_searches: int
    cuts: Pointer  #: For each search, level d's cuts from index 2**d, by the bits found so far.
    slices: Pointer
    choices: Pointer
    n_choices: int


class _LookUp(NamedTuple):
    cells: Pointer
    places: Pointer  #: Of the column that each eight sets are on.
    n_places: int
    sides: Pointer  #: For each eight: a byte for each code, for any other number, and for NaN.
    n_codes: int
    codes: Pointer
    slices: Pointer


class _Route(NamedTuple):
    slices: Pointer
    choices: Pointer
    groups: Pointer  #: The first tree and the first choice of each group.
    n_groups: int
    trees: Pointer  #: For each: where its `at_least` starts, and its number of leaves.
    leaves: Pointer
    stride: int
    n_bytes: Any  #: In a leaf's number.
    digits: Pointer


class Slices:
    def __init__(self, splits: Splits, cells: Grid, memory: Memory, most_trees: int) -> None:
        searches, cuts, above, gaps, choices = _searches(splits)
        looked_up, columns, sides = _set_tables(splits)
        first_set = 2 + 8 * len(searches) + len(choices)
        looked_up[looked_up >= 0] += first_set
        goes_right, more = _rules(splits, above, gaps, looked_up, first_set + 8 * len(columns))
        first_free = first_set + 8 * len(columns) + len(more)

        n_leaves, tree = splits.n_leaves, splits.tree
        batch, stretch = np.arange(splits.n_trees) // most_trees, splits.leaf_bounds[:-1] // _GROUP
        starts_group = np.diff(batch + stretch, prepend=-1) > 0
        self._firsts = np.append(np.flatnonzero(starts_group), splits.n_trees)
        group = starts_group.cumsum() - 1
        start = first_free + splits.leaf_bounds[:-1] - splits.leaf_bounds[self._firsts[group]]
        steps = np.column_stack(
            [
                start[tree] + splits.middle,
                goes_right,
                np.where(splits.low == 0, _ALL, start[tree] + splits.low),
                np.where(splits.high == n_leaves[tree], _NONE, start[tree] + splits.high),
            ]
        )[np.lexsort((splits.depth, group[tree]))]

        slices = memory.buffer(np.uint8, LINE * (start + n_leaves).max())
        self.leaves = memory.grid(np.uint8 if n_leaves.max() <= 256 else np.uint16, most_trees)
        self._groups = indices(self._firsts, splits.leaf_bounds[self._firsts] - self._firsts)
        self._tables = slices, indices(LINE * steps.ravel())
        self._trees, self._digits = (
            indices(LINE * start, n_leaves),
            memory.buffer(np.uint8, 2 * BLOCK),
        )
        searching = (
            indices(searches[:, 0] * cells.stride, searches[:, 1]),
            len(searches),
            table(cuts),
        )
        choosing = indices(LINE * np.vstack([choices, more]).ravel()), len(choices) + len(more)
        self.stages = [Stage(_search, _Search(cells.cells, *searching, slices, *choosing))]
        if len(columns):
            places, codes = indices(columns * cells.stride), memory.buffer(np.uint32, BLOCK)
            own = Buffer(slices.start + LINE * first_set, slices.dtype)
            sets = len(columns), table(sides), sides.shape[1] - 2, codes, own
            self.stages.append(Stage(_look_up, _LookUp(cells.cells, places, *sets)))

    def route(self, start: int, end: int) -> Stage:
        first, last = np.searchsorted(self._firsts, [start, end])
        groups = self._groups[2 * first :], last - first
        digits = Constant(self.leaves.cells.dtype.itemsize), self._digits
        fields = _Route(*self._tables, *groups, self._trees, *self.leaves, *digits)
        return Stage(_route, fields)


def _searches(splits: Splits) -> tuple[Array, Array, Array, Array, Array]:
    """Share each column's cuts among searches, whose eight slices each follow the two constants.

    Returns the searches, their cuts, the slice of the cells above each cut, each column's slice of
    gaps, and the choices that make the former.
    """
    cuts = splits.cuts
    counts = np.diff(cuts.bounds)
    # A column whose splits tell only gaps from numbers has no cut, but needs its slice of gaps.
    n_searches = np.maximum(-(-counts // _CUTS), np.isin(np.arange(len(counts)), splits.column))
    first = n_searches.cumsum() - n_searches
    column = np.repeat(np.arange(len(counts)), counts)
    search, k = np.divmod(np.arange(len(column)) - cuts.bounds[column], _CUTS)
    search, k = search + first[column], k + 1
    sizes = np.bincount(search, minlength=n_searches.sum())
    levels = np.frexp(sizes)[1]

    # A search's k-th cut splits the ranks from k - step up to k + step.
    step = k & -k
    level = levels[search] - np.frexp(step)[1]
    found = sum(
        (k >> np.maximum(levels[search] - 1 - d, 0) & (d < level)) << d for d in range(_LEVELS)
    )
    by_level = np.full((len(sizes), _CUTS + 1), np.inf, splits.dtype)
    by_level[search, 2**level + found] = cuts.value

    above = 2 + 8 * len(sizes) + np.arange(len(k))
    low = np.where(k == step, _ALL, above - step)
    high = np.where(k + step > sizes[search], _NONE, above + step)
    choices = np.column_stack([above, 2 + 8 * search + level, low, high])
    searches = np.column_stack([np.repeat(np.arange(len(counts)), n_searches), levels])
    order = np.lexsort((level, search // 4))
    return searches, by_level, above, 2 + 8 * first + _GAP, choices[order]


def _set_tables(splits: Splits) -> tuple[Array, Array, Array]:
    """Each rule's place among those looked up, or -1; and each eight's column and table."""
    cuts, trees = splits.cuts, splits.trees
    rules = np.flatnonzero(np.diff(cuts.rule_bounds) > _SET_CUTS)
    rules = rules[np.argsort(splits.column[cuts.example[rules]])]
    example = cuts.example[rules]
    columns, first, counts = np.unique(splits.column[example], True, return_counts=True)
    room = whole(counts, 8)
    places = np.full(len(cuts.example), -1)
    places[rules] = np.arange(len(rules)) + np.repeat(room.cumsum() - room - first, counts)
    right = np.ones((room.sum(), trees.category_sets.shape[1] + 2), bool)
    right[places[rules], :-2] = ~trees.category_sets[splits.category_set[example]]
    right[places[rules], -1] = ~splits.missing_left[example]
    return places, np.repeat(columns, room // 8), np.packbits(right, axis=0, bitorder="little")


def _rules(
    splits: Splits, above: Array, gaps: Array, looked_up: Array, first_free: int
) -> tuple[Array, Array]:
    """Each split's slice of the rows that go right, and the choices that make those not yet made.

    A rule starts from the side of the lowest cells. It is then overruled for the cells above each
    of its cuts in turn, and lastly for gaps, which searches count among the lowest.
    """
    cuts = splits.cuts
    on_codes, n_cuts = splits.category_set[cuts.example] >= 0, np.diff(cuts.rule_bounds)
    gaps_right = ~splits.missing_left[cuts.example]
    start = np.where(on_codes, _ALL, _NONE)
    start[~on_codes] = above[cuts.rule_cuts[cuts.rule_bounds[:-1][~on_codes]]]

    owner = np.repeat(np.arange(len(n_cuts)), n_cuts)
    by_codes = np.flatnonzero((on_codes & (looked_up < 0))[owner])
    by_gaps = np.flatnonzero((gaps_right != on_codes) & (looked_up < 0))
    rule = np.append(owner[by_codes], by_gaps)
    turn = np.append(by_codes - cuts.rule_bounds[owner[by_codes]], (n_cuts * on_codes)[by_gaps])
    test = np.append(above[cuts.rule_cuts[by_codes]], gaps[splits.column[cuts.example[by_gaps]]])
    side = np.where(np.append(turn[: len(by_codes)] % 2, gaps_right[by_gaps]), _ALL, _NONE)

    changed, own = np.unique(rule, return_inverse=True)
    own += first_free
    choices = np.column_stack([own, test, side, np.where(turn == 0, start[rule], own)])
    start[changed] = first_free + np.arange(len(changed))
    start = np.where(looked_up < 0, start, looked_up)
    return start[cuts.rule], choices[np.lexsort((turn, own // 64))]


@helper
def _choose(slices: Any, choices: Any, start: int, end: int) -> None:
    """Each choice names four slices: its result, its test, and the two to choose between."""
    for i in range(start, end):
        own = shifted(choices, 4 * i)
        test, no = load(slices, own[1], LINE), load(slices, own[3], LINE)
        store(slices, own[0], no ^ (test & (load(slices, own[2], LINE) ^ no)))


@helper
def _swap(a: Any, b: Any, span: int, mask: int) -> Any:
    differing = ((a >> span) ^ b) & mask
    return a ^ (differing << span), b ^ differing


@helper
def _transpose_bits(lines: Any) -> None:
    """Turn a byte for each row into eight slices, or back, in place.

    Bit j of byte k of a slice is row 64 j + k.
    """
    ones, twos, fours = 0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F
    for at in range(0, LINE, REGISTER_BYTES):
        a, b = _swap(_line(lines, at, 0), _line(lines, at, 1), 1, ones)
        c, d = _swap(_line(lines, at, 2), _line(lines, at, 3), 1, ones)
        e, f = _swap(_line(lines, at, 4), _line(lines, at, 5), 1, ones)
        g, h = _swap(_line(lines, at, 6), _line(lines, at, 7), 1, ones)
        (a, c), (b, d) = _swap(a, c, 2, twos), _swap(b, d, 2, twos)
        (e, g), (f, h) = _swap(e, g, 2, twos), _swap(f, h, 2, twos)
        (a, e), (b, f) = _swap(a, e, 4, fours), _swap(b, f, 4, fours)
        (c, g), (d, h) = _swap(c, g, 4, fours), _swap(d, h, 4, fours)
        for j, line in enumerate((a, b, c, d, e, f, g, h)):
            store(lines, at + j * LINE, view(line, np.uint8))


@helper
def _line(lines: Any, at: int, j: int) -> Any:
    return view(load(lines, at + j * LINE, REGISTER_BYTES), np.uint64)


def _search(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    store(t.slices, LINE * _NONE, full(np.uint8(0), LINE))
    store(t.slices, LINE * _ALL, full(np.uint8(255), LINE))
    for i in range(t.n_searches):
        column, levels = shifted(t.cells, t.searches[2 * i]), t.searches[2 * i + 1]
        cuts, ranks = shifted(t.cuts, i << _LEVELS), shifted(t.slices, LINE * (2 + 8 * i))
        for row in range(0, n_rows, _LANES):
            x = load(column, row, _LANES)
            bits = no_indices(x)
            bits = where(x > cuts[1], bits | 1, bits)
            if levels > 1:
                bits = where(x > lookup(cuts, 2, 2, bits), bits | 2, bits)
                bits = where(x > lookup(cuts, 4, 4, bits), bits | 4, bits)
            if levels > 3:
                bits = where(x > lookup(cuts, 8, 8, bits), bits | 8, bits)
            if levels > 4:
                bits = where(x > lookup(cuts, 16, 16, bits), bits | 16, bits)
            if levels > 5:
                bits = where(x > lookup(cuts, 32, 32, bits), bits | 32, bits)
            store(ranks, row, where(x != x, bits | (1 << _GAP), bits))
        _transpose_bits(ranks)
    _choose(t.slices, t.choices, 0, t.n_choices)


def _look_up(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for i in range(t.n_places):
        if i == 0 or t.places[i] != t.places[i - 1]:
            for row in range(n_rows):
                x = t.cells[t.places[i] + row]
                t.codes[row] = int(x) if 0 <= x < t.n_codes else t.n_codes + (x != x)
        sides, own = shifted(t.sides, i * (t.n_codes + 2)), shifted(t.slices, i * BLOCK)
        for row in range(n_rows):
            own[row] = sides[t.codes[row]]
        _transpose_bits(own)


def _route(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for group in range(t.n_groups):
        own = shifted(t.groups, 2 * group)
        _choose(t.slices, t.choices, int64(own[1]), int64(own[3]))
        for tree in range(own[0], own[2]):
            at_least, n_leaves = shifted(t.slices, t.trees[2 * tree]), t.trees[2 * tree + 1]
            # Bit b of a number flips at each multiple of 2**b.
            digit = full(np.uint8(0), LINE)
            for bit in range(8 * t.n_bytes - 1, -1, -1):
                leaf = 1 << bit
                while leaf < n_leaves:
                    digit = digit ^ load(at_least, LINE * leaf, LINE)
                    leaf += 2 << bit
                store(t.digits, LINE * bit, digit)
            for byte in range(t.n_bytes):
                _transpose_bits(shifted(t.digits, byte * BLOCK))
            leaves = shifted(t.leaves, (tree - t.groups[0]) * t.stride)
            for row in range(0, BLOCK, LINE):
                low = load(t.digits, row, LINE)
                if t.n_bytes == 1:
                    store(leaves, row, low)
                else:
                    high = convert(load(t.digits, BLOCK + row, LINE), np.uint16)
                    store(leaves, row, convert(low, np.uint16) | (high << 8))
