"""The area under the ROC curve."""

from dataclasses import dataclass

import numpy as np

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._pairs import PairScorer, misranked_share
from skprune.objectives._sums import SumCursor, check_room
from skprune.objectives.balance import check_two_classes, classes_present
from skprune.objectives.base import Cursor, Objective, Scorer

# On fewer rows, bounding a walk's flips costs more than it saves.
_LEAST_ROWS_SCREENED = 512
_ROUNDING = 1e-9


@dataclass(frozen=True)
class RocAuc(Objective):
    """One minus the area under the ROC curve of the probabilities or vote shares.

    With more than two classes, it is the mean over those present of each against the rest:
    scikit-learn's ``multi_class="ovr"``.
    """

    name = "roc_auc"
    tasks = ("classification",)

    def check(self, pool: Pool, target: Target) -> None:
        super().check(pool, target)
        check_two_classes(self.name, target)

    def loss(self, target: Target, combined: Array) -> float:
        if len(classes_present(target)) < 2:
            return np.nan
        shares = [
            misranked_share(combined[:, label], target.values == label, target.weights)
            for label in _columns(target, combined.shape[1])
        ]
        return float(np.mean(shares))

    def bind(self, pool: Pool, target: Target) -> Scorer:
        if pool.kind == "scores":
            return super().bind(pool, target)
        labels = _columns(target, pool.n_classes)
        if len(labels) > 1:
            pool = pool.loaded()
            check_room(pool, len(labels) * max(pool.read().itemsize, 2))
        parts = [PairScorer(pool, target, label) for label in labels]
        screens = pool.n_rows >= _LEAST_ROWS_SCREENED and not parts[0].counts_votes
        return _MeanScorer(parts, screens) if screens or len(parts) > 1 else parts[0]


def _columns(target: Target, n_classes: int) -> list[int]:
    return [1] if n_classes == 2 else classes_present(target).tolist()


class _MeanScorer(Scorer):
    def __init__(self, parts: list[PairScorer], screens: bool) -> None:
        self.parts, self.screens, self.n_members = parts, screens, parts[0].n_members
        self.effort = sum(part.effort for part in parts)

    def score(self, counts: Array) -> Array:
        return np.mean([part.score(counts) for part in self.parts], axis=0)

    def score_effort(self, size: float) -> float:
        return sum(part.score_effort(size) for part in self.parts)

    def cursor(self, counts: Array) -> Cursor:
        return _MeanCursor(self, counts)


class _MeanCursor(Cursor):
    scorer: _MeanScorer

    def __init__(self, scorer: _MeanScorer, counts: Array) -> None:
        super().__init__(scorer, counts)
        self.parts = [SumCursor(part, counts) for part in scorer.parts]

    def peek(self, members: Array, steps: Array) -> Array:
        return np.mean([part.peek(members, steps) for part in self.parts], axis=0)

    def peek_best(self, members: Array, steps: Array, bias: Array) -> Array:
        """Scores the flip that looks best, and then those whose floor is not above it."""
        if not self.scorer.screens or self.parts[0].is_delicate:
            return self.peek(members, steps)
        amounts, bias = steps * self.parts[0].scorer.say[members], bias[members]
        bounds = [
            scorer.bounds(part.total, part.weight, members, amounts)
            for scorer, part in zip(self.scorer.parts, self.parts, strict=True)
        ]
        floor, ceiling = np.mean(bounds, axis=0)
        losses, first = np.full(len(members), np.inf), ((floor + ceiling) / 2 + bias).argmin()
        (losses[first],) = self.peek(members[first, None], steps[first, None])
        rivals = floor * (1 - _ROUNDING) + bias <= losses[first] + bias[first]
        rivals[first] = False
        if rivals.any():
            losses[rivals] = self.peek(members[rivals], steps[rivals])
        return losses

    def move(self, member: int, step: int) -> None:
        super().move(member, step)
        for part in self.parts:
            part.move(member, step)
