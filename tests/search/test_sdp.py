"""SDP pruning against its worked example, brute force and cvxpy."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.sdp_peer import cvxpy_relaxation, rounded_value
from skprune import Pool, select
from skprune.data.target import Target
from skprune.search import SDP, Overlaps, solve_sdp
from skprune.search._relaxation import Relaxation
from tests.pools import fixture_a, random_pool


def matrix_of(pool, y, normalisation="mean", balanced=False, weights=None):
    target = Target.of(y, pool.classes, len(y), weights)
    return Overlaps.of(pool, target, balanced).matrix(normalisation)


def optimum(G, size):
    return min(G[np.ix_(own, own)].sum() for own in combinations(range(len(G)), size))


@pytest.mark.parametrize(
    ("normalisation", "entries"),
    [("mean", [1 / 4, 7 / 24, 4 / 5, 0, 9 / 20]), ("min", [1 / 4, 1 / 3, 1, 0, 1 / 2])],
)
def test_the_worked_example(normalisation, entries):
    G = matrix_of(*fixture_a(), normalisation)
    assert_allclose(G[[0, 0, 0, 1, 1], [0, 1, 4, 2, 4]], entries)
    (point,) = select(*fixture_a(), method=SDP(3, normalisation))
    assert point.members.tolist() == [1, 2, 3]
    assert point.details == pytest.approx({"value": 1, "bound": 1, "gap": 0}, abs=1e-4)


def test_balancing_averages_the_classes_that_are_present():
    pool, y = random_pool("votes", 6, 90, 4)
    y[y == 2] = 0
    parts = [matrix_of(pool.take(np.flatnonzero(y == c)), y[y == c]) for c in (0, 1, 3)]
    assert_allclose(matrix_of(pool, y, balanced=True), np.mean(parts, axis=0))


@pytest.mark.parametrize("balanced", [False, True])
def test_weights_are_repeats_and_blocks_add_up(balanced, monkeypatch):
    pool, y = random_pool("probabilities", 5, 200, 3)
    weights = np.arange(200) % 4
    rows = np.repeat(np.arange(200), weights)
    expected = matrix_of(pool.take(rows), y[rows], balanced=balanced)
    monkeypatch.setattr("skprune.data.pool.BLOCK_CELLS", 1)
    assert_allclose(matrix_of(pool, y, balanced=balanced, weights=weights), expected)


@pytest.mark.parametrize("normalisation", ["mean", "min"])
@pytest.mark.parametrize("n_rows", [4, 12, 80])
def test_every_size_is_optimal_and_above_its_bound(n_rows, normalisation):
    G = matrix_of(*random_pool("votes", 10, n_rows, seed=n_rows), normalisation)
    for size, found in enumerate(solve_sdp(G, range(1, 11)), 1):
        assert found.mask.sum() == size
        assert found.value == pytest.approx(found.mask @ G @ found.mask)
        assert found.value == pytest.approx(optimum(G, size))
        assert 0 <= found.gap <= 1


@pytest.mark.parametrize("iterations", [0, 1, 3, 8, 100])
def test_the_bound_is_valid_whenever_the_solver_stops(iterations):
    G, asked = matrix_of(*random_pool("votes", 10, 25)), iter(range(200))
    bound, factor = Relaxation(G).solve(4, lambda: next(asked) >= iterations)
    assert bound <= optimum(G, 4)
    V = factor @ factor.T
    assert_allclose([*V.diagonal(), V[0, 1:].sum()], [1] * 11 + [2 * 4 - 10], atol=1e-6)


@pytest.mark.parametrize(("n_members", "size"), [(20, 5), (30, 2), (30, 8), (16, 13)])
def test_the_bound_and_the_subset_are_as_good_as_cvxpy(n_members, size):
    pytest.importorskip("cvxpy")
    G = matrix_of(*random_pool("votes", n_members, 40))
    bound, Y = cvxpy_relaxation(G, size, eps=1e-6)
    (found,) = solve_sdp(G, size)
    assert found.bound == pytest.approx(max(bound, 0), rel=1e-4)
    assert found.value <= rounded_value(G, size, Y) + 1e-9


@pytest.mark.parametrize("wrong", [[0] * 6, [0, 1] * 3, [1] * 6])
def test_identical_members(wrong):
    G = matrix_of(Pool.from_votes([wrong] * 6, [0, 1]), np.zeros(6, int))
    (found,) = solve_sdp(G, 3)
    assert found.value == pytest.approx(optimum(G, 3))
    assert found.mask.sum() == 3


def test_the_default_covers_a_range_of_sizes():
    front = select(*random_pool("votes", 30, 300), method="sdp")
    assert len(front) > 4
    assert (front.to_frame().eval("bound <= value")).all()


@pytest.mark.parametrize("sizes", [0, 2.5, [], [3, -1], [None], "five"])
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match="sizes"):
        SDP(sizes)


@pytest.mark.parametrize("G", [[1, 2], [[1, 2]], [[np.nan]], [[-1]]])
def test_a_bad_matrix_is_refused(G):
    with pytest.raises(ValueError, match="G must be"):
        solve_sdp(G, 1)


def test_too_many_members_are_refused_at_once():
    with pytest.raises(ValueError, match="'sdp' takes at most 3,000"):
        select(*random_pool("votes", 3001, 2), method="sdp")
