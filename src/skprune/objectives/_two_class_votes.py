"""Two-class vote error, 64 rows to a word.

Each member is a string of bits, set where it is right. A subset's count of right votes is held as
bit planes. One flip matters only on rows within one vote of a tie, so every flip is scored by an
AND with one mask and a population count. Rows are sorted by difficulty, so that the mask falls in
few words and the others are skipped. Losses are integers, in half rows times weight.
"""

from typing import NamedTuple

import numpy as np

from skprune._base.exact import as_integers
from skprune._base.jit import helper, int64, lean_kernel, popcount, uint64
from skprune._base.typing import Array
from skprune.data.lazy import pack_words
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._walk import list_flips, lock_best
from skprune.objectives.base import VOTE_EFFORT, Cursor, Scorer

# Scratch rows, stored before the bit planes in one array.
_CARRY, _BELOW, _LEVEL, _NEAR, _PLANES = range(5)


class _Bits(NamedTuple):
    right: Array  # (members, words), over the rows on which members disagree
    real: Array  # (words,), the bits that are rows and not padding
    weights: Array  # (words,), as rows that share a word have the same weight
    fixed: int  # the loss on rows that every member gets wrong
    whole: float  # the loss of getting every row wrong


class TwoClassScorer(Scorer):
    least_effort = VOTE_EFFORT

    def __init__(self, pool: Pool, target: Target) -> None:
        self.bits = _pack(pool, target)
        self.by_word = np.ascontiguousarray(self.bits.right.T)  # to score all flips side by side
        self.n_members = pool.n_members
        self.effort = 4 + 0.3 * len(self.bits.real)

    def blank(self) -> Array:
        n_planes = (255 * self.n_members + 1).bit_length()
        return np.zeros((_PLANES + n_planes, len(self.bits.real)), np.uint64)

    def listing(self) -> Array:
        """Room to list the members of any subset, with their repeats."""
        return np.empty(255 * self.n_members + 4, np.uint32)

    def score(self, counts: Array) -> Array:
        losses = np.empty(len(counts))
        _score(
            *self.bits, np.ascontiguousarray(counts, np.uint8), self.blank(), self.listing(), losses
        )
        return losses

    def score_effort(self, size: float) -> float:
        return 3 * super().score_effort(size)

    def cursor(self, counts: Array) -> Cursor:
        return _TwoClassCursor(self, counts)


class _TwoClassCursor(Cursor):
    def __init__(self, scorer: TwoClassScorer, counts: Array) -> None:
        super().__init__(scorer, counts)
        self.bits, self.state = scorer.bits, scorer.blank()
        self.by_word, self.changes = scorer.by_word, np.empty(scorer.n_members, np.int64)
        self.size = _load(self.bits.right, self.counts, self.state, scorer.listing())

    def peek(self, members: Array, steps: Array) -> Array:
        losses = np.empty(len(members))
        tried = members, steps, len(members), self.changes, losses
        _, real, weights, fixed, whole = self.bits
        _peek(self.by_word, real, weights, fixed, whole, self.state, self.size, *tried)
        return losses

    def move(self, member: int, step: int) -> None:
        super().move(member, step)
        self.size = _move(self.bits.right, self.state, self.size, member, step)

    def descend(self, bias: Array, order: Array, losses: Array) -> None:
        members, steps = np.empty((2, len(bias)), np.int64)
        scratch = self.by_word, self.changes, members, steps, np.empty(len(bias))
        self.size = _descend(
            *self.bits, self.state, self.size, self.counts, bias, *scratch, order, losses
        )


def _pack(pool: Pool, target: Target) -> _Bits:
    weights = as_integers(target.weights, 2.0**51)
    levels = np.unique(weights[weights > 0])
    pieces: list[list[Array]] = [[] for _ in levels]
    fixed = 0
    for rows in pool.blocks():
        right = pool.read(rows) == target.values[rows]
        n_right = right.view(np.uint8).sum(axis=0, dtype=np.uint16)
        fixed += 2 * int(weights[rows][n_right == 0].sum())
        contested = np.argsort(n_right, kind="stable")
        contested = contested[n_right[contested] % pool.n_members > 0]
        for group, level in zip(pieces, levels, strict=True):
            chosen = contested[weights[rows][contested] == level]
            group.append(pack_words(right.take(chosen, axis=1)))
    right = np.concatenate([piece for group in pieces for piece in group], axis=1)
    lengths = [sum(piece.shape[1] for piece in group) for group in pieces]
    real = np.bitwise_or.reduce(right, axis=0)  # some member is right on every contested row
    return _Bits(right, real, np.repeat(levels, lengths), fixed, 2.0 * weights.sum())


@helper
def _end_of_planes(size: int) -> int:
    """The row after the last plane that a count of up to `size` can reach."""
    end = _PLANES
    while size > 0:
        size >>= 1
        end += 1
    return end


@helper
def _ripple(state: Array, first: int, end: int, borrow: int) -> None:
    """Add the carry row to the planes from `first` up or, with every bit of `borrow`, subtract."""
    for plane in range(first, end):
        for word in range(state.shape[1]):
            bits, carry = state[plane, word], state[_CARRY, word]
            state[plane, word] = bits ^ carry
            state[_CARRY, word] = (bits ^ borrow) & carry


@lean_kernel
def _move(right: Array, state: Array, size: int, member: int, step: int) -> int:
    """Add or subtract one member's bits. Returns the new size."""
    for word in range(right.shape[1]):
        state[_CARRY, word] = right[member, word]
    borrow = uint64(0) if step > 0 else ~uint64(0)
    _ripple(state, int64(_PLANES), _end_of_planes(max(size, size + step)), borrow)
    return size + step


