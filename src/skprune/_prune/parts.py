"""Join what was found for each target's own model into candidates for the whole."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from skprune.data.front import Front, Point
from skprune.models import PerTarget
from skprune.result import Candidates
from skprune.sizing.budget import Budget
from skprune.sizing.held_out import HeldOut
from skprune.sizing.rule import choose

_TOLERANCES = 2.0 ** np.arange(2, -13, -0.7)


def joined(model: Any, whole: PerTarget, parts: Sequence[Candidates]) -> Candidates:
    """Each candidate holds every part at one tolerance, so harder targets keep more members."""
    estimates = [part.held_out for part in parts if part.held_out is not None]
    if len(estimates) < len(parts):
        raise ValueError("There are too few rows to judge each target's size on. Pass more.")

    def at(tolerance: float | None) -> tuple[int, ...]:
        return tuple(choose(part, Budget(tolerance=tolerance)) for part in parts)

    def point(indices: tuple[int, ...]) -> Point:
        own = [part.points[index] for part, index in zip(parts, indices, strict=True)]
        weights = np.concatenate([each.weights for each in own])
        return Point(weights, float(np.mean([p.loss for p in own])), sum(p.cost for p in own))

    usual, last = at(None), tuple(len(part.points) - 1 for part in parts)
    choices = {(0,) * len(parts), usual, *map(at, _TOLERANCES)} - {last}
    ladder = [*sorted(choices, key=lambda indices: (point(indices).cost, indices)), last]
    models, nodes = [], []
    for indices in ladder:
        pairs = list(zip(parts, indices, strict=True))
        models.append(whole.join([part.build(index) for part, index in pairs]))
        counts = [part.n_nodes(index) for part, index in pairs]
        nodes.append(None if None in counts else int(np.sum(np.array(counts))))
    taken = [own.take(rows) for own, rows in zip(estimates, np.transpose(ladder), strict=True)]
    exclusive = getattr(whole.wrapped.ensemble, "multilabel_", None) is False
    points, first = list(map(point, ladder)), parts[0].front
    front = Front(tuple(points), first.objective, first.cost, first.method)
    held_out = _together(taken, ladder.index(usual), exclusive)
    return Candidates(model, models, points, nodes, front, held_out)


def _together(parts: Sequence[HeldOut], usual: int, exclusive: bool) -> HeldOut:
    """The mean over the parts, judged by the worst. A mistake among classes shows in two parts."""
    shares = np.array([own.judged / (own.allowance(1) or np.inf) for own in parts])
    cautious = np.maximum(shares.max(axis=0), shares.sum(axis=0) / 2 if exclusive else -np.inf)
    strains = [own.strain for own in parts if own.strain is not None]
    by_default = all(own.default is None for own in parts)
    return HeldOut(
        parts[0].metric if len({own.metric for own in parts}) == 1 else "loss",
        float(np.mean([own.original for own in parts])),
        np.mean([own.excess for own in parts], axis=0),
        np.mean([own.margin for own in parts], axis=0),
        parts[0].relative,
        cautious,
        np.max(strains, axis=0) if strains else None,
        basis=1.0,
        n_rows=parts[0].n_rows,
        default=None if by_default else max(float(cautious[usual]), 0.0),
    )
