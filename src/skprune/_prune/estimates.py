"""Estimate how each size does on new rows, from what the search found without each fold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from sklearn.isotonic import isotonic_regression

from skprune._base.typing import Array
from skprune._prune.goals import Goal
from skprune._prune.members import thinned, whole_output
from skprune._prune.searches import Found
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.splitting import Split
from skprune.data.target import Target
from skprune.objectives import MSE, Brier, Error, Objective
from skprune.objectives.drift import Drift
from skprune.sizing.held_out import HeldOut
from skprune.sizing.safeguards import Safeguards

# With no labels to go by, a size must be expected to lose this much less than the tolerance.
_CAUTION = 1.75
_SURE_LEAD = 0.6
# Averaged members that seldom disagree do so where it matters, as if by this much more variance.
_UNSEEN_VARIANCE = 0.03
# So small a share of the standard error of the model's own error is not counted.
_UNNOTICED = 0.2
# Safeguards are checked at sizes about this factor apart.
_CHECKED_GROWTH = 1.3
_DEFAULT_DRIFT = 0.003
_LEAST_ROWS_WORSE = 3
# A class is rare below this much of an even share of the rows.
_RARE = 0.2
# Harm beyond a safeguard's allowance counts if it is this many standard errors, and rows' worth.
_CLEAR, _LEAST_ROWS_HARMED = 2.0, 10

Measure = Callable[["_Fold", Array], float]


@dataclass(frozen=True, eq=False)
class _Fold:
    """Held-out rows, and for each candidate what the search found without them at no more cost."""

    pool: Pool
    target: Target
    whole: Array
    points: Sequence[Point]
    position: Array

    @classmethod
    def of(cls, goal: Goal, rows: Array, own: Sequence[Point], costs: Array) -> _Fold:
        goal = goal.take(rows)
        pool = goal.pool.loaded()
        at = (np.searchsorted([point.cost for point in own], costs, side="right") - 1).clip(0)
        used, position = np.unique(at, return_inverse=True)
        return cls(pool, goal.target, whole_output(pool), [own[index] for index in used], position)

    def measure(self, measures: Sequence[Measure]) -> Array:
        """Of shape (measures, candidates + 1), with the whole pool last."""
        outputs = self.pool.combine_each(self.points)
        found = np.array([[own(self, output) for own in measures] for output in outputs])
        return np.vstack([found[self.position], [own(self, self.whole) for own in measures]]).T

    def output(self, candidate: int) -> Array:
        point = self.points[self.position[candidate]]
        return self.pool.combine(point.weights, point.shift)


def estimate(goal: Goal, splits: Sequence[Split], found: Sequence[Found]) -> HeldOut | None:
    """The held-out estimate for the first search's points, or None if the folds give none."""
    if not splits:
        return None
    (front, points), *others = found
    costs = np.array([point.cost for point in points])
    folds = [
        _Fold.of(goal, _enough(goal, test), own.points, costs)
        for (_, test), own in zip(splits, others, strict=True)
    ]
    if goal.metric is None:
        held_out = _by_closeness(goal, folds, points)
    elif goal.pool.out_of_bag is not None:
        held_out = _out_of_bag(goal, goal.metric, folds, points)
    else:
        held_out = _by_labels(goal, goal.metric, folds, len(front))
    if held_out is None:
        return None
    # Along the front a larger size is the better, so none is taken to be worse than a smaller one.
    cautious = (held_out.excess if held_out.cautious is None else held_out.cautious).copy()
    cautious[: len(front)] = _falling(cautious[: len(front)])
    guarded = goal.pool.classes is not None and goal.pool.out_of_bag is None
    return replace(
        held_out,
        n_rows=goal.n_rows,
        cautious=cautious,
        strain=_strains(goal, folds, costs) if guarded else None,
    )


def _enough(goal: Goal, rows: Array) -> Array:
    """A sample of held-out rows. Queries stay whole, as a ranking is judged within each."""
    sample, groups = thinned(goal.pool, rows), goal.target.groups
    if groups is None or len(sample) == len(rows):
        return sample
    return rows[groups[rows] <= np.sort(groups[rows])[len(sample)]]


