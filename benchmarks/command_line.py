"""Time `skprune --help` against bare Python, and the table reader against pandas.

python -m benchmarks.command_line [--quick]
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
import pandas as pd

from skprune.io import read_table


def main(quick):
    def fastest(call):
        return min(repeat(call, number=1, repeat=1 if quick else 5))

    def python(*arguments):
        return partial(
            subprocess.run, [sys.executable, *arguments], capture_output=True, check=True
        )

    ours, bare = fastest(python("-m", "skprune", "--help")), fastest(python("-c", "pass"))
    print(f"skprune --help: {ours:.3f} s (bare Python {bare:.3f} s)")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for shape in [(500, 20)] if quick else [(200_000, 20), (5000, 561)]:
            pd.DataFrame(np.random.default_rng(0).random(shape)).to_csv(path, index=False)
            ours = fastest(partial(read_table, path))
            peer = fastest(partial(pd.read_csv, path))
            print(f"read_table {shape}: {ours:.2f} s, {ours / peer:.1f} times pandas")


if __name__ == "__main__":
    main("--quick" in sys.argv)
