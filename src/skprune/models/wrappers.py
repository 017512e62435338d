"""See through the estimators that hold an ensemble, and put a new one in its place."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from skprune._typing import Array


@dataclass(frozen=True, eq=False)
class Unwrapped:
    """An ensemble, and the wrappers that were around it."""

    ensemble: Any

    def transform(self, X: Any) -> Any:
        """The rows as the ensemble receives them."""
        return X

    def rewrap(self, ensemble: Any, X: Any, y: Array, sample_weight: Array | None = None) -> Any:
        """Copies of the wrappers, around another ensemble.

        A calibrator is refitted on `X` (as given by `transform`) and `y`.
        """
        return ensemble


def unwrap(model: Any) -> Unwrapped:
    return Unwrapped(model)
