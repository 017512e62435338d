"""Scores for targeting a few rows, and for labels that are paths."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from skprune._base.checks import check_amounts, listing
from skprune._base.typing import Array
from skprune.data.labels import encode
from skprune.data.paths import nodes_on, read_paths
from skprune.objectives.lift import lift_at

__all__ = ["hierarchical_f1_score", "lift_curve", "lift_score", "lift_scorer"]


def lift_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    share: float = 0.05,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """How many times commoner positives are in the top `share` of the rows than in all of them.

    The number of top rows is rounded up. Rows tied at the cut-off count pro rata.

    Parameters
    ----------
    y_true : array of shape (rows,)
        Labels of two classes.
    y_score : array of shape (rows,)
        Higher means more likely positive.
    share : float, default 0.05
    pos_label : optional
        By default the greater label. Unless it is 1 or True, it must also be the rarer one: with
        "churn" and "stay", say which is meant.
    sample_weight : array of shape (rows,), optional

    Examples
    --------
    >>> lift_score([1, 0, 0, 0], [0.9, 0.8, 0.2, 0.1], share=0.5)
    2.0
    """
    check_share("share", share)
    is_positive, scores, weights = _ranking(y_true, y_score, pos_label, sample_weight)
    return lift_at(is_positive, scores, share, None if sample_weight is None else weights)


def lift_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """For each distinct score, the share of rows that score at least that, and their lift.

    The parameters are those of `lift_score`.
    """
    is_positive, scores, weights = _ranking(y_true, y_score, pos_label, sample_weight)
    level = np.unique(-scores, return_inverse=True)[1]
    taken = np.bincount(level, weights).cumsum()
    found = np.bincount(level, weights * is_positive).cumsum()
    shares = taken / taken[-1]
    return shares, found / found[-1] / shares


def lift_scorer(share: float = 0.05, *, pos_label: Any = None) -> _LiftScorer:
    """`lift_score` as the `scoring` of `cross_val_score`, `GridSearchCV` and the like.

    It ranks by `predict_proba`, or else by `decision_function`.
    """
    check_share("share", share)
    return _LiftScorer(share, pos_label)


@dataclass(frozen=True)
class _LiftScorer:
    """`make_scorer` fixes the positive class before it has seen the labels."""

    share: float
    pos_label: Any

    def __call__(
        self, estimator: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        scores, label = positive_response(estimator, X, y, self.pos_label)
        return lift_score(y, scores, share=self.share, pos_label=label, sample_weight=sample_weight)


def hierarchical_f1_score(
    y_true: Any, y_pred: Any, *, separator: str = "/", sample_weight: ArrayLike | None = None
) -> float:
    """F1 over the nodes on each row's paths, the root excluded, summed over rows.

    A near miss earns credit for the ancestors that it got right.

    Parameters
    ----------
    y_true, y_pred
        Paths, in any form that `HierarchicalClassifier` takes, or a set of paths for each row.
    separator : str, default "/"
    sample_weight : array of shape (rows,), optional

    Examples
    --------
    >>> hierarchical_f1_score(["sport/hockey"], ["sport/tennis"])
    0.5
    """
    true, predicted = read_paths(y_true, separator)[0], read_paths(y_pred, separator)[0]
    if len(true) != len(predicted):
        raise ValueError(f"y_true has {len(true)} rows, but y_pred has {len(predicted)}.")
    pairs = zip(map(nodes_on, true), map(nodes_on, predicted), strict=True)
    counts = np.array([(2 * len(one & other), len(one) + len(other)) for one, other in pairs])
    common, total = _weights(sample_weight, len(true)) @ counts
    return float(common / total) if total else 1.0


def check_share(name: str, value: Any) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise ValueError(
            f"{name} must be a share above 0 and at most 1, such as 0.05 for 5%; got {value!r}."
        )


def positive_index(classes: Array, y: ArrayLike, pos_label: Any) -> int:
    """Which of two sorted classes is the one to look for."""
    labels = classes.tolist()
    if len(labels) != 2:
        raise ValueError(f"Lift needs rows of exactly two classes; got {listing(classes)}.")
    if pos_label is not None:
        if pos_label not in labels:
            raise ValueError(f"pos_label={pos_label!r} is not one of {listing(classes)}.")
        return int(labels.index(pos_label))
    if labels[1] != 1 and encode("y", np.asarray(y), classes).mean() > 0.5:
        raise ValueError(
            f"It is not clear which of {listing(classes)} to look for, as the greater label is "
            f"the commoner one. Pass pos_label={labels[0]!r} or pos_label={labels[1]!r}."
        )
    return 1


def positive_response(estimator: Any, X: Any, y: ArrayLike, pos_label: Any) -> tuple[Array, Any]:
    """A two-class estimator's scores for the class to look for, and that class."""
    if pos_label is None:
        pos_label = getattr(estimator, "pos_label", None)
    index = positive_index(np.asarray(estimator.classes_), y, pos_label)
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X))[:, index], estimator.classes_[index]
    return (2 * index - 1) * estimator.decision_function(X), estimator.classes_[index]


def _weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    return check_amounts("sample_weight", sample_weight, n_rows, "row")


def _ranking(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Any, sample_weight: ArrayLike | None
) -> tuple[Array, Array, Array]:
    """Whether each row of some weight is positive, its score and its weight."""
    labels = check_array(y_true, ensure_2d=False, dtype=None, input_name="y_true")
    scores = check_array(y_score, ensure_2d=False, dtype=np.float64, input_name="y_score")
    if labels.ndim != 1 or scores.shape != labels.shape:
        raise ValueError(
            f"y_true has shape {labels.shape} and y_score {scores.shape}, but each needs one item "
            "for each row. From predict_proba, pass the positive class's column."
        )
    weights = _weights(sample_weight, len(labels))
    kept = weights > 0
    classes = np.unique(labels[kept])
    positive = classes[positive_index(classes, labels[kept], pos_label)]
    return labels[kept] == positive, scores[kept], weights[kept]
