"""Mean test AUC of a shared pool, beside each target's own members and a random forest each.

`--new` measures adding a product from a few labelled rows instead.
"""

import sys
import warnings
from copy import copy

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.common import load_frame, show
from skprune import SharedPoolClassifier
from skprune.estimators._sharing import mean_scores

SEEDS = {"caravan-products": 4, "yeast": 2, "enron": 2}
RARE = 100
SIZES, DRAWS = (20, 50, 100, 200, 500), 10


def load_targets(name, seed):
    """Features, targets and whether a row is for training: the set's own split, or two thirds."""
    frame = load_frame(f"marketing/{name}")
    Y = frame.filter(regex="^target_")
    X = pd.get_dummies(frame.drop(columns=[*Y, "split"], errors="ignore"))
    drawn = np.random.default_rng([1, seed]).permutation(len(X)) < 2 * len(X) // 3
    train = (frame["split"] == "train").to_numpy() if "split" in frame else drawn
    return X.to_numpy(np.float32), Y.to_numpy(), train


def trial(name, seed):
    X, Y, train = load_targets(name, seed)
    model = SharedPoolClassifier(random_state=seed).fit(X[train], Y[train])
    own = model.owners_ == np.arange(Y.shape[1])[:, None]
    scores = {
        "own members": mean_scores(model.estimators_, own / model.n_estimators, X[~train]),
        "shared": model.predict_proba(X[~train]).T,
    }
    if name == "caravan-products":
        sdp = SharedPoolClassifier(max_members=25, method="sdp", own_share=0, random_state=seed)
        scores["SDP, 25"] = sdp.fit(X[train], Y[train]).predict_proba(X[~train]).T
    for target in np.flatnonzero(Y[train].any(axis=0) & Y[~train].any(axis=0)):
        forest = RandomForestClassifier(random_state=seed).fit(X[train], Y[train, target])
        ranks = {method: each[target] for method, each in scores.items()}
        ranks["forest"] = forest.predict_proba(X[~train])[:, 1]
        aucs = {method: roc_auc_score(Y[~train, target], each) for method, each in ranks.items()}
        gain = aucs["shared"] - aucs["own members"]
        yield {"seed": seed, "rare": Y[:, target].sum() < RARE, **aucs, "gain": gain}


def compare(seeds):
    for name, n_seeds in seeds.items():
        table = pd.DataFrame(row for seed in range(n_seeds) for row in trial(name, seed))
        rare = table.pop("rare")
        parts = {"all": table, "rare": table[rare]}
        show(
            {"set": name, "targets": label, "count": len(part) / n_seeds}
            | dict((by_seed := part.groupby("seed").mean()).mean())
            | {"its standard error": by_seed["gain"].sem()}
            for label, part in parts.items()
        )


def new_products(n_products, n_draws):
    """Each product of 100 or more owners is left out of the pool, and then added to it."""
    X, Y, train = load_targets("caravan-products", 0)
    rng, X_test, rows = np.random.default_rng(1), X[~train], []
    for product in np.flatnonzero(Y.sum(axis=0) >= RARE)[:n_products]:
        y = Y[:, product]
        pool = SharedPoolClassifier().fit(X[train], np.delete(Y[train], product, axis=1))
        n_old = len(pool.estimators_)
        old = mean_scores(pool.estimators_, np.eye(n_old), X_test)
        for size in np.repeat(SIZES, n_draws):
            while not y[drawn := rng.choice(np.flatnonzero(train), size, replace=False)].any():
                pass
            both = copy(pool).add_target(X[drawn], y[drawn])
            borrowed = copy(pool).add_target(X[drawn], y[drawn], source="borrowed")
            own = copy(pool).add_target(X[drawn], y[drawn], source="own")
            grown = both.estimators_[n_old:]
            new = mean_scores(grown, np.eye(len(grown)), X_test)
            ranks = {
                "own": mean_scores(own.estimators_, own.weights_[-1:], X_test)[0],
                "borrowed": borrowed.weights_[-1] @ old,
                "both": both.weights_[-1, :n_old] @ old + both.weights_[-1, n_old:] @ new,
                "whole pool": old.mean(axis=0),
            }
            aucs = {source: roc_auc_score(y[~train], each) for source, each in ranks.items()}
            rows.append({"rows": size, "product": product, **aucs})
    table = pd.DataFrame(rows).groupby(["rows", "product"]).mean()
    show(
        {"rows": size, **part.mean()}
        | {"both - better": (gap := part["both"] - part[better(part)]).mean()}
        | {"its standard error": gap.sem()}
        for size, part in table.groupby("rows")
    )


def better(aucs):
    return aucs[["own", "borrowed"]].mean().idxmax()


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "These targets have the same value")
    if "--new" in sys.argv:
        new_products(*((2, 1) if "--quick" in sys.argv else (None, DRAWS)))
    else:
        compare({"emotions": 2} if "--quick" in sys.argv else SEEDS)
