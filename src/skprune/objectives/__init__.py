"""Losses, and fast ways to score subsets of a pool by them."""

from collections.abc import Callable
from typing import TypeAlias

from skprune._checks import look_up
from skprune._typing import Array
from skprune.objectives.base import Cursor, Objective, Scorer
from skprune.objectives.custom import CustomObjective
from skprune.objectives.error import Error
from skprune.objectives.quadratic import MSE, Brier

__all__ = [
    "MSE",
    "OBJECTIVES",
    "Brier",
    "Cursor",
    "CustomObjective",
    "Error",
    "Objective",
    "Scorer",
    "as_objective",
]

ObjectiveLike: TypeAlias = str | Objective | Callable[[Array, Array], float]

OBJECTIVES: dict[str, Callable[[], Objective]] = {
    "error": Error,
    "brier": Brier,
    "mse": MSE,
}


def as_objective(objective: ObjectiveLike) -> Objective:
    """The objective for a name, a function or an `Objective`."""
    if isinstance(objective, Objective):
        return objective
    if callable(objective):
        return CustomObjective(objective)
    return look_up("objective", objective, OBJECTIVES, ", or a function (y_true, prediction)")()
