"""The small models that the export benchmarks measure."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import skprune
from benchmarks.common import load, thirds

SETS = (
    "binary/spambase",
    "large/adult",
    "multiclass/satimage",
    "multiclass/segment",
    "multiclass/letter",
)


def small_models(quick, compressed=True):
    """For each data set and verb: their names, the Result, and test rows as float32."""
    for name in SETS[:1] if quick else SETS:
        X, labels = load(name)
        X, y = X.astype(np.float32), np.unique(labels, return_inverse=True)[1]
        train, select, test = (rows[:2000] for rows in thirds(len(X), seed=0))
        forest = RandomForestClassifier(30 if quick else 100, random_state=0)
        forest.fit(X[train], y[train])
        pruned = skprune.prune(forest, X[select], y[select], max_members=10, random_state=0)
        yield name, "prune", pruned, X[test]
        if compressed:
            small = skprune.compress(forest, X[train], y[train], max_nodes=2000, random_state=0)
            yield name, "compress", small, X[test]
