"""Monotone and interaction constraints, as a model states them or its trees show them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from skprune._base.jit import kernel
from skprune._base.typing import Array
from skprune.trees.flat import Trees

# So many splits on one feature, all in order, do not come about unless a constraint made them.
_TELLING_SPLITS = 8


def directions(stated: Any, names: Sequence[str] | None, n_features: int) -> Array:
    """+1, -1 or 0 for each feature, from a list, or from a dict by name or position."""
    found = np.zeros(n_features, int)
    pairs = (
        stated.items() if isinstance(stated, dict) else enumerate([] if stated is None else stated)
    )
    for feature, direction in pairs:
        found[list(names or ()).index(feature) if isinstance(feature, str) else feature] = direction
    return found


def groups(stated: Any, n_features: int, rest_together: bool) -> list[set[int]] | None:
    """The sets of features that one branch may use. Those not listed may be together or alone."""
    if isinstance(stated, str):
        stated = combinations(range(n_features), 2 if stated == "pairwise" else 1)
    found = [set(map(int, group)) for group in stated or ()]
    rest = set(range(n_features)).difference(*found)
    if not found or not rest:
        return found or None
    return found + ([rest] if rest_together else [{feature} for feature in sorted(rest)])


def ordered(trees: Trees) -> Array:
    """For each feature: +1 or -1 if every split on it has all its lower leaves on one side.

    The sum of the trees is then monotone in it. A feature that no split uses has 0.
    """
    low, high = trees.value.copy(), trees.value.copy()
    _extremes(trees.left, trees.right, low, high)
    splits = np.flatnonzero(trees.left >= 0)
    left, right, feature = trees.left[splits], trees.right[splits], trees.feature[splits]
    falls, rises = (
        np.bincount(feature, (high[a] > low[b]).any(axis=1), trees.n_features) > 0
        for a, b in ((left, right), (right, left))
    )
    return (rises.astype(int) - falls) * (trees.n_categories == 0)


def shown(trees: Trees) -> Array:
    """The constraints of a model that has not kept them, as far as its trees give them away."""
    found = ordered(trees)
    # A split at a threshold that others share is the same finding again, as a 0/1 column's are.
    splits = np.flatnonzero((trees.left >= 0) & (found[trees.feature] != 0))
    tests = np.unique(np.column_stack([trees.feature[splits], trees.threshold[splits]]), axis=0)
    telling = np.bincount(tests[:, 0].astype(int), minlength=1).max() >= _TELLING_SPLITS
    return found * telling


@kernel
def _extremes(left: Array, right: Array, low: Array, high: Array) -> None:
    for node in range(len(left) - 1, -1, -1):
        for k in range(low.shape[1] if left[node] >= 0 else 0):
            low[node, k] = min(low[left[node], k], low[right[node], k])
            high[node, k] = max(high[left[node], k], high[right[node], k])
