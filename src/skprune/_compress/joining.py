"""Compress a wrapper that holds a model for each target or class, one model at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skprune._base.clock import Clock
from skprune._base.typing import Array
from skprune.data.front import Front, Point
from skprune.data.seen import SeenRows
from skprune.models.per_target import PerTarget
from skprune.result import Candidates, Result
from skprune.sizing.budget import Budget
from skprune.sizing.held_out import HeldOut
from skprune.sizing.rule import choose_among

# The joined models are those that each part gives at these multiples of the tolerance.
_LEVELS = 2.0 ** np.arange(-3, 9)


def compress_each(
    model: Any,
    parts: PerTarget,
    X: Any,
    y: Any,
    validation: Any,
    budget: Budget,
    clock: Clock,
    run: Callable[..., Result],
) -> Result:
    """Each part gets an even share of the limits. The tolerance holds for each target."""
    count, inputs = len(parts.models), parts.transform(X)
    # A row is classed wrongly if either of two one-against-the-rest models errs on it.
    exclusive = not getattr(parts.wrapped.ensemble, "multilabel_", True)
    overlap = max(count / 2, 1) if exclusive else 1
    shares = {name: _share(most, count) for name, most in budget.limits.items()}
    tolerance = budget.tolerance and budget.tolerance / overlap
    own = Budget(tolerance=tolerance, **shares, **budget.options)
    labels = [None] * count if y is None else parts.targets(y)
    held: list[Any] = [None] * count
    if validation is not None:
        rows, truth, *weights = validation
        held = [(parts.transform(rows), each, *weights) for each in parts.targets(truth)]
    results = [
        run(part, inputs, labels[j], held[j], own, clock.part(1 / count, 1 / (count - j)))
        for j, part in enumerate(parts.models)
    ]
    choices = {tuple(result.index for result in results), (0,) * count}
    choices |= {tuple(_at(result, level) for result in results) for level in _LEVELS}
    whole = tuple(len(result.candidates.points) - 1 for result in results)
    ordered = [*sorted(choices - {whole}, key=lambda choice: _point(results, choice).cost), whole]
    points = [_point(results, choice) for choice in ordered]
    models = [
        parts.join([own.candidates.build(j) for own, j in zip(results, choice, strict=True)])
        for choice in ordered[:-1]
    ]
    nodes = [int(point.cost) if np.isfinite(point.cost) else None for point in points]
    front = Front(tuple(points[:-1] or points), results[0].front.objective, "nodes", "compress")
    held_out = _held_out(results, np.array(ordered).T, overlap)
    candidates = Candidates(model, [*models, model], points, nodes, front, held_out, SeenRows.of(X))
    return Result.within(candidates, budget)


def _share(most: float, count: int) -> float:
    return most / count if isinstance(most, float) else max(most // count, 1)


def _at(result: Result, level: float) -> int:
    held_out = result.held_out
    assert held_out is not None
    tolerance = level * held_out.allowance(None) / (held_out.allowance(1.0) or 1)
    return choose_among(held_out, np.arange(len(held_out.excess)), Budget(tolerance=tolerance))


def _point(results: list[Result], choice: tuple[int, ...]) -> Point:
    points = [own.candidates.points[j] for own, j in zip(results, choice, strict=True)]
    weights = np.concatenate([point.weights for point in points])
    return Point(weights, float(np.mean([p.loss for p in points])), sum(p.cost for p in points))


def _held_out(results: list[Result], choices: Array, overlap: float) -> HeldOut:
    """That of the worst target, with a regressor's losses as shares of its own."""
    parts = [
        own.held_out.take(at) for own, at in zip(results, choices, strict=True) if own.held_out
    ]
    units = np.array([own.allowance(1.0) or 1 for own in parts])[:, None] / overlap

    def worst(name: str, scaled: bool = True) -> Array:
        curves = np.array(
            [own.excess if getattr(own, name) is None else getattr(own, name) for own in parts]
        )
        return (curves / units if scaled else curves).max(axis=0)

    first = parts[0]
    return replace(
        first,
        original=first.original / units[0, 0] * (1 / overlap),
        excess=worst("excess"),
        margin=worst("margin"),
        cautious=worst("cautious"),
        strain=worst("strain", scaled=False),
        basis=1.0,
        default=max(own.allowance(None) / (own.allowance(1.0) or 1) for own in parts),
    )
