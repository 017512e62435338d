"""The evolutionary loop that PEP, PORSS and SEP share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf, log

import numpy as np

from skprune._base.exact import as_integers
from skprune._base.typing import Array
from skprune.objectives.base import SLICE_NANOSECONDS
from skprune.search import _archive
from skprune.search._archive import Archive, Draws, Memory
from skprune.search.base import Problem, Proposals

CROSSOVERS = {"one_point": _archive.ONE_POINT, "uniform": _archive.UNIFORM}

_ITERATIONS_PER_DRAW = 2**13
_WIDEST_WINDOW = 1024
_NO_WALK = np.empty(0, np.int64), np.empty(0)


def published_iterations(n_members: int) -> int:
    """n^2 ln n. The paper does not state the logarithm's base."""
    return max(1, ceil(n_members**2 * log(n_members)))


def draw_mutations(rng: np.random.Generator, count: int, n_members: int) -> tuple[Array, Array]:
    """Flip each of `count` x `n_members` bits with probability 1/n: the rows and the members."""
    n_bits = count * n_members
    flipped = rng.choice(n_bits, rng.binomial(n_bits, 1 / n_members), replace=False, shuffle=False)
    return np.divmod(np.sort(flipped), n_members)


@dataclass(frozen=True)
class Breeding:
    """How children are made."""

    crossover: str = "uniform"
    crossover_rate: float = 0.0
    in_pairs: bool = False
    forced_rate: float = 0.0
    size_limit: int = 0

    def draw(self, rng: np.random.Generator, count: int, n_members: int) -> Draws:
        turns, mutations = draw_mutations(rng, count, n_members)
        bounds = np.zeros(count + 1, np.int64)
        np.cumsum(np.bincount(turns, minlength=count), out=bounds[1:])
        crossovers = (rng.random(count) < self.crossover_rate) * CROSSOVERS[self.crossover]
        seeds, siblings = rng.integers(2**62, size=count), np.zeros(count, bool)
        if self.in_pairs:
            siblings[1::2], seeds[1::2] = True, seeds[::2]
        forced = rng.random(count) < self.forced_rate
        parents = rng.random((count, 2))
        return Draws(
            parents, bounds, mutations, crossovers, seeds, siblings, forced, self.size_limit
        )


