"""What an objective must do, and the generic ways to do the rest.

An `Objective` defines a loss. Binding it to a pool gives a `Scorer`, which is all that a general
search sees. A `Cursor` follows one subset as it changes. Only the loss is required: each other
method has a slow default that a tuned objective overrides.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from skprune._base.typing import Array
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives._walk import list_flips, lock_best

# Compiled code returns to Python about this often, so that Ctrl-C and time limits are prompt.
SLICE_NANOSECONDS = 5e7
# Vote error has wide plateaus, so its front goes on improving for longer than other losses' do.
VOTE_EFFORT = 2e8
# A running sum that falls below this share of its peak has lost too many digits, and is made anew.
LEAST_LEFT = 1e-5
# How far one member of say 1 can move a share, with room for rounding in its probabilities.
REACH = 1.001


class Objective(ABC):
    """A loss on combined predictions. Lower is better.

    A subclass needs only `loss`. `check` refuses what makes no sense. For speed, `bind` returns a
    `Scorer`, whose `Cursor` scores flips from running totals: `LogLoss` is a short example.

    Attributes
    ----------
    name : str
    tasks : tuple of str
        "classification", "regression" or both.
    row_wise : bool
        The loss is a weighted mean over rows, so it can be taken a block at a time.
    summarises : bool
        Binding keeps only sums over rows (see `Pool.total`), so rows may stay on a cluster.
    is_share : bool
        The loss lies between 0 and 1 whatever the target's units.
    """

    name: str
    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression")
    takes_out_of_bag: ClassVar[bool] = False
    row_wise = False
    summarises = False
    is_share = False

    @abstractmethod
    def loss(self, target: Target, combined: Array) -> float:
        """The loss of probabilities or vote shares (rows, classes), or of values (rows,)."""

    def check(self, pool: Pool, target: Target) -> None:
        """Refuse a pool that this loss makes no sense for."""
        if ("regression" if pool.classes is None else "classification") not in self.tasks:
            other = "'mse'" if pool.classes is None else "'error' or 'brier'"
            raise ValueError(
                f"The objective {self.name!r} is for {self.tasks[0]}, but this is "
                f"{pool.description}. Use an objective such as {other}."
            )
        if pool.out_of_bag is not None and not self.takes_out_of_bag:
            raise ValueError(
                f"These are the model's training rows, and the objective {self.name!r} cannot be "
                "scored out of bag. Leave objective='auto', or pass rows that the model was not "
                "trained on."
            )

    def is_relative(self, target: Target) -> bool:
        """Whether a tolerance is a share of this loss, and not a difference."""
        return target.classes is None and not self.is_share

    def bind(self, pool: Pool, target: Target) -> Scorer:
        return PlainScorer(self, pool, target)

    def bind_folds(
        self, pool: Pool, target: Target, folds: Sequence[Array], n_jobs: int | None = None
    ) -> Callable[[int | None], Scorer]:
        """A function that gives the scorer without one fold's rows or, for None, with all rows."""
        pool = pool.cached(n_jobs) if folds and pool.partitions is None else pool

        def without(fold: int | None) -> Scorer:
            if fold is None:
                return self.bind(pool, target)
            rows = np.delete(np.arange(pool.n_rows), folds[fold])
            return self.bind(pool.take(rows), target.take(rows))

        return without

    def evaluate(
        self, pool: Pool, target: Target, points: Sequence[Point], n_jobs: int | None = None
    ) -> Array:
        """The loss of finished points, weights and all, on any rows."""
        if self.row_wise:
            summed = pool.total(partial(self._summed_losses, points), target, n_jobs)
            return summed / target.weights.sum()
        return self._losses(points, pool.loaded(n_jobs), target)

    def _losses(self, points: Sequence[Point], pool: Pool, target: Target) -> Array:
        return np.array([self.loss(target, combined) for combined in pool.combine_each(points)])

    def _summed_losses(self, points: Sequence[Point], pool: Pool, target: Target) -> Array:
        weight = target.weights.sum()
        return weight * self._losses(points, pool, target) if weight else np.zeros(len(points))


