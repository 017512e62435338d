import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import mean_squared_error
from sklearn.neighbors import KNeighborsClassifier

from skprune import compress, prune
from skprune.data.target import Target
from skprune.reporting.scores import paired_interval
from skprune.result import Candidates

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")

MODELS = [
    ensemble.RandomForestClassifier(oob_score=True),
    ensemble.RandomForestClassifier(min_samples_leaf=5, class_weight="balanced"),
    ensemble.ExtraTreesClassifier(),
    ensemble.RandomForestRegressor(oob_score=True),
    ensemble.ExtraTreesRegressor(),
    ensemble.BaggingClassifier(max_features=0.6, oob_score=True),
    ensemble.BaggingClassifier(KNeighborsClassifier(3, algorithm="brute"), max_samples=8),
    ensemble.BaggingRegressor(bootstrap_features=True),
    ensemble.BaggingRegressor(Ridge(), max_features=0.5),
]


def fitted(model, n_members=25, change=lambda X: X):
    """The fitted model, with 200 rows to select on and 200 to test on."""
    if is_classifier(model):
        X, y = make_classification(600, 8, n_informative=5, n_classes=3, random_state=0)
        y = np.array(["ant", "bee", "cat"])[y]
    else:
        X, y = make_regression(600, 8, noise=20, random_state=0)
    model = clone(model).set_params(n_estimators=n_members, random_state=0)
    model.fit(change(X[:200]), y[:200])
    return model, (change(X[200:400]), y[200:400]), (change(X[400:]), y[400:])


@pytest.fixture(scope="module")
def forest():
    return fitted(ensemble.RandomForestClassifier(), 40)


def loss_of(model, X, y):
    if is_classifier(model):
        return ((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1).mean()
    return mean_squared_error(y, model.predict(X))


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_result_is_a_small_model_of_the_same_class_that_predicts_what_was_scored(model):
    model, (X, y), _ = fitted(model)
    before = pickle.dumps(model)
    result = prune(model, X, y, max_members=5, objective="brier" if is_classifier(model) else "mse")
    small = result.model
    assert type(small) is type(model)
    assert small.n_estimators == len(small.estimators_) == len(result.members) <= 5
    assert loss_of(small, X, y) == pytest.approx(result.point.loss)
    assert not [name for name in vars(small) if name.startswith("oob_") and name.endswith("_")]
    assert getattr(small, "_sample_weight", None) is None
    assert not set(map(id, small.estimators_)) & set(map(id, model.estimators_))
    assert b"skprune" not in pickle.dumps(small)
    assert result.n_bytes == len(pickle.dumps(small)) < 0.4 * len(before)
    assert pickle.dumps(model) == before


def test_members_without_probabilities_vote():
    model, (X, y), _ = fitted(ensemble.BaggingClassifier(RidgeClassifier(), max_features=0.5))
    result = prune(model, X, y, objective="brier")
    assert loss_of(result.model, X, y) == pytest.approx(result.point.loss)
    with pytest.raises(ValueError, match="every member is a tree"):
        prune(model, X, y, max_nodes=100)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[5], MODELS[7]], ids=str)
@pytest.mark.parametrize(
    "change",
    [
        lambda X: pd.DataFrame(X, columns=list("abcdefgh"), index=np.arange(len(X))[::-1]),
        sparse.coo_array,
        lambda X: np.where(np.abs(X) > 1.5, np.nan, X),
        lambda X: X.round(1).tolist(),
    ],
    ids=["frame", "sparse", "nan", "lists"],
)
def test_any_table_that_the_model_takes(model, change):
    model, (X, y), test = fitted(model, change=change)
    result = prune(model, X, pd.Series(y), objective="brier" if is_classifier(model) else "mse")
    assert loss_of(result.model, X, y) == pytest.approx(result.point.loss)
    assert result.report(*test).n_rows == 200


@pytest.mark.parametrize(
    ("name", "limit", "size"),
    [
        ("max_members", 4, lambda model: len(model.estimators_)),
        ("max_nodes", 300, lambda model: sum(tree.tree_.node_count for tree in model)),
        ("max_bytes", 30_000, lambda model: len(pickle.dumps(model))),
    ],
)
def test_budgets_are_met_and_used(forest, name, limit, size):
    model, held, _ = forest
    for result in prune(model, *held, **{name: limit}), prune(model, *held).at(**{name: limit}):
        assert limit / 2 < size(result.model) <= limit
        assert result.n_nodes == sum(tree.tree_.node_count for tree in result.model)


@pytest.mark.parametrize("cost", ["members", "bytes"])
def test_a_limit_in_bytes_builds_few_models_and_finds_the_same_one(cost, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2, 900, 3)), rng.normal(size=(2, 900))
    model = ensemble.RandomForestRegressor(150, max_samples=60, random_state=0).fit(X[0], y[0])
    result = prune(model, X[1], y[1], cost=cost, cv=None)
    assert len(result.front) > 20
    built, build = [], Candidates.build
    monkeypatch.setattr(Candidates, "build", lambda *given: built.append(1) or build(*given))
    small = result.at(max_bytes=25_000)
    assert len(built) <= 15
    monkeypatch.setattr("skprune.sizing.rule._SPARES", 1000)
    assert result.at(max_bytes=25_000).index == small.index


