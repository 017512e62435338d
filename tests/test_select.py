import io
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import accuracy_score

import skprune
from skprune import Pool, select
from skprune.data.pool import LazyRows
from skprune.search import PEP
from tests.pools import fixture_a, random_pool

VOTES, Y = [[0, 1, 1], [1, 1, 0]], [0, 1, 0]


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 1], [3.0, 7.0], ["01", "1"]])
@pytest.mark.parametrize("wrap", [np.array, pd.Series, pd.Categorical, list])
def test_any_labels_give_the_same_front(labels, wrap):
    pool, y = fixture_a()
    named = Pool.from_votes(np.array(labels)[pool.read()].tolist())
    front = select(named, wrap([labels[code] for code in y]))
    assert_array_equal(front.masks, select(pool, y).masks)
    assert named.predict(front.pick().mask).tolist() == [labels[code] for code in y]


def test_probability_columns_follow_the_given_classes():
    pool = Pool.from_probabilities([[[0.9, 0.1], [0.2, 0.8]]], classes=["z", "a"])
    assert select(pool, ["z", "a"], objective="error").losses.tolist() == [0]
    assert_allclose(Pool.from_probabilities([[0.1, 0.8]]).read(), pool.read())


def test_whole_weights_are_repeated_rows():
    pool, y = random_pool("votes", n_classes=3)
    weights = np.arange(len(y)) % 4
    rows = np.repeat(np.arange(len(y)), weights)
    weighted, repeated = select(pool, y, sample_weight=weights), select(pool.take(rows), y[rows])
    assert_array_equal(weighted.losses, repeated.losses)


def test_copies_of_a_member_do_not_lengthen_the_front():
    pool, y = random_pool("values", 1)
    assert len(select(Pool.from_values(np.repeat(pool.read(), 9, axis=0)), y)) == 1


def test_front():
    front = pickle.loads(pickle.dumps(select(*fixture_a())))
    assert front.to_frame()["members"].tolist() == [[0], [1, 2, 3]]
    assert front.pick(max_cost=2).members.tolist() == [0]
    assert "not test accuracy" in repr(front)
    with pytest.raises(ValueError, match="cheapest costs 1"):
        front.pick(max_cost=0.5)


