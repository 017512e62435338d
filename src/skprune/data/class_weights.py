"""The class weights that a model behaves as if it was trained with."""

import numpy as np
from scipy import special

from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.data.target import Target

_MOST_CHANCE, _LEAST_RATIO = 0.002, 1.5


def implied_class_weights(pool: Pool, target: Target) -> Array | None:
    """Weights under which the whole pool predicts each class as often as it occurs.

    None unless it clearly favours some class. By unweighted rows, a model trained with class
    weights looks worse than its own first round, which has not yet learnt them.
    """
    n_classes, weights = pool.n_classes, target.weights / target.weights.mean()
    shares, truth = pool.combine(np.ones(pool.n_members)), np.eye(n_classes)[target.values]
    surplus = (shares - truth) * weights[:, None]
    needed = -special.ndtri(_MOST_CHANCE / n_classes) * np.linalg.norm(surplus, axis=0)
    frequency = weights @ truth / len(weights)
    if not (surplus.sum(axis=0) > needed)[frequency > 0].any():
        return None
    # What each class gives to the others must equal what it gets. One more row each steadies that.
    present = np.flatnonzero(frequency)
    flow = ((truth.T * weights) @ shares)[np.ix_(present, present)] + 1 / len(present)
    balance = flow.T - np.diag(flow.sum(axis=1))
    balance[-1] = frequency[present]
    found = np.linalg.solve(balance, np.eye(len(present))[-1])
    # Overfitting alone makes a model favour a dominant class.
    if found.max() < _LEAST_RATIO * found.min() or frequency[present[found.argmax()]] > 2 / 3:
        return None
    by_class = np.ones(n_classes)
    by_class[present] = found
    return by_class
