"""A user's own loss function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives.base import Objective


@dataclass(frozen=True)
class CustomObjective(Objective):
    """Minimise ``function(y_true, combined_prediction)``.

    `y_true` holds the caller's own labels. The prediction is what the combined model gives:
    probabilities or vote shares of shape (rows, classes), with columns in the order of the pool's
    classes, or values of shape (rows,). With sample weights, the function is also passed
    ``sample_weight=``.
    """

    function: Callable[..., float]

    @property
    def name(self) -> str:  # type: ignore[override]
        return getattr(self.function, "__name__", "custom").strip("<>")

    def check(self, pool: Pool, target: Target) -> None:
        super().check(pool, target)
        if self.name.endswith("_score") and self.function.__module__.startswith("sklearn."):
            raise ValueError(
                f"{self.name} is a score, where higher is better, but an objective is minimised. "
                f"Pass a function that returns 1 - {self.name}(...)."
            )
        if target.sample_weight is not None:
            try:
                inspect.signature(self.function).bind(None, None, sample_weight=None)
            except TypeError:
                raise TypeError(
                    f"sample_weight was given, but the objective {self.name!r} does not take it. "
                    "Add a sample_weight parameter to the function."
                ) from None

    def loss(self, target: Target, combined: Array) -> float:
        weights = {} if target.sample_weight is None else {"sample_weight": target.sample_weight}
        loss = self.function(target.labels.copy(), combined, **weights)
        if np.ndim(loss) != 0 or loss is None or np.isnan(loss):
            raise ValueError(
                f"The objective {self.name!r} returned {loss!r}, but must return one number, "
                "where lower is better."
            )
        return float(loss)
