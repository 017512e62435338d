from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

from skprune.losses.smooth import Loss, as_padded
from skprune.models import adapt
from skprune.trees import cutting
from skprune.trees._passes import gather, padded, scatter
from skprune.trees.cutting import choose_nodes, families, places, tree_of_split
from skprune.trees.refit import Rows, Steps

X, y = make_classification(120, 6, n_informative=4, n_classes=3, random_state=0)


def forest(n_trees=5, leaves=5, seed=0):
    model = RandomForestClassifier(n_trees, max_leaf_nodes=leaves, random_state=seed).fit(X, y)
    return adapt(model).read_trees()


@pytest.mark.parametrize(("width", "outputs"), [(1, 1), (1, 3), (3, 3), (11, 11)])
def test_gather_and_scatter_match_plain_indexing(width, outputs):
    rng = np.random.default_rng(0)
    leaves = rng.integers(20, size=(7, 30)).astype(np.uint32)
    column = rng.integers(outputs - width + 1, size=7)
    table, per_row = as_padded(rng.normal(size=(20, width))), as_padded(rng.random((30, outputs)))
    scores, sums = np.zeros_like(per_row), np.zeros_like(table)
    gather(leaves, column, table, scores)
    scatter(leaves, column, per_row, sums)
    for own, first in zip(leaves, column, strict=True):
        scores[:, first : first + padded(width)] -= table[own]
        np.subtract.at(sums, own, per_row[:, first : first + padded(width)])
    np.testing.assert_allclose(scores, 0, atol=1e-5)
    np.testing.assert_allclose(sums, 0, atol=1e-4)


def prunings(trees, node):
    """Every way to cut a subtree, as the splits that stay."""
    yield ()
    if trees.left[node] >= 0:
        sides = (list(prunings(trees, side[node])) for side in (trees.left, trees.right))
        yield from ((node, *left, *right) for left, right in product(*sides))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tree_price", [0.0, 3.0])
def test_no_other_cut_of_that_cost_keeps_more_worth(seed, tree_price, monkeypatch):
    monkeypatch.setattr(cutting, "TREE_PRICE", tree_price)
    monkeypatch.setattr(cutting, "_LEAST_USED", 0)
    trees = forest(3, seed=seed)
    family = families(trees)
    worth = np.random.default_rng(seed).exponential(size=len(family)) ** 2
    at_node = dict(zip(family[:, 0].tolist(), worth, strict=True))
    cuts = list(product(*(list(prunings(trees, root)) for root in trees.bounds[:-1])))
    costs = np.array([sum(len(own) + tree_price * bool(own) for own in cut) for cut in cuts])
    worths = np.array([sum(at_node[node] for own in cut for node in own) for cut in cuts])
    for most in (10, 16, 22):
        keep = choose_nodes(trees, family, worth, most, 3, whole=False)
        kept = keep[family[:, 1]]
        cost = kept.sum() + tree_price * keep[trees.bounds[:-1]].sum()
        assert 3 <= keep.sum() <= most
        assert keep.sum() == 3 or worth[kept].sum() >= 0.99 * worths[costs <= cost].max()


def test_cuts_keep_to_the_member_limit_and_can_keep_trees_whole():
    trees = forest(8)
    family = families(trees)
    worth = np.ones(len(family))
    assert trees.keep(choose_nodes(trees, family, worth, 1000, 3, whole=False)).n_trees == 3
    for most, n_trees in (1, 1), (40, 4):
        cut = trees.keep(choose_nodes(trees, family, worth, most, 8, whole=True))
        assert np.diff(cut.bounds).tolist() == [9] * n_trees


def test_rows_follow_a_cut_to_the_leaves_that_routing_gives():
    trees = forest(leaves=12)
    family = families(trees)
    keep = choose_nodes(trees, family, np.random.default_rng(0).random(len(family)), 50, 5, False)
    moved = places(family, keep)[trees.apply(X)[keep[trees.bounds[:-1]]]]
    np.testing.assert_array_equal(moved, trees.keep(keep).apply(X))


NEGATIVE_LOG_LIKELIHOODS = {
    "identity": lambda z, t: (z - t)[:, 0] ** 2 / 2,
    "exp": lambda z, t: (np.exp(z) - t * z)[:, 0],
    "sigmoid": lambda z, t: (np.logaddexp(0, z) - t * z)[:, 0],
    "softmax": lambda z, t: special.logsumexp(z, axis=1) - (t * z).sum(axis=1),
}


@pytest.mark.parametrize("case", [*NEGATIVE_LOG_LIKELIHOODS, "a tree for each class"])
def test_the_refit_reaches_the_minimum_that_a_general_solver_finds(case):
    link = case if case in NEGATIVE_LOG_LIKELIHOODS else "softmax"
    truth = np.eye(3)[y] if link == "softmax" else (y[:, None] == 1) * 1.0
    trees = forest(leaves=3)
    trees = replace(trees, value=trees.value[:, : truth.shape[1]])
    if case != link:
        model = GradientBoostingClassifier(n_estimators=2, max_depth=2, random_state=0).fit(X, y)
        trees = adapt(model).read_trees()
    outputs, width, leaves = truth.shape[1], trees.value.shape[1], trees.apply(X)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)).astype(np.float32)
    rows = Rows(leaves.astype(np.uint32), as_padded(truth), weights)
    start = Steps.of(trees, Loss(link, outputs), rows, np.ones(outputs), trust=0.2)
    fit = start.refit(rows, 2.0, 60)

    def under(node):
        if trees.left[node] < 0:
            return (leaves == node).any(axis=0)
        return under(trees.left[node]) | under(trees.right[node])

    sides = zip(start.family, start.share, strict=True)
    design = np.array([(1 - s) * under(left) - s * under(right) for (_, left, right), s in sides]).T
    spread = np.eye(outputs)[trees.column[tree_of_split(trees)]] if width == 1 else 1

    def scores(unknowns):
        return unknowns[:outputs] + design @ (unknowns[outputs:].reshape(-1, width) * spread)

    def objective(unknowns):
        gaps = unknowns[outputs:].reshape(-1, width) - start.prior[:, :width]
        penalty = (start.stiffness[:, :width] * gaps**2).sum()
        return weights @ NEGATIVE_LOG_LIKELIHOODS[link](scores(unknowns), truth) + penalty

    found = np.append(fit.offset[:outputs], fit.steps[:, :width]).astype(float)
    np.testing.assert_allclose(fit.scores(rows)[:, :outputs], scores(found), atol=1e-4)
    best = optimize.minimize(objective, np.zeros_like(found), method="L-BFGS-B")
    assert objective(found) == pytest.approx(best.fun, rel=1e-4)
