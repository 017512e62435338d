"""scikit-learn's random forests and extra trees."""

from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.utils import check_array

from skprune._base.typing import Array
from skprune.data.rows import take_rows
from skprune.models.bagged import BaggedAdapter
from skprune.trees.deep import apply_tree

_FORESTS = RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor
_CACHED_BYTES = 2**22


class ForestAdapter(BaggedAdapter):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if model.n_outputs_ != 1:
            raise ValueError(
                f"This {type(model).__name__} is multi-output ({model.n_outputs_} targets), which "
                "skprune does not support. Fit and prune one model for each target."
            )

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, _FORESTS)

    def leaves(self, X: Any, members: slice = slice(None)) -> Array:
        chosen = range(self.n_members)[members]
        if self.trees is None or getattr(self.model, "categorical_features", None) is not None:
            return self.subset(chosen).apply(X).T  # only the forest can encode categories
        rows = check_array(X, "csr", dtype=np.float32, order="C", ensure_all_finite=False)
        # The forest checks the rows: just one, if all are dense and finite. Its call for each tree
        # is slow and holds the GIL, so the trees are then asked directly.
        plain = isinstance(rows, np.ndarray) and np.isfinite(rows).all()
        self.subset(chosen[:1]).apply(take_rows(X, slice(1)) if plain else X)
        leaves = np.empty((len(chosen), rows.shape[0]), np.int32)
        trees, step = self.trees[members], rows.shape[0]
        if isinstance(rows, np.ndarray):  # wide rows stay in the cache while all trees read them
            step = max(_CACHED_BYTES // rows[0].nbytes, 1024, trees[0].node_count)
        for start in range(0, rows.shape[0], step):
            run = rows if step >= rows.shape[0] else rows[start : start + step]
            for own, tree in zip(leaves, trees, strict=True):
                own[start : start + step] = apply_tree(tree, run)
        return leaves
