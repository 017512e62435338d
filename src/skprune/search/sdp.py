"""Pruning by semidefinite programming."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.checks import as_generator, check_count, look_up
from skprune._base.clock import Clock
from skprune._base.jit import helper, kernel
from skprune._base.threads import thread_map
from skprune._base.typing import Array, Seed
from skprune.data.pool import Pool
from skprune.objectives import Objective
from skprune.search._relaxation import Relaxation
from skprune.search.base import Problem, Proposals, Search
from skprune.search.overlaps import NORMALISATIONS, Overlaps
from skprune.search.votes import check_votes

# The solver's time grows as the cube of this.
MOST_MEMBERS = 3000
# Odd, since an even two-class vote is never better than its best odd part.
_SIZES = (1, 3, 5, 7, 9, 11, 15, 19, 25, 35, 51)
_LARGE_POOL, _SIZES_IF_LARGE = 600, (1, 5, 11, 25)
_ROUNDINGS = 100


@dataclass(frozen=True)
class SDP(Search):
    """For each size, choose members that are accurate and that make different mistakes.

    Zhang, Burer and Street (2006). It minimises x'Gx over masks x of a given size, where G holds
    error rates and overlaps of mistakes: see `Overlaps.matrix` and `solve_sdp`. The objective then
    scores each size's subset, and the front keeps those that no smaller one matches.

    Each point's details hold its `value` of x'Gx, a lower `bound` on that of any subset of its
    size, and the `gap` between them as a share of the value. They are about x'Gx, which is only a
    proxy for the vote's error. Max-cut's 0.878 guarantee is for cuts of any size, and does not
    carry over. The bound holds even if time runs out, and is loose for a few members.

    The relaxation is solved by an interior-point method, in time that grows as the cube of the
    members. Each of 100 random cuts is repaired to the size, and improved by swaps.

    Parameters
    ----------
    sizes : int or sequence of int, optional
        By default, eleven sizes from 1 to 51; above 600 members, where each is slow, 1, 5, 11 and
        25. A size beyond the pool's means the whole pool.
    normalisation : {"mean", "min"}
        "mean" is the journal paper's.
    balanced : bool, default False
        Build G on each class's rows and average, so that a rare class counts as much as any.
    """

    sizes: int | Sequence[int] | None = None
    normalisation: str = "mean"
    balanced: bool = False
    name = "sdp"
    needs = "sums"

    def __post_init__(self) -> None:
        if self.sizes is not None:
            _listed(self.sizes)
        look_up("normalisation", self.normalisation, NORMALISATIONS)

    def check(self, pool: Pool, objective: Objective) -> None:
        check_votes(self.name, pool)
        _check_members(pool.n_members)

    def run(self, problem: Problem) -> Proposals:
        overlaps = Overlaps.of(problem.pool, problem.target, self.balanced, problem.n_jobs)
        solutions = solve_sdp(
            overlaps.matrix(self.normalisation),
            self.sizes,
            random_state=problem.rng,
            n_jobs=problem.n_jobs,
            clock=problem.clock,
        )
        figures = [{"value": own.value, "bound": own.bound, "gap": own.gap} for own in solutions]
        return Proposals(np.array([own.mask for own in solutions]), point_details=figures)


@dataclass(frozen=True, eq=False)
class SDPSolution:
    """A subset, its `value` of x'Gx, and a `bound` that no subset of its size is below."""

    mask: Array
    value: float
    bound: float

    @property
    def gap(self) -> float:
        """How far above the best subset's value this one's may be, as a share of it."""
        return (self.value - self.bound) / self.value if self.value else 0.0


