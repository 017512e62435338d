"""Prune an AutoGluon predictor, on the out-of-fold predictions that it stores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from sklearn.isotonic import isotonic_regression

from skprune._base.checks import check_amounts, listing
from skprune._base.clock import Clock
from skprune._base.typing import Array
from skprune.data.front import Front, Point
from skprune.data.splitting import Split, make_folds
from skprune.data.target import Target
from skprune.models.autogluon import Stack
from skprune.objectives import MSE, Brier, Objective, ObjectiveLike, as_objective
from skprune.objectives.baseline import Baseline
from skprune.result import Candidates, Result
from skprune.search.mixtures import Mixture, find_mixtures, likeliest
from skprune.sizing.budget import Budget
from skprune.sizing.held_out import HeldOut
from skprune.sizing.safeguards import Safeguards, strain

_Z_95 = 1.645


class _OwnMetric(Objective):
    """The predictor's `eval_metric`, as an error."""

    def __init__(self, stack: Stack) -> None:
        name = stack.predictor.eval_metric.name
        self.name = {"accuracy": "error", "balanced_accuracy": "balanced_error"}.get(name, name)
        self._stack = stack

    def loss(self, target: Target, combined: Array) -> float:
        return self._stack.loss(target, combined)


@dataclass(eq=False)
class _Candidates(Candidates):
    """A point's members are all the models that it holds. `details` has their weights."""

    stack: Any = None

    def build(self, index: int) -> Any:
        weights = self.points[index].details.get("weights")
        return self.stack.write(weights and np.array([weights.get(n, 0.0) for n in self.names]))

    @property
    def names(self) -> list[str]:
        return list(self.stack.names)

    @property
    def original_size(self) -> tuple[int, None]:  # type: ignore[override]
        return int(self.stack.in_use.sum()), None


class StackResult(Result):
    """A result whose model lives in a folder. Each call of `at` writes another."""

    candidates: _Candidates

    def at(self, *, tolerance: float | None = None, **limits: Any) -> Result:
        return self.within(self.candidates, _checked(Budget(tolerance=tolerance, **limits)))

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            f"An AutoGluon predictor is stored as a folder, and this one is in {self.model.path} "
            "already. Open it with TabularPredictor.load."
        )

    @property
    def features(self) -> list[Any]:
        return list(self.model.feature_metadata_in.get_features())

    @property
    def member_names(self) -> list[str]:
        return self.candidates.names

    @property
    def headline(self) -> str:
        kept = [self.member_names[member] for member in self.members]
        count = f"{len(kept)} of {len(self.member_names)} models"
        return f"TabularPredictor: {count} ({listing(kept)}), in {self.model.path}"


def prune_stack(
    predictor: Any,
    rows: tuple[Any, ArrayLike | None, ArrayLike | None, ArrayLike | None],
    method: Any,
    budget: Budget,
    objective: ObjectiveLike,
    cost: str | ArrayLike,
    cv: Any,
    rng: np.random.Generator,
    clock: Clock,
) -> Result:
    """`rows` are X, y, the weights and the groups, all of which may be None."""
    X, y, sample_weight, groups = rows
    if groups is not None or method != "pep":
        raise ValueError(
            "An AutoGluon predictor is pruned on its own folds, by a search that knows which "
            "models need which. Leave groups and method out."
        )
    if (X is None and y is not None) or (y is None and sample_weight is not None):
        raise ValueError("y needs X, and sample_weight needs both.")
    budget, stack = _checked(budget), Stack(predictor)
    if y is not None:
        stack.add_rows(X, y, sample_weight)
    target, automatic = stack.target, isinstance(objective, str) and objective == "auto"
    metric = _OwnMetric(stack) if automatic else as_objective(objective)
    Baseline(metric, target, stack.whole)  # which refuses one that does not suit the predictor
    cost_name, costs, fixed = _costs(stack, cost, X, budget)
    most = budget.limits.get("max_members", np.inf)

    splits = make_folds(cv, len(target), rng, None if target.classes is None else target.values)
    searched, fronts = metric if metric.name == "log_loss" else _squared(target), []
    for done, own in enumerate([np.arange(len(target)), *(split.train for split in splits)]):
        part = clock.part(1 / (len(splits) + 1), 1 / (len(splits) + 1 - done))
        outputs, truth, refit = stack.outputs[:, own], target.take(own), None
        if searched is metric:
            chances = outputs[:, np.arange(len(own)), truth.values]
            refit = partial(likeliest, chances, truth.weights / truth.weights.sum())
        fronts.append(find_mixtures(_gram(outputs, truth), stack.needs, costs, part, most, refit))
        part.report(1)

    whole_cost = float(costs @ stack.in_use)
    found = [own for own in fronts[0] if own.cost < whole_cost]
    points = [_point(stack, own, fixed) for own in found]
    whole = Point(stack.in_use * 1.0, searched.loss(target, stack.whole), whole_cost + fixed)
    front = Front(tuple(points or [whole]), searched.name, cost_name, "mixtures")
    held_out = _estimate(stack, metric, found, fronts[1:], splits) if splits else None
    points.append(whole)
    candidates = _Candidates(predictor, (), points, [None] * len(points), front, held_out)
    candidates.stack, candidates.alternatives = stack, lambda nodes: {}
    candidates.objective = None if automatic else metric
    return StackResult.within(candidates, budget)