class Scorer(ABC):
    """An objective bound to a pool and its target. Threads share it, so it keeps no state.

    Attributes
    ----------
    n_members : int
    effort : float
        Rough nanoseconds to score one flip, from sizes alone. Default budgets are set by it, and
        so do not depend on the machine.
    least_effort : float
        The work that a default search is worth, however small the pool.
    cheap_size : float
        Larger subsets are so slow to score that a default search leaves them to its greedy start.
    """

    n_members: int
    effort: float
    least_effort = 5e7
    cheap_size: float = np.inf

    @abstractmethod
    def score(self, counts: Array) -> Array:
        """The loss of each row of `counts`, of shape (subsets, members); infinite if it is empty.

        `counts` is uint8: 0 or 1, or more where a member is repeated.
        """

    def score_effort(self, size: float) -> float:
        """Rough nanoseconds for `score` to handle one subset of `size` members."""
        return self.effort * max(size, 1)

    def cursor(self, counts: Array) -> Cursor:
        return Cursor(self, counts)

    def fit(self, counts: Array) -> tuple[Array, Array | float]:
        """The weights and intercept shift that `score` assumed. Only sums are refitted."""
        return counts.astype(np.float64), 0.0

    def fit_each(self, counts: Array) -> list[tuple[Array, Array | float]]:
        return [self.fit(own) for own in counts]

    def walk(
        self,
        mask: Array,
        *,
        depth: int | None = None,
        bias: Array | None = None,
        stop: Callable[[], bool] = bool,
    ) -> tuple[Array, Array]:
        """Variable-depth search: keep making the best flip of a member not yet flipped.

        Parameters
        ----------
        mask : array of shape (members,)
            Where to start.
        depth : int, optional
            The most flips to make. By default every member is flipped.
        bias : array of shape (members,), optional
            Added to the loss of each member's flip when flips are compared. A member whose bias
            is infinite is never flipped. Ties go to the lowest index.
        stop : callable
            Asked now and then whether to end early.

        Returns
        -------
        order, losses : arrays
            The members flipped, and the loss after each flip.
        """
        cursor = self.cursor(mask)
        bias = np.zeros(self.n_members) if bias is None else bias.astype(np.float64)
        n_free = int(np.count_nonzero(bias < np.inf))
        depth = n_free if depth is None else min(depth, n_free)
        order, losses = np.empty(depth, np.int64), np.empty(depth)
        stride = max(1, int(SLICE_NANOSECONDS / (self.effort * self.n_members)))
        for start in range(0, depth, stride):
            if start and stop():
                return order[:start], losses[:start]
            cursor.descend(bias, order[start : start + stride], losses[start : start + stride])
        return order, losses


class Cursor:
    """One subset, changed a member at a time. A tuned cursor keeps running totals."""

    def __init__(self, scorer: Scorer, counts: Array) -> None:
        self.scorer = scorer
        self.counts = counts.astype(np.uint8)

    def peek(self, members: Array, steps: Array) -> Array:
        """The loss after adding (step 1) or removing (step -1) each of `members`, each alone."""
        neighbours = np.tile(self.counts, (len(members), 1))
        neighbours[np.arange(len(members)), members] = self.counts[members] + steps
        return self.scorer.score(neighbours)

    def peek_best(self, members: Array, steps: Array, bias: Array) -> Array:
        """As `peek`, but a flip that cannot be the best after `bias` may be given infinity."""
        return self.peek(members, steps)

    def move(self, member: int, step: int) -> None:
        """Add (1) or remove (-1) one copy of `member`."""
        self.counts[member] = int(self.counts[member]) + step

    def descend(self, bias: Array, order: Array, losses: Array) -> None:
        """Fill `order` and `losses` with a walk's next flips, locking each by an infinite bias."""
        members, steps = np.empty((2, len(bias)), np.int64)
        for index in range(len(order)):
            n_free = list_flips(self.counts, bias, members, steps)
            tried = self.peek_best(members[:n_free], steps[:n_free], bias)
            best = lock_best(tried, members, n_free, bias)
            order[index], losses[index] = members[best], tried[best]
            self.move(int(members[best]), int(steps[best]))


class PlainScorer(Scorer):
    """Scores by the definition: combine the members, then take the loss."""

    def __init__(self, objective: Objective, pool: Pool, target: Target) -> None:
        self.objective, self.pool, self.target = objective, pool.loaded(), target
        self.n_members = pool.n_members
        self.effort = 1e5 + 30.0 * pool.n_rows * max(pool.n_classes, 1)

    def score(self, counts: Array) -> Array:
        return np.array(
            [
                self.objective.loss(self.target, self.pool.combine(own)) if own.any() else np.inf
                for own in counts
            ]
        )

    def score_effort(self, size: float) -> float:
        return self.effort
