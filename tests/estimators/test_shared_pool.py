from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator

from skprune import SharedPoolClassifier
from skprune.estimators import _sharing

TRAIN, TEST = slice(1000), slice(1000, None)


def customers():
    """Three products follow one taste, and one follows another."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 10))
    taste, other = X[:, 0] + X[:, 1], 2 * X[:, 2]
    wants = {"tent": taste - 2, "boots": taste - 2, "canoe": taste - 6, "radio": other - 2}
    return X, pd.DataFrame({k: v + rng.logistic(size=8000) > 0 for k, v in wants.items()})


X, Y = customers()


def fitted(Y=Y, **settings):
    return SharedPoolClassifier(n_estimators=6, sample_size=100, **settings).fit(X[TRAIN], Y[TRAIN])


def aucs(model, Y=Y):
    return roc_auc_score(Y[TEST], model.predict_proba(X[TEST]), average=None)


@pytest.mark.filterwarnings("ignore")
def test_the_estimator_checks():
    check_estimator(SharedPoolClassifier(n_estimators=3, sample_size=40))


def test_a_rare_target_borrows_from_its_kin_and_a_stranger_keeps_to_itself():
    shared, alone = fitted(), fitted(own_share=1)
    gains, table = aucs(shared) - aucs(alone), shared.sharing_table()
    assert gains[2] > 0.1
    assert gains.min() > -0.01
    assert table.loc["canoe", ["tent", "boots"]].sum() > table.loc["canoe", "radio"]
    assert table.loc["radio"].sum() == table.loc["radio", "radio"]
    assert np.array_equal(alone.sharing_table(), 6 * np.eye(4))


@pytest.mark.parametrize("method", ["sdp", "kappa", "caruana"])
def test_other_methods_choose_too(method):
    model = fitted(method=method, max_members=5, own_share=0)
    sizes = model.sharing_table().sum(axis=1)
    assert (sizes == 5).all() if method == "sdp" else sizes.between(1, 5).all()
    assert aucs(model)[[0, 1, 3]].min() > 0.65


def test_each_member_in_use_runs_once():
    calls = Counter()

    class Counting(GaussianNB):
        def predict_proba(self, X):
            calls[id(self)] += 1
            return super().predict_proba(X)

    model = fitted(estimator=Counting(), max_members=4, own_share=0)
    each = np.array([member.predict_proba(X[:9])[:, 1] for member in model.estimators_])
    calls.clear()
    assert model.predict_proba(X[:9]) == pytest.approx((model.weights_ @ each).T)
    assert calls == {id(model.estimators_[j]): 1 for j in model.weights_.nonzero()[1]}


def test_no_score_comes_from_a_member_that_saw_the_row():
    rng = np.random.default_rng(0)
    seen = rng.random((4, 300)) < 0.6
    scores = np.where(seen, 9, rng.random(seen.shape))
    filled = _sharing.with_stand_ins(scores, seen, rng)
    assert filled.max() < 1
    assert np.array_equal(filled[~seen], scores[~seen])
    assert (filled[:, None] == scores).any(axis=1)[:, ~seen.all(axis=0)].all()


def test_memorised_labels_look_no_better_than_chance():
    noise = np.random.default_rng(1).random(1000) < 0.1
    grower = SharedPoolClassifier(n_estimators=6)._grower(X[TRAIN].astype(np.float32))
    _, scores = grower.grow(noise, np.arange(1000), np.random.default_rng(0))
    assert roc_auc_score(noise, scores.mean(axis=0)) == pytest.approx(0.5, abs=0.1)


def test_targets_with_no_positive_or_one_are_handled():
    awkward = Y.assign(never=False, always=True, once=np.arange(8000) == 3)
    with pytest.warns(UserWarning, match="'never', 'always'"):
        model = fitted(awkward)
    assert model.predict(X[TEST])[:, 4:6].mean(axis=0).tolist() == [0, 1]
    assert np.isfinite(model.predict_proba(X[TEST])).all()
    assert model.sharing_table().loc["never"].sum() == 0


def test_threads_do_not_change_the_result():
    assert np.array_equal(fitted().weights_, fitted(n_jobs=2).weights_)


@pytest.mark.parametrize("n_targets", [2, 4])
def test_cross_validation_scores_every_target(n_targets):
    model, chosen = SharedPoolClassifier(n_estimators=3), Y.iloc[TRAIN, :n_targets]
    assert cross_val_score(model, X[TRAIN], chosen, cv=2, scoring="roc_auc").min() > 0.6


@pytest.mark.parametrize("source", ["both", "borrowed", "own"])
def test_a_new_target_leaves_the_others_alone(source):
    old = Y.drop(columns="boots")
    model = fitted(old)
    before, members = model.predict_proba(X[TEST]), list(model.estimators_)
    model.add_target(X[:60], Y["boots"][:60], name="boots", source=source)
    after, taken = model.predict_proba(X[TEST]), model.sharing_table().loc["boots"]
    assert np.array_equal(after[:, :3], before)
    assert model.estimators_[: len(members)] == members
    assert (taken["boots"] > 0, taken["tent"] > 0) == (source != "borrowed", source != "own")
    assert roc_auc_score(Y["boots"][TEST], after[:, 3]) > 0.6


def test_a_new_target_with_one_positive_only_borrows():
    taken = fitted().add_target(X[:20], np.arange(20) == 0).sharing_table().loc[4]
    assert taken.sum() > taken[4] == 0


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0, 0], {}, "only one class"),
        (["yes", "no", "no"], {}, "needs 0 and 1"),
        ([1, 0, 0], {"name": "tent"}, "already a target"),
        ([1, 0, 0], {"source": "borowed"}, "Did you mean 'borrowed'"),
    ],
)
def test_a_refused_target_changes_nothing(y, options, message):
    model = fitted(own_share=1)
    with pytest.raises(ValueError, match=message):
        model.add_target(X[:3], y, **options)
    assert model.predict(X[:3]).shape == (3, 4)
