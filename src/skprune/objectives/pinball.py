"""The loss of a predicted quantile."""

from dataclasses import dataclass

import numpy as np

from skprune._base.checks import check_number
from skprune._base.typing import Array
from skprune.data.target import Target
from skprune.objectives.base import Objective


@dataclass(frozen=True)
class Pinball(Objective):
    """Mean pinball loss, which is lowest at the given quantile. At 0.5 it is half of "mae"."""

    quantile: float = 0.5
    name = "pinball"
    tasks = ("regression",)
    row_wise = True

    def __post_init__(self) -> None:
        check_number("quantile", self.quantile, most=1)

    def loss(self, target: Target, combined: Array) -> float:
        short = target.values - combined
        return target.mean(np.maximum(self.quantile * short, (self.quantile - 1) * short))
