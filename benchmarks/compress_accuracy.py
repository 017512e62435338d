"""What `compress` costs on test rows. Name the trials to run: forest, regression, xgboost, rare.

Each model is trained on 70% of the rows, at most 4,000, and tested on up to 10,000 of the rest.
Changes are in points above the full model, or for regression in percent of its squared error.
"""

import sys

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import skprune
from benchmarks.common import load, names_in, show

SEEDS = range(3, 6)
FOREST_SETS = (
    "large/adult",
    "churn/cell2cell",
    "churn/iranian",
    "binary/spambase",
    "binary/optdigits",
    "multiclass/splice",
    "multiclass/satimage",
    "multiclass/pendigits",
    "multiclass/letter",
)
RARE_SETS = "binary/sick", "marketing/caravan", "large/shuttle"


def split(name, seed, most=4000, most_tested=10_000):
    X, y = load(name)
    if not name.startswith("regression"):
        y = np.unique(y, return_inverse=True)[1]
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = np.split(order, [min(most, int(0.7 * len(y)))])
    return (X[train], y[train]), (X[test[:most_tested]], y[test[:most_tested]])


def error(model, X, y):
    return 100 * np.mean(model.predict(X) != y)


def balanced(model, X, y):
    return 100 * metrics.recall_score(y, model.predict(X), labels=np.unique(y), average="macro")


def brier(model, X, y):
    return np.mean(((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1))


def auc(model, X, y):
    columns = zip(model.classes_, model.predict_proba(X).T, strict=True)
    return 100 * np.mean([metrics.roc_auc_score(y == c, p) for c, p in columns if (y == c).any()])


def times_fewer(result):
    return result.candidates.original_size[1] / result.n_nodes


def at_share(model, train, divisor):
    nodes = sum(tree.tree_.node_count for tree in model.estimators_)
    return skprune.compress(model, *train, max_nodes=nodes // divisor).model


def forest():
    for name in FOREST_SETS:
        for seed in SEEDS:
            train, test = split(name, seed)
            model = RandomForestClassifier(random_state=seed).fit(*train)
            full, result = error(model, *test), skprune.compress(model, *train)
            small = {divisor: at_share(model, train, divisor) for divisor in (10, 30, 100)}
            yield {
                "set": name,
                "full": full,
                **{f"1/{divisor}": error(each, *test) - full for divisor, each in small.items()},
                "Brier, full": brier(model, *test),
                "Brier, 1/30": brier(small[30], *test),
                "times fewer": times_fewer(result),
                "default": error(result.model, *test) - full,
            }


def regression():
    for name in names_in("regression"):
        for seed in SEEDS:
            train, (X, y) = split(name, seed)
            model = RandomForestRegressor(random_state=seed).fit(*train)
            result = skprune.compress(model, *train)
            models = model, at_share(model, train, 30), result.model
            full, *others = (np.mean((each.predict(X) - y) ** 2) for each in models)
            at_30, default = 100 * (np.array(others) / full - 1)
            yield {
                "set": name,
                "1/30": at_30,
                "times fewer": times_fewer(result),
                "default": default,
            }


def xgboost():
    from xgboost import XGBClassifier

    def leaves(model):
        return sum(tree.count("leaf=") for tree in model.get_booster().get_dump())

    for name in [name for name in names_in("binary") if len(load(name)[1]) >= 1400]:
        for seed in SEEDS:
            train, test = split(name, seed)
            model = XGBClassifier(n_estimators=200, max_depth=8, learning_rate=0.1, n_jobs=1)
            full = balanced(model.fit(*train), *test)
            # Two nodes a leaf, less one a tree: this budget gives about 17 times fewer leaves.
            result = skprune.compress(model, *train, max_nodes=int(1.8 * leaves(model) / 17))
            simpler = result.candidates.alternatives(result.n_nodes)
            yield {
                "set": name,
                "times fewer": leaves(model) / leaves(result.model),
                "compress": full - balanced(result.model, *test),
                **{label: full - balanced(each, *test) for label, each in simpler.items()},
            }


def rare():
    for name in RARE_SETS:
        for settings in {}, {"class_weight": "balanced", "min_samples_leaf": 5}:
            for seed in SEEDS:
                train, test = split(name, seed, most=20_000, most_tested=None)
                model = RandomForestClassifier(random_state=seed, **settings).fit(*train)
                result = skprune.compress(model, *train)
                yield {
                    "set": name + " (balanced)" * bool(settings),
                    "times fewer": times_fewer(result),
                    **{
                        f"{measure.__name__}{label}": measure(each, *test)
                        for measure in (error, balanced, auc)
                        for label, each in (("", model), (" after", result.model))
                    },
                }


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (forest, regression, xgboost, rare)}
    for name in sys.argv[1:] or trials:
        runs = pd.DataFrame(trials[name]())
        runs["times fewer"] = np.log(runs["times fewer"])  # so that its means are geometric
        table = runs.groupby("set", sort=False).mean()
        table = pd.concat([table, table.agg(["mean", "median"])])
        table["times fewer"] = np.exp(table["times fewer"])
        show(table.reset_index(names=name))
