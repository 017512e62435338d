"""Measure one model's size, speed and losses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from skprune._base.typing import Array
from skprune.data.labels import encode
from skprune.data.target import Target
from skprune.models import Adapter, adapt, unwrap
from skprune.models.base import pickled_size

_TIMING_SECONDS, _MOST_TIMINGS = 0.1, 5


@dataclass(frozen=True)
class Measures:
    """One model's size, speed and loss.

    Attributes
    ----------
    members, nodes : int or None
        None where the model has none to count.
    bytes : int or None
        The size when pickled.
    seconds : float or None
        The time to predict all the rows.
    loss : float
        The error, or the mean squared error. NaN without labels.
    other_losses : mapping
        Those of "balanced_error", "brier", "roc_auc" (as 1 - AUC) and "mae" that apply.
    """

    members: int | None
    nodes: int | None
    bytes: int | None
    seconds: float | None
    loss: float
    other_losses: Mapping[str, float] = field(default_factory=dict)


def time_call(call: Callable[[], Any]) -> tuple[float, Any]:
    """The fastest of a few calls, in seconds, and what the call returns."""
    seconds: list[float] = []
    while len(seconds) < _MOST_TIMINGS and sum(seconds) < _TIMING_SECONDS:
        start = perf_counter()
        outcome = call()
        seconds.append(perf_counter() - start)
    return min(seconds), outcome


class Subject:
    """A model to measure. It is read once, which for a large booster takes a second.

    Attributes
    ----------
    adapter : Adapter or None
        Of the ensemble inside any wrappers.
    predictor
        Predicts like an estimator, even for a native booster or a list of models.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.wrapped = model, unwrap(model)
        self.adapter = _adapter_if_any(self.wrapped.ensemble)
        is_bare = self.wrapped.ensemble is model
        self.predictor = (self.adapter if is_bare else _adapter_if_any(model)) or model

    def count_parts(self) -> tuple[int | None, int | None]:
        """The members and nodes, counting the forest of each of a calibrator's folds."""
        if self.adapter is not None:
            return self.adapter.n_members, self.adapter.n_nodes()
        tree = getattr(self.model, "tree_", None)
        return (None, None) if tree is None else (1, int(tree.node_count))


def measure(subject: Subject, X: Any, target: Target | None) -> tuple[Measures, Array]:
    """The measures, and each row's loss."""
    predictor = subject.predictor
    seconds, predicted = time_call(lambda: np.ravel(predictor.predict(X)))
    sizes = *subject.count_parts(), pickled_size(subject.model), seconds
    if target is None:
        return Measures(*sizes, np.nan), np.empty(0)
    probabilities = None
    if target.classes is not None:
        predicted = encode("The prediction", predicted, target.classes)
        probabilities = predictor.predict_proba(X) if hasattr(predictor, "predict_proba") else None
    losses, others = losses_of(predicted, probabilities, target)
    return Measures(*sizes, target.mean(losses), others), losses


def losses_of(
    predicted: Array, probabilities: Array | None, target: Target
) -> tuple[Array, dict[str, float]]:
    """Each row's loss, and the other losses by name, for values or class indices."""
    if target.classes is None:
        errors = predicted - target.values
        return errors**2, {"mae": target.mean(np.abs(errors))}
    wrong = (predicted != target.values) * 1.0
    return wrong, _class_losses(wrong, probabilities, target)


def squared_errors(combined: Array, target: Target) -> Array:
    """Each row's squared error or, for probabilities, its Brier score."""
    if target.classes is None:
        return (combined - target.values) ** 2
    errors = (combined**2).sum(axis=1) - 2 * combined[np.arange(len(target)), target.values] + 1
    return errors / 2 if len(target.classes) == 2 else errors


def _adapter_if_any(model: Any) -> Adapter | None:
    try:
        return adapt(model)
    except TypeError:
        return None


def _class_losses(wrong: Array, probabilities: Array | None, target: Target) -> dict[str, float]:
    assert target.classes is not None
    totals = np.bincount(target.values, target.weights)
    missed = np.bincount(target.values, target.weights * wrong)
    losses = {"balanced_error": float(np.mean(missed[totals > 0] / totals[totals > 0]))}
    if probabilities is not None and probabilities.shape[1] == len(target.classes):
        losses["brier"] = target.mean(squared_errors(probabilities, target))
        if len(target.classes) == np.count_nonzero(totals) == 2:
            auc = roc_auc_score(target.values, probabilities[:, 1], sample_weight=target.weights)
            losses["roc_auc"] = 1 - float(auc)
    return losses
