"""Lift at one share of the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._checks import check_amounts, check_number, listing
from skprune._jit import kernel
from skprune._typing import Array
from skprune.objectives._sums import SumScorer, read_shares
from skprune.objectives.balance import check_two_classes, classes_present
from skprune.objectives.base import Objective, Scorer
from skprune.pool import Pool
from skprune.target import Target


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
    if np.isnan(ranked).any() or not np.isin(positive, (0, 1)).all():
        raise ValueError("is_positive must hold only True and False, and scores no NaN.")
    mass = (
        np.ones(len(ranked))
        if weights is None
        else check_amounts("weights", weights, len(ranked), "row")
    )
    quota, gains = _quota(share, mass), mass * positive.astype(bool)
    if not gains.any():
        return np.nan
    levels = np.unique(-ranked, return_inverse=True)[1]
    reached, found = (np.append(0, np.bincount(levels, own).cumsum()) for own in (mass, gains))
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
        return _LiftScorer(pool, target, self._column(target), self.share)

    def _column(self, target: Target) -> int:
        if self.positive is None:
            return 1
        labels = np.asarray(target.classes).tolist()
        if self.positive not in labels:
            raise ValueError(
                f"positive is {self.positive!r}, but must be one of {listing(labels)}."
            )
        return labels.index(self.positive)


class _LiftScorer(SumScorer):
    """A flip moves the cut by no more than its own weight, so only rows near the cut are ranked."""

    def __init__(self, pool: Pool, target: Target, column: int, share: float) -> None:
        super().__init__(pool, read_shares(pool, column), 2.0)
        self.weights, self.quota = target.weights, _quota(share, target.weights)
        self.gains = self.weights * (target.values == column)
        # On a fold with no positive, all subsets tie.
        self.scale = self.weights.sum() / (self.gains.sum() or 1) / self.quota

    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        found, scratch = np.empty(len(members)), np.empty((3, len(total)))
        scratch[0], scratch[1], scratch[2] = total, self.weights, self.gains
        _, cut = _take_top(scratch, len(total), self.quota)
        reach = 1.001 * np.abs(amounts).max()
        sure, near = (
            total > cut + reach,
            np.flatnonzero((total >= cut - reach) & (total <= cut + reach)),
        )
        rows = near, total, self.weights, self.gains
        _flips(
            self.cells, *rows, self.quota - self.weights @ sure, members, amounts, scratch, found
        )
        return -(found + self.gains @ sure) * self.scale


@kernel
def _take_top(rows: Array, n_left: int, quota: float) -> tuple[float, float]:
    """Quickselect on (score, weight, gain): the gain within `quota`, and the score at the cut."""
    found, pivot = 0.0, 0.0
    while n_left:
        low, middle, high = rows[0, 0], rows[0, n_left // 2], rows[0, n_left - 1]
        pivot = max(min(low, middle), min(max(low, middle), high))
        above = above_gain = level = level_gain = 0.0
        for row in range(n_left):
            is_above, is_level = rows[0, row] > pivot, rows[0, row] == pivot
            above += rows[1, row] * is_above
            above_gain += rows[2, row] * is_above
            level += rows[1, row] * is_level
            level_gain += rows[2, row] * is_level
        if above < quota <= above + level:
            return found + above_gain + level_gain * (quota - above) / level, pivot
        side = 1.0 if quota <= above else -1.0
        if side < 0:
            found, quota = found + above_gain + level_gain, quota - above - level
        n_kept = 0
        for row in range(n_left):
            score = rows[0, row]
            rows[0, n_kept], rows[1, n_kept], rows[2, n_kept] = score, rows[1, row], rows[2, row]
            n_kept += side * score > side * pivot
        n_left = n_kept
    return found, pivot


@kernel
def _flips(
    cells: Array,
    near: Array,
    total: Array,
    weights: Array,
    gains: Array,
    quota: float,
    members: Array,
    amounts: Array,
    scratch: Array,
    found: Array,
) -> None:
    for index in range(len(members)):
        own, amount = cells[members[index]], amounts[index]
        for position, row in enumerate(near):
            scratch[0, position] = total[row] + amount * own[row]
            scratch[1, position], scratch[2, position] = weights[row], gains[row]
        found[index] = _take_top(scratch, len(near), quota)[0]
