import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesRegressor,
    RandomForestClassifier,
)
from sklearn.neighbors import KNeighborsClassifier

from skprune.losses.links import apply_link
from skprune.models import adapt

MODELS = [
    RandomForestClassifier(4, min_samples_leaf=2),
    ExtraTreesRegressor(4),
    BaggingClassifier(n_estimators=4, max_features=0.6, bootstrap_features=True),
    BaggingRegressor(n_estimators=4, max_features=0.6),
]


def data():
    X, y = make_classification(150, 8, n_informative=5, n_classes=3, random_state=0)
    X[::7, 2] = np.nan
    return X, y


def output(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_trees_are_read_cut_and_rebuilt_exactly(model):
    X, y = data()
    model = clone(model).set_params(random_state=0).fit(X, y)
    before, adapter = pickle.dumps(model), adapt(model)
    trees = adapter.read_trees()
    np.testing.assert_allclose(apply_link(trees.link, trees.raw(trees.apply(X))), output(model, X))

    rng = np.random.default_rng(0)
    kept = np.zeros(trees.n_nodes, bool)
    kept[trees.bounds[[0, 2, 3]]] = True
    for node in np.flatnonzero(trees.left >= 0):
        kept[[trees.left[node], trees.right[node]]] = kept[node] and rng.random() < 0.8
    cut = trees.keep(kept)
    cut = cut.with_leaves(rng.dirichlet(np.ones(3), cut.n_nodes)[:, : cut.value.shape[1]])
    small = pickle.loads(pickle.dumps(adapter.write_trees(cut)))
    np.testing.assert_allclose(output(small, X), apply_link(cut.link, cut.raw(cut.apply(X))))
    assert adapt(small).n_nodes() == kept.sum() < trees.n_nodes
    for member in small.estimators_:
        assert member.get_depth() == member.tree_.compute_node_depths().max() - 1
    assert pickle.dumps(model) == before


def test_members_that_are_not_trees_are_refused():
    X, y = data()
    model = BaggingClassifier(KNeighborsClassifier(), 2).fit(np.nan_to_num(X), y)
    with pytest.raises(TypeError, match="KNeighborsClassifier"):
        adapt(model).read_trees()


def test_rows_read_in_runs_reach_the_forests_own_leaves(monkeypatch):
    X, y = make_classification(2700, random_state=0)
    forest = RandomForestClassifier(3, random_state=0).fit(X[:200], y[:200])
    for name in ("_CACHED_BYTES", "_NODES_A_ROUTER"):
        module = "trees.router" if name == "_CACHED_BYTES" else "models.sklearn_trees"
        monkeypatch.setattr(f"skprune.{module}.{name}", 150)
    assert np.array_equal(adapt(forest).leaves(X, slice(1, 3)), forest.apply(X).T[1:])
    assert np.array_equal(adapt(forest).leaves(X), forest.apply(X).T)
