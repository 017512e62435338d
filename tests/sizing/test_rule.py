from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from skprune.data.splitting import make_folds
from skprune.sizing.budget import Budget
from skprune.sizing.costs import COSTS, Cost
from skprune.sizing.held_out import HeldOut
from skprune.sizing.rule import choose, choose_among


def held(excess, **fields):
    return HeldOut("error", 0.1, np.array(excess), np.zeros(len(excess)), False, **fields)


@pytest.mark.parametrize(
    ("estimate", "budget", "expected"),
    [
        (held([0.05, 0.002, 0.001, 0, 0]), {}, 1),
        (held([0.001, 0.05, 0, 0, 0]), {}, 2),  # a lucky dip
        (held([0.05, 0.001, 0.004, 0.004, 0]), {}, 1),  # the largest cuts need not be the best
        (held([0.05, 0.04, 0.03, 0.02, 0]), {}, 4),
        (held([0.05, 0.04, 0.03, 0.02, 0]), {"tolerance": 0.03}, 2),
        (held([0.05, 0, 0.001, 0.002, 0]), {"max_nodes": 1}, 4),
        (held([0] * 5, cautious=np.array([1, 1, 1, 0, 0])), {}, 3),
        (held([0] * 5, strain=np.array([np.inf, 3, 1.5, 1, 0])), {}, 3),
        (held([0] * 5, strain=np.array([np.inf, 3, 1.5, 1, 0])), {"tolerance": 0.006}, 2),
        (held([0] * 5, n_rows=5), {}, 4),
    ],
)
def test_the_rule(estimate, budget, expected):
    assert choose_among(estimate, np.arange(5), Budget(**budget)) == expected


def test_a_new_cost_is_one_line_and_is_bisected(monkeypatch):
    built = []
    monkeypatch.setitem(COSTS, "max_watts", Cost.of_model(lambda model, _: 10 * model + 5))
    candidates = SimpleNamespace(
        points=range(200),
        held_out=held(np.linspace(0.5, 0, 200)),
        n_nodes=lambda index: index + 1,
        build=lambda index: built.append(index) or index,
    )
    assert choose(candidates, Budget(max_watts=500)) == 49
    assert len(built) <= 10
    assert choose(candidates, Budget(max_watts=500, max_nodes=20)) == 19
    with pytest.raises(ValueError, match="max_watts=4: the smallest has 5"):
        choose(candidates, Budget(max_watts=4))


@pytest.mark.parametrize("cv", [5, GroupKFold(5)], ids=str)
def test_groups_stay_in_one_fold(cv):
    groups = np.arange(60) % 7
    folds = make_folds(cv, 60, np.random.default_rng(0), groups=groups)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(60))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in folds)


def test_classes_are_spread_evenly():
    labels = np.arange(100) < 10
    for _, test in make_folds(5, 100, np.random.default_rng(0), labels):
        assert (len(test), labels[test].sum()) == (20, 2)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_splitters():
    rng = np.random.default_rng(0)
    assert all(a.max() < b.min() for a, b in make_folds(TimeSeriesSplit(3), 40, rng))
    for cv, message in (KFold(2), "both sides"), ("five", "cv must be"), ([([0], [99])], "indices"):
        with pytest.raises(ValueError, match=message):
            make_folds(cv, 40, rng, groups=np.arange(40) % 7)
