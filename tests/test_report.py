import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import skprune
from skprune.data.seen import SeenRows
from skprune.reporting import html as _html
from skprune.reporting.report import NotATestWarning

X, y = make_classification(900, 8, weights=[0.7], flip_y=0.1, random_state=0)
TRAIN, VALID, TEST = ((X[start::3], y[start::3]) for start in range(3))


@pytest.fixture(scope="module")
def result():
    model = make_pipeline(StandardScaler(), RandomForestClassifier(30, random_state=0)).fit(*TRAIN)
    return skprune.prune(model, *VALID, max_members=5, method="reduce_error")


def test_losses_match_scikit_learn(result):
    X, y = TEST
    weights = {"sample_weight": np.random.default_rng(0).random(len(y))}
    labels, chances = result.model.predict(X), result.model.predict_proba(X)[:, 1]
    expected = {
        "error": 1 - metrics.accuracy_score(y, labels, **weights),
        "balanced_error": 1 - metrics.balanced_accuracy_score(y, labels, **weights),
        "brier": metrics.brier_score_loss(y, chances, **weights),
        "roc_auc": 1 - metrics.roc_auc_score(y, chances, **weights),
    }
    frame = result.report(X, y, **weights).to_frame()
    assert frame.loc[list(expected), "after"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        (TRAIN, "training"),
        (VALID, "selection"),
        ([part[::-7] for part in VALID], "selection"),
        (
            [np.concatenate([new, old[:40]]) for new, old in zip(TEST, VALID, strict=True)],
            "selection",
        ),
    ],
)
def test_seen_rows_do_not_pass_for_a_test(result, rows, kind):
    with pytest.warns(NotATestWarning):
        report = result.report(*rows)
    assert (report.rows, report.is_test) == (kind, False)
    assert np.isnan(report.interval).all()
    assert "error" not in report.to_frame().index
    for text in (str(report), report._repr_html_()):
        assert "NOT A TEST" in text
        assert "test error" not in text.lower()


@pytest.mark.parametrize("n_columns", [2, 6, 9, 12, 20])
def test_rows_that_repeat_by_nature_are_not_taken_for_seen(n_columns):
    rng = np.random.default_rng(n_columns)
    seen = SeenRows.of(rows := rng.integers(2, size=(500, n_columns)))
    assert seen.recognises(rng.permutation(rows))
    assert not any(
        seen.recognises(rng.integers(2, size=(n, n_columns))) for n in range(5, 2000, 99)
    )


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        sparse.csr_matrix,
        np.ndarray.tolist,
        lambda X: pd.DataFrame(X > 0).assign(name=X[:, 0].astype(str)),
        lambda X: list(map(str, X[:, 0])),
    ],
)
def test_seen_rows_of_any_form(form):
    seen = SeenRows.of(form(X[:300]))
    assert seen.recognises(form(X[250:600]))
    assert not seen.recognises(form(X[300:600]))


def test_an_alternative_that_wins_is_named(result, monkeypatch):
    weak = {"constant": DummyClassifier().fit(*TRAIN)}
    oracle = DecisionTreeClassifier(random_state=0).fit(*TEST)
    monkeypatch.setattr(result.candidates, "alternatives", lambda index: weak)
    assert result.report(*TEST).alternatives == {}
    assert result.report(*TEST, alternatives=True).findings[1] == "No alternative did better."
    monkeypatch.setattr(result.candidates, "alternatives", lambda index: weak | {"oracle": oracle})
    report = result.report(*TEST, alternatives=True)
    assert report.winner == "oracle"
    assert re.fullmatch("The alternative 'oracle' did better.*prefer it.", report.findings[1])
    assert report.to_frame().loc[["error", "nodes"], "oracle"].tolist() == [
        0,
        oracle.tree_.node_count,
    ]


def test_a_result_prints_its_choice_and_the_original(result):
    _, rows = result.table()
    (chosen,) = (row for row in rows if row[0] == "chosen")
    assert chosen[1:3] == [str(len(result.members)), str(result.n_nodes)]
    assert rows[-1][:2] == ["original", "30"]
    assert max(map(len, repr(result).splitlines())) <= 88
    assert "not accuracy" in result._repr_html_()


def test_named_members_are_printed_by_name():
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    model = VotingClassifier([("gone", "drop"), ("guess", DummyClassifier()), ("tree", tree)])
    result = skprune.prune(model.fit(*TRAIN), *VALID, max_members=1, method="reduce_error")
    assert result.headline.startswith("VotingClassifier: 1 of 2 members ('tree')")


def test_html_helpers_keep_text_as_text():
    text = '<script>"&'
    page = _html.page(
        text, text, _html.table([text, text], [[text, text]]), _html.element("p", text)
    )
    assert "<script" not in page
    assert page.count("&lt;script&gt;&quot;&amp;") == 8


def test_features_and_flash_are_those_of_the_export(tmp_path):
    frame = pd.DataFrame(X, columns=[f"<{name}>" for name in "abcdefgh"])
    model = RandomForestClassifier(9, max_depth=1, random_state=0).fit(frame[::3], y[::3])
    result = skprune.prune(model, frame[1::3], y[1::3], max_members=3, max_flash=10_000)
    read = {member.tree_.feature[0] for member in result.model.estimators_}
    assert result.features == list(frame.columns[sorted(read)])
    assert result.flash_bytes == result.budget.cost("max_flash").of_built(result.model)
    report = result.to_html(tmp_path / "page.html", frame[2::3], y[2::3])
    assert (report.after.features, report.after.flash_bytes) == (len(read), result.flash_bytes)
    assert report.before.flash_bytes > result.flash_bytes
    assert "skprune.compile of the smaller" in repr(report).replace("\n", " ")
    assert f"&lt;{result.features[0][1]}&gt;" in (tmp_path / "page.html").read_text()


def test_a_model_that_cannot_be_exported_needs_every_feature():
    members = [(str(k), KNeighborsClassifier(k)) for k in (3, 9)]
    result = skprune.prune(VotingClassifier(members, voting="soft").fit(*TRAIN), *VALID)
    assert (result.features, result.flash_bytes) == (list(range(8)), None)
    assert result.report(*TEST).speed == ""
