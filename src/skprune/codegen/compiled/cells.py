"""The first stages: copy a block's rows into columns, check them, and look up derived features."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skprune._base.jit import helper, int64
from skprune._base.typing import Array
from skprune.codegen.compiled.simd import full, load, read, shifted, store, transpose, where
from skprune.codegen.compiled.splits import rounded_down
from skprune.codegen.compiled.stages import (
    REFUSED,
    STRIDES,
    Grid,
    Memory,
    Pointer,
    Stage,
    indices,
    rows_address,
    table,
    unpack,
)
from skprune.trees.columns import Bins
from skprune.trees.program import Program

_TILE = 8
#: Up to this many edges, comparing a vector of cells with each beats a search for every cell.
_FEW_EDGES, _LANES = 48, 16


class Cells(NamedTuple):
    """A block's columns, and the stages that fill them."""

    features: Array
    grid: Grid
    stages: list[Stage]


def used_features(program: Program) -> Array:
    """The features that a block holds: the columns that are used, and the derived ones."""
    derived = np.arange(program.n_features, program.parts[0].trees.n_features)
    return np.append(program.features, derived).astype(np.intp)


def read_cells(program: Program, given: Any, dtype: Any, memory: Memory) -> Cells:
    """Read rows of type `given` into columns of `dtype`, for the features that are used."""
    used, features = program.features.astype(np.intp), used_features(program)
    # The last column takes what a tile holds of the unused ones.
    grid = memory.grid(dtype, len(features) + 1)
    place = np.full(program.parts[0].trees.n_features, len(features) * grid.stride)
    place[features] = np.arange(len(features)) * grid.stride
    stages = [_copying(used, place[: program.n_features], given, grid)]
    stages += _checking(program, place, grid)
    widths = [own.width for own in program.derived]
    few, others = dict[int, Any](), dict[int, Any]()
    for own, end in zip(program.derived, program.n_features + np.cumsum(widths), strict=True):
        is_few = memory.n_rows > 1 and isinstance(own, Bins) and len(own.edges) <= _FEW_EDGES
        (few if is_few else others)[place[end - own.width]] = own
    stages += [_binning(few, place, grid)] if few else []
    stages += [_deriving(others, place, grid)] if others else []
    return Cells(features, grid, stages)


class _Copy(NamedTuple):
    rows: Pointer
    strides: Pointer
    itemsize: int
    cells: Pointer
    place: Pointer  #: Where each of the caller's columns goes.
    used: Pointer
    n_used: int
    tiles: Pointer  #: The first columns of the tiles that cover the used ones.
    n_tiles: int


