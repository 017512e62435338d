"""Reweighting the members of a sum."""

from functools import partial
from itertools import pairwise, product

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score

import skprune
from skprune import Pool
from skprune._prune import members as members_module
from skprune.data import pool as pool_module
from skprune.data.target import Target
from skprune.losses.links import apply_link
from skprune.objectives import as_objective
from skprune.objectives._least_squares import LeastSquaresScorer
from skprune.objectives.base import Cursor
from skprune.objectives.refit import Refit
from skprune.search import ReduceError


def summed(link="identity", n_members=7, n_rows=150, seed=0):
    rng = np.random.default_rng(seed)
    width = 3 if link == "softmax" else 1
    scores = (rng.normal(size=(n_members, n_rows, width)) + rng.normal(size=(n_rows, width))) / 4
    scores[-1] = scores[0]  # a copy, and a constant: neither may upset the solver
    scores[-2] = 0.3
    noisy = scores.sum(axis=0) + rng.normal(size=(n_rows, width))
    classes = {"sigmoid": [0, 1], "softmax": [0, 1, 2]}.get(link)
    linked = None if link == "identity" else partial(apply_link, link)
    y = apply_link(link, noisy)
    pool = Pool.from_scores(scores, offset=0.1, link=linked, classes=classes)
    return pool, y if classes is None else y.argmax(axis=1)


def scorer_of(pool, y, refit, weights=None, folds=(), fold=None):
    return refit.bind_folds(pool, Target.of(y, pool.classes, len(y), weights), folds)(fold)


def test_weights_and_intercept_are_those_of_weighted_least_squares():
    (pool, y), weights = summed(), np.random.default_rng(0).uniform(0, 2, 150)
    scorer, mask = scorer_of(pool, y, Refit(1, guarded=False), weights), np.arange(7) % 2 == 0
    mask[-1] = False
    design = np.column_stack([pool.read()[mask, :, 0].T, np.ones(150)]) * np.sqrt(weights)[:, None]
    expected = np.linalg.lstsq(design, (y - 0.1) * np.sqrt(weights))[0]
    fitted, shift = scorer.fit(mask)
    assert np.allclose([*fitted[mask], *shift], expected, atol=1e-6)
    small, whole = pool.combine(fitted, shift), pool.combine(np.ones(7))
    change = np.average((small - y) ** 2 - (whole - y) ** 2, weights=weights)
    assert scorer.score(mask[None])[0] == pytest.approx(change, abs=1e-6)


