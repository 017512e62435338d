"""Try every subset."""

from dataclasses import dataclass

import numpy as np

from skprune.data.front import undominated
from skprune.data.pool import Pool
from skprune.objectives import Objective
from skprune.objectives.base import SLICE_NANOSECONDS
from skprune.search.base import Problem, Proposals, Search

MOST_MEMBERS = 24


@dataclass(frozen=True)
class Exhaustive(Search):
    """The exact front, for pools of at most 24 members."""

    name = "exhaustive"
    needs = "scorer"

    def check(self, pool: Pool, objective: Objective) -> None:
        if pool.n_members > MOST_MEMBERS:
            raise ValueError(
                f"The method 'exhaustive' takes at most {MOST_MEMBERS} members, and this pool has "
                f"{pool.n_members}, which is 2^{pool.n_members} subsets. Use method='pep'."
            )

    def run(self, problem: Problem) -> Proposals:
        n = problem.n_members
        batch = int(np.clip(SLICE_NANOSECONDS / problem.scorer.score_effort(n / 2), 1, 2**14))
        masks, losses = np.empty((0, n), np.uint8), np.empty(0)
        for start in range(1, 2**n, batch):
            codes = np.arange(start, min(start + batch, 2**n))
            fresh = (codes[:, None] >> np.arange(n) & 1).astype(np.uint8)
            masks = np.concatenate([masks, fresh])
            losses = np.concatenate([losses, problem.scorer.score(fresh)])
            kept = undominated(losses, masks @ problem.costs)
            masks, losses = masks[kept], losses[kept]
            problem.clock.report(codes[-1] / 2**n)
            if problem.clock.expired():
                break
        return Proposals(masks, losses, {"evaluations": int(codes[-1])})