def _checked(budget: Budget) -> Budget:
    for name in budget.limits.keys() - {"max_cost", "max_members"}:
        raise ValueError(
            f"{name} cannot limit an AutoGluon predictor. Pass max_members, or max_cost with "
            f"cost='latency' or cost='bytes'; or use skprune.compress."
        )
    return budget


def _costs(stack: Stack, cost: Any, X: Any, budget: Budget) -> tuple[str, Array, float]:
    """The cost's name, each model's own, and the part that no choice of models changes."""
    if not isinstance(cost, str):
        return "cost", check_amounts("cost", cost, len(stack.names), "model"), 0.0
    if cost == "members" or (cost == "auto" and budget.limits):
        return "members", np.ones(len(stack.names)), 0.0
    if cost == "bytes":
        return cost, stack.sizes(), 0.0
    if cost not in ("auto", "latency"):
        raise ValueError(
            f"For an AutoGluon predictor, cost must be 'latency', 'bytes', 'members' or an array; "
            f"got {cost!r}."
        )
    return "latency", *stack.latencies(X)


def _squared(target: Target) -> Objective:
    return MSE() if target.classes is None else Brier()


def _gram(outputs: Array, target: Target) -> Array:
    """Scaled so that a mixture's product with it is the Brier score or squared error."""
    shares = target.weights / target.weights.sum()
    if target.classes is None:
        residuals = (outputs - target.values) * np.sqrt(shares)
    else:
        truth = np.eye(len(target.classes))[target.values]
        residuals = (outputs - truth) * np.sqrt(shares / (1 + (truth.shape[1] == 2)))[:, None]
    residuals = residuals.reshape(len(outputs), -1)
    return residuals @ residuals.T


def _point(stack: Stack, mixture: Mixture, fixed: float) -> Point:
    weights = {stack.names[j]: float(mixture.weights[j]) for j in np.flatnonzero(mixture.weights)}
    return Point(mixture.held * 1.0, mixture.loss, mixture.cost + fixed, 0.0, {"weights": weights})


def _estimate(
    stack: Stack,
    metric: Objective,
    found: Sequence[Mixture],
    fronts: Sequence[Sequence[Mixture]],
    splits: Sequence[Split],
) -> HeldOut:
    """Each cost is judged by what the search found for it without each fold, on that fold."""
    rows = np.concatenate([split.test for split in splits])
    target, whole = stack.target.take(rows), stack.whole[rows]
    baseline, squared = Baseline(metric, target, whole), _squared(target)
    guards = Safeguards(whole, target.values, target.weights, threshold=stack.threshold)
    by_fold = [stack.outputs[:, split.test] for split in splits]

    def judged(cost: float) -> tuple[float, ...]:
        peers = [[own[0], *(one for one in own if one.cost <= cost)][-1] for own in fronts]
        pairs = zip(peers, by_fold, strict=True)
        output = np.concatenate([np.tensordot(peer.weights, own, 1) for peer, own in pairs])
        smooth = squared.loss(target, output) - squared.loss(target, whole)
        return *baseline.compare(output), smooth, strain(guards.check(output))

    excess, error, smooth, strains = np.array([*(judged(own.cost) for own in found), [0.0] * 4]).T
    margin, cautious = _Z_95 * error, excess.copy()
    if target.classes is not None and metric.name != "log_loss":
        # Counts and ranks are noisy, so within their margin the Brier score stands in for them.
        cautious = np.clip(smooth, excess - margin, excess + margin)
    if found:  # along the front, none is taken to be worse than a cheaper one
        for curve in cautious, strains:
            curve[:-1] = isotonic_regression(np.nan_to_num(curve[:-1]), increasing=False)
    return HeldOut(metric.name, baseline.loss, excess, margin, baseline.relative, cautious, strains)
