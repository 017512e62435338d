"""The forest classifiers that `compress` gives, which are read and written as boosters are."""

from copy import copy
from typing import Any

from skprune._base.typing import Array
from skprune.data.target import Target
from skprune.models.base import Holds
from skprune.models.boosters.summed import BoosterAdapter
from skprune.models.registry import adapt
from skprune.models.sharpened import is_sharpened, scores_of
from skprune.trees.flat import Trees


class SharpenedForestAdapter(BoosterAdapter):
    loss_name = "log_loss"

    def __init__(self, model: Any) -> None:
        super().__init__(copy(model))
        self.forest = adapt(model.estimators_[0])
        self.inputs, self.trees = self.forest.inputs, scores_of(model, self.forest.read_trees())

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return is_sharpened(model)

    def encode(self, X: Any) -> Array:
        return self.forest.encode(X)

    @property
    def holds(self) -> Holds | None:
        return self.forest.holds

    def write(self, trees: Trees) -> Any:
        return self.forest.write_trees(trees)

    def monotone(self) -> Array:
        return self.forest.monotone()

    def retrain(
        self, X: Any, target: Target, seed: int, n_jobs: int | None = None, **changes: Any
    ) -> None:
        """No setting of the forest says how these trees were made."""
