"""The passes over rows and nodes that refitting and cutting are made of.

Tables are float32, with one column or a multiple of `LANES`, so that a leaf's whole vector is
added in a few instructions. Indices are uint32, which spares the test for negative ones.
"""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from skprune._base.jit import helper, kernel
from skprune._base.typing import Array

LANES = 8


def padded(width: int) -> int:
    return 1 if width == 1 else -(-width // LANES) * LANES


@intrinsic
def _add_vector(typing_context: Any, into: Any, at: Any, source: Any, start: Any) -> Any:
    """``into.flat[at : at + LANES] += source.flat[start : start + LANES]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(position: int) -> Any:
            array = context.make_array(signature.args[position])
            data = array(context, builder, arguments[position]).data
            vector = ir.VectorType(ir.FloatType(), LANES).as_pointer()
            return builder.bitcast(builder.gep(data, [arguments[position + 1]]), vector)

        old, extra = (builder.load(address(position), align=4) for position in (0, 2))
        builder.store(builder.fadd(old, extra), address(0), align=4)

    return numba.void(into, at, source, start), generate


_add_lanes: Any = _add_vector


@helper
def _add_row(into: Array, at: int, source: Array, start: int, width: int) -> None:
    _add_lanes(into, at, source, start)
    lane = LANES
    while lane < width:
        _add_lanes(into, at + lane, source, start + lane)
        lane += LANES


def gather(leaves: Array, column: Array, table: Array, scores: Array) -> None:
    """Add to each row's scores the table's entry for its leaf in each tree."""
    if table.shape[1] > 1:
        _gather_vectors(leaves, table, scores)
        return
    for k, trees in _by_column(column, scores):
        own = np.ascontiguousarray(scores[:, k])
        _gather_numbers(leaves, trees, table.reshape(-1), own)
        scores[:, k] = own


def scatter(leaves: Array, column: Array, per_row: Array, table: Array) -> None:
    """Add each row's entry to its leaf in each tree: the transpose of `gather`."""
    if table.shape[1] > 1:
        _scatter_vectors(leaves, per_row, table)
        return
    for k, trees in _by_column(column, per_row):
        _scatter_numbers(leaves, trees, np.ascontiguousarray(per_row[:, k]), table.reshape(-1))


def _by_column(column: Array, scores: Array) -> Iterator[tuple[int, Array]]:
    """Each output and its trees, as a multiclass booster has them."""
    for k in range(scores.shape[1]):
        if len(trees := (column == k).nonzero()[0]):
            yield k, trees


@kernel
def _gather_numbers(leaves: Array, trees: Array, values: Array, scores: Array) -> None:
    in_fours = len(trees) // 4 * 4
    for at in range(0, in_fours, 4):
        a, b = leaves[trees[at]], leaves[trees[at + 1]]
        c, d = leaves[trees[at + 2]], leaves[trees[at + 3]]
        for row in range(len(scores)):
            scores[row] += (values[a[row]] + values[b[row]]) + (values[c[row]] + values[d[row]])
    for at in range(in_fours, len(trees)):
        own = leaves[trees[at]]
        for row in range(len(scores)):
            scores[row] += values[own[row]]


@kernel
def _scatter_numbers(leaves: Array, trees: Array, per_row: Array, sums: Array) -> None:
    # Four trees at a time, so that rows with one leaf do not wait for each other.
    in_fours = len(trees) // 4 * 4
    for at in range(0, in_fours, 4):
        a, b = leaves[trees[at]], leaves[trees[at + 1]]
        c, d = leaves[trees[at + 2]], leaves[trees[at + 3]]
        for row in range(len(per_row)):
            entry = per_row[row]
            sums[a[row]] += entry
            sums[b[row]] += entry
            sums[c[row]] += entry
            sums[d[row]] += entry
    for at in range(in_fours, len(trees)):
        own = leaves[trees[at]]
        for row in range(len(per_row)):
            sums[own[row]] += per_row[row]


@kernel
def _gather_vectors(leaves: Array, table: Array, scores: Array) -> None:
    width = table.shape[1]
    for own in leaves:
        for row in range(len(own)):
            _add_row(scores, row * width, table, own[row] * width, width)


@kernel
def _scatter_vectors(leaves: Array, per_row: Array, table: Array) -> None:
    width = table.shape[1]
    for own in leaves:
        for row in range(len(own)):
            _add_row(table, own[row] * width, per_row, row * width, width)


@kernel
def renumber(leaves: Array, trees: Array, place: Array, out: Array) -> None:
    """``out = place[leaves[trees]]``, without NumPy's wide copies of the indices."""
    for index in range(len(trees)):
        own, new = leaves[trees[index]], out[index]
        for row in range(len(own)):
            new[row] = place[own[row]]


@kernel
def descend(family: Array, share: Array, steps: Array, table: Array) -> None:
    """Fill in each node's value, from zero at the roots and the step across each split.

    `family` holds each split's node, left child and right child. A step is the left value less
    the right, and is divided so that the mean, with `share` on the left, stays the parent's.
    """
    for split in range(len(family)):
        node, left, right = family[split, 0], family[split, 1], family[split, 2]
        for k in range(table.shape[1]):
            base = table[node, k] - share[split] * steps[split, k]
            table[left, k] = base + steps[split, k]
            table[right, k] = base


@kernel
def ascend(family: Array, of_left: Array, of_right: Array, table: Array, out: Array) -> None:
    """Sum the leaves' entries up to the roots, and give each split a mix of its two sides."""
    for split in range(len(family) - 1, -1, -1):
        node, left, right = family[split, 0], family[split, 1], family[split, 2]
        for k in range(table.shape[1]):
            low, high = table[left, k], table[right, k]
            table[node, k] = low + high
            out[split, k] = of_left[split] * low + of_right[split] * high
