import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from sklearn.utils.estimator_checks import check_estimator

from skprune.study import C45Classifier
from skprune.study._datasets import Dataset
from skprune.study._growing import CodedC45, grow
from tests.study.j48 import AVAILABLE, run_j48
from tests.study.tables import study, table


def problem(seed, n_rows=400, gaps=0.1):
    rng = np.random.default_rng(seed)
    numbers, codes = rng.normal(size=(n_rows, 3)).round(1), rng.integers(4, size=(n_rows, 3))
    score = numbers[:, 0] * (codes[:, 0] - 1) + (codes[:, 1] == 2) + rng.normal(0, 0.7, n_rows)
    X = pd.DataFrame(np.hstack([numbers, codes]), columns=list("abcdef"))
    X = X.mask(rng.random(X.shape) < gaps).astype(dict.fromkeys("def", "category"))
    return X, np.digitize(score, [0, 1][: 1 + seed % 2])


@pytest.mark.skipif(not AVAILABLE, reason="needs Debian's weka and a JDK")
def test_it_is_j48s_tree():
    problems = [problem(seed, gaps=0.15 * (seed % 3 > 0)) for seed in range(24)]
    for (X, y), (_, nodes, votes) in zip(problems, run_j48(problems), strict=True):
        tree = C45Classifier().fit(X[:200], y[:200])
        assert tree.n_nodes_ == nodes
        assert (tree.predict(X[200:]) == votes).mean() >= 0.99


@pytest.mark.parametrize("seed", range(6))
def test_the_root_has_the_best_gain_ratio_of_those_with_at_least_the_mean_gain(seed):
    X, y = problem(seed, gaps=0)

    def bits(groups):
        counts = pd.crosstab(groups, y).to_numpy()
        after = np.average(entropy(counts, base=2, axis=1), weights=counts.sum(axis=1))
        return entropy(counts.sum(axis=0), base=2) - after, entropy(counts.sum(axis=1), base=2)

    splits, side = {place: bits(X.iloc[:, place]) for place in (3, 4, 5)}, 40 / len(set(y))
    for place, column in enumerate(X[["a", "b", "c"]].to_numpy().T):
        cuts = [cut for cut in np.unique(column) if side <= (column <= cut).sum() <= 400 - side]
        gain, spread = max(bits(column <= cut) for cut in cuts)
        if (gain := gain - np.log2(len(cuts)) / 400) > 0:
            splits[place] = gain, spread
    mean = np.mean([gain for gain, _ in splits.values()])
    ratios = {
        place: gain / spread for place, (gain, spread) in splits.items() if gain >= mean - 1e-3
    }
    assert C45Classifier(None).fit(X, y)._nodes[0][0] == max(ratios, key=ratios.get)


def test_pruning_follows_quinlans_example():
    """Three leaves of 6, 9 and 1 rows with no error lose to one leaf with an error in 16."""
    X, y = [[0]] * 6 + [[1]] * 9 + [[2]], [0] * 15 + [1]
    leaves = [C45Classifier(c, categorical_features=[0]).fit(X, y).n_leaves_ for c in (None, 0.25)]
    assert leaves == [3, 1]


def test_a_gap_takes_every_branch_and_a_new_value_none():
    X = pd.DataFrame({"sky": ["sun"] * 6 + ["rain"] * 3 + [None]})
    tree = pickle.loads(pickle.dumps(C45Classifier().fit(X, [1] * 6 + [0] * 4)))
    found = tree.predict_proba(pd.DataFrame({"sky": ["sun", "rain", None, "fog"]}))[:, 1]
    assert_allclose(found, [6 / (6 + 2 / 3), 0, 0.6, 0.6])


def test_a_studys_member_is_the_tree_of_its_repeated_rows():
    X, y = problem(1)
    data = Dataset.of("t", X.assign(target=y), "target")
    coded = CodedC45(C45Classifier(), data.values, data.nominal, 3)
    values = data.values.astype(float)
    (member,) = grow("bagging", coded, values, y, 1, np.random.default_rng(0))
    rows = np.random.default_rng(0).integers(400, size=400)
    tree = C45Classifier().fit(X.iloc[rows], y[rows])
    assert member.n_nodes == tree.n_nodes_ > 9
    assert_array_equal(member.predict(values), tree.predict(X))


@pytest.mark.usefixtures("no_report")
def test_it_is_the_default_unless_the_folder_was_started_with_another(tmp_path):
    study(tmp_path / "old", {"t": table()}, learner="pruned_tree")
    for folder, learner in ("new", "c45"), ("old", "pruned_tree"):
        assert study(tmp_path / folder, {"t": table()}).sweep["nodes"].min() >= 1
        assert json.loads((tmp_path / folder / "study.json").read_text())["learner"] == learner


def test_the_estimator_checks():
    check_estimator(C45Classifier(), on_skip=None)
