"""What the verbs learn from plain outputs: safeguards, class weights, agreement, comparisons."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import metrics

from skprune.data.agreement import check_labels, label_trust
from skprune.data.class_weights import implied_class_weights
from skprune.data.target import Target
from skprune.objectives import NDCG, as_objective
from skprune.objectives.baseline import Baseline
from skprune.sizing.safeguards import Safeguards, strain


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def both(scores):
    return np.column_stack([expit(-scores), expit(scores)])


def drawn(rng, probabilities):
    return (rng.random(len(probabilities))[:, None] > probabilities.cumsum(axis=1)).sum(axis=1)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_safeguards_are_scikit_learns_figures(rng, n_classes):
    old, new = softmax(rng.integers(3, size=(2, 300, n_classes)), axis=2)
    y, weights = drawn(rng, old), rng.random(300)
    found = Safeguards(old, y, weights).check(new)
    scores = new[:, 1] if n_classes == 2 else new
    area = metrics.roc_auc_score(y, scores, sample_weight=weights, multi_class="ovr")
    recalls = metrics.recall_score(y, new.argmax(axis=1), sample_weight=weights, average=None)
    assert_allclose([own.after for own in found[: 1 + n_classes]], [area, *recalls])
    assert strain(Safeguards(old, y, weights).check(old)) == 0


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    ("change", "lost"),
    [
        (lambda scores: scores + 0.01, set()),
        (lambda scores: scores.clip(-1.5), {"ranking"}),
        (lambda scores: scores * 2, {"threshold"}),
        (lambda scores: scores - 1, {"recall", "threshold"}),
    ],
)
def test_each_safeguard_sees_its_own_harm(rng, labelled, change, lost):
    scores = rng.normal(-3, 1.5, 20_000)
    guards = Safeguards(both(scores), drawn(rng, both(scores)) if labelled else None)
    assert {own.kind for own in guards.check(both(change(scores))) if not own.kept} == lost


def test_sign_is_kept_only_where_it_is_never_negative():
    values = np.arange(5.0)
    assert strain(Safeguards(values).check(values - 0.1)) == np.inf
    assert strain(Safeguards(values).check(values + 0.1)) == 0
    assert Safeguards(values, values - 1).check(values - 1) == []


@pytest.mark.parametrize("tilt", [[1, 1], [1, 6], [1, 1, 1], [1, 6, 12], [1, 5, 1]], ids=str)
def test_class_weights_are_read_from_probabilities(rng, tilt):
    true = rng.dirichlet([6, 1, 0.5][: len(tilt)], 20_000)
    tilted, stated = true * tilt / (true @ tilt)[:, None], np.array(tilt, float)
    found = implied_class_weights(tilted, drawn(rng, true), None, stated if 5 in tilt else None)
    assert_allclose(np.ones(len(tilt)) if found is None else found / found[0], tilt, rtol=0.1)


def test_a_hard_class_is_not_taken_for_a_weight(rng):
    y = np.arange(6000) % 6
    scores = 3 * np.eye(6)[y] + rng.normal(size=(6000, 6))
    scores[:, 3] += 2 * (y > 3)
    assert implied_class_weights(softmax(scores, axis=1), y) is None


def test_labels_that_do_not_belong_are_refused_with_the_cause(rng):
    output, values = softmax(rng.normal(0, 3, (1000, 3)), axis=1), rng.normal(9, 1, 1000)
    y, noisy = drawn(rng, output), values + rng.normal(0, 0.3, 1000)
    for given, labels, cause in (
        (output, rng.permutation(y), "line up"),
        (output, (y + 1) % 3, "another order"),
        (values, rng.permutation(noisy), "line up"),
        (values, np.exp(noisy), "logarithm"),
        (np.exp(values), noisy, "logarithm"),
        (values, noisy + 273, "other units"),
        (values - 9, 9 - noisy, "other sign"),
    ):
        with pytest.raises(ValueError, match=cause):
            check_labels(given, labels)


@pytest.mark.parametrize("n_rows", [3, 30, 300, 30_000])
def test_weak_and_drifted_models_are_not_refused(rng, n_rows):
    for _ in range(10):
        signal, noise = rng.normal(size=(2, n_rows))
        check_labels(both(signal * 0.3), rng.integers(2, size=n_rows))
        check_labels(both(2 * signal), drawn(rng, both(0.4 * signal)))
        check_labels(both(2 * signal - 3), drawn(rng, both(2 * signal + 1)))
        check_labels(0.05 * signal + 5, noise + 5)
        check_labels(signal + 10, 1.4 * (signal + 10) + noise)


def test_labels_are_trusted_as_far_as_the_model_is_unbiased(rng):
    signal, noise = rng.normal(size=(2, 5000))
    y = drawn(rng, both(signal))
    assert label_trust(signal, signal + noise) == label_trust(both(signal), y) == 1
    assert label_trust(signal + 1, signal + noise) == label_trust(both(signal + 1), y) == 0
    assert label_trust(signal, signal) == label_trust(both(signal), (signal > 0) * 1) == 0
    assert label_trust(both(signal), rng.permutation(y)) < 0.3


def test_ndcg_is_scikit_learns(rng):
    y, scores = rng.integers(1, 4, (2, 30, 15))
    order = rng.permutation(y.size)
    target = Target(y.ravel() * 1.0, groups=np.arange(30).repeat(15)).take(order)
    expected = metrics.ndcg_score(2**y - 1, scores, k=5)
    assert 1 - NDCG(5).loss(target, scores.ravel()[order]) == pytest.approx(expected)


@pytest.mark.parametrize("objective", ["roc_auc", lambda y, p: np.mean(abs(y - p[:, 1]))])
@pytest.mark.parametrize("repeats", [1, 4])
def test_a_comparisons_standard_error_is_its_spread(rng, objective, repeats):
    found, groups = [], np.arange(200).repeat(repeats)
    for _ in range(40):
        signal, noise = rng.normal(size=(2, 200))
        target = Target(drawn(rng, both(2 * signal))[groups], np.arange(2), groups=groups)
        baseline = Baseline(as_objective(objective), target, both(2 * signal)[groups])
        found.append(baseline.compare(both(2 * signal + noise)[groups]))
    excess, error = np.transpose(found)
    assert error.mean() == pytest.approx(excess.std(), rel=0.3)
