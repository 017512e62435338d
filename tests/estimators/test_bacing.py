import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import skprune
from skprune import BacingClassifier, LinearSVM
from skprune.data.target import Target
from skprune.metrics import lift_score
from skprune.models import adapt


def table(n_rows=200, n_classes=2, **options):
    return make_classification(
        n_rows, 8, n_informative=5, n_classes=n_classes, random_state=0, **options
    )


def counts_of(model, n_rows):
    return [np.bincount(bag, minlength=n_rows) for bag in model.estimators_samples_]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("lift", [None, 0.2])
def test_the_estimator_checks(lift):
    reason = "as in scikit-learn's bagging, repeated rows change the draws"
    drawn = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    model = BacingClassifier(n_estimators=5, lift=lift)
    failing = dict.fromkeys(drawn, reason)
    for result in check_estimator(model, expected_failed_checks=failing, on_fail=None):
        # Some versions use labels of which the positive one is in doubt, and then must be named.
        cause = result["exception"] and str(result["exception"].__cause__ or result["exception"])
        assert result["status"] != "failed" or "pos_label" in cause


@pytest.mark.parametrize("cost", ["constant", lambda u: 0.3])
def test_a_constant_cost_is_exactly_bagging(cost):
    X, y = table()
    svm = LinearSVM(standardize=False)
    model = BacingClassifier(svm, 9, cost=cost).fit(X, y)
    votes = []
    for member, counts in zip(model.estimators_, counts_of(model, 200), strict=True):
        assert np.array_equal(member.coef_, svm.fit(X, y, counts).coef_)
        votes.append(svm.predict(X))
    assert np.array_equal(model.predict_proba(X)[:, 1], np.mean(votes, axis=0))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_follows_the_plain_procedure(n_classes):
    X, y = table(120, n_classes)
    model = BacingClassifier(SVC(), 6, cost="squared").fit(X, y)
    margins, tally = np.zeros(120), np.zeros((120, n_classes))
    for index, counts in enumerate(counts_of(model, 120)):
        weights, bag = counts * (1 - margins) ** 2, counts > 0
        member = SVC().fit(X[bag], y[bag], (120 * weights / weights.sum())[bag])
        tally[~bag, member.predict(X[~bag])] += 1
        right, cast = tally[np.arange(120), y], tally.sum(axis=1)
        margins = (right - (cast - right)) / (cast + 1)
        error = np.mean((tally.argmax(axis=1) != y)[cast > 0])
        assert model.oob_curve_[index] == pytest.approx(error)
    assert model.margins_ == pytest.approx(margins)


def test_lift_margins_are_measured_from_the_cut_off():
    X, y = table(300, weights=[0.85])
    model = BacingClassifier(n_estimators=25, lift=0.1).fit(X, y)
    unseen = np.array(counts_of(model, 300)) == 0
    each = [1 / (1 + np.exp(-member.decision_function(X))) for member in model.estimators_]
    scores = np.average(each, axis=0, weights=unseen)
    above = ((scores[:, None] < scores).sum(axis=1) + 0.5) / 300
    assert model.margins_ == pytest.approx((2 * y - 1) * (0.1 - above) / (0.1 + above))
    assert model.oob_curve_[-1] == pytest.approx(lift_score(y, scores, share=0.1))
    assert np.mean(scores > model.threshold_ + 1e-12) == pytest.approx(0.1, abs=0.004)


def test_lift_scores_rank_finely_and_beat_bagging():
    X, y = table(6000, weights=[0.9])
    lifts = {}
    for cost in ("auto", "constant"):
        model = BacingClassifier(n_estimators=30, lift=0.05, cost=cost).fit(X[:1500], y[:1500])
        scores = model.predict_proba(X[1500:])[:, 1]
        assert len(np.unique(scores)) == len(scores)
        lifts[cost] = lift_score(y[1500:], scores)
    assert lifts["auto"] > lifts["constant"]


