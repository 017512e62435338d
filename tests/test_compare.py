"""What a report says of any two models: its measure, its interval and its verdict."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn import ensemble, metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import skprune
from skprune import compare
from skprune.reporting.curves import Curves

X, y = make_classification(1200, 6, n_informative=4, weights=[0.7], flip_y=0.1, random_state=0)
TRAIN, TEST = slice(0, None, 2), slice(1, None, 2)


@dataclass
class Values:
    """A model that is just a function of the rows."""

    function: object

    def predict(self, X):
        return self.function(np.asarray(X))


class Chances(Values):
    classes_ = np.arange(2)

    def predict_proba(self, X):
        second = self.function(np.asarray(X))
        return np.column_stack([1 - second, second])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.fixture(scope="module")
def pair():
    forest = ensemble.RandomForestClassifier(10, max_depth=4, random_state=0)
    return forest.fit(X[TRAIN], y[TRAIN]), LogisticRegression().fit(X[TRAIN], y[TRAIN])


def on_log_scale(model):
    return TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)


def rare_class(n_rows, seed=0):
    """Rows whose one column is the true log odds."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(-3, 1.5, size=(n_rows, 1))
    return odds, (rng.random(n_rows) < expit(odds[:, 0])) * 1


def test_a_lower_error_with_the_ranking_lost_is_not_better():
    eager, blind = Chances(lambda X: expit(X[:, 0] + 2)), Chances(lambda X: X[:, 0] * 0 + 0.1)
    report = compare(eager, blind, *rare_class(5000))
    assert report.interval[1] < 0
    assert {check.kind for check in report.lost} == {"ranking", "recall", "threshold"}
    assert "better" not in report.verdict
    assert f"AUC, from {1 - report.before.other_losses['roc_auc']:.4f} to 0.5000" in report.verdict
    assert "warning" in report._repr_html_()


def test_a_model_that_loses_nothing_may_be_better():
    rows = np.random.default_rng(0).normal(size=(300, 1))
    report = compare(Values(lambda X: X[:, 0] + 1), Values(lambda X: X[:, 0]), rows, rows[:, 0])
    assert report.verdict.endswith(": better.")


def test_a_sign_that_is_lost_is_named():
    rows = np.linspace(0, 1, 200)[:, None]
    report = compare(
        Values(lambda X: X[:, 0] + 1), Values(lambda X: X[:, 0] - 0.1), rows, rows[:, 0]
    )
    assert "rows below zero, from 0.0% to 10.0%" in report.verdict
    assert "better" not in report.verdict


def test_a_broken_monotone_constraint_is_named():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(600, 2)), columns=["age", "debt"])
    target = np.sin(2 * rows.age) - rows.debt
    held, free = (
        ensemble.HistGradientBoostingRegressor(max_iter=8, monotonic_cst=constraints).fit(
            rows[TRAIN], target[TRAIN]
        )
        for constraints in ({"age": 1}, None)
    )
    assert [check.kept for check in compare(held, held, rows[TEST]).checks] == [True]
    verdict = compare(held, free, rows[TEST], target[TEST]).verdict
    assert verdict.endswith("lower. Not a drop-in replacement: it changes steady rise with age.")


def test_recall_goes_by_the_threshold_that_the_model_uses(pair):
    moved = FixedThresholdClassifier(FrozenEstimator(pair[0]), threshold=0.1).fit(X, y)
    report = compare(moved, pair[0], X[TEST], y[TEST])
    (lost,) = report.lost
    assert lost.before == pytest.approx(metrics.recall_score(y[TEST], moved.predict(X[TEST])))
    assert lost.after == pytest.approx(report.after.recalls[1])


def test_without_labels_it_shows_agreement(pair):
    report = compare(*pair, X[TEST])
    changed = np.mean(pair[0].predict(X[TEST]) != pair[1].predict(X[TEST]))
    old, new = (model.predict_proba(X[TEST])[:, 1] for model in pair)
    assert (report.agreement.changed, report.agreement.gap) == pytest.approx(
        (changed, np.abs(old - new).mean())
    )
    assert report.verdict.startswith(f"Decisions changed on {changed:.2%}")
    assert not report.is_test


