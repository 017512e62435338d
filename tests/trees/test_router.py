from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from skprune.models.sklearn_trees import Leaves
from tests.models.random_trees import naive_leaves, random_rows, random_trees


def apply_tree(tree, rows):
    return Leaves([SimpleNamespace(tree_=tree)])(rows, checked=True)[0]


@pytest.mark.parametrize("n_categories", [[0, 0, 0], [0, 5, 300]])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("depth", [0, 3, 13])
def test_random_trees_route_as_their_naive_twin(n_categories, dtype, depth):
    rng = np.random.default_rng(depth)
    rows = random_rows(rng, n_categories, 600)
    trees = random_trees(rng, rows, n_categories, dtype=dtype, depth=depth)
    rows[:12] = rng.choice([-1, -0.5, 1e9, np.inf, -np.inf, 300], (12, 3))
    assert np.array_equal(trees.apply(rows), naive_leaves(trees, rows))
    assert trees.apply(rows[:0]).shape == (7, 0)


@pytest.mark.parametrize("learner", [DecisionTreeRegressor, ExtraTreeRegressor])
@pytest.mark.parametrize("max_depth", [1, 7, None])
@pytest.mark.parametrize("trained_with_gaps", [False, True])
def test_rows_reach_the_leaves_that_scikit_learn_sends_them_to(
    learner, max_depth, trained_with_gaps
):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)) * [1, 1e-4, 1e20, 3]
    X[:, 3] = 2 * X[:, 3].round() + 1  # so that a threshold is 0
    y = rng.normal(size=300)
    if trained_with_gaps:
        X[y > 1, 0] = X[y < -1, 1] = np.nan
    tree = learner(max_depth=max_depth, random_state=0).fit(X, y).tree_
    on = rng.choice(tree.threshold[np.isfinite(tree.threshold)], (1000, 4)).astype(np.float32)
    near = [np.nextafter(on, np.float32(side)) for side in (-np.inf, np.inf)]
    rows = np.vstack([X, on, *near, np.zeros((1, 4))]).astype(np.float32)
    rows[rng.random(rows.shape) < 0.05] = np.nan
    for given in rows, np.asfortranarray(rows), rows[::2]:
        assert np.array_equal(apply_tree(tree, given), tree.apply(given))


@pytest.mark.parametrize("threshold", [-1e-50, 1e-50, -0.0, -0.1, 0.1, 1e300, -1e300, np.inf])
def test_a_threshold_between_two_floats_parts_them(threshold):
    tree = DecisionTreeRegressor().fit([[0], [1]], [0, 1]).tree_
    tree.threshold[0] = threshold
    rows = np.resize(np.float32([0, -0.0, 1e-45, -1e-45, 0.1, -0.1, 3.4e38, -3.4e38]), (600, 1))
    assert np.array_equal(apply_tree(tree, rows), tree.apply(rows))


def test_a_single_leaf():
    tree = DecisionTreeRegressor().fit([[0]], [0]).tree_
    assert not apply_tree(tree, np.ones((600, 1), np.float32)).any()
