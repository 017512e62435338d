"""Other libraries' searches, on precomputed predictions."""

import numpy as np


def vote_error(votes, y):
    """A NumPy function from a batch of masks to vote errors, with skprune's tie rule."""
    n_classes = int(max(votes.max(), y.max())) + 1
    if n_classes == 2:
        signs = np.where(votes == y, np.float32(1), np.float32(-1))
        return lambda masks: (
            (1 - np.sign(masks.astype(np.float32) @ signs).mean(axis=1, dtype=float)) / 2
        )
    one_hot = np.hstack([votes == label for label in range(n_classes)]).astype(np.float32)

    def errors(masks):
        counts = (masks.astype(np.float32) @ one_hot).reshape(len(masks), n_classes, -1)
        top = counts == counts.max(axis=1, keepdims=True)
        return 1 - (top[:, y, np.arange(len(y))] / top.sum(axis=1)).mean(axis=1)

    return errors


def nsga2_front(votes, y, stop=("n_eval", 20_000), seed=0):
    """pymoo's NSGA-II with a population of 100. Returns its front's sizes and losses."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.pntx import TwoPointCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.sampling.rnd import BinaryRandomSampling
    from pymoo.optimize import minimize

    errors = vote_error(votes, y)

    class Pruning(Problem):
        def _evaluate(self, masks, out, *args, **kwargs):
            sizes = masks.sum(axis=1)
            out["F"] = np.column_stack([np.where(sizes, errors(masks), 1), sizes])

    algorithm = NSGA2(
        pop_size=100,
        sampling=BinaryRandomSampling(),
        crossover=TwoPointCrossover(),
        mutation=BitflipMutation(),
    )
    problem = Pruning(n_var=len(votes), n_obj=2, xl=0, xu=1, vtype=bool)
    losses, sizes = np.unique(minimize(problem, algorithm, stop, seed=seed).F, axis=0).T
    return sizes[sizes > 0], losses[sizes > 0]


def autogluon_selection(predictions, y, rounds, metric="accuracy"):
    """AutoGluon's greedy selection, from probabilities (members, rows, classes) or values.

    `metric` is one of its names, or a loss function of the labels and the mean prediction.
    """
    from autogluon.core.metrics import get_metric, make_scorer
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    task = {(): "regression", (2,): "binary"}.get(predictions.shape[2:], "multiclass")
    if callable(metric):
        needs = {"needs_proba": task != "regression"}
        metric = make_scorer("loss", metric, optimum=0, greater_is_better=False, **needs)
    selection = EnsembleSelection(rounds, task, get_metric(metric, task))
    predictions = np.ascontiguousarray(predictions[:, :, 1]) if task == "binary" else predictions
    return selection.fit(list(predictions), y).weights_
