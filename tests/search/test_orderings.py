"""The orderings against a worked example, their definitions in fractions, and real pools."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from math import ceil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.orderings_accuracy import errors_and_sizes, j48_splits
from skprune import Pool, search, select
from skprune.data.target import Target
from skprune.search.ranking import contributions
from skprune.search.votes import Votes
from tests import naive
from tests.pools import SHARED_DATA, fixture_c, needs_data, random_pool


def order_of(method, pool, y, **options):
    return select(pool, y, method=method, **options).details["order"].tolist()


@pytest.mark.parametrize(
    ("method", "order", "kept"),
    [
        ("best_individual", "1", 1),
        ("reduce_error", "1032465", 3),
        ("complementarity", "1063542", 5),
        ("margin_distance", "1506432", 4),
        (search.MarginDistance(divisor="subset"), "1506432", 4),
        ("kappa", "1560342", 3),
        (search.DREP(rho=0.5), "1356024", 5),
        ("uwa", "1034562", 5),
        ("orientation", "1064532", 5),
        (search.Orientation(own_size=True), "1064532", 4),
        ("individual_contribution", "1065342", 4),
    ],
)
def test_the_worked_example(method, order, kept):
    front = select(*fixture_c(), method=method)
    assert "".join(map(str, front.details["order"])) == order
    assert front.pick().members.tolist() == sorted(map(int, order[:kept]))


def test_the_worked_example_of_contributions():
    pool, y = fixture_c()
    votes = Votes(pool, Target.of(y, pool.classes, len(y)))
    assert contributions(votes).tolist() == [3, 4, -9, -2, -2, -1, 0]


class Definitions:
    """Each criterion as it is written down, in fractions: (subset, member) -> lower is better."""

    def __init__(self, votes, y, weights, n_classes):
        self.votes, self.y, self.weights = votes, y, weights.astype(object)
        self.one_hot = np.eye(n_classes, dtype=int)[votes]
        self.right = (votes == y).astype(int)
        self.signs, self.n = 2 * self.right - 1, len(votes)

    def leaders(self, subset):
        counts = self.one_hot[subset].sum(axis=0)
        top = counts == counts.max(axis=1, keepdims=True)
        return top * np.array([Fraction(1, int(t)) for t in top.sum(axis=1)])[:, None]

    def errors(self, subset):
        return 1 - self.leaders(subset)[np.arange(len(self.y)), self.y]

    def cohen(self, a, b):
        shares = self.weights * Fraction(1, self.weights.sum())
        alike, chance = shares @ (a * b).sum(axis=1), (shares @ a) @ (shares @ b)
        return 1 if chance == 1 else (alike - chance) / (1 - chance)

    def reduce_error(self, subset, member):
        return self.weights @ self.errors([*subset, member])

    def complementarity(self, subset, member):
        return -self.weights @ (self.right[member] * self.errors(subset))

    def margin_distance(self, subset, member):
        margins = self.signs[[*subset, member]].sum(axis=0) * Fraction(1, self.n)
        return self.weights @ (margins - Fraction(75, 1000)) ** 2

    def uwa(self, subset, member):
        share = self.right[subset].sum(axis=0) * Fraction(1, len(subset))
        doubt = np.where(self.errors(subset) == 0, 1 - share, share)
        return -self.weights @ (self.signs[member] * doubt)

    def kappa(self, subset, member):
        flags = np.eye(2, dtype=int)
        return self.cohen(flags[self.right[member]], flags[(self.errors(subset) == 0) * 1])

    def kappa_vote(self, subset, member):
        return self.cohen(self.one_hot[member], self.leaders(subset))

    def drep(self, subset, member):
        free, leaders = [j for j in range(self.n) if j not in subset], self.leaders(subset)
        free.sort(key=lambda j: self.weights @ leaders[np.arange(len(self.y)), self.votes[j]])
        shortlisted = member in free[: ceil(Fraction(2, 5) * len(free))]
        return self.reduce_error(subset, member) if shortlisted else np.inf

    def orientation(self, subset, member):
        mean = self.signs.sum(axis=0) * Fraction(1, self.n)
        reference = 1 - mean * (self.weights @ mean) / (self.weights @ mean**2)
        return -self.weights @ (self.signs[member] * reference)

    def pairs(self):
        every = combinations(range(self.n), 2)
        return sorted(every, key=lambda pair: self.cohen(*self.one_hot[list(pair)]))

    def order(self, criterion, opening):
        order = list(opening)
        while free := [j for j in range(self.n) if j not in order]:
            order.append(min(free, key=lambda j: criterion(order, j)))
        return order


@pytest.mark.parametrize(("n_rows", "n_classes"), [(9, 2), (70, 2), (12, 4), (70, 3)])
@pytest.mark.parametrize("weighted", [False, True])
def test_orders_match_the_definitions(n_rows, n_classes, weighted):
    pool, y = random_pool("votes", 6, n_rows, n_classes, seed=n_rows)
    weights = (
        np.random.default_rng(1).integers(4, size=n_rows) if weighted else np.ones(n_rows, int)
    )
    slow = Definitions(pool.read(), y, weights, n_classes)
    best, pairs = slow.order(slow.reduce_error, [])[:1], slow.pairs()
    for method, expected in [
        ("reduce_error", slow.order(slow.reduce_error, best)),
        ("complementarity", slow.order(slow.complementarity, best)),
        ("margin_distance", slow.order(slow.margin_distance, best)),
        ("uwa", slow.order(slow.uwa, best)),
        ("kappa", slow.order(slow.kappa, best)),
        (search.Kappa(form="vote"), slow.order(slow.kappa_vote, pairs[0])),
        (search.Kappa(form="pairs"), list(dict.fromkeys(np.ravel(pairs)))),
        (search.DREP(rho=0.4), slow.order(slow.drep, best)),
        ("orientation", slow.order(slow.orientation, [])),
    ]:
        assert order_of(method, pool, y, sample_weight=weights) == expected, method


ORDERINGS = [
    search.BestIndividual(None),
    search.ReduceError(),
    search.Kappa(),
    search.Complementarity(),
    search.MarginDistance(),
    search.DREP(rho=0.3),
    search.UWA(),
    search.Orientation(),
    search.IndividualContribution(),
]


@pytest.mark.parametrize("method", ORDERINGS, ids=lambda method: method.name)
def test_max_members_cuts_the_same_order_short(method):
    pool, y = random_pool("probabilities", 12, 90, 3)
    whole = order_of(method, pool, y)
    assert sorted(whole) == list(range(12))
    assert order_of(replace(method, max_members=4), pool, y) == whole[:4]
    assert order_of(replace(method, max_members=99), pool, y) == whole
    with pytest.raises(ValueError, match="max_members"):
        replace(method, max_members=0)


def test_the_vote_that_criteria_see_follows_the_members_say():
    pool, y = random_pool("votes", 6, 80, 3, member_weights=[1, 2, 3, 1, 2, 5])

    def checked(growth):
        shares = pool.combine(np.isin(np.arange(6), growth.members))
        top = np.isclose(shares, shares.max(axis=1, keepdims=True))
        assert_allclose(growth.row_errors, 1 - top[np.arange(80), y] / top.sum(axis=1))
        return growth.free

    assert len(order_of(search.Greedy(checked), pool, y)) == 6


@pytest.mark.parametrize("kind", ["votes", "probabilities", "values"])
def test_the_shared_loop_with_the_loss_as_criterion_is_reduce_error(kind):
    pool, y = random_pool(kind, 12)
    own = search.Greedy(lambda growth: growth.losses_with(growth.free))
    assert order_of(own, pool, y) == order_of("reduce_error", pool, y)


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        (lambda growth: np.zeros(8), r"shape \(8,\).*7 members"),
        (lambda growth: growth.free * np.nan, "NaN"),
        (lambda growth: growth.row_errors, "vote for a class.*regression"),
    ],
)
def test_a_faulty_criterion_is_named(criterion, message):
    with pytest.raises(ValueError, match=message):
        select(*random_pool("values"), method=search.Greedy(criterion))


def test_drep_takes_the_best_rho_and_then_the_smallest():
    pool, y = random_pool("votes", 20, 90)
    front = select(pool, y, method="drep")
    singly = {rho: select(pool, y, method=search.DREP(rho=rho)).pick() for rho in search.DREP.rho}
    rho = min(singly, key=lambda rho: (singly[rho].loss, singly[rho].cost))
    assert front.details["rho"] == front.pick().details["rho"] == rho
    assert front.pick().members.tolist() == singly[rho].members.tolist()


@pytest.mark.parametrize("rho", [0, 1.5, (), "half", None])
def test_a_bad_rho_is_refused(rho):
    with pytest.raises(ValueError, match="rho"):
        search.DREP(rho=rho)


def test_orientation_falls_back_on_error_when_all_rows_are_alike():
    pool = Pool.from_votes([[1, 1, 0], [0, 0, 1], [0, 0, 0]])
    assert order_of("orientation", pool, [0, 0, 0]) == [2, 1, 0]
    assert select(pool, [0, 0, 0], method=search.Orientation(own_size=True)).sizes.tolist() == [1]


@pytest.mark.parametrize("n_initial", [1, 3])
def test_caruana_matches_its_definition(n_initial):
    pool, y = random_pool("values", 6)

    def loss(members):
        return np.mean((pool.read()[members].mean(axis=0) - y) ** 2)

    order = sorted(range(6), key=lambda member: loss([member]))[:n_initial]
    while len(order) < 25:
        order.append(min(range(6), key=lambda member: loss([*order, member])))
    front = select(pool, y, method=search.Caruana(steps=25, n_initial=n_initial))
    assert front.details["order"].tolist() == order
    assert front.pick().loss == pytest.approx(min(loss(order[: k + 1]) for k in range(25)))
    assert front.weights.max() > 1


def test_caruana_keeps_to_its_limits():
    pool, y = random_pool("votes", 6)
    front = select(pool, y, method=search.Caruana(max_members=2, steps=600, n_initial=4))
    assert sorted(np.bincount(front.details["order"]))[-3:] == [0, 255, 255]
    point = front.pick()
    assert point.loss == naive.vote_error(pool.read(), y, point.weights.astype(int))


@needs_data
def test_errors_on_real_c45_pools():
    splits = list(j48_splits(SHARED_DATA))
    for method, expected in [
        ("best_individual", 0.1209),
        ("reduce_error", 0.0975),
        ("complementarity", 0.0958),
        ("margin_distance", 0.0976),
        (search.MarginDistance(divisor="subset"), 0.1072),
        ("kappa", 0.0987),
        (search.Kappa(form="pairs"), 0.1025),
        (search.Kappa(form="vote"), 0.1028),
        ("drep", 0.0990),
    ]:
        errors, _ = errors_and_sizes(method, splits)
        assert errors.mean() == pytest.approx(expected, abs=0.004), method
