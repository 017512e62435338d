"""What a student is fitted to: the model's output, steadied by the labels as far as is safe."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from skprune._base.typing import Array
from skprune._compress import settings
from skprune._compress.assistants import Booster, KernelRidge
from skprune._compress.scale import Scale
from skprune._compress.table import Table
from skprune.data.dataset import Data
from skprune.losses.smooth import SQUARED, Loss

# About the log odds that a unit of probability is worth, near an even chance.
_LOG_ODDS_PER_SHARE = 4.0


class Panel:
    """The model, and any assistants trained on its rows. Each gives its opinion as scores."""

    def __init__(self, table: Table, scale: Scale) -> None:
        self._table, self._scale = table, scale
        self._assistants: list[KernelRidge | Booster] = []

    @property
    def assisted(self) -> bool:
        return bool(self._assistants)

    def train(self, columns: Array, data: Data) -> None:
        table, scale = self._table, self._scale
        truth = labelled(scale, data)
        self._assistants = [KernelRidge(table, columns, truth, data.weights)]
        if scale.loss.n_outputs == 1 and np.ptp(truth) > 0:
            self._assistants.append(Booster(table, columns, truth, data.weights, scale))

    def opinions(self, columns: Array, output: Array, asked: Array | None = None) -> Array:
        """Of shape (1 + assistants, rows, width), the model's first. Only those `asked` are."""
        scale, votes = self._scale, self._table.source.votes
        own = scale.log_odds(output, votes) if scale.classifies else scale.truth(output)
        count = 1 + self.assisted * (2 if scale.loss.n_outputs == 1 else 1)
        opinions = np.zeros((count, *own.shape), np.float32)
        opinions[0] = own
        for index, assistant in enumerate(self._assistants, 1):
            if asked is None or asked[index]:
                opinions[index] = assistant.scores(columns)
        if self._assistants and scale.classifies:
            even = 1 / max(scale.loss.n_outputs, 2)
            opinions[1, :, : scale.loss.n_outputs] -= even
            opinions[1] *= _LOG_ODDS_PER_SHARE * (1 + (scale.loss.n_outputs == 1))
        return opinions


def labelled(scale: Scale, data: Data) -> Array:
    """The labels, in the form of a student's truth."""
    assert data.y is not None
    if data.classes is None:
        return scale.truth(data.y)
    return scale.truth(data.y[:, None] == np.arange(len(data.classes)))


@dataclass(frozen=True, eq=False)
class Blend:
    """A weight for each opinion, and a shift. Classes are blended as log odds."""

    loss: Loss
    weights: Array
    shift: Array

    @classmethod
    def fitted(
        cls, scale: Scale, opinions: Array, truth: Array, weights: Array, shifts: bool = True
    ) -> Blend:
        """The blend of least loss on held-out rows, drawn towards the model alone."""
        loss = scale.loss if scale.classifies else Loss(SQUARED)
        count, width = len(opinions), truth.shape[1]
        opinions, weights = opinions.astype(np.float64), weights / weights.mean()
        start = np.eye(count + width)[0]
        # For values the loss has no natural unit, so rows count in units of the model's error.
        unit = 1.0 if scale.classifies else np.mean((opinions[0] - truth) ** 2) + 1e-12
        pull = np.repeat(
            [settings.BLEND_PULL, settings.BLEND_PULL * loss.n_outputs], [count, width]
        )

        def objective(both: Array) -> tuple[float, Array]:
            scores = np.einsum("m,mij->ij", both[:count], opinions) + both[count:]
            gaps = (loss.mean(scores) - truth) * (weights / unit)[:, None]
            slope = np.append(np.einsum("mij,ij->m", opinions, gaps), gaps.sum(axis=0))
            value = (weights * loss.value(scores, truth)).sum() / unit
            return value + pull @ (both - start) ** 2 / 2, slope + pull * (both - start)

        bounds = [(0, None)] * count + [(None, None) if shifts else (0, 0)] * width
        found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(loss, found[:count], found[count:])

    @classmethod
    def cautious(
        cls, scale: Scale, opinions: Array, truth: Array, weights: Array, votes: bool, noise: float
    ) -> Blend:
        """As `fitted`, but no further from the model than its own `noise` and a small part more.

        Beyond that a better teacher is another model. Votes are sharpened first, at no charge.
        """
        best = cls.fitted(scale, opinions, truth, weights)
        alone = replace(best, weights=np.eye(len(opinions))[0], shift=0 * best.shift)
        if votes:
            alone.weights[:1] = cls.fitted(
                scale, opinions[:1], truth, weights, shifts=False
            ).weights
        start = alone.mean(opinions)
        distance = np.average(((best.mean(opinions) - start) ** 2).sum(axis=1), weights=weights)
        allowed = 2 * noise + settings.TEACHER_FREEDOM * start.var(axis=0).sum()
        share = min(1.0, np.sqrt(allowed / (distance + 1e-300)))
        return replace(
            best,
            weights=alone.weights + share * (best.weights - alone.weights),
            shift=share * best.shift,
        )

    def mean(self, opinions: Array) -> Array:
        scores = np.einsum("m,mij->ij", self.weights.astype(np.float32), opinions)
        return self.loss.mean(scores + self.shift.astype(np.float32))
