"""The share of rows that the combined prediction gets wrong."""

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._mean_error import TIE, ManyClassMeanScorer, TwoClassMeanScorer
from skprune.objectives._plurality import PluralityScorer
from skprune.objectives._two_class_votes import TwoClassScorer
from skprune.objectives.base import Objective, Scorer

# Rows are packed 64 to a word by weight, which pays only while weights take few values.
_MOST_WEIGHT_GROUPS = 32


@dataclass(frozen=True)
class Error(Objective):
    """Classification error. A row whose class ties for the top with t - 1 others costs 1 - 1/t.

    So a two-class tie costs a half. A model's `predict` gives a tie to the first class, so on
    tied rows its error can differ from this.
    """

    name = "error"
    tasks = ("classification",)
    row_wise = True

    def loss(self, target: Target, combined: Array) -> float:
        return target.mean(row_errors(target.values, combined))

    def bind(self, pool: Pool, target: Target) -> Scorer:
        if pool.kind == "scores":
            return super().bind(pool, target)
        if pool.kind == "probabilities":
            pool = _as_votes_if_certain(pool.loaded())
        if pool.kind == "probabilities" or pool.member_weights is not None:
            return (TwoClassMeanScorer if pool.n_classes == 2 else ManyClassMeanScorer)(
                pool, target
            )
        few_weights = (
            target.sample_weight is None
            or len(np.unique(target.sample_weight)) <= _MOST_WEIGHT_GROUPS
        )
        if pool.n_classes <= 2 and few_weights:
            return TwoClassScorer(pool, target)
        return PluralityScorer(pool, target)


def row_errors(truth: Array, combined: Array) -> Array:
    """Each row's error under the tie rule, from class indices and (rows, classes) shares."""
    if combined.shape[1] == 2:
        lead = (combined[:, 1] - combined[:, 0]) * (1 - 2 * truth.astype(np.int8))
        return 0.5 * (lead >= -TIE) + 0.5 * (lead > TIE)
    by_class = np.ascontiguousarray(combined.T)
    top = by_class >= by_class.max(axis=0) - TIE
    return 1 - top[truth, np.arange(len(truth))] / top.sum(axis=0)


def _as_votes_if_certain(pool: Pool) -> Pool:
    """Averaging probabilities that are all 0 or 1 is voting, which has faster kernels."""
    votes = np.empty((pool.n_members, pool.n_rows), np.min_scalar_type(pool.n_classes))
    for member, own in enumerate(pool.read()):
        if np.count_nonzero(own == 0) + np.count_nonzero(own == 1) < own.size:
            return pool
        votes[member] = own @ np.arange(pool.n_classes, dtype=own.dtype)
    return replace(pool, predictions=votes, kind="votes")
