"""The models along a path, and the choice among them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skprune._base.typing import Array
from skprune._compress.alternatives import simpler_models
from skprune._compress.native import Builder
from skprune._compress.path import Stage
from skprune._compress.tracks import Labelled
from skprune.data.front import Front, Point, undominated
from skprune.models.base import pickled_size
from skprune.result import Budget, Candidates, HeldOut, Result

_Z_95 = 1.645
# The part of its standard error by which a size must clear the tolerance. Trials, with fewer rows,
# err on the side of loss already.
_CAUTION = 0.7
# Held-out curves are smoothed over sizes within about this factor.
_SMOOTHING = 1.4
# The balanced error may rise by this many times the tolerance.
_BALANCED_SLACK = 4.0
# Where even one split is within tolerance, as with a rare and noisy class, error hides the loss of
# ranking. So the default gives up at most this share of what the best size gains over one split.
_MOST_SKILL_LOST = 0.2


class Yardstick(NamedTuple):
    """The held-out metric, the original's loss in it, and what a regressor's tolerance is of."""

    metric: str
    level: float
    basis: float | None


class Sizes(Candidates):
    """The stages by rising size, and last the original, for when every cut loses too much."""

    def __init__(
        self,
        original: Any,
        builder: Builder,
        rows: Labelled,
        stages: Sequence[Stage],
        yardstick: Yardstick,
    ) -> None:
        metric, level, basis = yardstick
        self.original, self.builder, self.rows, self.basis = original, builder, rows, basis
        full, unit = builder.reference.trees, builder.reference.scale.unit**2
        n_members = builder.reference.adapter.n_members
        stages = [stage for stage in reversed(stages) if stage.trees.n_nodes < full.n_nodes]
        nodes = np.array([stage.trees.n_nodes for stage in stages])
        curves = {
            name: _smoothed(np.array([getattr(stage.verdict, name) for stage in stages]), nodes)
            for name in ("excess", "error", "balanced", "balanced_error")
        }
        self.stages = stages
        self.points = [
            Point(
                np.isin(np.arange(n_members), stage.trees.member) * 1.0,
                stage.fit_loss * unit,
                stage.trees.n_nodes,
                details={"penalty": stage.penalty},
            )
            for stage in stages
        ]
        self.points.append(Point(np.ones(n_members), np.nan, full.n_nodes))
        losses = np.array([point.loss for point in self.points[:-1]])
        on_front = undominated(losses, nodes) if stages else [0]
        objective = "brier" if builder.reference.scale.loss.classifies else "mse"
        self.front = Front(tuple(self.points[i] for i in on_front), objective, "nodes", "compress")
        self.held_out: HeldOut = HeldOut(
            metric,
            level,
            np.append(curves["excess"], 0) * unit,
            np.append(curves["error"], 0) * unit * _Z_95,
            relative=basis is not None,
        )
        self.balanced = np.append(curves["balanced"] - curves["balanced_error"], 0)

    def build(self, index: int) -> Any:
        if index == len(self.stages):
            return self.builder.original()
        return self.builder.build(self.stages[index].trees)

    def n_nodes(self, index: int) -> int:
        return int(self.points[index].cost)

    def alternatives(self, index: int) -> dict[str, Any]:
        return simpler_models(self.builder, self.rows, self.n_nodes(index))

    def result(self, budget: Budget) -> Result:
        if budget.max_bytes is None:
            return super().result(budget)
        # Bytes rise with nodes, so bisection spares building every model that is too large.
        indices = range(len(self.points))
        fitting = bisect_right(indices, budget.max_bytes, key=lambda i: pickled_size(self.build(i)))
        most = min(self.n_nodes(max(fitting - 1, 0)), budget.max_nodes or np.inf)
        return super().result(replace(budget, max_nodes=int(most)))

    def choose(self, allowed: Array, budget: Budget) -> int:
        """The smallest size within tolerance or, given only limits, the most accurate.

        A size must clear the tolerance by a margin, and so must every larger size up to the best,
        which keeps a lucky dip from being chosen. The margin is capped, so that few rows do not
        rule out every size.
        """
        if budget.needs_more_than(len(self.rows.target)):
            return int(allowed[-1])
        held = self.held_out
        excess, error = held.excess[allowed], held.margin[allowed] / _Z_95
        allowance = replace(held, original=self.basis or 0.0).allowance(budget.tolerance)
        slack = _BALANCED_SLACK * allowance
        is_cut = allowed < len(self.stages)
        if budget.limits and budget.tolerance is None:
            balanced = self.balanced[allowed]
            spares_classes = balanced <= max(balanced[-1], slack)
            return int(allowed[np.where(spares_classes, excess, np.inf).argmin()])
        most = allowance - _CAUTION * np.minimum(error, max(allowance, -excess.min()))
        if budget.tolerance is None and self.basis is None:
            best_cut = held.excess[: max(len(self.stages), 1)].min()
            most = np.minimum(most, best_cut + _MOST_SKILL_LOST * (held.excess[0] - best_cut))
        within = (excess <= most) & (self.balanced[allowed] <= slack)
        if not (within & is_cut).any():
            # With no size clearly within it, the best cut will do if its estimate is.
            fair = is_cut & (excess <= allowance) & (self.balanced[allowed] <= slack)
            return int(allowed[np.where(fair, excess, np.inf).argmin() if fair.any() else -1])
        best = int(np.where(within & is_cut, excess, np.inf).argmin())
        while best > 0 and within[best - 1]:
            best -= 1
        return int(allowed[best])


def _smoothed(curve: Array, nodes: Array) -> Array:
    """Local linear fits against log size. Unlike local means, they do not bend a steep slope."""
    gaps = np.log(nodes / nodes[:, None]) / np.log(_SMOOTHING)
    weights = np.exp(-(gaps**2) / 2)
    first, second = ((weights * gaps**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights *= second - first * gaps + 1e-9
    return weights @ curve / weights.sum(axis=1)
