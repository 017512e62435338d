"""Keep what a threshold means: as many rows above it as the original has."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from skprune._base.typing import Array

_SLOPES = np.exp(np.linspace(-2.5, 1.5, 81))
_SHIFTS = np.sinh(np.linspace(-4, 4, 201)) / 3
# A share may miss by a fifth of itself, by half a point or by its noise. That is less than the
# safeguards allow, as the share of new rows is only estimated. Half of that fifth is left alone.
_SHARE_ROOM, _LEAST_ROOM = 0.2, 0.005


def aligned(
    scores: Array, original: Array, weights: Array, thresholds: Sequence[float]
) -> tuple[float, float, float]:
    """The least change of slope and shift that lets log odds pass the thresholds as often.

    `original` holds the model's probabilities of the second class, for the same rows. The third
    figure is the worst miss that remains, as a share of its room.
    """
    shares, order = weights / weights.sum(), np.argsort(scores)
    above = 1 - np.append(0, np.cumsum(shares[order]))
    misses, cost = [], np.zeros(())
    for threshold in thresholds:
        wanted = shares @ (original > threshold + 1e-9)
        cuts = (special.logit(threshold) - _SHIFTS) / _SLOPES[:, None]
        found = above[np.searchsorted(scores[order], cuts, side="right")]
        room = max(_SHARE_ROOM * wanted, _LEAST_ROOM, np.sqrt(wanted * shares @ shares))
        misses.append(np.abs(found - wanted) / room)
        cost = cost + (misses[-1] - _SHARE_ROOM / 2 * wanted / room).clip(0) ** 2
    # A shift moves decisions, and so is dearer than a slope.
    change = np.log(_SLOPES[:, None]) ** 2 + 4 * (_SHIFTS / _SLOPES[:, None]) ** 2
    best = np.unravel_index((cost + change / 200).argmin(), cost.shape)
    return float(_SLOPES[best[0]]), float(_SHIFTS[best[1]]), float(max(own[best] for own in misses))
