"""The two ways to send a block of rows through one part's trees. Neither has a branch to guess."""

from __future__ import annotations

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.c.cells import Cells
from skprune.codegen.c.source import Source, narrowest
from skprune.codegen.c.walk import Layout

# A rank is a byte, and the last is a gap's. Cuts are counted four at a time.
_CUTS_A_LANE, _GAP_RANK, _CUTS_A_PASS = 252, 255, 4
# Instructions for each row with 16-byte vectors, the narrowest in use.
_A_SPLIT, _A_CUT, _A_LANE, _A_SORTING_STEP = 0.55, 0.7, 7, 9
_MOST_LEAF_BYTES, _MOST_LANES = 2**14, 700

_SORTING = """\
/* Each split sorts the rows that reach it onto its two sides. A list holds rows by where they
   start; splits write to its first two thirds in turn. */
static inline void ~block(const $cell *rows, size_t n_rows, @sums *sums) {
    uint32_t list[3 * @BLOCK];
    struct { uint32_t split, leaf, n, from, count; } waiting[$most_waiting];
    size_t tree, i, top, end = 0;
    for (i = 0; i < n_rows; i++)
        ~start(sums[i].$member), list[2 * @BLOCK + i] = (uint32_t)(i * $stride);
    for (tree = 0; tree < $n_trees; tree++) {
        waiting->split = (uint32_t)end, waiting->leaf = (uint32_t)(end + tree);
        waiting->n = $size, end += waiting->n;
        waiting->from = 2 * @BLOCK, waiting->count = (uint32_t)n_rows;
        for (top = 1; top--;) {
            size_t split = waiting[top].split, leaf = waiting[top].leaf, n = waiting[top].n;
            size_t from = waiting[top].from, count = waiting[top].count;
            while (n && count) {
                $decode
                size_t to = (from + @BLOCK) % (2 * @BLOCK), front = 0, flip = !(test & 1);
                const $cell *row = rows, *cells = $at;
                $key threshold = $threshold;
                $sort
                waiting[top].split = (uint32_t)(split + left + 1);
                waiting[top].leaf = (uint32_t)(leaf + left + 1);
                waiting[top].n = (uint32_t)(n - left - 1);
                waiting[top].from = (uint32_t)(flip ? to : to + front);
                waiting[top].count = (uint32_t)(flip ? front : count - front);
                split++, n = left, from = flip ? to + front : to;
                count -= waiting[top].count;
                top += waiting[top].count > 0;
            }
            if (count) {
                $add
            }
        }
    }
}
"""

_RANKING = """\
/* Each cell becomes a byte: its rank among its thresholds. Then every split runs on every row,
   parents first, and moves those that are at it. A compiler can vectorise these loops. */
static inline void ~block(const $cell *rows, size_t n_rows, @sums *sums) {
    uint8_t ranks[$n_lanes][@BLOCK], at[@BLOCK];
    $number x[@BLOCK] = {0};
    $total leaves[$most_leaves][$width];
    size_t lane, cut = 0, tree, split = 0, leaf = 0, i, j, k;
    for (lane = 0; lane < $n_lanes; lane++) {
        const $cell *cells = rows + $lane_cell;
        $key rank[@BLOCK];
        for (i = 0; i < n_rows; i++) x[i] = $x;
        for (i = 0; i < @BLOCK; i++) rank[i] = $is_gap ? $gap_rank : 0;
        for (j = $lane_passes; j--; cut += 4) {
            $number $cuts;
            for (i = 0; i < @BLOCK; i++)
                rank[i] += (x[i] > a) + (x[i] > b) + (x[i] > c) + (x[i] > d);
        }
        for (i = 0; i < @BLOCK; i++) ranks[lane][i] = (uint8_t)rank[i];
    }
    for (i = 0; i < n_rows; i++) ~start(sums[i].$member);
    for (tree = 0; tree < $n_trees; tree++) {
        size_t n = $size;
        for (i = 0; i < @BLOCK; i++) at[i] = 0;
        for (j = 0; j < n; j++, split++) {
            size_t own = $lane_of;
            uint8_t here = $here, jump = $jump, turn = $turn;
            int8_t last = $last;
            /* Turning the ranks around puts a gap below or above all the others. */
            for (i = 0; i < @BLOCK; i++) {
                uint8_t moves = (at[i] == here) & ((int8_t)(uint8_t)(ranks[own][i] + turn) > last);
                at[i] = (uint8_t)(at[i] + (moves ? jump : 0));
            }
        }
        for (j = 0; j <= n; j++) {
            for (k = 0; k < $width; k++) leaves[j][k] = 0;
            ~add(leaf++, leaves[j]);
        }
        for (i = 0; i < n_rows; i++)
            for (k = 0; k < $width; k++) sums[i].$member[k$column] += leaves[at[i]][k];
    }
}
"""

_NUMBER = """\
static inline $cell @number($key key) {
    union { $cell number; $key bits; } cell;
    cell.bits = key < 0 ? -key | @GAP : key;
    return cell.number;
}
"""


