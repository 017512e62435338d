"""The models along a path, and the choice among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skprune._base.typing import Array
from skprune._compress.alternatives import simpler_models
from skprune._compress.native import Builder
from skprune._compress.path import Stage
from skprune._compress.tracks import Labelled
from skprune.data.front import Front, Point, undominated
from skprune.result import Candidates
from skprune.sizing.held_out import HeldOut

_Z_95 = 1.645
# The part of its standard error by which a size must clear the tolerance. Trials, with fewer rows,
# err on the side of loss already.
_CAUTION = 0.7
# Held-out curves are smoothed over sizes within about this factor.
_SMOOTHING = 1.4
# The balanced error may rise by this many times the tolerance.
_BALANCED_SLACK = 4.0


class Yardstick(NamedTuple):
    """The held-out metric, the original's loss in it, and what a regressor's tolerance is of."""

    metric: str
    level: float
    basis: float | None


class Sizes(Sequence[Any]):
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
        excess, error = (np.append(curves[name], 0) * unit for name in ("excess", "error"))
        held = HeldOut(metric, level, excess, error * _Z_95, basis is not None, basis=basis)
        usual = held.allowance(None) or np.inf
        self.held_out = replace(
            held,
            cautious=excess + _CAUTION * np.minimum(error, usual),
            strain=np.append(curves["balanced"] - curves["balanced_error"], 0)
            / (_BALANCED_SLACK * usual),
            n_rows=len(rows.target),
        )

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> Any:
        if index == len(self.stages):
            return self.builder.original()
        return self.builder.build(self.stages[index].trees)

    def candidates(self) -> Candidates:
        nodes = [int(point.cost) for point in self.points]
        simpler = partial(simpler_models, self.builder, self.rows)
        return Candidates(
            self.original, self, self.points, nodes, self.front, self.held_out, alternatives=simpler
        )


def _smoothed(curve: Array, nodes: Array) -> Array:
    """Local linear fits against log size. Unlike local means, they do not bend a steep slope."""
    gaps = np.log(nodes / nodes[:, None]) / np.log(_SMOOTHING)
    weights = np.exp(-(gaps**2) / 2)
    first, second = ((weights * gaps**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights *= second - first * gaps + 1e-9
    return weights @ curve / weights.sum(axis=1)