@pytest.mark.parametrize("link", ["identity", "exp", "sigmoid", "softmax"])
def test_imitating_every_member_changes_nothing(link):
    scorer = scorer_of(*summed(link), Refit(0))
    weights, shift = scorer.fit(np.ones(7))
    assert np.allclose(weights, 1, atol=1e-3)
    assert np.allclose(shift, 0, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_sweeps_match_solving_each_subset_afresh(seed):
    scorer = scorer_of(*summed("softmax", 9, seed=seed), Refit(1))
    rng = np.random.default_rng(seed)
    start = (rng.random(9) < seed / 4).astype(np.uint8)
    fast, slow, members = scorer.cursor(start), Cursor(scorer, start), np.arange(9)
    for member in rng.integers(9, size=25):
        steps = 1 - 2 * slow.counts.astype(int)
        assert np.allclose(fast.peek(members, steps), slow.peek(members, steps), atol=1e-9)
        fast.move(member, steps[member])
        slow.move(member, steps[member])
    bias = rng.random(9) * 1e-6  # the two copies tie
    order, losses = scorer.walk(start, bias=bias)
    slow_order, slow_losses = np.empty(9, int), np.empty(9)
    Cursor(scorer, start).descend(bias, slow_order, slow_losses)
    assert order.tolist() == slow_order.tolist()
    assert np.allclose(losses, slow_losses, atol=1e-9)


def solved_afresh(scorer, mask):
    weights = np.zeros(len(mask))
    weights[mask] = np.linalg.solve(scorer.gram[np.ix_(mask, mask)], scorer.pull[mask])
    return weights, scorer.constant - weights @ scorer.pull if mask.any() else np.inf


@pytest.mark.parametrize("seed", range(5))
def test_nested_and_other_subsets_match_solving_each_afresh(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(12, 30))
    scorer = LeastSquaresScorer(columns @ columns.T, rng.normal(size=12), 1.0, np.sum)
    nested = np.tri(12, k=-1, dtype=bool)[:, rng.permutation(12)]
    masks = rng.permutation(np.vstack([nested, nested[5], rng.random((4, 12)) < 0.3]))
    weights, losses = zip(*(solved_afresh(scorer, mask) for mask in masks), strict=True)
    assert np.allclose(scorer.score(masks), losses)
    assert np.allclose([own for own, _ in scorer.fit_each(masks)], weights)


@pytest.mark.parametrize("depth", [None, 4, 10])
@pytest.mark.parametrize("n_locked", [0, 3, 4])
def test_a_greedy_walk_in_blocks_is_the_plain_walk(depth, n_locked, monkeypatch):
    scorer, empty = scorer_of(*summed("sigmoid", 16), Refit(1)), np.zeros(16, bool)
    bias = np.where(np.arange(16) < n_locked, np.inf, np.arange(16) * 1e-7)
    order, losses = scorer.walk(empty, depth=depth, bias=bias)
    monkeypatch.setattr("skprune.objectives._least_squares.CHEAP_SIZE", 4)
    in_blocks = scorer.walk(empty, depth=depth, bias=bias)
    assert in_blocks[0].tolist() == order.tolist()
    assert np.allclose(in_blocks[1], losses)


def test_the_default_search_of_many_rounds_is_never_above_the_greedy_order():
    pool, y = summed(n_members=200, n_rows=400)
    front, greedy = (
        skprune.select(pool, y, objective="mse", method=name) for name in ("pep", "reduce_error")
    )
    assert all(front.pick(point.cost).loss <= point.loss + 1e-9 for point in greedy)
    assert front.pick(20).loss < greedy.pick(20).loss
    assert not any(np.shares_memory(a.weights, b.weights) for a, b in pairwise(front))


def test_folds_and_blocks_add_up(monkeypatch):
    (pool, y), masks = summed("sigmoid"), np.tri(7, dtype=np.uint8)
    expected = scorer_of(pool.take(np.arange(50, 150)), y[50:], Refit(1)).score(masks)
    monkeypatch.setattr(pool_module, "BLOCK_CELLS", 1)
    folds = np.split(np.arange(150), [50, 60])
    assert np.allclose(scorer_of(pool, y, Refit(1), None, folds, 0).score(masks), expected)


def test_the_search_finds_the_best_subset_of_each_size():
    pool, y = summed(n_members=8)
    best = np.full(9, np.inf)
    for mask in np.array(list(product([False, True], repeat=8)))[1:]:
        design = np.column_stack([pool.read()[mask, :, 0].T, np.ones(150)])
        loss = np.mean((design @ np.linalg.lstsq(design, y)[0] - y) ** 2)
        best[mask.sum()] = min(best[mask.sum()], loss)
    front = skprune.select(pool, y, objective="mse")
    assert np.allclose(front.losses, best[front.sizes], atol=1e-6)
    assert front.losses[-1] == pytest.approx(best.min())


def worst_miss(y, predicted):
    return np.abs(y - predicted).max()


PAIRS = [("identity", "auto"), ("identity", "mae"), ("exp", "auto"), ("exp", worst_miss)]
PAIRS += [("sigmoid", name) for name in ("auto", "error", "roc_auc", "lift", "balanced_error")]
PAIRS += [("softmax", name) for name in ("auto", "brier", "log_loss")]


@pytest.mark.parametrize("method", ["reduce_error", "exhaustive"])
@pytest.mark.parametrize(("link", "objective"), PAIRS)
def test_front_losses_are_the_objectives_and_never_above_the_first_rounds(link, objective, method):
    pool, y = summed(link)
    front = skprune.select(pool, y, objective=objective, method=method)
    named = as_objective(front.objective if objective == "auto" else objective)
    loss = partial(named.loss, Target.of(y, pool.classes, len(y)))
    assert np.allclose(front.losses, [loss(pool.combine(p.weights, p.shift)) for p in front])
    for size, first in enumerate(np.tri(7), 1):
        assert front.pick(size).loss <= loss(pool.combine(first)) + 1e-9


def test_a_searchs_own_limit_holds():
    assert skprune.select(*summed(), method=ReduceError(max_members=2)).sizes.max() == 2


@pytest.mark.parametrize("method", ["kappa", "caruana", "sdp"])
def test_methods_that_count_votes_are_refused(method):
    with pytest.raises(ValueError, match="scores"):
        skprune.select(*summed("sigmoid"), method=method)


def trained(model, X, y):
    parts = [(X[start::3], y[start::3]) for start in range(3)]
    return model.fit(*parts[0]), *parts[1:]


@pytest.fixture(scope="module")
def rare():
    return make_classification(
        4500, 12, n_informative=6, weights=[0.93], flip_y=0.05, random_state=0
    )


def test_refitted_rounds_beat_the_first_rounds_on_new_rows(monkeypatch):
    booster = HistGradientBoostingRegressor(max_iter=50, max_leaf_nodes=8)
    model, held, (X, y) = trained(booster, *make_friedman1(2400, noise=1, random_state=0))
    result = skprune.prune(model, *held, max_members=10)
    first = list(model.staged_predict(X))[9]
    assert np.mean((result.model.predict(X) - y) ** 2) < 0.6 * np.mean((first - y) ** 2)
    monkeypatch.setattr(members_module, "_MOST_CELLS_IN_MEMORY", 0)
    monkeypatch.setattr(pool_module, "BLOCK_CELLS", 2**14)
    lazy = skprune.prune(model, *held, max_members=10, n_jobs=2)
    assert np.allclose(lazy.point.weights, result.point.weights)


def test_class_weights_survive(rare):
    booster = HistGradientBoostingClassifier(max_iter=40, max_depth=2, class_weight={1: 30, 0: 1})
    model, held, (X, y) = trained(booster, *rare)
    result = skprune.prune(model, *held, max_members=10, method="reduce_error")
    before, after = (recall_score(y, each.predict(X)) for each in (model, result.model))
    assert after > before - 0.05
    assert result.front.objective == "weighted_brier"
    assert result.front.details["class_weights"][1] > 5 * result.front.details["class_weights"][0]


def test_the_default_keeps_the_ranking_of_a_rare_class(rare):
    model, held, (X, y) = trained(HistGradientBoostingClassifier(max_iter=40, max_depth=2), *rare)
    result = skprune.prune(model, *held, method="reduce_error")
    before, after = (each.predict_proba(X)[:, 1] for each in (model, result.model))
    assert result.front.objective == "brier"
    assert len(result.members) < 30
    assert roc_auc_score(y, after) > roc_auc_score(y, before) - 0.02
    assert brier_score_loss(y, after) < brier_score_loss(y, before) + 0.003


def test_a_quantile_stays_a_quantile():
    booster = HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_iter=40, max_depth=2)
    model, held, (X, y) = trained(booster, *make_friedman1(2400, noise=3, random_state=0))
    result = skprune.prune(model, *held, max_members=10, method="reduce_error")
    assert result.front.objective == "pinball"
    assert np.mean(y <= result.model.predict(X)) > 0.84