class Evolution:
    """An archive that improves by breeding. Results are those of the plain, one-at-a-time loop.

    Parameters
    ----------
    problem : Problem
    costs : array of shape (members,)
        The archive's second objective. With all zeros it holds one subset, the best.
    walk_from : callable, optional
        Gives the walk that follows an accepted child. Each child's walk is computed once, and
        offered again whenever that child is accepted again.
    """

    def __init__(
        self,
        problem: Problem,
        costs: Array,
        walk_from: Callable[[Evolution, Array], tuple[Array, Array]] | None = None,
    ) -> None:
        self.problem, self.walk_from = problem, walk_from
        self.n_members = n = problem.n_members
        self.archive = Archive(
            np.empty((0, n), np.uint8),
            np.empty(0, np.uint64),
            np.empty(0),
            np.empty(0, np.int64),
            np.empty(0, np.int64),
            np.zeros(5, np.int64),
            # The last key is the empty set's hash, which must differ from a blank cache slot.
            np.random.default_rng(0).integers(1, 2**64, n + 1, np.uint64),
            as_integers(costs) if costs.any() else np.zeros(n, np.int64),
        )
        self.n_stored = self.iterations = self.evaluations = 0
        self.effort = 0.0
        self._offers: dict[int, tuple[int, int]] = {}

    @property
    def standing(self) -> Array:
        return self.archive.standing[: self.archive.status[_archive.SIZE]]

    def proposals(self) -> Proposals:
        details = {"iterations": self.iterations, "evaluations": self.evaluations}
        kept = self.standing
        return Proposals(self.archive.masks[kept], self.archive.losses[kept], details)

    def offer(
        self, mask: Array, walk: tuple[Array, Array] = _NO_WALK, loss: float | None = None
    ) -> tuple[int, int]:
        """Offer a subset and then its walk. Returns the run of stored subsets that this made."""
        mask = mask.astype(np.uint8)
        loss = float(self._score(mask[None])[0]) if loss is None else loss
        depth = len(walk[0])
        n_flips = depth * self.n_members - depth * (depth - 1) // 2
        self.evaluations += n_flips
        self.effort += n_flips * self.problem.scorer.effort
        self._reserve(depth + 2)
        first = self.n_stored
        self.n_stored = _archive.offer_walk(tuple(self.archive), first, mask, loss, *walk)
        return first, self.n_stored

    def run(self, breeding: Breeding, iterations: int, most_effort: float = inf) -> None:
        """Breed for `iterations`, or until the effort or the time is spent."""
        clock, status = self.problem.clock, self.archive.status
        slots = 1 << min(20, max(8, iterations.bit_length()))
        memory = Memory(
            np.zeros(slots, np.uint64),
            np.empty(slots),
            np.zeros(slots // 16, np.uint64),  # few children are accepted
            np.empty((slots // 16, 2), np.int64),
        )
        wanted = np.empty((_WIDEST_WINDOW + 1, self.n_members), np.uint8)
        hashes, flips = np.empty(len(wanted), np.uint64), np.empty(2 * self.n_members + 1, np.int64)
        window = 1
        for done in range(0, iterations, _ITERATIONS_PER_DRAW):
            now, end, guessed_from = 0, min(_ITERATIONS_PER_DRAW, iterations - done), 0
            draws = tuple(breeding.draw(self.problem.rng, end + end % 2, self.n_members))
            while now < end:
                if self.effort >= most_effort or clock.expired():
                    return
                # numba types plain tuples several times faster than named ones.
                state = tuple(self.archive), draws, tuple(memory), now, end, window
                now = _archive.advance(*state, wanted, hashes, flips)
                self.iterations = done + now
                clock.report(max(self.iterations / iterations, self.effort / most_effort))
                if status[_archive.WANTS_OFFERS]:
                    self._follow_up(wanted[0], int(hashes[0]), memory)
                    now += 1
                    self.iterations += 1
                elif now < end:
                    count, before = int(status[_archive.N_WANTED]), self.effort
                    # Written last to first, so that the child needed now survives a clash.
                    keys = hashes[count - 1 :: -1]
                    places = keys & np.uint64(slots - 1)
                    memory.losses[places] = self._score(wanted[:count])[::-1]
                    memory.loss_keys[places] = keys
                    # Guess about twice as far ahead as the last guess held.
                    affordable = window * SLICE_NANOSECONDS / (self.effort - before)
                    held = 2 * (now - guessed_from) + 1
                    window = max(1, int(min((window + held) / 2, affordable, _WIDEST_WINDOW)))
                    guessed_from = now

    def _score(self, masks: Array) -> Array:
        scorer = self.problem.scorer
        self.evaluations += len(masks)
        self.effort += len(masks) * scorer.score_effort(np.count_nonzero(masks) / len(masks))
        return scorer.score(masks)

    def _follow_up(self, child: Array, key: int, memory: Memory) -> None:
        slot = key % len(memory.losses)
        if key not in self._offers:
            walk = _NO_WALK if self.walk_from is None else self.walk_from(self, child)
            self._offers[key] = self.offer(child, walk, memory.losses[slot])
        else:
            _archive.offer(*self.archive[2:6], *self._offers[key])
        slot = key % len(memory.offers)
        memory.offer_keys[slot], memory.offers[slot] = key, self._offers[key]

    def _reserve(self, count: int) -> None:
        needed = self.n_stored + count
        if needed > len(self.archive.masks):
            grown = (np.resize(held, (2 * needed, *held.shape[1:])) for held in self.archive[:5])
            self.archive = Archive._make([*grown, *self.archive[5:]])
