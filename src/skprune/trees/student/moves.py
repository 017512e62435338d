"""Move splits, from the root down, with the leaves' values held still.

Each row at a node has an exact loss through the left subtree and another through the right. A
histogram of the differences gives the best test for that node. This is tree alternating
optimisation: Carreira-Perpiñán and Tavallali, NeurIPS 2018.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from skprune._base.jit import helper, int64, kernel, reduction_kernel, uint64
from skprune._base.typing import Array
from skprune.losses.smooth import LOGISTIC, MULTINOMIAL, POISSON, SQUARED
from skprune.trees.student.bins import MOST_BINS
from skprune.trees.student.lanes import LANES, load, repeat, total
from skprune.trees.student.model import Lesson, Student, combine, reach
from skprune.trees.student.slopes import sample

# Features are ranked on a sample of a node's rows, and the best few are then tried on all of them.
_SAMPLED_ROWS, _TRIED_FEATURES = 1000, 2


def move(student: Student, lesson: Lesson, usable: Array, rng: np.random.Generator) -> Student:
    """Give each split its best test on the `usable` features."""
    loss, n_rows = lesson.loss, len(lesson.weights)
    state, multiply = loss.state(student.scores(lesson.columns, routed=True)), loss.kind != SQUARED
    reached = np.empty((max(len(tree.nodes) for tree in student.trees), n_rows), np.uint8)
    numbers, indices = np.empty((3, n_rows + 1), np.float32), np.empty((3, n_rows + 1), np.uint32)
    histogram, trees = np.zeros((len(usable), MOST_BINS), np.float32), []
    for tree in student.trees:
        nodes, leaves, table = tree.nodes.copy(), np.empty_like(tree.leaves), loss.state(tree.value)
        combine(state, tree.leaves, loss.state(-tree.value), multiply)
        reach(nodes, lesson.columns, reached)
        _move_splits(
            (loss.kind, state, lesson.truth, lesson.weights, tree.value, table),
            (lesson.rows, lesson.columns, lesson.layout, tree.allowed & usable),
            (reached, numbers, indices, histogram),
            nodes,
            rng.random(),
            leaves,
        )
        combine(state, leaves, table, multiply)
        trees.append(replace(tree, nodes=nodes, leaves=leaves))
    return replace(student, trees=trees)


@kernel
def _move_splits(
    fit: tuple, table: tuple, scratch: tuple, nodes: Array, phase: float, leaves: Array
) -> None:
    reached, numbers, indices, _ = scratch
    order, spare, spans = indices[0], indices[1], np.zeros((len(nodes), 2), np.int64)
    for row in range(len(leaves)):
        order[row] = row
    spans[0, 1] = len(leaves)
    for index in range(len(nodes)):
        node, start, stop = nodes[index], spans[index, 0], spans[index, 1]
        rows = order[start:stop]
        if node.left == 0:
            for at in range(len(rows)):
                leaves[rows[at]] = index
            continue
        regrets = numbers[0, : len(rows)]
        _fill_regrets(fit, rows, reached[node.left], reached[node.left + 1], regrets, numbers[1])
        _choose_test(table, scratch, rows, regrets, phase, node)
        cells, sides, n_left, n_right = table[1][node.feature], node.sides, uint64(0), uint64(0)
        for at in range(len(rows)):
            row = rows[at]
            side = uint64(sides[cells[row]])
            rows[n_left] = spare[n_right] = row
            n_left, n_right = n_left + side, n_right + uint64(1) - side
        for at in range(n_right):
            rows[n_left + uint64(at)] = spare[at]
        spans[node.left, 0], spans[node.left + 1, 1] = start, stop
        spans[node.left, 1] = spans[node.left + 1, 0] = start + np.int64(n_left)


@helper
def _log(x: Any) -> np.float32:
    """A float32 logarithm that vectorises, good to 1e-6."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    rest = np.int32(bits - np.int32(twos << np.int32(23))).view(np.float32)
    z = (rest - np.float32(1)) / (rest + np.float32(1))
    series = np.float32(2) + z * z * (np.float32(2 / 3) + z * z * np.float32(0.4087))
    return np.float32(twos) * np.float32(0.69314718) + z * series


