"""Decide what subsets are to match: the labels, or the whole model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import optimize, stats

from skprune._base.typing import Array
from skprune._prune import cluster_tables
from skprune._prune.members import Members, held, thinned, whole_output
from skprune._prune.out_of_bag import Spread
from skprune.data.agreement import check_labels, echoes, label_trust
from skprune.data.class_weights import implied_class_weights
from skprune.data.dataset import Data
from skprune.data.made_up import crossed_rows
from skprune.data.partitions import Partitions
from skprune.data.pool import Pool
from skprune.data.splitting import Split, make_folds
from skprune.data.target import Target
from skprune.models import Overlap
from skprune.objectives import MAE, MSE, NDCG, Brier, Error, Objective, Pinball
from skprune.objectives.drift import Drift
from skprune.search import Search
from skprune.search.cluster import rows_to_fetch

# With 40 selection rows this cut the loss against the full forest from about 2 points to 0.5,
# and with thousands it changes nothing.
_PRIOR_ROWS = 30
_MADE_UP_ROWS, _MOST_CROSSED, _MOST_TILT = 4000, 0.6, 6.0
# Labels belong to a quantile model if the share below its predictions is this near its quantile.
_COVERAGE_SLACK = 0.1


@dataclass(frozen=True, eq=False)
class Goal:
    """What the search minimises, on which rows, and what judges a size.

    Attributes
    ----------
    origins : array of shape (rows,)
        The caller's row that each of these came from.
    metric : Objective or None
        None where only closeness to the whole model counts. `target` then just names strata.
    automatic : bool
        Whether the objective was left to us.
    labelled : bool
        Whether the caller gave labels, used or not. That sets the units of `tolerance`.
    level : float or None
        With no `metric`, the whole model's Brier score or squared error, where labels show it.
    variance : float
        Of a regressor's predictions, which a tolerance is a share of where there is no `level`.
    details : dict
        For `Front.details`.
    only_ranks : bool
        Whether the output serves only to put rows in order.
    """

    pool: Pool
    target: Target
    origins: Array
    objective: Objective
    metric: Objective | None
    automatic: bool = True
    labelled: bool = True
    level: float | None = None
    variance: float = 1.0
    details: dict[str, Any] = field(default_factory=dict)
    only_ranks: bool = False

    @property
    def n_rows(self) -> int:
        """The real rows behind these."""
        return int(np.count_nonzero(np.bincount(self.origins)))

    def take(self, rows: Array) -> Goal:
        pool, target = self.pool.take(rows), self.target.take(rows)
        return replace(self, pool=pool, target=target, origins=self.origins[rows])

    def splits(self, cv: Any, data: Data, rng: np.random.Generator) -> list[Split]:
        target = self.target
        labels = None if target.classes is None else target.values
        if cv is None or isinstance(cv, Integral):
            return make_folds(cv, len(target), rng, labels, target.groups)
        # A splitter speaks of the caller's rows.
        return [
            Split(*(np.flatnonzero(np.isin(self.origins, rows)) for rows in split))
            for split in data.folds(cv, rng)
        ]


def set_goal(
    members: Members,
    data: Data,
    search: Search,
    named: Objective | None,
    assume_fresh: bool,
    rng: np.random.Generator,
) -> Goal:
    """The goal for the caller's `data`, and the objective that they `named`, if any."""
    pool, target = members.pool, members.data.target
    own = NDCG() if members.reader.loss_name == "ranking" else members.reader.objective
    objective = named or own or (MSE if pool.classes is None else Brier)(_PRIOR_ROWS)
    search.check(pool, objective)
    origins = np.arange(pool.n_rows) // members.reader.n_targets
    variance = _variance(pool, members.data)
    if target is None:
        decisions = _decisions(pool, members.data)
        goal = Goal(pool, decisions, origins, Drift(_PRIOR_ROWS), None, True, False, None, variance)
    else:
        objective.check(pool, target)
        goal = Goal(pool, target, origins, objective, objective, named is None, variance=variance)
        output, truth = _sample(goal)
        if not objective.is_share:  # a ranker's scores have no scale
            check_labels(output, truth.values, truth.sample_weight)
    overlap = None if assume_fresh else _overlap(members, goal, data.X)
    if overlap is not None:
        if target is not None:
            _check_out_of_bag(overlap, goal, search)
        if (
            named is None
            and (own is None or target is None)
            and len(np.shape(members.builder.checked_X)) == 2
        ):
            return _on_made_up_rows(members, goal, overlap, rng)
        if target is not None:
            goal = replace(goal, pool=replace(pool, out_of_bag=overlap.out_of_bag))
    if isinstance(data.X, Partitions):
        goal = _on_cluster(members, goal, data, search, rng)
        if pool.kind == "scores":  # more rows than are at hand, to see any bias in
            output, truth = _sample(goal)
    if goal.automatic and target is not None and overlap is None:
        goal = _as_far_as_labels_agree(members, goal, output, truth)
    return goal if goal.target.weights.all() else goal.take(np.flatnonzero(goal.target.weights))


