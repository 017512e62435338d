"""How much a model's trees rely on each feature."""

import numpy as np

from skprune._base.typing import Array
from skprune.trees.flat import Trees


def importances(trees: Trees) -> Array:
    """Each feature's share of the variance that the splits add to the scores."""
    splits = np.flatnonzero(trees.left >= 0)
    left, right = trees.left[splits], trees.right[splits]
    cover = np.maximum(trees.cover, 1e-12)
    squares = sum((own[left] - own[right]) ** 2 for own in trees.value.T)
    added = squares * cover[left] * cover[right] / (cover[left] + cover[right])
    by_feature = np.bincount(trees.feature[splits], added + 1e-300, trees.n_features)
    return by_feature / (by_feature.sum() or 1)