def _by_labels(
    goal: Goal, metric: Objective, folds: Sequence[_Fold], n_front: int
) -> HeldOut | None:
    measures: list[Measure] = [lambda fold, output: metric.loss(fold.target, output)]
    if summed := goal.pool.kind == "scores" and isinstance(metric, Error | Brier | MSE):
        measures.append(_drift)
    table = np.array([fold.measure(measures) for fold in folds])
    held_out = _summary(metric.name, table[:, 0], metric.is_relative(goal.target), goal.target)
    if held_out is None:
        return None
    excess, margin = held_out.excess, held_out.margin
    if summed:
        # Few rows measure drift well. Error rose by up to about twice the drift in Brier score.
        drift = table[:, 1, :-1].mean(axis=0) * (2 if goal.pool.n_classes == 2 else 1)
        return replace(held_out, cautious=np.clip(drift, excess - margin, excess + margin))
    # The search's best point is left only on clear evidence, whether for a smaller or a larger.
    smaller, best = (excess + margin)[: n_front - 1], (excess - margin)[n_front - 1]
    best -= 0 if held_out.relative else _LEAST_ROWS_WORSE / goal.n_rows
    larger = excess[n_front:].clip(max=np.nextafter(best, np.inf))
    return replace(held_out, cautious=np.concatenate([smaller, [best], larger]))


def _by_closeness(goal: Goal, folds: Sequence[_Fold], points: Sequence[Point]) -> HeldOut | None:
    classifies = goal.pool.classes is not None
    measures = [_drift, _regret, _changed] if classifies else [_drift]
    table = np.array([fold.measure(measures) for fold in folds])
    held_out = _summary("drift", table[:, 0], not classifies, goal.target)
    if held_out is None:
        return None
    whole = np.concatenate([fold.whole for fold in folds])
    if classifies:
        expected = _expected_rise(goal, whole, *table[:, :2, :-1].mean(axis=0), points)
        held_out = replace(held_out, cautious=expected)
    elif goal.level is None:
        basis = float(whole.var())
        held_out = replace(held_out, basis=basis, default=_DEFAULT_DRIFT)
    else:
        held_out = replace(held_out, basis=goal.level)
    if classifies and not goal.labelled:
        # A tolerance is then a share of decisions. By default, the one that is expected to be safe.
        changed = _summary("changed", table[:, 2], False, goal.target) or held_out
        cautious = _falling(changed.excess + changed.margin / 2)
        safe = np.append(_falling(expected)[:-1] <= held_out.allowance(None), True)
        return replace(changed, cautious=cautious, default=float(cautious[safe.argmax()]))
    if getattr(goal.objective, "out_of_bag", None) is None:
        return held_out
    return replace(held_out, metric="brier" if classifies else "mse", original=goal.level or 0.0)


def _expected_rise(
    goal: Goal, whole: Array, drift: Array, regret: Array, points: Sequence[Point]
) -> Array:
    """A cautious estimate of the rise in error, from two that need no labels."""
    # Some models' probabilities are all nearly even, so their widest leads count as certainty.
    second, first = np.sort(whole, axis=1)[:, -2:].T
    sure = np.clip(np.quantile(first - second, 0.95) / _SURE_LEAD, 1e-9, 1)
    rise = (drift / (1 if whole.shape[1] == 2 else 2) / sure**2 + regret / sure) / 2
    if goal.pool.kind != "scores":
        sizes = np.array([len(point.members) for point in points])
        rise += np.minimum(rise, _UNSEEN_VARIANCE * (1 / sizes - 1 / goal.pool.n_members))
    return _CAUTION * rise - _UNNOTICED * np.sqrt((goal.level or 0) / goal.n_rows)