def _variance(pool: Pool, data: Data) -> float:
    if pool.classes is not None:
        return 1.0
    scales = np.ones(1) if data.scales is None else data.scales
    rows = thinned(pool, np.flatnonzero(data.weights))
    rows = np.add.outer(rows * len(scales), np.arange(len(scales)))
    output = whole_output(pool.take(rows.ravel())).reshape(rows.shape)
    return float(np.average(output.var(axis=0), weights=scales))


def _sample(goal: Goal) -> tuple[Array, Target]:
    """The whole model's output on enough of the rows to judge their labels by."""
    sample = goal.take(thinned(goal.pool, np.flatnonzero(goal.target.weights)))
    return whole_output(sample.pool), sample.target


def _decisions(pool: Pool, data: Data) -> Target:
    """The model's own predictions, in place of labels."""
    parts = (whole_output(pool.block(rows)) for rows in pool.blocks())
    values = np.concatenate([own if own.ndim == 1 else own.argmax(axis=1) for own in parts])
    return data.as_target(values)


def _overlap(members: Members, goal: Goal, raw: Any) -> Overlap | None:
    remote = isinstance(raw, Partitions)
    found = members.builder.wrapped.find_overlap(
        members.reader, members.data.X, goal.pool, goal.target, None if remote else raw
    )
    return Overlap(obstacle="they are on a Dask cluster") if found and remote else found


def _check_out_of_bag(overlap: Overlap, goal: Goal, search: Search) -> None:
    if overlap.out_of_bag is not None and goal.target.groups is not None and not goal.automatic:
        overlap = Overlap(obstacle="a member that missed a row saw others of its group")
    if overlap.out_of_bag is None:
        raise ValueError(
            "X holds rows that the model was trained on, where members look better than they are. "
            f"They cannot be scored out of bag, because {overlap.obstacle}. Pass rows that the "
            "model has not seen (or assume_fresh=True, if these are such rows), or leave y out to "
            "stay close to the model's own predictions."
        )
    pool = replace(goal.pool, out_of_bag=overlap.out_of_bag)
    search.check(pool, goal.objective)
    goal.objective.check(pool, goal.target)


def _as_far_as_labels_agree(members: Members, goal: Goal, output: Array, truth: Target) -> Goal:
    """Keep what the model was trained for: its class weights, and any bias against the labels."""
    y, weights = truth.values, truth.weights
    if echoes(output, y):
        return replace(goal, objective=Drift(_PRIOR_ROWS), metric=None)
    if isinstance(goal.objective, NDCG):  # it is too noisy to search on
        return replace(goal, objective=Drift(_PRIOR_ROWS))
    if truth.classes is not None and members.reader.objective is None:
        goal = replace(goal, metric=Error())
        by_class = implied_class_weights(output, y, weights, members.reader.class_weights(truth))
        if by_class is not None:
            goal, weights = _weighted(goal, by_class), weights * by_class[y]
    if goal.pool.kind != "scores" and truth.classes is not None:  # bias barely moves their error
        return goal
    if isinstance(goal.objective, Pinball | MAE):
        quantile = getattr(goal.objective, "quantile", 0.5)
        below, up_to = truth.mean(y < output), truth.mean(y <= output)
        slack = _COVERAGE_SLACK + 1 / np.sqrt(len(y))
        agree = below - slack <= quantile <= up_to + slack
    else:
        agree = label_trust(output, y, weights) >= 0.5
    if agree:
        return goal
    level = None if truth.classes is not None else _unexplained(output, y, weights)
    return replace(goal, objective=Drift(_PRIOR_ROWS), metric=None, level=level)


