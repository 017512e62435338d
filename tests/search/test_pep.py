from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skprune import Pool, select
from skprune._base.clock import Clock
from skprune.data.target import Target
from skprune.objectives import Error
from skprune.search import EA, PEP, PORSS, SEP, Problem
from skprune.search._evolution import Breeding, Evolution, draw_mutations, published_iterations
from tests import naive
from tests.pools import SHARED_DATA, fixture_a, fixture_b, fixture_c, needs_data, random_pool


def problem_of(pool, y, seed=0):
    target = Target.of(y, pool.classes, len(y))
    scorer, costs = Error().bind(pool, target), np.ones(pool.n_members)
    return Problem(pool, target, scorer, costs, np.random.default_rng(seed), Clock())


def best(front):
    return front.losses[-1], front.costs[-1]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("paired", [False, True], ids=["pep", "porss"])
def test_caching_and_guessing_ahead_give_the_plain_loop(seed, paired):
    """Few rows make many ties, which is where a skipped or reordered offer would show."""
    n, iterations = 14, 400
    pool, y = random_pool("votes", n, 16, 2 + seed % 2, seed)
    problem = problem_of(pool, y, seed)
    breeding = Breeding("one_point", 1, True, size_limit=8) if paired else Breeding()
    start = np.zeros(n, bool) if paired else np.arange(n) % 2 == 0
    walk_from = None if paired else lambda _, mask: problem.scorer.walk(mask)
    evolution = Evolution(problem, problem.costs, walk_from)
    evolution.offer(start)
    evolution.run(breeding, iterations)

    def loss(mask):
        return problem.scorer.score(mask[None])[0]

    draws, archive = breeding.draw(np.random.default_rng(seed), iterations, n), naive.Archive()
    archive.offer(start, loss(start))
    for turn in range(iterations):
        if not draws.siblings[turn]:
            parents = [
                archive.entries[int(u * len(archive.entries))][2] for u in draws.parents[turn]
            ]
        mother, father = parents[::-1] if draws.siblings[turn] else parents
        child = np.where(paired & (np.arange(n) > draws.seeds[turn] % n), father, mother)
        child[draws.mutations[draws.bounds[turn] : draws.bounds[turn + 1]]] ^= True
        if paired and not 0 < child.sum() < 8:
            continue
        if archive.offer(child, loss(child)) and not paired:
            for _, mask, value in naive.walk(loss, child):
                archive.offer(mask, value)
    assert_array_equal(evolution.proposals().counts, [mask for *_, mask in archive.entries])


def test_each_member_mutates_with_probability_one_in_n():
    turns, members = draw_mutations(np.random.default_rng(0), 100_000, 10)
    assert_allclose(np.bincount(members) / 100_000, 0.1, atol=0.004)
    assert 1 - len(np.unique(turns)) / 100_000 == pytest.approx(0.9**10, abs=0.005)


def test_published_budget():
    assert published_iterations(100) == 46_052
    assert select(*fixture_a(10), method=PEP("published")).details["iterations"] == 231


