"""What a model is used for besides its error: its ranking, recalls, thresholds and sign."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from skprune._base.typing import Array

THRESHOLDS = 0.2, 0.3, 0.5, 0.7
_AUC_ALLOWED, _EXPECTED_AUC_ALLOWED, _RECALL_ALLOWED = 0.005, 0.012, 0.02
# Without labels, probabilities to this power stand in: forests' own are too timid to be the truth.
_SHARPENING = 1.5
# The share of rows above a threshold may move by a quarter of itself, or by one point.
_SHARE_ALLOWED, _LEAST_SHARE_ALLOWED = 0.25, 0.01
_Z_95 = 1.645

Kind = Literal["ranking", "recall", "threshold", "sign"]


@dataclass(frozen=True)
class Safeguard:
    """One figure of the original and of a candidate, on the same rows.

    Attributes
    ----------
    kind : {"ranking", "recall", "threshold", "sign"}
        The figure is the AUC, a class's recall, or the share of rows above a threshold or below 0.
    subject
        The class or the threshold, if any.
    before, after : float
    allowed : float
        The harm that does not matter.
    noise : float
        The standard error of the harm. Recall's is widened, as the worst of many classes counts.
    """

    kind: Kind
    subject: Any
    before: float
    after: float
    allowed: float
    noise: float = 0.0

    @property
    def name(self) -> str:
        return {
            "ranking": "AUC",
            "recall": f"recall of {self.subject}",
            "threshold": f"rows above {self.subject}",
            "sign": "rows below zero",
        }[self.kind]

    @property
    def harm(self) -> float:
        fall = self.before - self.after
        return fall if self.kind in ("ranking", "recall") else abs(fall)

    @property
    def kept(self) -> bool:
        """False if the harm is clearly more than is allowed."""
        return strain([self], _Z_95) <= 1


def strain(safeguards: Iterable[Safeguard], benefit: float = 1.0) -> float:
    """The largest share of its allowance that any uses, after `benefit` times its noise."""
    harms = [(own.harm - benefit * own.noise, own.allowed) for own in safeguards]
    return max((harm / most if most else np.inf for harm, most in harms if harm > 0), default=0.0)


class Safeguards:
    """The original's output on some held-out rows, to check candidates against.

    Parameters
    ----------
    original : array
        Probabilities of shape (rows, classes), or values.
    y : array of shape (rows,), optional
        Class indices, or values. Without it, the original's probabilities are taken as the truth.
    weights : array of shape (rows,), optional
    classes : array, optional
        The labels, to name the records by.
    threshold : float, optional
        The second class's probability at which the model's label changes, if not a half.
    """

    def __init__(
        self,
        original: Array,
        y: Array | None = None,
        weights: Array | None = None,
        classes: Array | None = None,
        threshold: float | None = None,
    ) -> None:
        weights = np.ones(len(original)) if weights is None else weights
        self._original, self._shares = original, weights / weights.sum()
        if original.ndim == 1:
            self._never_negative = original.min() >= 0 and (y is None or y.min() >= 0)
            return
        self._threshold = threshold
        indices = np.arange(original.shape[1])
        self._classes = (indices if classes is None else classes).tolist()
        if y is None:
            sharpened = original.T.clip(0) ** _SHARPENING
            truth, self._auc_allowed = sharpened / sharpened.sum(axis=0), _EXPECTED_AUC_ALLOWED
        else:
            truth, self._auc_allowed = y == indices[:, None], _AUC_ALLOWED
        self._masses = truth * self._shares  # (classes, rows)
        self._present = np.flatnonzero(self._masses.any(axis=1))
        self._ranked = self._ranking(original) if len(self._present) > 1 else None

    def check(self, candidate: Array) -> list[Safeguard]:
        """The safeguards that apply, for a candidate's output on the same rows."""
        if candidate.ndim == 1:
            below = float(self._shares @ (candidate < 0))
            return [Safeguard("sign", None, 0.0, below, 0.0)] if self._never_negative else []
        found = []
        if self._ranked is not None:
            (before, old), (after, new) = self._ranked, self._ranking(candidate)
            noise = float(np.linalg.norm(new - old))
            found.append(Safeguard("ranking", None, before, after, self._auc_allowed, noise))
        return found + self._recalls(candidate) + self.thresholds(candidate)

    def _ranking(self, output: Array) -> tuple[float, Array]:
        """The mean AUC of each class against the rest, and each row's influence on it."""
        labels = [1] if output.shape[1] == 2 else self._present
        areas, influences = zip(
            *(_auc(output[:, k], self._masses[k], self._shares - self._masses[k]) for k in labels),
            strict=True,
        )
        return float(np.mean(areas)), np.mean(influences, axis=0)

    def _recalls(self, candidate: Array) -> list[Safeguard]:
        old, new = (
            tilted(own, self._threshold).argmax(axis=1) for own in (self._original, candidate)
        )
        widening, found = np.sqrt(2 * np.log(max(len(self._present), 2))), []
        for label in self._present:
            shares = self._masses[label] / self._masses[label].sum()
            before, after, noise = _paired(old == label, new == label, shares)
            name = self._classes[label]
            found.append(
                Safeguard("recall", name, before, after, _RECALL_ALLOWED, noise * widening)
            )
        return found

    def thresholds(self, candidate: Array) -> list[Safeguard]:
        found = []
        own = () if self._threshold in (None, *THRESHOLDS) else (self._threshold,)
        for threshold in (*THRESHOLDS, *own) if candidate.shape[1] == 2 else ():
            above = (output[:, 1] > threshold + 1e-9 for output in (self._original, candidate))
            before, after, noise = _paired(next(above), next(above), self._shares)
            allowed = max(_SHARE_ALLOWED * before, _LEAST_SHARE_ALLOWED)
            found.append(Safeguard("threshold", threshold, before, after, allowed, noise))
        return found


def tilted(output: Array, threshold: float | None) -> Array:
    """Two classes' probabilities, reweighted so that the second leads from `threshold` up."""
    if threshold is None:
        return output
    threshold = np.clip(threshold - 1e-9, 1e-9, 1 - 1e-9)
    weighted = output * [threshold, 1 - threshold]
    return weighted / weighted.sum(axis=1, keepdims=True)


def _paired(old: Array, new: Array, shares: Array) -> tuple[float, float, float]:
    """Two shares of the same rows, and the standard error of their difference."""
    before, after = float(shares @ old), float(shares @ new)
    return before, after, float(np.linalg.norm(shares * (1.0 * new - old - after + before)))


def _auc(scores: Array, positive: Array, negative: Array) -> tuple[float, Array]:
    """The area, and each row's influence on it (DeLong and others, 1988)."""
    _, rank = np.unique(scores, return_inverse=True)
    positive, negative = positive / positive.sum(), negative / negative.sum()
    at_positive, at_negative = np.bincount(rank, positive), np.bincount(rank, negative)
    beats = (at_negative.cumsum() - at_negative / 2)[rank]
    beaten = 1 - (at_positive.cumsum() - at_positive / 2)[rank]
    area = float(positive @ beats)
    return area, positive * (beats - area) + negative * (beaten - area)
