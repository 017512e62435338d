"""The objectives beyond error and squared error, on the inputs that strain their shortcuts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier

from skprune import Pool, prune, select
from skprune.data.target import Target
from skprune.objectives import OBJECTIVES, BalancedError, Brier, Lift, RocAuc, lift_at
from skprune.objectives._pairs import PairScorer
from skprune.objectives.base import PlainScorer
from tests.pools import random_pool

COMPARING = ["balanced_error", "balanced_brier", "roc_auc", "lift"]
SPREADS = {
    "smooth": lambda rng, shape: rng.random(shape),
    "float32": lambda rng, shape: rng.random(shape, np.float32),
    "crowded": lambda rng, shape: rng.random(shape) * 1e-9,
    "tiny": lambda rng, shape: 10 ** -rng.uniform(0, 30, shape),
    "certain": lambda rng, shape: rng.integers(2, size=shape),
    "constant": lambda rng, shape: np.zeros(shape),
}


@pytest.mark.parametrize("positives", [0.1, 0.8])
@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("name", ["log_loss", "roc_auc", "lift"])
def test_flips_match_the_definition(name, spread, positives):
    rng = np.random.default_rng(0)
    pool = Pool.from_probabilities(SPREADS[spread](rng, (10, 333)))
    target = Target.of(rng.random(333) < positives, pool.classes, 333)
    objective, counts = OBJECTIVES[name](), np.arange(10) < 3
    tuned, plain = objective.bind(pool, target), PlainScorer(objective, pool, target)
    assert_allclose(tuned.score(counts[None]), plain.score(counts[None]), rtol=1e-10)
    # Taking a large share out of a sum leaves the tiny ones to rounding.
    members = np.arange(3 if spread == "tiny" else 0, 10)
    flips = members, np.where(counts[members], -1, 1)
    assert_allclose(tuned.cursor(counts).peek(*flips), plain.cursor(counts).peek(*flips), rtol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("spread", SPREADS)
def test_auc_lies_within_its_bounds(spread, weighted):
    rng = np.random.default_rng(0)
    say, weights = (rng.random(10) + 0.1, rng.random(333)) if weighted else (None, None)
    pool = Pool.from_probabilities(SPREADS[spread](rng, (10, 333)), member_weights=say)
    scorer = PairScorer(pool, Target.of(rng.random(333) < 0.3, pool.classes, 333, weights), 1)
    counts = np.arange(10) < 3
    flips = *scorer.add_up(counts), np.arange(10), np.where(counts, -1, 1) * scorer.say
    (floor, ceiling), exact = scorer.bounds(*flips), scorer.flips(*flips)
    assert (floor <= exact + 1e-12).all()
    assert (exact <= ceiling + 1e-12).all()
    if spread == "smooth":
        assert (ceiling - floor < 0.05).all()
    if spread in ("certain", "constant") and not weighted:
        assert_allclose(floor, ceiling)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(6))
def test_screening_leaves_an_auc_walk_as_it_was(n_classes, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=600)
    truth = rng.dirichlet(np.ones(n_classes), (20, 600)) + np.eye(n_classes)[y] * seed
    shares = rng.multinomial(1 + 3 * seed, truth / (1 + seed)) / (1 + 3 * seed)
    say, weights = (rng.random(20) + 0.1, rng.random(600)) if seed % 3 == 0 else (None, None)
    pool = Pool.from_probabilities(shares, member_weights=say)
    target = Target.of(y, pool.classes, 600, weights)
    start, bias = rng.random(20) < 0.3, rng.normal(0, 1e-3, 20) * (seed % 2)
    screened = RocAuc().bind(pool, target).walk(start, bias=bias)
    monkeypatch.setattr("skprune.objectives.roc_auc._LEAST_ROWS_SCREENED", np.inf)
    assert_allclose(screened, RocAuc().bind(pool, target).walk(start, bias=bias), rtol=1e-12)


@pytest.mark.parametrize("share", [0.001, 0.07, 0.5, 1])
@pytest.mark.parametrize("weighted", [False, True])
def test_lift_at_any_share(share, weighted):
    pool, y = random_pool("probabilities", 6, 100)
    weights = np.arange(100) % 3 * 0.1 if weighted else None
    front = select(pool, y, method="reduce_error", objective=Lift(share), sample_weight=weights)
    lifts = [lift_at(y == 1, pool.combine(own)[:, 1], share, weights) for own in front.weights]
    assert_allclose(-front.losses, lifts)


@pytest.mark.parametrize("seed", range(20))
def test_lift_takes_whole_levels_from_the_top_and_part_of_the_last(seed):
    rng = np.random.default_rng(seed)
    positive, scores = rng.random(200) < 0.3, rng.integers(1 + 10 * seed, size=200)
    weights, share = rng.integers(seed % 2, 4, size=200), rng.uniform(0.01, 1)
    left, found = share * weights.sum(), 0.0
    for level in np.unique(scores[weights > 0])[::-1]:
        own = scores == level
        taken = min(left, weights[own].sum())
        left, found = left - taken, found + taken * np.average(positive[own], weights=weights[own])
    expected = found / share / weights[positive].sum()
    assert lift_at(positive, scores, share, weights) == pytest.approx(expected)


def test_lift_by_hand():
    positive, scores = np.arange(100) < 7, -np.arange(100)
    assert lift_at(positive, scores, 0.07) == pytest.approx(100 / 7)
    assert lift_at(positive, scores, 0.071) == pytest.approx(100 / 8)
    assert lift_at(positive, np.zeros(100), 0.05) == pytest.approx(1)
    assert lift_at([1, 0, 1], [3, 2, 1], 0.5, [1, 4, 3]) == pytest.approx((1 / 4) / (4 / 8))
    assert np.isnan(lift_at([0, 0], [1, 2], 0.5))


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 0], [1, 2], 0),
        ([1, 0], [1, 2], 5),
        ([1], [1, 2], 1),
        (["a", "b"], [1, 2], 1),
        ([1, 0], [1, np.nan], 1),
    ],
)
def test_lift_refuses_bad_input(arguments):
    with pytest.raises(ValueError, match=r"share|is_positive"):
        lift_at(*arguments)


def test_lift_finds_the_class_that_is_named():
    votes = [["churn", "stay", "stay", "stay"], ["churn", "churn", "churn", "stay"]]
    pool, y = Pool.from_votes(votes), ["churn", "churn", "stay", "stay"]
    for positive, member in ("churn", 0), ("stay", 1), (None, 1):
        point = select(pool, y, method="best_individual", objective=Lift(0.25, positive)).pick()
        assert (point.members.tolist(), point.loss) == ([member], -2)
    with pytest.raises(ValueError, match="'leave', but must be one of 'churn', 'stay'"):
        select(pool, y, objective=Lift(positive="leave"))


@pytest.mark.parametrize("name", COMPARING)
def test_one_class_is_refused_as_a_target_and_undefined_as_a_fold(name):
    pool, y = random_pool("probabilities")
    for labels, weights in (np.ones_like(y), None), (y, y):
        with pytest.raises(ValueError, match=f"'{name}' compares classes"):
            select(pool, labels, objective=name, sample_weight=weights)
        target = Target.of(labels, pool.classes, len(y), weights)
        assert np.isnan(OBJECTIVES[name]().loss(target, pool.combine(np.ones(8))))


@pytest.mark.parametrize("name", COMPARING)
@pytest.mark.parametrize("n_positives", [1, 3])
def test_prune_copes_with_folds_that_lack_a_class(name, n_positives):
    X = np.random.default_rng(0).normal(size=(140, 3))
    forest = RandomForestClassifier(6, random_state=0).fit(X[:100], X[:100, 0] > 0)
    y = X[100:, 0] >= np.sort(X[100:, 0])[-n_positives]
    result = prune(forest, X[100:], y, objective=name, method="reduce_error", max_members=3)
    assert 1 <= len(result.members) <= 3


def test_balanced_error_is_one_minus_balanced_accuracy():
    rng = np.random.default_rng(0)
    shares, y, weights = (
        rng.random((90, 4)),
        rng.choice(4, 90, p=[0.7, 0.1, 0.1, 0.1]),
        rng.random(90),
    )
    accuracy = metrics.balanced_accuracy_score(y, shares.argmax(axis=1), sample_weight=weights)
    assert BalancedError().loss(Target(y, np.arange(4), weights), shares) == pytest.approx(
        1 - accuracy
    )


def test_balanced_brier_is_the_same_with_folds_and_in_blocks(monkeypatch):
    pool, y = random_pool("probabilities", n_rows=200)
    y[:150] = 0
    target, objective = Target.of(y, pool.classes, 200), Brier(balanced=True)
    front = select(pool, y, method="reduce_error", objective=objective)
    monkeypatch.setattr("skprune.data.pool.BLOCK_CELLS", 1)
    whole = objective.bind_folds(pool, target, np.split(np.arange(200), 4))(None)
    assert_allclose(whole.score(front.masks), front.losses)
    assert_allclose(objective.evaluate(pool, target, front.points), front.losses)


def test_auc_skips_a_class_that_has_no_rows():
    pool, y = random_pool("votes", n_classes=4)
    y[y == 2] = 0
    point = select(pool, y, method="reduce_error", objective="roc_auc").pick()
    shares = pool.combine(point.weights)
    areas = [metrics.roc_auc_score(y == label, shares[:, label]) for label in (0, 1, 3)]
    assert point.loss == pytest.approx(1 - np.mean(areas))
