"""What `compress` promises of a plain forest: size, honesty, budgets and clear refusals."""

import pickle
import pickletools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, metrics
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import TimeSeriesSplit

import skprune
from skprune import compress
from skprune.models import count_nodes, unwrap

TRAIN, FRESH, TEST = slice(0, 700), slice(700, 1300), slice(1300, None)


@cache
def data(shares=(0.4, 0.35, 0.25)):
    options = {"n_classes": len(shares), "weights": list(shares), "flip_y": 0.03}
    X, y = make_classification(6000, 8, n_informative=5, random_state=0, **options)
    return X, np.array([-1, 4, 7])[y]


def forest(n_trees=20, **settings):
    return ensemble.RandomForestClassifier(n_trees, random_state=0, **settings)


X, y = data()
X2, y2 = data((0.6, 0.4))


@pytest.fixture(scope="module")
def model():
    return forest().fit(X[TRAIN], y[TRAIN])


@pytest.fixture(scope="module")
def binary():
    return forest().fit(X2[TRAIN], y2[TRAIN])


@pytest.fixture(scope="module")
def result(model):
    before = pickle.dumps(model)
    result = compress(model, X[TRAIN], y[TRAIN])
    assert pickle.dumps(model) == before
    return result


def lost(original, small, X=X, y=y):
    return original.score(X[TEST], y[TEST]) - small.score(X[TEST], y[TEST])


def test_the_result_is_many_times_smaller_and_as_accurate(model, result):
    assert result.n_nodes == count_nodes(result.model) < count_nodes(model) / 10
    assert lost(model, result.model) < 0.01
    assert result.report(X[TEST], y[TEST]).after.nodes == result.n_nodes


def test_the_held_out_estimate_is_honest_on_training_rows(model, result):
    assert result.held_out.original == pytest.approx(1 - model.score(X[TEST], y[TEST]), abs=0.04)
    small = result.at(max_nodes=40)
    assert small.held_out.excess[small.index] == pytest.approx(lost(model, small.model), abs=0.03)


def test_probabilities_are_as_good_as_the_originals(model, result):
    new, old = (each.predict_proba(X[TEST]) for each in (result.model, model))
    np.testing.assert_allclose(new.sum(axis=1), 1)
    assert metrics.brier_score_loss(y[TEST], new) < metrics.brier_score_loss(y[TEST], old) + 0.005


def test_the_features_that_matter_are_still_named(model, result):
    assert np.corrcoef(result.model.feature_importances_, model.feature_importances_)[0, 1] > 0.7


def test_the_model_loads_without_skprune(result):
    stored = pickle.dumps(result.model)
    assert not any("skprune" in str(argument) for _, argument, _ in pickletools.genops(stored))


def test_two_classes_come_back_as_a_plain_booster(binary):
    small = compress(binary, X2[TRAIN], y2[TRAIN], max_nodes=100).model
    assert type(small) is ensemble.HistGradientBoostingClassifier
    assert small.classes_.tolist() == [-1, 4]
    assert small.feature_importances_.sum() == pytest.approx(1)
    assert lost(binary, small, X2, y2) < 0.01


@pytest.mark.parametrize(
    "limits",
    [
        {"max_nodes": 77},
        {"max_bytes": 12_000},
        {"max_members": 3, "max_nodes": 150},
        {"max_flash": 1200},
        {"max_features": 3, "max_nodes": 100},
    ],
    ids="+".join,
)
def test_limits_are_met_and_used(binary, limits):
    result = compress(binary, X2[FRESH], **limits)
    sizes = {
        "max_nodes": count_nodes(result.model),
        "max_bytes": len(pickle.dumps(result.model)),
        "max_members": result.model.n_iter_,
        "max_flash": result.flash_bytes,
        "max_features": len(result.features),
    }
    assert all(sizes[name] <= most for name, most in limits.items())
    first = next(iter(limits))
    assert sizes[first] >= 0.8 * limits[first]
    assert lost(binary, result.model, X2, y2) < 0.08


def test_a_latency_limit_is_met_or_refused(binary):
    assert compress(binary, X2[FRESH], max_latency=1e-3, max_nodes=30).n_nodes <= 30
    with pytest.raises(ValueError, match="No model meets max_latency"):
        compress(binary, X2[FRESH], max_latency=1e-12)


def test_a_dear_column_gives_way_to_its_cheap_copy():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)), columns=list("abc"))
    frame["scan"] = frame.a + 0.05 * frame.c
    model = forest(10).fit(frame, frame.scan + frame.b > 0)
    result = compress(model, frame, max_features=3, feature_costs={"scan": 50}, max_nodes=60)
    assert {"a", "b"} <= set(result.features) <= {"a", "b", "c"}


