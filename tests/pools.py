"""Small pools for tests: the worked examples of the methods, and random ones."""

from pathlib import Path

import numpy as np
import pytest

from skprune import Pool

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the real data sets are absent")


def digits(text):
    return np.array([[int(digit) for digit in word] for word in text.split()])


def from_mistakes(wrong):
    y = np.arange(wrong.shape[1]) % 2
    return Pool.from_votes(wrong ^ y), y


def fixture_a(n_members=5):
    """Members 1 to 3 are perfect together, but member 0 is the best alone."""
    wrong = digits("111000000000 100111000000 010000111000 001000000111 111100100000")
    return from_mistakes(wrong[np.minimum(np.arange(n_members), 4)])


def fixture_b(n_members):
    """One good member among copies of a worse one."""
    return from_mistakes(digits("10000000 01110000")[np.minimum(np.arange(n_members), 1)])


def fixture_c():
    votes = digits(
        "012110012122 012012210112 012222111202 012212012220 012012210110 212212001002 012002010000"
    )
    return Pool.from_votes(votes), np.arange(12) % 3


def random_pool(kind, n_members=8, n_rows=60, n_classes=2, seed=0, **options):
    """A pool of fallible members, and its y. Probabilities are coarse, so that ties occur."""
    rng = np.random.default_rng(seed)
    if kind == "values":
        y = rng.normal(size=n_rows)
        noise = rng.normal(size=(n_members, n_rows)) * rng.uniform(0.5, 1.5, (n_members, 1))
        return Pool.from_values(y + noise, **options), y
    y = rng.permutation(np.arange(n_rows) % n_classes)
    shape = (4, n_members, n_rows)
    votes = np.where(rng.random(shape) < 0.35, y, rng.integers(n_classes, size=shape))
    if kind == "votes":
        return Pool.from_votes(votes[0], np.arange(n_classes), **options), y
    return Pool.from_probabilities(np.eye(n_classes)[votes].mean(axis=0), **options), y