def test_agreement_on_the_rows_that_chose_says_so(pair):
    result = skprune.prune(pair[0], X[TEST], y[TEST], max_members=2, method="reduce_error")
    assert "chosen on these rows" in result.report(X[TEST]).verdict
    assert "chosen on these rows" not in result.report(X[TEST] + 0.01).verdict


def test_the_classes_figures_match_scikit_learn(pair):
    weights = {"sample_weight": np.random.default_rng(0).random(600)}
    report, predicted = compare(*pair, X[TEST], y[TEST], **weights), pair[1].predict(X[TEST])
    expected = metrics.confusion_matrix(y[TEST], predicted, **weights)
    assert_allclose(report.after.confusion, expected)
    assert_allclose(report.after.recalls, expected.diagonal() / expected.sum(axis=1))
    area = np.trapezoid(*np.transpose(report.after.curves.roc)[::-1])
    assert area == pytest.approx(1 - report.after.other_losses["roc_auc"], abs=0.003)
    assert json.loads(json.dumps(report.to_dict()))["classes"] == [0, 1]


def test_calibration_bins_keep_ties_together():
    truth, chances = np.array([0, 0, 0, 1, 1, 1]), np.array([0.2, 0.2, 0.2, 0.2, 0.9, 0.9])
    assert_allclose(Curves.of(truth, chances, np.ones(6)).calibration, [[0.2, 0.25], [0.9, 1]])


def test_the_verdict_is_in_the_objective_that_the_result_was_made_for(pair):
    options = {"objective": "roc_auc", "max_members": 2, "method": "reduce_error"}
    result = skprune.prune(pair[0], X[1::4], y[1::4], **options)
    report = result.report(X[3::4], y[3::4])
    area = metrics.roc_auc_score(y[3::4], result.model.predict_proba(X[3::4])[:, 1])
    assert (report.metric, report.after.loss) == ("roc_auc", pytest.approx(1 - area))
    assert report.interval[0] < report.change < report.interval[1]
    assert report.after.other_losses["error"] == pytest.approx(
        1 - result.model.score(X[3::4], y[3::4])
    )


def mean_miss(y, chances):
    return np.abs(chances[:, 1] - y).mean()


@pytest.mark.parametrize("objective", ["error", "roc_auc", mean_miss])
def test_the_interval_covers_the_true_change(objective):
    models = Chances(lambda X: expit(X[:, 0] + 1)), Chances(lambda X: expit(X[:, 0].round() + 2))
    true = compare(*models, *rare_class(50_000), objective=objective).change
    spans = np.array(
        [
            compare(*models, *rare_class(600, seed), objective=objective).interval
            for seed in range(1, 41)
        ]
    )
    assert np.count_nonzero((spans[:, 0] < true) & (true < spans[:, 1])) >= 34
    assert np.diff(spans).mean() < 2 * 4 * spans.mean(axis=1).std()


def test_copies_of_a_row_in_one_group_do_not_narrow_the_interval(pair):
    rows = np.arange(1, 200, 2)
    once = compare(*pair, X[rows], y[rows], objective="error")
    often = compare(*pair, X[rows.repeat(9)], y[rows.repeat(9)], groups=rows.repeat(9))
    assert often.interval == pytest.approx(once.interval, abs=0.005)


def test_a_quantile_is_judged_by_pinball_loss():
    target = X[:, 0] + np.random.default_rng(0).exponential(size=len(X))
    upper = ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.9, n_estimators=30)
    models = [model.fit(X[TRAIN], target[TRAIN]) for model in (upper, LinearRegression())]
    report = compare(*models, X[TEST], target[TEST])
    expected = metrics.mean_pinball_loss(target[TEST], upper.predict(X[TEST]), alpha=0.9)
    assert (report.metric, report.before.loss) == ("pinball", pytest.approx(expected))
    assert report.after.other_losses["mse"] < report.before.other_losses["mse"]
    assert "worse" in report.verdict


