"""Train a model like a given one, on other rows or at another size."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from copy import copy
from numbers import Integral
from typing import Any

from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import TargetEncoder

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


def seeded(model: Any, seeds: Iterator[int], classifies: bool, anew: bool = False) -> Any:
    """A clone with a seed wherever a part of it has none or, if `anew`, wherever one takes any."""
    model = clone(model)
    settings, changes = model.get_params(), dict[str, Any]()
    for name, own in settings.items():
        path, _, setting = name.rpartition("__")
        if setting == "random_state" and (own is None or (anew and own != "deprecated")):
            changes[name] = next(seeds)
        elif setting == "cv":
            folds = _shuffled_folds(settings.get(path, model), own, classifies)
            if folds is not None:
                folds.random_state, changes[name] = next(seeds), folds
    return model.set_params(**changes) if changes else model


def _shuffled_folds(step: Any, cv: Any, classifies: bool) -> Any:
    """A copy of the splitter that a step would shuffle rows by with no seed, if there is one."""
    if isinstance(step, TargetEncoder) and isinstance(cv, Integral):
        # From scikit-learn 1.9, it takes a seed only through a splitter.
        if getattr(step, "random_state", "deprecated") != "deprecated":
            return None
        stratified = classifies and step.target_type != "continuous"
        shuffle = bool(getattr(step, "shuffle", True))
        cv = (StratifiedKFold if stratified else KFold)(cv, shuffle=shuffle)
    unseeded = getattr(cv, "shuffle", True) and getattr(cv, "random_state", 0) is None
    return copy(cv) if unseeded and hasattr(cv, "get_n_splits") else None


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
