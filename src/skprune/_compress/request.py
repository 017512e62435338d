"""The arguments of `compress`, checked before any slow work."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.limits import check_memory
from skprune._compress import settings
from skprune._compress.builder import Builder
from skprune._compress.prices import Prices
from skprune._compress.rules import check_constraints
from skprune._compress.scale import Scale
from skprune._compress.source import Source
from skprune._compress.table import Table
from skprune.data.agreement import check_labels
from skprune.data.dataset import Data
from skprune.data.rows import as_table, count_rows, spread_rows
from skprune.data.splitting import check_cv
from skprune.models.inputs import as_pandas
from skprune.objectives import Objective, ObjectiveLike, as_objective
from skprune.objectives.baseline import Baseline
from skprune.sizing.budget import Budget
from skprune.trees.student.lanes import padded

_SAMPLED_ROWS, _CHECKED_ROWS = 5000, 64
# Float32 tables with a row for each of a lesson's: its truth, scores, slopes and working copies.
_TABLES = 16


@dataclass(frozen=True, eq=False)
class Request:
    """What is to be compressed, on which rows, and by what measure.

    Attributes
    ----------
    objective : Objective or None
        The one that the caller named, if any.
    prices : Prices or None
        If the features are limited.
    """

    source: Source
    data: Data
    validation: Data | None
    objective: Objective | None
    builder: Builder
    prices: Prices | None

    @classmethod
    def of(
        cls,
        model: Any,
        rows: tuple[Any, ArrayLike | None, ArrayLike | None, ArrayLike | None],
        validation: Any,
        into: str | None,
        objective: ObjectiveLike,
        cv: Any,
        budget: Budget,
    ) -> Request:
        """`rows` are X, y, the weights and the groups."""
        if not (isinstance(cv, str) and cv == "auto"):
            check_cv("None" if cv is None else cv)  # a size is always judged
        source = Source(model)
        data = _checked(source, *rows)
        sample = data.take(spread_rows(np.arange(len(data)), _SAMPLED_ROWS)[0])
        inputs = source.wrapped.transform(sample.X)
        output = source.output(sample.X, inputs)
        named = _named(objective, source, sample, output)
        if sample.y is not None and getattr(source.adapter, "loss_name", None) != "ranking":
            check_labels(output, sample.y, sample.sample_weight)
        scale = Scale.of(source, output)
        n_targets = 1 if scale.classifies else scale.loss.n_outputs
        table = Table(source, into, n_targets, data.X, "max_flash" in budget.limits)
        check_constraints(source, table, into)
        _check_memory(len(data), table, scale)
        builder = Builder(table, scale, spread_rows(inputs, _CHECKED_ROWS)[1])
        smallest, prices = builder.smallest() if budget.limits else [], None
        for name, most in budget.limits.items():
            if name == "max_features":
                prices = Prices.of(table, data.X, smallest[0].model, budget)
            elif (least := min(own.size(budget, name) for own in smallest)) > most:
                raise budget.refuse(name, least)
        return cls(source, data, _validation(source, validation), named, builder, prices)


def _checked(source: Source, X: Any, y: Any, weights: Any = None, groups: Any = None) -> Data:
    X = as_table(as_pandas(X))
    if isinstance(X, list) and not isinstance(X[0], str):
        X = np.array(X, object) if np.asarray(X).dtype.kind in "US" else np.asarray(X)
    output = source.check(X)
    if output.ndim == 2 and source.classes is None and y is not None:
        if len(y) != count_rows(X):
            raise ValueError(f"y has {len(y)} rows, but X has {count_rows(X)}.")
        y = None  # several targets are judged by closeness to the model
    data = Data.of(X, source.wrapped.inner_target(y), source.classes, weights, groups)
    return data if data.weights.all() else data.take(np.flatnonzero(data.weights))


def _validation(source: Source, given: Any) -> Data | None:
    if given is None:
        return None
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise TypeError(
            f"validation must be (X, y) or (X, y, sample_weight); got {type(given).__name__}."
        )
    data = _checked(source, *given)
    if source.saw(data):
        raise ValueError(
            "validation holds rows that the model was trained on, where it looks better than it "
            "is. Pass rows that it has not seen, or leave validation out."
        )
    if data.y is not None:
        check_labels(source.output(data.X), data.y, data.sample_weight)
    return data


def _named(objective: ObjectiveLike, source: Source, data: Data, output: Any) -> Objective | None:
    if isinstance(objective, str) and objective == "auto":
        return None
    named = as_objective(objective, getattr(source.adapter, "quantile", None))
    if data.target is None:
        raise ValueError(
            f"The objective {named.name!r} needs labels, of one target. Pass y, or leave "
            "objective='auto' to stay close to the model's own predictions."
        )
    Baseline(named, data.target, output)  # which refuses one that does not suit the model
    return named


def _check_memory(n_rows: int, table: Table, scale: Scale) -> None:
    rows = min(n_rows, settings.MOST_REAL_ROWS) + settings.MADE_UP_ROWS
    width, n_features = padded(scale.loss.n_outputs), len(table.bins.features)
    check_memory(
        2 * rows * (4 * _TABLES * width + 2 * n_features),
        f"Compressing a model of {scale.loss.n_outputs:,} outputs on {n_rows:,} rows",
        "Pass a sample of the rows.",
    )
