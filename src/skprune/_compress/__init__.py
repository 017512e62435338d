"""Fit a few small trees that predict what a large model does."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from threadpoolctl import threadpool_limits

from skprune._base.checks import as_generator
from skprune._base.clock import Clock, start_clock
from skprune._base.typing import Seed
from skprune._compress import settings
from skprune._compress.alternatives import simpler_models
from skprune._compress.estimate import estimate
from skprune._compress.evaluator import Evaluator
from skprune._compress.joining import compress_each
from skprune._compress.lessons import prepare
from skprune._compress.path import Path, Stage
from skprune._compress.request import Request
from skprune._compress.rules import search_for
from skprune._compress.trials import plan_trials
from skprune.data.front import Front, Point, undominated_points
from skprune.data.seen import SeenRows
from skprune.models import opened, per_target
from skprune.objectives import ObjectiveLike
from skprune.result import Candidates, Result
from skprune.sizing.budget import Budget
from skprune.sizing.held_out import HeldOut
from skprune.sizing.rule import choose


def compress(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    into: str | None = None,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_members: int | None = None,
    max_flash: int | None = None,
    max_features: float | None = None,
    feature_costs: Any = None,
    max_latency: float | None = None,
    tolerance: float | None = None,
    objective: ObjectiveLike = "auto",
    validation: tuple[Any, ...] | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    cv: Any = "auto",
    time_limit: float | None = None,
    progress: bool = True,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Result:
    """Replace a model with a few small trees that predict what it does.

    Parameters
    ----------
    model : fitted model, list of models, or the path of an ONNX file
        Anything that predicts. Pipelines and other wrappers come back around the result. It is
        not changed.
    X : table
        Rows like those that the model will meet. Its training rows are best, and are recognised.
    y : array of shape (rows,), optional
        Without labels, the result just stays close to the model.
    into : {"lightgbm", "xgboost", "sklearn", "forest"}, optional
        The kind of model to return. "sklearn" is HistGradientBoosting, and "forest" has a value
        for every class in each leaf. By default a tree model keeps its class, except that a
        forest of two classes becomes "sklearn", as does any other model.
    max_nodes, max_bytes, max_members : int, optional
        Limits on the result, which is then the most accurate model within them. `max_bytes` is
        the size of the whole returned model when pickled.
    max_flash : int, optional
        Bytes of code and tables in the result's C export, compiled at ``-Os``.
    max_features : float, optional
        The input columns that the result may depend on, or the sum of their `feature_costs`.
    feature_costs : mapping from name to cost, or array with one for each column, optional
    max_latency : float, optional
        Seconds for one row in `skprune.compile`'s predictor, timed on this machine.
    tolerance : float, optional
        The held-out loss that may be given up to be smaller: a difference for classifiers (0.003
        is 0.3 points of error) and a share for regressors (0.01 is 1%). Those are the defaults
        when no limit is given. Without `y`, it is the share of decisions that may change, or of
        the predictions' variance. If every size loses more, the result is a copy of the original.
    objective : str, Objective or callable, default "auto"
        The measure that `tolerance` is in, as for `select`. "auto" is the model's own loss, or
        for a classifier its error.
    validation : (X, y) or (X, y, sample_weight), optional
        Rows that the model has not seen, to choose the size on.
    sample_weight : array of shape (rows,), optional
        For training rows, pass the weights that the model was trained with.
    groups : array of shape (rows,), optional
        Rows of one group, or one query of a ranker, stay on one side of every split.
    cv : "auto", int, splitter or list of (train, test), default "auto"
        How rows are held out to judge the sizes. "auto" uses only as many of four folds as needed.
    time_limit : float, optional
        Seconds. The search makes do with fewer cycles; training the teacher is not cut short.
    progress : bool, default True
        Show a bar, on a terminal, if the work takes over a second.
    n_jobs : int, optional
        Threads. They do not change the result.
    random_state : int, Generator, RandomState or None, default 0

    Returns
    -------
    Result

    Examples
    --------
    >>> import skprune
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> skprune.compress(forest, X, y, max_nodes=100).n_nodes <= 100
    True
    """
    budget = Budget(
        max_members=max_members,
        max_nodes=max_nodes,
        max_bytes=max_bytes,
        max_flash=max_flash,
        max_features=max_features,
        feature_costs=feature_costs,
        max_latency=max_latency,
        tolerance=tolerance,
    )
    model, rng = opened(model), as_generator(random_state)

    def run(model: Any, X: Any, y: Any, validation: Any, budget: Budget, clock: Clock) -> Result:
        rows = X, y, sample_weight, groups
        request = Request.of(model, rows, validation, into, objective, cv, budget)
        path = _start(request, cv, budget, rng, clock, n_jobs)
        return _chosen(request, path, _walk(request, path), must_convert=into is not None)

    # The libraries' own threads would change the order of sums, and with it the result.
    with start_clock("compress", time_limit, progress) as clock, threadpool_limits(1):
        if (parts := per_target(model)) is not None:
            return compress_each(model, parts, X, y, validation, budget, clock, run)
        return run(model, X, y, validation, budget, clock)


def _start(
    request: Request,
    cv: Any,
    budget: Budget,
    rng: np.random.Generator,
    clock: Clock,
    n_jobs: int | None,
) -> Path:
    """Hold rows out, let the teacher label a lesson for each student, and set the measure."""
    source, data, builder = request.source, request.data, request.builder
    least_held = settings.HELD_OUT if request.objective is None else settings.HELD_OUT_NAMED
    trials = plan_trials(source, data, request.validation, cv, least_held, rng, n_jobs)
    transfers = prepare(builder.table, builder.scale, data, trials, rng, n_jobs)
    objective = request.objective
    if objective is None and trials.labelled and source.adapter is not None:
        objective = source.adapter.objective
    evaluator = Evaluator(transfers.judged, trials, data, objective, source.wrapped.threshold)
    every = [transfers.main, *transfers.trials]
    searches = [
        search_for(transfer, builder.scale, data, budget.limits.get("max_members"), own)
        for transfer, own in zip(every, rng.spawn(len(every)), strict=True)
    ]
    clock.report(0.15)
    return Path(transfers, searches, builder, evaluator, budget, clock, n_jobs)


def _walk(request: Request, path: Path) -> list[Stage]:
    """The stages that are smaller than the original, by rising size."""
    most = request.builder.most_nodes
    path.ascend(request.builder.student_nodes(most / 2))
    if request.prices is not None:
        path.narrow(request.prices)
        path.ascend(request.builder.student_nodes(most / 2))
    stages = {stage.built.n_nodes(): stage for stage in path.descend()}
    return [stages[size] for size in sorted(stages) if size < most]


def _chosen(request: Request, path: Path, stages: list[Stage], must_convert: bool) -> Result:
    held_out, budget = estimate(path.evaluator, stages), path.budget
    candidates = _candidates(request, stages, held_out)
    index = choose(candidates, budget)
    if must_convert and stages and index == len(stages):
        # The original is no answer to a request for another kind of model.
        index = max(at for at, own in enumerate(stages) if path.within_limits(own.built))
        if budget.tolerance is not None or not budget.limits:
            warnings.warn(
                "No model of the kind that into= names is within the tolerance, so this is the "
                "closest. See result.held_out, and check it with result.report.",
                stacklevel=4,
            )
    if index < len(stages):
        stages[index] = path.polished(stages[index])
        candidates = _candidates(request, stages, held_out, candidates)
    return Result(candidates, index, budget=budget)


def _candidates(
    request: Request, stages: list[Stage], held_out: HeldOut, like: Candidates | None = None
) -> Candidates:
    source, data, validation = request.source, request.data, request.validation
    adapter = source.adapter
    nodes = [*(stage.built.n_nodes() for stage in stages), adapter.n_nodes() if adapter else None]
    whole = Point(np.ones(adapter.n_members if adapter else 1), np.nan, nodes[-1] or np.inf)
    points = [*(stage.built.point for stage in stages), whole]
    loss = "brier" if request.builder.scale.classifies else "mse"
    front = Front(
        undominated_points(points[:-1]) if stages else (whole,), loss, "nodes", "compress"
    )
    return Candidates(
        source.model,
        [*(stage.built.model for stage in stages), source.as_estimator],
        points,
        nodes,
        front,
        held_out,
        like.seen if like else SeenRows.of(*(own.X for own in (data, validation) if own)),
        objective=request.objective,
        sparse=sparse.issparse(request.builder.inputs),
        alternatives=None if data.y is None else partial(simpler_models, source, data),
    )
