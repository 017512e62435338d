"""Simpler ways to a model of some size, for a report to set beside the compressed one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from skprune._base.optional import is_from
from skprune._compress.native import Builder
from skprune._compress.tracks import Labelled
from skprune._compress.twin import settings_of, train_like
from skprune.data.splitting import make_folds
from skprune.models import adapt

Recipe = Callable[[Labelled], Any]

_TREES_OF_FORESTS, _DEPTHS_OF_BOOSTERS = (10, 30), (1, 2, 3, 5)
# A booster's learning rate is this over its rounds, within limits.
_TOTAL_RATE, _LEAST_RATE, _MOST_RATE = 12.0, 0.05, 0.6
_MOST_ROUNDS = 300


def simpler_models(builder: Builder, rows: Labelled, most_nodes: int) -> dict[str, Any]:
    """The model's first members, and small models trained on `rows`, all within `most_nodes`.

    A forest is set beside a retrained booster too, which often needs far fewer nodes.
    """
    adapter, trees = builder.reference.adapter, builder.reference.trees
    models: dict[str, Any] = {}
    first = np.cumsum(np.bincount(trees.member, np.diff(trees.bounds))) <= most_nodes
    if first.any():
        models["first trees" if trees.average else "first rounds"] = adapter.rebuild(first * 1.0)
    booster, per_round = adapter.model, int(trees.column.max()) + 1
    if trees.average:
        models["retrained forest"] = _best(_forests(adapter.model, most_nodes), rows)
        if adapter.classes is None:
            booster = HistGradientBoostingRegressor()
        else:
            class_weight = settings_of(adapter.model).get("class_weight")
            booster = HistGradientBoostingClassifier(class_weight=class_weight and "balanced")
            per_round = len(adapter.classes) if len(adapter.classes) > 2 else 1
    models["retrained booster"] = _best(_boosters(booster, most_nodes // per_round), rows)
    return {name: builder.rewrap(model) for name, model in models.items() if model is not None}


def _retrained(model: Any, n_members: int, changes: dict[str, Any], rows: Labelled) -> Any:
    return train_like(model, n_members, rows.X, rows.target, 0, changes)


def _forests(model: Any, most_nodes: int) -> list[Recipe]:
    recipes: list[Recipe] = []
    for n_trees in sorted({max(1, min(n, most_nodes // 7)) for n in _TREES_OF_FORESTS}):
        changes: dict[str, Any] = {"max_leaf_nodes": (most_nodes // n_trees + 1) // 2}
        if "max_leaf_nodes" not in settings_of(model):  # bagging
            tree = model.estimator_[-1] if hasattr(model.estimator_, "steps") else model.estimator_
            changes = {"estimator": type(tree)(**tree.get_params() | changes)}
        recipes.append(partial(_retrained, model, n_trees, changes))
    return recipes


def _boosters(model: Any, most_nodes: int) -> list[Recipe]:
    recipes: list[Recipe] = []
    for depth in _DEPTHS_OF_BOOSTERS:
        if rounds := min(most_nodes // (2 ** (depth + 1) - 1), _MOST_ROUNDS):
            rate = float(np.clip(_TOTAL_RATE / rounds, _LEAST_RATE, _MOST_RATE))
            changes: dict[str, Any] = {"learning_rate": rate, "max_depth": depth}
            if is_from(model, "catboost", "CatBoost"):
                changes["depth"] = None
            elif is_from(model, "xgboost", "Booster", "XGBModel"):
                changes["num_parallel_tree"] = 1
            recipes.append(partial(_retrained, model, rounds, changes))
    return recipes


def _best(recipes: list[Recipe], rows: Labelled) -> Any:
    """The recipe that does best on a quarter of the rows, trained on them all, or None."""
    target = rows.target
    labels = None if target.classes is None else target.values
    folds = [test for _, test in make_folds(4, len(target), np.random.default_rng(0), labels)]
    if not recipes or not folds:
        return None
    fit, held = rows.take(np.delete(np.arange(len(target)), folds[0])), rows.take(folds[0])

    def loss(recipe: Recipe) -> float:
        predicted, truth = adapt(recipe(fit)).predict(held.X).ravel(), held.target.labels
        wrong = (predicted - truth) ** 2 if target.classes is None else predicted != truth
        return held.target.mean(wrong)

    try:
        return min(recipes, key=loss)(rows)
    except (TypeError, ValueError):  # such as sparse rows, which HistGradientBoosting refuses
        return None