def _copying(used: Array, place: Array, given: Any, grid: Grid) -> Stage:
    tiles = np.unique(np.minimum(used // _TILE * _TILE, len(place) - _TILE))
    # A tile costs about what three of its columns do.
    n_tiles = len(tiles) if len(place) >= _TILE and 3 * len(tiles) <= len(used) else 0
    source = rows_address(given), STRIDES, np.dtype(given).itemsize
    columns = table(place, np.int64), indices(used), len(used)
    return Stage(_copy, _Copy(*source, grid.cells, *columns, indices(tiles), n_tiles))


def _copy(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    down, across = t.strides[0], t.strides[1]
    done = 0
    if across == t.itemsize and t.n_tiles > 0:
        while done + _TILE <= n_rows:
            for tile in range(t.n_tiles):
                first = t.tiles[tile]
                start = done * down + first * across
                transpose(t.rows, start, down, shifted(t.cells, done), shifted(t.place, first))
            done += _TILE
    if n_rows - done < _TILE:
        for row in range(done, n_rows):
            for i in range(t.n_used):
                t.cells[t.place[t.used[i]] + row] = read(t.rows, row * down + t.used[i] * across)
        return
    for i in range(t.n_used):
        start, column = t.used[i] * across, shifted(t.cells, t.place[t.used[i]])
        for row in range(n_rows):
            column[row] = read(t.rows, start + row * down)


@helper
def rank(values: Any, start: int, end: int, x: float) -> int:
    """As NumPy's ``start + searchsorted(values[start:end], x)``."""
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (values[start + half - 1] < x)
        size -= half
    return start + ((size > 0) & (values[start] < x))


class _Check(NamedTuple):
    cells: Pointer
    refused: Pointer
    no_gaps: Pointer  #: The places of the columns that may not hold NaN.
    n_no_gaps: int
    closed: Pointer  #: For each column that takes only some numbers: its place, and their range.
    n_closed: int
    allowed: Pointer


def _checking(program: Program, place: Array, grid: Grid) -> list[Stage]:
    columns = [(place[index], program.columns[index]) for index in program.features]
    no_gaps = [at for at, column in columns if column.refuses_gaps]
    closed = {at: np.sort(own.allowed) for at, own in columns if own.allowed is not None}
    if not no_gaps and not closed:
        return []
    bounds = np.cumsum([0, *map(len, closed.values())])
    allowed = table(np.concatenate([[], *closed.values()]), grid.cells.dtype)
    ranges = indices(list(closed), bounds[:-1], bounds[1:]), len(closed), allowed
    return [Stage(_check, _Check(grid.cells, REFUSED, indices(no_gaps), len(no_gaps), *ranges))]


def _check(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    refused = 0
    for i in range(t.n_no_gaps):
        column = shifted(t.cells, t.no_gaps[i])
        for row in range(n_rows):
            refused |= column[row] != column[row]
    for i in range(t.n_closed):
        column, start, end = (
            shifted(t.cells, t.closed[3 * i]),
            t.closed[3 * i + 1],
            t.closed[3 * i + 2],
        )
        for row in range(n_rows):
            x = column[row]
            found = rank(t.allowed, int64(start), int64(end), x)
            refused |= (x == x) & ((found == end) | (t.allowed[found] != x))
    t.refused[0] |= refused


class _Bin(NamedTuple):
    cells: Pointer
    bins: Pointer  #: For each: its column's place, its own, and the range of its edges.
    n_bins: int
    edges: Pointer  #: With two to spare after each one's, so that `values` has the same ranges.
    values: Pointer


def _binning(by_place: dict[int, Bins], place: Array, grid: Grid) -> Stage:
    bins, dtype = list(by_place.values()), grid.cells.dtype.type
    starts, ends = _ranges([own.values for own in bins])
    edges = rounded_down(np.concatenate([np.append(own.edges, [0, 0]) for own in bins]), dtype)
    places = indices(place[[own.column for own in bins]], list(by_place), starts, ends - 2)
    values = table(np.concatenate([own.values for own in bins]), dtype)
    return Stage(_bin, _Bin(grid.cells, places, len(bins), table(edges), values))


def _bin(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for i in range(t.n_bins):
        own = shifted(t.bins, 4 * i)
        for row in range(0, n_rows, _LANES):
            x, found = load(t.cells, own[0] + row, _LANES), full(t.values[own[2]], _LANES)
            for edge in range(own[2], own[3]):
                found = where(x > t.edges[edge], t.values[edge + 1], found)
            store(t.cells, own[1] + row, where(x != x, t.values[own[3] + 1], found))


def _ranges(pieces: Any) -> tuple[Array, Array]:
    bounds = np.cumsum([0, *map(len, pieces)])
    return bounds[:-1], bounds[1:]


class _Derive(NamedTuple):
    cells: Pointer
    stride: int
    #: For each: its terms' range, its keys' range, where its values start, its place, its width.
    lookups: Pointer
    n_lookups: int
    terms: Pointer  #: For each: its column's place, its edges' range, where its values start.
    edges: Pointer
    term_values: Pointer
    keys: Pointer
    values: Pointer


def _deriving(by_place: dict[int, Any], place: Array, grid: Grid) -> Stage:
    """Bins are a lookup whose one term is the feature itself."""
    derived = by_place.values()
    own_terms = [(own,) if isinstance(own, Bins) else own.terms for own in derived]
    terms = [term for own in own_terms for term in own]
    nothing = np.zeros(0, np.int64)
    keys = [getattr(own, "keys", nothing) for own in derived]
    values = [nothing if isinstance(own, Bins) else own.values.ravel() for own in derived]
    widths = [0 if isinstance(own, Bins) else own.width for own in derived]
    edges, term_values = [term.edges for term in terms], [term.values for term in terms]
    fields = _Derive(
        *grid,
        indices(*_ranges(own_terms), *_ranges(keys), _ranges(values)[0], list(by_place), widths),
        len(widths),
        indices(place[[term.column for term in terms]], *_ranges(edges), _ranges(term_values)[0]),
        table(np.concatenate(edges), np.float64),
        *(
            table(np.concatenate([nothing, *(piece.astype(np.int64) for piece in own)]))
            for own in (term_values, keys, values)
        ),
    )
    return Stage(_derive, fields)


def _derive(packed: Any, memory: Any, n_rows: int) -> None:
    t = unpack(packed, memory)
    for i in range(t.n_lookups):
        own = shifted(t.lookups, 7 * i)
        first_key, last_key, width = int64(own[2]), int64(own[3]), own[6]
        for row in range(n_rows):
            key = 0
            for j in range(own[0], own[1]):
                term = shifted(t.terms, 4 * j)
                x, start, end = t.cells[term[0] + row], int64(term[1]), int64(term[2])
                found = rank(t.edges, start, end, x) if x == x else end + 1
                key += t.term_values[term[3] + found - start]
            t.cells[own[5] + row] = key
            found = rank(t.keys, first_key, last_key, key)
            found = found if t.keys[found] == key else last_key
            start = own[4] + (found - first_key) * width
            for k in range(width):
                t.cells[own[5] + k * t.stride + row] = t.values[start + k]
