"""Trees drawn at random, and the slow, obvious way to route rows down them."""

import numpy as np
from sklearn.ensemble import IsolationForest

from skprune.losses.links import apply_link
from skprune.trees.flat import Trees


def random_trees(
    rng, rows, n_categories, link="identity", n_outputs=1, *, dtype=np.float64, sets=True, depth=4
):
    """Depth first, with thresholds on the cells of `rows`, and one or all outputs in each leaf."""
    n_categories, nodes, bounds, table = np.asarray(n_categories), [], [0], []

    def grow(level):
        at, feature = len(nodes), rng.integers(len(n_categories))
        cell = np.nan_to_num(rng.choice(rows[:, feature]))
        nodes.append([-1, -1, feature, cell, rng.random() < 0.5, -1])
        if level < depth and rng.random() < 0.85:
            if sets and n_categories[feature] and rng.random() < 0.85:
                nodes[at][5], codes = len(table), np.arange(n_categories.max())
                table.append((rng.random(len(codes)) < 0.5) & (codes < n_categories[feature]))
            nodes[at][0] = grow(level + 1)
            nodes[at][1] = grow(level + 1)
        return at

    for _ in range(7):
        grow(0)
        bounds.append(len(nodes))
    left, right, feature, threshold, missing_left, category_set = map(
        np.array, zip(*nodes, strict=True)
    )
    width = rng.choice([1, n_outputs])
    trees = Trees(
        bounds=np.array(bounds),
        member=np.arange(7),
        column=rng.integers(n_outputs - width + 1, size=7),
        left=left,
        right=right,
        feature=feature,
        threshold=threshold.astype(float),
        missing_left=missing_left,
        value=rng.normal(0, 0.4, (len(left), width)),
        cover=rng.integers(0, 20, len(left)).astype(float),
        offset=rng.normal(size=n_outputs),
        n_features=len(n_categories),
        average=bool(rng.random() < 0.3),
        link=link,
        input_dtype=dtype,
        category_set=category_set,
        category_sets=np.array(table, bool).reshape(len(table), n_categories.max()),
        n_categories=n_categories,
    )
    return trees.with_leaves(trees.value)


def random_rows(rng, n_categories, n_rows=300, gaps=True):
    """Few distinct values, so that many lie on thresholds."""
    columns = [
        rng.integers(n, size=n_rows) if n else rng.integers(-9, 9, n_rows) / 10
        for n in n_categories
    ]
    rows = np.column_stack(columns).astype(float)
    return np.where(rng.random(rows.shape) < 0.1 * gaps, np.nan, rows)


def naive_leaves(trees, rows):
    def leaf(node, row):
        while trees.left[node] >= 0:
            x, own = float(row[trees.feature[node]]), trees.category_set[node]
            if np.isnan(x):
                left = trees.missing_left[node]
            elif own < 0:
                left = x <= trees.threshold[node]
            else:
                left = 0 <= x < trees.category_sets.shape[1] and trees.category_sets[own, int(x)]
            node = trees.left[node] if left else trees.right[node]
        return node

    rows = np.asarray(rows, trees.input_dtype)
    return np.array([[leaf(root, row) for row in rows] for root in trees.bounds[:-1]])


def output_of(adapter, trees, rows):
    """What a model of the adapter's kind, made of these trees, should give."""
    linked = apply_link(trees.link, trees.raw(trees.apply(rows)))
    if adapter.classes is None and trees.link == "sigmoid" and len(trees.offset) == 1:
        return linked[:, 1]
    return -linked if isinstance(adapter.model, IsolationForest) else linked