def test_a_memory_mapped_pool_is_neither_copied_nor_changed(tmp_path):
    pool, y = random_pool("values")
    np.save(tmp_path / "values.npy", pool.read())
    mapped = np.load(tmp_path / "values.npy", mmap_mode="r")
    assert np.shares_memory(Pool.from_values(mapped).read(), mapped)
    assert_array_equal(select(Pool.from_values(mapped), y).masks, select(pool, y).masks)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pool.from_votes([0, 1]), r"needs \(members, rows\)"),
        (lambda: Pool.from_votes(np.empty((3, 0))), "no rows"),
        (lambda: Pool.from_votes([[0, np.nan]]), "NaN"),
        (lambda: Pool.from_votes([["a", np.nan]]), "NaN"),
        (lambda: Pool.from_votes([[0.2, 0.9]]), "from_probabilities"),
        (lambda: Pool.from_values([[1, np.inf]]), "NaN or infinity"),
        (lambda: Pool.from_probabilities([[[0.9, 0.9]]]), "sum to 1"),
        (lambda: Pool.from_probabilities([[[np.nan, 1]]]), "NaN or infinity"),
        (lambda: Pool.from_votes(np.zeros((20_001, 2), int)), "limit is 20,000"),
        (lambda: Pool.from_probabilities([[20, 80]]), r"\[0, 1\]"),
        (lambda: Pool.from_probabilities([[0.5]], classes=[1, 2, 3]), "2 columns"),
        (lambda: select(VOTES, Y), "Pool.from_votes"),
        (lambda: select(Pool.from_votes(VOTES), [0, 1]), "members are axis 0"),
        (lambda: select(Pool.from_votes(VOTES), ["0", "1", "0"]), "label '0'.*known: 0, 1"),
        (lambda: select(Pool.from_votes(VOTES), [0, None, 1]), "missing"),
        (lambda: select(Pool.from_values(VOTES), ["a", "b", "c"]), "needs a number"),
        (lambda: select(Pool.from_votes(VOTES), Y, method="PEP"), "Did you mean 'pep'"),
        (lambda: select(Pool.from_votes(VOTES), Y, objective=accuracy_score), "higher is better"),
        (lambda: select(Pool.from_votes(VOTES), Y, objective=lambda y, p: p), "one number"),
        (lambda: select(Pool.from_votes(VOTES), Y, sample_weight=[1, -1, 1]), "not negative"),
        (lambda: select(Pool.from_votes(VOTES), Y, sample_weight=[0, 0, 0]), "zero for every"),
        (lambda: select(Pool.from_votes(VOTES), Y, cost=[1]), "each of the 2 members"),
        (lambda: select(*random_pool("votes", 30), method="exhaustive"), "at most 24"),
        (lambda: PEP(iterations=0), "at least 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_time_limit_ends_an_endless_search_with_progress_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    pool, y = random_pool("votes", 30)
    select(pool, y)
    monkeypatch.setattr(sys, "stderr", terminal)
    front = select(pool, y, method=PEP(10**12), time_limit=1.5)
    assert 0 < front.details["iterations"] < 10**12
    assert "pep:" in terminal.getvalue()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_search(n_jobs):
    script = (
        "import numpy as np, skprune\n"
        "pool = skprune.Pool.from_votes(np.random.default_rng(0).integers(2, size=(200, 5000)))\n"
        "y = np.arange(5000) % 2\n"
        "skprune.select(pool, y, method=skprune.search.PEP(10))\n"
        "print(flush=True)\n"
        f"skprune.select(pool, y, method=skprune.search.PEP(10**12, restarts=2), n_jobs={n_jobs})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_it_works_with_nowhere_to_cache_kernels():
    script = (
        "import tempfile, skprune\n"
        "def refuse(*args, **kwargs): raise PermissionError\n"
        "tempfile.TemporaryFile = refuse  # how numba tests a folder\n"
        "from skprune.data.pool import Pool, _count_votes\n"
        "print(Pool.from_votes([[0, 1]]).predict([1]), _count_votes.stats.cache_path)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True, env=os.environ)
    assert output.strip() == "[0 1] None"


def test_work_that_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr("skprune._base.limits._free_bytes", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"5,000 members needs about 2\.0 GB, and 1\.0 GB"):
        select(Pool.from_values(np.ones((5000, 2))), [0, 1])


def test_cached_two_class_votes_are_packed_and_read_the_same():
    pool, _ = random_pool("votes", n_rows=150)
    cached = Pool(LazyRows((8, 150), pool.read), "votes", pool.classes).cached()
    for rows in slice(None), slice(3, 77), np.array([149, 0, 8, 8]):
        assert_array_equal(cached.read(rows), pool.read(rows))
    assert len(pickle.dumps(cached)) < 8 * 150


def test_certain_probabilities_score_as_votes():
    pool, y = random_pool("votes", n_classes=4)
    certain = Pool.from_probabilities(np.eye(4)[pool.read()])
    assert_array_equal(select(certain, y, objective="error").masks, select(pool, y).masks)


def test_every_public_name_loads():
    assert all(getattr(skprune, name) is not None for name in skprune.__all__)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_are_safe_under_fork_and_inside_joblib():
    script = (
        "import multiprocessing, joblib, numpy as np, skprune\n"
        "votes = np.random.default_rng(0).integers(2, size=(30, 500))\n"
        "def search(_):\n"
        "    pool = skprune.Pool.from_votes(votes)\n"
        "    return skprune.select(pool, np.arange(500) % 2, n_jobs=2).masks.tolist()\n"
        "here = search(0)\n"
        "with multiprocessing.get_context('fork').Pool(2) as workers:\n"
        "    forked = workers.map(search, range(2))\n"
        "threads = joblib.Parallel(2, backend='threading')\n"
        "print(forked == threads(joblib.delayed(search)(i) for i in range(2)) == [here, here])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=300).strip() == b"True"
