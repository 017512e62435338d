"""Kappa pruning, in the three forms that go by that name."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skprune._base.checks import look_up
from skprune._base.typing import Array
from skprune.search.greedy import Growth, VoteOrdering


@dataclass(frozen=True)
class Kappa(VoteOrdering):
    """Add the member that agrees least, beyond chance, with those chosen.

    Parameters
    ----------
    max_members : int, optional
        Where to stop. By default the whole pool is ordered.
    form : {"mistakes", "pairs", "vote"}
        "mistakes" is our own design: from the best single member, take the lowest kappa between
        where a member is right and where the vote is. The published forms compare labels, and
        keep far more members. "pairs" sorts all pairs by kappa (Margineantu and Dietterich 1997).
        "vote" starts from the lowest pair, and then takes the lowest kappa against the vote
        (Martínez-Muñoz, Hernández-Lobato and Suárez 2009).
    """

    max_members: int | None = None
    form: str = "mistakes"
    name = "kappa"

    def __post_init__(self) -> None:
        super().__post_init__()
        look_up("form", self.form, dict.fromkeys(("mistakes", "pairs", "vote")))

    def opening(self, growth: Growth) -> Array:
        if self.form == "mistakes" or growth.pool.n_members == 1:
            return super().opening(growth)
        votes = growth.votes
        alike, pairs = votes.agreement(growth.clock.expired), np.triu_indices(votes.n_members, 1)
        chance = votes.class_weight @ votes.class_weight.T
        kappas = _kappa(alike[pairs], chance[pairs], votes.total_weight)
        ranked = np.argsort(kappas, kind="stable") if self.form == "pairs" else [kappas.argmin()]
        return pd.unique(np.column_stack(pairs)[ranked].ravel())

    def rank(self, growth: Growth) -> Array:
        votes, free, total = growth.votes, growth.free, growth.votes.total_weight
        if self.form == "vote":
            alike, by_class = growth.tally.agreement()
            return _kappa(alike[free], votes.class_weight[free] @ by_class, total, votes.whole)
        won = (growth.tally.missed == 0).astype(np.float64)
        theirs, ours = votes.right_weight[free], votes.weights @ won
        alike = total - theirs - ours + 2 * growth.sum_where_right(won)
        return _kappa(alike, theirs * ours + (total - theirs) * (total - ours), total)


def _kappa(alike: Array, chance: Array, total: float, unit: int = 1) -> Array:
    """Cohen's kappa, from unscaled sums: with a single division, equal kappas compare equal."""
    room = unit * total * total - chance
    return np.divide(alike * total - chance, room, out=np.ones(len(room)), where=room > 0)
