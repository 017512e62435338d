"""The area under the ROC curve."""

from dataclasses import dataclass

import numpy as np

from skprune._typing import Array
from skprune.objectives._pairs import PairScorer, misranked_share
from skprune.objectives._sums import check_room
from skprune.objectives.balance import check_two_classes, classes_present
from skprune.objectives.base import Cursor, Objective, Scorer
from skprune.pool import Pool
from skprune.target import Target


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
        if len(labels) == 1:
            return PairScorer(pool, target, labels[0])
        pool = pool.loaded()
        check_room(pool, len(labels) * max(pool.read().itemsize, 2))
        return _MeanScorer([PairScorer(pool, target, label) for label in labels])


def _columns(target: Target, n_classes: int) -> list[int]:
    return [1] if n_classes == 2 else classes_present(target).tolist()


class _MeanScorer(Scorer):
    def __init__(self, parts: list[Scorer]) -> None:
        self.parts, self.n_members = parts, parts[0].n_members
        self.effort = sum(part.effort for part in parts)

    def score(self, counts: Array) -> Array:
        return np.mean([part.score(counts) for part in self.parts], axis=0)

    def score_effort(self, size: float) -> float:
        return sum(part.score_effort(size) for part in self.parts)

    def cursor(self, counts: Array) -> Cursor:
        return _MeanCursor(self, counts)


class _MeanCursor(Cursor):
    def __init__(self, scorer: _MeanScorer, counts: Array) -> None:
        super().__init__(scorer, counts)
        self.parts = [part.cursor(counts) for part in scorer.parts]

    def peek(self, members: Array, steps: Array) -> Array:
        return np.mean([part.peek(members, steps) for part in self.parts], axis=0)

    def move(self, member: int, step: int) -> None:
        super().move(member, step)
        for part in self.parts:
            part.move(member, step)
