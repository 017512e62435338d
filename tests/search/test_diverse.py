"""Diversity in the objective."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skprune import select
from skprune.search import PEP, Diverse, Exhaustive, ReduceError
from tests import naive
from tests.pools import random_pool


def diversity(votes, mask, weights=None):
    pairs = combinations(votes[mask], 2)
    return np.mean([np.average(a != b, weights=weights) for a, b in pairs] or [0])


@pytest.mark.parametrize("weighted", [False, True])
def test_the_search_sees_diversity_and_the_front_does_not(weighted):
    pool, y = random_pool("votes", 7, 60, 3)
    votes, weights = pool.read(), np.arange(60.0) % 5 if weighted else None

    def error(mask):
        return naive.vote_error(votes, y, mask.astype(int), weights)

    walk = naive.walk(lambda mask: error(mask) - 0.77 * diversity(votes, mask, weights), [0] * 7)
    front = select(pool, y, method=Diverse(ReduceError(), 0.77), sample_weight=weights)
    assert front.details["order"].tolist() == [member for member, _, _ in walk]
    assert_allclose(front.losses, [error(mask) for mask in front.masks])
    assert_allclose(front.to_frame().diversity, [diversity(votes, m, weights) for m in front.masks])


def test_pep_finds_what_brute_force_does():
    pool, y = random_pool("votes", 9, 200)
    fronts = [select(pool, y, method=Diverse(own, 0.31)) for own in (PEP.tuned(), Exhaustive())]
    assert_array_equal(fronts[0].masks, fronts[1].masks)


def test_no_reward_changes_nothing():
    pool, y = random_pool("votes", 15, 90)
    assert_array_equal(select(pool, y, method=Diverse(gamma=0)).masks, select(pool, y).masks)


def test_refusals():
    with pytest.raises(ValueError, match=r"'diverse'.*regression"):
        select(*random_pool("values"), method=Diverse())
    with pytest.raises(ValueError, match="'exhaustive' takes at most"):
        select(*random_pool("votes", 30), method=Diverse(Exhaustive()))
    with pytest.raises(TypeError, match="an object from"):
        Diverse("pep")
    with pytest.raises(ValueError, match="gamma"):
        Diverse(gamma=-1)
