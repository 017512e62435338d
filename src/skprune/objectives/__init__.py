"""Losses, and fast ways to score subsets of a pool by them."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from skprune._base.checks import look_up
from skprune._base.typing import Array
from skprune.objectives.balance import BalancedError
from skprune.objectives.base import Cursor, Objective, Scorer
from skprune.objectives.custom import CustomObjective
from skprune.objectives.error import Error
from skprune.objectives.lift import Lift, lift_at
from skprune.objectives.log_loss import LogLoss
from skprune.objectives.mae import MAE
from skprune.objectives.ndcg import NDCG
from skprune.objectives.pinball import Pinball
from skprune.objectives.quadratic import MSE, Brier
from skprune.objectives.roc_auc import RocAuc

__all__ = [
    "MAE",
    "MSE",
    "NDCG",
    "OBJECTIVES",
    "BalancedError",
    "Brier",
    "Cursor",
    "CustomObjective",
    "Error",
    "Lift",
    "LogLoss",
    "Objective",
    "Pinball",
    "RocAuc",
    "Scorer",
    "as_objective",
    "lift_at",
]

ObjectiveLike: TypeAlias = str | Objective | Callable[[Array, Array], float]

OBJECTIVES: dict[str, Callable[[], Objective]] = {
    "error": Error,
    "balanced_error": BalancedError,
    "brier": Brier,
    "balanced_brier": partial(Brier, balanced=True),
    "log_loss": LogLoss,
    "roc_auc": RocAuc,
    "lift": Lift,
    "mse": MSE,
    "mae": MAE,
    "pinball": Pinball,
    "ndcg": NDCG,
}


def as_objective(objective: ObjectiveLike, quantile: float | None = None) -> Objective:
    """The objective for a name, a function or an `Objective`. "pinball" is at `quantile`."""
    if isinstance(objective, Objective):
        return objective
    if objective == "pinball" and quantile is not None:
        return Pinball(quantile)
    if callable(objective):
        return CustomObjective(objective)
    return look_up("objective", objective, OBJECTIVES, ", or a function (y_true, prediction)")()
