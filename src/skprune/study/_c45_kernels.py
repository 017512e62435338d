"""Grow, prune and apply a C4.5 tree (Quinlan, 1993, with the numeric splits of Quinlan, 1996).

A table is held by columns, with NaN for a missing cell and codes from 0 for a nominal one. A node's
children lie side by side. A row with a missing cell goes down every branch, in the shares of the
known rows, so each node has a list of rows and weights of its own.
"""

from typing import NamedTuple

import numpy as np

from skprune._base.jit import helper, kernel, uint64
from skprune._base.typing import Array

# Differences below this are rounding. C4.5's own allowances follow.
_EQUAL = 1e-6
_GAIN_SLACK, _TRAINING_SLACK, _PRUNING_SLACK = 1e-3, 1e-3, 0.1
_MOST_LEAST_SIDE, _MANY_VALUES = 25.0, 0.3


class Table(NamedTuple):
    columns: Array
    n_values: Array  # of each nominal column; 0 for a numeric one
    y: Array


class Nodes(NamedTuple):
    feature: Array  # -1 at a leaf
    threshold: Array  # the first branch takes values up to it
    first: Array
    counts: Array  # the weight of each class


@helper
def _info(weight: float, known: Array) -> float:
    """w log2 w, looked up where all weights are whole."""
    if len(known):
        return known[uint64(weight)]
    return weight * np.log2(weight) if weight > _EQUAL else 0.0


@helper
def _entropy(counts: Array, known: Array) -> float:
    """In bits, times the total weight."""
    total, parts = 0.0, 0.0
    for count in counts:
        total, parts = total + count, parts + _info(count, known)
    return _info(total, known) - parts


@helper
def _arity(n_values: Array, feature: int) -> int:
    return n_values[feature] if n_values[feature] else 2


@helper
def _branch(value: float, n_values: int, threshold: float) -> int:
    return -1 if np.isnan(value) else int(value) if n_values else int(value > threshold)


@kernel
def _nominal_split(
    table: Table, feature: int, rows: Array, weight: Array, least: float, known: Array, tally: Array
) -> tuple[float, float]:
    """The bits gained on known cells, or -1 if it is not allowed, and the split's own bits."""
    column, n_values, missing = table.columns[feature], table.n_values[feature], 0.0
    tally[: n_values + 1] = 0
    for row in rows:
        if np.isnan(column[row]):
            missing += weight[row]
        else:
            tally[int(column[row]), table.y[row]] += weight[row]
            tally[n_values, table.y[row]] += weight[row]
    gain, total, spread, large = _entropy(tally[n_values], known), missing, 0.0, 0
    for value in range(n_values):
        size = tally[value].sum()
        gain -= _entropy(tally[value], known)
        total, spread, large = total + size, spread + _info(size, known), large + (size > least)
    if large < 2:
        return -1.0, 0.0
    return gain, _info(total, known) - spread - _info(missing, known)


@kernel
def _numeric_split(
    table: Table, feature: int, rows: Array, weight: Array, least: float, known: Array, tally: Array
) -> tuple[float, float, float]:
    """The same, and the threshold. `rows` are sorted, and `tally[2]` holds all their classes."""
    column, y, left, right = table.columns[feature], table.y, tally[0], tally[1]
    n_known, missing, present, parts = len(rows), 0.0, 0.0, 0.0
    for label in range(len(left)):
        left[label], right[label] = 0.0, tally[2, label]
    while n_known and np.isnan(column[rows[n_known - 1]]):
        n_known -= 1
        right[y[rows[n_known]]] -= weight[rows[n_known]]
        missing += weight[rows[n_known]]
    for count in right:
        present, parts = present + count, parts + _info(count, known)
    before = _info(present, known) - parts
    side = max(least, min(0.1 * present / len(left), _MOST_LEAST_SIDE) - _EQUAL)
    best, place, best_size, size, n_cuts = before, -1, 0.0, 0.0, 0
    step = _EQUAL * present
    for index in range(n_known - 1):
        row = uint64(rows[index])
        label, own = uint64(y[row]), weight[row]
        parts += (_info(left[label] + own, known) - _info(left[label], known)) + (
            _info(right[label] - own, known) - _info(right[label], known)
        )
        left[label] += own
        right[label] -= own
        size += own
        if size > side and present - size > side and column[row] < column[uint64(rows[index + 1])]:
            n_cuts += 1
            after = _info(size, known) + _info(present - size, known) - parts
            if after < best - step:
                best, place, best_size = after, index, size
    if place < 0:
        return -1.0, 0.0, 0.0
    # Choosing among many thresholds is charged the bits that it takes to name one.
    total = present + missing
    gain = before - best - np.log2(n_cuts)
    spread = _info(total, known) - _info(missing, known) - _info(best_size, known)
    low, high = column[rows[place]], column[rows[place + 1]]
    middle = low * (0.5 - _EQUAL) + high * (0.5 + _EQUAL)  # so that rounding cannot miss halfway
    middle = middle if low <= middle < high else low
    return gain if gain > step else -1.0, spread - _info(present - best_size, known), middle


