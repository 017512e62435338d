"""Let every class count the same, however rare it is."""

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.checks import listing
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives.base import Objective, Scorer
from skprune.objectives.error import Error


def classes_present(target: Target) -> Array:
    """The indices of the classes that have some weight."""
    return np.flatnonzero(np.bincount(target.values, target.sample_weight))


def check_two_classes(objective: str, target: Target) -> None:
    """Refuse a target on which classes cannot be compared."""
    present = classes_present(target)
    if len(present) < 2:
        assert target.classes is not None
        raise ValueError(
            f"The objective {objective!r} compares classes, but y holds only one "
            f"({listing(target.classes[present])}). Pass rows of at least two classes."
        )


def balanced(target: Target) -> Target:
    """The same rows, reweighted so that each class present has the same total weight."""
    totals = np.bincount(target.values, target.sample_weight)
    scales = totals.max() / np.where(totals > 0, totals, 1)
    return replace(target, sample_weight=target.weights * scales[target.values])


@dataclass(frozen=True)
class BalancedError(Objective):
    """The mean, over the classes present, of each class's error, under the tie rule of `Error`.

    Without ties it is one minus scikit-learn's balanced accuracy.
    """

    name = "balanced_error"
    tasks = ("classification",)

    def check(self, pool: Pool, target: Target) -> None:
        super().check(pool, target)
        check_two_classes(self.name, target)

    def loss(self, target: Target, combined: Array) -> float:
        if len(classes_present(target)) < 2:
            return np.nan
        return Error().loss(balanced(target), combined)

    def bind(self, pool: Pool, target: Target) -> Scorer:
        if pool.kind == "scores":
            return super().bind(pool, target)
        return Error().bind(pool, balanced(target))
