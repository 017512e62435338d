"""20 Newsgroups: HierarchicalClassifier beside hiclass and a flat model, with the same learner."""

import sys

import numpy as np
import pandas as pd
from hiclass import LocalClassifierPerParentNode
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from benchmarks.common import load_frame, show
from skprune import HierarchicalClassifier, LinearSVM
from skprune.metrics import hierarchical_f1_score

LEARNERS = {"LinearSVM": LinearSVM(standardize=False), "LinearSVC": LinearSVC(random_state=0)}


def split(n_rows, seed):
    """TF-IDF and a column for each level, for 70% of the messages and for the rest."""
    frame = load_frame("hierarchy/20newsgroups").sample(n_rows, random_state=100 + seed)
    levels = frame["target"].str.split("/", expand=True).fillna("").to_numpy(str)
    cut, words = int(0.7 * n_rows), TfidfVectorizer(sublinear_tf=True, min_df=2)
    X = words.fit_transform(frame["text"][:cut])
    return X, levels[:cut], words.transform(frame["text"][cut:]), levels[cut:]


def trial(n_rows, seed, learners):
    X, y, X_test, y_test = split(n_rows, seed)
    paths, codes = np.unique(y, axis=0, return_inverse=True)
    for name in learners:
        learner = LEARNERS[name]
        models = {
            "shared": HierarchicalClassifier(learner, random_state=seed),
            "own members": HierarchicalClassifier(learner, own_share=1, random_state=seed),
            "hiclass": LocalClassifierPerParentNode(learner),
        }
        predicted = {method: model.fit(X, y).predict(X_test) for method, model in models.items()}
        predicted["flat"] = paths[learner.fit(X, codes).predict(X_test)]
        table = models["shared"].sharing_table().to_numpy()
        for method, own in predicted.items():
            yield {
                "messages": n_rows,
                "learner": name,
                "method": method,
                "leaf accuracy": np.mean((own == y_test).all(axis=1)),
                "hierarchical F1": hierarchical_f1_score(y_test, own),
                "members": len(getattr(models.get(method), "estimators_", [])),
                "borrowed": table.sum() - table.trace() if method == "shared" else 0,
            }


if __name__ == "__main__":
    plan = [(1000, seed, ["LinearSVM"]) for seed in range(1 if "--quick" in sys.argv else 5)]
    if "--quick" not in sys.argv:  # the slower LinearSVC is run on the first split only
        plan += [(18_854, seed, ["LinearSVM"] if seed else LEARNERS) for seed in range(3)]
    trials = pd.DataFrame(row for settings in plan for row in trial(*settings))
    show(trials.groupby(["messages", "learner", "method"], sort=False).mean().reset_index())
