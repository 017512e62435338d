"""Let `prune` read a BacingClassifier, and recognise its training rows."""

from copy import copy, deepcopy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from skprune._base.typing import Array, Rows
from skprune.data.pool import LazyRows, Pool
from skprune.data.rows import count_rows, take_rows
from skprune.data.target import Target
from skprune.estimators._members import positive_scores, votes
from skprune.models import Adapter, Overlap
from skprune.models.base import pickled_size
from skprune.objectives import Brier

# These describe the training run, grow with its rows, and are untrue of a subset.
_STALE = ("margins_", "costs_", "oob_curve_", "threshold_", "_seeds", "_fingerprints")
_KEPT_HASHES = 128


class BacingAdapter(Adapter):
    """A row out of a member's bag reaches it only through other rows' costs: a small leak."""

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        super().__init__(copy(model))
        self.objective = None if model.lift is None else Brier(balanced=True)

    @property
    def n_members(self) -> int:
        return len(self.model.estimators_)

    def read(self, X: Any) -> Pool:
        shape, read = (self.n_members, count_rows(X)), partial(self._read, X)
        if self.model.lift is None:
            return Pool(LazyRows(shape, read), "votes", self.classes)
        return Pool(LazyRows((*shape, 2), read), "probabilities", self.classes)

    def _read(self, X: Any, rows: Rows) -> Array:
        X, members = self.model._checked(take_rows(X, rows)), self.model.estimators_
        if self.model.lift is None:
            code = np.min_scalar_type(len(self.model.classes_))
            return np.array([votes(member, X).astype(code) for member in members])
        scores = np.array([positive_scores(member, X) for member in members])
        return np.stack([1 - scores, scores], axis=2)

    def rebuild(self, weights: Array, shift: Array | float = 0.0) -> Any:
        model, kept = copy(self.model), np.repeat(range(self.n_members), weights.astype(np.intp))
        model.estimators_ = [model.estimators_[member] for member in kept]
        model.n_estimators = len(kept)
        for name in _STALE:
            vars(model).pop(name, None)
        if hasattr(self.model, "_fingerprints"):
            hashes, repeats = np.unique(self.model._fingerprints, return_counts=True)
            repeats = repeats[:_KEPT_HASHES].astype(np.min_scalar_type(repeats.max()))
            model._lowest_fingerprints = hashes[:_KEPT_HASHES], repeats
        return deepcopy(model)

    def find_overlap(self, X: Any, pool: Pool, target: Target) -> Overlap | None:
        given = fingerprints(self.model._checked(X), target.values)
        if not hasattr(self.model, "_fingerprints"):
            return self._overlap_after_pruning(given)
        trained = self.model._fingerprints
        sources = _sources(trained, given)
        if sources is None:
            return None
        # A row that the model never met has source -1, which is the count added at the end.
        counts = partial(np.bincount, minlength=len(trained) + 1)
        return Overlap(
            np.array([counts(self.model._bag(j))[sources] == 0 for j in range(self.n_members)])
        )

    def _overlap_after_pruning(self, given: Array) -> Overlap | None:
        """The rows with the lowest hashes are a fair sample, and the same one on both sides."""
        trained = np.repeat(*getattr(self.model, "_lowest_fingerprints", ([], 0)))
        given = np.sort(given[given <= trained.max(initial=0)])
        seen = len(trained) and len(given) and _sources(trained, given) is not None
        return Overlap(obstacle="a pruned model does not keep its bags") if seen else None

    def member_nodes(self) -> Array | None:
        members = self.model.estimators_
        if not hasattr(members[0], "tree_"):
            return None
        return np.array([member.tree_.node_count for member in members])

    def member_bytes(self) -> Array:
        return np.array([pickled_size(member) for member in self.model.estimators_])


def fingerprints(X: Any, codes: Array) -> Array:
    """A hash of each labelled row: the same in float32 and float64, and dense or sparse."""
    odd = pd.util.hash_array(np.arange(1, X.shape[1] + 2)) | np.uint64(1)
    cells = X.data if sparse.issparse(X) else X
    with np.errstate(over="ignore"):
        # Adding zero turns -0.0 into 0.0.
        bits = (cells.astype(np.float32) + np.float32(0)).view(np.uint32)
    if sparse.issparse(X):
        total = sparse.csr_array((bits, X.indices, X.indptr), X.shape) @ odd[1:]
    else:
        total = np.einsum("ij,j->i", bits, odd[1:])
    return total + codes.astype(np.uint64) * odd[0]


def _sources(trained: Array, given: Array) -> Array | None:
    """The training row that each given row is, or -1. None if the rows look fresh."""
    if np.array_equal(trained, given):
        return np.arange(len(given))
    known, first, repeats = np.unique(trained, return_index=True, return_counts=True)
    at = np.searchsorted(known, given).clip(max=len(known) - 1)
    found = known[at] == given
    # Fresh rows repeat training rows about as often as training rows repeat each other.
    usual = 1 - np.count_nonzero(repeats == 1) / len(trained)
    doubt = np.sqrt(
        2 * (usual * (1 - usual) + 1 / len(given)) * (1 / len(given) + 1 / len(trained))
    )
    return np.where(found, first[at], -1) if found.mean() > usual + 3 * doubt else None