@kernel
def _divide(
    table: Table, feature: int, threshold: float, rows: Array, weights: Array
) -> list[tuple[Array, Array]]:
    """The rows and weights of each branch."""
    arity, column = _arity(table.n_values, feature), table.columns[feature]
    shares, sizes = np.zeros(arity), np.zeros(arity + 1, np.int64)
    for index, row in enumerate(rows):
        branch = _branch(column[row], table.n_values[feature], threshold)
        sizes[branch] += 1
        if branch >= 0:
            shares[branch] += weights[index]
    present, parts = shares.sum(), []
    for branch in range(arity):
        shares[branch] = shares[branch] / present if present else 1 / arity
        size = sizes[branch] + sizes[-1] * (shares[branch] > 0)
        parts.append((np.empty(size, np.int32), np.empty(size)))
        sizes[branch] = 0
    for index, row in enumerate(rows):
        own = _branch(column[row], table.n_values[feature], threshold)
        for branch in range(arity) if own < 0 else range(own, own + 1):
            if own >= 0 or shares[branch]:
                parts[branch][0][sizes[branch]] = row
                parts[branch][1][sizes[branch]] = weights[index] * (
                    shares[branch] if own < 0 else 1
                )
                sizes[branch] += 1
    return parts


@helper
def _count(y: Array, rows: Array, weights: Array, counts: Array) -> None:
    counts[:] = 0
    for index, row in enumerate(rows):
        counts[y[row]] += weights[index]


@helper
def _errors(counts: Array) -> float:
    total, most = 0.0, 0.0
    for count in counts:
        total, most = total + count, max(most, count)
    return total - most


@kernel
def grow(
    table: Table, weights: Array, order: Array, least: float, known: Array, nodes: Nodes
) -> int:
    """The number of nodes, or -1 if they need more room. `order` sorts each numeric column."""
    (n_features, n_rows), n_classes = table.columns.shape, nodes.counts.shape[1]
    tally = np.zeros((max(table.n_values.max() + 1, 3), n_classes))
    classes, scores = np.zeros((3, n_classes)), np.zeros((n_features, 3))
    weight, inside = np.zeros(n_rows), np.zeros(n_rows, np.uint8)
    # A column of very many values would raise the mean gain that a split must reach.
    counted = table.n_values < _MANY_VALUES * weights.sum()
    counted = counted if counted.any() else ~counted
    least -= _EQUAL
    stack, n_nodes = [(0, np.arange(n_rows).astype(np.int32), weights, order)], 1
    while stack:
        node, rows, own, above = stack.pop()
        nodes.feature[node] = -1
        _count(table.y, rows, own, nodes.counts[node])
        total = own.sum()
        if total < 2 * least or _errors(nodes.counts[node]) < _EQUAL:
            continue
        inside[above[:1].ravel()] = 0
        for index, row in enumerate(rows):
            weight[row], inside[row] = own[index], 1
        _count(table.y, rows, own, classes[2])
        order, place, gains, n_counted = np.empty((len(above), len(rows)), np.int32), 0, 0.0, 0
        for feature in range(n_features):
            if table.n_values[feature]:
                gain, spread = _nominal_split(table, feature, rows, weight, least, known, tally)
            else:
                _keep(above[place], inside, order[place])
                gain, spread, scores[feature, 2] = _numeric_split(
                    table, feature, order[place], weight, least, known, classes
                )
                place += 1
            scores[feature, 0], scores[feature, 1] = gain, spread
            if gain > -0.5 and counted[feature]:
                gains, n_counted = gains + gain, n_counted + 1
        best, chosen = 0.0, -1
        for feature in range(n_features if n_counted else 0):
            gain, spread = scores[feature, 0], scores[feature, 1]
            enough = gain > -0.5 and gain >= gains / n_counted - _GAIN_SLACK * total
            if enough and gain > (best + _EQUAL) * spread:
                best, chosen = gain / spread, feature
        if chosen < 0:
            continue
        if n_nodes + _arity(table.n_values, chosen) > len(nodes.feature):
            return -1
        threshold = -np.inf
        for value in table.columns[chosen]:  # a threshold is a value that some row has
            threshold = value if threshold < value <= scores[chosen, 2] else threshold
        nodes.feature[node], nodes.threshold[node], nodes.first[node] = chosen, threshold, n_nodes
        for part in _divide(table, chosen, threshold, rows, own):
            stack.append((n_nodes, part[0], part[1], order))
            n_nodes += 1
    wrong = np.zeros(n_nodes)
    for node in range(n_nodes - 1, -1, -1):  # a subtree must lower the training error
        wrong[node], feature = _errors(nodes.counts[node]), nodes.feature[node]
        if feature >= 0:
            below = wrong[nodes.first[node] :][: _arity(table.n_values, feature)].sum()
            nodes.feature[node] = feature if below < wrong[node] - _TRAINING_SLACK else -1
            wrong[node] = below
    return n_nodes


