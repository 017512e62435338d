"""Estimate how each size does on new rows, from what the search found without each fold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from sklearn.isotonic import isotonic_regression

from skprune._base.typing import Array
from skprune._prune.goals import Goal
from skprune._prune.members import thinned, whole_output
from skprune._prune.searches import Found
from skprune.data.front import Point
from skprune.data.splitting import Split
from skprune.data.target import Target
from skprune.objectives import MSE, BalancedError, Brier, Error, Objective
from skprune.objectives.drift import Drift
from skprune.sizing.held_out import HeldOut
from skprune.sizing.safeguards import Safeguards, tilted

# With no labels to go by, a size must be expected to lose this much less than the tolerance.
_CAUTION = 1.75
_SURE_LEAD = 0.6
# Averaged members that seldom disagree do so where it matters, as if by this much more variance.
_UNSEEN_VARIANCE = 0.03
# So small a share of the standard error of the model's own error is not counted.
_UNNOTICED = 0.1
# Safeguards are checked at sizes about this factor apart.
_CHECKED_GROWTH = 1.3
_DEFAULT_DRIFT, _DEFAULT_DISORDER = 0.003, 0.018
_LEAST_ROWS_WORSE = 3
# A class is rare below this much of an even share of the rows.
_RARE = 0.2
# In standard deviations, before `Safeguards` sharpens it: an AUC of about 0.92.
_SEPARATION = 1.4
# Harm beyond a safeguard's allowance counts if it is this many standard errors, and rows' worth.
_CLEAR, _LEAST_ROWS_HARMED = 2.0, 10

Measure = Callable[[Target, Array, Array], float]


class _Fold(NamedTuple):
    """What the search found without some rows, at no more than each candidate's cost, on them.

    `losses` has shape (measures, candidates + 1), with the whole pool last. `outputs` are those of
    the candidates whose safeguards are checked.
    """

    target: Target
    whole: Array
    losses: Array
    outputs: list[Array]


def estimate(
    goal: Goal, splits: Sequence[Split], found: Sequence[Found], threshold: float | None
) -> HeldOut | None:
    """The held-out estimate for the first search's points, or None if the folds give none."""
    if not splits:
        return None
    (front, points), *others = found
    costs = np.array([point.cost for point in points])
    by_fold = [
        (goal.take(_enough(goal, test)), _no_dearer(own.points, costs))
        for (_, test), own in zip(splits, others, strict=True)
    ]
    if goal.metric is not None and goal.pool.out_of_bag is not None:
        held_out = _out_of_bag(goal, goal.metric, by_fold, points)
    else:
        sizes = np.log(costs.clip(costs[-1] * 1e-9 + 1e-300)) / np.log(_CHECKED_GROWTH)
        checked = np.unique(np.floor(sizes[:-1]), return_index=True)[1]
        checked = checked if goal.pool.n_classes else checked[:0]  # `Constraints` keep the sign
        folds = [_judged(*own, _measures(goal, threshold), checked) for own in by_fold]
        if goal.metric is None:
            held_out = _by_closeness(goal, folds, points)
        else:
            held_out = _by_labels(goal, goal.metric, folds, len(front))
        if held_out is not None and len(checked):
            strains = np.interp(sizes, sizes[[*checked, -1]], _strains(goal, folds, threshold))
            held_out = replace(held_out, strain=strains)
    if held_out is None:
        return None
    # Along the front a larger size is the better, so none is taken to be worse than a smaller one.
    cautious = held_out.judged.copy()
    cautious[: len(front)] = _falling(cautious[: len(front)])
    return replace(held_out, cautious=cautious, n_rows=goal.n_rows)


def _no_dearer(own: Sequence[Point], costs: Array) -> list[Point]:
    """For each of `costs`, the dearest of a fold's `own` points that costs no more."""
    places = np.searchsorted([point.cost for point in own], costs, side="right") - 1
    return [own[place] for place in places.clip(0)]