@pytest.mark.parametrize("method", [PEP(), PEP(1, greedy_start=True), "pep"], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_theorem_1_pep_weakly_dominates_ordering_at_every_size(method, seed):
    pool, y = random_pool("votes", 25, 120, 2 + seed % 2, seed)
    front = select(pool, y, method=method, random_state=seed)
    for point in select(pool, y, method="reduce_error"):
        assert front.pick(point.cost).loss <= point.loss


def test_theorem_2_ordering_misses_the_optimum_in_any_member_order():
    pool, y = fixture_a()
    for order in permutations(range(5)):
        shuffled = Pool.from_votes(pool.read()[list(order)])
        assert best(select(shuffled, y, method="reduce_error")) == (1.5 / 12, 4)


@pytest.mark.parametrize("n_members", [5, 10, 20])
def test_theorem_2_pep_finds_the_optimum(n_members):
    for seed in range(20):
        front = select(*fixture_a(n_members), method=PEP(300), random_state=seed)
        assert front.pick().members.tolist() == [1, 2, 3]
        assert best(front) == (0, 3)


def test_theorem_3_a_single_objective_search_is_lost_on_the_plateau():
    pool, y = fixture_b(40)
    assert best(select(pool, y, method="reduce_error")) == (1 / 8, 1)
    for seed in range(3):
        assert best(select(pool, y, method=PEP(1000), random_state=seed)) == (1 / 8, 1)
        assert select(pool, y, method=SEP(10_000), random_state=seed).losses.tolist() == [3 / 8]
    assert best(select(*fixture_b(6), method=SEP(10_000))) == (1 / 8, 1)


def test_worked_walks():
    order, losses = problem_of(*fixture_a()).scorer.walk(np.arange(5) == 0)
    assert order.tolist() == [1, 2, 3, 0, 4]
    assert_allclose(12 * losses, [3.5, 2, 1.5, 0, 2.5])
    order, losses = problem_of(*fixture_c()).scorer.walk(np.zeros(7, bool))
    assert order.tolist() == [1, 0, 3, 2, 4, 6, 5]
    assert_allclose(12 * losses, [3, 7 / 2, 8 / 3, 3, 3, 19 / 6, 7 / 2])


@pytest.mark.parametrize(
    ("kind", "n_classes"), [("votes", 2), ("votes", 4), ("probabilities", 3), ("values", 0)]
)
@pytest.mark.parametrize("n_members", [1, 2, 5, 9, 12])
def test_pep_finds_the_exact_front_of_small_pools(kind, n_classes, n_members):
    for seed in range(4):
        pool, y = random_pool(kind, n_members, 60, n_classes, seed)
        exact = select(pool, y, method="exhaustive")
        for method in "pep", PEP():
            front = select(pool, y, method=method, random_state=seed)
            assert_array_equal(front.costs, exact.costs)
            assert_allclose(front.losses, exact.losses)


@pytest.mark.parametrize("seed", range(4))
def test_exhaustive_is_brute_force_under_any_costs(seed):
    pool, y = random_pool("votes", 7, 30, 3, seed)
    costs = np.random.default_rng(seed).integers(1, 20, 7)
    expected = naive.exact_front(lambda m: naive.vote_error(pool.read(), y, m.astype(int)), costs)
    for method in "exhaustive", "pep":
        front = select(pool, y, method=method, cost=costs)
        assert_allclose(np.column_stack([front.costs, front.losses]), expected)


def test_the_exact_two_class_front_has_no_even_size():
    for seed in range(10):
        front = select(*random_pool("votes", 10, seed=seed), method="exhaustive")
        assert (front.costs % 2 == 1).all()


@pytest.mark.parametrize("method", [PORSS(5), PORSS(5, "uniform"), PEP(crossover=0.5)], ids=str)
def test_crossover_reaches_the_exact_front(method):
    pool, y = random_pool("values", 9)
    exact = select(pool, y, method="exhaustive")
    assert_allclose(select(pool, y, method=method).losses[:5], exact.losses[:5])


@pytest.mark.parametrize("method", [SEP(3000), EA(3000)], ids=str)
def test_single_objective_searches_reach_the_lowest_loss(method):
    pool, y = random_pool("values", 8)
    lowest = select(pool, y, method="exhaustive").losses[-1]
    assert select(pool, y, method=method).losses.tolist() == [pytest.approx(lowest)]


def test_a_front_in_costs_beats_a_front_in_members_repriced():
    pool, y = random_pool("values", 40, 200)
    costs = np.random.default_rng(0).integers(1, 50, 40)
    priced, blind = select(pool, y, cost=costs), select(pool, y)
    gains = [point.loss - priced.pick(costs[point.mask].sum()).loss for point in blind]
    assert min(gains) >= -1e-12
    assert max(gains) > 0.1


@needs_data
def test_published_pep_on_the_j48_pools():
    errors, sizes = [], []
    for path in sorted((SHARED_DATA / "j48-pools").glob("*.npz")):
        data = dict(np.load(path))
        for split in range(3):
            pool = Pool.from_votes(data["votes_val"][split])
            point = select(
                pool, data["y_val"][split], method=PEP(46_052), random_state=split
            ).pick()
            predicted = Pool.from_votes(data["votes_test"][split]).predict(point.mask)
            errors.append(np.mean(predicted != data["y_test"][split]))
            sizes.append(point.cost)
    assert np.mean(errors) == pytest.approx(0.0952, abs=0.004)
    assert np.mean(sizes) == pytest.approx(10.1, abs=0.7)
