"""Rankers, several targets, single trees and other models beyond one class or number a row."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skprune.data.target import Target
from skprune.models import Predictor, adapt, into, per_target, unwrap
from tests.models.booster_cases import cat, lgb, xgb
from tests.models.random_trees import output_of, random_trees

RNG = np.random.default_rng(0)
X, FRESH = RNG.normal(size=(2, 400, 5)).round(2)
VALUES = 5 + X[:, 0] + X[:, 1] * X[:, 2] / 2
TWO, THREE = (VALUES > 5) * 1, np.digitize(VALUES, [4.4, 5.6])
TARGETS, QUERY = np.column_stack([VALUES, X[:, 3]]), np.arange(400) // 20
LABELS = (X[:, :3] + X[:, 2:] > 0) * 1


def squared_error(y, predicted):
    return predicted - y, np.ones(len(y))


def quantiles():
    return xgb(objective="reg:quantileerror", quantile_alpha=np.array([0.1, 0.9]))


WRITTEN = {
    "xgboost ranker": lambda: xgb("Ranker").fit(X, THREE, qid=QUERY),
    "lightgbm ranker": lambda: lgb("Ranker").fit(X, THREE, group=[20] * 20),
    "catboost ranker": lambda: cat("Ranker").fit(X, THREE, group_id=QUERY),
    "lightgbm custom": lambda: lgb("Classifier", objective=squared_error).fit(X, TWO).booster_,
    "reg:logistic": lambda: xgb(objective="reg:logistic").fit(X, TWO / 2),
    "two-class softprob": lambda: xgb("Classifier", objective="multi:softprob", num_class=2).fit(
        X, TWO
    ),
    "xgboost targets": lambda: xgb().fit(X, TARGETS),
    "xgboost labels": lambda: xgb("Classifier").fit(X, LABELS),
    "xgboost quantiles": lambda: quantiles().fit(X, VALUES),
    "catboost targets": lambda: cat(loss_function="MultiRMSE").fit(X, TARGETS),
    "catboost labels": lambda: cat("Classifier", loss_function="MultiLogloss").fit(X, LABELS),
    "catboost quantiles": lambda: cat(loss_function="MultiQuantile:alpha=0.1,0.9").fit(X, VALUES),
    "forest targets": lambda: RandomForestRegressor(9).fit(X, TARGETS),
    "tree": lambda: DecisionTreeRegressor().fit(X, VALUES),
}
READ = {
    "forest labels": lambda: ExtraTreesClassifier(9).fit(X, LABELS),
    "isolation": lambda: IsolationForest(n_estimators=9).fit(X),
    "isolation, some features": lambda: IsolationForest(n_estimators=9, max_features=3).fit(X),
}


@pytest.mark.parametrize("name", WRITTEN | READ)
def test_variants_are_read_thinned_and_written(name):
    model = (WRITTEN | READ)[name]()
    adapter, output = adapt(model), Predictor(model).output(FRESH)
    trees, pool = adapter.read_trees(), adapter.read(FRESH)
    assert np.array_equal(adapter.classes, Predictor(model).classes)
    assert (adapter.loss_name == "ranking") == ("ranker" in name)
    assert_allclose(output_of(adapter, trees, FRESH), output, atol=1e-5)
    assert pool.n_rows == len(FRESH) * adapter.n_targets
    weights = np.arange(pool.n_members) % 2 == 0
    assert adapt(adapter.rebuild(weights * 1.0)).agrees(FRESH, pool.combine(weights))
    assert (adapter.holds is None) == (name in READ)
    if name in WRITTEN:
        new = random_trees(RNG, X, [0] * 5, trees.link, len(trees.offset), dtype=trees.input_dtype)
        expected = output_of(adapter, new, FRESH)
        assert_allclose(Predictor(adapter.write_trees(new)).output(FRESH), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["xgboost targets", "xgboost labels", "forest targets"])
def test_training_rows_of_several_targets_are_recognised(name):
    adapter = adapt(WRITTEN[name]())
    target = Target((LABELS if "labels" in name else TARGETS).ravel() * 1.0)
    assert adapter.find_overlap(FRESH, adapter.read(FRESH), target) is None
    found = adapter.find_overlap(X, adapter.read(X), target)
    assert (found.out_of_bag is not None) == ("forest" in name)


RAW_SUMS = {
    "binary:logitraw": lambda: xgb("Classifier", objective="binary:logitraw").fit(X, TWO),
    "binary:hinge": lambda: xgb("Classifier", objective="binary:hinge").fit(X, TWO),
    "survival:cox": lambda: xgb(objective="survival:cox").fit(X, VALUES),
    "vector leaves": lambda: xgb(multi_strategy="multi_output_tree").fit(X, TARGETS),
    "multiclassova": lambda: lgb("Classifier", objective="multiclassova").fit(X, THREE),
    "reg_sqrt": lambda: lgb(reg_sqrt=True).fit(X, VALUES),
    "MultiClassOneVsAll": lambda: cat("Classifier", loss_function="MultiClassOneVsAll").fit(
        X, THREE
    ),
    "RMSEWithUncertainty": lambda: cat(loss_function="RMSEWithUncertainty").fit(X, VALUES),
}
RAW = {
    "xgboost": {"output_margin": True},
    "lightgbm": {"raw_score": True},
    "catboost": {"prediction_type": "RawFormulaVal"},
}


@pytest.mark.parametrize("name", RAW_SUMS)
def test_what_cannot_be_rebuilt_is_still_read_as_a_sum(name):
    model = RAW_SUMS[name]()
    adapter, raw = adapt(model), model.predict(FRESH, **RAW[type(model).__module__.split(".")[0]])
    trees = adapter.read_trees()
    assert_allclose(trees.raw(trees.apply(FRESH)).squeeze(), raw, atol=1e-5)
    assert adapter.holds is None
    with pytest.raises(ValueError, match=name):
        adapter.read(FRESH)


def test_a_single_tree_stays_one():
    frame, labels = pd.DataFrame(X, columns=list("abcde")), np.array(list("xyz"))[THREE]
    adapter = adapt(DecisionTreeClassifier().fit(frame, labels))
    trees = random_trees(RNG, X, [0] * 5, "softmax", 3, dtype=np.float32)
    one = trees.keep(np.arange(trees.n_nodes) < trees.bounds[1])
    written = adapter.write_trees(one)
    assert type(written) is DecisionTreeClassifier
    assert written.classes_.tolist() == list("xyz")
    assert_allclose(written.predict_proba(frame), output_of(adapter, one, X))


@pytest.mark.parametrize("contamination", ["auto", 0.05])
def test_an_isolation_forests_threshold_is_set_again(contamination):
    forest = IsolationForest(n_estimators=40, contamination=contamination, random_state=0)
    model = make_pipeline(StandardScaler(), forest).fit(X)
    wrapped = unwrap(model)
    few = adapt(wrapped.ensemble).rebuild((np.arange(40) < 5) * 1.0)
    small = wrapped.rewrap(few, wrapped.transform(FRESH))
    before, after = ((own.predict(FRESH) < 0).sum() for own in (model, small))
    assert abs(after - before) <= 3 < before  # few trees give some rows the same score


BOOSTER = HistGradientBoostingClassifier(max_iter=9)
THRESHOLDS = {
    "fixed": FixedThresholdClassifier(BOOSTER, threshold=0.3),
    "first class": FixedThresholdClassifier(BOOSTER, threshold=0.3, pos_label=0),
    "scores": FixedThresholdClassifier(BOOSTER, threshold=0.8, response_method="decision_function"),
    "tuned": TunedThresholdClassifierCV(make_pipeline(StandardScaler(), BOOSTER), cv=2),
}


@pytest.mark.parametrize("name", [*THRESHOLDS, "frozen"])
def test_a_threshold_comes_back_around_another_model(name):
    frozen = FixedThresholdClassifier(FrozenEstimator(clone(BOOSTER).fit(X, TWO)), threshold=0.7)
    model = THRESHOLDS.get(name, frozen).fit(X, TWO)
    wrapped, labels = unwrap(model), model.predict(FRESH)
    assert np.array_equal(model.predict_proba(FRESH)[:, 1] >= wrapped.threshold, labels)
    other = wrapped.rewrap(into("gradient", adapt(wrapped.ensemble).read_trees(), model.classes_))
    assert type(other) is type(model)
    assert (other.predict(FRESH) == labels).mean() > 0.99
    assert b"HistGradientBoosting" not in pickle.dumps(other)


def test_a_transformed_target_comes_back_around_another_model():
    inner = RandomForestRegressor(4, random_state=0)
    model = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp).fit(X, VALUES)
    wrapped = unwrap(model)
    assert_allclose(wrapped.inner_target(VALUES), np.log(VALUES))
    few = adapt(wrapped.ensemble).rebuild(np.array([1.0, 0, 0, 1]))
    assert_allclose(wrapped.rewrap(few).predict(X), np.exp(few.predict(X)))
    with pytest.raises(ValueError, match="y holds -1"):
        wrapped.inner_target([2, -1])


@pytest.mark.parametrize(
    ("holder", "y"),
    [
        (OneVsRestClassifier(BOOSTER), np.array(list("zyx"))[THREE]),
        (OneVsRestClassifier(BOOSTER), TWO),
        (OneVsRestClassifier(BOOSTER), LABELS),
        (MultiOutputClassifier(RandomForestClassifier(4, random_state=0)), LABELS),
        (MultiOutputRegressor(HistGradientBoostingRegressor(max_iter=9)), TARGETS),
    ],
)
def test_a_model_for_each_target_is_taken_apart_and_joined(holder, y):
    model = make_pipeline(StandardScaler(), holder).fit(X, y)
    parts = per_target(model)
    pairs = zip(parts.models, parts.targets(y), strict=True)
    again = parts.join([clone(own).fit(parts.transform(X), target) for own, target in pairs])
    assert_allclose(Predictor(again).output(FRESH), Predictor(model).output(FRESH))
    assert (Predictor(model).classes is None) == (y.ndim == 2)
    assert per_target(parts.models[0]) is None
