"""Generated inputs of any size, on which nothing was tuned."""

import numpy as np
from sklearn.datasets import make_classification, make_friedman1


def table(n_rows, n_classes):
    """Features and labels, or values if `n_classes` is 0."""
    if n_classes == 0:
        return make_friedman1(n_rows, 20, noise=1, random_state=7)
    return make_classification(
        n_rows, 20, n_informative=10, n_classes=n_classes, flip_y=0.02, random_state=7
    )


def scores(n_members, n_rows, n_columns):
    """Yield each member's noise: some shared by all, some by its clique, and some its own."""
    rng = np.random.default_rng(7)
    shared = rng.standard_normal((11, n_rows, n_columns), np.float32)
    for member in range(n_members):
        own = rng.standard_normal((n_rows, n_columns), np.float32) * np.float32(rng.uniform(0.6, 1))
        yield own + 0.8 * shared[10] + 0.4 * shared[member % 10]


def predictions(kind, n_members, n_rows, n_classes):
    """Votes, probabilities or values of fallible, correlated members; and the truth."""
    noises = scores(n_members, n_rows, max(n_classes, 1))
    if kind == "values":
        y = np.linspace(0, 5, n_rows, dtype=np.float32)
        return np.array([y + noise[:, 0] for noise in noises]), y
    y = np.arange(n_rows) % n_classes
    truth = 2 * np.eye(n_classes, dtype=np.float32)[y]
    if kind == "votes":
        return np.array([(truth + noise).argmax(axis=1).astype(np.uint8) for noise in noises]), y
    odds = np.exp([truth + noise for noise in noises])
    return odds / odds.sum(axis=2, keepdims=True), y