def write_block(
    source: Source, layout: Layout, cells: Cells, member: str, fields: dict[str, str]
) -> tuple[int, bool]:
    """``~block``. Gives the stack that it takes for each row, and whether it ranks the cells.

    `fields` are the expressions that read the walk's tables.
    """
    fields = fields | {"member": member, "stride": str(max(1, len(cells.features)))}
    # Floats compare faster than keys are made, but flags can turn the limit just below 0 into 0.
    floats = cells.in_place and cells.dtype.kind == "f" and not (layout.keys == -1).any()
    fields["number"] = fields["cell" if floats else "key"]
    load = "*({})" if floats else cells.key(source, "{}")
    lane_of, rank, lanes = _lanes(layout)
    if _ranking_pays(layout, lanes):
        x = load.format(f"cells + i * {fields['stride']}")
        _write_ranking(source, layout, cells, fields | {"x": x}, floats, lane_of, rank, lanes)
        return len(lanes) + 1 + 2 * cells.key_dtype.itemsize, True
    if floats:
        source.function(_NUMBER, **cells.names)

    def sort(to_front: str) -> list[str]:
        return [
            "    for (i = count; i--;) {",
            "        uint32_t start = list[from + i];",
            f"        {fields['number']} x = {load.format('cells + start')};",
            "        list[to + front] = list[to + front + i] = start;",
            f"        front += {to_front};",
            "    }",
        ]

    # A gap's side is at the back.
    known = "" if floats else " & (x != @GAP)"
    lines = [f"{fields['number']} limit = {'@number(threshold)' if floats else 'threshold'};"]
    if layout.by_set.any():
        in_set = "x != @GAP && (size_t)~in_set((size_t)(threshold + x)) != flip"
        lines += ["if (test & 2)", *sort(in_set), "else"]
    lines += ["if (flip)", *sort("x > limit"), "else", *sort(f"(x <= limit){known}")]
    own, width = (
        f"sums[list[from + i] / {fields['stride']}].{member}",
        layout.leaves.values.shape[1],
    )
    add = [
        f"{fields['total']} value[{width}] = {{0}};",
        "size_t k;",
        "~add(leaf, value);",
        "for (i = 0; i < count; i++)",
        f"    for (k = 0; k < {width}; k++) {own}[k{fields['column']}] += value[k];",
    ]
    if f"{source.prefix}votes" in source.tables:
        add = [f"for (i = 0; i < count; i++) ~add(leaf, {own}{fields['column']});"]
    most_waiting = int(layout.depth.max()) + 1
    source.function(_SORTING, sort=lines, add=add, most_waiting=most_waiting, **fields)
    return 12, False


def _lanes(layout: Layout) -> tuple[Array, Array, list[tuple[int, Array]]]:
    """Each split's lane and its cut's rank there; and each lane's cell and sorted cuts."""
    lane_of, rank = np.zeros((2, len(layout.cell)), np.intp)
    lanes: list[tuple[int, Array]] = []
    order = np.argsort(layout.cell, kind="stable")
    used, firsts = np.unique(layout.cell[order], return_index=True)
    for cell, own in zip(used.tolist(), np.split(order, firsts[1:]), strict=False):
        cuts, which = np.unique(layout.keys[own], return_inverse=True)
        lane_of[own], rank[own] = len(lanes) + which // _CUTS_A_LANE, which % _CUTS_A_LANE
        lanes += [(cell, cuts[at : at + _CUTS_A_LANE]) for at in range(0, len(cuts), _CUTS_A_LANE)]
    return lane_of, rank, lanes


def _ranking_pays(layout: Layout, lanes: list[tuple[int, Array]]) -> bool:
    most_leaves = int(layout.sizes.max()) + 1
    leaf_bytes = most_leaves * layout.leaves.values.shape[1] * layout.leaves.start.itemsize
    fits = most_leaves <= 256 and leaf_bytes <= _MOST_LEAF_BYTES and 0 < len(lanes) <= _MOST_LANES
    if layout.by_set.any() or not fits:
        return False
    ranking = _A_SPLIT * len(layout.splits) + sum(_A_LANE + _A_CUT * len(cuts) for _, cuts in lanes)
    mean_depths = np.add.reduceat(layout.depth, np.r_[0, (layout.sizes + 1).cumsum()[:-1]])
    return bool(ranking < _A_SORTING_STEP * (mean_depths / (layout.sizes + 1)).sum())


def _write_ranking(
    source: Source,
    layout: Layout,
    cells: Cells,
    fields: dict[str, str],
    floats: bool,
    lane_of: Array,
    rank: Array,
    lanes: list[tuple[int, Array]],
) -> None:
    most = np.iinfo(cells.key_dtype).max
    padded = [
        np.pad(cuts, (0, -len(cuts) % _CUTS_A_PASS), constant_values=most) for _, cuts in lanes
    ]
    cuts = np.hstack(padded)
    if floats:  # the largest key is a NaN, which no number is above
        source.function(_NUMBER, **cells.names)
    gap_left = ~layout.gap_right

    def read(name: str, values: Array, index: str = "split") -> str:
        return source.read(f"~{name}", narrowest(values), index)

    number = "@number" * floats
    four = [source.read("~cuts", cuts, f"cut + {i}") for i in range(_CUTS_A_PASS)]
    source.function(
        _RANKING,
        n_lanes=len(lanes),
        most_leaves=int(layout.sizes.max()) + 1,
        width=layout.leaves.values.shape[1],
        lane_cell=read("lane_cells", np.array([cell for cell, _ in lanes]), "lane"),
        lane_passes=read("passes", np.array([len(own) // _CUTS_A_PASS for own in padded]), "lane"),
        is_gap="x[i] != x[i]" if floats else "x[i] == @GAP",
        gap_rank=_GAP_RANK,
        cuts=", ".join(f"{name} = {number}({cut})" for name, cut in zip("abcd", four, strict=True)),
        lane_of=read("lanes", lane_of),
        here=read("heres", layout.first_leaf),
        jump=read("jumps", layout.lefts + 1),
        turn=read("turns", 128 + gap_left),
        last=read("lasts", rank + gap_left - 128),
        **fields,
    )
