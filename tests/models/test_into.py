"""Random trees, built into each library's own model, and read there by other tools."""

import pickle
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skprune.losses.links import apply_link
from skprune.models import KINDS, Predictor, check_into, holds_of, into
from tests.models.random_trees import random_rows, random_trees

TASKS = {
    "values": ("identity", 1, None),
    "counts": ("exp", 1, None),
    "two classes": ("sigmoid", 1, ["no", "yes"]),
    "two scores": ("softmax", 2, [False, True]),
    "three classes": ("softmax", 3, [3, 5, 8]),
}
kinds = pytest.mark.parametrize("kind", KINDS)


def built(kind, task, names=None, categories=True, gaps=True, dtype=np.float64):
    if kind in ("lightgbm", "xgboost"):
        pytest.importorskip(kind)
    (link, n_outputs, classes), rng = TASKS[task], np.random.default_rng(len(kind + task))
    if classes is not None:
        classes = np.arange(len(classes)) if kind == "xgboost" else np.array(classes)
    n_categories = np.array([0, 40, 0, 3]) * (categories and holds_of(kind).categories)
    rows = random_rows(rng, n_categories, gaps=gaps and holds_of(kind).missing)
    trees = random_trees(rng, rows.astype(dtype), n_categories, link, n_outputs, dtype=dtype)
    raw = trees.raw(trees.apply(rows))
    return into(kind, trees, classes, names), rows, apply_link(link, raw), classes


@kinds
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_model_gives_what_the_trees_do(kind, task, dtype):
    names = ["a", "the b", "c:d", "é"] if dtype is np.float32 else None
    model, rows, expected, classes = built(kind, task, names, dtype=dtype)
    X = rows if names is None else pd.DataFrame(rows, columns=names)[names[::-1]]
    predictor = Predictor(pickle.loads(pickle.dumps(model)))
    assert_allclose(predictor.output(X), expected, rtol=0, atol=1e-5 * np.abs(expected).max())
    assert type(model).__module__.split(".")[0] in (kind, "sklearn")
    if classes is not None:
        assert np.array_equal(predictor.predict(X), classes[expected.argmax(axis=1)])


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "sklearn"])
@pytest.mark.parametrize("task", ["values", "two classes", "three classes"])
def test_treelite_reads_the_same_trees(kind, task):
    treelite = pytest.importorskip("treelite")
    model, rows, expected, _ = built(kind, task)
    if kind == "lightgbm":
        read = treelite.frontend.from_lightgbm(model.booster_)
    elif kind == "xgboost":
        read, rows = treelite.frontend.from_xgboost(model.get_booster()), rows.astype(np.float32)
    else:
        read = treelite.sklearn.import_model(model)
    found = treelite.gtil.predict(read, rows, nthread=1).squeeze()
    assert_allclose(found, expected[:, 1] if task == "two classes" else expected, atol=1e-5)


@kinds
def test_shap_values_add_up(kind):
    shap = pytest.importorskip("shap")
    model, rows, expected, _ = built(kind, "values", categories=False, gaps=False)
    explainer = shap.TreeExplainer(model)
    total = explainer.shap_values(rows).sum(axis=1) + explainer.expected_value
    assert_allclose(total, expected, atol=1e-4)
    if kind != "sklearn":
        assert (model.feature_importances_ > 0).all()


@pytest.mark.parametrize("kind", ["sklearn", "gradient", "forest"])
@pytest.mark.parametrize("task", ["two classes", "three classes"])
def test_skl2onnx_and_skops_take_scikit_learns_kinds(kind, task):
    if not all(map(find_spec, ("skl2onnx", "skops", "onnxruntime"))):
        pytest.skip("needs skl2onnx, skops and onnxruntime")
    import onnxruntime
    import skl2onnx
    from skops import io

    model, rows, expected, _ = built(kind, task, categories=False, gaps=False, dtype=np.float32)
    stored, rows = io.dumps(model), rows.astype(np.float32)
    model = io.loads(stored, trusted=io.get_untrusted_types(data=stored))
    graph = skl2onnx.to_onnx(model, rows[:1], options={id(model): {"zipmap": False}})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    assert_allclose(session.run(None, {"X": rows})[1], expected, atol=1e-4)


def test_what_a_kind_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="into must be one of 'lightgbm'"):
        check_into("trees", None)
    with pytest.raises(ValueError, match="has one target"):
        check_into("sklearn", None, 2)
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="sets of categories"):
        into("gradient", random_trees(rng, random_rows(rng, [300]), [300]), None)
    with pytest.raises(ValueError, match="255 categories"):
        into("sklearn", random_trees(rng, random_rows(rng, [300]), [300]), None)
    pytest.importorskip("xgboost")
    with pytest.raises(ValueError, match="labels 0, 1, 2"):
        check_into("xgboost", np.array(["no", "yes"]))