def test_lift_never_aims_at_the_wrong_class_unasked():
    X, y = table(300, weights=[0.85])
    labels = np.where(y, "churn", "stay")
    with pytest.raises(ValueError, match="pos_label='churn'"):
        BacingClassifier(lift=0.1).fit(X, labels)
    model = BacingClassifier(n_estimators=10, lift=0.1)
    coded = model.fit(X, y).predict_proba(X)[:, 1]
    named = model.set_params(pos_label="churn").fit(X, labels).predict_proba(X)[:, 0]
    assert named == pytest.approx(coded, abs=1e-6)


def test_rows_of_no_weight_teach_nothing():
    X, y = table()
    weights, model = np.arange(200) >= 50, BacingClassifier(n_estimators=5)
    before = model.fit(X, y, weights).predict_proba(X)
    assert np.array_equal(model.fit(X, y ^ ~weights, weights).predict_proba(X), before)


def test_a_lone_row_of_a_class_is_redrawn():
    X, y = table(30)[0], np.arange(30) == 0
    assert all(0 in bag for bag in BacingClassifier().fit(X, y).estimators_samples_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": KNeighborsClassifier()}, "takes no sample_weight"),
        ({"estimator": "svm"}, "must be a scikit-learn classifier"),
        ({"cost": "sqared"}, "Did you mean 'squared'"),
        ({"cost": lambda u: u - 1}, "not negative"),
        ({"lift": 5}, "0.05 for 5%"),
        ({"n_estimators": 0}, "at least 1"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BacingClassifier(**settings).fit(*table())


@pytest.mark.parametrize("rows", [slice(300), slice(300, None)], ids=["training", "fresh"])
@pytest.mark.parametrize(
    "settings", [{}, {"lift": 0.1}, {"estimator": DecisionTreeClassifier(max_depth=4)}]
)
def test_prune_gives_a_smaller_bacing_model(settings, rows):
    X, y = table(600)
    X = pd.DataFrame(X).add_prefix("x")
    model = BacingClassifier(n_estimators=15, **settings).fit(X[:300], y[:300])
    before = pickle.dumps(model)
    result = skprune.prune(model, X[rows], y[rows], max_members=5, method="reduce_error")
    assert type(result.model) is BacingClassifier
    assert len(result.model.estimators_) == len(result.members) <= 5
    assert result.model.predict_proba(X) == pytest.approx(
        adapt(model).read(X).combine(np.isin(range(15), result.members))
    )
    assert result.front.objective == ("balanced_brier" if "lift" in settings else "brier")
    assert pickle.dumps(model) == before


def overlap(model, X, y):
    adapter = adapt(model)
    return adapter.find_overlap(X, adapter.read(X), Target.of(y, model.classes_, len(y)))


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_training_rows_are_recognised_in_any_order_and_mixture(form):
    X, y = table(400)
    model = BacingClassifier(n_estimators=6).fit(X[:200], y[:200])
    rows = np.random.default_rng(0).permutation(400)[:150]
    unseen = np.array(counts_of(model, 400))[:, rows] == 0
    assert np.array_equal(overlap(model, form(X[rows]), y[rows]).out_of_bag, unseen)
    assert overlap(model, form(X[200:]), y[200:]) is None


def test_fresh_rows_that_happen_to_repeat_are_fresh():
    X, y = table(600)
    X = X > 0
    model = BacingClassifier(n_estimators=4).fit(X[:300], y[:300])
    assert overlap(model, X[300:], y[300:]) is None
    assert overlap(model, X[:300], y[:300]) is not None


@pytest.mark.parametrize("n_rows", [100, 3000])
def test_a_pruned_model_refuses_its_training_rows(n_rows):
    X, y = make_classification(2 * n_rows, 6, random_state=0)
    seen, fresh = (X[::2], y[::2]), (X[1::2], y[1::2])
    quick = {"method": "reduce_error", "cv": None}
    small = skprune.prune(BacingClassifier(n_estimators=12).fit(*seen), *seen, **quick).model
    smaller = skprune.prune(small, *fresh, **quick).model
    for model in small, smaller:
        with pytest.raises(ValueError, match="does not keep its bags"):
            skprune.prune(model, seen[0][::-2], seen[1][::-2], **quick)
    assert skprune.prune(small.fit(*fresh), *fresh, **quick).members.size
