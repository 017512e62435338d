"""AutoGluon predictors with one stack level: `prune` and `compress` beside AutoGluon's own tools.

    python -m benchmarks.autogluon FOLDER [prune] [compress]

It needs the `autogluon` extra and XGBoost. The predictors are fitted once, and kept in FOLDER.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
from autogluon.tabular import TabularPredictor

import skprune
from benchmarks.common import load_frame, show
from skprune.models.autogluon import Stack

SETS = "large/adult", "churn/iranian", "binary/spambase", "multiclass/segment", "multiclass/splice"
MOST_ROWS, SHARE = 3000, 1 / 5
MODELS = {
    "GBM": [
        {"num_boost_round": 300},
        {"num_boost_round": 100, "num_leaves": 8, "learning_rate": 0.2},
    ],
    "XGB": {"n_estimators": 100, "max_depth": 4},
    "RF": {"n_estimators": 100},
    "XT": {"n_estimators": 100},
    "LR": {},
}


def split(name):
    frame = load_frame(name).sample(frac=1, random_state=0)
    end = min(MOST_ROWS, len(frame) * 2 // 3)
    return frame[:end], frame[end:][: 2 * MOST_ROWS]


def fitted(path, train):
    if not (path / "predictor.pkl").exists():
        TabularPredictor("target", eval_metric="log_loss", path=str(path), verbosity=0).fit(
            train,
            hyperparameters=MODELS,
            num_bag_folds=3,
            num_stack_levels=1,
            dynamic_stacking=False,
            calibrate=False,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
    return TabularPredictor.load(str(path))


def seconds(job, calls=1):
    """The processor's time for one call, at best of five tries."""
    times = []
    for _ in range(5):
        start = process_time()
        for _ in range(calls):
            job()
        times.append(process_time() - start)
    return min(times) / calls


def pruned(full, train, test):
    """Test log loss within a fifth of the time. The peer takes its best validation score there.

    Both are held to one table of the models' times, so that a busy machine favours neither.
    """
    batch, truth, stack = train[:1000].drop(columns="target"), test["target"], Stack(full)
    times, fixed = stack.latencies(batch)
    limit = SHARE * (fixed + times @ stack.in_use) - fixed

    def losses(predictor, model=None):
        chances = predictor.predict_proba(test, model=model)
        own = chances.to_numpy()[np.arange(len(test)), chances.columns.get_indexer(truth)]
        return -np.log(own.clip(1e-7))

    ours, best = skprune.prune(full, cost=times, max_cost=limit).model, full.model_best
    full.fit_weighted_ensemble(expand_pareto_frontier=True)
    full.persist("all")
    ranked = full.leaderboard().sort_values("score_val", ascending=False)["model"]
    needs = full._trainer.get_minimum_model_set
    peer = next(name for name in ranked if times @ np.isin(stack.names, needs(name)) <= limit)
    lead = losses(full, peer) - losses(ours)
    whole = seconds(partial(full.predict_proba, batch, model=best))
    return {
        "full": losses(full, best).mean(),
        "prune": losses(ours).mean(),
        "AutoGluon": losses(full, peer).mean(),
        "standard error": lead.std() / np.sqrt(len(lead)),
        "our measured share": seconds(partial(ours.predict_proba, batch)) / whole,
    }


def compressed(full, train, test):
    """Test error in percent. The peer takes the best validation score of four shapes."""
    X, rows = train.drop(columns="target"), test.drop(columns="target")
    result = skprune.compress(full, X, into="lightgbm")
    fast, row = skprune.compile(result), rows[:1].to_dict("records")[0]
    full.persist()
    speed = seconds(partial(full.predict, rows[:1])) / seconds(partial(fast.predict, row), 1000)
    error, n_nodes = np.mean(full.predict(rows) != test["target"]), result.n_nodes
    trees_a_round = 1 if full.problem_type == "binary" else len(full.class_labels)
    rounds = {leaves: n_nodes // (trees_a_round * (2 * leaves - 1)) for leaves in (3, 5, 8, 16)}
    shapes = [
        {"num_leaves": leaves, "num_boost_round": count, "learning_rate": min(1, 1.5 / count**0.5)}
        for leaves, count in rounds.items()
        if count
    ]
    students = full.distill(hyperparameters={"GBM": shapes}, verbosity=0)
    scores = full.leaderboard().set_index("model")["score_val"]
    peer = scores[[name for name in students if name.startswith("LightGBM")]].idxmax()
    return {
        "nodes": n_nodes,
        "full": 100 * error,
        "compress": 100 * np.mean(fast.predict(rows) != test["target"]),
        "distill": 100 * np.mean(full.predict(rows, model=peer) != test["target"]),
        "one row, times faster": speed,
    }


if __name__ == "__main__":
    trials = {"prune": pruned, "compress": compressed}
    for verb in sys.argv[2:] or trials:
        found = []
        for name in SETS:
            train, test = split(name)
            with TemporaryDirectory() as folder:
                full = fitted(Path(sys.argv[1]) / name, train)
                full = full.clone(f"{folder}/full", return_clone=True)
                found.append({"set": name} | trials[verb](full, train, test))
                print(found[-1], file=sys.stderr)
        show(found)