def test_a_ranker_is_judged_by_ndcg():
    grades, queries = np.digitize(X[:, 0], [-1, 0, 1]), np.arange(600) // 20
    ranker = pytest.importorskip("lightgbm").LGBMRanker(n_estimators=3, verbose=-1, n_jobs=1)
    ranker.fit(X[TRAIN], grades[TRAIN], group=[20] * 30)
    other = Values(lambda X: X[:, 1])
    report = compare(ranker, other, X[TEST], grades[TEST], groups=queries)
    gains, scores = (own.reshape(30, 20) for own in (2 ** grades[TEST] - 1, X[TEST, 1]))
    assert report.after.loss == pytest.approx(1 - metrics.ndcg_score(gains, scores, k=10))
    assert report.interval[0] > 0
    with pytest.raises(ValueError, match="groups="):
        compare(ranker, other, X[TEST], grades[TEST])


@pytest.mark.parametrize(
    "make",
    [
        lambda depth: DecisionTreeClassifier(max_depth=depth),
        lambda depth: MultiOutputClassifier(DecisionTreeClassifier(max_depth=depth)),
        lambda depth: OneVsRestClassifier(DecisionTreeClassifier(max_depth=depth)),
        lambda depth: ensemble.RandomForestRegressor(3, max_depth=depth),
    ],
)
@pytest.mark.parametrize("n_targets", [2, 3])
def test_several_targets(make, n_targets):
    Y = np.column_stack([y, X[:, 0] > X[:, 1], X[:, 2] > 1])[:, :n_targets]
    models = [make(depth).fit(X[TRAIN], Y[TRAIN]) for depth in (5, 1)]
    report = compare(*models, X[TEST], Y[TEST])
    expected = [np.mean((model.predict(X[TEST]) - Y[TEST]) ** 2) for model in models]
    assert [report.before.loss, report.after.loss] == pytest.approx(expected)
    assert "worse" in str(report)
    assert report.before.nodes > report.after.nodes


@pytest.mark.parametrize("wrap", [lambda forest: forest, MultiOutputRegressor, on_log_scale])
def test_training_rows_are_known_through_wrappers_and_with_several_targets(wrap):
    Y = np.exp(X[:, :2] + np.random.default_rng(0).normal(size=(len(X), 2)))
    model = wrap(ensemble.RandomForestRegressor(10, random_state=0)).fit(X[TRAIN], Y[TRAIN])
    assert compare(model, model, X[TEST], Y[TEST]).is_test
    with pytest.warns(UserWarning, match="NOT A TEST"):
        assert compare(model, model, X[TRAIN], Y[TRAIN]).rows == "training"


def test_outlier_detectors_are_compared_by_their_scores():
    models = [ensemble.IsolationForest(n_estimators=n, random_state=0).fit(X) for n in (20, 5)]
    found = compare(*models, X).agreement
    assert found.changed == np.mean(models[0].predict(X) != models[1].predict(X))
    expected = spearmanr(*(model.score_samples(X) for model in models)).statistic
    assert found.rank_correlation == pytest.approx(expected)


def test_a_model_with_no_members_and_no_probabilities(pair):
    machine = SVC().fit(X[TRAIN], y[TRAIN])
    report = compare(machine, pair[0], X[TEST], y[TEST])
    assert report.before.loss == pytest.approx(1 - machine.score(X[TEST], y[TEST]))
    assert {check.kind for check in report.checks} == {"recall"}
    assert (report.before.nodes, report.before.compiled_seconds) == (None, None)
    assert min(report.after.compiled_seconds, report.after.compiled_row_seconds) > 0
    assert "nodes" in str(report)


def test_bad_input_is_refused(pair):
    with pytest.raises(ValueError, match="'mse' is for regression"):
        compare(*pair, X[TEST], y[TEST], objective="mse")
    with pytest.raises(ValueError, match="predicts the classes 0, 1, and another values"):
        compare(pair[0], Values(lambda X: X[:, 0]), X[TEST], y[TEST])
