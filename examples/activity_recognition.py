"""From a table of phone sensor features to a compiled C model of under 16 kB.

    python examples/activity_recognition.py TABLE [FOLDER]

TABLE is the UCI "Human Activity Recognition Using Smartphones" data (Anguita, Ghio, Oneto, Parra
and Reyes-Ortiz, ESANN 2013; not for commercial use) as one CSV or Parquet file. Beside the 561
features it has the columns `target` (the activity), `subject` and `split` ("train" or "test").
It needs skprune's `cli` extra, gcc and `size`.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import skprune
from skprune.io import read_table

MOST_BYTES = 16_000

# The part that goes on the device.
DEVICE = """\
#include "activity.h"

const char *recognise(const float *row) { return activity_label(activity_predict(row)); }
"""

# A stand-in for the device's sensors: rows of floats in, one label a line out.
HOST = """\
#include <stdio.h>
#include "activity.h"

const char *recognise(const float *row);

int main(void) {
    float row[ACTIVITY_N_FEATURES];
    while (fread(row, sizeof row, 1, stdin)) puts(recognise(row));
    return 0;
}
"""


def gcc(folder, *arguments):
    strict = "-std=c99", "-Os", "-Wall", "-Wextra", "-Werror", "-pedantic"
    subprocess.run(["gcc", *strict, *arguments], cwd=folder, check=True)


def build(model, folder):
    """Write and compile the model. Returns the bytes of its code, tables and labels."""
    skprune.to_c(model, folder / "activity.h")
    (folder / "device.c").write_text(DEVICE)
    gcc(folder, "-c", "device.c")
    report = subprocess.run(["size", "device.o"], cwd=folder, check=True, capture_output=True)
    return int(report.stdout.splitlines()[1].split()[3])


def run_compiled(rows, folder):
    (folder / "host.c").write_text(HOST)
    gcc(folder, "host.c", "device.o", "-o", "recognise")
    stdin = rows.to_numpy(np.float32).tobytes()
    ran = subprocess.run(
        folder.resolve() / "recognise", input=stdin, check=True, capture_output=True
    )
    return np.array(ran.stdout.decode().splitlines())


def main(table, folder, seed):
    frame = read_table(table, text=["target"])
    X, y = frame.drop(columns=["target", "subject", "split"]), frame["target"]
    train, test = frame["split"] == "train", frame["split"] == "test"

    forest = RandomForestClassifier(100, random_state=seed).fit(X[train], y[train])
    n_nodes = sum(tree.tree_.node_count for tree in forest)

    # A person's rows are alike, so `groups` keeps them together when settings are tried.
    result = skprune.compress(
        forest,
        X[train],
        y[train],
        max_nodes=2_000,
        groups=frame["subject"][train],
        random_state=seed,
    )
    folder.mkdir(parents=True, exist_ok=True)
    while (size := build(result.model, folder)) >= MOST_BYTES:
        result = result.at(max_nodes=result.n_nodes * MOST_BYTES // size - 1)

    # The test rows are of people whom nothing above has seen.
    labels = run_compiled(X[test], folder)
    print(f"Forest:     {forest.score(X[test], y[test]):.2%} accuracy, {n_nodes:,} nodes")
    print(f"Compiled C: {np.mean(labels == y[test]):.2%} accuracy, {result.n_nodes:,} nodes")
    print(f"Size:       {size:,} bytes, from {folder / 'activity.h'}")
    tied = np.diff(np.sort(result.model.predict_proba(X[test])))[:, -1] < 2e-4
    differs = labels != result.model.predict(X[test])
    print(f"Unlike Python on {differs.sum()} rows, of which {(differs & tied).sum()} are ties")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("dist/activity"))
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