def test_an_impossible_limit_is_refused_with_the_least_that_can_be_met(binary, result):
    for limit, least in ({"max_nodes": 2}, "3"), ({"max_features": 0.5}, "1"):
        with pytest.raises(ValueError, match=f"the smallest has {least}"):
            compress(binary, X2[TRAIN], y2[TRAIN], **limit)
    with pytest.raises(ValueError, match=f"the smallest has {result.at(max_nodes=3).n_bytes:,}"):
        result.at(max_bytes=100)


def test_a_larger_tolerance_gives_a_smaller_model(result):
    assert result.at(tolerance=0.1).n_nodes < result.at(tolerance=0.03).n_nodes < result.n_nodes


def test_fresh_rows_and_validation_rows_judge_as_they_are(binary):
    fresh = X2[FRESH], y2[FRESH]
    for each in compress(binary, *fresh), compress(binary, X2[TRAIN], y2[TRAIN], validation=fresh):
        assert each.held_out.original == pytest.approx(1 - binary.score(*fresh))
        assert each.n_nodes < count_nodes(binary) / 3
        assert lost(binary, each.model, X2, y2) < 0.01


def test_without_labels_the_tolerance_is_the_share_of_decisions_changed(binary):
    result = compress(binary, X2[FRESH], tolerance=0.06)
    assert result.held_out.metric == "changed"
    assert result.n_nodes < count_nodes(binary) / 5
    assert np.mean(result.model.predict(X2[TEST]) != binary.predict(X2[TEST])) < 0.075


def test_the_tolerance_is_in_the_measure_that_is_named(binary):
    result = compress(
        binary, X2[TRAIN], y2[TRAIN], objective="roc_auc", tolerance=0.01, cv=TimeSeriesSplit(2)
    )
    old, new = (
        metrics.roc_auc_score(y2[TEST], each.predict_proba(X2[TEST])[:, 1])
        for each in (binary, result.model)
    )
    assert result.held_out.metric == "roc_auc"
    assert result.n_nodes < count_nodes(binary) / 10
    assert new > old - 0.015


def test_the_seed_decides_the_result_at_any_n_jobs(model, result):
    again = compress(model, X[TRAIN], y[TRAIN], n_jobs=2).model
    np.testing.assert_array_equal(again.predict_proba(X), result.model.predict_proba(X))


def test_a_time_limit_still_gives_a_model_within_the_limits(binary):
    small = compress(binary, X2[FRESH], max_nodes=60, time_limit=1e-3).model
    assert count_nodes(small) <= 60
    assert lost(binary, small, X2, y2) < 0.15


def test_alternatives_fit_the_same_size(result):
    simpler = result.candidates.alternatives(400)
    assert set(simpler) == {"first trees", "retrained forest", "retrained booster"}
    assert all(count_nodes(each) <= 400 for each in simpler.values())


def test_regression_keeps_its_accuracy_at_any_scale():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    y = 1e9 + 50 * y
    model = ensemble.RandomForestRegressor(15, random_state=0).fit(X[:500], y[:500])
    result = compress(model, X[:500], y[:500])
    assert type(result.model) is type(model)
    assert result.n_nodes < count_nodes(model) / 20
    assert result.model.score(X[500:], y[500:]) > model.score(X[500:], y[500:]) - 0.01


def test_a_result_can_be_compressed_again_and_compiled(result):
    again = compress(result.model, X[FRESH], max_nodes=result.n_nodes // 2)
    assert type(unwrap(again.model).ensemble) is type(unwrap(result.model).ensemble)
    assert lost(result.model, again.model) < 0.04
    np.testing.assert_array_equal(skprune.compile(again).predict(X), again.model.predict(X))


def test_a_model_with_no_splits_comes_back_as_it_is():
    model = ensemble.RandomForestRegressor(3).fit(X[:30], np.full(30, 2.0))
    np.testing.assert_array_equal(compress(model, X[:30], np.full(30, 2.0)).model.predict(X[:3]), 2)


class Teacher:
    def __init__(self, answer):
        self.predict = answer


@pytest.mark.parametrize(
    ("error", "match", "change"),
    [
        (ValueError, "validation holds rows", {"validation": (X[TRAIN], y[TRAIN])}),
        (TypeError, "validation must be", {"validation": X}),
        (ValueError, "y has", {"y": y[:5]}),
        (ValueError, "max_nodes must be", {"max_nodes": 0.1}),
        (ValueError, "into", {"into": "onnx"}),
        (ValueError, "needs labels", {"y": None, "objective": "log_loss"}),
        (ValueError, "NaN", {"model": Teacher(lambda X: np.full(len(X), np.nan)), "y": None}),
        (ValueError, "shape", {"model": Teacher(lambda X: np.zeros(3)), "y": None}),
        (
            ValueError,
            "different answers",
            {"model": Teacher(lambda X: np.random.default_rng().random(len(X))), "y": None},
        ),
    ],
)
def test_bad_input_is_refused_with_the_reason(model, error, match, change):
    with pytest.raises(error, match=match):
        compress(**{"model": model, "X": X[FRESH], "y": y[FRESH]} | change)
