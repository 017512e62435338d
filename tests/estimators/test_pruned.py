import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, ensemble
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skprune import PrunedClassifier, PrunedRegressor, compare
from skprune.data.splitting import hold_out
from tests.models.cases import Case

(X, y), HELD, TEST = Case("classes", None, frame=True).data()
QUICK = {"cv": None, "method": "reduce_error"}


def forest(n_estimators=12, **settings):
    return ensemble.RandomForestClassifier(n_estimators, **settings)


def rows_trained_on(model):
    return model.estimator_.estimators_[0].tree_.weighted_n_node_samples[0]


def as_for_a_forest(estimator):
    reason = "A bootstrap of repeated rows is not one of weighted rows; forests fail this too."
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@parametrize_with_checks(
    [
        PrunedClassifier(forest(4), **QUICK),
        PrunedRegressor(ensemble.RandomForestRegressor(4), **QUICK),
    ],
    expected_failed_checks=as_for_a_forest,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_default_is_a_small_repeatable_forest_with_no_trace_of_the_full_one():
    model = PrunedClassifier(max_members=8).fit(X[:150], y[:150])
    assert type(model.estimator_) is ensemble.RandomForestClassifier
    assert len(model.estimator_) == len(model.members_) <= 8
    assert_array_equal(model.feature_names_in_, X.columns)
    assert b"skprune" not in pickle.dumps(model.estimator_)
    assert len(pickle.dumps(model)) < 1.2 * len(pickle.dumps((model.estimator_, model.front_)))
    again = [PrunedClassifier(forest(), **QUICK).fit(X, y).predict_proba(X) for _ in range(2)]
    assert_array_equal(*again)


@pytest.mark.parametrize(
    ("estimator", "settings", "groups", "expected"),
    [
        (forest(), {}, None, 400),
        (forest(), {"validation_fraction": 0.5}, None, 200),
        (forest(), {"objective": "error"}, None, 300),
        (forest(), {"method": "kappa"}, None, 300),
        (forest(bootstrap=False), {}, None, 300),
        (forest(), {}, np.arange(400) // 10, 300),
    ],
)
def test_rows_are_held_out_only_where_out_of_bag_cannot_serve(
    estimator, settings, groups, expected
):
    model = PrunedClassifier(estimator, **QUICK | settings).fit(X, y, groups=groups)
    assert rows_trained_on(model) == pytest.approx(expected, abs=10)


def test_a_target_encoder_does_not_leak_into_the_search():
    rng = np.random.default_rng(0)
    ids, noise = rng.integers(150, size=(400, 3)), rng.integers(2, size=400)
    model = PrunedClassifier(make_pipeline(TargetEncoder(), forest()), **QUICK).fit(ids, noise)
    assert model.front_.losses.min() > 0.2
    assert model.estimator_[-1][0].tree_.weighted_n_node_samples[0] == pytest.approx(300, abs=1)


@pytest.mark.parametrize("seed", range(10))
def test_a_split_keeps_groups_whole_and_trains_on_every_class(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(5, 60, p=[0.6, 0.3, 0.04, 0.03, 0.03])
    for groups in None, rng.integers(12, size=60):
        train, held = hold_out(0.4, 60, rng, labels, groups)
        assert sorted([*train, *held]) == list(range(60))
        assert set(labels[train]) == set(labels)
        assert groups is None or not set(groups[train]) & set(groups[held])


@pytest.mark.parametrize(
    "estimator",
    [
        forest(min_samples_leaf=10),
        ensemble.BaggingClassifier(GaussianNB(), max_features=3),
        ensemble.VotingClassifier(
            [(f"m{d}", DecisionTreeClassifier(max_depth=d)) for d in range(2, 6)]
            + [("linear", LogisticRegression())],
            voting="soft",
        ),
    ],
    ids=["forest", "bagging", "voting"],
)
def test_hard_voting_is_a_majority_vote_and_is_what_was_scored(estimator):
    full = estimator.fit(X, y)
    before = full.predict_proba(X)
    model = PrunedClassifier(FrozenEstimator(full), voting="hard", objective="brier", **QUICK)
    model.fit(*HELD)
    columns = getattr(full, "estimators_features_", None)
    rows = HELD[0] if isinstance(full, ensemble.VotingClassifier) else HELD[0].to_numpy()
    votes = [
        full.estimators_[j].predict(rows if columns is None else rows[:, columns[j]]).astype(int)
        for j in model.members_
    ]
    shares = np.eye(3)[np.array(votes)].mean(axis=0)
    assert_allclose(model.predict_proba(HELD[0]), shares)
    truth = HELD[1][:, None] == model.classes_
    assert model.front_.losses[-1] == pytest.approx(((shares - truth) ** 2).sum(axis=1).mean())
    assert_array_equal(full.predict_proba(X), before)


def test_a_frozen_model_is_not_trained_again_and_its_training_rows_are_recognised():
    full = forest(bootstrap=False, random_state=0).fit(X, y)
    model = PrunedClassifier(FrozenEstimator(full), **QUICK).fit(*HELD)
    for kept, j in zip(model.estimator_, model.members_, strict=True):
        assert_array_equal(kept.tree_.threshold, full[j].tree_.threshold)
    assert compare(full, model, *TEST).after.members == len(model.members_)
    with pytest.raises(ValueError, match="trained on"):
        model.fit(X, y)


def test_a_frozen_list():
    members = [DecisionTreeClassifier(max_depth=depth).fit(X, y) for depth in (1, 4, 6)]
    model = PrunedClassifier(FrozenEstimator(members), **QUICK).fit(*HELD)
    expected = np.mean([members[j].predict_proba(X) for j in model.members_], axis=0)
    assert_allclose(model.predict_proba(X), expected)


def test_in_a_pipeline_in_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), PrunedClassifier(forest(), **QUICK))
    search = GridSearchCV(pipeline, {"prunedclassifier__max_members": [1, 8]}, cv=2).fit(X, y)
    assert search.best_params_ == {"prunedclassifier__max_members": 8}
    assert search.score(*TEST) > 0.7


def test_groups_and_weights_are_routed_through_cross_validation():
    (rows, values), _, _ = Case("values", None, task="regression").data()
    booster = ensemble.GradientBoostingRegressor(n_estimators=15, learning_rate=0.4)
    model = PrunedRegressor(make_pipeline(StandardScaler(), booster), max_members=8, **QUICK)
    params = {"groups": np.arange(400) // 5, "sample_weight": 1 + np.arange(400) % 2}
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(groups=True, sample_weight=True).set_score_request(sample_weight=True)
        scores = cross_val_score(model, rows, values, cv=GroupKFold(2), params=params)
    assert scores.min() > 0.4


@pytest.mark.parametrize(
    ("settings", "fit", "message"),
    [
        ({"estimator": Ridge()}, {}, "needs a scikit-learn style classifier"),
        ({"estimator": [forest()]}, {}, "FrozenEstimator"),
        ({"estimator": LogisticRegression(C=-1)}, {}, "not an ensemble"),
        ({"validation_fraction": 1}, {}, "between 0 and 1"),
        ({"voting": "majority"}, {}, "Unknown voting"),
        ({"method": "pepp"}, {}, "Did you mean 'pep'"),
        ({"max_members": 0}, {}, "at least 1"),
        ({"estimator": forest()}, {"groups": [1, 2]}, "400 rows"),
        ({"estimator": forest()}, {"groups": np.zeros(400)}, "only one group"),
        (
            {"estimator": ensemble.GradientBoostingClassifier(n_estimators=2), "voting": "hard"},
            {},
            "no vote of their own",
        ),
    ],
)
def test_bad_input_is_named(settings, fit, message):
    with pytest.raises((TypeError, ValueError), match=message):
        PrunedClassifier(**settings).fit(X, y, **fit)
