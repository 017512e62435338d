"""Each library's boosters, and each kind of bagged trees. A build checks itself against its fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import skprune
from skprune import CompressedClassifier, CompressedRegressor, compress
from skprune.models import Predictor, count_nodes
from tests.models.booster_cases import CASES as BOOSTERS
from tests.models.cases import Case


def balanced_forest(X, y):
    from imblearn.ensemble import BalancedRandomForestClassifier

    return BalancedRandomForestClassifier(10, random_state=0).fit(X, y)


BAGGED = [
    Case("extra-trees", ensemble.ExtraTreesClassifier(10, random_state=0).fit, nan=True),
    Case("bagging", ensemble.BaggingClassifier(max_features=0.8, random_state=0).fit, frame=True),
    Case("bagging-values", ensemble.BaggingRegressor(random_state=0).fit, task="regression"),
    Case("balanced-forest", balanced_forest, task="binary", needs="imblearn"),
]


@pytest.mark.parametrize("case", [*BAGGED, *BOOSTERS], ids=lambda case: case.name)
def test_a_few_nodes_follow_the_model(case):
    if case.needs:
        pytest.importorskip(case.needs)
    train, _, (X, _) = case.data()
    model = case.fit(*train)
    most = min(count_nodes(model) // 2, 120)
    small = compress(model, train[0], max_nodes=most).model
    old, new = (Predictor(each).output(X) for each in (model, small))
    assert count_nodes(small) <= most
    assert np.mean((new - old) ** 2) < 0.3 * old.var(axis=0).mean()


@pytest.mark.parametrize("into", ["lightgbm", "xgboost", "sklearn", "forest"])
def test_a_stack_on_text_and_gaps_becomes_any_kind(into):
    if into in ("lightgbm", "xgboost"):
        pytest.importorskip(into)
    (X, y), _, (new, truth) = Case("", None, "binary", "codes", categories=True, nan=True).data()
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]), remainder=SimpleImputer()
    )
    members = [LogisticRegression(), ensemble.RandomForestClassifier(10, random_state=0)]
    pipelines = [(str(at), make_pipeline(columns, own)) for at, own in enumerate(members)]
    stack = ensemble.StackingClassifier(pipelines, cv=2).fit(X, y)
    small = compress(stack, X, y, into=into, max_nodes=100).model
    assert count_nodes(small) <= 100
    assert small.score(new, truth) > stack.score(new, truth) - 0.03


def as_for_a_forest(estimator):
    reason = "a weight and a repeat draw different bootstrap samples"
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        CompressedClassifier(
            ensemble.RandomForestClassifier(2, max_depth=4), max_nodes=15, cv=2, time_limit=1e-9
        ),
        CompressedRegressor(
            ensemble.RandomForestRegressor(2, max_depth=4), max_nodes=15, cv=2, time_limit=1e-9
        ),
    ],
    expected_failed_checks=as_for_a_forest,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("into", ["sklearn", "forest"])
def test_a_gap_in_text_is_one_gap_however_it_is_written(into):
    class Rule:
        def predict(self, X):
            return 5.0 * X.town.isna() + (X.town == "b") + X["size"]

    rng = np.random.default_rng(0)
    town = pd.Series(rng.choice(["a", "b", None], 300), dtype=object)
    X = pd.DataFrame({"town": town, "size": rng.random(300)})
    small = compress(Rule(), X, into=into, max_nodes=40).model
    for rows in X, X.where(X.notna(), np.nan):
        np.testing.assert_allclose(small.predict(rows), Rule().predict(X), atol=0.4)


def test_names_that_lightgbm_respells_are_still_the_users_own():
    pytest.importorskip("lightgbm")
    (X, y), _, _ = Case("", None, "binary", frame=True).data()
    X = X.rename(columns=lambda name: f"size [{name}]")
    model = ensemble.RandomForestClassifier(5, random_state=0).fit(X, y)
    limits = {"max_nodes": 40, "max_features": 3, "feature_costs": {"size [b]": 9}}
    result = compress(model, X.iloc[:, ::-1], into="lightgbm", **limits)
    fast, wanted = skprune.compile(result), result.model.predict_proba(X)
    assert "size__b_" not in result.features
    np.testing.assert_allclose(fast.predict_proba(X.iloc[:, ::-1]), wanted, atol=1e-6)
    np.testing.assert_allclose(fast.predict_proba(X.iloc[0].to_dict()), wanted[:1], atol=1e-6)


@pytest.mark.parametrize("kind", [ensemble.VotingClassifier, ensemble.StackingClassifier])
def test_members_without_a_seed_give_the_same_bytes_every_time(kind):
    (X, y), _, _ = Case("", None, "binary").data()
    members = [(name, ensemble.RandomForestClassifier(5)) for name in "ab"]
    settings = {"voting": "soft"} if kind is ensemble.VotingClassifier else {"cv": 2}
    model = kind(members, **settings).fit(X, y)
    first, second = (compress(model, X, y, max_nodes=40, cv=2) for _ in range(2))
    assert first.held_out.losses.tolist() == second.held_out.losses.tolist()
    assert pickle.dumps(first.model) == pickle.dumps(second.model)
