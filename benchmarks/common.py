"""Data loading and timing for the benchmarks."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from time import perf_counter

import numpy as np
import pandas as pd
import psutil


def data_folder():
    """The folder of data sets that SKPRUNE_DATA names. docs/benchmarks.md describes it."""
    if "SKPRUNE_DATA" not in os.environ:
        sys.exit("Set SKPRUNE_DATA to the folder of data sets (see docs/benchmarks.md).")
    return Path(os.environ["SKPRUNE_DATA"])


def names_in(group):
    return sorted(f"{group}/{path.stem}" for path in (data_folder() / group).glob("*.parquet"))


def load_frame(name):
    return pd.read_parquet(data_folder() / f"{name}.parquet")


def load(name, one_hot=False):
    """Features as a float matrix, with nominal columns as integer codes or one-hot; and labels."""
    frame = load_frame(name)
    X = frame.drop(columns=["target", "split", "subject"], errors="ignore")
    nominal = X.columns.difference(X.select_dtypes("number").columns)
    if one_hot:
        X = pd.get_dummies(X, columns=nominal)
    else:
        X = X.assign(**{column: pd.factorize(X[column], sort=True)[0] for column in nominal})
    return X.to_numpy(float, na_value=np.nan), frame["target"].to_numpy()


def thirds(n_rows, seed):
    """Row indices for training, selection and testing."""
    return np.array_split(np.random.default_rng(seed).permutation(n_rows), 3)


def timed(job, repeats=3, warm_up=True):
    """The job's median wall time in seconds, and its last result."""
    if warm_up:
        job()
    seconds = []
    for _ in range(repeats):
        start = perf_counter()
        result = job()
        seconds.append(perf_counter() - start)
    return float(np.median(seconds)), result


def show(rows):
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format), flush=True)


def measured(job, children=False):
    """One run's wall time in seconds, its peak memory in MB above the start, and its result."""
    process, finished = psutil.Process(), Event()
    gc.collect()
    resident = [process.memory_info().rss]

    def watch():
        while not finished.wait(0.02):
            with suppress(psutil.NoSuchProcess):
                family = [process, *(process.children() if children else ())]
                resident.append(sum(own.memory_info().rss for own in family))

    Thread(target=watch, daemon=True).start()
    try:
        seconds, result = timed(job, repeats=1, warm_up=False)
    finally:
        finished.set()
    return seconds, (max(resident) - resident[0]) / 1e6, result
