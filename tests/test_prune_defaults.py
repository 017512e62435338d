"""What `prune` keeps without being asked, with labels, with bad ones and with none."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from skprune import PrunedClassifier, prune
from skprune.data.made_up import crossed_rows
from skprune.data.pool import Pool

X, y = make_classification(7000, 10, n_informative=6, flip_y=0.05, random_state=0)
TRAIN, HELD, TEST = slice(1000), slice(1000, 3000), slice(3000, None)
CLASSIFIERS = {
    "forest": ensemble.RandomForestClassifier(60, random_state=0),
    "booster": ensemble.HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=8),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=60, random_state=0),
}


@pytest.fixture(scope="module", params=CLASSIFIERS)
def model(request):
    return CLASSIFIERS[request.param].fit(X[TRAIN], y[TRAIN])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def lost(model, small):
    return model.score(X[TEST], y[TEST]) - small.score(X[TEST], y[TEST])


def auc(model, X=X[TEST], y=y[TEST]):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


@pytest.mark.parametrize("rows", [TRAIN, HELD], ids=["training", "fresh"])
def test_without_labels_tolerance_is_the_share_of_decisions_changed(model, rows):
    result = prune(model, X[rows])
    assert result.held_out.metric == "changed"
    assert lost(model, result.model) < 0.008
    loose = result.at(tolerance=0.04)
    assert len(loose.members) < 40
    assert np.mean(loose.model.predict(X[TEST]) != model.predict(X[TEST])) < 0.05


def test_the_models_own_predictions_as_labels_do_no_harm(model):
    result = prune(model, X[HELD], model.predict(X[HELD]))
    assert result.held_out.metric == "drift"
    assert auc(result.model) > auc(model) - 0.005


def test_labels_out_of_step_are_refused(model, rng):
    with pytest.raises(ValueError, match="another order"):
        prune(model, X[HELD], 1 - y[HELD])
    if not isinstance(model, ensemble.AdaBoostClassifier):  # it is never sure of itself
        with pytest.raises(ValueError, match="line up"):
            prune(model, rng.permutation(X[HELD]), y[HELD])


def test_a_calibrator_is_refitted_without_labels():
    forest = ensemble.RandomForestClassifier(30, random_state=0)
    model = CalibratedClassifierCV(forest, cv=2).fit(X[TRAIN], y[TRAIN])
    small = prune(model, X[HELD], max_members=20).model
    new, old = (each.predict_proba(X[TEST])[:, 1] for each in (small, model))
    assert (new.mean(), new.std()) == pytest.approx((old.mean(), old.std()), abs=0.015)


def test_a_rare_class_keeps_its_ranking():
    X, y = make_classification(
        20_000, 10, n_informative=6, weights=[0.99], flip_y=0, random_state=1
    )
    model = ensemble.RandomForestClassifier(40, random_state=0).fit(X[:3000], y[:3000])
    result = prune(model, X[3000:6000], y[3000:6000])
    assert auc(result.model, X[6000:], y[6000:]) > auc(model, X[6000:], y[6000:]) - 0.015


@pytest.mark.parametrize("kind", ["offset", "weights"])
def test_a_booster_does_not_follow_labels_that_it_was_not_trained_for(kind):
    X, y = make_friedman1(3000, noise=3, random_state=0)
    model = ensemble.HistGradientBoostingRegressor(max_iter=60, max_leaf_nodes=8)
    if kind == "offset":
        model.fit(X[:1000], y[:1000] + 8 * X[:1000, 5])
    else:
        model.fit(X[:1000], y[:1000], np.exp(y[:1000] / 4))
    result = prune(model, X[1000:2000], y[1000:2000], max_members=30)
    assert result.held_out.metric == "drift"
    gaps = result.model.predict(X[2000:]) - model.predict(X[2000:])
    assert abs(gaps.mean()) < 0.1
    assert gaps.std() < 0.5


def test_a_monotone_booster_gets_no_negative_weight(rng):
    X = rng.uniform(-2, 2, (900, 3))
    y = np.sin(4 * X[:, 0]) + X[:, 0] * X[:, 1] + rng.normal(size=900)
    model = ensemble.HistGradientBoostingRegressor(max_iter=40, monotonic_cst=[1, 0, 0])
    result = prune(model.fit(X[:600], y[:600]), X[600:], y[600:], objective="mse")
    assert min(point.weights.min() for point in result.candidates.points) == 0
    assert_array_equal(result.front.costs, result.front.sizes)


def test_a_booster_that_is_never_negative_stays_so(rng):
    X = rng.normal(size=(6000, 4))
    y = np.maximum(0, X.sum(axis=1) + 0.2 * rng.normal(size=6000))
    model = ensemble.GradientBoostingRegressor(n_estimators=25, random_state=0).fit(
        X[:1000], y[:1000]
    )
    assert model.predict(X).min() >= 0
    result = prune(model, X[1000:3000], y[1000:3000])
    for size in 3, 6, 12, 25:
        assert result.at(max_members=size).model.predict(X).min() >= 0


def test_groups_are_not_taken_for_new_rows_out_of_bag(rng):
    groups = np.arange(100).repeat(10)
    rows = X[groups] + 0.05 * rng.normal(size=(1000, 10))
    model = ensemble.RandomForestClassifier(60, random_state=0).fit(rows, y[groups])
    result = prune(model, rows, y[groups], groups=groups)
    assert result.held_out.metric == "drift"
    assert lost(model, result.model) < 0.01
    with pytest.raises(ValueError, match="others of its group"):
        prune(model, rows, y[groups], groups=groups, objective="brier")


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(1, random_state=0)], ids=str)
def test_any_splitter(model, cv):
    weights = np.arange(2000) % 5 > 0
    result = prune(model, X[HELD], y[HELD], cv=cv, sample_weight=weights)
    tested = np.concatenate([test[weights[test]] for _, test in cv.split(X[HELD])])
    error = 1 - model.score(X[HELD][tested], y[HELD][tested])
    assert result.held_out.original == pytest.approx(error, abs=0.007)  # a tie counts half
    assert lost(model, result.model) < 0.015


def test_an_estimator_takes_a_splitter():
    forest, groups = ensemble.RandomForestClassifier(10), np.arange(1000) // 10
    pruned = PrunedClassifier(forest, cv=GroupKFold(3)).fit(X[TRAIN], y[TRAIN], groups=groups)
    assert pruned.held_out_.metric == "error"


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_made_up_rows_take_each_cell_from_one_of_two(form, rng):
    table, (first, second) = 1.0 + np.arange(400).reshape(10, 40), np.array([[0, 1, 2], [5, 6, 7]])
    rows = crossed_rows(form(table), first, second, np.array([0, 0.5, 1]), rng)
    rows = rows.toarray() if sparse.issparse(rows) else np.asarray(rows)
    assert ((rows == table[first]) | (rows == table[second])).all()
    assert (rows == table[second]).mean(axis=1) == pytest.approx([0, 0.5, 1], abs=0.2)


def test_blocks_of_rows_allow_for_classes():
    pool = Pool.from_votes(np.zeros((3, 50_000), int), np.arange(5000))
    assert max(rows.stop - rows.start for rows in pool.blocks()) * 5000 <= 2**23


def test_a_booster_that_is_sure_of_a_rare_class_keeps_its_ranking_without_labels():
    lightgbm = pytest.importorskip("lightgbm")
    X, y = make_classification(24000, 15, n_informative=8, weights=[0.99], flip_y=0, random_state=2)
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(X[:5000], y[:5000])
    small = prune(model, X[5000:9000]).model
    before, after = (
        roc_auc_score(y[9000:], own.predict_proba(X[9000:])[:, 1]) for own in (model, small)
    )
    assert after > before - 0.025


def test_a_target_on_another_scale_does_not_loosen_the_tolerance():
    X, y = make_friedman1(2000, noise=1, random_state=0)
    model = ensemble.RandomForestRegressor(20, random_state=0).fit(X[:500], y[:500] / 8)
    small = prune(model, X[500:1200], np.exp(y[500:1200] / 8)).model
    assert small.score(X[1200:], y[1200:] / 8) > model.score(X[1200:], y[1200:] / 8) - 0.015


def test_rows_that_an_encoder_learnt_from_are_not_taken_for_new_ones(rng):
    X, y = make_classification(1000, 5, flip_y=0.2, random_state=0)
    X[:, 0] = rng.integers(300, size=1000)
    columns = make_column_transformer((TargetEncoder(), [0]), remainder="passthrough")
    model = make_pipeline(columns, ensemble.RandomForestClassifier(10, random_state=0)).fit(X, y)
    with pytest.raises(ValueError, match="learnt from their labels"):
        prune(model, X, y)
