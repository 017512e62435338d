"""Send dense rows down trees, faster than the libraries report their leaves.

One row at a time, half of the branches are mispredicted. Here a run of rows takes each step
together, with no branch: a leaf leads to itself, and finished rows are dropped every few steps.
Where each cell is read many times, a run is first copied column by column.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skprune._base.jit import helper, kernel, uint64
from skprune._base.typing import Array

_RUN = 256
_FIRST_STEPS, _LATER_STEPS = 6, 3
# So many bytes of rows, and so many nodes, stay in the cache while they meet each other.
_CACHED_BYTES, _CACHED_NODES = 2**22, 2**11
_LEAST_READS_TO_COPY = 8


@dataclass(frozen=True, eq=False)
class Router:
    """The splits of some trees, packed for routing.

    Attributes
    ----------
    nodes : unsigned array of shape (nodes, 4)
        The two children; twice the feature, plus 1 if NaN goes right; and the bits of the
        threshold, in the rows' own type.
    shapes : int array of shape (trees, 3)
        Each tree's depth; how many of its first levels are full and have one test each, as all of
        a symmetric tree's do; and whether it splits on categories.
    set_starts, sets
        Where a node's set starts in a table of whether each code, and last any other, goes right.
    """

    bounds: Array
    nodes: Array
    shapes: Array
    set_starts: Array
    sets: Array
    dtype: Any
    n_features: int

    @classmethod
    def of(
        cls,
        bounds: Array,
        left: Array,
        right: Array,
        feature: Array,
        threshold: Array,
        missing_left: Array,
        dtype: Any,
        category_set: Array | None = None,
        category_sets: Array | None = None,
        from_roots: bool = False,
    ) -> Router:
        """From these fields of `Trees`. Children may instead be counted `from_roots`."""
        set_starts, sets = np.zeros(0, np.int64), np.zeros((0, 1), np.uint8)
        if category_set is not None and category_sets is not None and len(category_sets):
            sets = np.pad(~category_sets, ((0, 0), (0, 1)), constant_values=True).view(np.uint8)
            set_starts = np.where(left < 0, -1, category_set * np.int64(sets.shape[1]))
        nodes = np.empty((len(left), 4), f"u{np.dtype(dtype).itemsize}")
        shapes, depths = np.zeros((len(bounds) - 1, 3), np.int64), np.zeros(len(left), np.int32)
        plain: Any = partial(np.require, requirements=["C", "W"])  # so that one kernel serves all
        bounds, *splits = (plain(own, np.int64) for own in (bounds, left, right, feature))
        splits += plain(threshold, float), plain(missing_left, bool), set_starts
        splits += nodes, nodes.view(dtype), depths, shapes
        n_features = _pack(bounds, from_roots, *splits)
        return cls(bounds, nodes, shapes, set_starts, np.ascontiguousarray(sets), dtype, n_features)

    def leaves(self, rows: Array, trees: slice = slice(None)) -> Array:
        """The leaf that each of these trees sends each row to, as (trees, rows)."""
        rows = np.require(rows, self.dtype, ["C", "W", "E"])
        n_rows, width = rows.shape
        if width < self.n_features:  # the kernel would read past them
            raise ValueError(f"X has {width} columns, but the trees take {self.n_features}.")
        first, last, _ = trees.indices(len(self.shapes))
        bounds, shapes = self.bounds[first : last + 1], self.shapes[first:last]
        leaves = np.empty((len(shapes), n_rows), np.uint32)
        n_nodes, n_runs = np.diff(bounds).max(initial=0), 1
        if bounds[-1] - bounds[0] > _CACHED_NODES:
            n_runs = max(_CACHED_BYTES // (width * _RUN * rows.itemsize), n_nodes // _RUN, 1)
        n_runs = max(min(n_runs, -(-n_rows // _RUN)), 1)
        copied = shapes[:, 0].sum() >= _LEAST_READS_TO_COPY * self.n_features
        runs = np.empty((n_runs, self.n_features * _RUN * copied), self.dtype)
        splits = self.nodes.ravel(), self.nodes.view(self.dtype).ravel(), bounds, shapes
        sets = self.set_starts, self.sets.ravel(), self.sets.shape[1] - 1
        _route(*splits, *sets, rows.ravel(), width, runs, np.empty((3, _RUN), np.uint32), leaves)
        return leaves.view(np.int32)


def rounded_down(thresholds: Array, dtype: Any) -> Array:
    """Thresholds in `dtype`, which leave every number of that type on the side where it was."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = thresholds.astype(dtype)
        return np.where(rounded > thresholds, np.nextafter(rounded, dtype(-np.inf)), rounded)


