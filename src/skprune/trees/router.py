"""Send dense rows down trees, faster than the libraries report their leaves.

One row at a time, half of the branches are mispredicted. Here a run of rows takes each step
together, with no branch: a leaf leads to itself, and deep trees drop their finished rows every few
steps. A run is laid out by column. It holds a feature twice if need be: with NaN as minus infinity,
which goes left, and as NaN, which goes right.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from skprune._base.jit import helper, kernel, uint64
from skprune._base.typing import Array

_RUN = 256
_FIRST_STEPS, _LATER_STEPS = 8, 3
# So many bytes of rows, and so many nodes, stay in the cache while they meet each other.
_CACHED_BYTES, _CACHED_NODES = 2**22, 2**13


@dataclass(frozen=True, eq=False)
class Router:
    """The splits of some trees, packed for routing.

    Attributes
    ----------
    slots, thresholds : arrays of shape (nodes,)
        The column of a run that a node tests, and its threshold in the rows' own type.
    children : array of shape (2 * nodes,)
    shapes : int array of shape (trees, 3)
        Each tree's depth; how many of its first levels are full and have one test each, as all of
        a symmetric tree's do; and whether it splits on categories.
    features, missing : arrays of shape (slots,)
        The feature in each column of a run, and what stands for NaN there.
    """

    bounds: Array
    slots: Array
    thresholds: Array
    children: Array
    shapes: Array
    set_starts: Array
    sets: Array
    features: Array
    missing: Array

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
    ) -> Router:
        """From the fields of `Trees` that have these names."""
        is_split, own = left >= 0, np.arange(len(left), dtype=np.uint32)
        kinds = np.where(is_split, 2 * feature + missing_left, 0)
        set_starts, sets = np.zeros(0, np.int64), np.zeros((0, 2), np.uint8)
        if category_set is not None and category_sets is not None and len(category_sets):
            on_set = is_split & (category_set >= 0)
            # Whether a row goes right: for each code, for any other number and for NaN.
            rest = np.ones_like(on_set[on_set]), ~missing_left[on_set].astype(bool)
            sets = np.column_stack([~category_sets[category_set[on_set]], *rest]).astype(np.uint8)
            set_starts = np.where(on_set, (np.cumsum(on_set) - 1) * sets.shape[1], -1)
            kinds[on_set] = 2 * feature[on_set]
        is_used = np.bincount(kinds, is_split, minlength=1) > 0
        is_used[0] |= not is_used.any()
        used = np.flatnonzero(is_used)
        slots = (np.cumsum(is_used) - 1).clip(0).astype(np.uint32)[kinds]
        children = np.empty(2 * len(left), np.uint32)
        children[::2], children[1::2] = (
            np.where(is_split, left, own),
            np.where(is_split, right, own),
        )
        thresholds, bounds = rounded_down(threshold, dtype), np.array(bounds, np.int64)
        shapes, depths = np.zeros((len(bounds) - 1, 3), np.int64), np.zeros(len(left), np.int32)
        _measure(bounds, slots, thresholds, children, set_starts, depths, shapes)
        missing = np.where(used % 2, -np.inf, np.nan).astype(dtype)
        return cls(
            bounds, slots, thresholds, children, shapes, set_starts, sets, used // 2, missing
        )

    @property
    def used(self) -> Array:
        """The features that are read, in order."""
        return np.unique(self.features)

    def leaves(self, rows: Array, trees: slice = slice(None), only_used: bool = False) -> Array:
        """Each tree's leaf for each row, as (trees, rows). `rows` may hold just `used` columns."""
        rows = np.require(rows, self.thresholds.dtype, ["C", "W", "E"])
        features = np.searchsorted(self.used, self.features) if only_used else self.features
        if features[-1] >= rows.shape[1]:  # the kernel would read past them
            raise ValueError(f"X has {rows.shape[1]} columns, which is fewer than the trees take.")
        first, last, _ = trees.indices(len(self.shapes))
        bounds, shapes = self.bounds[first : last + 1], self.shapes[first:last]
        leaves = np.empty((len(shapes), len(rows)), np.uint32)
        n_runs = max(_CACHED_BYTES // (len(features) * _RUN * rows.itemsize), 4)
        n_runs = min(n_runs if bounds[-1] - bounds[0] > _CACHED_NODES else 1, -(-len(rows) // _RUN))
        runs = np.zeros((max(n_runs, 1), len(features) * _RUN), rows.dtype)
        nodes = self.slots, self.thresholds, self.children, self.set_starts, self.sets.ravel()
        inputs = features, self.missing, rows, runs, np.empty((3, _RUN), np.uint32)
        _route(*nodes, self.sets.shape[1] - 2, bounds, shapes, *inputs, leaves)
        return leaves.view(np.int32)


def rounded_down(thresholds: Array, dtype: Any) -> Array:
    """Thresholds in `dtype`, which leave every number of that type on the side where it was."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = thresholds.astype(dtype)
        return np.where(rounded > thresholds, np.nextafter(rounded, dtype(-np.inf)), rounded)


@kernel
def _measure(
    bounds: Array,
    slots: Array,
    thresholds: Array,
    children: Array,
    set_starts: Array,
    depths: Array,
    shapes: Array,
) -> None:
    for tree in range(len(shapes)):
        root, level_tests = bounds[tree], 62
        for node in range(root, bounds[tree + 1]):
            left, right, depth = children[2 * node], children[2 * node + 1], depths[node]
            on_set = len(set_starts) > 0 and set_starts[node] >= 0
            if left != node:
                depths[left] = depths[right] = depth + 1
                shapes[tree, 0] = max(shapes[tree, 0], depth + 1)
                shapes[tree, 2] |= on_set
            if depth < level_tests:
                first = min(root + (1 << depth) - 1, node)
                alike = slots[node] == slots[first] and thresholds[node] == thresholds[first]
                in_place = left == 2 * node - root + 1 and right == left + 1
                if on_set or not (alike and in_place):
                    level_tests = depth
        shapes[tree, 1] = level_tests


@kernel
def _route(
    slots: Array,
    thresholds: Array,
    children: Array,
    set_starts: Array,
    sets: Array,
    n_codes: int,
    bounds: Array,
    shapes: Array,
    features: Array,
    missing: Array,
    rows: Array,
    runs: Array,
    scratch: Array,
    leaves: Array,
) -> None:
    at, places, unfinished, width = scratch[0], scratch[1], scratch[2], uint64(_RUN)
    for start in range(0, len(rows), len(runs) * _RUN):
        n_rows = min(len(runs) * _RUN, len(rows) - start)
        for row in range(n_rows):
            run, place = runs[row // _RUN], uint64(row % _RUN)
            for slot in range(len(features)):
                x = rows[start + row, uint64(features[slot])]
                run[uint64(slot) * width + place] = missing[slot] if np.isnan(x) else x
        first = 0
        while first < len(shapes):
            last = first + 1
            while last < len(shapes) and bounds[last + 1] - bounds[first] <= _CACHED_NODES:
                last += 1
            for begin in range(0, n_rows, _RUN):
                run, size = runs[begin // _RUN], uint64(min(_RUN, n_rows - begin))
                for tree in range(first, last):
                    root, out = bounds[tree], leaves[tree, start + begin :]
                    depth, level_tests, has_sets = shapes[tree, 0], shapes[tree, 1], shapes[tree, 2]
                    _by_level(slots, thresholds, root, level_tests, run, size, at)
                    n_steps = 0 if has_sets else max(min(depth, _FIRST_STEPS) - level_tests, 0)
                    for _ in range(n_steps):
                        for row in range(size):
                            node = uint64(at[row])
                            right = not run[slots[node] * width + row] <= thresholds[node]
                            at[row] = children[node + node + uint64(right)]
                    for row in range(size):
                        out[row], places[row] = at[row], row
                    n_left = size if depth > level_tests + n_steps else uint64(0)
                    while n_left:
                        # Apart, as a store to a computed place would hold up the loads behind it.
                        for row in range(n_left):
                            unfinished[row] = children[uint64(2) * at[row]] != at[row]
                        n_kept = uint64(0)
                        for row in range(n_left):
                            at[n_kept], places[n_kept] = at[row], places[row]
                            n_kept += uint64(unfinished[row])
                        n_left = n_kept
                        for _ in range(_LATER_STEPS):
                            for row in range(n_left):
                                node = uint64(at[row])
                                x = run[slots[node] * width + places[row]]
                                side = uint64(not x <= thresholds[node])
                                if has_sets and set_starts[node] >= 0:
                                    code = int(x) if 0 <= x < n_codes else n_codes + (x != x)
                                    side = uint64(sets[set_starts[node] + code])
                                at[row] = children[node + node + side]
                        for row in range(n_left):
                            out[places[row]] = at[row]
            first = last


@helper
def _by_level(
    slots: Array, thresholds: Array, root: int, n_levels: int, run: Array, size: int, at: Array
) -> None:
    """Take the levels that have one test each. Within one, `at` counts from its first node."""
    for row in range(size):
        at[row] = 0
    for level in range(n_levels):
        node = root + (1 << level) - 1
        column, threshold = uint64(slots[node]) * uint64(_RUN), thresholds[node]
        for row in range(size):
            at[row] = 2 * at[row] + (not run[column + row] <= threshold)
    for row in range(size):
        at[row] += root + (1 << n_levels) - 1
