import pickle
import pickletools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from skprune import compress
from skprune.models import adapt, unwrap

TRAIN, FRESH, TEST = slice(0, 1200), slice(1200, 2000), slice(2000, None)


@cache
def data(shares=(0.4, 0.35, 0.25)):
    options = {"n_classes": len(shares), "weights": list(shares), "flip_y": 0.03}
    X, y = make_classification(6000, 8, n_informative=5, random_state=0, **options)
    return X, np.array([-1, 4, 7])[y]


def forest(n_trees=20, **settings):
    return ensemble.RandomForestClassifier(n_trees, random_state=0, **settings)


X, y = data()


@pytest.fixture(scope="module")
def model():
    return forest().fit(X[TRAIN], y[TRAIN])


@pytest.fixture(scope="module")
def result(model):
    before = pickle.dumps(model)
    result = compress(model, X[TRAIN], y[TRAIN], tolerance=0.02)
    assert pickle.dumps(model) == before
    return result


def nodes_in(model):
    return adapt(unwrap(model).ensemble).n_nodes()


def loss_against(original, small):
    return original.score(X[TEST], y[TEST]) - small.score(X[TEST], y[TEST])


def test_the_result_is_several_times_smaller_and_within_tolerance(model, result):
    assert result.n_nodes == nodes_in(result.model) < nodes_in(model) / 4
    assert loss_against(model, result.model) < 0.02
    assert result.report(X[TEST], y[TEST]).after.nodes == result.n_nodes


def test_the_held_out_estimate_is_honest_on_training_rows(model, result):
    assert result.held_out.original == pytest.approx(1 - model.score(X[TEST], y[TEST]), abs=0.04)
    small = result.at(max_nodes=150)
    estimate = small.held_out.excess[small.index]
    assert estimate == pytest.approx(loss_against(model, small.model), abs=0.03)


def test_probabilities_are_valid_and_calibrated(model, result):
    (inner,) = (pair.estimator for pair in result.model.calibrated_classifiers_)
    for leaves in (tree.tree_.value[:, 0] for tree in inner.estimators_):
        assert leaves.min() >= 0
        np.testing.assert_allclose(leaves.sum(axis=1), 1)
    new, old = (each.predict_proba(X[TEST]) for each in (result.model, model))
    np.testing.assert_allclose(new.sum(axis=1), 1)
    assert new.max(axis=1).mean() == pytest.approx(result.model.score(X[TEST], y[TEST]), abs=0.03)
    assert metrics.brier_score_loss(y[TEST], new) < metrics.brier_score_loss(y[TEST], old)


def test_the_model_is_the_librarys_own_and_holds_the_forest_once(result):
    stored = pickle.dumps(result.model)
    assert not any("skprune" in str(argument) for _, argument, _ in pickletools.genops(stored))
    assert len(stored) < len(pickle.dumps(unwrap(result.model).ensemble)) + 2000


@pytest.mark.parametrize("limit", [{"max_nodes": 333}, {"max_bytes": 30_000}, {"max_members": 4}])
def test_budgets_are_met_and_used(model, limit):
    small = compress(model, X[TRAIN], y[TRAIN], **limit).model
    sizes = {
        "max_nodes": nodes_in(small),
        "max_bytes": len(pickle.dumps(small)),
        "max_members": len(unwrap(small).ensemble.estimators_),
    }
    ((name, most),) = limit.items()
    assert 0.6 * most <= sizes[name] <= most
    assert loss_against(model, small) < 0.06


def test_an_impossible_budget_is_refused_with_the_smallest_size(model, result):
    with pytest.raises(ValueError, match="the smallest has 3"):
        compress(model, X[TRAIN], y[TRAIN], max_nodes=2)
    smallest = result.at(max_nodes=3)
    with pytest.raises(ValueError, match=f"the smallest has {smallest.n_bytes:,}"):
        result.at(max_bytes=100)


def test_a_larger_tolerance_gives_a_smaller_model(result):
    assert result.at(tolerance=0.06).n_nodes < result.n_nodes < result.at().n_nodes


def test_fresh_rows_and_validation_rows_are_sound(model):
    fresh = compress(model, X[FRESH], y[FRESH])
    validated = compress(model, X[TRAIN], y[TRAIN], validation=(X[FRESH], y[FRESH]))
    for each in fresh, validated:
        assert each.held_out.original == pytest.approx(1 - model.score(X[FRESH], y[FRESH]))
        assert each.n_nodes < nodes_in(model) / 3
        assert loss_against(model, each.model) < 0.01


def test_a_part_of_the_training_rows_is_not_taken_for_fresh_ones():
    model = forest(40).fit(X[TRAIN], y[TRAIN])
    result = compress(model, X[:400], y[:400], max_nodes=2000)
    assert result.held_out.metric == "drift"
    assert loss_against(model, result.model) < 0.04


def test_the_seed_decides_the_result_at_any_n_jobs(model, result):
    again = compress(model, X[TRAIN], y[TRAIN], tolerance=0.02, n_jobs=2).model
    np.testing.assert_array_equal(again.predict_proba(X), result.model.predict_proba(X))


