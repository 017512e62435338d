"""Every built-in objective's tuned scorer against its plain definition."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import brier_score_loss, mean_squared_error

from skprune import Pool, select
from skprune.data.target import Target
from skprune.objectives import MSE, OBJECTIVES, Brier, Error
from skprune.objectives.base import PlainScorer
from skprune.search.base import along
from tests import naive
from tests.pools import random_pool

SHAPES = [("votes", 2), ("votes", 5), ("probabilities", 2), ("probabilities", 4), ("values", 0)]
WEIGHTS = {
    "equal": lambda rng, n: None,
    "few": lambda rng, n: rng.choice([0, 0.1, 1, 7], n),
    "many": lambda rng, n: rng.random(n),
}
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def supported():
    for name, make in OBJECTIVES.items():
        if name in ("pinball", "ndcg"):  # they have no scorers of their own
            continue
        for kind, n_classes in SHAPES:
            pool, y = random_pool(kind, n_classes=n_classes)
            try:
                make().check(pool, Target.of(y, pool.classes, len(y)))
            except ValueError:
                continue
            yield name, kind, n_classes


@pytest.mark.parametrize("unequal_members", [False, True])
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(("name", "kind", "n_classes"), list(supported()))
def test_scores_flips_and_walks_match_the_definition(
    name, kind, n_classes, weights, unequal_members
):
    rng = np.random.default_rng(0)
    say = rng.integers(1, 4, 9) if unequal_members else None
    pool, y = random_pool(kind, 9, 150, n_classes, member_weights=say)
    target = Target.of(y, pool.classes, len(y), WEIGHTS[weights](rng, len(y)))
    objective = OBJECTIVES[name]()
    tuned, plain = objective.bind(pool, target), PlainScorer(objective, pool, target)

    counts = np.vstack([rng.integers(3, size=(6, 9)), np.eye(9)[:2], np.zeros(9)]).astype(np.uint8)
    mutants = counts[0] ^ np.eye(9, dtype=np.uint8)
    for batch in counts, mutants:
        assert_allclose(tuned.score(batch), plain.score(batch), rtol=1e-7)

    cursor, twin = tuned.cursor(counts[-1]), plain.cursor(counts[-1])
    for member, step in [(3, 1), (3, 1), (5, 1), (0, 1), (3, -1), (8, 1), (5, -1), (3, -1)]:
        members = np.concatenate([np.arange(9), np.flatnonzero(twin.counts)])
        steps = np.where(np.arange(len(members)) < 9, 1, -1)
        assert_allclose(cursor.peek(members, steps), twin.peek(members, steps), rtol=1e-7)
        cursor.move(member, step)
        twin.move(member, step)

    start, bias = counts[0] > 0, rng.random(9) * 1e-3
    bias[4] = np.inf
    order, losses = tuned.walk(start, bias=bias)
    assert_array_equal(order, plain.walk(start, bias=bias)[0])
    assert_allclose(losses, plain.walk(start, bias=bias)[1], rtol=1e-7)
    assert 4 not in order


@quick
@given(
    st.sampled_from([("error", 2), ("error", 3), ("lift", 2), ("mae", 0)]),
    st.integers(2, 24),
    st.integers(4, 400),
    st.sampled_from(list(WEIGHTS)),
    st.booleans(),
    st.integers(0, 10**6),
)
def test_walks_that_skip_rows_or_members_take_a_best_flip(
    task, n_members, n_rows, weights, coarse, seed
):
    (name, n_classes), rng = task, np.random.default_rng(seed)
    say = rng.choice([1, 2, 8], n_members) if seed % 2 else None
    if n_classes:  # eighths add up exactly, and tie often
        shares = rng.dirichlet(np.ones(n_classes), (n_members, n_rows))
        shares = rng.multinomial(8, shares) / 8 if coarse else shares
        pool, y = Pool.from_probabilities(shares, member_weights=say), np.arange(n_rows) % n_classes
    else:  # near twins, whose losses differ by less than 16 bits can tell
        values = rng.standard_cauchy(n_rows) + rng.normal(0, 1e-5**coarse, (n_members, n_rows))
        pool, y = Pool.from_values(values, member_weights=say), rng.normal(size=n_rows)
    mass = WEIGHTS[weights](rng, n_rows)
    target = Target.of(y, pool.classes, n_rows, None if mass is None else mass + 0.125)
    objective, mask = OBJECTIVES[name](), rng.random(n_members) < 0.3
    plain, bias = PlainScorer(objective, pool, target), rng.random(n_members) * 1e-7
    for member, loss in zip(*objective.bind(pool, target).walk(mask, bias=bias), strict=True):
        tried = plain.score(mask ^ np.eye(n_members, dtype=bool))
        assert loss == pytest.approx(tried[member], 1e-9, 1e-9)
        assert loss + bias[member] == pytest.approx((tried + bias).min(), 1e-9, 1e-9)
        mask[member], bias[member] = not mask[member], np.inf


@quick
@given(
    st.integers(1, 9), st.integers(1, 140), st.integers(2, 5), st.booleans(), st.integers(0, 10**6)
)
def test_vote_walks_are_exact(n_members, n_rows, n_classes, weighted, seed):
    pool, y = random_pool("votes", n_members, n_rows, n_classes, seed)
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 4, n_rows).astype(float) if weighted else None
    scorer = Error().bind(pool, Target.of(y, pool.classes, n_rows, weights))
    start = rng.random(n_members) < 0.4

    def loss(mask):
        return naive.vote_error(pool.read(), y, mask.astype(int), weights)

    members, masks, expected = zip(*naive.walk(loss, start), strict=True)
    order, losses = scorer.walk(start)
    assert order.tolist() == list(members)
    assert losses.tolist() == list(expected) == scorer.score(np.array(masks)).tolist()


@quick
@given(st.sampled_from([2, 4, 6]), st.integers(0, 10**6))
def test_an_even_two_class_vote_is_the_mean_of_its_odd_parts(size, seed):
    pool, y = random_pool("votes", size, seed=seed)
    scorer = Error().bind(pool, Target.of(y, pool.classes, len(y)))
    assert scorer.score(np.ones((1, size)))[0] == pytest.approx(
        scorer.score(1 - np.eye(size)).mean()
    )


@pytest.mark.parametrize(("kind", "n_classes"), SHAPES)
def test_squared_losses_agree_with_scikit_learn(kind, n_classes):
    pool, y = random_pool(kind, n_classes=n_classes)
    weights, mask = np.random.default_rng(0).random(len(y)), np.arange(8) % 3 > 0
    objective, metric = (
        (MSE(), mean_squared_error) if kind == "values" else (Brier(), brier_score_loss)
    )
    scorer = objective.bind(pool, Target.of(y, pool.classes, len(y), weights))
    expected = metric(y, pool.combine(mask), sample_weight=weights)
    assert scorer.score(mask[None])[0] == pytest.approx(expected)


@pytest.mark.parametrize(("name", "kind", "n_classes"), list(supported()))
def test_reading_in_blocks_changes_nothing(name, kind, n_classes, monkeypatch):
    pool, y = random_pool(kind, 6, 300, n_classes)
    target = Target.of(y, pool.classes, len(y), np.arange(300) % 3)
    masks = np.random.default_rng(0).random((10, 6)) < 0.6
    expected = OBJECTIVES[name]().bind(pool, target).score(masks)
    monkeypatch.setattr("skprune.data.pool.BLOCK_CELLS", 1)
    lazy = pool.take(np.arange(300))
    assert_allclose(OBJECTIVES[name]().bind(lazy, target).score(masks), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("right", [True, False])
def test_members_that_always_agree(n_classes, right):
    y = np.arange(6) % n_classes
    pool = Pool.from_votes([y if right else (y + 1) % n_classes] * 3)
    scorer = Error().bind(pool, Target.of(y, pool.classes, 6))
    assert scorer.walk(np.zeros(3, bool))[1].tolist() == [1 - right] * 3


@pytest.mark.parametrize(("kind", "n_classes"), SHAPES)
def test_out_of_bag_products_use_the_rows_that_both_members_missed(kind, n_classes):
    pool, y = random_pool(kind, 3, 80, n_classes)
    unseen = np.random.default_rng(1).random((3, 80)) < 0.5
    alone = np.array([pool.combine(one) for one in np.eye(3)])
    residuals = np.atleast_3d(alone - (y if kind == "values" else np.eye(n_classes)[y]))
    products = [
        (residuals[a] * residuals[b]).sum(axis=1)[unseen[a] & unseen[b]].mean()
        for a in range(3)
        for b in range(3)
    ]
    bagged = Pool(pool.predictions, kind, pool.classes, out_of_bag=unseen)
    scorer = (MSE() if kind == "values" else Brier()).bind(bagged, Target.of(y, pool.classes, 80))
    expected = np.mean(products) / (2 if n_classes == 2 else 1)
    assert scorer.score(np.ones((1, 3)))[0] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["mse", "mae", "error", "log_loss", "brier"])
@pytest.mark.parametrize("giants", [[1e9], [1e18, 1e18], [1e4, 1e8, 1e12, 1e16]])
def test_giant_members_leave_no_trace_in_a_walk(name, giants):
    scale = np.append(giants, np.ones(12 - len(giants)))
    if name in ("mse", "mae"):
        pool, y = random_pool("values", 12, 100, 0)
        pool = Pool.from_values(pool.read() * scale[:, None])
    else:
        pool, y = random_pool("probabilities", 12, 100, 3, member_weights=scale)
    objective, target = OBJECTIVES[name](), Target.of(y, pool.classes, len(y))
    tuned, plain = objective.bind(pool, target), PlainScorer(objective, pool, target)
    for start in np.arange(12) < 8, np.arange(12) > 8:
        order, losses = tuned.walk(start)
        assert_allclose(losses, plain.score(along(start, order)), rtol=1e-7)
        members, steps = np.arange(12), 1 - 2 * start
        expected = plain.cursor(start).peek(members, steps)
        assert_allclose(tuned.cursor(start).peek(members, steps), expected, rtol=1e-7)


@pytest.mark.parametrize("objective", ["mse", "mae"])
def test_a_diverged_member_does_not_spoil_the_default_front(objective):
    pool, y = random_pool("values", 40, 300, 0)
    pool = Pool.from_values(pool.read() * np.append([1e18, 1e9], np.ones(38))[:, None])
    front = select(pool, y, objective=objective)
    for point in select(pool, y, objective=objective, method="reduce_error"):
        assert front.pick(point.cost).loss <= point.loss + 1e-12
