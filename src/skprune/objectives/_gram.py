"""Score the squared error of a mean from a Gram matrix alone.

With G the products of the members' residuals, a subset x of size k has loss x'Gx / k^2. A cursor
keeps Gx, so a flip costs a few operations however many rows there are.
"""

import numpy as np

from skprune._base.jit import helper, int64, kernel
from skprune._base.typing import Array
from skprune.objectives.base import LEAST_LEFT, Cursor, Scorer


class GramScorer(Scorer):
    """Scores x'Gx / (scale * (say . x)^2), where G has been multiplied by each member's say."""

    def __init__(self, gram: Array, scale: float, say: Array | None = None) -> None:
        self.n_members = len(gram)
        self.gram = gram if say is None else gram * np.outer(say, say)
        self.say = np.ones(self.n_members) if say is None else say.astype(np.float64)
        self.diagonal = self.gram.diagonal().copy()
        self.scale = float(scale)
        self.effort = 2.0

    def score(self, counts: Array) -> Array:
        losses, kept = np.empty(len(counts)), np.empty(self.n_members + 1, np.uint32)
        subsets = np.ascontiguousarray(counts, np.uint8)
        _score(self.gram, self.say, self.scale, subsets, kept, losses)
        return losses

    def score_effort(self, size: float) -> float:
        return 100 + 2 * self.n_members + size * size

    def cursor(self, counts: Array) -> Cursor:
        return _GramCursor(self, counts)


class _GramCursor(Cursor):
    scorer: GramScorer

    def __init__(self, scorer: GramScorer, counts: Array) -> None:
        super().__init__(scorer, counts)
        # Gx, followed by x'Gx, the total say, the size, and the most that x'Gx has been.
        self.sums = np.empty(scorer.n_members + 4)
        self.state = scorer.gram, scorer.say, scorer.scale, self.counts, self.sums
        _load(*self.state)

    def peek(self, members: Array, steps: Array) -> Array:
        losses = np.empty(len(members))
        _peek(*self.state, members, steps, losses)
        for index in np.isnan(losses).nonzero()[0]:
            (losses[index],) = super().peek(members[index, None], steps[index, None])
        return losses

    def move(self, member: int, step: int) -> None:
        _move(*self.state, member, step)

    def descend(self, bias: Array, order: Array, losses: Array) -> None:
        _descend(*self.state, self.scorer.diagonal, bias, order, losses)


@kernel
def _score(
    gram: Array, say: Array, scale: float, subsets: Array, kept: Array, losses: Array
) -> None:
    for subset in range(len(subsets)):
        n_kept, total, weight = 0, 0.0, 0.0
        for member in range(len(say)):
            kept[n_kept] = member
            n_kept += subsets[subset, member] > 0
        for index in range(n_kept):
            one, cross = kept[index], 0.0
            for other in range(index):
                cross += subsets[subset, kept[other]] * gram[one, kept[other]]
            count = float(subsets[subset, one])
            total += count * (2 * cross + count * gram[one, one])
            weight += count * say[one]
        losses[subset] = total / (weight * weight * scale) if n_kept else np.inf


@kernel
def _add(gram: Array, say: Array, sums: Array, member: int, step: int) -> None:
    n = len(say)
    sums[n] += step * (2 * sums[member] + step * gram[member, member])
    sums[n + 1] += step * say[member]
    sums[n + 2] += step
    sums[n + 3] = max(sums[n + 3], abs(sums[n]))
    for other in range(n):
        sums[other] += step * gram[member, other]


@kernel
def _load(gram: Array, say: Array, scale: float, counts: Array, sums: Array) -> None:
    for index in range(len(sums)):
        sums[index] = 0.0
    for member in range(len(counts)):
        if counts[member]:
            _add(gram, say, sums, member, int64(counts[member]))


@kernel
def _move(
    gram: Array, say: Array, scale: float, counts: Array, sums: Array, member: int, step: int
) -> bool:
    """Returns whether the sums were made afresh, as when a member that has diverged leaves."""
    counts[member] += step
    _add(gram, say, sums, member, step)
    cancelled = abs(sums[-4]) < LEAST_LEFT * sums[-1]
    if cancelled:
        _load(gram, say, scale, counts, sums)
    return cancelled


@helper
def _after(own: float, say: Array, scale: float, sums: Array, member: int, step: int) -> float:
    n = len(say)
    weight = sums[n + 1] + step * say[member]
    loss = (sums[n] + 2 * step * sums[member] + own) / (weight * weight * scale)
    return loss if sums[n + 2] + step > 0 else np.inf


@kernel
def _peek(
    gram: Array,
    say: Array,
    scale: float,
    counts: Array,
    sums: Array,
    members: Array,
    steps: Array,
    losses: Array,
) -> None:
    for index in range(len(members)):
        member = members[index]
        own, step = gram[member, member], steps[index]
        losses[index] = _after(own, say, scale, sums, member, step)
        if abs(sums[-4] + 2 * step * sums[member] + own) < LEAST_LEFT * sums[-1]:
            losses[index] = np.nan  # lost in rounding


@kernel
def _descend(
    gram: Array,
    say: Array,
    scale: float,
    counts: Array,
    sums: Array,
    diagonal: Array,
    bias: Array,
    order: Array,
    losses: Array,
) -> None:
    for index in range(len(order)):
        best, lowest = int64(0), np.inf
        while bias[best] == np.inf:
            best += 1
        for member in range(len(say)):
            step = 1 - 2 * int64(counts[member])
            tried = _after(diagonal[member], say, scale, sums, member, step) + bias[member]
            if tried < lowest:
                best, lowest = member, tried
        step = 1 - 2 * int64(counts[best])
        order[index], bias[best] = best, np.inf
        losses[index] = _after(diagonal[best], say, scale, sums, best, step)
        if _move(gram, say, scale, counts, sums, best, step) and sums[-2]:
            losses[index] = sums[-4] / (sums[-3] * sums[-3] * scale)
