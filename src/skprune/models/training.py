"""Train a model like a given one, on other rows or at another size."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from sklearn import config_context

from skprune.data.target import Target

#: The names that libraries give to the number of members.
COUNTS = "n_estimators", "max_iter", "iterations", "num_boost_round", "num_trees", "num_iterations"
#: A twin has the members that the model ended with, so it needs no stopping rule or side job.
PLAIN: dict[str, Any] = {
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


def plain_settings(settings: dict[str, Any], count: int, n_rows: int, seed: int) -> dict[str, Any]:
    """What to change in an estimator's settings, so that it quietly trains `count` members."""
    plain = {name: value for name, value in PLAIN.items() if name in settings}
    if "max_iter" in settings:
        plain.pop("n_iter_no_change", None)  # a count there, and not a switch
    if isinstance(settings.get("max_samples"), int):
        plain["max_samples"] = min(settings["max_samples"], n_rows)
    if settings.get("random_state", 0) is None:
        plain["random_state"] = seed
    return plain | {name: count for name in COUNTS if name in settings}


def seeded(step: Any, seed: int) -> Any:
    """An unfitted step, with a seed wherever it or a step within it has none."""
    seeds = (each for each in step.get_params().items() if each[0].endswith("random_state"))
    names = [name for name, own in seeds if own in (None, "deprecated")]
    return step.set_params(**dict.fromkeys(names, seed)) if names else step


def fitted(model: Any, X: Any, target: Target, **extra: Any) -> Any:
    weights = {} if target.sample_weight is None else {"sample_weight": target.sample_weight}
    return model.fit(X, target.labels, **weights, **extra)


def attempt(train: Callable[[], Any]) -> Any:
    """What `train` gives, or None if the model's settings need more than rows and labels."""
    with warnings.catch_warnings(), config_context(enable_metadata_routing=False):
        warnings.simplefilter("ignore")  # the caller saw them when training the original
        try:
            return train()
        except MemoryError:
            raise
        except Exception:  # each library has its own error for that
            return None
