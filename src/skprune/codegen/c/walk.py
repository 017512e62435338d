"""One part's trees as tables, and the walk of one row through them.

Splits lie in preorder, and leaves from left to right. A split then needs no link, only the number
of splits on its left side: going right skips those, and one leaf more than that.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skprune._base.typing import Array
from skprune.codegen.c.cells import Cells
from skprune.codegen.c.leaves import Leaves, add_leaf, fewest_bytes
from skprune.codegen.c.source import Source, each, narrowest, reader
from skprune.trees.program import Part

# About what reading a threshold through its number compiles to.
_WORTH_A_TABLE = 24

_WALK = """\
static inline void ~start($total *sum) {
    $start
}

static inline void ~add(size_t leaf, $total *sum) {
    $add
}

static inline void ~row(const $cell *row, $total *sum) {
    size_t tree, end = 0;
    ~start(sum);
    for (tree = 0; tree < $n_trees; tree++) {
        size_t n = $size, split = end, leaf = end + tree;
        end += n;
        while (n) {
            $decode
            $key x = $x, threshold = $threshold;
            if (x == @GAP ? test & 1 : $goes_right) {
                left++, split += left, leaf += left, n -= left;
            } else {
                split++, n = left;
            }
        }
        ~add(leaf, sum$column);
    }
}
"""

_IN_SET = """\
static inline int ~in_set(size_t bit) {
    return $byte >> bit % 8 & 1;
}
"""


@dataclass(frozen=True, eq=False)
class Layout:
    """One part's trees, in the order of the tables.

    Attributes
    ----------
    sizes : array of shape (trees,)
        Each tree's number of splits.
    splits : array
        The node of each split.
    lefts : array
        For each split, the number of splits on its left side.
    first_leaf : array
        For each split, the leftmost leaf below it, counted within its tree.
    cell, keys : arrays
        Each split's cell, and the highest key that goes left.
    depth : array
        For each leaf, the number of splits above it.
    """

    part: Part
    sizes: Array
    splits: Array
    lefts: Array
    first_leaf: Array
    cell: Array
    keys: Array
    depth: Array
    leaves: Leaves

    @property
    def gap_right(self) -> Array:
        return ~self.part.trees.missing_left[self.splits]

    @property
    def by_set(self) -> Array:
        return self.part.trees.category_set[self.splits] >= 0


def lay_out(part: Part, cells: Cells) -> Layout:
    trees = part.trees
    left, right, is_split = trees.left, trees.right, trees.left >= 0
    levels = [trees.bounds[:-1][is_split[trees.bounds[:-1]]]]
    while len(levels[-1]):
        below = np.r_[left[levels[-1]], right[levels[-1]]]
        levels.append(below[is_split[below]])
    n_below, split_at, leaf_at, depth = np.zeros((4, trees.n_nodes), np.intp)
    for level in reversed(levels):
        n_below[level] = 1 + n_below[left[level]] + n_below[right[level]]
    for level in levels:
        low, high = left[level], right[level]
        split_at[low], split_at[high] = split_at[level] + 1, split_at[level] + 1 + n_below[low]
        leaf_at[low], leaf_at[high] = leaf_at[level], leaf_at[level] + 1 + n_below[low]
        depth[low] = depth[high] = depth[level] + 1
    sizes = n_below[trees.bounds[:-1]]
    before = (sizes.cumsum() - sizes)[part.tree_of]
    splits, leaves = np.empty(sizes.sum(), np.intp), np.empty((sizes + 1).sum(), np.intp)
    splits[(before + split_at)[is_split]] = np.flatnonzero(is_split)
    leaves[(before + part.tree_of + leaf_at)[~is_split]] = np.flatnonzero(~is_split)
    feature = trees.feature[splits]
    limits = np.where(trees.category_set[splits] < 0, trees.threshold[splits], 0)
    return Layout(
        part=part,
        sizes=sizes,
        splits=splits,
        lefts=n_below[left[splits]],
        first_leaf=leaf_at[splits],
        cell=cells.of(feature),
        keys=cells.keys(feature, limits),
        depth=depth[leaves],
        leaves=fewest_bytes(part, leaves),
    )


def write_walk(source: Source, layout: Layout, cells: Cells) -> dict[str, str]:
    """``~row``. Gives the expressions that read the tables, for the batch code to use too."""
    part, leaves = layout.part, layout.leaves
    keys, by_set = layout.keys.copy(), layout.by_set
    # A test is a cell, then whether it is tested by a set if any is, then whether gaps go right.
    flags = 2 if by_set.any() else 1
    tests = layout.cell << flags | by_set << 1 | layout.gap_right
    goes_right = "x > threshold"
    if by_set.any():
        keys[by_set] = _write_sets(source, layout)
        goes_right = f"test & 2 ? !~in_set((size_t)(threshold + x)) : {goes_right}"
    start = source.read("~starts", leaves.start, "k" if part.width > 1 else "0")
    starts = ["size_t k;", f"{each(part.width)} sum[k] = {start};"]
    column = source.read("~columns", narrowest(part.trees.column), "tree")
    fields = {
        "total": leaves.total,
        "n_trees": str(part.trees.n_trees),
        "size": source.read("~sizes", narrowest(layout.sizes), "tree"),
        "decode": _decode(source, tests, layout.lefts),
        "at": f"row + (test >> {flags})",
        "threshold": _threshold(source, keys, cells),
        "goes_right": goes_right,
        "column": f" + {column}" * (column != "0"),
        **cells.names,
    }
    source.count("columns" * (column != "0"), "wide tests" * bool(tests.max(initial=0) > 255))
    source.count("several scores" * (part.width > 1), f"sums {leaves.start.itemsize}")
    source.function(
        _WALK,
        "walk",
        start=starts if part.width > 1 else [f"*sum = {start};"],
        add=[*add_leaf(source, leaves), "(void)leaf;"],
        x=cells.key(source, fields["at"]),
        **fields,
    )
    return fields


def _decode(source: Source, tests: Array, lefts: Array) -> str:
    """The declaration of `test` and `left`. They share a word where that is smaller."""
    tests, lefts = narrowest(tests), narrowest(lefts)
    bits = int(lefts.max(initial=0)).bit_length()
    both = narrowest(tests.astype(np.int64) << bits | lefts)
    if bits and both.itemsize < tests.itemsize + lefts.itemsize:
        source.count("shared word")
        word = source.read("~tests", both, "split")
        return f"size_t both = {word}, test = both >> {bits}, left = both & {2**bits - 1};"
    test, left = source.read("~tests", tests, "split"), source.read("~lefts", lefts, "split")
    return f"size_t test = {test}, left = {left};"


def _threshold(source: Source, keys: Array, cells: Cells) -> str:
    scale = ""
    if keys.itemsize == 4 and len(keys) and not (keys % 2**16).any():
        keys, scale = keys >> 16, " * 65536"
    keys = narrowest(keys)
    distinct, which = np.unique(keys, return_inverse=True)
    which, index = narrowest(which), "split"
    if distinct.nbytes + which.nbytes + _WORTH_A_TABLE < keys.nbytes and len(distinct) > 1:
        keys, index = distinct, source.read("~threshold_of", which, "split")
    return f"({cells.names['key']}){source.read('~thresholds', keys, index)}{scale}"


def _write_sets(source: Source, layout: Layout) -> Array:
    """``~in_set``, and the first bit of each split's set."""
    trees = layout.part.trees
    nodes = layout.splits[layout.by_set]
    pairs = np.c_[trees.category_set[nodes], trees.n_categories[trees.feature[nodes]]]
    distinct, which = np.unique(pairs, axis=0, return_inverse=True)
    sets = [trees.category_sets[row, :size] for row, size in distinct]
    # Sets of one code, or of all but one, are windows on one strip. So one-hot columns stay small.
    odd = [np.flatnonzero(own != (2 * own.sum() > len(own))) for own in sets]
    longest = max((len(own) for own, at in zip(sets, odd, strict=True) if len(at) == 1), default=0)
    strip = np.arange(2 * longest) == longest
    bits, firsts, end = [strip, ~strip], [], 4 * longest
    for own, at in zip(sets, odd, strict=True):
        if len(at) == 1:
            firsts.append((1 if own[at[0]] else 3) * longest - at[0])
        else:
            bits.append(own)
            firsts.append(end)
            end += len(own)
    table = source.table("~sets", np.packbits(np.hstack(bits), bitorder="little"))
    source.function(_IN_SET, "sets", byte=reader(np.uint8, f"{table}[bit / 8]"))
    return np.array(firsts)[which.ravel()]
