"""Each library's boosters, and each kind of bagged trees. A build checks itself against its fit."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.utils.estimator_checks import parametrize_with_checks

from skprune import CompressedClassifier, CompressedRegressor, compress
from skprune.models import adapt, unwrap
from tests.models.booster_cases import CASES as BOOSTERS
from tests.models.cases import Case


def balanced_forest(X, y):
    from imblearn.ensemble import BalancedRandomForestClassifier

    return BalancedRandomForestClassifier(10, random_state=0).fit(X, y)


BAGGED = [
    Case("extra-trees", ensemble.ExtraTreesClassifier(10, random_state=0).fit, nan=True),
    Case("bagging", ensemble.BaggingClassifier(max_features=0.8, random_state=0).fit, frame=True),
    Case("bagging-values", ensemble.BaggingRegressor(random_state=0).fit, task="regression"),
    Case("balanced-forest", balanced_forest, task="binary", needs="imblearn"),
]


def loss(model, X, y):
    wrapped = unwrap(model)
    adapter = adapt(wrapped.ensemble)
    predicted = np.ravel(adapter.predict(wrapped.transform(X)))
    return (
        np.mean((predicted - y) ** 2) / np.var(y)
        if adapter.classes is None
        else np.mean(predicted != y)
    )


@pytest.mark.parametrize(
    ("index", "case"),
    list(enumerate([*BAGGED, *BOOSTERS])),
    ids=lambda c: getattr(c, "name", ""),
)
def test_half_the_nodes_do_about_as_well(index, case):
    if case.needs:
        pytest.importorskip(case.needs)
    train, fresh, test = case.data()
    model = case.fit(*train)
    adapter = adapt(model)
    try:
        most = adapter.read_trees().n_nodes // 2
    except TypeError:
        with pytest.raises(TypeError):
            compress(model, *train)
        return
    result = compress(model, *(fresh if index % 2 else train), max_nodes=most)
    assert type(unwrap(result.model).ensemble) is type(model)
    assert adapt(unwrap(result.model).ensemble).n_nodes() <= result.n_nodes <= most
    assert loss(result.model, *test) < loss(model, *test) + 0.06


def as_for_a_forest(estimator):
    reason = "a weight and a repeat draw different bootstrap samples"
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        CompressedClassifier(ensemble.RandomForestClassifier(2, max_depth=4)),
        CompressedRegressor(ensemble.RandomForestRegressor(2, max_depth=4)),
    ],
    expected_failed_checks=as_for_a_forest,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
