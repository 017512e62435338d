"""The loop that every ordering shares: keep adding the member that a criterion likes best."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.checks import check_count
from skprune._base.typing import Array
from skprune.data.front import undominated
from skprune.data.pool import Pool
from skprune.objectives import Objective
from skprune.search.base import Problem, Proposals, Search, along
from skprune.search.votes import RightSums, Tally, Votes, check_fresh, check_votes


class Growth:
    """A subset that grows one member at a time. A criterion reads it, and must not change it.

    Attributes
    ----------
    pool : Pool
    target : Target
    costs : array of shape (members,)
    members : list of int
        Those added so far, in order.
    losses : list of float
        The objective's loss after each of them.
    free : array of int
        The members that may be added next, ascending.
    """

    def __init__(self, problem: Problem) -> None:
        self.pool, self.target, self.costs = problem.pool, problem.target, problem.costs
        self.clock = problem.clock
        self.cursor = problem.scorer.cursor(np.zeros(problem.n_members, np.uint8))
        self.members: list[int] = []
        self.losses: list[float] = []
        self.free = np.arange(problem.n_members)

    def losses_with(self, members: ArrayLike) -> Array:
        """The objective's loss after adding each of `members`, each alone."""
        tried = np.ascontiguousarray(members, np.int64)
        return self.cursor.peek(tried, np.ones(len(tried), np.int64))

    @cached_property
    def votes(self) -> Votes:
        """Each member's preferred class on each row. Classifiers only."""
        check_votes("greedy", self.pool)
        return Votes(self.pool, self.target)

    @property
    def tally(self) -> Tally:
        """The subset's plurality vote. Classifiers only."""
        for member in self.members[self._tally.size :]:
            self._tally.add(member)
        return self._tally

    @property
    def row_errors(self) -> Array:
        """The vote's error on each row: 0, 1, or 1 - 1/t for a tie of t. Classifiers only."""
        return self.tally.missed / self.votes.whole

    def sum_where_right(self, values: Array) -> Array:
        """For each free member, the weighted sum of `values` over the rows that it gets right.

        It is quickest when few values have changed since the last call. Classifiers only.
        """
        return self._right_sums(values)[self.free]

    def add(self, member: int) -> None:
        self.losses.append(float(self.losses_with([member])[0]))
        self.cursor.move(member, 1)
        self.members.append(member)
        self.free = self.free[self.free != member]

    def grow(self, criterion: Criterion, steps: int, opening: Sequence[int] | Array = ()) -> None:
        """Add the members of `opening`, and then the criterion's choices, up to `steps` in all."""
        for step in range(steps):
            if not len(self.free) or (step and self.clock.expired()):
                break
            chosen = opening[step] if step < len(opening) else self.free[criterion(self).argmin()]
            self.add(int(chosen))
            self.clock.report((step + 1) / steps)

    @cached_property
    def _tally(self) -> Tally:
        return Tally(self.votes)

    @cached_property
    def _right_sums(self) -> RightSums:
        return RightSums(self.votes)


Criterion: TypeAlias = Callable[[Growth], Array]


def lowest_loss(growth: Growth) -> Array:
    """The criterion of Reduce-Error and of Caruana's selection."""
    return growth.losses_with(growth.free)


def best_alone(growth: Growth) -> Array:
    """Members by their own loss, best first. The subset must be empty."""
    return np.argsort(lowest_loss(growth), kind="stable")


def prefixes(problem: Problem, order: Array, losses: Array) -> Proposals:
    """The beginnings of an order that no shorter one matches."""
    steps = undominated(losses, problem.costs[order].cumsum())
    steps = steps if len(steps) else np.zeros(1, np.intp)  # every loss is infinite
    masks = along(np.zeros(problem.n_members, bool), order, steps)
    return Proposals(masks, losses[steps], {"order": order})


class Ordering(Search):
    """Orders the members. The front is the order's best prefixes, and `details["order"]` is it."""

    max_members: int | None

    def __post_init__(self) -> None:
        check_count("max_members", self.max_members)

    def steps(self, problem: Problem) -> int:
        return min(self.max_members or problem.n_members, problem.n_members)

    def opening(self, growth: Growth) -> Array:
        """The members that come first. A method that sorts once returns them all."""
        return best_alone(growth)[:1]

    def rank(self, growth: Growth) -> Array:
        """A number for each of `growth.free`. The first with the lowest is added next."""
        return lowest_loss(growth)

    def run(self, problem: Problem) -> Proposals:
        growth = Growth(problem)
        growth.grow(self.rank, self.steps(problem), self.opening(growth))
        return prefixes(problem, np.array(growth.members), np.array(growth.losses))


class VoteOrdering(Ordering):
    """An ordering whose criterion reads the members' votes."""

    def check(self, pool: Pool, objective: Objective) -> None:
        check_votes(self.name, pool)


@dataclass(frozen=True)
class Greedy(Ordering):
    """Start from the best single member, and keep adding the one that your criterion puts lowest.

    Parameters
    ----------
    criterion : callable
        Takes the `Growth` so far, and returns a number for each member in its `free`. Ties go to
        the lowest index.
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.

    Examples
    --------
    >>> import skprune
    >>> def fixes_most(growth):
    ...     return -growth.sum_where_right(growth.row_errors)
    >>> pool = skprune.Pool.from_votes([[0, 1, 1, 1], [0, 1, 1, 0], [1, 1, 0, 1]])
    >>> skprune.select(pool, [0, 1, 0, 1], method=Greedy(fixes_most)).details["order"].tolist()
    [0, 2, 1]
    """

    criterion: Criterion
    max_members: int | None = None
    name = "greedy"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.criterion):
            raise TypeError(f"criterion must be a function of a Growth; got {self.criterion!r}.")

    def check(self, pool: Pool, objective: Objective) -> None:
        check_fresh(self.name, pool)

    def rank(self, growth: Growth) -> Array:
        ranks = np.asarray(self.criterion(growth), np.float64)
        if ranks.shape != growth.free.shape or np.isnan(ranks).any():
            found = "NaN" if ranks.shape == growth.free.shape else f"shape {ranks.shape}"
            raise ValueError(
                f"The criterion returned {found}, but must return a number for each of the "
                f"{len(growth.free)} members in growth.free."
            )
        return ranks
