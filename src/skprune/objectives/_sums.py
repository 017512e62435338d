"""Scorers that need one number from each member on each row, and keep a running sum of them."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property

import numpy as np

from skprune._base.jit import kernel
from skprune._base.limits import check_memory
from skprune._base.typing import Array
from skprune.data.pool import Pool, add_up
from skprune.objectives.base import LEAST_LEFT, Cursor, Scorer

# The Python around one step of a walk, or around scoring one subset.
_CALL_EFFORT = 1.5e4
_NO_FLIP = np.zeros(1, np.int64), np.zeros(1)


def check_room(pool: Pool, bytes_each: float) -> None:
    """Refuse a pool if this much for each member and row will not fit."""
    check_memory(
        bytes_each * pool.n_members * pool.n_rows,
        f"Scoring {pool.n_members:,} members on {pool.n_rows:,} rows",
        "Pass fewer rows, or use the objective 'brier' or 'mse', which read a block at a time.",
    )


def read_shares(pool: Pool, labels: Array | int) -> Array:
    """Shape (members, rows): each member's probability of one class, which may differ by row.

    Votes, and probabilities that are all 0 or 1, come back as bytes.
    """
    check_room(pool, 3 if pool.kind == "votes" else 16)
    wanted = np.broadcast_to(labels, pool.n_rows).astype(np.min_scalar_type(pool.n_classes))
    parts = []
    for rows in pool.blocks():
        block = pool.read(rows)
        if pool.kind == "votes":
            parts.append((block == wanted[rows]).view(np.uint8))
        else:
            part = np.empty(block.shape[:2], block.dtype)
            certain = _pick(block, wanted[rows], part)
            parts.append(part.astype(np.uint8) if certain else part)
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


class SumScorer(Scorer):
    """Scores a loss of the mean of `cells`, which has shape (members, rows)."""

    #: Whether the rounding left by a subtraction would break ties or zeros that the loss turns on.
    minds_dust = True

    def __init__(self, pool: Pool, cells: Array, effort_a_row: float) -> None:
        self.cells, self.n_members = np.ascontiguousarray(cells), pool.n_members
        self.say = np.ones(pool.n_members) if pool.member_weights is None else pool.member_weights
        #: About how much each member adds to the sum.
        self.magnitudes = self.say
        self.effort = _CALL_EFFORT / pool.n_members + effort_a_row * pool.n_rows

    @cached_property
    def heaviest(self) -> float:
        return float(self.magnitudes.max())

    @abstractmethod
    def flips(self, total: Array, weight: float, members: Array, amounts: Array) -> Array:
        """The loss of ``(total + amount * cells[member]) / (weight + amount)`` for each member."""

    def add_up(self, counts: Array) -> tuple[Array, float]:
        """A subset's summed cells and say, by the same arithmetic as `Pool.combine`."""
        total, say = np.zeros(self.cells.shape[1]), counts * self.say
        add_up(self.cells, say, total)
        return total, float(say.sum())

    def score(self, counts: Array) -> Array:
        losses = np.full(len(counts), np.inf)
        for index in np.flatnonzero(counts.any(axis=1)):
            total, weight = self.add_up(counts[index])
            total /= weight
            losses[index] = self.flips(total, 1.0, *_NO_FLIP)[0]
        return losses

    def score_effort(self, size: float) -> float:
        return _CALL_EFFORT + self.effort + self.cells.shape[1] * (2 + 0.3 * size)

    def cursor(self, counts: Array) -> Cursor:
        return SumCursor(self, counts)


class SumCursor(Cursor):
    scorer: SumScorer

    def __init__(self, scorer: SumScorer, counts: Array) -> None:
        super().__init__(scorer, counts)
        self.size = int(self.counts.sum())
        self._add_afresh()

    def _add_afresh(self) -> None:
        self.total, self.weight = self.scorer.add_up(self.counts)
        self.mass = self.peak = float(self.counts @ self.scorer.magnitudes)

    @property
    def is_delicate(self) -> bool:
        """Whether some removal could leave nothing, or nothing but rounding."""
        return self.size == 1 or self.mass - self.scorer.heaviest < LEAST_LEFT * self.peak

    def peek(self, members: Array, steps: Array) -> Array:
        scorer = self.scorer
        amounts = steps * scorer.say[members]
        if not self.is_delicate:
            return scorer.flips(self.total, self.weight, members, amounts)
        left = self.mass - scorer.magnitudes[members]
        afresh = (steps < 0) & ((left < LEAST_LEFT * self.peak) | (self.size == 1))
        losses, plain = np.empty(len(members)), ~afresh
        if afresh.any():
            losses[afresh] = super().peek(members[afresh], steps[afresh])
        if plain.any():
            losses[plain] = scorer.flips(self.total, self.weight, members[plain], amounts[plain])
        return losses

    def move(self, member: int, step: int) -> None:
        super().move(member, step)
        scorer, own = self.scorer, slice(member, member + 1)
        self.size += step
        self.mass += step * scorer.magnitudes[member]
        self.peak = max(self.peak, self.mass)
        if step < 0 and (scorer.minds_dust or self.size < 2 or self.mass < LEAST_LEFT * self.peak):
            self._add_afresh()
        else:
            amount = step * scorer.say[own]
            add_up(scorer.cells[own], amount, self.total)
            self.weight += float(amount[0])


@kernel
def _pick(block: Array, wanted: Array, shares: Array) -> bool:
    """Copy out one class for each row. Returns whether the copies are all 0 or 1."""
    certain = True
    for member in range(len(block)):
        for row in range(len(wanted)):
            share = block[member, row, wanted[row]]
            shares[member, row] = share
            certain &= (share == 0) | (share == 1)
    return certain
