"""Keep what a threshold means: as many rows above it as the original has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from skprune._base.typing import Array

_SLOPES = np.exp(np.linspace(-2.5, 1.5, 81))
_SHIFTS = np.sinh(np.linspace(-4, 4, 201)) / 3
# A share may miss by a fifth of itself, by half a point or by its noise. That is less than the
# safeguards allow, as the share of new rows is only estimated.
_SHARE_ROOM, _LEAST_ROOM = 0.2, 0.005


class Alignment(NamedTuple):
    """A change of log odds, and the worst miss that it leaves, as a share of what is allowed."""

    slope: float
    shift: float
    strain: float


AS_IT_IS = Alignment(1.0, 0.0, 0.0)


def aligned(
    scores: Array, original: Array, weights: Array, thresholds: Sequence[float], slack: float
) -> Alignment:
    """The least change of slope and shift that lets log odds pass the thresholds as often.

    `original` holds the model's probabilities of the second class, for the same rows. A share that
    misses by under `slack` of itself is left alone.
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
        cost = cost + (misses[-1] - slack * wanted / room).clip(0) ** 2
    # A shift moves decisions, and so is dearer than a slope.
    change = np.log(_SLOPES[:, None]) ** 2 + 4 * (_SHIFTS / _SLOPES[:, None]) ** 2
    best = np.unravel_index((cost + change / 200).argmin(), cost.shape)
    worst = max(own[best] for own in misses)
    return Alignment(float(_SLOPES[best[0]]), float(_SHIFTS[best[1]]), float(worst))
