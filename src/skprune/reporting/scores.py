"""Score predictions: against the truth, and against the original's. It knows only arrays.

A model of several targets has a list of outputs, one for each, and its figures are their means.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from skprune._base.typing import Array
from skprune.data.target import Target
from skprune.objectives import MAE, MSE, BalancedError, Brier, Error, Objective, RocAuc
from skprune.objectives.baseline import Baseline
from skprune.reporting.curves import Curves
from skprune.reporting.report import Agreement, Check
from skprune.sizing.safeguards import Safeguard, Safeguards

_UPPER = 0.975  # of a 95% interval
_MOST_CONFUSED_CLASSES = 30
# The fewest degrees of freedom that `Baseline` has, given as many rows or groups.
_JACKKNIFE_FREEDOM = 23


@dataclass(frozen=True, eq=False)
class Output:
    """What a model gives for one target.

    Attributes
    ----------
    values : array of shape (rows,)
        Numbers, or the indices of the classes that `predict` gives, which a threshold may move.
    classes : array or None
    probabilities : array of shape (rows, classes), or None
    scores : array of shape (rows,), or None
        What an outlier detector ranks rows by.
    """

    values: Array
    classes: Array | None = None
    probabilities: Array | None = None
    scores: Array | None = None

    @property
    def decisions(self) -> Array:
        """The predicted classes, as probabilities of 0 and 1."""
        assert self.classes is not None
        return (self.values[:, None] == np.arange(len(self.classes))) * 1.0

    def for_objective(self, objective: Objective) -> Array:
        if self.classes is None:
            return self.values
        if self.probabilities is None or isinstance(objective, Error | BalancedError):
            return self.decisions
        return self.probabilities


@dataclass(frozen=True, eq=False)
class Truth:
    """Each target's labels or values, and the objective that it is judged by."""

    targets: Sequence[Target]
    objectives: Sequence[Objective]

    @property
    def metric(self) -> str:
        return self.objectives[0].name

    def score(self, outputs: Sequence[Output]) -> dict[str, Any]:
        """The fields of `Measures` that need labels."""
        columns = list(zip(self.targets, self.objectives, outputs, strict=True))
        losses = [_loss(objective, target, output) for target, objective, output in columns]
        others = [_usual_losses(target, output) for target, _, output in columns]
        shared = [name for name in others[0] if all(name in own for own in others)]
        fields: dict[str, Any] = {
            "loss": float(np.mean(losses)),
            "other_losses": {
                name: float(np.mean([own[name] for own in others]))
                for name in shared
                if name != self.metric
            },
        }
        if len(columns) == 1 and outputs[0].classes is not None:
            fields |= _by_class(self.targets[0], outputs[0])
        return fields

    def interval(self, old: Sequence[Output], new: Sequence[Output]) -> tuple[float, float]:
        """A paired 95% interval for the change in loss.

        The mean of several targets' intervals holds however their errors are related.
        """
        each = map(_interval, self.objectives, self.targets, old, new)
        low, high = np.mean(list(each), axis=0)
        return float(low), float(high)


def paired_interval(differences: Array, target: Target) -> tuple[float, float]:
    """A t interval for the weighted mean of each row's change in loss. A group counts as one."""
    mean, shares = target.mean(differences), target.weights / target.weights.sum()
    parts = shares * (differences - mean)
    if target.groups is not None:
        _, group = np.unique(target.groups, return_inverse=True)
        parts, shares = np.bincount(group, parts), np.bincount(group, shares)
    if len(parts) < 2:
        return -np.inf, np.inf
    variance = parts @ parts * len(parts) / (len(parts) - 1)
    if target.classes is not None:
        # One more disagreeing row, so that seeing none is not taken for certainty.
        variance += (shares @ shares) ** 2
    margin = float(stats.t.ppf(_UPPER, len(parts) - 1) * np.sqrt(variance))
    return mean - margin, mean + margin


def agreement(old: Sequence[Output], new: Sequence[Output], weights: Array) -> Agreement:
    """How closely the new outputs follow the old."""
    pairs = list(zip(old, new, strict=True))

    def mean(per_row: Array) -> float:
        return float(np.average(per_row, weights=weights))

    if old[0].classes is not None:
        changed = [mean(one.values != other.values) for one, other in pairs]
        gaps = [
            mean(np.abs(one.probabilities - other.probabilities).sum(axis=1) / 2)
            for one, other in pairs
            if one.probabilities is not None and other.probabilities is not None
        ]
        ranks = _rank_correlation(old[0].scores, new[0].scores)
        return Agreement(float(np.mean(changed)), _mean(gaps), None, ranks)
    gaps = [mean(np.abs(one.values - other.values)) for one, other in pairs]
    spreads = [mean(np.abs(one.values - mean(one.values))) for one in old]
    shares = [gap / spread for gap, spread in zip(gaps, spreads, strict=True) if spread]
    ranks = _rank_correlation(old[0].values, new[0].values) if len(old) == 1 else None
    return Agreement(None, _mean(gaps), _mean(shares), ranks)