def test_holding_leaves_changes_nothing_and_ends_with_the_call(monkeypatch):
    booster = HistGradientBoostingRegressor(max_iter=20, max_depth=3)
    model, held, _ = trained(booster, *make_friedman1(1500, random_state=0))
    monkeypatch.setattr("skprune.data.pool.BLOCK_CELLS", 1)
    result = skprune.prune(model, *held, method="reduce_error", n_jobs=2)
    assert result.candidates.models.live.__self__.adapter._held is None
    monkeypatch.setattr("skprune.models.boosters.summed._MOST_LEAVES_HELD", 0)
    other = skprune.prune(model, *held, method="reduce_error")
    assert np.array_equal(result.front.weights, other.front.weights)


def test_limits_in_nodes_and_bytes_are_met_and_used():
    booster = HistGradientBoostingRegressor(max_iter=40, max_depth=3)
    model, held, _ = trained(booster, *make_friedman1(1500, random_state=0))
    result = skprune.prune(model, *held, max_nodes=200, method="reduce_error")
    assert 170 <= result.n_nodes <= 200
    assert 0.9 * result.n_bytes <= result.at(max_bytes=result.n_bytes - 1).n_bytes < result.n_bytes
    with pytest.raises(ValueError, match="max_bytes=10: the smallest has"):
        result.at(max_bytes=10)


def test_large_sizes_are_thinned_but_every_budget_is_nearly_used():
    front = skprune.select(
        *summed(n_members=200, n_rows=400), objective="mse", method="reduce_error"
    )
    large = front.sizes[(front.sizes > 128) & (front.sizes < 190)]
    assert front.sizes[:128].tolist() == list(range(1, 129))
    assert np.diff(large).min() >= 2
    assert np.diff(large).max() <= 4


@pytest.mark.parametrize("scale", [1e-80, 1e80])
def test_the_front_does_not_depend_on_the_units(scale):
    pool, y = summed(n_members=20)
    plain, scaled = (
        skprune.select(Pool.from_scores(pool.read()[:18] * own), y * own) for own in (1, scale)
    )
    assert np.allclose(scaled.losses / scale**2, plain.losses)


def test_undefined_losses_in_a_walk_count_as_the_worst(monkeypatch):
    walk = LeastSquaresScorer.walk

    def spoilt(*arguments, **options):
        order, losses = walk(*arguments, **options)
        return order, np.where(order % 2, np.nan, losses)

    monkeypatch.setattr(LeastSquaresScorer, "walk", spoilt)
    assert np.isfinite(skprune.select(*summed(n_members=20)).losses).all()
