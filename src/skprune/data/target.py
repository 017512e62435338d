"""The true labels or values of a pool's rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.checks import check_amounts, listing
from skprune._base.typing import Array, Rows
from skprune.data.labels import encode


@dataclass(frozen=True, eq=False)
class Target:
    """The truth, ready to score against.

    Attributes
    ----------
    values : array of shape (rows,)
        Indices into `classes`, or numbers for regression.
    classes : array or None
    sample_weight : array of shape (rows,) or None
        None where all rows count the same.
    groups : array of shape (rows,) or None
        A whole number for each row's group or query.
    """

    values: Array
    classes: Array | None = None
    sample_weight: Array | None = None
    groups: Array | None = None

    @classmethod
    def of(
        cls,
        y: ArrayLike,
        classes: Array | None,
        n_rows: int,
        sample_weight: ArrayLike | None = None,
    ) -> Target:
        """Check and encode a caller's `y` and `sample_weight`."""
        given = np.asarray(y)
        if given.ndim == 2 and given.shape[1] == 1:
            given = given[:, 0]
        if given.shape != (n_rows,):
            raise ValueError(
                f"y has shape {given.shape}, but needs one label or value for each of the "
                f"{n_rows} rows. (In a Pool, members are axis 0 and rows are axis 1.)"
            )
        values = _numbers(given) if classes is None else encode("y", given, classes)
        if sample_weight is None:
            return cls(values, classes)
        weights = check_amounts("sample_weight", sample_weight, n_rows, "row")
        return cls(values, classes, None if (weights == weights[0]).all() else weights)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def weights(self) -> Array:
        """Each row's weight, which is 1 where none was given."""
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    @property
    def labels(self) -> Array:
        """The truth as the caller spells it."""
        return self.values if self.classes is None else self.classes[self.values]

    def take(self, rows: Rows) -> Target:
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        groups = None if self.groups is None else self.groups[rows]
        return Target(self.values[rows], self.classes, weights, groups)

    def mean_square(self, per_row: Array) -> float:
        if self.sample_weight is None:
            return float(np.einsum("i,i", per_row, per_row)) / len(per_row)
        return self.mean(per_row**2)

    def mean(self, per_row: Array) -> float:
        if self.sample_weight is None:
            return float(np.add.reduce(per_row)) / len(per_row)
        return float(np.average(per_row, weights=self.sample_weight))


def _numbers(given: Array) -> Array:
    try:
        values = given.astype(np.float64)
    except (TypeError, ValueError):
        raise ValueError(
            f"y holds {listing(given, 3)}, but regression needs a number for every row."
        ) from None
    if not np.isfinite(values).all():
        raise ValueError("y holds NaN or infinity. Drop those rows.")
    return values