def _unexplained(output: Array, y: Array, weights: Array) -> float:
    """The squared error that is left without an offset or, if less, in the model's own units."""
    (own, shared), (_, theirs) = np.cov(output, y, aweights=weights)
    rescaled = own * (own * theirs / shared**2 - 1) if shared > 0 else own
    return float(max(min(own + theirs - 2 * shared, rescaled), 0))


def _weighted(goal: Goal, by_class: Array) -> Goal:
    target = replace(goal.target, sample_weight=goal.target.weights * by_class[goal.target.values])
    return replace(goal, target=target, details={**goal.details, "class_weights": by_class})


def _on_cluster(
    members: Members, goal: Goal, data: Data, search: Search, rng: np.random.Generator
) -> Goal:
    pool = cluster_tables.read_members(data.X, members.builder.wrapped, members.builder.adapter)
    target = replace(data, scales=members.data.scales).target
    assert target is not None
    origins = np.arange(len(target)) // members.reader.n_targets
    goal = replace(goal, pool=pool, target=target, origins=origins)
    rows = rows_to_fetch(pool, search, goal.objective, rng)
    if rows is None:
        return goal
    goal = goal.take(rows)
    return replace(goal, pool=goal.pool.loaded(), details={"sampled_rows": len(rows)})


def _on_made_up_rows(
    members: Members, goal: Goal, overlap: Overlap, rng: np.random.Generator
) -> Goal:
    """A model is too sure of its training rows, so subsets are compared on crosses of them."""
    data, adapter = members.data, members.builder.adapter
    first, second = rng.choice(len(data), (2, _MADE_UP_ROWS), p=data.weights / data.weights.sum())
    X = crossed_rows(data.X, first, second, rng.uniform(0, _MOST_CROSSED, len(first)), rng)
    pool = held(adapter.read(X), adapter.n_jobs)
    made_up = Data(X, None, data.classes, None, None, data.scales)
    target, level, objective = _decisions(pool, made_up), None, Drift()
    if (missed := _missed_rows(goal, overlap)) is not None:
        spread, weights = missed
        variance = float(np.ma.average(spread.variance, weights=weights))
        if goal.labelled:
            level = float(np.ma.average(spread.loss, weights=weights)) + variance / pool.n_members
        # With groups, a member that missed a row saw others like it, so these figures flatter.
        if data.groups is None:
            if goal.labelled:
                objective = Drift(0, spread.member_harms(weights), goal.objective.name)
            found = Spread.of(pool, target).variance.filled(0).reshape(len(first), -1)
            weights = _weights_for_mean(np.average(found, 1, data.scales), variance)
            target = replace(made_up, sample_weight=weights).as_target(target.values)
    origins = first.repeat(adapter.n_targets)
    return Goal(pool, target, origins, objective, None, True, goal.labelled, level, goal.variance)


def _missed_rows(goal: Goal, overlap: Overlap) -> tuple[Spread, Array] | None:
    """How members differ out of bag, and the rows' weights; or None if no two missed one row."""
    if overlap.out_of_bag is None:
        return None
    goal = replace(goal, pool=replace(goal.pool, out_of_bag=overlap.out_of_bag))
    real = goal.take(thinned(goal.pool, np.flatnonzero(goal.target.weights)))
    spread = Spread.of(real.pool, real.target)
    return (spread, real.target.weights) if spread.variance.count() else None


def _weights_for_mean(values: Array, mean: float) -> Array:
    """Weights that rise or fall with the rank of `values`, and so bring their mean to `mean`."""
    ranks = stats.rankdata(values) / len(values)

    def miss(tilt: float) -> float:
        return abs(np.average(values, weights=np.exp(tilt * ranks)) - mean)

    return np.exp(optimize.minimize_scalar(miss, bounds=(-_MOST_TILT, _MOST_TILT)).x * ranks)
