"""The traps of AdaBoost, Voting, Stacking, lists and imbalanced-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import config_context, ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skprune import prune
from skprune.data.target import Target
from skprune.models import adapt, monotone_of
from skprune.models.members import was_trained_on
from tests.models.cases import Case
from tests.models.family_cases import forest, trees

TRAIN, HELD, TEST = Case("classes", None).data()
VALUES = Case("values", None, task="counts").data()
QUICK = {"cv": None, "method": "reduce_error"}


class Backwards(ClassifierMixin, BaseEstimator):
    """A model from another library, which lists its labels in its own order."""

    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        self.classes_ = self.model_.classes_[::-1]
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)[:, ::-1].astype(np.float32)


@pytest.mark.parametrize("labels", [["ant", "bee", "cat"], [7, -1, 3], [True, False, True]])
def test_a_list_is_averaged_by_label_not_by_column(labels):
    X, y = TRAIN[0], np.array(labels)[np.unique(TRAIN[1], return_inverse=True)[1]]
    classes, some = np.unique(y), TRAIN[1] != "ant"
    members = [
        Backwards().fit(X, y),
        DecisionTreeClassifier(max_depth=3).fit(X[some], y[some]),
        RidgeClassifier().fit(X, y),
    ]
    expected = np.zeros((3, len(X), len(classes)))
    for own, member in zip(expected, members[:2], strict=False):
        own[:, np.searchsorted(classes, member.classes_)] = member.predict_proba(X)
    expected[2] = members[2].predict(X)[:, None] == classes
    with config_context(transform_output="pandas"):
        model = adapt(members).rebuild(np.array([1, 2, 1]))
    mean = np.average(expected, axis=0, weights=[1, 2, 1])
    with config_context(transform_output="pandas"):
        assert_allclose(model.predict_proba(X), mean, atol=1e-6)
    assert_array_equal(model.predict(X), classes[mean.argmax(axis=1)])


def test_a_list_takes_other_libraries_models():
    lightgbm, catboost = pytest.importorskip("lightgbm"), pytest.importorskip("catboost")
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    members = [
        lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(*TRAIN),
        catboost.CatBoostClassifier(5, class_names=["cat", "ant", "bee"], **settings).fit(*TRAIN),
    ]
    result = prune(members, *HELD, cost=[2, 1], max_cost=1, **QUICK)
    assert_array_equal(result.model.predict(TEST[0]), members[1].predict(TEST[0]).ravel())
    with pytest.raises(TypeError, match="member_0 of the list is a Booster"):
        prune([members[0].booster_], *HELD)


@pytest.mark.parametrize("cost", ["bytes", "latency", "nodes"])
def test_a_lists_costs_follow_its_members(cost):
    members = [forest(30).fit(*TRAIN), DecisionTreeClassifier(max_depth=2).fit(*TRAIN)]
    adapter = adapt(members)
    costs = {
        "bytes": adapter.member_bytes,
        "nodes": adapter.member_nodes,
        "latency": lambda: adapter.member_latencies(HELD[0]),
    }[cost]()
    assert costs.shape == (2,)
    assert cost == "latency" or costs[0] > 30 * costs[1] > 0


@pytest.mark.parametrize(
    "member",
    [
        DecisionTreeClassifier(random_state=0),
        DecisionTreeClassifier(max_depth=4, random_state=0),
        forest(),
        KNeighborsClassifier(),
        SVC(),
        GaussianNB(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        ensemble.AdaBoostClassifier(GaussianNB(), n_estimators=6),
        ensemble.AdaBoostClassifier(n_estimators=20),
        Ridge(),
    ],
    ids=str,
)
def test_a_member_knows_its_training_rows_in_any_order_and_no_others(member):
    regression = isinstance(member, Ridge)
    parts = VALUES if regression else (TRAIN, HELD, TEST)
    X, y = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    member, rng = clone(member).fit(X[:300], y[:300]), np.random.default_rng(0)

    def recognised(rows):
        target = Target.of(y[rows], None if regression else member.classes_, len(rows))
        return was_trained_on(member, X[rows], target)

    assert recognised(rng.permutation(300))
    for size in 30, 300, 300, 300, 700:
        assert not recognised(300 + rng.permutation(700)[:size])


def test_adaboost_that_stopped_early_or_had_weighted_sparse_rows():
    X, y = TRAIN
    perfect = ensemble.AdaBoostClassifier(DecisionTreeClassifier()).fit(X, y)
    assert len(perfect.estimator_weights_) > len(perfect.estimators_)
    assert_allclose(prune(perfect, *HELD, **QUICK).model.predict_proba(X), perfect.predict_proba(X))
    model = ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=15)
    model.fit(sparse.csr_array(X), y, sample_weight=1 + np.arange(len(y)) % 3)
    assert prune(model, sparse.coo_array(HELD[0]), HELD[1], **QUICK).model.score(*TEST) > 0.6
    with pytest.raises(ValueError, match="trained on"):
        prune(model, X[::-1], y[::-1])


@pytest.fixture(scope="module")
def stumps():
    train, held, test = Case("two", None, task="binary").data()
    return ensemble.AdaBoostClassifier(n_estimators=40, random_state=0).fit(*train), held, test


def test_adaboost_is_reweighted_and_gives_the_scores_that_were_searched(stumps):
    model, (X, y), _ = stumps
    result = prune(model, X, y, max_members=8, objective="brier", **QUICK)
    small = result.model
    assert len(small.estimators_) == len(small.estimator_weights_) == len(result.members)
    assert not np.allclose(small.estimator_weights_, model.estimator_weights_[result.members])
    log_odds = small.decision_function(X) * small.estimator_weights_.sum() / 2
    errors = special.expit(log_odds) - (y == "bee")
    assert np.mean(errors**2) == pytest.approx(result.point.loss)


def test_adaboost_keeps_its_weights_for_the_methods_that_need_votes(stumps):
    model, (X, y), _ = stumps
    result = prune(model, X, y, max_members=8, method="kappa", objective="error", cv=None)
    assert_array_equal(result.model.estimator_weights_, model.estimator_weights_[result.members])
    assert 1 - result.model.score(X, y) == pytest.approx(result.point.loss)


def test_adaboost_weights_that_sum_below_zero_do_not_reverse_it(stumps):
    model, (X, _), _ = stumps
    adapter, weights = adapt(model), np.zeros(40)
    weights[:2] = -1, 0.2
    assert_array_equal(adapter.rebuild(weights).predict(X), adapter.read(X).predict(weights))


def test_members_with_no_say_can_stand_alone():
    model = ensemble.VotingClassifier(trees(n=3), voting="soft", weights=[0, 1, 2]).fit(*TRAIN)
    alone = prune(model, *HELD, cost=[1, 5, 5], max_cost=1, method="exhaustive").model
    assert_allclose(alone.predict_proba(TEST[0]), model.estimators_[0].predict_proba(TEST[0]))
    assert list(alone.named_estimators_) == ["tree_0"]


def test_stacking_with_a_log_link_and_fitted_members():
    members = [(name, tree.fit(*VALUES[0])) for name, tree in trees(DecisionTreeRegressor, 5)]
    model = ensemble.StackingRegressor(members, PoissonRegressor(), cv="prefit").fit(*VALUES[2])
    result = prune(model, *VALUES[1], max_members=2, objective="mse", **QUICK)
    errors = result.model.predict(VALUES[1][0]) - VALUES[1][1]
    assert np.mean(errors**2) == pytest.approx(result.point.loss)
    assert len(result.model.estimators) == len(result.model.get_feature_names_out()) <= 2


def hard_vote_of_frozen_members():
    members = [(name, FrozenEstimator(tree.fit(*TRAIN))) for name, tree in trees(n=3)]
    return ensemble.VotingClassifier(members).fit(*TRAIN)


def tree(y=TRAIN[1]):
    return DecisionTreeClassifier(max_depth=1).fit(TRAIN[0], y)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ensemble.AdaBoostRegressor(n_estimators=2).fit(*VALUES[0]), "weighted median"),
        (
            lambda: ensemble.StackingClassifier(trees(n=2), forest(2), cv=2).fit(*TRAIN),
            "final estimator of this StackingClassifier is a RandomForestClassifier",
        ),
        (lambda: ensemble.VotingClassifier(trees(n=2), weights=[1, -1]).fit(*TRAIN), "Negative"),
        (hard_vote_of_frozen_members, "hard voting needs class indices"),
        (list, "empty"),
        (lambda: [tree(), "model.pkl"], "member_1 of the list is a str"),
        (lambda: [tree(), GaussianNB()], r"member_1 of the list \(GaussianNB\) is not fitted"),
        (lambda: [tree(), Ridge().fit(*VALUES[0])], "mixes classifiers"),
        (lambda: [tree(), tree(np.arange(400) % 3)], "mix text and numbers"),
        (lambda: [("a", tree()), ("a", tree())], "must all differ"),
        (lambda: [tree(np.eye(2)[np.arange(400) % 2])], "multi-output"),
    ],
)
def test_what_cannot_be_rebuilt_exactly_is_refused_by_name(make, message):
    model = make()
    with pytest.raises((TypeError, ValueError), match=message):
        prune(model, *HELD)


@pytest.fixture(scope="module")
def rare():
    X, y = make_classification(3000, 8, n_informative=5, weights=[0.92], random_state=1)
    return [(X[start::3], y[start::3]) for start in range(3)]


@pytest.mark.parametrize(
    "family", ["BalancedRandomForestClassifier", "BalancedBaggingClassifier", "RUSBoostClassifier"]
)
def test_pruning_keeps_the_balance_and_refuses_shuffled_training_rows(family, rare):
    (X, y), held, test = rare
    family = getattr(pytest.importorskip("imblearn.ensemble"), family)
    model = family(n_estimators=30, random_state=0).fit(X, y)
    small = prune(model, *held, max_members=10, **QUICK).model
    before, after = (balanced_accuracy_score(test[1], m.predict(test[0])) for m in (model, small))
    assert after > before - 0.05
    with pytest.raises(ValueError, match="trained on"):
        prune(model, X[::-1], y[::-1])


@pytest.mark.parametrize("family", ["BalancedRandomForestClassifier", "BalancedBaggingClassifier"])
def test_cut_trees_go_back_into_their_ensemble(family, rare):
    family = getattr(pytest.importorskip("imblearn.ensemble"), family)
    adapter = adapt(family(n_estimators=4, random_state=0).fit(*rare[0]))
    whole, X = adapter.read_trees(), rare[1][0]
    roots = whole.bounds[1:3]
    kept = np.isin(np.arange(whole.n_nodes), [roots, whole.left[roots], whole.right[roots]])
    stumps = whole.keep(kept)
    small = adapter.write_trees(stumps)
    assert_allclose(small.predict_proba(X), stumps.raw(stumps.apply(X)))
    assert [tree.tree_.node_count for tree in small.estimators_] == [3, 3]


def test_a_mean_of_models_is_monotone_where_all_of_them_are():
    rows = np.random.default_rng(0).normal(size=(90, 3))
    y = rows[:, 0] > rows[:, 1]

    def booster(*directions):
        return ensemble.HistGradientBoostingClassifier(max_iter=2, monotonic_cst=directions or None)

    folds = CalibratedClassifierCV(booster(1, -1, 0), cv=2).fit(rows, y)
    assert monotone_of(folds).tolist() == [1, -1, 0]
    assert monotone_of([folds, booster(1, 1, 1).fit(rows, y)]).tolist() == [1, 0, 0]
    assert monotone_of([folds, booster().fit(rows, y)]) is None
    piped = CalibratedClassifierCV(make_pipeline(StandardScaler(), booster(1, 0, 0)), cv=2)
    with pytest.raises(ValueError, match="monotone in the output of their own pipelines"):
        monotone_of(piped.fit(rows, y))
