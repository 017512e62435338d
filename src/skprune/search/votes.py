"""The members' votes, as the methods with a criterion of their own see them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from math import ceil, lcm, log2

import numpy as np

from skprune._base.exact import as_integers
from skprune._base.jit import kernel, popcount, reduction_kernel, uint64
from skprune._base.limits import check_memory
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target

# Ties among up to this many classes are shared out exactly; wider ones to six digits.
_WIDEST_EXACT_TIE = 16


def check_fresh(method: str, pool: Pool) -> None:
    """Refuse training rows, on which a criterion would see members as better than they are."""
    if pool.out_of_bag is not None:
        raise ValueError(
            f"These are the model's training rows, and the method {method!r} cannot score them out "
            "of bag. Use method='pep', or pass rows that the model was not trained on."
        )


def check_votes(method: str, pool: Pool) -> None:
    """Refuse a pool whose members do not each vote for a class on rows that are new to them."""
    if pool.classes is None or pool.kind == "scores":
        raise ValueError(
            f"The method {method!r} needs members that each vote for a class, but this is "
            f"{pool.description}. Use a method such as 'pep' or 'reduce_error'."
        )
    check_fresh(method, pool)


class Votes:
    """Each member's preferred class on each row, in the layouts that criteria need.

    Attributes
    ----------
    labels : array of shape (members, rows)
        Class indices.
    truth, weights : arrays of shape (rows,)
        Weights are rounded, far down, so that the criteria's sums are exact and ties are real.
    whole : int
        What stands for 1, so that a tied class's share of a row is a whole number.
    """

    def __init__(self, pool: Pool, target: Target) -> None:
        check_memory(
            pool.n_rows * (3 * pool.n_members + 12 * pool.n_classes),
            f"Ordering {pool.n_members:,} members by their votes on {pool.n_rows:,} rows",
            "Pass fewer rows.",
        )
        self.labels = np.concatenate([pool.read_votes(rows) for rows in pool.blocks()], axis=1)
        self.truth = target.values.astype(self.labels.dtype)
        self.n_members, self.n_classes = pool.n_members, pool.n_classes
        self.whole = lcm(*range(1, min(self.n_classes, _WIDEST_EXACT_TIE) + 1))
        self.is_weighted = target.sample_weight is not None
        largest_sum = target.weights.sum() * max(self.whole, 4 * self.n_members)
        grain = 2.0 ** (ceil(log2(largest_sum)) - 52)
        self.weights = np.rint(target.weights / grain) * grain
        self.total_weight = float(self.weights.sum())
        say = np.ones(self.n_members) if pool.member_weights is None else pool.member_weights
        self.say = as_integers(say, 2.0**30)

    @cached_property
    def by_row(self) -> Array:
        """`labels` with rows on axis 0."""
        return self.labels.T.copy()

    @cached_property
    def right_bits(self) -> Array:
        """Shape (words, members): a bit for each row, set where the member is right."""
        packed = np.packbits(self.labels == self.truth, axis=1, bitorder="little")
        padded = np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))
        return np.ascontiguousarray(padded).view("<u8").T.copy()

    @cached_property
    def right_weight(self) -> Array:
        """The weight of the rows that each member gets right."""
        return RightSums(self)(np.ones(len(self.truth)))

    @cached_property
    def class_weight(self) -> Array:
        """Shape (members, classes): the weight of the rows on which a member votes each class."""
        totals = np.zeros((self.n_members, self.n_classes))
        _weigh_classes(self.labels, self.weights, totals)
        return totals

    def agreement(self, stop: Callable[[], bool]) -> Array:
        """Shape (members, members): the weight of the rows on which two members vote alike.

        Once `stop` says so, the pairs that are left count as agreeing everywhere.
        """
        check_memory(
            32 * self.n_members**2,
            f"Comparing each pair of {self.n_members:,} members",
            "Search the members in parts.",
        )
        alike = np.full((self.n_members, self.n_members), self.total_weight)
        weights = self.weights if self.is_weighted else np.empty(0)
        for member in range(self.n_members):
            if stop():
                break
            _agree(self.labels, weights, member, alike)
        return alike


class RightSums:
    """For each member, the weighted sum of some values over the rows that it gets right.

    A call visits only the rows whose value has changed since the last call.
    """

    def __init__(self, votes: Votes) -> None:
        self.votes = votes
        self.values, self.sums = np.zeros(len(votes.truth)), np.zeros(votes.n_members)

    def __call__(self, values: Array) -> Array:
        votes, given = self.votes, np.asarray(values, np.float64)
        if given.shape != votes.truth.shape:
            raise ValueError(
                f"values has shape {given.shape}, but needs one number for each of the "
                f"{len(votes.truth)} rows."
            )
        _update_sums(votes.right_bits, votes.weights, given, self.values, np.empty(64), self.sums)
        return self.sums.copy()


class Tally:
    """The plurality vote of a growing subset.

    Attributes
    ----------
    n_right : array of shape (rows,)
        How many of its members are right.
    missed : array of shape (rows,)
        The vote's error, from 0 to `votes.whole`.
    """

    def __init__(self, votes: Votes) -> None:
        self.votes, self.size = votes, 0
        n_rows = len(votes.truth)
        self.wrong_votes = np.zeros((n_rows, votes.n_classes), np.int32)
        # Votes for the true class and the strongest wrong one, and how many are that strong.
        self.own, self.rival, self.n_rivals = np.zeros((3, n_rows), np.int32)
        self.n_right, self.missed = np.zeros((2, n_rows), np.int32)
        # The rows that the true class has not led outright ever since `agreement` last looked.
        self.stale = np.ones(n_rows, bool)

    def add(self, member: int) -> None:
        votes, self.size = self.votes, self.size + 1
        labels, say = votes.labels[member], max(int(votes.say[member]), 1)
        wrong = labels != votes.truth
        _add_wrong(wrong.nonzero()[0], labels, say, self.wrong_votes, self.rival, self.n_rivals)
        state = self.own, self.rival, self.n_rivals, self.n_right, self.missed, self.stale
        _add_right(wrong, say, votes.whole, *state)

    def agreement(self) -> tuple[Array, Array]:
        """The weight of the rows on which each member, and each class, sides with this vote.

        A tied row is shared among its leading classes. The unit is `1 / votes.whole`.
        """
        votes, rows = self.votes, self.stale.nonzero()[0]
        state = self.wrong_votes, self.own, self.rival, self.n_rivals
        _share_leads(
            votes.by_row, votes.truth, votes.weights, votes.whole, rows, *state, *self._shares
        )
        self.stale = self.missed > 0
        return self._shares[1:]

    @cached_property
    def _shares(self) -> tuple[Array, Array, Array]:
        votes = self.votes
        return (
            np.zeros(self.wrong_votes.shape),
            np.zeros(votes.n_members),
            np.zeros(votes.n_classes),
        )


@kernel
def _update_sums(
    right_bits: Array, weights: Array, values: Array, known: Array, changes: Array, sums: Array
) -> None:
    """Rows of one word that change by the same amount are counted together."""
    for word in range(len(right_bits)):
        rows, waiting = slice(64 * word, 64 * word + 64), uint64(0)
        new, old, scales = values[rows], known[rows], weights[rows]
        for bit in range(len(new)):
            waiting |= uint64(new[bit] != old[bit]) << uint64(bit)
        if not waiting:
            continue
        for bit in range(len(new)):
            changes[bit], old[bit] = (new[bit] - old[bit]) * scales[bit], new[bit]
        while waiting:
            first = popcount((waiting - uint64(1)) & ~waiting)
            change, same = changes[first], uint64(1) << uint64(first)
            for bit in range(len(new)):
                same |= uint64(changes[bit] == change) << uint64(bit)
            same &= waiting
            waiting ^= same
            for member in range(len(sums)):
                sums[member] += change * np.int32(popcount(right_bits[word, member] & same))


@kernel
def _add_wrong(
    rows: Array, labels: Array, say: int, wrong_votes: Array, rival: Array, n_rivals: Array
) -> None:
    for row in rows:
        wrong_votes[row, labels[row]] += say
        count = wrong_votes[row, labels[row]]
        n_rivals[row] = 1 if count > rival[row] else n_rivals[row] + (count == rival[row])
        rival[row] = max(rival[row], count)


@kernel
def _add_right(
    wrong: Array,
    say: int,
    whole: int,
    own: Array,
    rival: Array,
    n_rivals: Array,
    n_right: Array,
    missed: Array,
    stale: Array,
) -> None:
    # Separate loops, each of which vectorises.
    for row in range(len(own)):
        own[row] += np.int32(0) if wrong[row] else np.int32(say)
        n_right[row] += not wrong[row]
    for row in range(len(own)):
        tied = whole - np.int32(np.float32(whole) / np.float32(n_rivals[row] + np.int32(1)))
        missed[row] = 0 if own[row] > rival[row] else tied if own[row] == rival[row] else whole
    for row in range(len(own)):
        stale[row] |= missed[row] > 0


@kernel
def _share_leads(
    by_row: Array,
    truth: Array,
    weights: Array,
    whole: int,
    rows: Array,
    wrong_votes: Array,
    own: Array,
    rival: Array,
    n_rivals: Array,
    shares: Array,
    by_member: Array,
    by_class: Array,
) -> None:
    for row in rows:
        top = max(own[row], rival[row])
        lead = weights[row] * (whole // ((own[row] == top) + n_rivals[row] * (rival[row] == top)))
        for label in range(len(by_class)):
            count = own[row] if label == truth[row] else wrong_votes[row, label]
            change = lead * (count == top) - shares[row, label]
            if change != 0:
                shares[row, label] += change
                by_class[label] += change
                for member in range(len(by_member)):
                    by_member[member] += change if by_row[row, member] == label else 0.0


@kernel
def _weigh_classes(labels: Array, weights: Array, totals: Array) -> None:
    for row in range(len(weights)):  # rows outermost, so that additions do not wait on each other
        for member in range(len(labels)):
            totals[member, labels[member, row]] += weights[row]


@reduction_kernel
def _agree(labels: Array, weights: Array, member: int, alike: Array) -> None:
    """Compare one member with those before it. No weights means that every row counts 1."""
    for other in range(member + 1):
        count, total = np.int32(0), 0.0
        if len(weights):
            for row in range(len(weights)):
                total += weights[row] * (labels[member, row] == labels[other, row])
        else:
            for row in range(labels.shape[1]):
                count = np.int32(count + (labels[member, row] == labels[other, row]))
        alike[member, other] = alike[other, member] = count + total