def _measures(goal: Goal, threshold: float | None) -> list[Measure]:
    def on_decisions(measure: Measure) -> Measure:
        return lambda target, *outputs: measure(target, *(tilted(o, threshold) for o in outputs))

    metric = goal.metric
    if goal.only_ranks:
        return [_disorder]
    if metric is None:
        return [_drift, *map(on_decisions, [_regret, _changed] if goal.pool.n_classes else [])]

    def loss(target: Target, whole: Array, output: Array) -> float:
        return metric.loss(target, output)

    first = on_decisions(loss) if isinstance(metric, Error | BalancedError) else loss
    return [first, _drift] if goal.pool.kind == "scores" else [first]


def _judged(goal: Goal, points: list[Point], measures: Sequence[Measure], checked: Array) -> _Fold:
    pool, target = goal.pool.loaded(), goal.target
    whole, distinct = whole_output(pool), list(dict.fromkeys(points))
    losses, outputs = {}, dict.fromkeys((points[index] for index in checked), whole)
    for point, output in zip(distinct, pool.combine_each(distinct), strict=True):
        losses[point] = [measure(target, whole, output) for measure in measures]
        if point in outputs:
            outputs[point] = output
    table = [*map(losses.get, points), [measure(target, whole, whole) for measure in measures]]
    return _Fold(target, whole, np.array(table).T, [outputs[points[index]] for index in checked])


def _enough(goal: Goal, rows: Array) -> Array:
    """A sample of held-out rows. Queries stay whole, as a ranking is judged within each."""
    sample, groups = thinned(goal.pool, rows), goal.target.groups
    if groups is None or len(sample) == len(rows):
        return sample
    return rows[groups[rows] <= np.sort(groups[rows])[len(sample)]]


def _by_labels(
    goal: Goal, metric: Objective, folds: Sequence[_Fold], n_front: int
) -> HeldOut | None:
    table = np.array([fold.losses for fold in folds])
    held_out = _summary(metric.name, table[:, 0], metric.is_relative(goal.target), goal.target)
    if held_out is None:
        return None
    excess, margin = held_out.excess, held_out.margin
    if table.shape[1] > 1:
        drift = table[:, 1, :-1].mean(axis=0)  # few rows measure it well
        if isinstance(metric, Error | Brier | MSE):
            # Error rose by up to about twice the drift in Brier score.
            drift *= 2 if goal.pool.n_classes == 2 else 1
        else:
            drift *= (excess + margin).clip(0).sum() / (drift.sum() or 1)
        return replace(held_out, cautious=np.clip(drift, excess - margin, excess + margin))
    # The search's best point is left only on clear evidence, whether for a smaller or a larger.
    smaller, best = (excess + margin)[: n_front - 1], (excess - margin)[n_front - 1]
    best -= 0 if held_out.relative else _LEAST_ROWS_WORSE / goal.n_rows
    larger = excess[n_front:].clip(max=np.nextafter(best, np.inf))
    return replace(held_out, cautious=np.concatenate([smaller, [best], larger]))


def _by_closeness(goal: Goal, folds: Sequence[_Fold], points: Sequence[Point]) -> HeldOut | None:
    classifies = goal.pool.classes is not None
    table = np.array([fold.losses for fold in folds])
    if goal.only_ranks:
        held_out = _summary("disorder", table[:, 0], False, goal.target)
        return held_out and replace(held_out, default=_DEFAULT_DISORDER)
    held_out = _summary("drift", table[:, 0], not classifies, goal.target)
    if held_out is None:
        return None
    whole = np.concatenate([fold.whole for fold in folds])
    if classifies:
        drift, regret = table[:, :2, :-1].mean(axis=0)
        expected = _expected_rise(goal, whole, drift, regret, points)
        held_out = replace(held_out, cautious=expected)
    elif goal.level is None:
        held_out = replace(held_out, basis=goal.variance, default=_DEFAULT_DRIFT)
    else:
        held_out = replace(held_out, basis=goal.level)
    if classifies and not goal.labelled:
        # A tolerance is then a share of decisions. By default, the one that is expected to be safe.
        changed = _summary("changed", table[:, 2], False, goal.target) or held_out
        cautious = _falling(changed.excess + changed.margin / 2)
        safe = np.append(_falling(expected)[:-1] <= held_out.allowance(None), True)
        return replace(changed, cautious=cautious, default=float(cautious[safe.argmax()]))
    if goal.objective.name == held_out.metric or goal.level is None:
        return held_out
    return replace(held_out, metric=goal.objective.name, original=goal.level)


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
    goal: Goal,
    metric: Objective,
    by_fold: Sequence[tuple[Goal, list[Point]]],
    points: Sequence[Point],
) -> HeldOut | None:
    """The estimate is noisy, so no size is taken to beat a random subset of that size."""
    n = goal.pool.n_members
    whole = Point(np.ones(n), np.nan, np.nan)
    table = [metric.evaluate(own.pool, own.target, [*found, whole]) for own, found in by_fold]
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