def solve_sdp(
    matrix: ArrayLike,
    sizes: int | Sequence[int] | None = None,
    *,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    clock: Clock | None = None,
) -> list[SDPSolution]:
    """Minimise x'Gx over masks x of each size, from G alone.

    The max-cut relaxation is solved, which gives the bound. Its solution is cut by 100 random
    hyperplanes; each cut is repaired to the right size, and polished by swapping members until no
    swap helps. Repair and polish are our own design.

    Parameters
    ----------
    matrix : array of shape (members, members)
        G, symmetric and not negative. It need not be positive semidefinite.
    sizes : int or sequence of int, optional
        As for `SDP`.
    random_state, n_jobs
        As for `select`.
    clock : Clock, optional
        Once it expires, subsets are worse and bounds looser, but still valid.

    Returns
    -------
    list of SDPSolution
        One for each distinct size, ascending.

    Examples
    --------
    >>> (best,) = solve_sdp([[0.1, 0.9, 0.9], [0.9, 0.2, 0.0], [0.9, 0.0, 0.3]], 2)
    >>> best.mask.tolist(), best.value, best.gap < 1e-3
    ([False, True, True], 0.5, True)
    """
    overlap = np.ascontiguousarray(matrix, np.float64)
    square = overlap.ndim == 2 and 0 < len(overlap) == overlap.shape[1]
    if not (square and np.isfinite(overlap).all() and overlap.min() >= 0):
        raise ValueError(
            f"G must be square, finite and not negative; its shape is {overlap.shape}."
        )
    _check_members(len(overlap))
    overlap, n = (overlap + overlap.T) / 2, len(overlap)
    if sizes is None:
        sizes = _SIZES if n <= _LARGE_POOL else _SIZES_IF_LARGE
    wanted = sorted({min(size, n) for size in _listed(sizes)})
    relaxation, rngs = Relaxation(overlap), as_generator(random_state).spawn(len(wanted))
    timer = clock or Clock()
    least_gain = 1e-12 * n * relaxation.scale  # above rounding, so that swaps cannot cycle

    def solve(index: int) -> SDPSolution:
        size, best = wanted[index], np.zeros(n, bool)
        value = _improve(overlap, size, least_gain, best, np.empty(n))
        if size in (1, n):  # the greedy subset is then the best
            return SDPSolution(best, value, value)
        if timer.expired():
            return SDPSolution(best, value, 0.0)
        bound, factor = relaxation.solve(size, timer.expired)
        sides = rngs[index].standard_normal((_ROUNDINGS, n + 1)) @ factor.T > 0
        for mask in np.unique(sides[:, 1:] == sides[:, :1], axis=0):
            if timer.expired():
                break
            if (tried := _improve(overlap, size, least_gain, mask, np.empty(n))) < value:
                best, value = mask, tried
        return SDPSolution(best, value, min(max(bound, 0.0), value))

    solutions = []
    for solution in thread_map(solve, range(len(wanted)), n_jobs):
        solutions.append(solution)
        timer.report(len(solutions) / len(wanted))
    return solutions


def _listed(sizes: int | Sequence[int]) -> list[int]:
    listed = np.ravel(np.asarray(sizes, object)).tolist()
    if not listed or None in listed:
        raise ValueError(f"sizes must be a number of members, or several; got {sizes!r}.")
    for size in listed:
        check_count("sizes", size)
    return listed


def _check_members(n_members: int) -> None:
    if n_members > MOST_MEMBERS:
        raise ValueError(
            f"The method 'sdp' takes at most {MOST_MEMBERS:,} members, and this pool has "
            f"{n_members:,}. Use method='pep' with objective='brier', which is much the same aim."
        )


@helper
def _flip(overlap: Array, mask: Array, pull: Array, member: int) -> None:
    step = -2.0 if mask[member] else 2.0
    mask[member] = not mask[member]
    for other in range(len(mask)):
        pull[other] += step * overlap[member, other]
    pull[member] -= step * overlap[member, member]


@kernel
def _improve(overlap: Array, size: int, least_gain: float, mask: Array, pull: Array) -> float:
    """Repair `mask` to `size` members, make the best swap until none helps, and return x'Gx.

    `pull` holds what each member adds to x'Gx, or would add.
    """
    n, held = len(mask), 0
    for member in range(n):
        pull[member] = overlap[member, member]
    for member in range(n):
        if mask[member]:
            mask[member], held = False, held + 1
            _flip(overlap, mask, pull, member)
    while held != size:
        dropping, best, lowest = held > size, 0, np.inf
        for member in range(n):
            change = -pull[member] if dropping else pull[member]
            if mask[member] == dropping and change < lowest:
                best, lowest = member, change
        _flip(overlap, mask, pull, best)
        held += -1 if dropping else 1
    while True:
        leaving, joining, lowest = -1, -1, -least_gain
        for one in range(n):
            if mask[one]:
                for other in range(n):
                    change = pull[other] - 2 * overlap[one, other] - pull[one]
                    if change < lowest and not mask[other]:
                        leaving, joining, lowest = one, other, change
        if leaving < 0:
            break
        _flip(overlap, mask, pull, leaving)
        _flip(overlap, mask, pull, joining)
    value = 0.0
    for one in range(n):
        if mask[one]:
            for other in range(n):
                value += overlap[one, other] * mask[other]
    return value
