"""New weights and a new intercept for some of a sum's members, by least squares.

The scores to match are the whole pool's, moved part of a Newton step towards the labels. Rows
count by the curvature of the model's loss, so those that it is sure of hardly matter. All of that
is one Gram matrix and one vector, which add up over blocks of rows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from skprune._base.limits import check_memory
from skprune._base.threads import thread_map
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._least_squares import LeastSquaresScorer
from skprune.objectives.base import Objective, Scorer
from skprune.objectives.drift import Drift
from skprune.objectives.log_loss import LogLoss
from skprune.objectives.quadratic import MSE, Quadratic

# A few rounds stray far from the whole model, so the curvature is taken on softened scores.
_TEMPERATURE = 2
# With this many rows, the step towards the labels is halved.
_LABEL_ROWS = 500
# Weights are drawn towards 1 as if by this many more rows, on which members are uncorrelated.
_PRIOR_ROWS, _PRIOR_SHARE = 20, 0.1


@dataclass(frozen=True)
class Refit:
    """How subsets of a pool of scores are reweighted.

    Attributes
    ----------
    label_share : float
        How much of the step towards the labels to take. 0 only imitates the whole pool.
    guarded : bool
        Take less of the step on few rows, draw weights towards 1, and keep
        the labels from changing the model's calibration.
    """

    label_share: float
    guarded: bool = True

    @classmethod
    def for_objective(cls, objective: Objective, pool: Pool, automatic: bool) -> Refit:
        if isinstance(objective, Drift):
            return cls(0)
        if not automatic and isinstance(objective, Quadratic | LogLoss):
            return cls(1, guarded=False)
        if pool.classes is not None:
            return cls(1)
        # A step towards a regressor's labels is a step towards their mean.
        return cls(0.5 if isinstance(objective, MSE) else 0)

    def bind_folds(
        self, pool: Pool, target: Target, folds: Sequence[Array], n_jobs: int | None = None
    ) -> Callable[[int | None], Scorer]:
        """As `Objective.bind_folds`."""
        n_columns = pool.n_members + pool.predictions.shape[2]
        check_memory(
            8 * n_columns**2 * (len(folds) + 6),
            f"Refitting {pool.n_members:,} members",
            "Keep only the first rounds, or pass cv=None.",
        )

        def of_rows(rows: Array) -> _Sums:
            return pool.take(rows).total(_Sums.of, target.take(rows))

        parts = list(thread_map(of_rows, folds, n_jobs)) or [pool.total(_Sums.of, target, n_jobs)]

        def without(fold: int | None) -> Scorer:
            kept = [part for index, part in enumerate(parts) if index != fold]
            return self._scorer(reduce(add, kept), pool.n_members)

        return without

    def _scorer(self, sums: _Sums, n: int) -> Scorer:
        products, step = sums.products / sums.weight, sums.residuals / sums.weight
        n_rows = sums.weight**2 / sums.squared_weight
        step, ridge = self.label_share * step, 1e-8
        if self.guarded:
            fixed = np.eye(len(step))[:, n - 1 :]
            fixed[:n, 0] = 1
            along = products @ fixed
            step -= along @ _inverse(fixed.T @ along) @ (step @ fixed)
            step *= n_rows / (n_rows + _LABEL_ROWS)
            ridge = _PRIOR_SHARE + _PRIOR_ROWS / n_rows
        # The intercept is always free, so it is solved for here, once.
        inverse = _inverse(products[n:, n:])
        means, own_step = inverse @ products[n:, :n], inverse @ step[n:]
        own_gain = step[n:] @ own_step
        gram, step = products[:n, :n] - products[:n, n:] @ means, step[:n] - step[n:] @ means
        # A member that is constant on these rows keeps its weight of 1.
        floor = 1e-12 * products.diagonal()[:n].max() or 1.0
        gram += np.diag(ridge * gram.diagonal().clip(0) + floor)
        pull = gram.sum(axis=1) + step
        constant = float(pull.sum() + step.sum() - own_gain)
        return LeastSquaresScorer(gram, pull, constant, partial(_shift, means, own_step))


@dataclass(frozen=True, eq=False)
class _Sums:
    """Sums over rows. The members come first, and then an intercept for each output."""

    products: Array
    residuals: Array
    weight: float
    squared_weight: float

    def __add__(self, other: _Sums) -> _Sums:
        return _Sums(*map(add, vars(self).values(), vars(other).values()))

    @classmethod
    def of(cls, pool: Pool, target: Target) -> _Sums:
        scores, weights = pool.read(), target.weights
        _, n_rows, width = scores.shape
        curvature, residuals = _expansion(
            pool, target, scores.sum(axis=0, dtype=float) + pool.offset
        )
        units = np.eye(width) * pool.has_intercept
        intercepts = np.broadcast_to(units[:, None], (width, n_rows, width))
        columns = np.concatenate([scores, intercepts])
        flat = columns.reshape(len(columns), -1)
        pull = flat @ (residuals * weights[:, None]).ravel()
        if width == pool.n_classes:  # adding the same to every class changes nothing
            columns -= np.einsum("jik,ik->ji", columns, curvature)[:, :, None]
        columns *= np.sqrt(curvature * weights[:, None])
        return cls(flat @ flat.T, pull, weights.sum(), float(weights @ weights))


def _expansion(pool: Pool, target: Target, raw: Array) -> tuple[Array, Array]:
    """The curvature and the residual of each score, for the loss that is natural to the link."""
    link, width = pool.link, raw.shape[1]
    if link is None:
        return np.ones_like(raw), target.values[:, None] - raw
    if width == pool.n_classes:
        return link(raw / _TEMPERATURE), np.eye(width)[target.values] - link(raw)
    if width > 1 or pool.n_classes > 2:
        return np.ones_like(raw), np.zeros_like(raw)

    def mean(scores: Array) -> Array:
        return np.reshape(link(scores), (len(scores), -1))[:, -1:]

    at = raw / _TEMPERATURE if pool.n_classes else raw
    nudge = 1e-4 * np.maximum(np.abs(at), 1)
    slope = (mean(at + nudge) - mean(at - nudge)) / (2 * nudge)
    return np.abs(slope), np.sign(slope) * (target.values[:, None] - mean(raw))


def _inverse(matrix: Array) -> Array:
    """A pseudo-inverse that does not depend on the columns' units."""
    size = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    scale = np.outer(size, size)
    return np.linalg.pinv(matrix / scale, 1e-10, hermitian=True) / scale


def _shift(means: Array, own_step: Array, weights: Array) -> Array:
    return means @ (1 - weights) + own_step
