"""The models that the exporters are tested on, compiled, against the models themselves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble as ens
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import skprune
from skprune.models import Predictor
from tests.export import test_models as numeric
from tests.export import test_pipelines as raw
from tests.export.test_models import data, fitted, forest, hard_rows, library

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def assert_same(fast, model, rows, own_rows=None):
    """`own_rows` are the same rows in the form that the model needs."""
    own, asked = Predictor(model), rows if own_rows is None else own_rows
    predicted, expected = fast.predict(rows), own.predict(asked)
    assert predicted.shape == expected.shape
    if hasattr(fast, "classes_"):
        # Where two classes tie, the order of a sum decides.
        outputs = own.output(asked)
        clear = np.diff(np.sort(outputs))[:, -1] > 1e-6 if own.has_probabilities else slice(None)
        np.testing.assert_array_equal(predicted[clear], expected[clear])
    else:
        np.testing.assert_allclose(predicted, expected, 1e-5, 1e-6 * np.abs(expected).max())
    if own.has_probabilities:
        np.testing.assert_array_equal(fast.classes_, own.classes)
        # `outputs` add up to 1, which the probabilities of one class against the rest need not.
        expected = model.predict_proba(asked) if hasattr(model, "predict_proba") else outputs
        np.testing.assert_allclose(fast.predict_proba(rows), expected, 0, 1e-5)
    if hasattr(model, "decision_function"):
        expected = model.decision_function(asked)
        np.testing.assert_allclose(fast.decision_function(rows), expected, 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("name", "n_classes"),
    [(name, n) for name in numeric.CLASSIFIERS for n in (2, 3)]
    + [(name, 0) for name in numeric.REGRESSORS],
)
def test_each_family_on_its_thresholds(name, n_classes):
    model, nan = fitted(name, n_classes)
    fast, rows = skprune.compile(model), hard_rows(model, data(n_classes, nan)[0], np.float64, nan)
    for own in rows, rows.astype(np.float32), rows[-3:]:
        assert_same(fast, model, own)


@pytest.mark.parametrize("name", ["histogram", "lightgbm", "catboost"])
def test_infinities(name):
    model, _ = fitted(name, 2)
    rows = np.random.default_rng(0).choice([np.inf, -np.inf, np.nan, 0, 1e300, -0.0], (200, 6))
    assert_same(skprune.compile(model), model, rows)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("name", ["votes", "xgboost"])
def test_calibration(name, method):
    (inner, nan), (X, y) = fitted(name, 3), data(3, True)
    model = CalibratedClassifierCV(FrozenEstimator(inner), method=method).fit(X[500:], y[500:])
    assert_same(skprune.compile(model), model, hard_rows(model, X, np.float64, nan))


@pytest.mark.parametrize("name", raw.WRAPPED)
def test_wrappers_and_variants(name):
    X, y = data(3)
    model, y = raw.WRAPPED[name](y[:300])
    assert_same(skprune.compile(model.fit(X[:300], y)), model, X)


def test_an_isolation_forest():
    model = ens.IsolationForest(n_estimators=8, random_state=0).fit(X := data(2)[0])
    assert_same(skprune.compile(model), model, X)


@pytest.mark.parametrize("seed", range(10, 16))
def test_random_pipelines_on_every_form_of_row(seed):
    model, n_classes = raw.random_pipeline(np.random.default_rng(seed))
    fast = skprune.compile(model.fit(raw.table(0)[0], raw.target(n_classes)))
    rows = pd.concat([raw.table(0)[0], raw.table(1)[0]])
    assert_same(fast, model, rows)
    assert_same(pickle.loads(pickle.dumps(fast)), model, rows.iloc[:, ::-1], rows)
    singly = [fast.predict(row)[0] for row in rows[::9].to_dict("records")]
    np.testing.assert_array_equal(singly, fast.predict(rows[::9]))
    assert_same(fast, model, pytest.importorskip("polars").from_pandas(rows), rows)


def test_a_scaler_rounds_as_the_rows_type_makes_it():
    X, y = data(2)
    for dtype in np.float32, np.float64:
        model = make_pipeline(pre.StandardScaler(), library("xgboost", "XGBClassifier"))
        fast = skprune.compile(model.fit(X.astype(dtype), y))
        assert np.abs(model.predict_proba(X) - model.predict_proba(np.float32(X))).max() > 0.01
        for rows in X, np.float32(X):
            assert_same(fast, model, rows)


@pytest.mark.parametrize("name", raw.NATIVE)
def test_native_categories(name):
    model = raw.NATIVE[name]().fit(raw.as_categories(raw.table(0)[0]), raw.target(2))
    rows = raw.table(0 if name == "xgboost" else 1)[0]  # XGBoost refuses a new category
    for own in rows, raw.as_categories(rows):
        assert_same(skprune.compile(model, categories=rows), model, own, raw.as_categories(rows))


def test_catboosts_hashed_categories():
    X, new = (raw.table(seed)[0].fillna(dict.fromkeys(raw.TEXT, "?")) for seed in (0, 1))
    model = library("catboost", "CatBoostClassifier", cat_features=raw.TEXT).fit(X, raw.target(2))
    fast = pickle.loads(pickle.dumps(skprune.compile(model)))
    for rows in new[:9], new, new[:9]:
        assert_same(fast, model, rows)
    assert_same(fast, model, pytest.importorskip("polars").from_pandas(new), new)


def test_a_category_that_the_encoder_refuses_is_refused():
    X = raw.table(0)[0]
    steps = make_column_transformer((pre.OneHotEncoder(sparse_output=False), raw.TEXT))
    fast = skprune.compile(make_pipeline(steps, forest()).fit(X, raw.target(2)))
    with pytest.raises(ValueError, match="'town' has a category"):
        fast.predict(X.assign(town="new"))


def test_sparse_rows_mean_what_they_do_to_each_library():
    X, y = data(2)
    rows = sparse.csr_matrix(X.clip(0))
    rows.data[::5] = 0  # XGBoost takes a stored zero for a number
    booster = library("xgboost", "XGBClassifier").fit(rows, y)
    for model in booster, forest().fit(rows, y):
        for own in rows, rows.toarray():
            assert_same(skprune.compile(model), model, own)
    rows.eliminate_zeros()
    piped = make_pipeline(pre.MaxAbsScaler(), booster).fit(rows, y)
    with pytest.raises(TypeError, match="sparse=True"):
        skprune.compile(piped).predict(rows)
    assert_same(skprune.compile(piped, sparse=True), piped, rows)


def test_a_result_and_a_model_that_is_not_of_trees():
    X, y = data(2)
    result = skprune.prune(forest().fit(X[:500], y[:500]), X[500:], y[500:], max_members=3, cv=None)
    assert_same(skprune.compile(result), result.model, X)
    with pytest.raises(TypeError, match="KNeighborsClassifier"):
        skprune.compile(KNeighborsClassifier().fit(X, y))
