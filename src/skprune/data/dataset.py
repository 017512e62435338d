"""The rows that a verb is given, checked once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skprune._base.checks import check_amounts, listing
from skprune._base.typing import Array
from skprune.data.partitions import Partitions
from skprune.data.rows import as_table, count_rows, take_rows
from skprune.data.splitting import Split, make_folds
from skprune.data.target import Target


@dataclass(frozen=True, eq=False)
class Data:
    """A table, and what is known of its rows.

    Attributes
    ----------
    X : table or Partitions
    y : array or None
        Indices into `classes`, or numbers: a column for each target, if there are several. None
        without labels.
    classes : array or None
    sample_weight : array of shape (rows,) or None
        None where all rows count the same.
    groups : array of shape (rows,) or None
        A whole number for each row's group or query.
    scales : array of shape (targets,) or None
        Where there are several targets, the weight of each.
    """

    X: Any
    y: Array | None = None
    classes: Array | None = None
    sample_weight: Array | None = None
    groups: Array | None = None
    scales: Array | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        y: ArrayLike | None,
        classes: Array | None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        n_targets: int = 1,
    ) -> Data:
        """Check and encode a caller's arguments, for a model of these classes."""
        X = X if isinstance(X, Partitions) else as_table(X)
        n_rows, weights = count_rows(X), None
        if sample_weight is not None:
            weights = check_amounts("sample_weight", sample_weight, n_rows, "row")
            weights = None if (weights == weights[0]).all() else weights
        if groups is not None and np.shape(groups) != (n_rows,):
            raise ValueError(f"groups has shape {np.shape(groups)}, but there are {n_rows} rows.")
        values = None if y is None else _values(y, classes, n_rows, n_targets)
        if values is not None and classes is not None:
            present = classes[np.flatnonzero(np.bincount(values, weights))]
            if len(present) < 2:
                raise ValueError(
                    f"y holds only one class ({listing(present)}), so a model that always predicts "
                    "it would win. Pass rows of at least two classes, or leave y out."
                )
        codes = None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)
        scales = None if n_targets == 1 else np.ones(n_targets)
        return cls(X, values, classes, weights, None if codes is None else codes[0], scales)

    def __len__(self) -> int:
        return count_rows(self.X)

    @property
    def weights(self) -> Array:
        """Each row's weight, which is 1 where none was given."""
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    @property
    def target(self) -> Target | None:
        return None if self.y is None else self.as_target(self.y)

    def as_target(self, values: Array) -> Target:
        """These rows with these labels. Several targets are as many rows each, in one group."""
        if self.scales is None:
            return Target(values, self.classes, self.sample_weight, self.groups)
        groups = np.arange(len(self)) if self.groups is None else self.groups
        weights = np.outer(self.weights, self.scales).ravel()
        return Target(values.ravel(), None, weights, groups.repeat(len(self.scales)))

    def take(self, rows: Array) -> Data:
        X = self.X.take(rows) if isinstance(self.X, Partitions) else take_rows(self.X, rows)
        y, weights, groups = (
            None if own is None else own[rows] for own in (self.y, self.sample_weight, self.groups)
        )
        return Data(X, y, self.classes, weights, groups, self.scales)

    def folds(self, cv: Any, rng: np.random.Generator) -> list[Split]:
        """See `make_folds`."""
        return make_folds(cv, len(self), rng, None if self.classes is None else self.y, self.groups)


def _values(y: Any, classes: Array | None, n_rows: int, n_targets: int) -> Array:
    if n_targets == 1:
        return Target.of(y, classes, n_rows).values
    given = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if given.shape != (n_rows, n_targets):
        raise ValueError(
            f"y has shape {given.shape}, but needs a value for each of the {n_rows} rows and each "
            f"of the model's {n_targets} targets."
        )
    return Target.of(given.ravel(), None, given.size).values.reshape(given.shape)
