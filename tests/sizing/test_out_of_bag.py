"""Members' out-of-bag figures, against their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skprune import Pool
from skprune._prune.out_of_bag import Spread
from skprune.data.target import Target


@pytest.mark.parametrize("kind", ["votes", "probabilities", "values"])
def test_each_figure_matches_its_definition(kind):
    rng = np.random.default_rng(0)
    unseen, y = rng.random((12, 20)) < 0.7, np.arange(20) % 3
    votes = rng.integers(3, size=unseen.shape)
    shares, values = rng.dirichlet(np.ones(3), unseen.shape), rng.normal(size=unseen.shape)
    given, residuals = {
        "votes": (votes, np.eye(3)[votes] - np.eye(3)[y]),
        "probabilities": (shares, shares - np.eye(3)[y]),
        "values": (values, (values - y)[:, :, None]),
    }[kind]
    pool = replace(getattr(Pool, f"from_{kind}")(given), out_of_bag=unseen)
    spread = Spread.of(pool, Target(y, pool.classes))
    for row in range(20):
        own = residuals[unseen[:, row], row]
        others = (own.sum(axis=0) - own) / (len(own) - 1)
        harm = ((own - others) * others).sum(axis=1)
        assert_allclose(spread.variance[row], own.var(axis=0, ddof=1).sum())
        assert_allclose(spread.loss[row], (own * others).sum(axis=1).mean(), atol=1e-12)
        assert_allclose(spread.harm[:, row].compressed(), harm - harm.mean(), atol=1e-12)


def test_members_are_told_apart_only_if_they_differ():
    rng = np.random.default_rng(0)
    y, noise = rng.normal(size=2000), rng.normal(size=(50, 2000))
    unseen, skill = rng.random(noise.shape) < 0.37, np.linspace(0.2, 0.8, 50)

    def harms(values):
        pool = replace(Pool.from_values(values), out_of_bag=unseen)
        return Spread.of(pool, Target(y)).member_harms(np.ones(2000))

    assert not harms(0.5 * y + noise).any()
    assert np.corrcoef(harms(np.outer(skill, y) + noise), skill)[0, 1] < -0.9
