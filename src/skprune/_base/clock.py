"""The time limit and the progress bar of a long job."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from threading import Event
from time import monotonic
from typing import Any

from skprune._base.checks import check_number


@dataclass(eq=False)
class Clock:
    """One part of a job: when it must end, and how much of the progress bar it fills."""

    deadline: float = inf
    share: float = 1.0
    bar: Any = None
    cancelled: Event = field(default_factory=Event)
    done: float = 0.0

    def expired(self) -> bool:
        return monotonic() >= self.deadline or self.cancelled.is_set()

    def report(self, done: float) -> None:
        """Say what fraction of this part is finished."""
        done = min(done, 1.0)
        if self.bar is not None and done > self.done:
            self.bar.update(min((done - self.done) * self.share, 1 - self.bar.n))
            self.done = done

    def part(self, share: float, of_time_left: float = 1.0) -> Clock:
        """A clock for `share` of this one's work, which may use a fraction of the time left."""
        now = monotonic()
        deadline = now + (self.deadline - now) * of_time_left
        return Clock(deadline, self.share * share, self.bar, self.cancelled)


@contextmanager
def start_clock(label: str, time_limit: float | None, progress: bool) -> Iterator[Clock]:
    """A clock for a whole job. Its bar shows only on a terminal, and only after a second."""
    check_number("time_limit", time_limit)
    clock = Clock(inf if time_limit is None else monotonic() + time_limit)
    if progress and sys.stderr is not None and sys.stderr.isatty():
        from tqdm import tqdm

        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        clock.bar = tqdm(total=1.0, desc=label, bar_format=layout, delay=1, leave=False)
    try:
        yield clock
    finally:
        clock.cancelled.set()  # after Ctrl-C, this stops the worker threads too
        if clock.bar is not None:
            clock.bar.close()
