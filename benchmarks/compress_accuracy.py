"""What `compress` costs on test rows. Name the trials to run; `--seeds 3 4` picks the splits.

Each model is trained on 70% of the rows, at most 4,000, and tested on up to 10,000 of the rest.
Changes are in points above the full model, or for regression in percent of its squared error.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import skprune
from benchmarks.common import load, names_in, show
from skprune.models import count_nodes

SEEDS = 11, 12, 13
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
QUIET = {"verbose": -1, "n_jobs": 1}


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


def auc(model, X, y):
    return metrics.roc_auc_score(y, model.predict_proba(X)[:, 1])


def times_fewer(model, small):
    return count_nodes(model) / count_nodes(small)


def at_share(model, train, divisor, **options):
    nodes = count_nodes(model) // divisor
    return skprune.compress(model, *train, max_nodes=nodes, **options).model


def retrained(train, nodes):
    """LightGBM within `nodes`: the best of 12 settings on a held-out quarter, fitted on all."""
    X, y = train
    per_round, cut = 1 if y.max() == 1 else y.max() + 1, len(y) // 4

    def model(leaves, total_rate):
        leaves = int(max(min(leaves, (nodes // per_round + 1) // 2), 2))
        rounds = int(max(nodes // (per_round * (2 * leaves - 1)), 1))
        rate = min(total_rate / rounds, 1.0 if per_round == 1 else 0.5)
        settings = {"num_leaves": leaves, "learning_rate": rate, "n_estimators": rounds}
        return LGBMClassifier(min_child_samples=10, **settings, **QUIET)

    def held_out(settings):
        return error(model(*settings).fit(X[cut:], y[cut:]), X[:cut], y[:cut])

    return model(*min(product((2, 4, 8, 24), (3, 8, 20)), key=held_out)).fit(X, y)


def forest(name, seed):
    train, test = split(name, seed)
    model = RandomForestClassifier(random_state=seed).fit(*train)
    full, small = error(model, *test), skprune.compress(model, *train).model
    row = {"full": full, "default": error(small, *test) - full, "fewer": times_fewer(model, small)}
    for divisor in 100, 300:
        rival = retrained(train, count_nodes(model) // divisor)
        row[f"1/{divisor}"] = error(at_share(model, train, divisor), *test) - full
        row[f"retrained 1/{divisor}"] = error(rival, *test) - full
    return row


def regression(name, seed):
    train, (X, y) = split(name, seed)
    model = RandomForestRegressor(random_state=seed).fit(*train)
    small = skprune.compress(model, *train).model
    models = model, at_share(model, train, 100), small
    full, *others = (np.mean((each.predict(X) - y) ** 2) for each in models)
    at_100, default = 100 * (np.array(others) / full - 1)
    return {"1/100": at_100, "default": default, "fewer": times_fewer(model, small)}


def xgboost(name, seed):
    from xgboost import XGBClassifier

    def leaves(model):
        return sum(tree.count("leaf=") for tree in model.get_booster().get_dump())

    train, test = split(name, seed)
    model = XGBClassifier(n_estimators=200, max_depth=8, learning_rate=0.1, n_jobs=1).fit(*train)
    # Two nodes a leaf, less one a tree: this budget gives about 40 times fewer leaves.
    small = skprune.compress(model, *train, max_nodes=int(1.8 * leaves(model) / 40)).model
    lost = balanced(model, *test) - balanced(small, *test)
    return {"fewer": leaves(model) / leaves(small), "balanced accuracy lost": lost}


def lightgbm(name, seed):
    train, test = split(name, seed)
    model = LGBMClassifier(**QUIET).fit(*train)
    full, small = error(model, *test), skprune.compress(model, *train).model
    return {
        "forest at 1/100": error(at_share(model, train, 100, into="forest"), *test) - full,
        "default": error(small, *test) - full,
        "fewer": times_fewer(model, small),
    }


def small(name, seed):
    train, test = split(name, seed)
    model = RandomForestClassifier(random_state=seed).fit(*train)
    smaller = skprune.compress(model, *train).model
    lost = error(smaller, *test) - error(model, *test)
    return {"default": lost, "fewer": times_fewer(model, smaller)}


def sets_of(trial):
    if trial is xgboost:
        return [name for name in names_in("binary") if len(load(name)[1]) >= 1400]
    if trial is lightgbm:
        return [f"multiclass/{name}" for name in ("satimage", "pendigits", "optdigits")]
    return (
        FOREST_SETS if trial is forest else names_in("binary" if trial is small else "regression")
    )


def run(trials, sets_of):
    """Run the trials that the command names, and print each set's means over the splits."""
    by_name = {trial.__name__: trial for trial in trials}
    parser = argparse.ArgumentParser()
    parser.add_argument("trials", nargs="*", default=by_name, help=", ".join(by_name))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--save", metavar="FOLDER", help="keep each run's figures there")
    args = parser.parse_args()
    for name in args.trials:
        cases = list(product(args.sets or sets_of(by_name[name]), args.seeds))
        rows = Parallel(args.jobs)(delayed(by_name[name])(*case) for case in cases)
        runs = pd.DataFrame(rows, [case[0] for case in cases])
        if args.save:
            runs.to_csv(Path(args.save) / f"{name}.csv")
        ratios = runs.columns.intersection(["fewer", "faster"])
        runs[ratios] = np.log(runs[ratios])  # so that their means are geometric
        table = runs.groupby(level=0, sort=False).mean()
        table = pd.concat([table, table.agg(["mean", "median"]), runs.quantile([0.9])])
        table[ratios] = np.exp(table[ratios])
        show(table.rename(index={0.9: "nine runs in ten"}).reset_index(names=name))


if __name__ == "__main__":
    run((forest, regression, xgboost, lightgbm, small), sets_of)
