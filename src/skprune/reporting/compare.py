"""Measure a model and its smaller version on the same rows."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.checks import listing
from skprune.data.dataset import Data
from skprune.data.pool import Kind, Pool
from skprune.data.seen import SeenRows
from skprune.data.target import Target
from skprune.objectives import Objective, ObjectiveLike, as_objective
from skprune.reporting.measures import Measures
from skprune.reporting.monotone import monotone_checks
from skprune.reporting.report import NOT_A_TEST, Alternative, NotATestWarning, Report, RowKind
from skprune.reporting.scores import Output, Truth, agreement, safeguards
from skprune.reporting.subject import Subject

Measured = tuple[Measures, Sequence[Output]]


def compare(
    before: Any,
    after: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    objective: ObjectiveLike = "auto",
    alternatives: Mapping[str, Any] | None = None,
    seen: SeenRows | None = None,
) -> Report:
    """Measure two fitted models on rows that neither was fitted or chosen on.

    Parameters
    ----------
    before, after : fitted model
        Anything that predicts.
    X, y
        `y` has a column for each target. Without it, the report shows how far the models agree.
    sample_weight : array of shape (rows,), optional
    groups : array of shape (rows,), optional
        Each row's query, for NDCG, or any other rows that go together. The interval allows for it.
    objective : str, Objective or callable, default "auto"
        The measure of the verdict. "auto" is the model's own: error, squared error, or absolute,
        pinball or NDCG loss if it was trained for that.
    alternatives : mapping of str to fitted model, optional
        Other small models, to set beside `after`.
    seen : SeenRows, optional
        The rows that `after` was chosen on. `Result.report` passes them.

    Warns
    -----
    NotATestWarning
        If the rows are recognised as `before`'s training rows, or as `seen`. The report then
        names its losses for those rows, and gives no interval or verdict.
    """
    data = Data.of(X, None, None, sample_weight, groups)
    original, smaller = Subject(before), Subject(after)
    old = original.measure(data.X)
    truth = None
    if y is not None:
        targets = targets_of(y, old[1], data)
        truth = Truth(targets, _objectives(objective, original, targets, old[1]))
    chosen_on_rows = seen is not None and seen.recognises(data.X)
    rows = _kind_of_rows(original, data.X, truth, chosen_on_rows)
    if rows in NOT_A_TEST:
        caller = 2 if seen is None else 3  # past `Result.report`
        warnings.warn(f"{NOT_A_TEST[rows]}. Pass other rows.", NotATestWarning, stacklevel=caller)
    others = {name: Subject(model).measure(data.X) for name, model in (alternatives or {}).items()}
    report = report_of(old, smaller.measure(data.X), others, truth, data, rows)
    checks = [*report.checks, *monotone_checks(original, smaller, data.X)]
    return replace(report, checks=checks, chosen_on_rows=chosen_on_rows)


def report_of(
    old: Measured,
    new: Measured,
    others: Mapping[str, Measured],
    truth: Truth | None,
    data: Data,
    rows: RowKind,
) -> Report:
    """The report, from each model's size and outputs."""
    for _, outputs in (new, *others.values()):
        _check_alike(old[1], outputs)

    def scored(measured: Measured) -> Measures:
        return measured[0] if truth is None else replace(measured[0], **truth.score(measured[1]))

    def interval(first: Measured, second: Measured) -> tuple[float, float]:
        return truth.interval(first[1], second[1]) if truth and rows == "test" else (np.nan, np.nan)

    classes = old[1][0].classes
    return Report(
        scored(old),
        scored(new),
        truth.metric if truth else "mse" if classes is None else "error",
        interval(old, new),
        len(data),
        rows,
        {name: Alternative(scored(own), interval(new, own)) for name, own in others.items()},
        agreement(old[1], new[1], data.weights),
        # A model does better on its own training rows than any smaller one, which shows nothing.
        [] if rows in NOT_A_TEST else safeguards(old[1], new[1], truth, data.weights),
        None if classes is None or len(old[1]) > 1 else classes.tolist(),
    )


def targets_of(y: ArrayLike, outputs: Sequence[Output], data: Data) -> list[Target]:
    """The truth for each output. Several quantiles share one column."""
    given = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    columns = [given] * len(outputs)
    if len(outputs) > 1 and given.ndim == 2 and given.shape[1] > 1:
        columns = list(given.T)
        if len(columns) != len(outputs):
            raise ValueError(f"y has {len(columns)} columns, but the model has {len(outputs)}.")
    return [
        replace(Target.of(own, output.classes, len(data), data.sample_weight), groups=data.groups)
        for own, output in zip(columns, outputs, strict=True)
    ]


def _objectives(
    named: ObjectiveLike, original: Subject, targets: Sequence[Target], outputs: Sequence[Output]
) -> list[Objective]:
    """Each target's objective. One that makes no sense for it is refused."""
    adapter = original.adapter
    quantiles = getattr(adapter, "quantiles", None)
    if isinstance(named, str) and named == "auto":
        named = "error" if targets[0].classes is not None else "pinball" if quantiles else "mse"
        if adapter is not None and named == "mse":
            named = "ndcg" if adapter.loss_name == "ranking" else adapter.objective or named
    quantiles = quantiles or [adapter and adapter.quantile] * len(targets)
    objectives = [as_objective(named, quantile) for quantile in quantiles]
    for objective, target, output in zip(objectives, targets, outputs, strict=True):
        kind: Kind = "values" if target.classes is None else "probabilities"
        objective.check(Pool(output.for_objective(objective)[None], kind, target.classes), target)
    return objectives


def _check_alike(old: Sequence[Output], new: Sequence[Output]) -> None:
    def predicts(outputs: Sequence[Output]) -> list[Any]:
        return [None if own.classes is None else own.classes.tolist() for own in outputs]

    def described(outputs: Sequence[Output]) -> str:
        classes = outputs[0].classes
        kind = "values" if classes is None else f"the classes {listing(classes)}"
        return kind if len(outputs) == 1 else f"{len(outputs)} targets of {kind}"

    if predicts(old) != predicts(new):
        raise ValueError(
            f"One model predicts {described(old)}, and another {described(new)}. Compare a model "
            "with one that was made from it."
        )


def _kind_of_rows(original: Subject, X: Any, truth: Truth | None, chosen_on: bool) -> RowKind:
    if truth is None:
        return "unlabelled"
    if original.was_trained_on(X, truth.targets):
        return "training"
    return "selection" if chosen_on else "test"
