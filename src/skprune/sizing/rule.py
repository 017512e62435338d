"""The one rule for choosing a size. The verbs differ only in how they estimate."""

from __future__ import annotations

from bisect import bisect_right
from functools import cache

import numpy as np

from skprune._base.typing import Array
from skprune.sizing.budget import Budget
from skprune.sizing.costs import Candidates
from skprune.sizing.held_out import HeldOut

_LEAST_ROWS = 20
# A cost rises only roughly with size, so a few candidates past the bisection's end stay in.
_SPARES = 2
# Without nodes to order them by, up to this many candidates are all considered.
_MOST_UNORDERED = 16


def choose(candidates: Candidates, budget: Budget) -> int:
    """The index of the candidate that `budget` asks for. Limits that none meets are refused."""

    @cache
    def measure(name: str, index: int) -> float:
        return budget.cost(name).measure(candidates, index)

    allowed = list(range(len(candidates.points)))
    built = [name for name in budget.limits if budget.cost(name).builds]
    for name, limit in budget.limits.items():
        if name not in built:
            least = min(measure(name, index) for index in allowed)
            if least > limit:
                raise budget.refuse(name, least)
            allowed = [index for index in allowed if measure(name, index) <= limit]
    for name in built:
        if candidates.n_nodes(0) is not None or len(allowed) > _MOST_UNORDERED:
            rising = sorted(allowed, key=lambda index: candidates.n_nodes(index) or np.inf)
            end = bisect_right(rising, budget.limits[name], key=lambda index: measure(name, index))
            allowed = sorted(rising[: end + _SPARES])
    left = list(allowed)
    while left:
        index = _preferred(candidates, np.array(left), budget)
        if all(measure(name, index) <= budget.limits[name] for name in built):
            return index
        left.remove(index)
    for name in built:
        least = min(measure(name, index) for index in allowed)
        allowed = [index for index in allowed if measure(name, index) <= budget.limits[name]]
        if not allowed:
            break
    raise budget.refuse(name, least)


def _preferred(candidates: Candidates, allowed: Array, budget: Budget) -> int:
    if candidates.held_out is not None:
        return choose_among(candidates.held_out, allowed, budget)
    if budget.tolerance is not None:
        raise ValueError("tolerance needs cross-validation: call prune with cv and more rows.")
    return int(max(allowed[allowed < len(candidates.front)], default=allowed[0]))


def choose_among(held_out: HeldOut, allowed: Array, budget: Budget) -> int:
    """The smallest of `allowed` within tolerance or, given only limits, the most accurate.

    A candidate is within tolerance if its estimate is, and it keeps the safeguards, which a
    tolerance above the default loosens in proportion. Every size from it up to the most accurate
    must be within too, so that a lucky dip is not chosen.
    """
    by_default = budget.tolerance is None and not budget.limits
    if by_default and held_out.n_rows is not None and held_out.n_rows < _LEAST_ROWS:
        return int(allowed[-1])
    excess = held_out.judged[allowed]
    allowance, usual = held_out.allowance(budget.tolerance), held_out.allowance(None)
    safe = np.ones(len(allowed), bool)
    if held_out.strain is not None:
        safe = held_out.strain[allowed] <= (allowance / usual if allowance > usual > 0 else 1)
    within = safe & (excess <= allowance)
    # The original is within any tolerance, which says nothing of the sizes below it.
    smaller = within & (allowed < len(held_out.excess) - 1)
    if not smaller.any() or (budget.limits and budget.tolerance is None):
        return int(allowed[_lowest(excess, safe if safe.any() else ~safe)])
    best = _lowest(excess, smaller)
    while best > 0 and within[best - 1]:
        best -= 1
    return int(allowed[best])


def _lowest(excess: Array, among: Array) -> int:
    """The last of equals, as a larger model is the safer."""
    backwards = np.flatnonzero(among)[::-1]
    return int(backwards[excess[backwards].argmin()])