@kernel
def _pack(
    bounds: Array,
    from_roots: bool,
    left: Array,
    right: Array,
    feature: Array,
    threshold: Array,
    missing_left: Array,
    set_starts: Array,
    nodes: Array,
    as_floats: Array,
    depths: Array,
    shapes: Array,
) -> int:
    last_feature = 0
    for tree in range(len(shapes)):
        root, level_tests, deepest = bounds[tree], 62, 0
        base = root if from_roots else 0
        for node in range(root, bounds[tree + 1]):
            is_split, depth = left[node] >= 0, depths[node]
            low = node + is_split * (base + left[node] - node)
            high, own = node + is_split * (base + right[node] - node), is_split * feature[node]
            nodes[node, 0], nodes[node, 1] = low, high
            nodes[node, 2] = 2 * own + (not missing_left[node])
            as_floats[node, 3] = threshold[node]
            # Rounding down keeps every float on its side. The bits of floats are in order of size.
            rounded = as_floats[node, 3]
            bits = np.int64(nodes[node, 3])
            nodes[node, 3] = bits - (rounded > threshold[node]) * (2 * (rounded > 0) - 1)
            depths[low] = depths[high] = depth + 1
            deepest, last_feature = max(deepest, depth), max(last_feature, own)
            on_set = len(set_starts) > 0 and set_starts[node] >= 0
            shapes[tree, 2] |= on_set
            if depth < level_tests:
                first = min(root + (1 << depth) - 1, node)
                alike = nodes[node, 2] == nodes[first, 2] and nodes[node, 3] == nodes[first, 3]
                if on_set or not (alike and low == 2 * node - root + 1 and high == low + 1):
                    level_tests = depth
        shapes[tree, 0], shapes[tree, 1] = deepest, level_tests
    return last_feature + 1


@kernel
def _route(
    nodes: Array,
    as_floats: Array,
    bounds: Array,
    shapes: Array,
    set_starts: Array,
    sets: Array,
    n_codes: int,
    cells: Array,
    width: int,
    runs: Array,
    scratch: Array,
    leaves: Array,
) -> None:
    n_copied, one, run_rows = runs.shape[1] // _RUN, uint64(1), uint64(_RUN)
    for start in range(0, leaves.shape[1], len(runs) * _RUN):
        n_rows = min(len(runs) * _RUN, leaves.shape[1] - start)
        has_gaps = False
        for row in range(n_rows if n_copied else 0):
            run, own = runs[row // _RUN, row % _RUN :], cells[(start + row) * width :]
            for column in range(uint64(n_copied)):
                run[column * run_rows] = own[column]
                has_gaps |= own[column] != own[column]
        first = 0
        while first < len(shapes):
            last = first + 1
            while last < len(shapes) and bounds[last + 1] - bounds[first] <= _CACHED_NODES:
                last += 1
            for begin in range(0, n_rows, _RUN):
                size = uint64(min(_RUN, n_rows - begin))
                run, copy = cells[(start + begin) * width :], runs[begin // _RUN]
                for tree in range(first, last):
                    out, tests = leaves[tree, start + begin :], (nodes, as_floats, set_starts, sets)
                    n_levels = shapes[tree, 1] if n_copied else 0
                    _by_level(nodes, as_floats, bounds[tree], n_levels, copy, size, scratch[0])
                    rest = shapes[tree, 0] - n_levels, size, scratch, out
                    # Each call is compiled for its own constants.
                    if shapes[tree, 2]:
                        _descend(tests, (n_codes, True, uint64(width), one), run, rest)
                    elif has_gaps or not n_copied:
                        _descend(tests, (0, True, uint64(width), one), run, rest)
                    else:
                        _descend(tests, (0, False, one, run_rows), copy, rest)
            first = last


@helper
def _descend(tests: Any, form: Any, run: Array, rest: Any) -> None:
    """Take a run's rows from the nodes in ``scratch[0]`` to their leaves."""
    depth, size, scratch, out = rest
    at, rows, unfinished = scratch[0], scratch[1], scratch[2]
    for _ in range(min(depth, _FIRST_STEPS)):
        for row in range(size):
            at[row] = _child(tests, form, at[row], run, row)
    for row in range(size):
        out[row], rows[row] = at[row], row
    n_left = size if depth > _FIRST_STEPS else uint64(0)
    while n_left:
        # Apart, as a store to a computed place would hold up the loads behind it.
        for row in range(n_left):
            unfinished[row] = tests[0][uint64(4) * at[row]] != at[row]
        n_kept = uint64(0)
        for row in range(n_left):
            at[n_kept], rows[n_kept], more = at[row], rows[row], uint64(unfinished[row])
            n_kept += more
        n_left = n_kept
        for _ in range(_LATER_STEPS):
            for row in range(n_left):
                at[row] = _child(tests, form, at[row], run, uint64(rows[row]))
        for row in range(n_left):
            out[rows[row]] = at[row]


@helper
def _child(tests: Any, form: Any, node: int, run: Array, row: int) -> Any:
    n_codes, has_gaps, row_step, column_step = form
    nodes, as_floats, set_starts, sets = tests
    place = uint64(4) * uint64(node)
    test = uint64(nodes[place + uint64(2)])
    x = run[(test >> uint64(1)) * column_step + row * row_step]
    side = uint64(x > as_floats[place + uint64(3)])
    if n_codes and x == x and set_starts[node] >= 0:
        side = uint64(sets[set_starts[node] + (int(x) if 0 <= x < n_codes else n_codes)])
    return nodes[place + (side | (uint64(has_gaps & (x != x)) & test))]


@helper
def _by_level(
    nodes: Array, as_floats: Array, root: int, n_levels: int, run: Array, size: int, at: Array
) -> None:
    """Take the levels that have one test each. Within one, `at` counts from its first node."""
    for row in range(size):
        at[row] = 0
    for level in range(n_levels):
        node = 4 * (root + (1 << level) - 1)
        test, threshold = np.int64(nodes[node + 2]), as_floats[node + 3]
        own, missing_right = run[(test >> 1) * _RUN :], test & 1 == 1
        for row in range(size):
            x = own[row]
            at[row] = 2 * at[row] + ((x > threshold) | ((x != x) & missing_right))
    for row in range(size):
        at[row] += root + (1 << n_levels) - 1
