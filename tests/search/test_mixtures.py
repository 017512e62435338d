from itertools import product

import numpy as np
import pytest
from scipy import optimize

from skprune._base.clock import Clock
from skprune.search.mixtures import find_mixtures, likeliest


def problem(seed, n=7):
    """Three members on top, which each need some of the four below."""
    rng = np.random.default_rng(seed)
    residuals = rng.normal(size=(n, 60)) * rng.uniform(0.5, 1.5, (n, 1)) + rng.normal(size=60)
    needs = np.eye(n, dtype=bool)
    needs[4:, :4] = rng.random((n - 4, 4)) < 0.6
    return residuals @ residuals.T / 60, needs, rng.lognormal(size=n)


def least_loss(gram):
    start, total = (
        np.full(len(gram), 1 / len(gram)),
        optimize.LinearConstraint(gram[0] * 0 + 1, 1, 1),
    )
    bounds = optimize.Bounds(0, 1)
    return optimize.minimize(lambda w: w @ gram @ w, start, bounds=bounds, constraints=total).fun


@pytest.mark.parametrize("seed", range(6))
def test_the_front_is_that_of_brute_force(seed):
    gram, needs, costs = problem(seed)
    front = find_mixtures(gram, needs, costs, Clock())
    for own in front:
        assert own.weights.sum() == pytest.approx(1)
        assert own.cost == costs @ needs[own.weights > 0].any(axis=0)
    for held in map(np.array, product([False, True], repeat=len(costs))):
        if held.any() and (needs[held].any(axis=0) == held).all():
            best = min(own.loss for own in front if own.cost <= 1.03 * costs @ held)
            assert best <= least_loss(gram[np.ix_(held, held)]) + 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_the_likeliest_weights_are_those_that_em_reaches(seed):
    rng = np.random.default_rng(seed)
    chances, shares = rng.beta([[1], [2], [3], [1], [9]], 1, (5, 80)), rng.dirichlet(np.ones(80))
    chances[2, :5] = 0
    weights, loss = likeliest(chances, shares, np.arange(5) < 4)
    slow = np.append(np.full(4, 0.25), 0)
    for _ in range(5000):
        slow *= chances @ (shares / (slow @ chances))
    np.testing.assert_allclose(weights, slow, atol=1e-3)
    np.testing.assert_array_equal(weights > 0, slow > 1e-4)
    assert loss == pytest.approx(-shares @ np.log(slow @ chances))


def test_ancestors_count_as_members_and_copies_do_no_harm():
    gram, needs, costs = problem(0)
    gram[1], gram[:, 1] = gram[0], gram[:, 0]
    gram[1, 1] = gram[0, 0]
    assert max(own.held.sum() for own in find_mixtures(gram, needs, costs, Clock(), most=2)) == 2
