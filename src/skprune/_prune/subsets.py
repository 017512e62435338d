"""Turn the subsets that `prune` found into models."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.data.dataset import Data
from skprune.data.front import Front, Point, undominated
from skprune.data.pool import Pool
from skprune.data.rows import count_rows, spread_rows, take_rows
from skprune.data.target import Target
from skprune.models import Adapter, Unwrapped
from skprune.reporting.subject import time_call
from skprune.result import Candidates, Subsets
from skprune.sizing.held_out import HeldOut

_CHECKED_ROWS, _TIMED_ROWS, _CALIBRATED_CELLS = 128, 1000, 20_000


@dataclass(frozen=True, eq=False)
class Builder:
    """Builds the model for a point, and checks on a few rows that it is what was scored."""

    wrapped: Unwrapped
    adapter: Adapter
    nodes: Array | None
    X: Any
    target: Target | None  # only a calibrator needs one
    checked_X: Any
    pool: Pool  # of `checked_X`

    @classmethod
    def of(cls, wrapped: Unwrapped, adapter: Adapter, data: Data) -> Builder:
        _, checked_X = spread_rows(data.X, _CHECKED_ROWS)
        pool = adapter.read(checked_X).loaded()
        if not adapter.agrees(checked_X, pool.combine(np.ones(pool.n_members))):
            raise TypeError(
                f"This {type(adapter.model).__name__} does not predict what its members add up "
                "to, so it cannot be pruned exactly. Register a skprune.models.Adapter for it."
            )
        X, target = data.X, data.target if wrapped.calibrated else None
        if target is not None:
            wrapped.check(target)
        return cls(wrapped, adapter, adapter.member_nodes(), X, target, checked_X, pool)

    def taught_by(self, model: Any, X: Any) -> Builder:
        """With no labels, a calibrator is refitted to the probabilities that `model` gives `X`."""
        classes = model.classes_
        rows, X = spread_rows(X, max(_CHECKED_ROWS, _CALIBRATED_CELLS // len(classes)))
        labels = np.tile(np.arange(len(classes)), len(rows))
        target = Target(labels, classes, model.predict_proba(X).ravel() + 1e-9)
        return replace(self, X=take_rows(self.X, rows.repeat(len(classes))), target=target)

    def alone(self, member: int) -> Any:
        """A whole model of one member, to measure. Its wrappers are as they were fitted."""
        return self.wrapped.rewrap(self.adapter.rebuild(np.eye(1, self.pool.n_members, member)[0]))

    def build(self, point: Point) -> Any:
        ensemble = self.adapter.rebuild(point.weights, point.shift)
        scored = self.pool.combine(point.weights, point.shift)
        if not type(self.adapter)(ensemble).agrees(self.checked_X, scored):
            raise RuntimeError(
                f"The rebuilt {type(ensemble).__name__} does not predict what the search scored. "
                "This is a fault in its adapter: please report it, with your library versions."
            )
        if self.target is None:
            return self.wrapped.rewrap(ensemble, None if self.wrapped.calibrated else self.X)
        return self.wrapped.rewrap(ensemble, self.X, self.target.labels, self.target.sample_weight)

    def candidates(
        self, original: Any, front: Front, points: list[Point], held_out: HeldOut | None
    ) -> Candidates:
        """The points as a result holds them. The rows go, unless a wrapper learns from them."""
        kept = self
        if not self.wrapped.needs_rows:
            kept = replace(self, X=None, target=None)
        each = self.nodes
        nodes = [None if each is None else int(each[point.mask].sum()) for point in points]
        subsets = Subsets(self.pool.kind == "votes", live=kept.build)
        return Candidates(original, subsets, points, nodes, front, held_out)

    def timed(
        self, front: Front, points: list[Point], held_out: HeldOut | None
    ) -> tuple[Front, list[Point], HeldOut | None]:
        """The same points, priced in measured seconds a row and no longer by the proxy."""
        _, X = spread_rows(self.X, _TIMED_ROWS)
        timed = []
        for point in points:
            small = type(self.adapter)(self.adapter.rebuild(point.weights, point.shift))
            seconds, _ = time_call(partial(small.predict, X))
            timed.append(replace(point, cost=seconds / count_rows(X)))
        n_front, costs = len(front), np.array([point.cost for point in timed])
        on_front = undominated(front.losses, costs[:n_front])
        kept = np.concatenate([on_front, np.arange(n_front, len(timed))])
        front = replace(front, points=tuple(timed[index] for index in on_front))
        return front, [timed[index] for index in kept], held_out and held_out.take(kept)