def _mean(figures: list[float]) -> float | None:
    return float(np.mean(figures)) if figures else None


def _rank_correlation(old: Array | None, new: Array | None) -> float | None:
    if old is None or new is None or not (np.ptp(old) and np.ptp(new)):
        return None
    return float(np.corrcoef(stats.rankdata(old), stats.rankdata(new))[0, 1])


def safeguards(
    old: Sequence[Output], new: Sequence[Output], truth: Truth | None, weights: Array
) -> list[Check]:
    """Whether the ranking, the recalls, the thresholds and the sign are kept, for each target."""
    found = []
    for place, (one, other) in enumerate(zip(old, new, strict=True)):
        y = None if truth is None else truth.targets[place].values
        of_target = f" (target {place})" if len(old) > 1 else ""
        for own in _safeguards(one, other, y, weights):
            kept = None if own.kept and own.harm > own.allowed else bool(own.kept)
            found.append(Check(own.kind, own.name + of_target, own.before, own.after, kept))
    return found


def _safeguards(old: Output, new: Output, y: Array | None, weights: Array) -> list[Safeguard]:
    def check(before: Array, after: Array) -> list[Safeguard]:
        return Safeguards(before, y, weights, old.classes).check(after)

    if old.classes is None:
        return check(old.values, new.values)
    found = []
    if old.probabilities is not None and new.probabilities is not None:
        found = check(old.probabilities, new.probabilities)
        if all((own.probabilities.argmax(axis=1) == own.values).all() for own in (old, new)):  # type: ignore[union-attr]
            return found
    recalls = [own for own in check(old.decisions, new.decisions) if own.kind == "recall"]
    return [own for own in found if own.kind != "recall"] + recalls


def _row_losses(objective: Objective, target: Target, output: Output) -> Array | None:
    """Each row's loss, for the two defaults."""
    if isinstance(objective, Error):
        return (output.values != target.values) * 1.0
    return (output.values - target.values) ** 2 if isinstance(objective, MSE) else None


def _loss(objective: Objective, target: Target, output: Output) -> float:
    each = _row_losses(objective, target, output)
    if each is None:
        return float(objective.loss(target, output.for_objective(objective)))
    return target.mean(each)


def _interval(
    objective: Objective, target: Target, old: Output, new: Output
) -> tuple[float, float]:
    before, after = (_row_losses(objective, target, own) for own in (old, new))
    if before is not None and after is not None:
        return paired_interval(after - before, target)
    n_units = len(target if target.groups is None else np.unique(target.groups))
    if n_units < 2:
        return -np.inf, np.inf
    baseline = Baseline(objective, target, old.for_objective(objective))
    change, error = baseline.compare(new.for_objective(objective))
    margin = stats.t.ppf(_UPPER, min(_JACKKNIFE_FREEDOM, n_units - 1)) * error
    return change - margin, change + margin


def _usual_losses(target: Target, output: Output) -> dict[str, float]:
    def of(*objectives: Objective) -> dict[str, float]:
        return {objective.name: _loss(objective, target, output) for objective in objectives}

    if target.classes is None:
        return of(MSE(), MAE())
    recalls = _recalls(target, output)
    losses = of(Error()) | {"balanced_error": 1 - float(np.nanmean(recalls))}
    if output.probabilities is not None:
        losses |= of(Brier(), RocAuc()) if _has_both(recalls) else of(Brier())
    return losses


def _recalls(target: Target, output: Output) -> Array:
    """NaN for a class with no row."""
    assert target.classes is not None
    totals, right = (
        np.bincount(target.values, target.weights * counted, len(target.classes))
        for counted in (1, output.values == target.values)
    )
    return right / np.where(totals > 0, totals, np.nan)


def _has_both(recalls: Array) -> bool:
    return len(recalls) == 2 and not np.isnan(recalls).any()


def _by_class(target: Target, output: Output) -> dict[str, Any]:
    recalls = _recalls(target, output)
    size = len(recalls)
    fields: dict[str, Any] = {"recalls": recalls.tolist()}
    if size <= _MOST_CONFUSED_CLASSES:
        cells = target.values.astype(np.intp) * size + output.values
        fields["confusion"] = np.bincount(cells, target.weights, size**2).reshape(size, -1).tolist()
    if _has_both(recalls) and output.probabilities is not None:
        fields["curves"] = Curves.of(target.values, output.probabilities[:, 1], target.weights)
    return fields
