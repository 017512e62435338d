"""What a search is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from skprune._base.clock import Clock
from skprune._base.typing import Array
from skprune.data.front import Point, undominated
from skprune.data.pool import Pool
from skprune.data.target import Target
from skprune.objectives import Objective, Scorer

# A search with no stated budget does at most this much work, in the units of `Scorer.effort`.
DEFAULT_EFFORT = 6e9


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that one run of a search may use.

    Attributes
    ----------
    pool, target
        For methods with a criterion of their own. General searches use only `scorer`.
    scorer : Scorer
    costs : array of shape (members,)
    rng : numpy.random.Generator
    clock : Clock
        Report progress to it, and return the best so far once it has `expired`.
    effort : float
        The work to spend where the method's own settings give no budget.
    """

    pool: Pool
    target: Target
    scorer: Scorer
    costs: Array
    rng: np.random.Generator
    clock: Clock
    n_jobs: int | None = None
    effort: float = DEFAULT_EFFORT

    @property
    def n_members(self) -> int:
        return self.pool.n_members

    def points(self, proposals: Proposals) -> tuple[Point, ...]:
        """The proposals that no other beats, as finished points by rising cost."""
        counts = np.asarray(proposals.counts, np.uint8)
        costs = np.array([self.costs[own > 0].sum() for own in counts])
        kept = np.arange(len(counts))
        if proposals.losses is not None:
            kept = undominated(proposals.losses, costs)
        # Running totals drift, so every reported loss comes from `score`.
        losses = self.scorer.score(counts[kept])
        positions, points = undominated(losses, costs[kept]), []
        fits = self.scorer.fit_each(counts[kept[positions]])
        for position, (weights, shift) in zip(positions, fits, strict=True):
            index = kept[position]
            details = proposals.point_details[index] if proposals.point_details else {}
            loss, cost = float(losses[position]), float(costs[index])
            points.append(Point(weights, loss, cost, shift, details))
        return tuple(points)


@dataclass(frozen=True, eq=False)
class Proposals:
    """The subsets that a search puts forward. Empty and dominated ones are dropped later.

    Attributes
    ----------
    counts : array of shape (subsets, members)
        Masks, or numbers of repeats up to 255.
    losses : array of shape (subsets,), optional
        The objective's losses, if known. They save scoring subsets that are dominated.
    details : mapping
        Figures about the run, for `Front.details`.
    point_details : sequence of mappings
        Figures about each subset, for `Point.details`.
    """

    counts: Array
    losses: Array | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    point_details: Sequence[Mapping[str, Any]] = ()


class Search(ABC):
    """A selection method and its settings. It is immutable, so one object serves many runs.

    A subclass needs a `name` and `run`. It draws random numbers from ``problem.rng``, and returns
    early once ``problem.clock.expired()``. Dominated proposals are dropped for it.
    """

    name: ClassVar[str]
    #: What it uses besides the scorer: nothing, sums by `Pool.total`, or the pool's rows.
    needs: ClassVar[Literal["scorer", "sums", "rows"]] = "rows"

    def check(self, pool: Pool, objective: Objective) -> None:  # noqa: B027
        """Refuse, before any slow work, a pool or objective that this method cannot serve."""

    @abstractmethod
    def run(self, problem: Problem) -> Proposals:
        """Propose at least one non-empty subset, even if the clock has already expired."""


def along(start: Array, order: Array, steps: Array | None = None) -> Array:
    """The mask after each flip of `order` from `start`, or after those at the indices `steps`."""
    flipped_at = np.full(len(start), len(order))
    flipped_at[order] = np.arange(len(order))
    steps = np.arange(len(order)) if steps is None else steps
    return (flipped_at <= steps[:, None]) ^ start.astype(bool)
