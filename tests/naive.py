"""Slow, obvious versions of the definitions, which the tuned code must match."""

from fractions import Fraction
from itertools import product

import numpy as np


def vote_error(votes, y, counts, weights=None):
    """Plurality error in exact fractions. A tie among t classes earns 1/t."""
    if not np.any(counts):
        return np.inf
    weights = [Fraction(1)] * len(y) if weights is None else [Fraction(w) for w in weights]
    total = Fraction(0)
    for column, truth, weight in zip(np.repeat(votes, counts, axis=0).T, y, weights, strict=True):
        labels, tally = np.unique(column, return_counts=True)
        top = labels[tally == tally.max()]
        total += weight * (1 - Fraction(int(truth in top), len(top)))
    return float(total / sum(weights))


def walk(loss, start):
    """Variable-depth search. Yields each member flipped, with the mask and loss after it."""
    mask, free = np.array(start, bool), list(range(len(start)))
    while free:
        tried = [loss(mask ^ (np.arange(len(mask)) == member)) for member in free]
        member = free.pop(int(np.argmin(tried)))
        mask = mask ^ (np.arange(len(mask)) == member)
        yield member, mask, min(tried)


def exact_front(loss, costs):
    """The (cost, loss) pairs of the true front, by trying every subset."""
    masks = (np.array(mask) for mask in product([False, True], repeat=len(costs)) if any(mask))
    front = []
    for cost, value in sorted((costs[mask].sum(), loss(mask)) for mask in masks):
        if not front or value < front[-1][1] - 1e-12:
            front.append((cost, value))
    return np.array(front)


class Archive:
    """The archive of the PEP paper, as a list of (size, loss, mask) by rising size."""

    def __init__(self):
        self.entries = []

    def offer(self, mask, loss):
        size = mask.sum()
        if any(s <= size and v <= loss and (s, v) != (size, loss) for s, v, _ in self.entries):
            return False
        self.entries = [e for e in self.entries if not (size <= e[0] and loss <= e[1])]
        self.entries = sorted([*self.entries, (size, loss, mask)], key=lambda entry: entry[0])
        return True
