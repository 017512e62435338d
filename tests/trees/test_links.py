import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skprune.losses.links import apply_link


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("spread", [1e-9, 1, 30, 1e4])
def test_links_agree_with_scipy(spread, dtype):
    raw = np.random.default_rng(0).normal(0, spread, (1001, 5)).astype(dtype)
    raw[0], raw[1, 0], raw[2, 0] = 0, -np.inf, np.nan
    raw.flags.writeable = False
    exact, close = raw.astype(float), {"rtol": 1e-12, "atol": 1e-300}
    assert_allclose(apply_link("softmax", raw), special.softmax(exact, axis=1), **close)
    negative, positive = apply_link("sigmoid", raw[:, :1]).T
    assert_allclose(positive, special.expit(exact[:, 0]), **close)
    assert_allclose(negative, 1 - positive, rtol=0)
    assert positive[0] == 0.5
