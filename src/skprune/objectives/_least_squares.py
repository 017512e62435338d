"""Score a subset by the lowest value that a quadratic takes when only its members have weights.

The quadratic is ``constant - 2 b'w + w'Aw``. A cursor keeps the members' rows of A after
Gauss-Jordan sweeps on them (Goodnight, "A tutorial on the SWEEP operator", 1979). Every flip's loss
is then a few operations away, and making a flip costs members x subset size.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from skprune._jit import int64, kernel
from skprune._typing import Array
from skprune.objectives.base import Cursor, Scorer


class LeastSquaresScorer(Scorer):
    """`gram` is A, which must be positive definite. `shift` gives the intercept for weights."""

    def __init__(
        self, gram: Array, pull: Array, constant: float, shift: Callable[[Array], Array]
    ) -> None:
        self.n_members = n = len(gram)
        self.gram, self.pull, self.constant, self.shift = gram, pull, constant, shift
        # A short walk also pays for sweeping the subset that it starts from.
        self.effort = 20 + n / 2 + n * n / 200

    def score_effort(self, size: float) -> float:
        return 2e4 + 10 * size**2 + size**3 / 30

    def _solve(self, members: Array) -> Array:
        gram = self.gram.take(members, 0).take(members, 1)
        return lapack.dposv(gram.T, self.pull[members], lower=True, overwrite_a=True)[1]

    def score(self, counts: Array) -> Array:
        subsets = (own.nonzero()[0] for own in counts)
        gains = [self.pull[own] @ self._solve(own) if len(own) else -np.inf for own in subsets]
        return self.constant - np.array(gains)

    def fit(self, counts: Array) -> tuple[Array, Array]:
        weights, members = np.zeros(self.n_members), np.flatnonzero(counts)
        weights[members] = self._solve(members)
        return weights, self.shift(weights)

    def cursor(self, counts: Array) -> Cursor:
        return _SweepCursor(self, counts)


class _SweepCursor(Cursor):
    def __init__(self, scorer: LeastSquaresScorer, counts: Array) -> None:
        super().__init__(scorer, np.zeros_like(counts))
        # The swept diagonal, negative for a member of the subset; the swept b; and the loss.
        self.diagonal, self.pull = scorer.gram.diagonal().copy(), scorer.pull.copy()
        self.loss = np.array([scorer.constant])
        rows = np.empty_like(scorer.gram)
        self.state = scorer.gram, rows, self.diagonal, self.pull, self.loss, self.counts
        _load(*self.state, np.flatnonzero(counts))

    def peek(self, members: Array, steps: Array) -> Array:
        losses = self.loss - self.pull[members] ** 2 / self.diagonal[members]
        return losses if np.count_nonzero(self.counts) > 1 else np.where(steps < 0, np.inf, losses)

    def move(self, member: int, step: int) -> None:
        _sweep(*self.state, member)

    def descend(self, bias: Array, order: Array, losses: Array) -> None:
        _descend(*self.state, bias, order, losses)


@kernel
def _sweep(
    gram: Array, rows: Array, diagonal: Array, pull: Array, loss: Array, inside: Array, member: int
) -> None:
    """Flip `member`. Only the rows of members inside the subset are kept up to date."""
    n, own = len(gram), rows[member]
    sign = -1.0 if inside[member] else 1.0
    if sign > 0:
        for other in range(n):
            own[other] = gram[member, other]
        for kept in range(n):
            if inside[kept]:
                row, amount = rows[kept], gram[member, kept]
                for other in range(n):
                    own[other] -= amount * row[other]
        for kept in range(n):
            if inside[kept]:
                own[kept] = rows[kept, member]
    pivot, own_pull = diagonal[member], pull[member]
    for kept in range(n):
        if inside[kept] and kept != member:
            row, amount = rows[kept], own[kept] / pivot
            for other in range(n):
                row[other] -= amount * own[other]
            row[member] = sign * amount
    for other in range(n):
        diagonal[other] -= own[other] ** 2 / pivot
        pull[other] -= own[other] * own_pull / pivot
        own[other] *= sign / pivot
    loss[0] -= own_pull**2 / pivot
    diagonal[member] = own[member] = -1 / pivot
    pull[member] = sign * own_pull / pivot
    inside[member] = sign > 0


@kernel
def _load(
    gram: Array, rows: Array, diagonal: Array, pull: Array, loss: Array, inside: Array, start: Array
) -> None:
    for member in start:
        _sweep(gram, rows, diagonal, pull, loss, inside, member)


@kernel
def _descend(
    gram: Array,
    rows: Array,
    diagonal: Array,
    pull: Array,
    loss: Array,
    inside: Array,
    bias: Array,
    order: Array,
    losses: Array,
) -> None:
    size = 0
    for member in range(len(gram)):
        size += inside[member]
    for index in range(len(order)):
        best, lowest = int64(0), np.inf
        while bias[best] == np.inf:
            best += 1
        for member in range(len(gram)):
            tried = bias[member] - pull[member] ** 2 / diagonal[member]
            if tried < lowest and (size > 1 or not inside[member]):
                best, lowest = member, tried
        size += -1 if inside[best] else 1
        _sweep(gram, rows, diagonal, pull, loss, inside, best)
        order[index], bias[best], losses[index] = best, np.inf, loss[0] if size else np.inf