@kernel
def _fill_regrets(
    fit: tuple, rows: Array, lows: Array, highs: Array, regrets: Array, ratios: Array
) -> None:
    """Each row's loss at its leaf among `lows`, less that at its leaf among `highs`."""
    kind, state, truth, weights, value, table = fit
    width, one = state.shape[1], np.float32(1)
    for at in range(len(rows) if width == 1 else 0):
        row = rows[at]
        own, low, high = state[row, 0], lows[row], highs[row]
        step = value[low, 0] - value[high, 0]
        if kind == LOGISTIC:
            ratios[at] = (one + own * table[low, 0]) / (one + own * table[high, 0])
            regrets[at] = -truth[row, 0] * step
        elif kind == POISSON:
            regrets[at] = own * (table[low, 0] - table[high, 0]) - truth[row, 0] * step
        else:
            middle = (value[low, 0] + value[high, 0]) * np.float32(0.5)
            regrets[at] = (own + middle - truth[row, 0]) * step
    for at in range(len(rows) if width > 1 else 0):
        row = rows[at]
        linear = above = below = repeat(0)
        for lane in range(0, width, LANES):
            low, high, cell = (
                lows[row] * width + lane,
                highs[row] * width + lane,
                row * width + lane,
            )
            owns, steps = load(state, cell), load(value, low) - load(value, high)
            linear = linear - load(truth, cell) * steps
            if kind == MULTINOMIAL:
                above, below = above + owns * load(table, low), below + owns * load(table, high)
            else:
                linear = linear + (owns + load(value, high) + steps * repeat(0.5)) * steps
        regrets[at], ratios[at] = total(linear), total(above) / total(below)
    if kind in (LOGISTIC, MULTINOMIAL):
        for at in range(len(rows)):
            regrets[at] += _log(ratios[at])
    for at in range(len(rows)):
        regrets[at] *= weights[rows[at]]


@kernel
def _choose_test(
    table: tuple, scratch: tuple, rows: Array, regrets: Array, phase: float, node: Any
) -> None:
    """Give a node the test that sends left the least sum of regrets."""
    cells, columns, layout, usable = table
    _, numbers, indices, histogram = scratch
    sizes, scales, picked = numbers[1, : len(rows)], numbers[2], indices[2]
    for at in range(len(rows)):
        sizes[at] = abs(regrets[at])
    for feature in range(len(usable)):
        for place in range(layout[feature, 0]):
            histogram[feature, place] = 0
    n_picked = sample(sizes, _SAMPLED_ROWS, phase, picked, scales)
    for at in range(n_picked):
        own, amount = cells[rows[picked[at]]], regrets[picked[at]] * scales[at]
        for feature in range(len(own)):
            histogram[uint64(feature), own[feature]] += amount
    ranking = np.empty(len(usable))
    for feature in range(len(usable)):
        least = _least(histogram[feature], layout[feature, 0], layout[feature, 1])[0]
        ranking[feature] = least if usable[feature] else np.inf

    best, feature, size = np.inf, int64(node.feature), _sum(sizes)
    for _ in range(_TRIED_FEATURES + 1):
        own, column = histogram[feature], columns[feature]
        if n_picked < len(rows):
            for place in range(layout[feature, 0]):
                own[place] = 0
            for at in range(len(rows)):
                own[column[rows[at]]] += regrets[at]
        least, cut = _least(own, layout[feature, 0], layout[feature, 1])
        if usable[feature] and least < best - 1e-5 * size:
            best = least
            _set_test(node, feature, cut, own, layout[feature, 0], rows, column)
        ranking[feature] = np.inf
        for other in range(len(ranking)):
            feature = other if ranking[other] < ranking[feature] else feature
        if ranking[feature] == np.inf:
            break


@helper
def _least(sums: Array, n_bins: int, categorical: int) -> tuple[Any, int]:
    """The least sum that a test can send left, and its cut: the middle of any equal ones."""
    least, running, first, last = np.float32(np.inf), np.float32(0), 1, 1
    if categorical:
        for place in range(n_bins):
            running += min(sums[place], np.float32(0))
        return running, -1
    for place in range(1, n_bins):
        running += sums[place]
        first = place if running < least else first
        last = place if running <= least else last
        least = min(least, running)
    middle = (first + last) // 2
    for place in range(first + 1, middle + 1):
        middle = first if sums[place] != 0 else middle
    return least + min(sums[0], np.float32(0)), middle


@helper
def _set_test(
    node: Any, feature: int, cut: int, sums: Array, n_bins: int, rows: Array, column: Array
) -> None:
    """A bin that no row speaks for follows the most rows."""
    sides = node.sides
    node.feature, node.cut = feature, cut
    for place in range(n_bins):
        sides[place] = sums[place] < 0 if cut < 0 or place == 0 else place <= cut
    n_left = n_seen = 0
    for at in range(0, len(rows), len(rows) // 64 + 1):
        n_left, n_seen = n_left + sides[column[rows[at]]], n_seen + 1
    for place in range(n_bins if cut < 0 else 1):
        sides[place] = 2 * n_left > n_seen if sums[place] == 0 else sides[place]


@reduction_kernel
def _sum(values: Array) -> np.float32:
    summed = np.float32(0)
    for at in range(len(values)):
        summed += values[at]
    return summed
