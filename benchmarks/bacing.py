"""Bacing's test error beside one SVM, bagging, AdaBoost and arc-x4, all with `LinearSVM`.

`--choose` compares settings on the six largest binary sets. Without it, the chosen settings meet
on the other 14, by five 10-fold cross-validations.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.common import load, names_in, show
from skprune import BacingClassifier
from skprune.estimators._members import Learner, votes
from skprune.estimators.svm import LinearSVM

FOR_CHOOSING = ("kr-vs-kp", "letter-oq", "optdigits", "satimage-12v57", "sick", "spambase")
# Training rows, and the share of labels that are flipped.
CONDITIONS = {"250 rows": (250, 0), "700 rows": (700, 0), "250 noisy rows": (250, 0.2)}
MEMBERS = 100


def one_svm(C, X, y, X_test, seed):
    return votes(Learner(LinearSVM(C), X).fit_weighted(y, np.ones(len(y)), seed), X_test)


def bacing(cost, C, X, y, X_test, seed):
    model = BacingClassifier(LinearSVM(C), MEMBERS, cost=cost, random_state=seed)
    return model.fit(X, y).predict(X_test)


def draw_member(learner, y, odds, rng):
    while True:
        rows = rng.choice(len(y), len(y), p=odds / odds.sum())
        if np.ptp(y[rows]):
            return learner.fit_drawn(y, rows, 0)


def arc_x4(C, X, y, X_test, seed):
    """Breiman (1998): draw each row in proportion to 1 + its mistakes so far to the fourth."""
    learner, rng = Learner(LinearSVM(C), X), np.random.default_rng(seed)
    mistakes, total = np.zeros(len(y)), 0
    for _ in range(MEMBERS):
        member = draw_member(learner, y, 1 + mistakes**4, rng)
        mistakes += votes(member, X) != y
        total += 2 * votes(member, X_test) - 1
    return total > 0


def adaboost(C, X, y, X_test, seed):
    """By resampling. Weights start afresh after an error of 0 or of a half, as in Breiman's."""
    learner, rng = Learner(LinearSVM(C), X), np.random.default_rng(seed)
    odds, total = np.ones(len(y)), 0
    for _ in range(MEMBERS):
        member = draw_member(learner, y, odds, rng)
        wrong = votes(member, X) != y
        error = np.average(wrong, weights=odds)
        ratio = (1 - error) / (error or 0.5 / len(y))
        total += np.log(max(ratio, 1)) * (2 * votes(member, X_test) - 1)
        odds = odds * ratio**wrong / odds.mean() if 0 < error < 0.5 else np.ones(len(y))
    return total > 0


RULES = ("forgiving", "squared", "linear", "boundary")
METHODS = {
    **{rule: partial(bacing, rule) for rule in RULES},
    "bagging": partial(bacing, "constant"),
    "one SVM": one_svm,
    "AdaBoost": adaboost,
    "arc-x4": arc_x4,
}
# Each rival has the C that `--choose` found best for it. Bagging also has Bacing's, and 1.
CHOSEN = [("forgiving", 0.02), ("bagging", 0.1), ("bagging", 0.02), ("bagging", 1)]
CHOSEN += [("one SVM", 0.1), ("AdaBoost", 0.02), ("arc-x4", 0.02)]


def binary(name):
    X, y = load(name, one_hot=True)
    return np.nan_to_num(X), np.unique(y, return_inverse=True)[1]


def choose():
    rows = []
    for name in FOR_CHOOSING:
        X, clean = binary(f"binary/{name}")
        for condition, (n_rows, noise) in CONDITIONS.items():
            for seed in range(2):
                rng = np.random.default_rng([seed, n_rows])
                y, order = clean ^ (rng.random(len(X)) < noise), rng.permutation(len(X))
                train, test = order[:n_rows], order[n_rows : n_rows + 2000]
                for method, predict in METHODS.items():
                    for C in (0.005, 0.02, 0.1, 0.5):
                        wrong = predict(C, X[train], y[train], X[test], seed) != y[test]
                        rows.append((method, C, condition, 100 * wrong.mean()))
    table = pd.DataFrame(rows, columns=["method", "C", "condition", "error"])
    table = table.pivot_table("error", ["method", "C"], "condition")
    show(table.assign(mean=table.mean(axis=1)).reset_index())


def compare(n_sets, n_repeats):
    names = [name for name in names_in("binary") if name.split("/")[1] not in FOR_CHOOSING]
    errors = []
    for name in names[:n_sets]:
        X, y = binary(name)
        folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=n_repeats, random_state=0)
        errors.append(
            [
                [
                    100 * np.mean(METHODS[method](C, X[train], y[train], X[test], seed) != y[test])
                    for method, C in CHOSEN
                ]
                for seed, (train, test) in enumerate(folds.split(X, y))
            ]
        )
    errors, labels = np.array(errors), [f"{method} {C:g}" for method, C in CHOSEN]
    show(pd.DataFrame(errors.mean(axis=1), names[:n_sets], labels).reset_index(names="set"))
    show(
        {"method": label, "mean error": errors[..., index].mean()}
        | (significance(errors[..., index] - errors[..., 0]) if index else {})
        for index, label in enumerate(labels)
    )


def significance(gains):
    """Of Bacing's gains (sets, folds): Nadeau and Bengio's t-test in a set, Wilcoxon's across."""
    means, n_folds = gains.mean(axis=1), gains.shape[1]
    spread = np.sqrt((1 / n_folds + 1 / 9) * gains.var(axis=1, ddof=1))
    clear = np.abs(means) > stats.t.ppf(0.975, n_folds - 1) * spread
    return {
        "Bacing better/worse": f"{np.sum(means > 1e-9)}/{np.sum(means < -1e-9)}",
        "significantly": f"{np.sum(clear & (means > 0))}/{np.sum(clear & (means < 0))}",
        "Wilcoxon p": stats.wilcoxon(means).pvalue,
    }


if __name__ == "__main__":
    if "--choose" in sys.argv:
        choose()
    else:
        compare(*((2, 1) if "--quick" in sys.argv else (14, 5)))
