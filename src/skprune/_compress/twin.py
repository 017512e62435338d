"""Train a model like the given one, on some of its rows or at a smaller size."""

from __future__ import annotations

import json
import warnings
from typing import Any

from sklearn import config_context
from sklearn.base import clone

from skprune._base.optional import is_from
from skprune.data.rows import count_rows
from skprune.data.target import Target
from skprune.models import Adapter, adapt
from skprune.models.forest import ForestAdapter

_COUNTS = "n_estimators", "max_iter", "iterations", "num_boost_round", "num_trees"
# The twin has the members that the model ended with, so it needs no stopping rule or side job.
_PLAIN: dict[str, Any] = {
    "early_stopping": False,
    "n_iter_no_change": None,
    "early_stopping_round": None,
    "early_stopping_rounds": None,
    "use_best_model": False,
    "callbacks": None,
    "oob_score": False,
    "warm_start": False,
    "verbose": 0,
}


def settings_of(model: Any) -> dict[str, Any]:
    """A model's training settings, by name, as far as it remembers them."""
    if is_from(model, "xgboost", "Booster"):
        learner = json.loads(model.save_config())["learner"]
        booster = learner["gradient_booster"]
        return {
            **booster.get("gbtree", booster).get("tree_train_param", {}),
            **learner["objective"].get("reg_loss_param", {}),
            "objective": learner["objective"]["name"],
            "num_class": learner["learner_model_param"]["num_class"],
            "nthread": learner["generic_param"]["nthread"],
        }
    if is_from(model, "lightgbm", "Booster"):
        return dict(model.params)
    return dict(model.get_params())


def train_like(
    model: Any, count: int, X: Any, target: Target, seed: int, changes: dict[str, Any]
) -> Any:
    """A new model of `count` members, with this one's settings but for `changes`."""
    settings = settings_of(model)
    plain = {name: value for name, value in _PLAIN.items() if name in settings}
    rows: dict[str, Any] = {"label": target.values, "weight": target.sample_weight}
    if is_from(model, "xgboost", "Booster"):
        import xgboost

        matrix = xgboost.DMatrix(X, **rows, enable_categorical=True)
        settings.pop("eta" if "learning_rate" in changes else "learning_rate", None)  # synonyms
        return xgboost.train(settings | changes | {"seed": seed, "verbosity": 0}, matrix, count)
    if is_from(model, "lightgbm", "Booster"):
        import lightgbm

        dropped = {*_COUNTS, *_PLAIN, "num_iterations", "categorical_feature"}
        kept = {name: value for name, value in settings.items() if name not in dropped}
        return lightgbm.train(
            kept | changes | {"verbosity": -1}, lightgbm.Dataset(X, **rows), count
        )

    if "max_iter" in settings:
        plain.pop("n_iter_no_change", None)  # a count there, and not a switch
    if is_from(model, "lightgbm", "LGBMModel"):
        plain["verbose"] = -1
    if isinstance(settings.get("max_samples"), int):
        plain["max_samples"] = min(settings["max_samples"], count_rows(X))
    if settings.get("random_state", 0) is None:
        plain["random_state"] = seed
    plain[next((name for name in _COUNTS if name in settings), "iterations")] = count
    if is_from(model, "catboost", "CatBoost"):
        # It cannot be cloned, and by default it prints and writes a folder of logs.
        quiet = {"verbose": None, "silent": None, "logging_level": "Silent"}
        twin = type(model)(**settings | plain | quiet | changes | {"allow_writing_files": False})
        twin.set_params(cat_features=model.get_cat_feature_indices())
    else:
        twin = clone(model).set_params(**plain | changes)
    weights = {} if target.sample_weight is None else {"sample_weight": target.sample_weight}
    with warnings.catch_warnings(), config_context(enable_metadata_routing=False):
        warnings.simplefilter("ignore")  # the caller saw them when training the original
        return twin.fit(X, target.labels, **weights)


def grow_twin(
    adapter: Adapter, X: Any, target: Target, seed: int, n_jobs: int | None
) -> Adapter | None:
    """The adapter of a model like this one, trained on these rows. None if there can be none."""
    # A forest grows the same trees on any number of threads, which a booster may not.
    threads = {"n_jobs": n_jobs} if n_jobs and isinstance(adapter, ForestAdapter) else {}
    try:
        return adapt(train_like(adapter.model, adapter.n_members, X, target, seed, threads))
    except MemoryError:
        raise
    except Exception:  # each library has its own error for settings that need more than X and y
        return None
