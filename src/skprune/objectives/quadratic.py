"""Squared losses of a mean: the Brier score and mean squared error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from skprune._base.checks import check_number
from skprune._base.typing import Array
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._gram import GramScorer
from skprune.objectives.balance import balanced, check_two_classes, classes_present
from skprune.objectives.base import Objective, Scorer
from skprune.objectives.moments import Moments


@dataclass(frozen=True)
class Quadratic(Objective):
    """A squared loss, searched through one Gram matrix.

    Parameters
    ----------
    prior_rows : float, default 0
        Guards against overfitting a few rows. The search adds ``prior_rows / rows`` times the
        variance that a mean of k independent members would have, so a small subset must earn its
        place. The term vanishes as rows grow.
    """

    prior_rows: float = 0
    takes_out_of_bag = True
    row_wise = True
    summarises = True

    def __post_init__(self) -> None:
        check_number("prior_rows", self.prior_rows)

    def reweigh(self, target: Target) -> Target:
        """The target with the weights that the squares are averaged by."""
        return target

    def adjusted(self, gram: Array, weight: float, member_weights: Array | None) -> Array:
        """The products to search on, from those of the residuals on rows of this total weight."""
        return gram

    def bind(self, pool: Pool, target: Target) -> Scorer:
        if pool.kind == "scores":
            return super().bind(pool, target)
        return self.scorer(Moments.of(pool, self.reweigh(target)), pool.member_weights)

    def bind_folds(
        self, pool: Pool, target: Target, folds: Sequence[Array], n_jobs: int | None = None
    ) -> Callable[[int | None], Scorer]:
        if pool.kind == "scores":
            return super().bind_folds(pool, target, folds, n_jobs)
        target = self.reweigh(target)  # once for all folds, so that their sums add up
        shares = [(pool.take(rows), target.take(rows)) for rows in folds] or [(pool, target)]
        parts = [Moments.of(*share, n_jobs) for share in shares]

        def without(fold: int | None) -> Scorer:
            kept = [part for index, part in enumerate(parts) if index != fold]
            return self.scorer(reduce(add, kept), pool.member_weights)

        return without

    def scorer(self, moments: Moments, member_weights: Array | None = None) -> Scorer:
        gram = self.adjusted(moments.gram(), moments.weight, member_weights)
        if self.prior_rows:
            spread = max(gram.diagonal().mean() - gram.mean(), 0)
            effective_rows = np.mean(moments.support) * moments.weight / moments.squared_weight
            gram = gram + np.eye(len(gram)) * (spread * self.prior_rows / effective_rows)
        return GramScorer(gram, moments.weight, member_weights)

    def evaluate(
        self, pool: Pool, target: Target, points: Sequence[Point], n_jobs: int | None = None
    ) -> Array:
        if pool.out_of_bag is None:
            return super().evaluate(pool, target, points, n_jobs)
        moments = Moments.of(pool, self.reweigh(target), n_jobs)
        scorer = GramScorer(moments.gram(), moments.weight, pool.member_weights)
        return scorer.score(np.array([point.weights for point in points], np.uint8))


@dataclass(frozen=True)
class Brier(Quadratic):
    """The Brier score of probabilities or vote shares, as scikit-learn scales it.

    That is the squared error summed over classes, and halved for two classes.

    Parameters
    ----------
    prior_rows : float, default 0
        See `Quadratic`.
    balanced : bool, default False
        Take the score on each class's rows and average, so that a rare class counts as much as any.
    """

    balanced: bool = False
    tasks = ("classification",)

    @property
    def name(self) -> str:  # type: ignore[override]
        return "balanced_brier" if self.balanced else "brier"

    @property
    def row_wise(self) -> bool:  # type: ignore[override]
        return not self.balanced

    def check(self, pool: Pool, target: Target) -> None:
        super().check(pool, target)
        if self.balanced:
            check_two_classes(self.name, target)

    def reweigh(self, target: Target) -> Target:
        return balanced(target) if self.balanced else target

    def loss(self, target: Target, combined: Array) -> float:
        if self.balanced and len(classes_present(target)) < 2:
            return np.nan
        target = self.reweigh(target)
        if combined.shape[1] == 2:
            return target.mean_square(combined[:, 1] - target.values)
        residuals = np.array(combined, np.float64)
        residuals[np.arange(len(target)), target.values] -= 1
        return target.mean(np.einsum("ij,ij->i", residuals, residuals))


@dataclass(frozen=True)
class MSE(Quadratic):
    """Mean squared error."""

    name = "mse"
    tasks = ("regression",)

    def loss(self, target: Target, combined: Array) -> float:
        return target.mean_square(combined - target.values)
