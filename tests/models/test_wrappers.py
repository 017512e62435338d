import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skprune import prune
from skprune.models import unwrap
from tests.models.cases import HAS_TEMPERATURE, Case
from tests.models.family_cases import forest

TRAIN, HELD, TEST = Case("classes", None).data()
QUICK = {"cv": None, "method": "reduce_error", "max_members": 3}


def n_trees_stored(model):
    found = []

    class Counter(pickle.Pickler):
        def reducer_override(self, part):
            found.append(type(part).__name__ == "Tree")
            return NotImplemented

    Counter(type("Sink", (), {"write": id})()).dump(model)
    return sum(found)


def frozen():
    return FrozenEstimator(forest().fit(*TRAIN))


def search_over_frozen_models():
    return GridSearchCV(Pipeline([("model", frozen())]), {"model": [frozen(), frozen()]}, cv=2)


@pytest.mark.parametrize(
    "make",
    [
        search_over_frozen_models,
        lambda: GridSearchCV(forest().fit(*TRAIN), {"max_depth": [None]}, cv=2),
        lambda: GridSearchCV(CalibratedClassifierCV(frozen(), cv=2), {"method": ["sigmoid"]}, cv=2),
        lambda: CalibratedClassifierCV(frozen(), ensemble=True, cv=2),
        lambda: CalibratedClassifierCV(BaggingClassifier(n_estimators=4, max_features=5), cv=2),
        lambda: CalibratedClassifierCV(make_pipeline(FunctionTransformer(abs), forest(4)), cv=2),
        lambda: CalibratedClassifierCV(
            make_pipeline(StandardScaler(), CalibratedClassifierCV(forest(4), cv=2)),
            cv=2,
            ensemble=False,
        ),
    ],
)
def test_no_other_tree_is_left_inside(make):
    result = prune(make().fit(*TRAIN), *HELD, **QUICK)
    assert n_trees_stored(result.model) == len(result.members)
    assert result.model.score(*TEST) > 0.45


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", *["temperature"] * HAS_TEMPERATURE])
def test_the_calibrator_is_what_scikit_learn_fits_for_the_small_model(method):
    inner = FrozenEstimator(make_pipeline(StandardScaler(), forest()).fit(*TRAIN))
    model = CalibratedClassifierCV(inner, method=method, cv=2).fit(*TEST)
    weights = 1 + np.arange(len(HELD[1])) % 3
    small = prune(model, *HELD, sample_weight=weights, **QUICK).model
    with pytest.warns(UserWarning, match="sample_weight"):
        expected = CalibratedClassifierCV(small.estimator, method=method, cv=2).fit(*HELD, weights)
    assert_allclose(small.predict_proba(TEST[0]), expected.predict_proba(TEST[0]), atol=1e-6)
    assert_array_equal(small.predict(TEST[0]), expected.predict(TEST[0]))


@pytest.mark.skipif(not HAS_TEMPERATURE, reason="needs scikit-learn 1.8")
def test_temperature_scaling_of_numbers_that_are_not_indices():
    def loss(labels):
        (X, y), (rows, truth), test = [
            (X, labels[np.searchsorted(["ant", "bee", "cat"], y)]) for X, y in (TRAIN, HELD, TEST)
        ]
        model = CalibratedClassifierCV(FrozenEstimator(forest().fit(X, y)), cv=2).fit(*test)
        small = prune(model.set_params(method="temperature"), rows, truth, **QUICK).model
        return log_loss(test[1], small.predict_proba(test[0]))

    assert loss(np.array([-1, 5, 7])) == pytest.approx(loss(np.arange(3)))


def test_text_goes_through_a_pipeline():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    texts = [f"word{rng.integers(30)} {'good' if label else 'bad'}" for label in y]
    model = Pipeline([("count", CountVectorizer()), ("skip", "passthrough"), ("trees", forest())])
    small = prune(model.fit(texts[:100], y[:100]), texts[100:], y[100:], **QUICK).model
    assert small.predict(["good", "bad"]).tolist() == [1, 0]


def test_refitting_the_original_does_not_change_a_result():
    model = make_pipeline(StandardScaler(), forest()).fit(*TRAIN)
    result = prune(model, *HELD, **QUICK)
    expected = result.at(max_members=2).model.predict_proba(TEST[0])
    model.fit(10 * TEST[0], TEST[1])
    assert_array_equal(result.at(max_members=2).model.predict_proba(TEST[0]), expected)


def test_layers_run_from_the_outside_in():
    model = make_pipeline(StandardScaler(), CalibratedClassifierCV(frozen(), cv=2)).fit(*TRAIN)
    kinds = [type(layer) for layer in unwrap(model).layers]
    assert kinds == [Pipeline, CalibratedClassifierCV, FrozenEstimator]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GridSearchCV(forest(2), {"max_depth": [1]}, refit=False, cv=2), "refit=False"),
        (
            CalibratedClassifierCV(GradientBoostingClassifier(n_estimators=2), cv=2),
            "ensemble=False",
        ),
        (CalibratedClassifierCV(make_pipeline(StandardScaler(), forest(2))), "own preprocessing"),
    ],
)
def test_wrappers_that_cannot_be_rebuilt_are_refused_with_a_remedy(model, message):
    with pytest.raises(NotFittedError):
        prune(model, *HELD)
    with pytest.raises(ValueError, match=message):
        prune(model.fit(*TRAIN), *HELD)


def test_a_calibrator_needs_every_class():
    model, some = CalibratedClassifierCV(frozen(), cv=2).fit(*TEST), HELD[1] != "bee"
    with pytest.raises(ValueError, match="no row of class 'bee'"):
        prune(model, HELD[0][some], HELD[1][some])
