import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skprune import Pool
from skprune.search import Exhaustive
from skprune.study._datasets import Dataset
from skprune.study._growing import GROWERS, grow, vote
from skprune.study._task import Task, score
from tests.study.tables import study, table

pytestmark = pytest.mark.usefixtures("no_report")


def diagonal(n_rows=300):
    X = np.random.default_rng(0).normal(size=(n_rows, 4)).astype(np.float32)
    return X, (X.sum(axis=1) > 0).astype(int)


def members(kind, learner, count, X, y):
    return list(grow(kind, learner, X, y, count, np.random.default_rng(0)))


@pytest.mark.parametrize("kind", GROWERS)
def test_votes_are_the_trees_own_and_pools_nest(kind):
    X, y = diagonal()
    grown = members(kind, DecisionTreeClassifier(max_depth=3), 6, X, 2 * y)
    votes = vote(iter(grown), X, 3).read()
    assert votes.tolist() == [own.model.predict(X).tolist() for own in grown]
    assert len(np.unique(votes, axis=0)) == 6
    fewer = members(kind, DecisionTreeClassifier(max_depth=3), 3, X, 2 * y)
    assert (vote(iter(fewer), X, 3).read() == votes[:3]).all()


def test_boosted_stumps_learn_what_bagged_ones_cannot():
    X, y = diagonal()
    errors = {}
    for kind in ("adaboost", "bagging"):
        grown = members(kind, DecisionTreeClassifier(max_depth=1), 60, X, y)
        errors[kind] = (vote(iter(grown), X, 2).predict(np.ones(60)) != y).mean()
    assert errors["adaboost"] < 0.08 < 0.15 < errors["bagging"]


def test_a_boosted_members_say_is_its_log_odds():
    X, y = diagonal()
    first, second = members("adaboost", DecisionTreeClassifier(max_depth=1), 2, X, y)
    wrong = first.predict(X) != y
    assert first.say == pytest.approx(np.log((~wrong).sum() / wrong.sum()))
    error = np.where(wrong, 0.5 / wrong.sum(), 0.5 / (~wrong).sum()) @ (second.predict(X) != y)
    assert second.say == pytest.approx(np.log((1 - error) / error))


@pytest.mark.parametrize("telling", [True, False])
def test_boosting_outlasts_perfect_and_useless_members(telling):
    y = np.arange(40) % 2
    X = (y * telling)[:, None].astype(np.float32)
    says = np.array([own.say for own in members("adaboost", DecisionTreeClassifier(), 5, X, y)])
    assert ((says > 0) & (says < 10)).sum() == 5


def test_a_forest_samples_columns():
    X, y = diagonal()
    assert members("random_forest", DecisionTreeClassifier(), 1, X, y)[0].model.max_features_ == 2
    grown = members("random_forest", KNeighborsClassifier(), 6, X, y)
    assert {own.model.n_features_in_ for own in grown} == {2}
    assert len({tuple(own.columns) for own in grown}) > 1


@pytest.mark.parametrize("kind", GROWERS)
def test_any_learner_takes_nominal_columns_and_gaps(tmp_path, kind):
    learner = make_pipeline(StandardScaler(), LogisticRegression())
    found = study(tmp_path, {"t": table()}, pool=kind, learner=learner, repeats=1)
    assert found.failures.empty
    assert found.results["method"].tolist() == ["pep", kind, "reduce_error"]
    assert found.results["test_error"].max() < 0.45
    assert not hasattr(learner[-1], "coef_")


def test_a_sample_of_one_class_does_not_stop_a_pool():
    X, y = diagonal(12)[0], np.arange(12) // 11
    votes = vote(iter(members("bagging", LogisticRegression(), 12, X, y)), X, 2).read()
    assert votes.shape == (12, 12)
    assert not votes.any(axis=1).all()


def test_c50_gets_nominal_columns_as_they_are(tmp_path):
    pytest.importorskip("c50py")
    frame = pd.DataFrame({"word": list("abcdef") * 30, "target": [0, 1] * 90})
    found = study(tmp_path, {"t": frame}, learner="c50", repeats=1)
    assert found.results["test_error"].tolist() == [0, 0, 0]


def test_filling_looks_only_at_training_rows():
    frame = pd.DataFrame(
        {
            "number": [1, 3, np.nan, 900, np.inf, 900],
            "word": ["a", "b", None, "a", "new", "new"],
            "empty": np.nan,
            "day": pd.to_datetime(["2020-01-01"] * 5 + ["2020-01-02"]),
            "target": list("xyxyxy"),
        }
    )
    number, gap, *words, empty, _, day = Dataset.of("t", frame, "target").filled(np.arange(3)).T
    assert number.tolist() == [1, 3, 2, 900, 2, 900]
    assert gap.tolist() == [0, 0, 1, 0, 1, 0]
    assert np.array(words).tolist() == [[0, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], [0, 1, 0, 0, 0, 0]]
    assert not empty.any()
    assert day[-1] == 86_400


def test_identifiers_do_not_square_the_table():
    frame = pd.DataFrame({"id": [f"row{n}" for n in range(900)], "target": [0, 1] * 450})
    assert Dataset.of("t", frame, "target").filled(np.arange(300)).shape == (900, 100)


def test_thirds_are_disjoint_and_follow_the_key():
    parts = Task("t", 0).thirds(0, 100)
    assert [len(part) for part in parts] == [34, 33, 33]
    assert sorted(np.concatenate(parts)) == list(range(100))
    others = [Task("t", 1).thirds(0, 100), Task("u", 0).thirds(0, 100), Task("t", 0).thirds(1, 100)]
    assert all(set(other[0]) != set(parts[0]) for other in others)


def test_members_are_chosen_on_one_part_and_tested_on_another():
    pool = Pool(np.array([[0, 1, 1, 1], [1, 0, 0, 1]]), "votes", np.arange(2))
    pool.costs["nodes"] = np.array([5, 9])
    rows = np.array([0, 1]), np.array([2, 3])
    found = score(Exhaustive(), pool, np.array([0, 1, 0, 1]), *rows, np.random.default_rng(0))
    assert (found["test_error"], found["size"], found["nodes"]) == (0.5, 1, 5)
