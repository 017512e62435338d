"""Boosters as flat trees: they route rows as the library does, and go back into it."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from skprune.losses.links import apply_link
from skprune.models import adapt
from tests.models.booster_cases import CASES

pytestmark = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@cache
def fitted(case):
    if case.needs:
        pytest.importorskip(case.needs)
    train, _, (X, _) = case.data()
    return adapt(case.fit(*train)), X


def test_trees_add_up_to_the_model(case):
    adapter, X = fitted(case)
    trees = adapter.read_trees()
    leaves = adapter.tree_leaves(X)
    assert (trees.left[leaves] == -1).all()
    assert adapter.agrees(X, apply_link(trees.link, trees.raw(leaves)))
    assert trees.irregular == ("categorical splits" if case.categories else "")


def test_rows_on_thresholds_and_nan_go_where_the_library_sends_them(case):
    adapter, X = fitted(case)
    trees, rng = adapter.read_trees(), np.random.default_rng(0)
    if trees.irregular:
        with pytest.raises(ValueError, match="categorical splits"):
            trees.apply(np.zeros((1, trees.n_features)))
        return
    rows = np.array(X)
    usable = (trees.left >= 0) & (np.abs(trees.threshold) < 1e30)
    for column in np.unique(trees.feature[usable]):
        edges = trees.threshold[usable & (trees.feature == column)].astype(trees.input_dtype)
        near = [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), [0.0]]
        rows[:, column] = rng.choice(np.concatenate(near), len(rows))
    if not case.name.startswith("gradient"):
        rows[rng.random(rows.shape) < 0.1] = np.nan
    given = pd.DataFrame(rows, columns=X.columns) if case.frame else rows
    assert adapter.agrees(given, apply_link(trees.link, trees.raw(trees.apply(rows))))


@pytest.mark.parametrize("seed", range(2))
def test_cut_trees_with_new_values_go_back_into_the_library(case, seed):
    adapter, X = fitted(case)
    trees, rng = adapter.read_trees(), np.random.default_rng(seed)
    kept, ends_at = np.zeros(trees.n_nodes, bool), np.arange(trees.n_nodes)
    # Classes keep unequal numbers of trees, and with the second seed the last class keeps none.
    roots = (rng.random(trees.n_trees) < 0.4) & (trees.column < 3 - seed)
    kept[trees.bounds[:-1][roots]] = True
    for node in np.flatnonzero(trees.left >= 0):
        children = [trees.left[node], trees.right[node]]
        kept[children] = kept[node] and (not adapter.cuts_trees or rng.random() < 0.8)
        if not kept[children[0]]:
            ends_at[children] = ends_at[node]
    cut = trees.keep(kept)
    cut = replace(
        cut.with_leaves(rng.normal(0, 0.2, cut.value.shape)),
        offset=rng.normal(size=len(cut.offset)),
    )
    leaves = (np.cumsum(kept) - 1)[ends_at[adapter.tree_leaves(X)[roots]]]
    rebuilt = adapt(pickle.loads(pickle.dumps(adapter.rebuild_trees(cut))))
    assert type(rebuilt.model) is type(adapter.model)
    assert rebuilt.agrees(X, apply_link(cut.link, cut.raw(leaves)))
    n_blanks = rebuilt.read_trees().n_trees - cut.n_trees
    assert rebuilt.n_nodes() == cut.n_nodes + n_blanks
    assert rebuilt.agrees(X, rebuilt.read(X).combine(np.ones(rebuilt.n_members)))


def test_any_weights_and_shift_are_rebuilt(case):
    adapter, X = fitted(case)
    pool, rng = adapter.read(X), np.random.default_rng(0)
    weights = rng.normal(size=pool.n_members) * (np.arange(pool.n_members) % 3 == 1)
    shift = rng.normal(size=pool.offset.shape[1])
    rebuilt = adapt(adapter.rebuild(weights, shift))
    assert rebuilt.n_members == np.count_nonzero(weights)
    assert rebuilt.agrees(X, pool.combine(weights, shift))
    assert np.array_equal(rebuilt.classes, adapter.classes)