@helper
def _add_three(one: int, two: int, three: int) -> tuple[int, int]:
    """A full adder on each bit: the sums and the carries."""
    return one ^ two ^ three, (one & two) | (three & (one ^ two))


@lean_kernel
def _load(right: Array, counts: Array, state: Array, listed: Array) -> int:
    """Count a subset's right votes into blank planes, four members a pass. Returns its size."""
    size = 0
    for member in range(len(counts)):
        listed[size] = member
        for again in range(1, counts[member]):
            listed[size + again] = member
        size += counts[member]
    listed[size : size + 3] = 0
    for at in range(0, size, 4):
        a, b, c, d = listed[at], listed[at + 1], listed[at + 2], listed[at + 3]
        on_b, on_c, on_d = (
            uint64(-int64(at + 1 < size)),
            uint64(-int64(at + 2 < size)),
            uint64(-int64(at + 3 < size)),
        )
        for word in range(right.shape[1]):
            ones, first = _add_three(state[_PLANES, word], right[a, word], right[b, word] & on_b)
            ones, second = _add_three(ones, right[c, word] & on_c, right[d, word] & on_d)
            twos, fours = _add_three(state[_PLANES + 1, word], first, second)
            state[_PLANES, word], state[_PLANES + 1, word], state[_CARRY, word] = ones, twos, fours
        _ripple(state, int64(_PLANES + 2), _end_of_planes(min(at + 4, size)), uint64(0))
    return size


@helper
def _compare(real: Array, state: Array, size: int, level: int) -> None:
    """Mark the rows with fewer right votes than `level`, and those with just that many."""
    for word in range(len(real)):
        state[_BELOW, word] = 0
        state[_LEVEL, word] = real[word]
    for plane in range(_end_of_planes(size) - 1, _PLANES - 1, -1):
        wanted = ~uint64(0) if level >> (plane - _PLANES) & 1 else uint64(0)
        for word in range(len(real)):
            differs = state[_LEVEL, word] & (state[plane, word] ^ wanted)
            state[_BELOW, word] |= differs & wanted
            state[_LEVEL, word] ^= differs


@helper
def _marked(state: Array, row: int, weights: Array) -> int:
    """The weight of the rows that one scratch row marks."""
    total = 0
    for word in range(len(weights)):
        total += popcount(state[row, word]) * weights[word]
    return total


@lean_kernel
def _score(
    right: Array,
    real: Array,
    weights: Array,
    fixed: int,
    whole: float,
    subsets: Array,
    state: Array,
    listed: Array,
    losses: Array,
) -> None:
    for subset in range(len(subsets)):
        size = _load(right, subsets[subset], state, listed)
        _compare(real, state, size, size // 2)
        below = _marked(state, int64(_BELOW), weights)
        level = _marked(state, int64(_LEVEL), weights)
        halves = fixed + 2 * below + (1 + size % 2) * level
        losses[subset] = halves / whole if size else np.inf
        for plane in range(_PLANES, _end_of_planes(size)):
            for word in range(len(real)):
                state[plane, word] = 0


@lean_kernel
def _peek(
    by_word: Array,
    real: Array,
    weights: Array,
    fixed: int,
    whole: float,
    state: Array,
    size: int,
    members: Array,
    steps: Array,
    n_tried: int,
    changes: Array,
    losses: Array,
) -> None:
    _compare(real, state, size, size // 2)
    below = fixed + 2 * _marked(state, int64(_BELOW), weights)
    level = _marked(state, int64(_LEVEL), weights)
    for word in range(len(real)):
        state[_NEAR, word] = state[_LEVEL, word]
    # The losses if the flipped member were wrong on every near row, and what each right vote is
    # worth. At an even size the near rows are tied; at an odd size they are won or lost by one.
    adding, removing, worth = below + 2 * level, below, 2
    if size % 2:
        _compare(real, state, size, size // 2 + 1)
        adding += _marked(state, int64(_LEVEL), weights)
        removing, worth = below + level, 1
        for word in range(len(real)):
            state[_NEAR, word] |= state[_LEVEL, word]
    for member in range(len(changes)):
        changes[member] = 0
    for word in range(len(real)):
        near, weight = state[_NEAR, word], worth * weights[word]
        for member in range(len(changes) if near else 0):
            changes[member] += popcount(by_word[word, member] & near) * weight
    for index in range(n_tried):
        change = changes[uint64(members[index])]
        if steps[index] > 0:
            losses[index] = (adding - change) / whole
        else:
            losses[index] = (removing + change) / whole if size > 1 else np.inf


@lean_kernel
def _descend(
    right: Array,
    real: Array,
    weights: Array,
    fixed: int,
    whole: float,
    state: Array,
    size: int,
    counts: Array,
    bias: Array,
    by_word: Array,
    changes: Array,
    members: Array,
    steps: Array,
    tried: Array,
    order: Array,
    losses: Array,
) -> int:
    bits = by_word, real, weights, fixed, whole
    for index in range(len(order)):
        n_free = list_flips(counts, bias, members, steps)
        _peek(*bits, state, size, members, steps, n_free, changes, tried)
        best = lock_best(tried, members, n_free, bias)
        order[index], losses[index] = members[best], tried[best]
        counts[members[best]] += steps[best]
        size = _move(right, state, size, members[best], steps[best])
    return size
