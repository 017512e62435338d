"""Any model, an ONNX file included, answers in one form."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from skprune.models import Predictor, labels_into
from tests.models.random_trees import random_trees

X, Y = make_classification(200, 5, n_informative=3, n_classes=3, random_state=0)
X, WORDS = X.astype(np.float32), np.array(["low", "mid", "high"])[Y]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def saved(tmp_path, model, rows, **options):
    pytest.importorskip("onnxruntime")
    graph = pytest.importorskip("skl2onnx").to_onnx(model, rows[:1], options=options or None)
    (tmp_path / "m.onnx").write_bytes(graph.SerializeToString())
    return tmp_path / "m.onnx"


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("y", [WORDS, Y + 3, Y % 2], ids=["words", "numbers", "two"])
@pytest.mark.parametrize("model", [LogisticRegression(), MLPClassifier(5, max_iter=20)], ids=str)
def test_an_onnx_classifier_has_its_labels_and_probabilities(tmp_path, model, y, zipmap):
    teacher = Predictor(saved(tmp_path, model.fit(X, y), X, zipmap=zipmap))
    teacher = pickle.loads(pickle.dumps(teacher))
    assert_array_equal(teacher.classes, model.classes_)
    assert_array_equal(teacher.predict(X), model.predict(X))
    assert_allclose(teacher.output(X.astype(float)), model.predict_proba(X), atol=1e-5)


def test_margins_are_not_taken_for_probabilities(tmp_path):
    model = LinearSVC().fit(X, WORDS)
    expected = model.predict(X)[:, None] == model.classes_
    assert_array_equal(Predictor(saved(tmp_path, model, X)).output(X), expected)


def test_onnx_inputs_are_matched_to_a_frame_by_name(tmp_path):
    frame = pd.DataFrame({"unit_price": X[:, 0], "shop": WORDS, "count": Y[::-1] * 1.0})
    frame = frame.astype({"shop": object, "count": np.float32})
    text = OneHotEncoder(handle_unknown="ignore"), ["shop"]
    columns = make_column_transformer(text, remainder="passthrough")
    model = make_pipeline(columns, Ridge()).fit(frame, X[:, 1])
    teacher = Predictor(str(saved(tmp_path, model, frame)))
    frame.loc[3, "shop"] = None
    given = frame.rename(columns={"unit_price": "unit price"}).iloc[:, ::-1].assign(other=1)
    assert teacher.classes is None
    assert_allclose(teacher.output(given), model.predict(frame), atol=1e-5)
    with pytest.raises(ValueError, match="lacks the columns 'shop'"):
        teacher.output(frame.drop(columns="shop"))
    with pytest.raises(ValueError, match="has 5 columns, but the ONNX model takes 3"):
        teacher.output(X)


def test_a_network_that_takes_one_row_at_a_time_and_ends_in_a_softmax(tmp_path):
    pytest.importorskip("onnxruntime")
    onnx = pytest.importorskip("onnx")
    header = '<ir_version: 8, opset_import: ["": 15]>'
    graph = "net (float[1, 5] rows) => (float[1, 5] out) { out = Softmax(rows) }"
    onnx.save(onnx.parser.parse_model(header + graph), tmp_path / "m.onnx")
    teacher = Predictor(tmp_path / "m.onnx")
    assert_array_equal(teacher.predict(X), X.argmax(axis=1))
    assert_allclose(teacher.output(X), np.exp(X) / np.exp(X).sum(axis=1)[:, None], atol=1e-6)


def test_other_files_are_refused(tmp_path):
    pytest.importorskip("onnx")
    with pytest.raises(TypeError, match="load_model"):
        Predictor("model.json")
    (tmp_path / "m.onnx").write_text("not a graph")
    with pytest.raises(ValueError, match=r"Cannot run .*m\.onnx"):
        Predictor(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(3),
        KNeighborsClassifier(),
        MLPClassifier(5, max_iter=20),
        OneVsRestClassifier(LogisticRegression()),
        MultiOutputClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_several_labels_give_a_probability_each(model):
    labels = (X[:, :3] > 0).astype(int)
    teacher = Predictor(model.fit(X, labels))
    output = teacher.output(X)
    assert teacher.classes is None
    assert len(np.unique(output)) > 2
    assert_array_equal(output > 0.5, model.predict(X))

    trees = random_trees(np.random.default_rng(0), X, [0] * 5, "sigmoid", 3, dtype=np.float32)
    built, expected = labels_into("sklearn", trees, model), expit(trees.raw(trees.apply(X)))
    assert np.shape(built.predict_proba(X)) == np.shape(model.predict_proba(X))
    assert_allclose(Predictor(built).output(X), expected)
    assert_array_equal(built.predict(X), expected > 0.5)


def test_what_no_trees_could_answer_is_refused():
    for model, reason in (
        (IsolationForest(n_estimators=2).fit(X), "skprune.prune"),
        (KNeighborsClassifier().fit(X, np.column_stack([Y, Y])), "MultiOutputClassifier"),
    ):
        with pytest.raises(TypeError, match=reason):
            Predictor(model).check_replaceable()
