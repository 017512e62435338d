"""The class weights that a model behaves as if it was trained with."""

import numpy as np
from scipy import optimize

from skprune._base.typing import Array

_Z_SCORE = 3.0
# Chance in the training sample alone tilts a model by up to about this much.
_LEAST_RATIO = 2.0
_MOST_RATIO = 1e6


def implied_class_weights(
    probabilities: Array, labels: Array, weights: Array | None = None, stated: Array | None = None
) -> Array | None:
    """The class weights under which a model is unbiased on unseen rows, or None if it is as it is.

    Plain error would undo such weights, whether they came from `class_weight`, `scale_pos_weight`
    or resampling. Only their strength is fitted: with a free weight for each of many classes, any
    drift or hard class would pass for one.

    Parameters
    ----------
    probabilities : array of shape (rows, classes)
    labels : array of shape (rows,)
        Class indices.
    weights : array of shape (rows,), optional
    stated : array of shape (classes,), optional
        The weights that the model's settings name. By default, those that balance the classes.

    Returns
    -------
    array of shape (classes,) or None
        The weights average 1 over the rows.
    """
    shares = np.ones(len(labels)) if weights is None else weights
    shares = shares / shares.sum()
    frequency = np.bincount(labels, shares, probabilities.shape[1])
    rarest = frequency[frequency > 0].min()
    full = 1 / frequency.clip(rarest) if stated is None else stated.clip(stated.max() / _MOST_RATIO)
    if len(frequency) == 2 and stated is None:
        favoured = (shares @ probabilities - frequency).argmax()
        # Overfitting alone makes a model favour a dominant class.
        full = np.where((np.arange(2) == favoured) & (frequency < 2 / 3), _MOST_RATIO, 1)
    logs = np.log(full / full.max())
    surplus = shares * (probabilities @ logs - logs[labels])
    if surplus.sum() <= _Z_SCORE * np.linalg.norm(surplus):
        return None

    def bias(strength: float) -> float:
        return float(surplus @ np.exp(strength * logs)[labels])

    found = np.exp(logs * (1 if bias(1) >= 0 else optimize.brentq(bias, 0, 1)))
    return found / (found @ frequency) if found.max() >= _LEAST_RATIO * found.min() else None
