"""Weighted averages of members that need one another, as the layers of a stack do."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from skprune._base.clock import Clock
from skprune._base.typing import Array
from skprune.data.front import undominated

# Costs within this factor of one another compete for one place in the archive.
_COST_STEP = 1.03


class Mixture(NamedTuple):
    """Weights that add up to 1; the members that they need; the squared error; and their cost."""

    weights: Array
    held: Array
    loss: float
    cost: float


def find_mixtures(
    gram: Array, needs: Array, costs: Array, clock: Clock, most: float = np.inf
) -> list[Mixture]:
    """The mixtures that no other found beats on both squared error and cost, by rising cost.

    A local search adds and drops members. It keeps the best mixture at each cost, beaten or not,
    since an exchange passes through a worse one.

    Parameters
    ----------
    gram : array of shape (members, members)
        The mean products of the members' residuals.
    needs : bool array of shape (members, members)
        Each member's ancestors, and itself. A mixture pays once for all that its members need.
    costs : array of shape (members,)
    most : float
        The most members to hold, ancestors included.
    """
    values, vectors = linalg.eigh(gram / (gram.diagonal().mean() or 1))
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    archive: dict[int, Mixture] = {}
    tried: set[bytes] = set()
    waiting: set[int] = set()

    def offer(allowed: Array) -> None:
        if not 0 < allowed.sum() <= most or allowed.tobytes() in tried:
            return
        tried.add(allowed.tobytes())
        weights = np.zeros(len(costs))
        weights[allowed] = _simplex_weights(root[:, allowed])
        held = needs[weights > 0].any(axis=0)
        found = Mixture(weights, held, float(weights @ gram @ weights), float(costs @ held))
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
    kept = list(archive.values())
    losses, prices = np.array([own[2:] for own in kept]).T
    return [kept[index] for index in undominated(losses, prices)]


def _simplex_weights(columns: Array) -> Array:
    """The weights, none negative and adding up to 1, that give the shortest sum of `columns`."""
    # A penalty on their sum changes only the scale of the best weights.
    system = np.vstack([columns, np.ones(columns.shape[1])])
    weights = optimize.nnls(system, np.eye(1, len(system), len(columns))[0])[0]
    weights[weights < 1e-9 * weights.sum()] = 0
    return weights / weights.sum()
