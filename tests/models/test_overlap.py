"""Training rows are recognised, and then scored out of bag or refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier

from skprune import prune
from skprune.data.target import Target
from skprune.models import adapt

X, Y = make_classification(2000, 10, n_informative=5, flip_y=0.1, weights=[0.7], random_state=0)
VALUES = X[:, 0] + np.random.default_rng(0).normal(size=len(X))
TRAIN = np.arange(500)
ROWS = {
    "in order": TRAIN,
    "shuffled": np.random.default_rng(0).permutation(500),
    "with fresh rows": np.arange(800)[::-1],
    "a part": TRAIN[::2],
    "the first rows": TRAIN[:300],
}
MODELS = {
    "forest": ensemble.RandomForestClassifier(),
    "balanced": ensemble.RandomForestClassifier(class_weight="balanced"),
    "big leaves": ensemble.RandomForestClassifier(min_samples_leaf=4),
    "regressor": ensemble.RandomForestRegressor(),
    "bagging": ensemble.BaggingClassifier(max_features=0.8),
    "neighbours": ensemble.BaggingClassifier(KNeighborsClassifier(1)),
    "extra": ensemble.ExtraTreesClassifier(),
}


def fit(name):
    model = clone(MODELS[name]).set_params(n_estimators=50, random_state=0)
    y = Y if is_classifier(model) else VALUES
    return model.fit(X[TRAIN], y[TRAIN]), y


def overlap(model, X, y):
    adapter = adapt(model)
    return adapter.find_overlap(X, adapter.read(X), Target.of(y, adapter.classes, len(y)))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "extra"])
def test_rows_in_order_get_the_models_own_bags(name):
    model, y = fit(name)
    expected = [~np.isin(TRAIN, bag) for bag in model.estimators_samples_]
    assert_array_equal(overlap(model, X[TRAIN], y[TRAIN]).out_of_bag.read(slice(None)), expected)


@pytest.mark.parametrize("rows", ["in order", "shuffled", "with fresh rows"])
@pytest.mark.parametrize("name", ["forest", "big leaves", "regressor", "bagging"])
def test_the_loss_on_training_rows_is_the_models_out_of_bag_loss(name, rows):
    model, y = fit(name)
    result = prune(model, X[ROWS[rows]], y[ROWS[rows]])
    twin = clone(model).set_params(oob_score=True).fit(X[TRAIN], y[TRAIN])
    honest = twin.oob_decision_function_[:, 1] if is_classifier(model) else twin.oob_prediction_
    fresh = model.predict_proba(X[500:])[:, 1] if is_classifier(model) else model.predict(X[500:])
    losses = (np.concatenate([honest, fresh]) - y) ** 2
    pairs = np.where(ROWS[rows] < 500, np.exp(-2), 1)  # the share of pairs that missed the row
    expected = np.average(losses[ROWS[rows]], weights=pairs)
    assert result.held_out.original == pytest.approx(expected, rel=0.25)
    assert len(result.members) >= 10


@pytest.mark.parametrize("name", MODELS)
def test_fresh_rows_are_left_alone(name):
    model, y = fit(name)
    for rows in slice(500, 600), slice(500, 1000), slice(500, None):
        assert overlap(model, X[rows], y[rows]) is None


@pytest.mark.parametrize(
    ("name", "rows", "reason"),
    [
        ("extra", "in order", "bootstrap=False"),
        ("extra", "shuffled", "bootstrap=False"),
        ("extra", "a part", "bootstrap=False"),
        ("forest", "a part", "not the whole training set"),
        ("regressor", "a part", "not the whole training set"),
        ("big leaves", "the first rows", "not the whole training set"),
        ("neighbours", "shuffled", "training order"),
    ],
)
def test_training_rows_with_no_way_out_of_bag_are_refused(name, rows, reason):
    model, y = fit(name)
    with pytest.raises(ValueError, match=f"trained on.*{reason}"):
        prune(model, X[ROWS[rows]], y[ROWS[rows]])


def test_an_objective_that_has_no_out_of_bag_form_is_refused_unless_told_otherwise():
    model, y = fit("forest")
    with pytest.raises(ValueError, match=r"training rows.*'error'"):
        prune(model, X[TRAIN], y[TRAIN], objective="error")
    assert prune(model, X[TRAIN], y[TRAIN], objective="error", assume_fresh=True).point.loss < 0.01


def test_leaves_read_in_runs_on_threads_are_the_forests(monkeypatch):
    monkeypatch.setattr("skprune.models.bagged._RUN_ROWS", 64)
    X, y = make_classification(300, random_state=0)
    forest = ensemble.RandomForestClassifier(12, random_state=0).fit(X, y)
    adapter = adapt(forest)
    adapter.n_jobs = 2
    assert np.array_equal(list(adapter.each_trees_leaves(X)), forest.apply(X).T)
