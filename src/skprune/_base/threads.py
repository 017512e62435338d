"""Run independent pieces of work on threads, with results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from joblib import effective_n_jobs

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def thread_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Outcome]:
    """Like `map`. It runs only a little ahead of its reader, which bounds memory."""
    n_threads = effective_n_jobs(n_jobs)
    if n_threads == 1:
        yield from map(work, items)
        return
    executor = ThreadPoolExecutor(n_threads)
    running: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            running.append(executor.submit(work, item))
            if len(running) > 2 * n_threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        # Not waiting lets Ctrl-C through at once.
        executor.shutdown(wait=False, cancel_futures=True)
