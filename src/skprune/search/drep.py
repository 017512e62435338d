"""Diversity-regularised ensemble pruning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np

from skprune._base.checks import check_number
from skprune._base.typing import Array
from skprune.search.base import Problem, Proposals
from skprune.search.greedy import Growth, VoteOrdering, prefixes


@dataclass(frozen=True)
class DREP(VoteOrdering):
    """Shortlist the members that agree least with the vote, and add the best of them.

    Li, Yu and Zhou (2012). Their rule of stopping once the loss no longer falls would always stop
    at one member, as a tie costs a half here, so the whole pool is ordered. The form for more than
    two classes is ours.

    Parameters
    ----------
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.
    rho : float or sequence of float
        The share of the free members to shortlist. The default is the PEP paper's grid. Every
        value's prefixes compete for the front, and each point's details give its `rho`. The
        front's details give the `rho` and `order` of the lowest loss, then the fewest members.
    """

    max_members: int | None = None
    rho: float | Sequence[float] = (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5)
    name = "drep"

    def __post_init__(self) -> None:
        super().__post_init__()
        for rho in self._grid():
            check_number("rho", rho, most=1)
        if not self._grid() or not all(self._grid()):
            raise ValueError(f"rho must be one or more shares above 0; got {self.rho!r}.")

    def run(self, problem: Problem) -> Proposals:
        grid, first = sorted(self._grid()), Growth(problem)
        opening, runs, standings = self.opening(first), [], []
        for rho in grid:
            growth = Growth(replace(problem, clock=problem.clock.part(1 / len(grid))))
            growth.votes = first.votes
            growth.grow(partial(_best_of_shortlist, rho), self.steps(problem), opening)
            losses = np.array(growth.losses)
            runs.append(prefixes(problem, np.array(growth.members), losses))
            standings.append((losses.min(), losses.argmin()))
        best = standings.index(min(standings))
        return Proposals(
            np.concatenate([run.counts for run in runs]),
            np.concatenate([run.losses for run in runs]),
            {**runs[best].details, "rho": grid[best]},
            [{"rho": rho} for rho, run in zip(grid, runs, strict=True) for _ in run.counts],
        )

    def _grid(self) -> list[float]:
        return np.ravel(np.asarray(self.rho, object)).tolist()


def _best_of_shortlist(rho: float, growth: Growth) -> Array:
    free = growth.free
    length = max(ceil(round(rho * len(free), 9)), 1)  # 0.55 * 100 is a hair above 55
    shortlist = np.argsort(growth.tally.agreement()[0][free], kind="stable")[:length]
    ranks = np.full(len(free), np.inf)
    ranks[shortlist] = growth.losses_with(free[shortlist])
    return ranks