@pytest.mark.parametrize("cost", ["nodes", "bytes", "latency", np.arange(1, 41)], ids=str)
def test_costs(forest, cost):
    model, held, _ = forest
    result = prune(model, *held, cost=cost, cv=None)
    assert (np.diff(result.front.costs) > 0).all()
    limit = result.front.costs[len(result.front) // 2]
    assert result.at(max_cost=limit).point.cost == limit


def test_the_default_is_smaller_and_about_as_good_and_repeatable(forest):
    model, held, test = forest
    result = prune(model, *held)
    assert 5 <= len(result.members) <= 30
    assert result.model.score(*test) >= model.score(*test) - 0.03
    assert_array_equal(prune(model, *held, n_jobs=2).members, result.members)
    assert len(result.at(tolerance=0.2).members) < len(result.members)
    assert_array_equal(
        pickle.loads(pickle.dumps(result)).at(max_members=3).members,
        result.at(max_members=3).members,
    )


def test_the_held_out_loss_is_not_the_search_loss():
    """With labels that are pure noise, the search finds a gain and the estimate does not."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 5)), rng.integers(2, size=600)
    model = ensemble.RandomForestClassifier(60, random_state=0).fit(X[:300], y[:300])
    result = prune(model, X[300:], y[300:], objective="error")
    assert result.front.losses[-1] < 0.42
    assert result.held_out.losses[len(result.front) - 1] > 0.45


@pytest.mark.parametrize("class_weight", ["balanced", {1: 9}], ids=str)
def test_a_forests_class_weights_survive(class_weight):
    X, y = make_classification(4000, 8, weights=[0.9], class_sep=0.5, random_state=0)
    model = ensemble.RandomForestClassifier(40, max_depth=3, class_weight=class_weight)
    model.set_params(random_state=0).fit(X[:1000], y[:1000])
    result = prune(model, X[1000:2000], y[1000:2000])
    assert result.held_out.metric == "weighted_error"
    before, after = (m.predict(X[2000:][y[2000:] == 1]).mean() for m in (model, result.model))
    assert after >= before - 0.08


@pytest.mark.parametrize("verb", [prune, compress])
def test_a_handful_of_rows_cannot_justify_a_smaller_default(verb):
    model, (X, y), _ = fitted(ensemble.RandomForestRegressor(), 8)
    assert_allclose(verb(model, X[:3], y[:3]).model.predict(X), model.predict(X))
    assert len(verb(model, X[:3], y[:3], max_members=2).members) <= 2


def test_rows_of_zero_weight_do_not_count(forest):
    model, (X, y), _ = forest
    weighted = prune(model, X, y, sample_weight=np.arange(200) < 120)
    assert_array_equal(weighted.members, prune(model, X[:120], y[:120]).members)


def test_reading_lazily_changes_nothing(forest, monkeypatch):
    model, held, _ = forest
    expected = prune(model, *held)
    monkeypatch.setattr("skprune._prune.members._MOST_CELLS_IN_MEMORY", 0)
    monkeypatch.setattr("skprune.data.pool.BLOCK_CELLS", 1)
    assert_array_equal(prune(model, *held).members, expected.members)


def test_report(forest):
    model, held, (X, y) = forest
    result = prune(model, *held, max_members=1)
    report = result.report(X, y)
    assert report.before.loss == pytest.approx(1 - model.score(X, y))
    assert report.after.loss == pytest.approx(1 - result.model.score(X, y))
    assert (report.before.members, report.after.nodes) == (40, result.n_nodes)
    assert report.interval[0] < report.change < report.interval[1]
    assert report.to_frame().loc["bytes", "after"] == result.n_bytes
    assert "rows): worse." in report.verdict


def test_the_interval_is_the_paired_t_interval():
    differences = np.random.default_rng(0).normal(size=50)
    expected = stats.ttest_1samp(differences, 0).confidence_interval()
    assert_allclose(paired_interval(differences, Target(np.zeros(50))), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_members": 0}, "at least 1"),
        ({"max_nodes": 3}, "the smallest has"),
        ({"max_bytes": 100}, "the smallest has"),
        ({"tolerance": -1}, "at least 0"),
        ({"objective": "mse"}, "'mse' is for regression"),
        ({"cost": "size"}, "Unknown cost"),
        ({"groups": [1, 2]}, "200 rows"),
        ({"X": np.empty((0, 8)), "y": []}, "no rows"),
        ({"X": np.zeros((200, 3))}, "expecting 8 features"),
        ({"y": ["ant"] * 200}, "only one class"),
        ({"y": ["ant", "dog"] * 100}, "'dog'"),
        ({"model": Ridge()}, "Ridge is not an ensemble"),
        ({"model": ensemble.RandomForestClassifier()}, "not fitted"),
    ],
)
def test_bad_input_is_named(forest, options, message):
    model, (X, y), _ = forest
    with pytest.raises((ValueError, TypeError, NotFittedError), match=message):
        prune(**{"model": model, "X": X, "y": y} | options)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[5]], ids=str)
def test_columns_are_matched_by_name(model):
    model, (X, y), _ = fitted(model, change=lambda X: pd.DataFrame(X, columns=list("abcdefgh")))
    assert_array_equal(prune(model, X[X.columns[::-1]], y).members, prune(model, X, y).members)


def test_a_subclass_with_its_own_rule_is_refused():
    class MedianForest(ensemble.RandomForestRegressor):
        def predict(self, X):
            return np.median([tree.predict(X) for tree in self], axis=0)

    model, held, _ = fitted(MedianForest())
    with pytest.raises(TypeError, match="does not predict what its members add up to"):
        prune(model, *held)
