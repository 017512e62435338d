"""An estimator that trains the model itself answers for its seeds and its labels."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.fixes import parse_version

import skprune

rng = np.random.default_rng(0)
IDS = rng.integers(30, size=(400, 3))
VALUES = IDS[:, 0] % 2 + 0.6 * rng.normal(size=400)
LABELS = VALUES > 0.5
X, NOISE = rng.normal(size=(2000, 4)), rng.integers(2, size=2000)
QUICK = {"cv": None, "method": "reduce_error"}
BRIEF = {"cv": 2, "max_nodes": 15}

FOREST = ensemble.RandomForestClassifier(6, max_depth=4)
ENCODED = make_pipeline(TargetEncoder(), FOREST)
ENCODED_VALUES = make_pipeline(TargetEncoder(), ensemble.RandomForestRegressor(6, max_depth=4))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (skprune.PrunedClassifier(ENCODED, **QUICK), LABELS),
        (skprune.PrunedRegressor(ENCODED_VALUES, **QUICK), VALUES),
        (skprune.CompressedClassifier(ENCODED, **BRIEF), LABELS),
        (skprune.PrunedClassifier(Pipeline([("cv", FOREST)]), **QUICK), LABELS),
        pytest.param(
            skprune.PrunedClassifier(
                make_pipeline(TargetEncoder(cv=KFold(shuffle=True)), FOREST), **QUICK
            ),
            LABELS,
            marks=pytest.mark.skipif(
                parse_version(sklearn.__version__) < parse_version("1.9"),
                reason="TargetEncoder takes no splitter yet",
            ),
        ),
    ],
    ids=["classes", "values", "compress", "a step named cv", "encoder's folds"],
)
def test_one_seed_gives_one_model_whatever_shuffles_inside_it(model, y):
    before = repr(model)
    first, second = (
        getattr(own.fit(IDS, y), "predict_proba", own.predict)(IDS) for own in (clone(model), model)
    )
    assert_array_equal(first, second)
    assert repr(model) == before


def test_a_frozen_encoder_is_left_as_it_is():
    encoder = TargetEncoder().fit(IDS, LABELS)
    model = make_pipeline(FrozenEstimator(encoder), FOREST)
    skprune.PrunedClassifier(model, **QUICK).fit(IDS, LABELS)
    assert encoder.get_params() == TargetEncoder().get_params()


def test_labels_that_it_trained_on_are_never_refused():
    """A permutation test or a grid search trains models that learn nothing, or too little."""
    overfit = ensemble.BaggingClassifier(DecisionTreeClassifier(), 3, bootstrap=False)
    pruned = skprune.PrunedClassifier(overfit, **QUICK).fit(X, NOISE)
    assert pruned.front_.losses.min() > 0.3

    timid = ensemble.GradientBoostingRegressor(n_estimators=5, learning_rate=0.005)
    for small in skprune.PrunedRegressor(timid, **QUICK), skprune.CompressedRegressor(timid, cv=2):
        assert np.corrcoef(small.fit(X, X[:, 0]).predict(X), X[:, 0])[0, 1] > 0.7


def test_a_frozen_models_labels_are_still_checked():
    frozen = FrozenEstimator(clone(FOREST).set_params(random_state=0).fit(X[:500], X[:500, 0] > 0))
    for small in skprune.PrunedClassifier, skprune.CompressedClassifier:
        with pytest.raises(ValueError, match="nothing to do with"):
            small(frozen).fit(X[500:], NOISE[500:] > 0)
