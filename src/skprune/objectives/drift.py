"""How far a subset strays from its whole pool. It needs no labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from skprune._base.typing import Array
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives.quadratic import Quadratic


@dataclass(frozen=True)
class Drift(Quadratic):
    """The Brier score or squared error that a subset would have if the whole pool were the truth.

    Parameters
    ----------
    prior_rows : float, default 0
        See `Quadratic`.
    harms : array of shape (members,), optional
        The mean product of each member's departure from the whole pool and the pool's residual.
        With them, drift becomes the rise in squared error.
    name : str
    """

    harms: Array | None = field(default=None, compare=False, repr=False)
    name: str = "drift"
    takes_out_of_bag = False

    def loss(self, target: Target, combined: Array) -> float:
        """`target.values` is the whole pool's output."""
        gaps = combined - target.values
        if gaps.ndim == 1 or gaps.shape[1] == 2:
            return target.mean_square(gaps if gaps.ndim == 1 else gaps[:, 1])
        return target.mean(np.einsum("ij,ij->i", gaps, gaps))

    def adjusted(self, gram: Array, weight: float, member_weights: Array | None) -> Array:
        """Residuals less their mean over members do not depend on the labels."""
        means = np.average(gram, axis=0, weights=member_weights)
        gram = gram - means - means[:, None] + np.average(means, weights=member_weights)
        return gram if self.harms is None else gram + weight * np.add.outer(self.harms, self.harms)

    def _losses(self, points: Sequence[Point], pool: Pool, target: Target) -> Array:
        whole = Target(pool.combine(np.ones(pool.n_members)), None, target.sample_weight)
        return super()._losses(points, pool, whole)
