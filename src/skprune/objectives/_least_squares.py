"""Score a subset by the lowest value that a quadratic takes when only its members have weights.

The quadratic is ``constant - 2 b'w + w'Aw``. A cursor keeps the members' rows of A after
Gauss-Jordan sweeps on them (Goodnight, "A tutorial on the SWEEP operator", 1979). Every flip's loss
is then a few operations away, and making a flip costs members x subset size.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import blas, lapack

from skprune._base.jit import int64, kernel
from skprune._base.typing import Array
from skprune.objectives.base import Cursor, Scorer

#: Work on a subset grows with the cube of its size, and is slight up to this one.
CHEAP_SIZE = 128


class LeastSquaresScorer(Scorer):
    """`gram` is A, which must be positive definite. `shift` gives the intercept for weights."""

    cheap_size = CHEAP_SIZE
    least_effort = 1e7  # with new weights, little is gained on the greedy start

    def __init__(
        self, gram: Array, pull: Array, constant: float, shift: Callable[[Array], Array]
    ) -> None:
        self.n_members = len(gram)
        self.gram, self.pull, self.constant, self.shift = gram, pull, constant, shift
        # A short walk also pays for sweeping the subset that it starts from.
        size = min(self.n_members, CHEAP_SIZE)
        self.effort = 20 + size / 2 + size * size / 200

    def score_effort(self, size: float) -> float:
        return 2e4 + 10 * size**2 + size**3 / 30

    def factor(self, members: Array) -> Array:
        """The lower Cholesky factor of these members' part of A."""
        return lapack.dpotrf(
            self.gram.take(members, 0).take(members, 1).T, lower=True, overwrite_a=True
        )[0]

    def _solutions(self, counts: Array) -> Iterator[tuple[int, Array, Array, Array]]:
        """Each non-empty subset's index, its members, a factor L and the solution of Lz = b.

        Subsets that lie within all larger ones, as a greedy order's do, share the largest's factor.
        Theirs is its top left corner.
        """
        masks = counts > 0
        sizes = masks.sum(axis=1)
        falling = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        in_all_larger = np.logical_and.accumulate(masks[falling], axis=0)
        order, shared = np.argsort(-in_all_larger.sum(axis=0), kind="stable"), None
        for index, n_common in zip(falling, in_all_larger.sum(axis=1), strict=True):
            nested = n_common == sizes[index]
            members = order[:n_common] if nested else masks[index].nonzero()[0]
            if nested and shared is not None:
                yield index, members, shared[0], shared[1][:n_common]
                continue
            factor = self.factor(members)
            solved = factor, blas.dtrsv(factor, self.pull[members], lower=True)
            shared = shared or solved  # the largest subset comes first
            yield index, members, *solved

    def score(self, counts: Array) -> Array:
        losses = np.full(len(counts), np.inf)
        for index, _, _, half in self._solutions(counts):
            losses[index] = self.constant - half @ half
        return losses

    def fit(self, counts: Array) -> tuple[Array, Array | float]:
        return self.fit_each(counts[None])[0]

    def fit_each(self, counts: Array) -> list[tuple[Array, Array | float]]:
        weights = np.zeros(counts.shape)
        for index, members, factor, half in self._solutions(counts):
            # Whole columns are passed, so that LAPACK reads the corner without a copy.
            corner = factor[:, : len(half)]
            weights[index, members] = lapack.dtrtrs(corner, half, lower=True, trans=1)[0]
        return [(own, self.shift(own)) for own in weights]

    def cursor(self, counts: Array) -> Cursor:
        return _SweepCursor(self, counts)

    def walk(
        self,
        mask: Array,
        *,
        depth: int | None = None,
        bias: Array | None = None,
        stop: Callable[[], bool] = bool,
    ) -> tuple[Array, Array]:
        """From the empty set no member leaves, so those taken are eliminated a block at a time."""
        if mask.any() or self.n_members <= CHEAP_SIZE:
            return super().walk(mask, depth=depth, bias=bias, stop=stop)
        rest, free, parts = self, np.arange(self.n_members), []
        n_left = self.n_members if depth is None else min(depth, self.n_members)
        while True:
            own_bias, steps = None if bias is None else bias[free], min(n_left, CHEAP_SIZE)
            order, losses = Scorer.walk(rest, mask[free], depth=steps, bias=own_bias, stop=stop)
            parts.append((free[order], losses))
            n_left -= len(order)
            if not n_left or len(order) < steps or stop():
                orders, all_losses = zip(*parts, strict=True)
                return np.concatenate(orders), np.concatenate(all_losses)
            rest, free = rest._given(order), np.delete(free, order)

    def _given(self, members: Array) -> LeastSquaresScorer:
        """The problem of the other members, when these are always kept."""
        others, factor = np.delete(np.arange(self.n_members), members), self.factor(members)
        cross = blas.dtrsm(1.0, factor, self.gram[members].take(others, 1), lower=True)
        half = blas.dtrsv(factor, self.pull[members], lower=True)
        gram = self.gram.take(others, 0).take(others, 1).T
        gram = blas.dgemm(-1.0, cross, cross, 1.0, gram, trans_a=True, overwrite_c=True).T
        pull = self.pull[others] - half @ cross
        return LeastSquaresScorer(gram, pull, self.constant - half @ half, self.shift)


class _SweepCursor(Cursor):
    def __init__(self, scorer: LeastSquaresScorer, counts: Array) -> None:
        super().__init__(scorer, counts)
        # The swept diagonal, negative for a member of the subset; the swept b; and the loss.
        self.diagonal, self.pull = scorer.gram.diagonal().copy(), scorer.pull.copy()
        self.loss, self.rows = np.array([scorer.constant]), np.empty_like(scorer.gram)
        self.state = scorer.gram, self.rows, self.diagonal, self.pull, self.loss, self.counts
        if len(members := self.counts.nonzero()[0]):
            self._sweep_all(scorer, members)

    def _sweep_all(self, scorer: LeastSquaresScorer, members: Array) -> None:
        """What `_sweep` on each would leave, by matrix products."""
        root = lapack.dtrtri(scorer.factor(members), lower=True)[0]
        cross, half = root @ scorer.gram[members], root @ scorer.pull[members]
        swept, inverse = root.T @ cross, root.T @ root
        swept[:, members] = -inverse
        self.rows[members] = swept
        self.diagonal -= np.einsum("ij,ij->j", cross, cross)
        self.pull -= half @ cross
        self.diagonal[members], self.pull[members] = -inverse.diagonal(), half @ root
        self.loss -= half @ half

    def peek(self, members: Array, steps: Array) -> Array:
        losses = self.loss - self.pull[members] * (self.pull / self.diagonal)[members]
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
        diagonal[other] -= own[other] * (own[other] / pivot)
        pull[other] -= own[other] * (own_pull / pivot)
        own[other] *= sign / pivot
    loss[0] -= own_pull * (own_pull / pivot)
    diagonal[member] = own[member] = -1 / pivot
    pull[member] = sign * own_pull / pivot
    inside[member] = sign > 0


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
            tried = bias[member] - pull[member] * (pull[member] / diagonal[member])
            if tried < lowest and (size > 1 or not inside[member]):
                best, lowest = member, tried
        size += -1 if inside[best] else 1
        _sweep(gram, rows, diagonal, pull, loss, inside, best)
        order[index], bias[best], losses[index] = best, np.inf, loss[0] if size else np.inf
