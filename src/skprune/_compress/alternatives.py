"""Simpler ways to a model of some size, for a report to set beside the compressed one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from skprune._base.optional import is_from
from skprune._compress.source import Source
from skprune.data.dataset import Data
from skprune.models import Adapter, Predictor, adapt

_TREES_OF_FORESTS, _DEPTHS_OF_BOOSTERS = (10, 30), (1, 2, 3, 5)
# A booster's learning rate is this over its rounds, within limits.
_TOTAL_RATE, _LEAST_RATE, _MOST_RATE = 12.0, 0.05, 0.6
_MOST_ROUNDS = 300


def simpler_models(source: Source, data: Data, most_nodes: int) -> dict[str, Any]:
    """The model's first members, and small models trained on `data`, all within `most_nodes`.

    Any other model is set beside a retrained booster too, which often needs far fewer nodes.
    """
    adapter, trees, models = source.adapter, source.trees, {}
    data = replace(data, X=source.wrapped.transform(data.X))
    if adapter is not None and trees is not None:
        first = np.cumsum(np.bincount(trees.member, np.diff(trees.bounds))) <= most_nodes
        if first.any():
            models["first trees" if trees.average else "first rounds"] = adapter.rebuild(
                first * 1.0
            )
        if trees.average:
            models["retrained forest"] = _best(adapter, _forests(adapter, most_nodes), data)
    if adapter is None or trees is None or trees.average:
        adapter = _plain_booster(adapter, data)
    per_round = 1 if data.classes is None or len(data.classes) == 2 else len(data.classes)
    models["retrained booster"] = _best(adapter, _boosters(adapter, most_nodes // per_round), data)
    return {name: source.around(model) for name, model in models.items() if model is not None}


def _plain_booster(adapter: Adapter | None, data: Data) -> Adapter:
    """Fitted on stand-in rows, as only its settings are used."""
    if data.classes is None:
        return adapt(HistGradientBoostingRegressor(max_iter=1).fit([[0], [1]], [0, 1]))
    weighted = getattr(getattr(adapter, "model", None), "class_weight", None)
    model = HistGradientBoostingClassifier(max_iter=1, class_weight=weighted and "balanced")
    return adapt(model.fit([[0], [1]], [0, 1]))


def _forests(adapter: Adapter, most_nodes: int) -> list[dict[str, Any]]:
    model, recipes = adapter.model, []
    for n_trees in sorted({max(1, min(n, most_nodes // 7)) for n in _TREES_OF_FORESTS}):
        changes: dict[str, Any] = {"max_leaf_nodes": (most_nodes // n_trees + 1) // 2}
        if "max_leaf_nodes" not in adapter.settings():  # bagging
            tree = model.estimator_[-1] if hasattr(model.estimator_, "steps") else model.estimator_
            changes = {"estimator": type(tree)(**tree.get_params() | changes)}
        recipes.append(changes | {"n_members": n_trees})
    return recipes


def _boosters(adapter: Adapter, most_nodes: int) -> list[dict[str, Any]]:
    recipes = []
    for depth in _DEPTHS_OF_BOOSTERS:
        if rounds := min(most_nodes // (2 ** (depth + 1) - 1), _MOST_ROUNDS):
            rate = float(np.clip(_TOTAL_RATE / rounds, _LEAST_RATE, _MOST_RATE))
            changes: dict[str, Any] = {
                "n_members": rounds,
                "learning_rate": rate,
                "max_depth": depth,
            }
            if is_from(adapter.model, "catboost", "CatBoost"):
                changes["depth"] = None
            elif is_from(adapter.model, "xgboost", "Booster", "XGBModel"):
                changes["num_parallel_tree"] = 1
            recipes.append(changes)
    return recipes


def _best(adapter: Adapter, recipes: list[dict[str, Any]], data: Data) -> Any:
    """The recipe that does best on a quarter of the rows, trained on them all, or None."""
    splits = data.folds(4, np.random.default_rng(0))
    if not recipes or not splits:
        return None
    fit, held = map(data.take, splits[0])

    def trained(changes: dict[str, Any], rows: Data) -> Any:
        assert rows.target is not None
        return adapter.retrain(rows.X, rows.target, 0, **changes)

    def loss(changes: dict[str, Any]) -> float:
        if (model := trained(changes, fit)) is None:
            return np.inf
        output = Predictor(model).output(held.X)
        wrong = (output - held.y) ** 2 if data.classes is None else output.argmax(axis=1) != held.y
        return float(np.average(wrong, weights=held.weights))

    return trained(min(recipes, key=loss), data)
