"""Between a model's outputs and the scores that a student is fitted in."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skprune._base.typing import Array
from skprune._compress.source import Source
from skprune.losses.links import Link
from skprune.losses.smooth import LOGISTIC, MULTINOMIAL, POISSON, SQUARED, Loss
from skprune.trees.flat import Trees
from skprune.trees.student.lanes import padded

# A forest's probability of 0 means only that no tree voted for the class.
_ADDED_VOTES = 0.01
_LEAST_SHARE = 1e-5


@dataclass(frozen=True, eq=False)
class Scale:
    """The loss that suits a model's link. Values are brought near 1, for float32."""

    loss: Loss
    link: Link
    classifies: bool
    centre: Array
    unit: Array

    @classmethod
    def of(cls, source: Source, output: Array) -> Scale:
        """From the model's output on a sample of the rows."""
        zero, one = np.zeros(1), np.ones(1)
        if source.classes is not None:
            if len(source.classes) == 2:
                return cls(Loss(LOGISTIC), "sigmoid", True, zero, one)
            return cls(Loss(MULTINOMIAL, len(source.classes)), "softmax", True, zero, one)
        link: Link = "identity" if source.trees is None else source.trees.link
        values = output.reshape(len(output), -1)
        link = "sigmoid" if source.several_labels else link
        if link == "sigmoid":  # several labels are fitted as log odds
            kind = LOGISTIC if output.ndim == 1 else SQUARED
            return cls(Loss(kind, values.shape[1]), link, False, zero, one)
        if link == "exp":
            return cls(Loss(POISSON), link, False, zero, values.mean(axis=0))
        spread = values.std(axis=0)
        unit = np.where(spread > 0, spread, 1)
        return cls(Loss(SQUARED, values.shape[1]), "identity", False, values.mean(axis=0), unit)

    @property
    def _as_odds(self) -> bool:
        return self.link == "sigmoid" and self.loss.kind == SQUARED

    def truth(self, output: Array) -> Array:
        """What a student is fitted to, as a padded float32 table."""
        values = output.reshape(len(output), -1)[:, -self.loss.n_outputs :]
        if self._as_odds:
            values = Loss(LOGISTIC).scores(values.clip(_LEAST_SHARE, 1 - _LEAST_SHARE))
        table = np.zeros((len(values), padded(self.loss.n_outputs)), np.float32)
        table[:, : self.loss.n_outputs] = (values - self.centre) / self.unit
        return table

    def output(self, scores: Array) -> Array:
        """What a model with these scores predicts."""
        mean = self.loss.mean(scores.astype(np.float64))
        if self.classifies:
            return self.loss.full(mean)
        values = mean[:, : self.loss.n_outputs] * self.unit + self.centre
        if self._as_odds:
            return 1 / (1 + np.exp(-values))
        return values[:, 0] if self.loss.n_outputs == 1 else values

    def log_odds(self, probabilities: Array, votes: bool) -> Array:
        """A classifier's scores, as a padded table."""
        added = _ADDED_VOTES if votes else _LEAST_SHARE
        return self.loss.scores(
            self.truth((probabilities + added) / (1 + added * probabilities.shape[1]))
        )

    def in_units(self, trees: Trees) -> Trees:
        """A student's trees, with the link and in the units of the model."""
        if self.link == "exp":
            return replace(trees, link="exp", offset=trees.offset + np.log(self.unit))
        value, offset = trees.value * self.unit, trees.offset * self.unit + self.centre
        return replace(trees, link=self.link, value=value, offset=offset)
