"""The model to be compressed, on the scale that the refit works on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.data.target import Target
from skprune.losses.smooth import Loss, as_padded
from skprune.models import Adapter
from skprune.trees.flat import Trees

# A forest's probability of 0 means only that no tree voted for the class.
_ADDED_VOTES = 0.02
# About the log odds that a unit of a forest's probability is worth.
_LOG_ODDS_PER_VOTE = 3.0


@dataclass(frozen=True)
class Scale:
    """How a target becomes the truth of a `Loss`. Values are brought near 1, for float32."""

    loss: Loss
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, trees: Trees, target: Target) -> Scale:
        if target.classes is not None:
            n_classes = len(target.classes)
            binary = n_classes == 2 and trees.link != "softmax"
            return cls(Loss("sigmoid", 1) if binary else Loss("softmax", n_classes))
        mean = target.mean(target.values)
        if trees.link == "exp":
            if target.values.min() < 0:
                raise ValueError(
                    f"y holds {target.values.min():g}, but this model predicts only positive "
                    "values. Pass the target that it was trained on."
                )
            return cls(Loss("exp", 1), unit=mean or 1.0)
        spread = np.sqrt(target.mean((target.values - mean) ** 2))
        return cls(Loss("identity", 1), mean, float(spread) or 1.0)

    def truth(self, target: Target) -> Array:
        if target.classes is None:
            return as_padded((target.values[:, None] - self.centre) / self.unit)
        first = len(target.classes) - self.loss.n_outputs
        return as_padded(target.values[:, None] == np.arange(first, len(target.classes)))

    def to_model(self, value: Array, offset: Array) -> tuple[Array, Array]:
        """Refitted values and their offset, in the target's own units."""
        if self.loss.link == "exp":
            return value, offset + np.log(self.unit)
        return value * self.unit, offset * self.unit + self.centre


@dataclass(frozen=True, eq=False)
class Reference:
    """A fitted model: the one to compress, or its twin."""

    adapter: Adapter
    trees: Trees
    scale: Scale

    @property
    def votes(self) -> bool:
        """Whether the leaves hold probabilities, as a forest's do, and not scores."""
        return self.scale.loss.classifies and self.trees.link == "identity"

    def leaves(self, X: Any) -> Array:
        return np.ascontiguousarray(self.trees.apply(self.adapter.encode(X)), np.int32).view(
            np.uint32
        )

    def scores(self, leaves: Array) -> Array:
        """The model's own scores for some rows."""
        raw, scale = self.trees.raw(leaves), self.scale
        if self.votes:
            logs = np.log(raw + _ADDED_VOTES / raw.shape[1])
            return as_padded(logs[:, 1:] - logs[:, :1] if scale.loss.link == "sigmoid" else logs)
        if scale.loss.link == "exp":
            return as_padded(raw - np.log(scale.unit))
        return as_padded((raw - scale.centre) / scale.unit)

    def probabilities(self, scores: Array) -> Array:
        """The model's own probabilities, from what `scores` gave."""
        loss = self.scale.loss
        full = loss.full(loss.mean(scores)).astype(np.float64)
        if self.votes:
            return (full * (1 + _ADDED_VOTES) - _ADDED_VOTES / full.shape[1]).clip(0)
        return full

    def summed(self) -> Trees:
        """Trees whose values add up to about the model's scores, less a constant."""
        value, factor = self.trees.value, 1 / self.trees.n_trees if self.trees.average else 1.0
        if self.votes:
            factor *= _LOG_ODDS_PER_VOTE
            if self.scale.loss.link == "sigmoid":
                value = value[:, 1:] - value[:, :1]
        elif self.scale.loss.link == "identity":
            factor /= self.scale.unit
            value = value - value[0]  # before float32 rounds a large mean
        return replace(self.trees, value=value * factor)
