"""`compress` on other jobs: no labels, a named measure, a stack, constraints, and small boards.

The arguments and splits are those of `benchmarks.compress_accuracy`.
"""

from functools import partial

import numpy as np
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import ndcg_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import skprune
from benchmarks.common import load, load_frame, timed
from benchmarks.compress_accuracy import (
    FOREST_SETS,
    QUIET,
    at_share,
    auc,
    error,
    retrained,
    run,
    split,
    times_fewer,
)
from skprune.codegen.c import flash_bytes
from skprune.models import count_nodes
from skprune.models.programs import read_program

TWO_CLASSES = "large/adult", "churn/cell2cell", "binary/spambase", "binary/optdigits"
STACKED = (
    "large/adult",
    "churn/iranian",
    "binary/spambase",
    "binary/optdigits",
    "multiclass/segment",
)


def booster(**settings):
    return LGBMClassifier(n_estimators=300, learning_rate=0.05, **QUIET, **settings)


def no_labels(name, seed):
    """The rise in test AUC at 1/30 of the nodes. The rival is fitted to the model's output."""
    (X, y), test = split(name, seed)
    model = booster().fit(X, y)
    rounds, full = count_nodes(model) // 30 // 15, auc(model, *test)
    rival = LGBMRegressor(
        num_leaves=8, n_estimators=rounds, learning_rate=0.3, objective="xentropy", **QUIET
    ).fit(X, model.predict_proba(X)[:, 1])
    rival.predict_proba = lambda X: np.tile(rival.predict(X)[:, None], 2)
    small = {"labels": at_share(model, (X, y), 30), "no labels": at_share(model, (X,), 30)}
    return {key: auc(each, *test) - full for key, each in (small | {"distilled": rival}).items()}


def auc_limit(name, seed):
    train, test = split(name, seed, most=8000)
    model = booster().fit(*train)
    small = skprune.compress(model, *train, objective="roc_auc", tolerance=0.002).model
    return {"AUC lost": auc(model, *test) - auc(small, *test), "fewer": times_fewer(model, small)}


def stack(name, seed):
    train, test = split(name, seed, most=3000)
    scaled = partial(make_pipeline, SimpleImputer(), StandardScaler())
    members = {
        "forest": RandomForestClassifier(random_state=seed),
        "booster": LGBMClassifier(**QUIET),
        "svm": scaled(SVC()),
        "mlp": scaled(MLPClassifier(early_stopping=True, random_state=seed)),
    }
    model = StackingClassifier(list(members.items()), cv=3).fit(*train)
    small, full = skprune.compress(model, *train, into="lightgbm").model, error(model, *test)
    slow, fast = (timed(partial(each.predict_proba, test[0]))[0] for each in (model, small))
    return {
        "lost": error(small, *test) - full,
        "retrained": error(retrained(train, count_nodes(small)), *test) - full,
        "nodes": count_nodes(small),
        "faster": slow / fast,
    }


def monotone(name, seed):
    train, test = split(name, seed, most=20_000)
    columns = load_frame(name).columns.drop(["target", "split"], errors="ignore")
    rising = columns.str.contains("education.num|capital.gain|hours").astype(int)
    model = booster(monotone_constraints=list(rising)).fit(*train)
    small = at_share(model, train, 20)
    return {"AUC lost": auc(model, *test) - auc(small, *test), "fewer": times_fewer(model, small)}


def ranker(name, seed):
    """Queries are random sets of 20 rows, and relevance is the fifth of the target's range."""
    (X, y), (new, truth) = split(name, seed, most=8000)
    grades = partial(np.searchsorted, np.quantile(y, [0.2, 0.4, 0.6, 0.8]))
    model = LGBMRanker(**QUIET).fit(X, grades(y), group=[20] * (len(y) // 20))
    small = at_share(model, (X, grades(y)), 10, groups=np.arange(len(y)) // 20)
    full, own = (
        ndcg_score(grades(truth).reshape(-1, 20), each.predict(new).reshape(-1, 20), k=10)
        for each in (model, small)
    )
    return {"NDCG@10 lost": full - own, "fewer": times_fewer(model, small)}


def flash(name, seed):
    """Test error in 2 and 8 kB of C, beside the best retrained LightGBM that fits."""
    train, test = split(name, seed)
    model, row = RandomForestClassifier(random_state=seed).fit(*train), {}
    for most in 2000, 8000:
        result, nodes = skprune.compress(model, *train, max_flash=most), most // 3
        while flash_bytes(read_program(rival := retrained(train, nodes), "float32")) > most:
            if (nodes := int(0.8 * nodes)) < 10:
                break
        row[f"{most}"], row[f"retrained {most}"] = error(result.model, *test), error(rival, *test)
    sizes = (most >> halvings for halvings in range(4, -1, -1))
    enough = (size for size in sizes if _error_in(result, size, test) <= row[f"retrained {most}"])
    return row | {"share of its bytes": next(enough, np.inf) / most}


def _error_in(result, most, test):
    try:
        return error(result.at(max_flash=most).model, *test)
    except ValueError:  # nothing is that small
        return np.inf


def activity(name, seed):
    """Accuracy on the official split, whose test subjects are other people."""
    frame, (X, y) = load_frame(name), load(name)
    train = (frame["split"] == "train").to_numpy()
    model, people = LGBMClassifier(**QUIET).fit(X[train], y[train]), frame["subject"][train]
    row = {"full": 100 - error(model, X[~train], y[~train])}
    for label, limits in {"4 kB": {}, "4 kB, 40 features": {"max_features": 40}}.items():
        result = skprune.compress(
            model,
            X[train],
            y[train],
            into="forest",
            max_flash=4000,
            groups=people,
            random_state=seed,
            **limits,
        )
        row[label] = 100 - error(result.model, X[~train], y[~train])
        row[f"bytes at {label}"] = result.flash_bytes
    return row


SETS = {
    no_labels: TWO_CLASSES,
    auc_limit: ("large/adult", "churn/cell2cell", "marketing/caravan"),
    stack: STACKED,
    monotone: ["large/adult"],
    ranker: ["regression/california-housing"],
    flash: FOREST_SETS,
    activity: ["har/har"],
}

if __name__ == "__main__":
    run(SETS, SETS.get)
