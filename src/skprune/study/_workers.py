"""Run tasks through joblib or on a Dask cluster, and hand back each as it ends."""

from __future__ import annotations

import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any
from uuid import uuid4

from joblib import Parallel, delayed, effective_n_jobs

from skprune._base.optional import require
from skprune.study._datasets import Dataset
from skprune.study._plan import Plan
from skprune.study._task import Outcome, Task, perform


def run_locally(
    tasks: Sequence[Task], datasets: Mapping[str, Dataset], plan: Plan, n_jobs: int | None
) -> Generator[Outcome, None, None]:
    def run(chosen: Sequence[Task]) -> Iterator[Outcome]:
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        return parallel(delayed(perform)(own, datasets[own.dataset], plan) for own in chosen)

    pending = dict.fromkeys(tasks)
    while pending:
        try:
            for outcome in run(list(pending)):
                del pending[outcome.task]
                yield outcome
        except BrokenExecutor:
            # A process died, and took all running tasks with it. Each runs alone to find the cause.
            for task in list(pending)[: 2 * effective_n_jobs(n_jobs)]:
                del pending[task]
                try:
                    yield from run([task])
                except BrokenExecutor as error:
                    yield Outcome.failed(task, error)


def run_on_dask(
    tasks: Sequence[Task], datasets: Mapping[str, Dataset], plan: Plan, address: str
) -> Generator[Outcome, None, None]:
    """The workers need no shared disk. The scheduler reruns the tasks of one that dies."""
    distributed = require("distributed", "dask")
    with distributed.Client(address, set_as_default=False) as client:
        # Scattered data dies with its worker. As a task's result, it is sent again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shipped = {
                name: client.submit(_same, datasets[name], key=f"dataset-{uuid4().hex}")
                for name in {task.dataset for task in tasks}
            }
        running = {
            client.submit(perform, task, shipped[task.dataset], plan, pure=False): task
            for task in tasks
        }
        for future in distributed.as_completed(running, loop=client.loop):
            task = running.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Outcome.failed(task, error)
            future.release()
            yield outcome


def _same(value: Any) -> Any:
    return value
