"""Keep what a threshold means: as many rows above it as the original has."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from skprune._base.typing import Array
from skprune.sizing.safeguards import share_allowed

_SLOPES = np.exp(np.linspace(-2.5, 1.5, 81))
_SHIFTS = np.sinh(np.linspace(-3, 3, 121)) / 3
# Shares are brought within this part of what is allowed, which leaves room for new rows to differ.
_AIM = 0.4


def aligned(
    scores: Array, original: Array, weights: Array, thresholds: Sequence[float]
) -> tuple[float, float]:
    """The least change of slope and shift that lets log odds pass the thresholds as often.

    `original` holds the model's probabilities of the second class, for the same rows.
    """
    shares, order = weights / weights.sum(), np.argsort(scores)
    above = 1 - np.append(0, np.cumsum(shares[order]))
    misses = np.zeros((len(_SLOPES), len(_SHIFTS)))
    for threshold in thresholds:
        wanted = shares @ (original > threshold + 1e-9)
        cuts = (special.logit(threshold) - _SHIFTS) / _SLOPES[:, None]
        found = above[np.searchsorted(scores[order], cuts, side="right")]
        misses += (np.abs(found - wanted) / share_allowed(wanted) - _AIM).clip(0) ** 2
    # A shift moves decisions, and so is dearer than a slope.
    change = np.log(_SLOPES[:, None]) ** 2 + 4 * (_SHIFTS / _SLOPES[:, None]) ** 2
    slope, shift = np.unravel_index((misses + change / 200).argmin(), misses.shape)
    return float(_SLOPES[slope]), float(_SHIFTS[shift])
