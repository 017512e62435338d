"""One suite for every method, under every objective that it supports."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from skprune import Pool, select
from skprune.objectives import OBJECTIVES
from skprune.search import METHODS, Diverse, Greedy, Kappa
from tests.pools import random_pool

SHAPES = [("votes", 2), ("votes", 3), ("probabilities", 2), ("probabilities", 3), ("values", 0)]

VARIANTS = [Diverse(), Kappa(form="pairs"), Kappa(form="vote"), Greedy(lambda growth: growth.free)]


def row_errors(y, shares):
    top = np.isclose(shares, shares.max(axis=1, keepdims=True), rtol=0, atol=1e-9)
    return 1 - top[np.arange(len(y)), y] / top.sum(axis=1)


def by_class(y, losses, weights):
    weights = np.ones(len(y)) if weights is None else weights
    return np.mean([np.average(losses[y == c], weights=weights[y == c]) for c in np.unique(y)])


def auc(y, shares, weights):
    scores = shares[:, 1] if shares.shape[1] == 2 else shares
    return metrics.roc_auc_score(y, scores, sample_weight=weights, multi_class="ovr")


def lift(y, shares, weights):
    """From the ROC curve, whose straight segments share tied rows pro rata."""
    false, true, _ = metrics.roc_curve(y, shares[:, 1], sample_weight=weights)
    rate = np.average(y, weights=weights)
    share = np.ceil(len(y) / 20) / len(y) if weights is None else 1 / 20
    return np.interp(share, rate * true + (1 - rate) * false, true) / share


def balanced_brier(y, shares, weights):
    weights = np.ones(len(y)) if weights is None else weights
    return metrics.brier_score_loss(y, shares, sample_weight=weights / np.bincount(y, weights)[y])


# Each objective's loss by an independent route: (y, combined prediction, weights) -> loss.
REFERENCE = {
    "error": lambda y, p, w: np.average(row_errors(y, p), weights=w),
    "brier": lambda y, p, w: metrics.brier_score_loss(y, p, sample_weight=w),
    "balanced_error": lambda y, p, w: by_class(y, row_errors(y, p), w),
    "balanced_brier": balanced_brier,
    "log_loss": lambda y, p, w: metrics.log_loss(y, p, sample_weight=w),
    "roc_auc": lambda y, p, w: 1 - auc(y, p, w),
    "lift": lambda y, p, w: -lift(y, p, w),
    "mae": lambda y, p, w: metrics.mean_absolute_error(y, p, sample_weight=w),
    "mse": lambda y, p, w: metrics.mean_squared_error(y, p, sample_weight=w),
}
# The pairings that must run, by pool shape. Any other must be refused by name.
SHAPES_OF = {"mse": SHAPES[4:], "mae": SHAPES[4:], "lift": SHAPES[0:4:2]}
CLASSIFICATION_ONLY = {
    "kappa",
    "complementarity",
    "margin_distance",
    "drep",
    "orientation",
    "individual_contribution",
    "uwa",
    "sdp",
}


@pytest.mark.parametrize(("kind", "n_classes"), SHAPES)
@pytest.mark.parametrize("objective", [name for name in OBJECTIVES if name in REFERENCE])
@pytest.mark.parametrize("method", METHODS)
def test_the_front_is_sound_or_the_pairing_is_refused(method, objective, kind, n_classes):
    pool, y = random_pool(kind, 7, 50, n_classes)
    weights = np.random.default_rng(0).integers(1, 4, len(y)) if n_classes != 3 else None
    options = {"method": method, "objective": objective, "sample_weight": weights}
    unsuited = (kind, n_classes) not in SHAPES_OF.get(objective, SHAPES[:4])
    if unsuited or (kind == "values" and method in CLASSIFICATION_ONLY):
        with pytest.raises(ValueError, match=f"'({method}|{objective})'.*(regression|-class)"):
            select(pool, y, **options)
        return
    front = select(pool, y, **options)
    assert front.masks.any(axis=1).all()
    assert_array_equal(front.costs, front.sizes)
    assert (np.diff(front.costs) > 0).all()
    assert (np.diff(front.losses) < 0).all()
    expected = [REFERENCE[objective](y, pool.combine(own), weights) for own in front.weights]
    assert_allclose(front.losses, expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_fixes_the_result_at_any_n_jobs(method):
    pool, y = random_pool("votes", 14, 80, 3)
    fronts = [select(pool, y, method=method, random_state=3, n_jobs=jobs) for jobs in (1, 2)]
    assert_array_equal(fronts[0].weights, fronts[1].weights)


@pytest.mark.parametrize("method", [*METHODS, *VARIANTS])
def test_no_time_at_all_still_gives_a_front(method):
    assert len(select(*random_pool("votes"), method=method, time_limit=0)) >= 1


@pytest.mark.parametrize("method", [*METHODS, *VARIANTS])
def test_one_member(method):
    assert select(*random_pool("votes", 1), method=method).masks.tolist() == [[True]]


@pytest.mark.parametrize("method", METHODS)
def test_a_function_as_the_objective_and_a_cost_for_each_member(method):
    pool, y = random_pool("probabilities", 5, 30)
    costs = np.array([1.5, 0.25, 3, 0, 2])

    def worst_row(y_true, combined):
        return np.abs(combined[:, 1] - y_true).max()

    front = select(pool, y, method=method, objective=worst_row, cost=costs)
    assert_allclose(front.losses, [worst_row(y, pool.combine(own)) for own in front.weights])
    assert_allclose(front.costs, front.masks @ costs)


@pytest.mark.parametrize("method", sorted(CLASSIFICATION_ONLY | {"caruana"}))
def test_summed_scores_are_refused_by_methods_that_need_votes_or_a_mean(method):
    pool = Pool.from_scores(
        np.ones((3, 4)), link=lambda s: np.hstack([s, s]) / (2 * s), classes=[0, 1]
    )
    with pytest.raises(ValueError, match=f"'{method}'.*2-class scores"):
        select(pool, [0, 1, 0, 1], method=method)


@pytest.mark.parametrize("method", [*METHODS, *VARIANTS])
def test_training_rows_are_scored_out_of_bag_or_refused(method):
    pool, y = random_pool("probabilities", 6)
    unseen = np.random.default_rng(0).random((6, len(y))) < 0.5
    bagged = replace(pool, out_of_bag=unseen)
    if method not in METHODS or method in CLASSIFICATION_ONLY:
        with pytest.raises(ValueError, match="training rows, and the method"):
            select(bagged, y, method=method)
        return
    flattering = np.where(unseen[:, :, None], pool.read(), np.eye(2)[y])
    fronts = [
        select(own, y, method=method) for own in (bagged, replace(bagged, predictions=flattering))
    ]
    assert_array_equal(fronts[0].weights, fronts[1].weights)


@pytest.mark.parametrize("method", [*METHODS, *VARIANTS])
def test_one_class_and_rows_of_no_weight(method):
    front = select(
        Pool.from_votes([["a"] * 3] * 4), ["a"] * 3, method=method, sample_weight=[0, 1, 2]
    )
    assert front.losses.tolist() == [0]
