"""`prune` on wrappers, rankers and several targets, and within each kind of limit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from skprune import PrunedClassifier, PrunedRegressor, prune
from skprune.data.target import Target
from skprune.objectives import NDCG
from skprune.sizing.costs import priced_features

X, VALUES = make_friedman1(3000, noise=1, random_state=0)
LABELS = VALUES > 15
SEVERAL = np.column_stack([1000 * VALUES, np.sin(6 * X[:, 7]) + 0.2 * X[::-1, 8]])
TRAIN, HELD, TEST = slice(800), slice(800, 1800), slice(1800, None)


def booster(kind=ensemble.GradientBoostingRegressor, rounds=60):
    return kind(n_estimators=rounds, max_depth=2, learning_rate=0.2, random_state=0)


def test_a_threshold_keeps_its_meaning():
    forest = ensemble.RandomForestClassifier(60, random_state=0)
    model = FixedThresholdClassifier(forest, threshold=0.1).fit(X[TRAIN], LABELS[TRAIN])
    old = model.predict(X[TEST])
    small = prune(model, X[HELD], tolerance=0.04).model
    assert type(small) is FixedThresholdClassifier
    assert 0 < np.mean(small.predict(X[TEST]) != old) < 0.05


def test_a_transformed_target_is_pruned_on_its_own_scale():
    y = np.exp(VALUES / 5)
    model = TransformedTargetRegressor(booster(), func=np.log, inverse_func=np.exp)
    result = prune(model.fit(X[TRAIN], y[TRAIN]), X[HELD], y[HELD], max_members=40)
    assert result.held_out.metric == "mse"
    assert result.model.score(X[TEST], y[TEST]) > model.score(X[TEST], y[TEST]) - 0.03


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (ensemble.RandomForestRegressor(30, max_features=0.5, random_state=0), HELD),
        (ensemble.RandomForestRegressor(30, max_features=0.5, random_state=0), TRAIN),
        (MultiOutputRegressor(booster()), HELD),
    ],
    ids=["forest", "forest's own rows", "one each"],
)
def test_every_target_is_kept_whatever_its_units(model, rows, labelled):
    model.fit(X[TRAIN], SEVERAL[TRAIN])
    result = prune(
        model, X[rows], SEVERAL[rows] if labelled else None, tolerance=0.03 if labelled else 0.01
    )
    assert len(result.members) < len(result.point.weights)
    old, new = model.predict(X[TEST]), result.model.predict(X[TEST])
    before, after = (((own - SEVERAL[TEST]) ** 2).mean(axis=0) for own in (old, new))
    assert (after < before + 0.03 * SEVERAL.var(axis=0)).all()
    again = pickle.loads(pickle.dumps(result)).at(max_members=6)
    assert len(again.members) <= 6


def test_one_model_for_each_class():
    X, y = make_classification(3000, 8, n_informative=5, n_classes=3, random_state=0)
    model = OneVsRestClassifier(ensemble.RandomForestClassifier(40, random_state=0))
    result = prune(model.fit(X[TRAIN], y[TRAIN]), X[HELD], y[HELD])
    assert sum(map(len, result.model.estimators_)) == len(result.members) < 120
    assert result.model.score(X[TEST], y[TEST]) > model.score(X[TEST], y[TEST]) - 0.015
    assert "members" in repr(result)


def test_estimators_take_several_targets_or_none():
    pruned = PrunedRegressor(ensemble.RandomForestRegressor(8), max_members=4)
    assert pruned.fit(X[TRAIN], SEVERAL[TRAIN]).predict(X[:5]).shape == (5, 2)
    forest = ensemble.RandomForestClassifier(8).fit(X[TRAIN], LABELS[TRAIN])
    pruned = PrunedClassifier(FrozenEstimator(forest), max_members=4).fit(X[HELD])
    assert pruned.held_out_.metric == "changed"


def test_an_isolation_forest_keeps_its_ranking_and_its_share_of_outliers():
    rows = np.random.default_rng(0).standard_t(4, (3000, 5))
    model = ensemble.IsolationForest(contamination=0.05, random_state=0).fit(rows[TRAIN])
    result = prune(model, rows[:1800])
    assert len(result.members) <= 35
    old, new = (own.score_samples(rows[TEST]) for own in (model, result.model))
    assert stats.spearmanr(old, new).statistic > 0.97
    shares = [np.mean(own.predict(rows[TEST]) < 0) for own in (model, result.model)]
    assert_allclose(*shares, atol=0.01)


def test_a_stored_isolation_forest_keeps_each_sizes_threshold():
    model = ensemble.IsolationForest(n_estimators=8, contamination=0.05).fit(X[:200])
    result = prune(model, X[:200])
    stored = pickle.loads(pickle.dumps(result))
    assert stored.at(max_members=5).model.offset_ == result.at(max_members=5).model.offset_


def test_a_ranker_is_judged_by_ndcg():
    lightgbm = pytest.importorskip("lightgbm")
    y, query = np.digitize(VALUES + 3 * X[::-1, 9], [14, 18, 22]), np.arange(3000) // 20
    model = lightgbm.LGBMRanker(num_leaves=8, verbose=-1, n_jobs=1)
    model.fit(X[TRAIN], y[TRAIN], group=[20] * 40)
    result = prune(model, X[HELD], y[HELD], groups=query[HELD], tolerance=0.005)
    assert (result.held_out.metric, result.held_out.relative) == ("ndcg", False)
    target = Target(y[TEST] * 1.0, groups=query[TEST])
    before, after = (NDCG().loss(target, own.predict(X[TEST])) for own in (model, result.model))
    assert len(result.members) < 70
    assert after < before + 0.01
    with pytest.raises(ValueError, match="groups="):
        prune(model, X[HELD], y[HELD])


@pytest.fixture(scope="module")
def named():
    table = pd.DataFrame(X).add_prefix("x")
    return booster().fit(table[TRAIN], VALUES[TRAIN]), table[HELD], VALUES[HELD]


def test_flash_is_met_and_used(named):
    result = prune(*named, max_flash=1400)
    assert 0.8 * 1400 < result.flash_bytes <= 1400
    with pytest.raises(ValueError, match="max_flash=50: the smallest has"):
        result.at(max_flash=50)


def test_latency_is_met_or_refused(named):
    assert len(prune(*named, max_latency=1.0).members) > 30
    with pytest.raises(ValueError, match="max_latency=1e-12: the smallest has"):
        prune(*named, max_latency=1e-12)


def test_the_search_prices_features(named):
    priced, blind = prune(*named, max_features=3), prune(*named).at(max_features=3)
    assert all(priced_features(own.model)[0].sum() <= 3 for own in (priced, blind))
    assert priced.point.loss < 0.9 * blind.point.loss
    cheap = prune(*named, max_features=3, feature_costs={"x3": 10})
    assert not priced_features(cheap.model)[0][3]
    for options, message in (
        ({"max_features": 0.5}, "the smallest has 2"),
        ({"max_features": 3, "feature_costs": {"age": 1}}, "names 'age'"),
        ({"feature_costs": {"x3": 1}}, "Pass max_features"),
    ):
        with pytest.raises(ValueError, match=message):
            prune(*named, **options)


def test_a_limit_that_needs_an_export_is_refused_at_once():
    members = [("svm", SVC()), ("linear", LogisticRegression())]
    model = ensemble.VotingClassifier(members).fit(X[:100], LABELS[:100])
    with pytest.raises((TypeError, ValueError), match="export"):
        prune(model, X[HELD], LABELS[HELD], max_flash=5000)


@pytest.mark.parametrize("method", ["ea", "sep"])
@pytest.mark.parametrize("limit", [{"max_members": 3}, {"max_nodes": 200}], ids=str)
def test_searches_for_one_subset_respect_limits(method, limit):
    model = ensemble.RandomForestClassifier(20, max_depth=5, random_state=0)
    result = prune(
        model.fit(X[TRAIN], LABELS[TRAIN]), X[HELD], LABELS[HELD], method=method, **limit
    )
    assert 1 < len(result.members) <= limit.get("max_members", 20)
    assert result.n_nodes <= limit.get("max_nodes", np.inf)


def test_a_pipeline_that_makes_sparse_rows_is_measured_on_its_raw_ones():
    table = pd.DataFrame({"x": X[:, 3], "city": (X[:, 0] * 30).astype(int).astype(str)})
    columns = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    model = make_pipeline(columns, booster()).fit(table[TRAIN], VALUES[TRAIN])
    result = prune(model, table[HELD], max_flash=5000)
    assert not result.sparse
    assert result.flash_bytes <= 5000


def test_one_member_on_its_training_rows_has_no_spread_to_measure():
    model = ensemble.RandomForestRegressor(1, random_state=0).fit(X[TRAIN], VALUES[TRAIN])
    result = prune(model, X[TRAIN], VALUES[TRAIN])
    assert_allclose(result.model.predict(X[TEST]), model.predict(X[TEST]))
    assert np.isfinite(result.held_out.losses).all()
