"""Real processes, some of which are killed."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from tests.study.tables import Fatal, Stalling, numbers, stalled_process, study, table

pytestmark = [
    pytest.mark.usefixtures("no_report"),
    pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL"),
]
ROOT = Path(__file__).parents[2]


@pytest.fixture
def order(tmp_path, monkeypatch):
    monkeypatch.setenv("STALL_FILE", str(tmp_path / "stall"))
    return tmp_path / "stall"


def test_a_killed_study_resumes_with_the_same_numbers(tmp_path, order):
    expected = study(tmp_path / "whole", learner=Stalling())
    order.touch()
    code = "import sys; from tests.study.tables import *; study(sys.argv[1], learner=Stalling())"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "killed"], cwd=ROOT) as process:
        try:
            stalled_process(order)
        finally:
            process.kill()
    (saved,) = (tmp_path / "killed" / "skprune-tasks").iterdir()
    written = saved.stat().st_mtime_ns
    resumed = study(tmp_path / "killed", learner=Stalling())
    assert_frame_equal(numbers(resumed.sweep), numbers(expected.sweep))
    assert saved.stat().st_mtime_ns == written


def test_a_task_that_ends_its_process_spares_the_others(tmp_path):
    found = study(tmp_path / "a", learner=Fatal(), repeats=1, n_jobs=2)
    assert set(found.failures["dataset"]) == {"second"}
    expected = study(tmp_path / "b", {"first": table()}, learner=Fatal(), repeats=1)
    assert_frame_equal(numbers(found.sweep), numbers(expected.sweep))


def test_dask_survives_a_killed_worker(tmp_path, order):
    distributed = pytest.importorskip("distributed")
    expected = study(tmp_path / "local", learner=Stalling(), repeats=4)
    order.touch()
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with ThreadPoolExecutor(1) as thread, cluster:
        settings = {"learner": Stalling(), "repeats": 4, "scheduler": cluster.scheduler_address}
        running = thread.submit(study, tmp_path / "dask", **settings)
        worker = stalled_process(order)
        assert worker in [nanny.pid for nanny in cluster.workers.values()]
        os.kill(worker, signal.SIGKILL)
        found = running.result(timeout=300)
    assert found.failures.empty
    assert_frame_equal(numbers(found.sweep), numbers(expected.sweep))