def _strains(goal: Goal, folds: Sequence[_Fold], threshold: float | None) -> Array:
    """The strain on the safeguards at each checked size, and then for the whole pool."""
    whole, y, weights = (
        np.concatenate(parts)
        for parts in zip(
            *((f.whole, f.target.values, f.target.weights) for f in folds), strict=True
        )
    )
    if "class_weights" in goal.details:
        weights = weights / goal.details["class_weights"][y]
    guards = Safeguards(whole, None if goal.metric is None else y, weights, None, threshold)
    # A rare class has too few labels to show a loss of ranking, so its probabilities stand in.
    frequency = np.average(whole, axis=0, weights=weights)
    rare = np.flatnonzero((frequency > 0) & (frequency < _RARE / len(frequency))).tolist()
    rankings = [Safeguards(_stand_in(goal, _against_rest(whole, k)), None, weights) for k in rare]

    least = _LEAST_ROWS_HARMED / goal.n_rows

    def strain_of(*parts: Array) -> float:
        output = np.concatenate(parts)
        found = guards.check(output)
        found += [
            own.check(_against_rest(output, k))[0] for k, own in zip(rare, rankings, strict=True)
        ]
        return max(own.harm / max(own.allowed, _CLEAR * own.noise, least) for own in found)

    strains = [*map(strain_of, *(fold.outputs for fold in folds)), 0.0]
    return isotonic_regression(strains, y_min=0, increasing=False)


def _against_rest(output: Array, label: int) -> Array:
    return np.column_stack([1 - output[:, label], output[:, label]])


def _stand_in(goal: Goal, output: Array) -> Array:
    """The probabilities to judge a rare class's ranking by.

    A booster is sure that it has found all of the class, and then no ranking would matter. So only
    its order is believed, as if the two classes' scores were normal and overlapped.
    """
    if goal.pool.kind != "scores":
        return output
    scores = special.ndtri(stats.rankdata(output[:, 1]) / (len(output) + 1))
    share = special.expit(
        _SEPARATION * (scores - _SEPARATION / 2) + special.logit(output[:, 1].mean())
    )
    return np.column_stack([1 - share, share])


def _falling(curve: Array) -> Array:
    return np.maximum.accumulate(curve[::-1])[::-1]


def _drift(target: Target, whole: Array, output: Array) -> float:
    return Drift().loss(replace(target, values=whole), output)


def _disorder(target: Target, whole: Array, output: Array) -> float:
    """One less Spearman's correlation."""
    before, after = (stats.rankdata(own) - (len(own) + 1) / 2 for own in (whole, output))
    return target.mean_square(after - before) / (2 * target.mean_square(before) or 1)


def _regret(target: Target, whole: Array, output: Array) -> float:
    """The rise in error, if the whole pool's probabilities are right."""
    rows = np.arange(len(output))
    return target.mean(whole[rows, whole.argmax(axis=1)] - whole[rows, output.argmax(axis=1)])


def _changed(target: Target, whole: Array, output: Array) -> float:
    return target.mean(output.argmax(axis=1) != whole.argmax(axis=1))
