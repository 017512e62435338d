"""Out-of-bag margins, kept up to date as members arrive, and the rules that price them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.estimators._members import positive_scores, votes
from skprune.objectives.lift import lift_at

COST_RULES: dict[str, Callable[[Array], Array]] = {
    "constant": np.ones_like,
    "linear": lambda u: 1 - u,
    "squared": lambda u: (1 - u) ** 2,
    "forgiving": lambda u: (1 - u) ** 2 * (1 + u),
    "boundary": lambda u: 1.1 - np.abs(u),
    "narrow": lambda u: (1.1 - np.abs(u)) ** 3,
}


class VoteMargins:
    """Right votes minus wrong votes, over one more than their number."""

    def __init__(self, y: Array, weights: Array, n_classes: int) -> None:
        self.y, self.weights = y, weights
        self.tally = np.zeros((len(y), n_classes), np.int32)
        self.right, self.count = np.zeros((2, len(y)))
        self.wrong = np.zeros(len(y), bool)

    def add(self, member: Any, X: Any, rows: Array) -> None:
        cast, truth = votes(member, X[rows]), self.y[rows]
        self.tally[rows, cast] += 1
        self.right[rows] += cast == truth
        self.count[rows] += 1
        self.wrong[rows] = self.tally[rows].argmax(axis=1) != truth

    def margins(self) -> Array:
        return (2 * self.right - self.count) / (self.count + 1)

    def score(self) -> float:
        """The error on the rows that have a vote."""
        voted = self.weights @ (self.count > 0)
        return float(self.weights @ self.wrong / voted) if voted else np.nan


class LiftMargins:
    """How far a row ranks on its right side of the cut-off: (q - r) / (q + r), signed by class.

    r is the share of rows that rank above it, and q the share aimed at. A difference of vote
    shares would not do: all the top rows often get every vote.
    """

    def __init__(self, y: Array, weights: Array, positive: int, share: float) -> None:
        self.is_positive, self.weights = y == positive, weights
        self.positive, self.share = positive, share
        self.total, self.count = np.zeros((2, len(y)))

    def add(self, member: Any, X: Any, rows: Array) -> None:
        scores = positive_scores(member, X[rows])
        self.total[rows] += scores if self.positive else 1 - scores
        self.count[rows] += 1

    def _scored(self) -> tuple[Array, Array]:
        rows = np.flatnonzero(self.count * self.weights)
        return rows, self.total[rows] / self.count[rows]

    def margins(self) -> Array:
        rows, scores = self._scored()
        level = np.unique(-scores, return_inverse=True)[1]
        held = np.bincount(level, self.weights[rows])
        above = ((held.cumsum() - held / 2) / held.sum())[level]
        margins = np.zeros(len(self.count))
        margins[rows] = (self.share - above) / (self.share + above)
        return np.where(self.is_positive, margins, -margins)

    def score(self) -> float:
        """The lift on the rows that have a score."""
        rows, scores = self._scored()
        if not self.is_positive[rows].any():
            return np.nan
        return lift_at(self.is_positive[rows], scores, self.share, self.weights[rows])

    def threshold(self) -> float:
        rows, scores = self._scored()
        if not len(rows):
            return np.nan
        weights = self.weights[rows]
        return float(np.quantile(scores, 1 - self.share, method="inverted_cdf", weights=weights))
