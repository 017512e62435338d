"""What each boosting library gets silently wrong, or dies of, when it is rebuilt naively."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import skprune
from skprune.data.target import Target
from skprune.models import adapt
from tests.models.booster_cases import cat, lgb, xgb

xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")
catboost = pytest.importorskip("catboost")

RNG = np.random.default_rng(0)
X, FRESH = RNG.normal(size=(2, 400, 5)).round(1)
VALUES = 100 + X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(size=400) / 2
TWO, THREE = (VALUES > 100) * 1, np.digitize(VALUES, [99.4, 100.6])


def thinned(model, rows=FRESH):
    """The model without its first round and with new weights, checked against its pool."""
    adapter = adapt(model)
    pool = adapter.read(rows).loaded()
    assert adapter.agrees(rows, pool.combine(np.ones(pool.n_members)))
    weights = np.resize([0, 1.5, 0, -0.5, 0], pool.n_members) if pool.n_members > 1 else np.ones(1)
    small = pickle.loads(pickle.dumps(adapter.rebuild(weights, 0.25)))
    assert type(small) is type(model)
    assert adapt(small).agrees(rows, pool.combine(weights, 0.25))
    return small


def squared_error(y, predicted):
    return predicted - y, np.ones(len(y))


EXACT = {
    "gradient, zero start": (GradientBoostingClassifier(n_estimators=9, init="zero"), THREE),
    "histogram, gamma": (HistGradientBoostingRegressor(max_iter=9, loss="gamma"), VALUES),
    "xgboost, softmax": (xgb("Classifier", objective="multi:softmax"), THREE),
    "xgboost, two-class softprob": (
        xgb("Classifier", objective="multi:softprob", num_class=2),
        TWO,
    ),
    "xgboost, given base_score": (xgb("Classifier", base_score=0.2), TWO),
    "xgboost, gamma": (xgb(objective="reg:gamma"), VALUES),
    "xgboost, tweedie": (xgb(objective="reg:tweedie"), VALUES),
    "xgboost, logistic regressor": (xgb(objective="reg:logistic"), TWO),
    "xgboost, own objective": (xgb(objective=squared_error), VALUES),
    "xgboost, deleted nodes": (xgb(tree_method="exact", gamma=3), VALUES),
    "xgboost, rate_drop alone": (xgb(rate_drop=0.5), VALUES),
    "xgboost, dart of many classes": (xgb("Classifier", booster="dart", rate_drop=0.5), THREE),
    "xgboost, single leaves": (xgb(gamma=1e9), VALUES),
    "lightgbm, forest of probabilities": (
        lgb("Classifier", boosting_type="rf", subsample=0.6, subsample_freq=1),
        THREE,
    ),
    "lightgbm, zero as missing": (lgb(zero_as_missing=True), VALUES),
    "lightgbm, own objective": (lgb(objective=squared_error), VALUES),
    "lightgbm, cross-entropy": (lgb(objective="cross_entropy"), TWO),
    "lightgbm, a single leaf": (lgb(min_child_samples=999), VALUES),
    "catboost, tweedie": (cat(loss_function="Tweedie:variance_power=1.5"), VALUES / 100),
    "catboost, cross-entropy": (cat("Classifier", loss_function="CrossEntropy"), TWO),
    "catboost, booleans": (cat("Classifier"), TWO > 0),
    "catboost, single leaves": (cat(depth=0), VALUES),
}


@pytest.mark.filterwarnings("ignore:.*rate_drop", "ignore:(?s).*are not used")
@pytest.mark.parametrize("name", EXACT)
def test_variants_that_are_rebuilt_exactly(name):
    model, y = EXACT[name]
    model.fit(X, y)
    thinned(model)
    assert not is_recognised(model, FRESH, y)


REFUSED = {
    "gblinear": (xgboost.XGBRegressor(booster="gblinear", n_estimators=2), VALUES),
    "linear trees": (lgb(linear_tree=True), VALUES),
    "classes_count": (cat("Classifier", loss_function="MultiClass", classes_count=5), THREE),
}


@pytest.mark.parametrize("name", REFUSED)
def test_other_variants_are_refused_by_name(name):
    model, y = REFUSED[name]
    with pytest.raises(ValueError, match=name):
        skprune.prune(model.fit(X, y), FRESH, y)


def test_text_features_are_refused_by_name():
    texts = pd.DataFrame({"text": np.array(["a b", "c d", "e f"])[THREE]})
    with pytest.raises(ValueError, match="text or embedding"):
        adapt(cat("Classifier", text_features=["text"], iterations=1).fit(texts, TWO))


@pytest.mark.parametrize(
    "model", [xgb(), lgb(), cat(), GradientBoostingRegressor(), HistGradientBoostingRegressor()]
)
def test_an_unfitted_model_is_refused(model):
    with pytest.raises(NotFittedError):
        adapt(model)


def test_a_librarys_own_container_is_refused():
    with pytest.raises(TypeError, match="DMatrix"):
        skprune.prune(xgb().fit(X, VALUES).get_booster(), xgboost.DMatrix(FRESH), VALUES)


def test_importing_skprune_imports_no_boosting_library():
    check = (
        "import sys, skprune.models; print({'xgboost', 'lightgbm', 'catboost'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


@pytest.mark.parametrize("make", [xgb, lgb, cat, GradientBoostingRegressor])
def test_sparse_rows(make):
    model = make().fit(sparse.csr_matrix(X.clip(0)), VALUES)
    thinned(model, sparse.csr_matrix(FRESH.clip(0)))


@pytest.mark.parametrize("make", [xgb, lgb, cat])
def test_column_names_and_categories_of_any_spelling(make):
    frame = pd.DataFrame({"größe": X[:, 0], "Tree": pd.Categorical(10 * THREE), "城": "é"})
    frame["城"] = pd.Categorical(np.where(X[:, 1] * X[:, 2] > 0, "e", "f"))
    own = {xgb: {"enable_categorical": True}, cat: {"cat_features": ["Tree", "城"]}}
    thinned(make(**own.get(make, {})).fit(frame, VALUES), frame)


def test_gradient_boosting_with_a_start_that_varies_by_row():
    model = GradientBoostingClassifier(n_estimators=9, init=LogisticRegression(), subsample=0.8)
    small = thinned(model.fit(X, THREE))
    assert small.n_estimators == small.n_estimators_ == len(small.estimators_) == 4
    assert not {"train_score_", "oob_improvement_", "oob_scores_"} & set(vars(small))
    with pytest.raises(TypeError, match="init=LogisticRegression"):
        adapt(model).read_trees()
    with pytest.raises(ValueError, match="NaN"):
        adapt(model).encode(np.full((1, 5), np.nan))


def test_histogram_features_are_the_callers_columns():
    rows = np.column_stack([X, np.zeros(400)])  # a categorical column that no split uses
    model = HistGradientBoostingClassifier(max_iter=9, categorical_features=[5]).fit(rows, TWO)
    adapter = adapt(model)
    assert adapter.read_trees().n_categories.tolist() == [0, 0, 0, 0, 0, 1]
    staged = np.diff(list(model.staged_decision_function(rows)), axis=0)
    assert np.allclose(adapter.read(rows).read()[1:, :, 0], staged)
    assert thinned(model, rows).n_iter_ == 4


def test_xgboost_stops_at_the_best_round_only_in_the_wrapper():
    model = xgb(n_estimators=50, early_stopping_rounds=4, learning_rate=0.8)
    model.fit(X[:300], VALUES[:300], eval_set=[(X[300:], VALUES[300:])], verbose=False)
    assert adapt(model).n_members == model.best_iteration + 1
    assert adapt(model.get_booster()).n_members == model.best_iteration + 5
    assert not hasattr(thinned(model), "best_iteration")
    assert thinned(model.get_booster()).attr("best_iteration") is None


def test_xgboost_keeps_its_stand_in_for_missing_values():
    rows = np.where(X > 1, -999, X)
    model = xgb("Classifier", missing=-999).fit(rows, TWO)
    assert thinned(model, rows).missing == -999
    assert np.array_equal(np.isnan(adapt(model).encode(rows)), X > 1)


def test_xgboost_with_unequal_numbers_of_trees_for_the_classes():
    document = json.loads(xgb("Classifier").fit(X, THREE).get_booster().save_raw("json"))
    forest = document["learner"]["gradient_booster"]["model"]
    del forest["trees"][-1], forest["tree_info"][-1]
    forest["gbtree_model_param"]["num_trees"], forest["iteration_indptr"][-1] = "26", 26
    booster = xgboost.Booster(model_file=bytearray(json.dumps(document), "utf-8"))
    thinned(booster)
    thinned(booster, sparse.csr_matrix(FRESH))


def test_lightgbm_holds_its_intercept_in_the_first_round():
    model = lgb().fit(X, VALUES)
    pool = adapt(model).read(FRESH)
    assert pool.offset[0, 0] == pytest.approx(VALUES.mean())
    assert np.allclose(pool.combine(np.arange(9) < 3), model.predict(FRESH, num_iteration=3))
    small = thinned(model)
    assert small.n_estimators == small.n_estimators_ == small.booster_.num_trees() == 4
    assert small.feature_importances_.sum() == adapt(small).n_nodes() // 2 - 2


def test_lightgbm_does_not_store_init_score():
    model = lgb().fit(X, VALUES, init_score=np.full(400, 100.0))
    assert abs(thinned(model).predict(FRESH).mean()) < 1


def test_catboost_keeps_its_scale_bias_threshold_and_settings():
    model = cat("Classifier").fit(X, np.array(["no", "yes"])[TWO])
    model.set_scale_and_bias(0.5, [0.3])
    model.set_probability_threshold(0.7)
    small = thinned(model)
    assert small.get_probability_threshold() == 0.7
    assert small.get_params() == model.get_params() | {"iterations": 4}
    assert small.get_all_params()["loss_function"] == "Logloss"
    assert small.get_feature_importance().sum() == pytest.approx(100)


def test_catboost_stays_symmetric_where_its_trees_are():
    adapter = adapt(cat().fit(X, VALUES))
    thinned(adapter.model).shrink(1)  # which only symmetric models can
    trees = adapter.read_trees()
    cut = trees.keep(~np.isin(np.arange(trees.n_nodes), [31, 32]))
    assert adapt(adapter.write_trees(cut)).n_nodes() == trees.n_nodes - 2


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingRegressor(n_estimators=9, loss="quantile", alpha=0.9),
        HistGradientBoostingRegressor(max_iter=9, loss="quantile", quantile=0.9),
        xgb(objective="reg:quantileerror", quantile_alpha=0.9),
        lgb(objective="quantile", alpha=0.9),
        cat(loss_function="Quantile:alpha=0.9"),
    ],
)
def test_a_quantile_is_judged_as_one(model):
    assert adapt(model.fit(X, VALUES)).objective.quantile == pytest.approx(0.9)


def is_recognised(model, rows, y):
    adapter = adapt(model)
    target = Target.of(y, adapter.classes, len(y))
    return adapter.find_overlap(rows, adapter.read(rows), target) is not None


@pytest.mark.parametrize("make", [xgb, lgb, cat])
def test_training_rows_are_recognised_shuffled_or_among_others(make):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(3000, 8))
    y = (rows[:, :4].sum(axis=1) + rng.normal(size=3000) > 0) * 1
    model = make("Classifier", subsample=0.8, scale_pos_weight=3)
    model.set_params(**{"iterations" if make is cat else "n_estimators": 30})
    model.fit(rows[:1500], y[:1500])
    for seen in (rng.permutation(1500), np.arange(2000), np.arange(1100)):
        assert is_recognised(model, rows[seen], y[seen])
    for fresh in (slice(1500, None), slice(1500, 1520), slice(2000, 2400)):
        assert not is_recognised(model, rows[fresh], y[fresh])
    with pytest.raises(ValueError, match="trained on"):
        skprune.prune(model, rows[:1500], y[:1500])


@pytest.mark.parametrize("make", [xgb, lgb])
def test_every_other_point_of_a_grid_is_fresh(make):
    rows = np.linspace(0, 6, 1200)[:, None]
    y = np.sin(rows[:, 0]) + np.random.default_rng(0).normal(size=1200) / 3
    model = make(n_estimators=100).fit(rows[::2], y[::2])
    assert is_recognised(model, rows[::2], y[::2])
    assert not is_recognised(model, rows[1::2], y[1::2])
