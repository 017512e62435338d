"""`compress` of a forest beside PEP, on the splits of a finished study of the two-class sets.

    python -m benchmarks.study_best STUDY [--repeats N]

The forest is trained and compressed on the two thirds that PEP's pool was grown and pruned on.
"""

import argparse
import json
from math import sqrt
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

import skprune
from benchmarks.common import load_frame, show
from skprune.study._datasets import Dataset
from skprune.study._task import Task

# The limit is this many nodes times the root of the training rows. Over the 20 sets it averages
# 493, a little under PEP's ensembles.
NODES = 17


def compressed_forest(dataset, repeat, seed):
    growing, pruning, test = Task(dataset.name, repeat).thirds(seed, len(dataset.y))
    train = np.concatenate([growing, pruning])
    X, y = dataset.filled(train), dataset.y
    forest = RandomForestClassifier(60, random_state=repeat).fit(X[train], y[train])
    limit = int(NODES * sqrt(len(train)))
    result = skprune.compress(forest, X[train], y[train], max_nodes=limit, progress=False)
    return {
        "dataset": dataset.name,
        "repeat": repeat,
        "error": (result.model.predict(X[test]) != y[test]).mean(),
        "nodes": result.n_nodes,
        "forest_error": (forest.predict(X[test]) != y[test]).mean(),
        "forest_nodes": sum(tree.tree_.node_count for tree in forest),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", type=Path)
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    settings = json.loads((args.study / "study.json").read_text())
    datasets = [Dataset.of(n, load_frame(f"binary/{n}"), "target") for n in settings["datasets"]]
    ours = Parallel(args.jobs)(
        delayed(compressed_forest)(dataset, repeat, settings["random_state"])
        for repeat in range(min(args.repeats, settings["repeats"]))
        for dataset in datasets
    )
    pep = pd.read_csv(args.study / "sweep.csv")
    pep = pep[(pep["method"] == "pep") & (pep["members"] == settings["members"])]
    pep = pep.rename(columns={"test_error": "pep_error", "nodes": "pep_nodes"})
    both = pd.DataFrame(ours).merge(pep[["dataset", "repeat", "pep_error", "pep_nodes"]])
    show(both.drop(columns="repeat").groupby("dataset").mean().reset_index())
    by_repeat = both.drop(columns="dataset").groupby("repeat").mean()
    show(by_repeat.agg(["mean", "sem"]).reset_index(names="over repeats"))


if __name__ == "__main__":
    main()