def _out_of_bag(
    goal: Goal, metric: Objective, folds: Sequence[_Fold], points: Sequence[Point]
) -> HeldOut | None:
    """The estimate is noisy, so no size is taken to beat a random subset of that size."""
    n = goal.pool.n_members
    whole = Point(np.ones(n), np.nan, np.nan)
    table = [
        metric.evaluate(fold.pool, fold.target, [*fold.points, whole])[[*fold.position, -1]]
        for fold in folds
    ]
    held_out = _summary(metric.name, np.array(table), metric.is_relative(goal.target), goal.target)
    if held_out is None:
        return None
    sample = goal.take(thinned(goal.pool, np.arange(len(goal.target))))
    losses = metric.bind(sample.pool, sample.target).score(np.vstack([np.eye(n), whole.weights]))
    sizes = np.array([len(point.members) for point in points])
    by_chance = (losses[:-1].mean() - losses[-1]) * (n / sizes - 1) / max(n - 1, 1)
    return replace(held_out, cautious=np.maximum(held_out.excess, by_chance))


def _summary(name: str, table: Array, relative: bool, target: Target) -> HeldOut | None:
    """From each fold's loss for each candidate, and then for the whole pool."""
    table = table[np.isfinite(table).all(axis=1)]  # a fold that lacks a class has no AUC
    if not len(table):
        return None
    excess, original = table[:, :-1] - table[:, -1:], float(table[:, -1].mean())
    # One row's worth of doubt, so that folds that happen to agree are not taken for certainty.
    doubt, freedom = (original if relative else 1) / len(target), max(len(table) - 1, 1)
    variance = excess.var(axis=0) if len(table) > 1 else excess[0] ** 2 / 40
    margin = stats.t.ppf(0.95, freedom) * np.sqrt(variance / freedom + doubt**2)
    return HeldOut(name, original, excess.mean(axis=0), margin, relative)


def _strains(goal: Goal, folds: Sequence[_Fold], costs: Array) -> Array:
    whole, y, weights = (
        np.concatenate(parts)
        for parts in zip(
            *((f.whole, f.target.values, f.target.weights) for f in folds), strict=True
        )
    )
    if "class_weights" in goal.details:
        weights = weights / goal.details["class_weights"][y]
    guards = Safeguards(whole, None if goal.metric is None else y, weights)
    # A rare class has too few labels to show a loss of ranking, so its probabilities stand in.
    frequency = np.average(whole, axis=0, weights=weights)
    rare = np.flatnonzero((frequency > 0) & (frequency < _RARE / len(frequency)))
    rankings = [Safeguards(_against_rest(whole, label), None, weights) for label in rare]

    least = _LEAST_ROWS_HARMED / goal.n_rows

    def strain_of(candidate: int) -> float:
        output = np.concatenate([fold.output(candidate) for fold in folds])
        found = guards.check(output)
        found += [
            own.check(_against_rest(output, k))[0] for k, own in zip(rare, rankings, strict=True)
        ]
        return max(own.harm / max(own.allowed, _CLEAR * own.noise, least) for own in found)

    sizes = np.log(costs.clip(costs[-1] * 1e-9 + 1e-300)) / np.log(_CHECKED_GROWTH)
    checked = np.unique(np.floor(sizes[:-1]), return_index=True)[1]
    strains = isotonic_regression([*map(strain_of, checked), 0.0], y_min=0, increasing=False)
    return np.interp(sizes, sizes[[*checked, -1]], strains)


def _against_rest(output: Array, label: int) -> Array:
    return np.column_stack([1 - output[:, label], output[:, label]])


def _falling(curve: Array) -> Array:
    return np.maximum.accumulate(curve[::-1])[::-1]


def _drift(fold: _Fold, output: Array) -> float:
    return Drift().loss(replace(fold.target, values=fold.whole), output)


def _regret(fold: _Fold, output: Array) -> float:
    """The rise in error, if the whole pool's probabilities are right."""
    rows, chosen = np.arange(len(output)), output.argmax(axis=1)
    return fold.target.mean(fold.whole[rows, fold.whole.argmax(axis=1)] - fold.whole[rows, chosen])


def _changed(fold: _Fold, output: Array) -> float:
    return fold.target.mean(output.argmax(axis=1) != fold.whole.argmax(axis=1))
