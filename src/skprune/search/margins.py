"""Greedy orderings that favour members who are right where the vote needs it most."""

from dataclasses import dataclass

import numpy as np

from skprune._base.checks import check_number, look_up
from skprune._base.typing import Array
from skprune.search.greedy import Growth, VoteOrdering


@dataclass(frozen=True)
class Complementarity(VoteOrdering):
    """Add the member that is right on most of the rows that the vote gets wrong.

    Martínez-Muñoz, Hernández-Lobato and Suárez (2009). A tied row counts by its error, and the
    order starts from the best single member.

    Parameters
    ----------
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.
    """

    max_members: int | None = None
    name = "complementarity"

    def rank(self, growth: Growth) -> Array:
        return -growth.sum_where_right(growth.tally.missed)


@dataclass(frozen=True)
class MarginDistance(VoteOrdering):
    """Add the member that brings every row's margin closest to a small positive goal.

    Martínez-Muñoz, Hernández-Lobato and Suárez (2009). A row's margin is its right votes minus
    its wrong ones, over a divisor.

    Parameters
    ----------
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.
    goal : float, default 0.075
        The paper's p.
    divisor : {"pool", "subset"}
        The size of the pool, or of the subset with its new member. "pool" is the more accurate;
        "subset" comes closer to the figures in the PEP paper.
    """

    max_members: int | None = None
    goal: float = 0.075
    divisor: str = "pool"
    name = "margin_distance"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("goal", self.goal, most=1)
        look_up("divisor", self.divisor, dict.fromkeys(("pool", "subset")))

    def rank(self, growth: Growth) -> Array:
        # Members differ only in the square's cross term: the sum, where they are right, of
        # margin - goal * divisor. It is kept in whole numbers, by way of the wrong votes.
        size = len(growth.members)
        divisor = growth.pool.n_members if self.divisor == "pool" else size + 1
        right = growth.votes.right_weight[growth.free]
        margins = size * right - 2 * growth.sum_where_right(size - growth.tally.n_right)
        return 1000 * margins - round(1000 * self.goal, 9) * divisor * right


@dataclass(frozen=True)
class UWA(VoteOrdering):
    """Uncertainty-weighted accuracy: being right counts most on rows where the vote is close.

    Partalas, Tsoumakas and Vlahavas (2010). A tied row counts as one that the vote gets wrong.

    Parameters
    ----------
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.
    """

    max_members: int | None = None
    name = "uwa"

    def rank(self, growth: Growth) -> Array:
        tally = growth.tally
        doubt = np.where(tally.missed == 0, tally.size - tally.n_right, tally.n_right)
        return -growth.sum_where_right(doubt)
