"""What is known of each candidate's loss on new rows."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from skprune._base.typing import Array


@dataclass(frozen=True, eq=False)
class HeldOut:
    """How each candidate's size does on rows that were not used to choose or fit it.

    Attributes
    ----------
    metric : str
    original : float
        The original model's loss on those rows.
    excess : array of shape (candidates,)
        The loss above the original's.
    margin : array of shape (candidates,)
        The one-sided 95% margin of `excess`.
    relative : bool
        Whether a tolerance is a share, as for regression, and not a difference.
    cautious : array of shape (candidates,), optional
        The excess that is held against the tolerance, where `excess` alone is too noisy for that.
    strain : array of shape (candidates,), optional
        How much of its allowance the most strained safeguard uses. Up to 1, all are kept.
    basis : float, optional
        What a relative tolerance is a share of, if not of `original`.
    default : float, optional
        The tolerance where none is given, if not 0.3 points, or 1% for regression.
    n_rows : int, optional
        The rows behind the estimate.
    """

    metric: str
    original: float
    excess: Array
    margin: Array
    relative: bool
    cautious: Array | None = None
    strain: Array | None = None
    basis: float | None = None
    n_rows: int | None = None
    default: float | None = None

    @property
    def losses(self) -> Array:
        return self.original + self.excess

    @property
    def judged(self) -> Array:
        """What is held against the tolerance."""
        return self.excess if self.cautious is None else self.cautious

    def allowance(self, tolerance: float | None) -> float:
        """The excess that `tolerance` allows."""
        tolerance = self.default if tolerance is None else tolerance
        if not self.relative:
            return 0.003 if tolerance is None else tolerance
        basis = self.original if self.basis is None else self.basis
        return (0.01 if tolerance is None else tolerance) * abs(basis)

    def take(self, candidates: Array) -> HeldOut:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[candidates] for k, v in values.items() if np.ndim(v)})
