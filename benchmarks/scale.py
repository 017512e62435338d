"""Every verb at a small size, the usual size and ten times that, beside its peer.

``python -m benchmarks.scale [WORD ...]`` runs the jobs whose names hold any of the words.
"""

import sys
import tempfile
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.common import measured, show, timed
from benchmarks.scale_jobs import SIZES, jobs

# A short job is repeated within this time, and its median taken.
_SECONDS, _MOST_REPEATS = 1.5, 7


def steady(job, is_command):
    """The job's time in seconds, and its peak memory in MB."""
    seconds, memory, _ = measured(job, children=is_command)
    repeats = min(int(_SECONDS / seconds), _MOST_REPEATS)
    return timed(job, repeats, warm_up=False)[0] if repeats > 1 else seconds, memory


def run(name, peer_name, make):
    row = {"job": name, "peer": peer_name}
    for warm_up in make(SIZES[0]):
        warm_up()
    times = []
    for n_rows in SIZES:
        (seconds, memory), (theirs, _) = (steady(job, "command" in name) for job in make(n_rows))
        row |= {f"{n_rows} s": round(seconds, 3), f"{n_rows} faster": round(theirs / seconds, 1)}
        times.append(seconds)
    row |= {"10x rows": round(times[-1] / times[-2], 1), "MB": round(memory)}
    print(*row.values(), sep=" | ", file=sys.stderr)
    return row


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' own
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        words = sys.argv[1:] or [""]
        show([run(*job) for job in jobs(Path(scratch)) if any(word in job[0] for word in words)])
