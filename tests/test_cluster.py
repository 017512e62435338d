"""Rows on a real local Dask cluster, with worker processes."""

import os
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skprune
from skprune import Pool, prune, select
from skprune.data import partitions
from skprune.search import SDP
from tests.pools import random_pool

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


@pytest.fixture
def fetched(monkeypatch):
    """How many rows each fetch brought to this process."""
    counts, gather = [], partitions.Partitions.gather

    def counted(self, pick):
        counts.append(len(self))
        return gather(self, pick)

    monkeypatch.setattr(partitions.Partitions, "gather", counted)
    return counts


def remote(pool, predictions=None):
    if predictions is None:
        predictions = da.from_array(pool.read(), chunks={0: 3, 1: 170})
    classes = {} if pool.classes is None else {"classes": pool.classes}
    return getattr(Pool, f"from_{pool.kind}")(predictions, **classes)


def assert_same(front, expected):
    assert_array_equal(front.masks, expected.masks)
    assert_allclose(front.losses, expected.losses)


@pytest.mark.parametrize(
    ("kind", "n_classes", "options"),
    [
        ("values", 0, {}),
        ("probabilities", 3, {}),
        ("votes", 2, {"objective": "brier", "method": "reduce_error"}),
        ("votes", 2, {"method": SDP([1, 3, 5], balanced=True)}),
    ],
)
def test_select_equals_the_in_memory_result_without_fetching(kind, n_classes, options, fetched):
    pool, y = random_pool(kind, 8, 500, n_classes)
    weights = np.arange(500) % 3
    front = select(remote(pool), da.from_array(y, 99), sample_weight=weights, **options)
    assert_same(front, select(pool, y, sample_weight=weights, **options))
    assert fetched == [1]


def test_a_frame_has_a_column_for_each_member_and_labels_are_found():
    pool, y = random_pool("votes", 6, 300, 3)
    names = np.array(["a", "b", "c"])
    frame = dd.from_pandas(pd.DataFrame(names[pool.read().T]), npartitions=3)
    front = select(Pool.from_votes(frame), names[y], objective="brier")
    assert_same(front, select(pool, y, objective="brier"))


def test_other_objectives_use_a_stated_seeded_sample(monkeypatch, fetched):
    monkeypatch.setattr("skprune.search.cluster.SAMPLED_ROWS", 120)
    pool, y = random_pool("votes", 8, 500)
    first, second = (select(remote(pool), y, objective="error") for _ in range(2))
    assert first.details["sampled_rows"] == max(fetched) == 120
    assert_same(first, second)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), RandomForestClassifier(15, random_state=0)),
        HistGradientBoostingClassifier(max_iter=12, max_depth=3),
    ],
    ids=["forest", "booster"],
)
def test_prune_equals_the_in_memory_result(model, fetched, monkeypatch):
    monkeypatch.setattr("skprune._prune.members._MOST_SAMPLED_ROWS", 500)
    X, y = make_classification(3300, 6, random_state=0)
    X = pd.DataFrame(X, columns=list("abcdef"))
    model.fit(X[:300], y[:300])
    table = dd.from_pandas(X[300:].assign(y=y[300:]), npartitions=3)
    result = prune(model, table[list("abcdef")], table["y"])
    expected = prune(model, X[300:], y[300:])
    assert_same(result.front, expected.front)
    assert_array_equal(result.members, expected.members)
    assert_allclose(result.held_out.losses, expected.held_out.losses)
    if hasattr(model, "steps"):
        assert max(fetched) <= 502


def test_training_rows_are_refused_and_other_verbs_say_what_to_do():
    X, y = make_classification(900, 6, flip_y=0.1, random_state=0)
    forest = RandomForestClassifier(40, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="trained on"):
        prune(forest, da.from_array(X, (300, 2)), y)
    with pytest.raises(TypeError, match=r"compute\(\)"):
        skprune.compress(forest, da.from_array(X), y)


def test_a_lost_worker_changes_nothing(tmp_path):
    pool, y = random_pool("values", 8, 500)

    def die_once(marker, block, block_id=None):
        if block_id == (0, 2) and not os.path.exists(marker):
            open(marker, "x").close()
            os._exit(1)
        return block

    values = da.from_array(pool.read(), (8, 100))
    fragile = values.map_blocks(partial(die_once, str(tmp_path / "died")), meta=np.empty((0, 0)))
    assert_same(select(remote(pool, fragile), y), select(pool, y))
    assert (tmp_path / "died").exists()
