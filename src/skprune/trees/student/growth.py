"""Grow new splits in every tree, and new trees, where the gradient is steepest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skprune._base.jit import helper, kernel, uint64
from skprune._base.typing import Array
from skprune.trees.student.backfit import Backfit
from skprune.trees.student.lanes import LANES, load, repeat, store, total
from skprune.trees.student.model import MOST_NODES, NODE, Student, Tree, descend
from skprune.trees.student.slopes import sample

# New splits are found on a sample of the rows and on coarse bins. Moving them makes them exact.
_SAMPLED_ROWS, _COARSE_BINS = 5000, 32


def grow(fit: Backfit, quotas: Sequence[int], usable: Array, rng: np.random.Generator) -> Student:
    """Add up to `quotas` splits to the trees in turn, on the `usable` features."""
    lesson = fit.lesson
    n_rows, width = lesson.truth.shape
    picked, scales = np.empty(n_rows + 1, np.uint32), np.empty(n_rows + 1, np.float32)
    counts, categorical = lesson.layout.T
    shifts = np.where(categorical, 0, np.ceil(np.log2(counts / _COARSE_BINS)).clip(0)).astype(int)
    starts = np.cumsum([0, *(((counts - 2) >> shifts) + 2)])
    histogram = np.empty((starts[-1] + 2, 2 * width), np.float32)
    count = max(_SAMPLED_ROWS, 4 * fit.student.n_nodes)
    for index, (tree, quota) in enumerate(zip(fit.student.trees, quotas, strict=True)):
        old = len(tree.nodes)
        nodes, leaves = np.zeros(min(old + 2 * quota, MOST_NODES), NODE), tree.leaves.copy()
        if len(nodes) == old:
            continue
        nodes[:old], origin = tree.nodes, np.arange(len(nodes))
        slopes, sizes = fit.slopes()
        # A floor, as the curvature of rows that are already right counts too.
        n = sample(sizes + sizes.mean() / 3, count, rng.random(), picked, scales)
        penalty = np.float32(lesson.penalty)
        table = lesson.rows, lesson.layout, shifts, starts, tree.allowed & usable, penalty
        size = _grow(table, (picked[:n], scales, slopes), histogram, leaves, nodes, old, origin)
        descend(nodes[:size], old, lesson.columns, leaves)
        fit.step(index, Tree(nodes[:size], tree.value[origin[:size]], leaves, tree.allowed))
    return fit.student


@kernel
def _grow(
    table: tuple,
    drawn: tuple,
    histogram: Array,
    leaves: Array,
    nodes: Array,
    size: int,
    origin: Array,
) -> int:
    """Split the best leaf until `nodes` is full, and say how many there then are."""
    picked, cells = drawn[0], table[0]
    gains, where = np.zeros(len(nodes)), np.empty(len(picked), np.uint8)
    members = np.empty(len(picked) + 1, np.uint32)
    for at in range(len(picked)):
        where[at] = leaves[picked[at]]
    examined = 0
    while size + 2 <= len(nodes):
        for leaf in range(examined, size):
            if nodes[leaf].left == 0:
                count = 0
                for at in range(len(where)):
                    members[uint64(count)] = at
                    count += where[at] == leaf
                gains[leaf] = _best_split(table, drawn, members[:count], histogram, nodes[leaf])
        best, examined = 0, size
        for leaf in range(size):
            best = leaf if gains[leaf] > gains[best] else best
        if gains[best] <= 0:
            break
        node = nodes[best]
        node.left, gains[best] = size, 0
        origin[size] = origin[size + 1] = origin[best]
        for at in range(len(where)):
            if where[at] == best:
                where[at] = size + 1 - node.sides[cells[picked[at], node.feature]]
        size += 2
    return size


@kernel
def _best_split(table: tuple, drawn: tuple, members: Array, histogram: Array, node: Any) -> float:
    """Give a leaf its best test, and return the gain."""
    cells, layout, shifts, starts, usable, penalty = table
    picked, scales, slopes = drawn
    if len(members) < 2:
        return 0.0
    span, flat = slopes.shape[1], histogram.reshape(-1)
    for at in range(len(flat)):
        flat[at] = 0
    places = np.empty(len(usable), np.uint32)
    for at in members:
        row, scale = picked[at], scales[at]
        own = cells[row]
        for feature in range(len(places)):
            coarse = ((own[feature] - 1) >> shifts[feature]) + 1
            places[feature] = (starts[feature] + coarse) * span
        if span == 2:
            gradient, curvature = slopes[row, 0] * scale, slopes[row, 1] * scale
            for feature in range(len(places)):
                place = uint64(places[feature])
                flat[place] += gradient
                flat[place + uint64(1)] += curvature
            continue
        for lane in range(0, span, LANES):
            amounts = load(slopes, row * span + lane) * repeat(scale)
            for feature in range(len(places)):
                store(flat, places[feature] + lane, load(flat, places[feature] + lane) + amounts)

    # The histogram's last two rows hold the leaf's sums, and those of the left side.
    whole, side = starts[-1], starts[-1] + 1
    for place in range(starts[1]):
        _add(histogram, whole, place)
    best, unsplit, order = 0.0, _gain(histogram, whole, side, penalty), np.empty(256, np.int64)
    for feature in range(len(usable)):
        if not usable[feature]:
            continue
        first, n_bins = starts[feature], starts[feature + 1] - starts[feature]
        categorical, gaps = layout[feature, 1], _mass(histogram, first) > 0
        for gaps_left in range(2 if gaps and not categorical else 1):
            for place in range(n_bins):
                order[place] = (place + 1 - gaps_left) % n_bins
            if categorical:
                _order_categories(histogram[first : first + n_bins], penalty, order)
            for k in range(span):
                histogram[side, k] = 0
            found = -1
            for place in range(n_bins - 1):
                _add(histogram, side, first + order[place])
                gain = _gain(histogram, whole, side, penalty) - unsplit
                if gain > best and (categorical or order[place]):
                    best, found = gain, place
            if found < 0:
                continue
            node.feature, sides = feature, node.sides
            node.cut = (
                -1 if categorical else min(order[found] << shifts[feature], layout[feature, 0] - 1)
            )
            for place in range(layout[feature, 0]):
                sides[place] = place <= node.cut
            for place in range(found + 1 if categorical else 0):
                sides[order[place]] = 1
            if not categorical:
                sides[0] = gaps_left
    return best


@helper
def _add(histogram: Array, into: int, source: int) -> None:
    span = histogram.shape[1]
    if span == 2:
        histogram[uint64(into), 0] += histogram[uint64(source), 0]
        histogram[uint64(into), 1] += histogram[uint64(source), 1]
        return
    for lane in range(0, span, LANES):
        at = into * span + lane
        store(histogram, at, load(histogram, at) + load(histogram, source * span + lane))


@helper
def _mass(histogram: Array, place: int) -> Any:
    mass = np.float32(0)
    for k in range(histogram.shape[1] // 2, histogram.shape[1]):
        mass += histogram[place, k]
    return mass


@helper
def _gain(histogram: Array, whole: int, side: int, penalty: float) -> float:
    """Twice the fall in loss from a Newton step on one side, and another on the rest."""
    span = histogram.shape[1]
    if span == 2:
        slope, bend = histogram[uint64(side), 0], histogram[uint64(side), 1]
        other, rest = histogram[uint64(whole), 0] - slope, histogram[uint64(whole), 1] - bend
        return slope * slope / (bend + penalty) + other * other / (rest + penalty)
    gains, ridge = repeat(0), repeat(penalty)
    for lane in range(0, span // 2, LANES):
        own, both = side * span + lane, whole * span + lane
        slopes, bends = load(histogram, own), load(histogram, own + span // 2)
        others, rests = load(histogram, both) - slopes, load(histogram, both + span // 2) - bends
        gains = gains + slopes * slopes / (bends + ridge) + others * others / (rests + ridge)
    return total(gains)


@kernel
def _order_categories(sums: Array, penalty: float, order: Array) -> None:
    """Sort the bins by their Newton step, in the output where they differ most."""
    width, most, output = sums.shape[1] // 2, -1.0, 0
    for k in range(width):
        spread = 0.0
        for place in range(len(sums)):
            spread += sums[place, k] ** 2 / (sums[place, width + k] + penalty)
        if spread > most:
            most, output = spread, k
    steps = np.empty(len(sums), np.float32)
    for place in range(len(sums)):
        step, at = sums[place, output] / (sums[place, width + output] + penalty), place
        while at and steps[at - 1] > step:
            steps[at], order[at] = steps[at - 1], order[at - 1]
            at -= 1
        steps[at], order[at] = step, place
