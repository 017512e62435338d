"""The kernels that fit a student, each against a slow and obvious way to the same answer."""

from itertools import product

import numpy as np
import pytest

from skprune.losses.smooth import LOGISTIC, MULTINOMIAL, POISSON, SQUARED, Loss
from skprune.trees.student.backfit import Constraints
from skprune.trees.student.bins import Bins
from skprune.trees.student.cutting import cut
from skprune.trees.student.lanes import padded
from skprune.trees.student.model import Lesson, Student
from skprune.trees.student.moves import move
from skprune.trees.student.refit import Steps
from skprune.trees.student.search import Search
from skprune.trees.student.slopes import fill_slopes, sample
from skprune.trees.student.thinning import by_output, thinned

LOSSES = Loss(SQUARED), Loss(SQUARED, 2), Loss(POISSON), Loss(LOGISTIC), Loss(MULTINOMIAL, 10)
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda own: f"{own.kind}x{own.n_outputs}")
ALL = np.ones(3, bool)


def lesson_for(loss, seed=0):
    """Two numeric columns, one with gaps, and one of five categories."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(0, 12, (400, 2)), rng.integers(0, 5, 400)]).astype(float)
    signs = np.column_stack([X[:, 0] > 4, X[:, 1] / 6, X[:, 2] % 2, X[:, 0] * X[:, 1] > 30])
    X[rng.random(400) < 0.1, 1] = np.nan
    scores = np.zeros((400, padded(loss.n_outputs)), np.float32)
    scores[:, : loss.n_outputs] = signs @ rng.normal(size=(4, loss.n_outputs))
    bins = Bins.of(X, np.arange(3), np.array([0, 0, 5]), 32)
    weights = rng.uniform(0.5, 2, 400).astype(np.float32)
    return Lesson(bins, bins.transform(X), loss, loss.mean(scores), weights, 1.0), X


def search(lesson, most_trees=5):
    rng = np.random.default_rng(0)
    return Search(lesson, Constraints(), most_trees, ALL[None], np.ones(1), rng)


def fitted(lesson, n_nodes=31, most_trees=5):
    own = search(lesson, most_trees)
    return own.cycle(own.cycle(own.start(), n_nodes), n_nodes)


def walk(trees, row):
    total = trees.offset.copy()
    for node in trees.bounds[:-1]:
        while trees.left[node] >= 0:
            cell, members = row[trees.feature[node]], trees.category_set[node]
            left = trees.missing_left[node] if np.isnan(cell) else cell <= trees.threshold[node]
            left = trees.category_sets[members, int(cell)] if members >= 0 else left
            node = trees.left[node] if left else trees.right[node]
        total += trees.value[node]
    return total


@every_loss
def test_binned_rows_go_where_raw_rows_do(loss):
    lesson, X = lesson_for(loss)
    student = fitted(lesson)
    trees = student.as_trees(lesson)
    for routed in False, True:
        scores = student.scores(lesson.columns, routed)[:, : loss.n_outputs]
        np.testing.assert_allclose(scores, [walk(trees, row) for row in X], atol=1e-4)


@every_loss
def test_slopes_are_the_losss_derivatives(loss):
    lesson, _ = lesson_for(loss)
    scores = np.random.default_rng(1).normal(size=lesson.truth.shape)
    scores[:, loss.n_outputs :] = 0
    width = scores.shape[1]
    slopes, sizes = np.empty((400, 2 * width), np.float32), np.empty(400, np.float32)
    state = loss.state(scores.astype(np.float32))
    fill_slopes(loss.kind, state, lesson.truth, lesson.weights, slopes, sizes)
    step = np.eye(width)[0] / 100
    low, mid, high = (
        lesson.weights * loss.value(scores + k * step, lesson.truth) for k in (-1, 0, 1)
    )
    np.testing.assert_allclose(slopes[:, 0], (high - low) * 50, rtol=1e-2, atol=1e-3)
    np.testing.assert_allclose(slopes[:, width], (high - 2 * mid + low) * 1e4, rtol=1e-2, atol=1e-3)


def test_a_sample_gives_unbiased_sums():
    sizes = np.random.default_rng(0).exponential(size=3000).astype(np.float32)
    picked, scales, sums = np.empty(3001, np.uint32), np.empty(3001, np.float32), []
    for phase in np.linspace(0.01, 0.99, 50):
        n = sample(sizes, 300, phase, picked, scales)
        assert 280 <= n <= 320
        sums.append(np.sqrt(sizes[picked[:n]]) @ scales[:n])
    assert np.mean(sums) == pytest.approx(np.sqrt(sizes).sum(), rel=0.01)


def test_refitting_reaches_least_squares():
    lesson, _ = lesson_for(Loss(SQUARED))
    student = fitted(lesson)
    student = student.with_values(0 * student.offset, 0 * student.value)
    lesson = Lesson(*list(vars(lesson).values())[:5], 1e-4)
    for _ in range(20):
        steps = Steps(student, lesson)
        steps.refit()
        student = steps.student
    root = np.sqrt(lesson.weights)[:, None]
    design = np.hstack([np.eye(len(tree.nodes))[tree.leaves] for tree in student.trees])
    best = design @ np.linalg.lstsq(design * root, lesson.truth * root)[0]
    np.testing.assert_allclose(student.scores(lesson.columns), best, atol=2e-2)


@every_loss
@pytest.mark.parametrize("seed", range(3))
def test_a_move_finds_the_best_test_of_all(loss, seed):
    lesson, _ = lesson_for(loss, seed)
    student = Student.stump(lesson)
    student = Student(Student.constant(lesson).offset, student.trees)
    low, high = (
        lesson.weights * loss.value(np.tile(student.offset + own, (400, 1)), lesson.truth)
        for own in student.value[1:]
    )
    tests = [np.isin(lesson.columns[2], np.flatnonzero(own)) for own in product([0, 1], repeat=6)]
    for cells, last, gaps in product(lesson.columns[:2], range(1, 13), (False, True)):
        tests.append(np.where(cells == 0, gaps, cells <= last))
    best = min(np.where(own, low, high).sum() for own in tests) / lesson.weights.sum()
    moved = move(student, lesson, ALL, np.random.default_rng(0))
    assert moved.loss(lesson) == pytest.approx(best, abs=1e-4)


def test_growth_finds_the_best_split_of_all():
    lesson, _ = lesson_for(Loss(SQUARED))
    truth, weights = lesson.truth[:, 0], lesson.weights

    def squares(left):
        sides = [own for own in (left, ~left) if own.any()]
        means = [np.average(truth[own], weights=weights[own]) for own in sides]
        return sum(weights[s] @ (truth[s] - m) ** 2 for s, m in zip(sides, means, strict=True))

    tests = [np.isin(lesson.columns[2], np.flatnonzero(own)) for own in product([0, 1], repeat=6)]
    tests += [cells <= last for cells in lesson.columns[:2] for last in range(1, 12)]
    (tree,) = fitted(lesson, 3, 1).trees
    assert squares(tree.leaves == 1) <= min(map(squares, tests)) * 1.001


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_keeps_the_most_worth_for_its_size(seed):
    lesson, _ = lesson_for(Loss(SQUARED), seed)
    student = fitted(lesson, 21, 1)
    left = student.left
    worth = np.random.default_rng(seed).random(len(left)) * (left >= 0)
    # A node's value names it, so that the cut shows which it kept.
    student = student.with_values(student.offset, np.arange(len(left), dtype=np.float32)[:, None])

    def subtrees(node):
        yield ()
        if left[node] >= 0:
            for low, high in product(subtrees(left[node]), subtrees(left[node] + 1)):
                yield (node, *low, *high)

    small = cut(student, worth, 11, 1)
    kept = small.value[small.left >= 0, 0].astype(int)
    best = max(worth[list(own)].sum() for own in subtrees(0) if len(own) == len(kept))
    assert small.n_nodes <= 11
    assert worth[kept].sum() == pytest.approx(best, rel=2e-3)


@every_loss
def test_more_nodes_fit_better(loss):
    lesson, _ = lesson_for(loss)
    losses = [fitted(lesson, n_nodes).loss(lesson) for n_nodes in (3, 15, 90)]
    assert losses == sorted(losses, reverse=True)


def test_each_class_keeps_few_splits_and_is_written_as_fitted():
    lesson, X = lesson_for(LOSSES[-1])
    student = fitted(lesson, 90)
    thin = thinned(student, lesson)
    trees = by_output(thin.as_trees(lesson))
    assert trees.n_nodes < 0.4 * 10 * student.n_nodes
    assert thin.loss(lesson) < fitted(lesson, trees.n_nodes // 10).loss(lesson)
    np.testing.assert_allclose(
        trees.raw(trees.apply(X)), thin.scores(lesson.columns)[:, :10], atol=1e-4
    )
