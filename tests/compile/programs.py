"""Random programs, and rows that sit on their thresholds."""

import numpy as np

from skprune.trees.columns import Column
from skprune.trees.flat import Trees
from skprune.trees.program import Part, Program

N_CODES = 70
ODD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e300, -1e300, 5e-324]


def random_trees(
    rng, leaves, n_features=9, width=1, n_scores=None, n_cuts=20, coded=(), chain=False
):
    """Trees with these numbers of leaves. The `coded` features are split by category sets."""
    n_scores, left, bounds = n_scores or width, [], [0]
    for n_leaves in leaves:
        tips = [len(left)]
        left.append(-1)
        for _ in range(n_leaves - 1):
            left[tips.pop(-1 if chain else rng.integers(len(tips)))] = len(left)
            tips += [len(left), len(left) + 1]
            left += [-1, -1]
        bounds.append(len(left))
    left, n_nodes = np.array(left), len(left)
    feature = np.where(left < 0, 0, rng.integers(n_features, size=n_nodes))
    on_codes = np.isin(feature, coded) & (left >= 0)
    sets = rng.random((12, N_CODES)) < np.linspace(0, 1, 12)[:, None]
    cuts = np.append(rng.normal(size=n_cuts), [np.inf, -np.inf, 0.0])
    return Trees(
        bounds=np.array(bounds),
        member=np.arange(len(leaves)),
        column=rng.integers(n_scores - width + 1, size=len(leaves)),
        left=left,
        right=np.where(left < 0, -1, left + 1),
        feature=feature,
        threshold=rng.choice(cuts, n_nodes),
        missing_left=rng.random(n_nodes) < 0.5,
        value=rng.normal(size=(n_nodes, width)),
        cover=np.zeros(n_nodes),
        offset=rng.normal(size=n_scores),
        n_features=n_features,
        average=False,
        link="identity",
        input_dtype=np.float64,
        category_set=np.where(on_codes, rng.integers(12, size=n_nodes), -1),
        category_sets=sets,
        n_categories=np.isin(np.arange(n_features), coded) * N_CODES,
    )


def program_of(trees, steps=(), classes=None, **fields):
    fields.setdefault("columns", (Column(),) * trees.n_features)
    return Program((Part(trees, tuple(steps), 1.0),), classes, **fields)


def hard_rows(rng, trees, n_rows, dtype=np.float64):
    """Cells on a threshold or next to one, gaps, infinities, and codes in and out of range."""
    with np.errstate(over="ignore"):
        on = trees.threshold.astype(dtype)
        near = [on, *(np.nextafter(on, dtype(side)) for side in (np.inf, -np.inf))]
        rows = rng.choice(np.concatenate(near), (n_rows, trees.n_features))
        coded = np.flatnonzero(trees.n_categories)
        rows[:, coded] = rng.integers(-2, N_CODES + 3, (n_rows, len(coded)))
        odd = rng.random(rows.shape) < 0.1
        rows[odd] = rng.choice(ODD, odd.sum())
    return rows
