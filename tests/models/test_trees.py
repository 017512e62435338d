"""Every family as flat trees: they route rows as the library does, and any trees go back in."""

import pickle
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skprune.data.target import Target
from skprune.models import Predictor, adapt, unwrap
from tests.models.booster_cases import CASES as BOOSTERS
from tests.models.family_cases import CASES
from tests.models.random_trees import output_of, random_trees

WRITTEN = ("forest", "extra", "bagging-tree", "balanced", "tree")
EVERY = [*BOOSTERS, *(c for c in CASES if c not in BOOSTERS and c.name.startswith(WRITTEN))]
every_family = pytest.mark.parametrize("case", EVERY, ids=lambda case: case.name)


@cache
def fitted(case):
    if case.needs:
        pytest.importorskip(case.needs)
    train, _, (X, _) = case.data()
    wrapped = unwrap(case.fit(*train))
    return adapt(wrapped.ensemble), wrapped.transform(X)


def assert_gives(model, X, adapter, trees):
    expected = output_of(adapter, trees, adapter.encode(X))
    slack = (1e-4 if adapter.precision > 1e-6 else 1e-9) * np.abs(expected).max()
    assert_allclose(Predictor(model).output(X), expected, rtol=0, atol=slack)


@every_family
def test_rows_on_thresholds_and_gaps_go_where_the_library_sends_them(case):
    adapter, X = fitted(case)
    trees, rng, table = adapter.read_trees(), np.random.default_rng(0), pd.DataFrame(X).copy()
    assert_gives(adapter.model, X, adapter, trees)
    usable = (trees.left >= 0) & (np.abs(trees.threshold) < 1e30)
    for column in set(range(X.shape[1])) - set(adapter.inputs.categories):
        edges = trees.threshold[usable & (trees.feature == column)].astype(trees.input_dtype)
        near = [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), [0.0]]
        near += [] if case.name.startswith("gradient") else [[np.nan] * (len(edges) // 3)]
        table.isetitem(column, rng.choice(np.concatenate(near), len(table)))
    assert_gives(adapter.model, table if hasattr(X, "columns") else table.values, adapter, trees)


@every_family
@pytest.mark.parametrize("seed", range(2))
def test_random_trees_are_written_exactly(case, seed):
    adapter, X = fitted(case)
    own, rows, rng = adapter.read_trees(), adapter.encode(X), np.random.default_rng(seed)
    link = "softmax" if own.average and adapter.classes is not None else own.link
    trees = random_trees(rng, rows, own.n_categories, link, len(own.offset), dtype=own.input_dtype)
    written = pickle.loads(pickle.dumps(adapter.write_trees(trees)))
    assert type(written) is type(adapter.model) or link != own.link
    assert_gives(written, X, adapter, trees)
    again = adapt(written)
    assert_gives(written, X, again, again.read_trees())


@pytest.mark.parametrize("case", [c for c in BOOSTERS if c.needs], ids=lambda case: case.name)
def test_the_librarys_own_shap_values_add_up_on_random_trees(case):
    (adapter, X), library = fitted(case), pytest.importorskip(case.needs)
    own, rows, rng = adapter.read_trees(), adapter.encode(X), np.random.default_rng(0)
    trees = random_trees(
        rng, rows, own.n_categories, own.link, len(own.offset), dtype=own.input_dtype
    )
    written = adapt(adapter.write_trees(trees))
    if case.needs == "xgboost":
        ask = partial(written.booster.predict, written._matrix(X))
        parts, total = ask(pred_contribs=True), ask(output_margin=True)
    elif case.needs == "lightgbm":
        ask = partial(written.booster.predict, X)
        parts, total = ask(pred_contrib=True), ask(raw_score=True)
    else:
        table = library.Pool(X, cat_features=list(adapter.inputs.categories))
        parts = written.model.get_feature_importance(table, "ShapValues", thread_count=1)
        total = written.model.predict(table, prediction_type="RawFormulaVal")
    assert_allclose(parts.reshape(*total.shape, -1).sum(axis=-1), total, atol=1e-4)


@pytest.mark.parametrize("case", BOOSTERS, ids=lambda case: case.name)
def test_any_weights_and_shift_are_rebuilt(case):
    adapter, X = fitted(case)
    pool, rng = adapter.read(X), np.random.default_rng(0)
    weights = rng.normal(size=pool.n_members) * (np.arange(pool.n_members) % 3 == 1)
    shift = rng.normal(size=pool.offset.shape[1])
    rebuilt = adapt(adapter.rebuild(weights, shift))
    assert rebuilt.n_members == np.count_nonzero(weights)
    assert rebuilt.n_nodes() == adapter.member_nodes() @ (weights != 0)
    assert rebuilt.agrees(X, pool.combine(weights, shift))
    assert np.array_equal(rebuilt.classes, adapter.classes)


@every_family
def test_a_twin_is_trained_with_the_models_settings(case):
    adapter, X = fitted(case)
    target = Target.of(case.data()[2][1], adapter.classes, len(X))
    twin = adapter.retrain(X, target, 0, n_members=4)
    assert type(twin) is type(adapter.model)
    assert adapt(twin).loss_name == adapter.loss_name
    assert adapt(twin).inputs.categories.keys() == adapter.inputs.categories.keys()
    assert adapt(twin).n_members == 4


def test_trees_of_another_link_are_refused():
    adapter, _ = fitted(BOOSTERS[0])
    with pytest.raises(ValueError, match="exp link, but the model needs 3 and the softmax"):
        adapter.write_trees(replace(adapter.read_trees(), link="exp"))
