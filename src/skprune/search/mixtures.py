"""Weighted averages of members that need one another, as the layers of a stack do."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from skprune._base.clock import Clock
from skprune._base.typing import Array
from skprune.data.front import undominated

# Costs within this factor of one another compete for one place in the archive.
_COST_STEP = 1.03
_MOST_STEPS, _LEAST_GAIN = 30, 1e-7


class Mixture(NamedTuple):
    """Weights that add up to 1; the members that they need; their loss and cost."""

    weights: Array
    held: Array
    loss: float
    cost: float


def find_mixtures(
    gram: Array,
    needs: Array,
    costs: Array,
    clock: Clock,
    most: float = np.inf,
    refit: Callable[[Array], tuple[Array, float]] | None = None,
) -> list[Mixture]:
    """The mixtures that no other found beats on both loss and cost, by rising cost.

    A local search adds and drops members, on squared error. It keeps the best mixture at each cost,
    beaten or not, since an exchange passes through a worse one.

    Parameters
    ----------
    gram : array of shape (members, members)
        The mean products of the members' residuals.
    needs : bool array of shape (members, members)
        Each member's ancestors, and itself. A mixture pays once for all that its members need.
    costs : array of shape (members,)
    most : float
        The most members to hold, ancestors included.
    refit : callable, optional
        From a mask of members to their best weights by another loss, and that loss. It has the
        last word on all the mixtures kept.
    """
    root = _root(gram)
    archive: dict[int, Mixture] = {}
    tried: set[bytes] = set()
    waiting: set[int] = set()

    def mixture(weights: Array, loss: float) -> Mixture:
        held = np.asarray(needs[weights > 0].any(axis=0))
        return Mixture(weights, held, float(loss), float(costs @ held))

    def offer(allowed: Array) -> None:
        if not 0 < allowed.sum() <= most or allowed.tobytes() in tried:
            return
        tried.add(allowed.tobytes())
        weights = np.zeros(len(costs))
        weights[allowed] = _simplex_weights(root[:, allowed])
        found = mixture(weights, float(weights @ gram @ weights))
        place = int(np.log(max(found.cost, 1e-300)) // np.log(_COST_STEP))
        if place not in archive or found.loss < archive[place].loss:
            archive[place] = found
            waiting.add(place)

    for own in needs:
        offer(own)
    while waiting and not clock.expired():
        waiting.remove(place := min(waiting))
        weights, held, loss, _ = archive[place]
        # Only these lower the loss when mixed in.
        for member in np.flatnonzero(~held & (gram @ weights < loss)):
            offer(held | needs[member])
        for member in np.flatnonzero(held):
            offer(held & ~needs[:, member])
    kept = [own if refit is None else mixture(*refit(own.held)) for own in archive.values()]
    losses, prices = np.array([own[2:] for own in kept]).T
    return [kept[index] for index in undominated(losses, prices)]


def likeliest(chances: Array, shares: Array, allowed: Array) -> tuple[Array, float]:
    """The weights of the `allowed` members with the least log loss, and that loss.

    `chances` holds each member's probability of each row's class, and `shares` the rows' weights.
    """
    own = chances[allowed].clip(1e-15)
    weights = np.full(len(own), 1 / len(own))
    loss = -shares @ np.log(weights @ own)
    for _ in range(_MOST_STEPS):
        # Near the present mixture's chance p, -log(q) is (q / p - 2)^2 / 2 and a constant.
        residuals = (own / (weights @ own) - 2) * np.sqrt(shares)
        goal = _simplex_weights(_root(residuals @ residuals.T))
        for length in 0.5 ** np.arange(20):
            moved = (1 - length) * weights + length * goal
            if (gain := loss + shares @ np.log(moved @ own)) > -_LEAST_GAIN:
                weights, loss = moved, loss - gain
                break
        if gain < _LEAST_GAIN:
            break
    found = np.zeros(len(chances))
    found[allowed] = weights
    return found, loss


def _root(gram: Array) -> Array:
    """Columns whose products are in proportion to `gram`."""
    values, vectors = linalg.eigh(gram / (gram.diagonal().mean() or 1))
    return np.sqrt(values.clip(0))[:, None] * vectors.T


def _simplex_weights(columns: Array) -> Array:
    """The weights, none negative and adding up to 1, that give the shortest sum of `columns`."""
    # A penalty on their sum changes only the scale of the best weights.
    system = np.vstack([columns, np.ones(columns.shape[1])])
    weights = optimize.nnls(system, np.eye(1, len(system), len(columns))[0])[0]
    weights[weights < 1e-9 * weights.sum()] = 0
    return weights / weights.sum()
