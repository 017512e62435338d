import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from skprune import HierarchicalClassifier

TOPICS = ["art", "sci/life/birds", "sci/life/plants", "sci/space/moon", "sport/golf", "sport/ice"]
LEVELS = sorted({level for topic in TOPICS for level in topic.split("/")})


def documents(topics):
    """A column for each level of the tree, and a little noise."""
    X = np.array([np.isin(LEVELS, topic.split("/")) for topic in topics])
    return sparse.csr_array(normalize(X + 0.2 * np.random.default_rng(0).random(X.shape)))


def fitted(topics=TOPICS * 15, write=list, **settings):
    return HierarchicalClassifier(n_estimators=5, **settings).fit(documents(topics), write(topics))


@pytest.mark.filterwarnings("ignore")
def test_the_estimator_checks():
    check_estimator(HierarchicalClassifier(n_estimators=3))


@pytest.mark.parametrize(
    "write",
    [
        pd.Series,
        lambda topics: pd.Series([tuple(topic.split("/")) for topic in topics]),
        lambda topics: pd.Series(topics).str.split("/", expand=True).fillna(""),
    ],
    ids=["text", "tuples", "columns"],
)
def test_paths_come_back_as_they_were_written(write):
    model = fitted(write=write)
    assert model.predict(documents(TOPICS)).tolist() == write(TOPICS).to_numpy().tolist()
    assert model.score(documents(TOPICS), write(TOPICS)) == 1


def test_probability_is_split_from_the_top_down():
    model, X = fitted(), documents(TOPICS)
    each = [1 / (1 + np.exp(-4 * member.decision_function(X))) for member in model.estimators_]
    s = dict(zip(model.nodes_, model.weights_ @ each, strict=True))
    assert "sci/space/moon" not in s
    science = s["sci"] / (s["art"] + s["sci"] + s["sport"])
    moon = science * s["sci/space"] / (s["sci/space"] + s["sci/life"])
    assert model.classes_.tolist() == TOPICS
    assert model.predict_proba(X)[:, 3] == pytest.approx(moon)


def test_it_stops_where_it_is_unsure():
    X = documents(["sci/life/birds/plants", "sci/life/birds"])
    assert fitted(threshold=0.8).predict(X).tolist() == ["sci/life", "sci/life/birds"]
    assert fitted(threshold=1).predict(X).tolist() == ["sci", "sci"]


def test_an_inner_node_may_be_a_label():
    topics = [*TOPICS, "sci", "sci/life"]
    assert fitted(topics * 15).predict(documents(topics)).tolist() == topics


def test_rows_may_have_several_labels():
    labels = [{topic} for topic in TOPICS] + [{"art", "sport/golf"}]
    X = documents(["/".join(sorted(own)) for own in labels * 15])
    assert HierarchicalClassifier().fit(X, labels * 15).predict_labels(X[:7]) == labels


def test_a_label_with_one_row_keeps_its_own_members():
    taken = fitted([*TOPICS * 15, "sport/moon"]).sharing_table().loc["sport/moon"]
    assert taken.sum() == taken["sport/moon"] == 5


@pytest.mark.parametrize("settings", [{}, {"estimator": LinearSVC(), "method": "sdp"}])
def test_sparse_input_is_never_made_dense(settings, monkeypatch):
    X = documents(TOPICS * 15)
    for kind in (sparse.csr_array, sparse.csc_array, sparse.csr_matrix, sparse.coo_array):
        monkeypatch.setattr(kind, "toarray", lambda *_, **__: pytest.fail("made dense"))
    model = HierarchicalClassifier(n_estimators=5, **settings).fit(X, TOPICS * 15)
    assert model.score(X, TOPICS * 15) > 0.9


def test_threads_do_not_change_the_result():
    X = documents(TOPICS)
    assert np.array_equal(fitted().predict_proba(X), fitted(n_jobs=2).predict_proba(X))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a/b", "a//c"], "Row 1 .* empty"),
        (["a", None], "Row 1 .* None"),
        (["a", ("a", "b")], "mixes"),
        ([("a", 1), ("a", "b")], "mixes"),
        (["a/b", "a/b"], "only one class"),
        ([{"a"}, set()], "no label"),
        (["a"], "X has 2 rows"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        HierarchicalClassifier().fit(np.eye(2), y)