@helper
def _keep(rows: Array, inside: Array, kept: Array) -> None:
    size = uint64(0)
    for row in rows:
        kept[size] = row
        size += uint64(inside[uint64(row)])
        if size == uint64(len(kept)):
            break


@helper
def _bound(counts: Array, confidence: float, z: float) -> float:
    """An upper confidence limit on a leaf's errors: exact at none, and Wilson's from one up."""
    total, errors = counts.sum(), _errors(counts)
    if total < _EQUAL:
        return 0.0
    whole = max(errors, 1.0)
    rate, spread = (whole + 0.5) / total, z * z / total
    upper = max(total, whole)
    if rate < 1:
        root = np.sqrt(spread * rate * (1 - rate) + spread * spread / 4)
        upper = total * (rate + spread / 2 + root) / (1 + spread)
    at_none = total * (1 - confidence ** (1 / total))
    return upper if errors >= 1 else at_none + errors * (upper - at_none)


@kernel
def _bound_below(
    table: Table, nodes: Nodes, top: int, rows: Array, weights: Array, confidence: float, z: float
) -> float:
    """The limit on a subtree's errors, if it took these rows."""
    stack, counts, bound = [(top, rows, weights)], np.zeros(nodes.counts.shape[1]), 0.0
    while stack:
        node, rows, weights = stack.pop()
        if nodes.feature[node] < 0 or not len(rows):
            _count(table.y, rows, weights, counts)
            bound += _bound(counts, confidence, z)
            continue
        parts = _divide(table, nodes.feature[node], nodes.threshold[node], rows, weights)
        for branch, part in enumerate(parts):
            stack.append((nodes.first[node] + branch, part[0], part[1]))
    return bound


@kernel
def prune(table: Table, weights: Array, confidence: float, z: float, nodes: Nodes) -> None:
    """From the leaves up, replace a subtree by a leaf or its largest branch if that is no worse."""
    bounds = np.zeros(len(nodes.feature))
    stack = [(0, np.arange(len(weights)).astype(np.int32), weights, 0)]
    while stack:
        node, rows, weights, returning = stack.pop()
        feature, first = nodes.feature[node], nodes.first[node]
        _count(table.y, rows, weights, nodes.counts[node])
        bounds[node] = as_leaf = _bound(nodes.counts[node], confidence, z)
        if feature < 0:
            continue
        if not returning:
            stack.append((node, rows, weights, 1))
            for branch, part in enumerate(
                _divide(table, feature, nodes.threshold[node], rows, weights)
            ):
                stack.append((first + branch, part[0], part[1], 0))
            continue
        as_it_is, largest = 0.0, first
        for child in range(first, first + _arity(table.n_values, feature)):
            as_it_is += bounds[child]
            if nodes.counts[child].sum() > nodes.counts[largest].sum() - _EQUAL:
                largest = child
        raised = _bound_below(table, nodes, largest, rows, weights, confidence, z)
        if as_leaf <= min(as_it_is, raised) + _PRUNING_SLACK:
            nodes.feature[node] = -1
        elif raised <= as_it_is + _PRUNING_SLACK:
            nodes.feature[node], nodes.first[node] = nodes.feature[largest], nodes.first[largest]
            nodes.threshold[node] = nodes.threshold[largest]
            stack.append((node, rows, weights, 0))
        else:
            bounds[node] = as_it_is


@kernel
def reachable(nodes: Nodes, n_values: Array, kept: Array) -> int:
    """List the nodes that pruning has left, and renumber their children by places in that list."""
    kept[0], size, index = 0, 1, 0
    while index < size:
        node, index = kept[index], index + 1
        if nodes.feature[node] >= 0:
            first, nodes.first[node] = nodes.first[node], size
            for branch in range(_arity(n_values, nodes.feature[node])):
                kept[size], size = first + branch, size + 1
    return size


@kernel
def apply(nodes: Nodes, n_values: Array, X: Array, shares: Array) -> None:
    """Add up each row's classes. It stops above a branch that no training row took."""
    totals = nodes.counts.sum(axis=1)
    pending, parts = np.zeros(len(totals), np.int64), np.zeros(len(totals))
    for row in range(len(X)):
        pending[0], parts[0], size = 0, 1.0, 1
        while size:
            size -= 1
            node, part = pending[size], parts[size]
            while nodes.feature[node] >= 0:
                feature, first = nodes.feature[node], nodes.first[node]
                branch = _branch(X[row, feature], n_values[feature], nodes.threshold[node])
                if branch < 0:
                    for child in range(first, first + _arity(n_values, feature)):
                        pending[size], parts[size] = child, part * totals[child] / totals[node]
                        size += totals[child] > 0
                    part = 0.0
                    break
                if branch == _arity(n_values, feature) or not totals[first + branch]:
                    break
                node = first + branch
            for label in range(shares.shape[1]):
                shares[row, label] += part * nodes.counts[node, label] / totals[node]
