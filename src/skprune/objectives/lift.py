"""Lift at one share of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.checks import check_amounts, check_number, listing
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._top_rows import TopRowsScorer
from skprune.objectives.balance import check_two_classes, classes_present
from skprune.objectives.base import Objective, Scorer


def lift_at(
    is_positive: ArrayLike, scores: ArrayLike, share: float, weights: ArrayLike | None = None
) -> float:
    """How many times commoner positives are among the top-scoring rows than among all rows.

    Parameters
    ----------
    is_positive : array of bool of shape (rows,)
    scores : array of shape (rows,)
    share : float
        The share of the rows to take, rounded up to a whole row; with `weights`, the share of
        their weight. Rows tied at the cut count pro rata, so their order does not matter.
    weights : array of shape (rows,), optional

    Returns
    -------
    float
        NaN if there is no positive.

    Examples
    --------
    >>> lift_at([True, False, True, False], [0.9, 0.5, 0.5, 0.1], 0.5)
    1.5
    """
    _check_share(share)
    positive, ranked = np.asarray(is_positive), np.asarray(scores, np.float64)
    if ranked.ndim != 1 or positive.shape != ranked.shape or not len(ranked):
        raise ValueError(
            f"is_positive has shape {positive.shape} and scores {ranked.shape}, but each needs "
            "one entry for each row."
        )
    if np.isnan(ranked).any() or not ((positive == 0) | (positive == 1)).all():
        raise ValueError("is_positive must hold only True and False, and scores no NaN.")
    mass = (
        np.ones(len(ranked))
        if weights is None
        else check_amounts("weights", weights, len(ranked), "row")
    )
    quota, gains = _quota(share, mass), mass * positive.astype(bool)
    if not gains.any():
        return np.nan
    # Even the lightest rows fill the quota by this rank, so those below it need no sorting.
    rank = int(quota / max(mass.min(), quota / len(ranked)))
    cut = max(len(ranked) - rank - 1, 0)
    top = np.flatnonzero(ranked >= np.partition(ranked, cut)[cut])
    levels = np.unique(-ranked[top], return_inverse=True)[1]
    reached, found = (np.append(0, np.bincount(levels, own[top]).cumsum()) for own in (mass, gains))
    return float(np.interp(quota, reached, found) / quota * mass.sum() / gains.sum())


def _check_share(share: float) -> None:
    check_number("share", share, most=1)
    if not share:
        raise ValueError(f"share must be above 0, such as 0.05 for the top 5%; got {share!r}.")


def _quota(share: float, weights: Array) -> float:
    """The weight to take from the top."""
    if (weights == weights[0]).all():  # 0.07 * 100 is a hair above 7
        return float(max(np.ceil(round(share * len(weights), 9)), 1) * weights[0])
    return float(share * weights.sum())


@dataclass(frozen=True)
class Lift(Objective):
    """Minus the lift among the rows ranked highest (see `lift_at`), for two classes.

    Parameters
    ----------
    share : float, default 0.05
        The share of the rows that will be acted on.
    positive : label, optional
        The class to find. By default it is the second of the pool's classes.
    """

    share: float = 0.05
    positive: Any = None
    name = "lift"
    tasks = ("classification",)

    def __post_init__(self) -> None:
        _check_share(self.share)

    def check(self, pool: Pool, target: Target) -> None:
        super().check(pool, target)
        if pool.n_classes != 2:
            raise ValueError(
                f"The objective 'lift' is for two classes, but this is {pool.description}. Use an "
                "objective such as 'roc_auc' or 'balanced_error'."
            )
        check_two_classes(self.name, target)
        self._column(target)

    def loss(self, target: Target, combined: Array) -> float:
        if len(classes_present(target)) < 2:
            return np.nan
        column = self._column(target)
        return -lift_at(target.values == column, combined[:, column], self.share, target.weights)

    def bind(self, pool: Pool, target: Target) -> Scorer:
        if pool.kind == "scores":
            return super().bind(pool, target)
        return TopRowsScorer(pool, target, self._column(target), _quota(self.share, target.weights))

    def _column(self, target: Target) -> int:
        if self.positive is None:
            return 1
        labels = np.asarray(target.classes).tolist()
        if self.positive not in labels:
            raise ValueError(
                f"positive is {self.positive!r}, but must be one of {listing(labels)}."
            )
        return labels.index(self.positive)