def test_alternatives_fit_the_same_size(result):
    result = result.at(max_nodes=700)
    simpler = result.candidates.alternatives(result.n_nodes)
    assert set(simpler) == {"first trees", "retrained forest", "retrained booster"}
    for each in simpler.values():
        assert result.n_nodes / 2 < nodes_in(each) <= result.n_nodes
    assert loss_against(result.model, simpler["first trees"]) > 0.02


@pytest.mark.parametrize("weights", ["class_weight", "sample_weight"])
def test_class_weights_survive(weights):
    X, y = data((0.92, 0.08))
    given = (
        {"sample_weight": np.where(y[TRAIN] == 4, 11.0, 1)} if weights == "sample_weight" else {}
    )
    model = forest(min_samples_leaf=8, class_weight=None if given else "balanced")
    model.fit(X[TRAIN], y[TRAIN], **given)
    small = compress(model, X[TRAIN], y[TRAIN], max_nodes=300, **given).model
    old, new = (
        metrics.balanced_accuracy_score(y[TEST], m.predict(X[TEST])) for m in (model, small)
    )
    assert new > old - 0.02


def test_a_very_rare_class_survives():
    X, y = (part.copy() for part in data((0.5, 0.5)))
    y[::200], X[::200, 0] = 7, 9.0
    model = forest().fit(X[TRAIN], y[TRAIN])
    small = compress(model, X[TRAIN], y[TRAIN]).model
    rare = X[TEST][y[TEST] == 7]
    assert np.mean(small.predict(rare) == 7) >= np.mean(model.predict(rare) == 7) - 0.1


def test_regression_keeps_its_accuracy_at_any_scale():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    y = 1e9 + 50 * y
    model = ensemble.RandomForestRegressor(15, random_state=0).fit(X[:800], y[:800])
    result = compress(model, X[:800], y[:800])
    assert type(result.model) is type(model)
    assert result.n_nodes < nodes_in(model) / 10
    assert result.model.score(X[800:], y[800:]) > model.score(X[800:], y[800:]) - 0.005


def test_a_quantile_stays_a_quantile():
    X, y = make_friedman1(3000, noise=2, random_state=0)
    model = ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.9, n_estimators=40)
    small = compress(model.fit(X[:600], y[:600]), X[:600], y[:600], max_nodes=200).model
    old, new = (np.mean(y[600:] < each.predict(X[600:])) for each in (model, small))
    assert new == pytest.approx(old, abs=0.03)


def test_wrappers_and_column_names_are_kept():
    frame = (
        pd.DataFrame(X[:500]).add_prefix("x").assign(kind=np.where(X[:500, 0] > 0, "up", "down"))
    )
    labels = np.array(["no", "yes"])[(y[:500] == 4) * 1]
    encoder = make_column_transformer((OrdinalEncoder(), ["kind"]), remainder="passthrough")
    search = GridSearchCV(forest(6), {"max_depth": [8]}, cv=2)
    model = make_pipeline(encoder, search).fit(frame, labels)
    small = compress(model, frame, labels, max_nodes=120).model
    assert [type(step) for step in small] == [type(step) for step in model]
    assert nodes_in(small) <= 120
    assert small.score(frame, labels) > 0.8


@pytest.mark.parametrize("rows", [TRAIN, FRESH], ids=["training rows", "fresh rows"])
def test_a_calibrated_forest_comes_back_with_one_calibrator(rows):
    model = CalibratedClassifierCV(forest(8), cv=2).fit(X[TRAIN], y[TRAIN])
    small = compress(model, X[rows], y[rows], max_nodes=700).model
    assert [type(layer) for layer in unwrap(small).layers] == [CalibratedClassifierCV]
    assert loss_against(model, small) < 0.02


def test_a_result_can_be_compressed_again(model, result):
    again = compress(result.model, X[FRESH], y[FRESH], max_nodes=result.n_nodes // 2)
    assert loss_against(result.model, again.model) < 0.04


def test_a_model_with_no_splits_comes_back_as_it_is():
    model = ensemble.RandomForestRegressor(3).fit(X[:30], np.full(30, 2.0))
    np.testing.assert_array_equal(compress(model, X[:30], np.full(30, 2.0)).model.predict(X[:3]), 2)


def test_bad_input_is_refused_with_the_reason(model):
    for error, match, arguments, options in [
        (ValueError, "no row of class 7", (model, X[y != 7], y[y != 7]), {}),
        (ValueError, "validation holds rows", (model, X, y), {"validation": (X[TRAIN], y[TRAIN])}),
        (TypeError, "validation must be", (model, X, y), {"validation": X}),
        (ValueError, "y has shape", (model, X, y[:5]), {}),
        (ValueError, "max_nodes must be", (model, X, y), {"max_nodes": 0.1}),
        (
            TypeError,
            "skprune.prune",
            (ensemble.AdaBoostClassifier(n_estimators=2).fit(X, y), X, y),
            {},
        ),
    ]:
        with pytest.raises(error, match=match):
            compress(*arguments, **options)
    rising = ensemble.RandomForestRegressor(2, monotonic_cst=[1] + [0] * 7).fit(X[:50], y[:50])
    with pytest.raises(ValueError, match="monotonic_cst"):
        compress(rising, X[:50], y[:50])
