"""Compare a model with its smaller version, on test rows."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from skprune._base.typing import Array
from skprune.data.rows import as_table, count_rows
from skprune.data.seen import SeenRows
from skprune.data.target import Target
from skprune.models import Adapter, Unwrapped, adapt
from skprune.reporting import html as _html
from skprune.reporting import text as _text
from skprune.reporting.measures import Measures, Subject, measure

RowKind = Literal["test", "training", "selection", "unlabelled"]

_CONFIDENCE = 0.95
_SIZES = (
    ("members", "members", 1, ",.0f", "fewer", "more"),
    ("nodes", "nodes", 1, ",.0f", "fewer", "more"),
    ("bytes", "bytes", 1, ",.0f", "smaller", "larger"),
    ("seconds", "predict time (ms)", 1000, ",.2f", "faster", "slower"),
)
_NOT_A_TEST = {
    "training": "NOT A TEST: the model was trained on some or all of these rows",
    "selection": "NOT A TEST: the smaller model was chosen on some or all of these rows",
}


class NotATestWarning(UserWarning):
    """A report was asked for on rows that a model was trained or chosen on."""


@dataclass(frozen=True)
class Alternative:
    """A simpler way to a small model. `interval` is for its loss minus the result's."""

    measures: Measures
    interval: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Report:
    """Before and after, on the same rows.

    Attributes
    ----------
    before, after : Measures
    metric : {"error", "mse"}
    interval : (float, float)
        A paired 95% interval for `change`. NaN unless the rows are a test.
    n_rows : int
    rows : {"test", "training", "selection", "unlabelled"}
        "training" and "selection" mean that the rows were recognised as ones that the original
        was trained on, or that the smaller model was chosen on. The losses then flatter.
    alternatives : mapping of str to Alternative
    """

    before: Measures
    after: Measures
    metric: str
    interval: tuple[float, float]
    n_rows: int
    rows: RowKind = "test"
    alternatives: Mapping[str, Alternative] = field(default_factory=dict)

    @property
    def is_test(self) -> bool:
        return self.rows == "test"

    @property
    def change(self) -> float:
        """The loss after, minus the loss before."""
        return self.after.loss - self.before.loss

    @property
    def verdict(self) -> str:
        if self.rows == "unlabelled":
            return "Accuracy was not measured: it needs test rows, which neither model has seen."
        if not self.is_test:
            return f"{_NOT_A_TEST[self.rows]}, so these losses say nothing about new rows."
        low, high = self.interval
        finding = "worse" if low > 0 else "better" if high < 0 else "no clear difference"
        change, span = self._difference(self.change, self.interval)
        return (
            f"Test {_text.loss_label(self.metric)} changed by {change} (95% interval {span}, "
            f"{self.n_rows:,} rows): {finding}."
        )

    @property
    def winner(self) -> str | None:
        """The alternative with the lowest test loss, if that is below the result's."""
        losses = {name: other.measures.loss for name, other in self.alternatives.items()}
        best = min(losses, key=losses.__getitem__, default=None)
        return best if self.is_test and best and losses[best] < self.after.loss else None

    @property
    def findings(self) -> list[str]:
        """The verdict, and then how the alternatives did."""
        if not (self.alternatives and self.is_test):
            return [self.verdict]
        if self.winner is None:
            return [self.verdict, "No alternative did better."]
        other = self.alternatives[self.winner]
        change, span = self._difference(other.measures.loss - self.after.loss, other.interval)
        finding = "so prefer it" if other.interval[1] < 0 else "which may be chance"
        return [
            self.verdict,
            f"The alternative '{self.winner}' did better than the result: {change} "
            f"(95% interval {span}), {finding}.",
        ]

    def to_frame(self) -> pd.DataFrame:
        """A column for `before`, `after` and each alternative, and a row for each measure.

        Unless the rows are a test, a loss is named for them, as in "training error".
        """
        prefix = "" if self.is_test else f"{self.rows} "
        return pd.DataFrame(
            {
                name: {size: getattr(measures, size) for size, *_ in _SIZES}
                | {prefix + loss: value for loss, value in self._losses(measures).items()}
                for name, measures in self._columns.items()
            },
            dtype=float,
        )

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain data, with `change` and `verdict`."""
        derived = {"is_test": self.is_test, "change": self.change, "verdict": self.verdict}
        return asdict(self) | derived | {"winner": self.winner}

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows, as text. The ratio of before to after follows them."""
        rows = []
        for name, label, scale, layout, less, more in _SIZES:
            sizes = [getattr(measures, name) for measures in self._columns.values()]
            old, new = sizes[:2]
            if old and new:
                ratio = f"{old / new:.1f}x {less}" if new <= old else f"{new / old:.1f}x {more}"
                ratio = "level" if ratio.startswith("1.0x") else ratio
                cells = ["" if size is None else f"{size * scale:{layout}}" for size in sizes]
                rows.append([label, *cells[:2], ratio, *cells[2:]])
        losses = [self._losses(measures) for measures in self._columns.values()]
        for name in (name for name in losses[0] if name in losses[1]):
            cells = [_text.loss_text(name, own[name]) if name in own else "" for own in losses]
            rows.append([f"{self.rows} {_text.loss_label(name)}", *cells[:2], "", *cells[2:]])
        return ["", "before", "after", "", *self.alternatives], rows

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one offline page. `Result.to_html` adds the plots."""
        _html.save(_html.page("Before and after", self._repr_html_()), path)

    def __repr__(self) -> str:
        return "\n".join([_text.columns(*self.table()), "", *map(_text.paragraph, self.findings)])

    def _repr_html_(self) -> _html.Html:
        kind = "" if self.is_test else "warning"
        findings = (_html.element("p", finding, kind=kind) for finding in self.findings)
        return _html.join([*findings, _html.table(*self.table())])

    @property
    def _columns(self) -> dict[str, Measures]:
        others = {name: other.measures for name, other in self.alternatives.items()}
        return {"before": self.before, "after": self.after, **others}

    def _losses(self, measures: Measures) -> dict[str, float]:
        losses = {self.metric: measures.loss, **measures.other_losses}
        return {} if self.rows == "unlabelled" else losses

    def _difference(self, change: float, interval: tuple[float, float]) -> tuple[str, str]:
        low, high = interval
        if self.metric == "error":
            return f"{100 * change:+.2f} points", f"{100 * low:+.2f} to {100 * high:+.2f}"
        return f"{change:+.4g}", f"{low:+.4g} to {high:+.4g}"


def compare(
    before: Any,
    after: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    alternatives: Mapping[str, Any] | None = None,
    seen: SeenRows | None = None,
) -> Report:
    """Measure two fitted ensembles on rows that neither was fitted or chosen on.

    Parameters
    ----------
    before, after : fitted ensemble
    X, y
        Without `y`, only size and speed are measured.
    sample_weight : array of shape (rows,), optional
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
    X = as_table(X)
    original = Subject(before)
    adapter = original.adapter or adapt(original.wrapped.ensemble)  # which refuses it
    classes = adapter.classes
    target = None if y is None else Target.of(y, classes, count_rows(X), sample_weight)
    rows = _kind_of_rows(original.wrapped, adapter, X, target, seen)
    if rows in _NOT_A_TEST:
        caller = 2 if seen is None else 3  # past `Result.report`
        warnings.warn(f"{_NOT_A_TEST[rows]}. Pass other rows.", NotATestWarning, stacklevel=caller)

    def interval(differences: Array) -> tuple[float, float]:
        if target is None or rows != "test":
            return np.nan, np.nan
        return paired_interval(differences, target)

    old, old_losses = measure(original, X, target)
    new, new_losses = measure(Subject(after), X, target)
    others = {}
    for name, model in (alternatives or {}).items():
        measures, losses = measure(Subject(model), X, target)
        others[name] = Alternative(measures, interval(losses - new_losses))
    metric = "mse" if classes is None else "error"
    return Report(old, new, metric, interval(new_losses - old_losses), count_rows(X), rows, others)


def paired_interval(differences: Array, target: Target) -> tuple[float, float]:
    """A t interval for the weighted mean of each row's change in loss."""
    if len(target) < 2:
        return -np.inf, np.inf
    mean, shares = target.mean(differences), target.weights / target.weights.sum()
    variance = np.sum((shares * (differences - mean)) ** 2) * len(target) / (len(target) - 1)
    if target.classes is not None:
        # One more disagreeing row, so that seeing none is not taken for certainty.
        variance += (shares @ shares) ** 2
    margin = float(stats.t.ppf((1 + _CONFIDENCE) / 2, len(target) - 1) * np.sqrt(variance))
    return mean - margin, mean + margin


def _kind_of_rows(
    wrapped: Unwrapped, adapter: Adapter, X: Any, target: Target | None, seen: SeenRows | None
) -> RowKind:
    if target is None:
        return "unlabelled"
    inner_X = wrapped.transform(X)
    if wrapped.find_overlap(adapter, inner_X, adapter.read(inner_X), target) is not None:
        return "training"
    return "selection" if seen is not None and seen.recognises(X) else "test"
