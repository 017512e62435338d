"""A model beside its smaller version: the record, and how it reads."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import pandas as pd

from skprune.reporting import html as _html
from skprune.reporting import text as _text
from skprune.reporting.layout import class_sections, headline_sections, printed
from skprune.reporting.measures import Measures

RowKind = Literal["test", "training", "selection", "unlabelled"]

NOT_A_TEST = {
    "training": "NOT A TEST: the model was trained on some or all of these rows",
    "selection": "NOT A TEST: the smaller model was chosen on some or all of these rows",
}
_COUNT, _TIME = "{:,}".format, _text.time_text
_SIZES = (
    ("members", "members", _COUNT, "fewer", "more"),
    ("nodes", "nodes", _COUNT, "fewer", "more"),
    ("bytes", "bytes pickled", _COUNT, "smaller", "larger"),
    ("flash_bytes", "bytes of flash", _COUNT, "smaller", "larger"),
    ("features", "features used", _COUNT, "fewer", "more"),
    ("row_seconds", "one row", _TIME, "faster", "slower"),
    ("compiled_row_seconds", "one row, compiled", _TIME, "faster", "slower"),
    ("seconds", "all rows", _TIME, "faster", "slower"),
    ("compiled_seconds", "all rows, compiled", _TIME, "faster", "slower"),
)
_MOST_NAMED = 3
#: Losses in the target's units, whose changes say little by themselves.
_IN_UNITS = "mse", "mae", "pinball"


class NotATestWarning(UserWarning):
    """A report was asked for on rows that a model was trained or chosen on."""


@dataclass(frozen=True)
class Alternative:
    """A simpler way to a small model. `interval` is for its loss minus the result's."""

    measures: Measures
    interval: tuple[float, float]


@dataclass(frozen=True)
class Agreement:
    """How closely the smaller model follows the original. It needs no labels.

    Attributes
    ----------
    changed : float or None
        The share of the rows whose predicted class changed.
    gap : float or None
        The mean absolute change in the predicted value or, for classes, the mean share of the
        probability that moved.
    relative_gap : float or None
        For values, `gap` over the original's mean absolute deviation.
    rank_correlation : float or None
        Spearman's, of values or of outlier scores.
    """

    changed: float | None
    gap: float | None
    relative_gap: float | None
    rank_correlation: float | None

    def __str__(self) -> str:
        ranks = self.rank_correlation
        ending = "." if ranks is None else f", with a rank correlation of {ranks:.4f}."
        if self.changed is None:
            share = self.relative_gap
            spread = "" if share is None else f" ({share:.1%} of their spread)"
            return f"Predictions moved by {_text.number(self.gap or 0)} on average{spread}{ending}"
        moved = "" if self.gap is None else f", and probabilities by {self.gap:.3f} on average"
        return f"Decisions changed on {self.changed:.2%} of the rows{moved}{ending}"


@dataclass(frozen=True)
class Check:
    """Something that the original is used for besides its loss, before and after.

    Attributes
    ----------
    kind : {"ranking", "recall", "threshold", "sign", "monotone"}
    name : str
    before, after : float or None
    kept : bool or None
        None where it looks lost, but the rows are too few to tell.
    """

    kind: str
    name: str
    before: float | None
    after: float | None
    kept: bool | None

    @property
    def figures(self) -> list[str]:
        layout = ".4f" if self.kind == "ranking" else ".1%"
        return ["" if own is None else f"{own:{layout}}" for own in (self.before, self.after)]

    def __str__(self) -> str:
        return (
            self.name
            if self.before is None
            else "{}, from {} to {}".format(self.name, *self.figures)
        )


@dataclass(frozen=True, repr=False)
class Report:
    """Before and after, on the same rows.

    Attributes
    ----------
    before, after : Measures
    metric : str
        The objective that was named or else the model's own: "error", "mse", "mae" or "pinball".
    interval : (float, float)
        A paired 95% interval for `change`. NaN unless the rows are a test.
    n_rows : int
    rows : {"test", "training", "selection", "unlabelled"}
        "training" and "selection" mean that the rows were recognised as ones that the original
        was trained on, or that the smaller model was chosen on. The losses then flatter.
    alternatives : mapping of str to Alternative
    agreement : Agreement
    checks : sequence of Check
    classes : list or None
    chosen_on_rows : bool
        Whether the smaller model was chosen on some of the rows, labelled or not.
    """

    before: Measures
    after: Measures
    metric: str
    interval: tuple[float, float]
    n_rows: int
    rows: RowKind = "test"
    alternatives: Mapping[str, Alternative] = field(default_factory=dict)
    agreement: Agreement | None = None
    checks: Sequence[Check] = ()
    classes: list[Any] | None = None
    chosen_on_rows: bool = False

    @property
    def is_test(self) -> bool:
        return self.rows == "test"

    @property
    def change(self) -> float:
        """The loss after, minus the loss before."""
        return self.after.loss - self.before.loss

    @property
    def lost(self) -> list[Check]:
        """The checks that clearly fail."""
        return [check for check in self.checks if check.kept is False]

    @property
    def verdict(self) -> str:
        lost = f" Not a drop-in replacement: it changes {_named(self.lost)}." if self.lost else ""
        if self.rows == "unlabelled":
            agrees = "" if self.agreement is None else f"{self.agreement} "
            seen = "It was chosen on these rows, so expect more on new ones. " * self.chosen_on_rows
            return (
                f"{agrees}{seen}Accuracy was not measured: it needs labelled test rows, which "
                f"neither model has seen.{lost}"
            )
        if not self.is_test:
            return f"{NOT_A_TEST[self.rows]}, so these losses say nothing about new rows.{lost}"
        low, high = self.interval
        finding = "worse" if low > 0 else "better" if high < 0 else "no clear difference"
        doubts = [check for check in self.checks if check.kept is None]
        if finding == "better" and (lost or doubts):
            finding = "higher" if self.metric in _text.SCORES else "lower"
            finding += "" if lost else f", but it may change {_named(doubts)}"
        change, span = self._difference(self.change, self.interval)
        measure = _text.SCORES.get(self.metric) or _text.loss_label(self.metric)
        return (
            f"Test {measure} changed by {change} (95% interval {span}, "
            f"{self.n_rows:,} rows): {finding}.{lost}"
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

    @property
    def speed(self) -> str:
        """The compiled smaller model against the original as it is. Empty if either is unknown."""
        old, new = self.before, self.after
        one = _ratio(old.row_seconds, new.compiled_row_seconds, "faster", "slower")
        batch = _ratio(old.seconds, new.compiled_seconds, "faster", "slower")
        if not (one and batch):
            return ""
        return (
            f"Against the original in its own library, skprune.compile of the smaller model is "
            f"{one} on one row, and {batch} on all {self.n_rows:,}."
        )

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
        """The attributes as plain data, less the curves, and with `change` and `verdict`."""
        plain = asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if k != "curves"})
        derived = {"is_test": self.is_test, "change": self.change, "verdict": self.verdict}
        return plain | derived | {"winner": self.winner}

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows, as text. The ratio of before to after follows them."""
        rows = []
        losses = [self._losses(measures) for measures in self._columns.values()]
        for name in (name for name in losses[0] if name in losses[1]):
            cells = [_text.loss_text(name, own[name]) if name in own else "" for own in losses]
            rows.append([f"{self.rows} {_text.loss_label(name)}", *cells[:2], "", *cells[2:]])
        for name, label, layout, less, more in _SIZES:
            sizes = [getattr(measures, name) for measures in self._columns.values()]
            old, new = sizes[:2]
            if old or new:
                cells = ["" if size is None else layout(size) for size in sizes]
                rows.append([label, *cells[:2], _ratio(old, new, less, more), *cells[2:]])
        return ["", "before", "after", "", *self.alternatives], rows

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one offline page. `Result.to_html` adds the trade-off."""
        page = _html.page("Before and after", *headline_sections(self), *class_sections(self))
        _html.save(page, path)

    def __repr__(self) -> str:
        return printed(self)

    def _repr_html_(self) -> _html.Html:
        return _html.join(headline_sections(self))

    @property
    def _columns(self) -> dict[str, Measures]:
        others = {name: other.measures for name, other in self.alternatives.items()}
        return {"before": self.before, "after": self.after, **others}

    def _losses(self, measures: Measures) -> dict[str, float]:
        losses = {self.metric: measures.loss, **measures.other_losses}
        return {} if self.rows == "unlabelled" else losses

    def _difference(self, change: float, interval: tuple[float, float]) -> tuple[str, str]:
        """In the measure as users know it, which for a score is the loss's opposite."""
        low, high = interval
        if self.metric in _text.SCORES:
            change, low, high = 0 - change, 0 - high, 0 - low
        if _text.is_share(self.metric):
            return f"{100 * change:+.2f} points", f"{100 * low:+.2f} to {100 * high:+.2f}"
        change_text, *ends = (_text.number(own, "+") for own in (change, low, high))
        if self.metric in _IN_UNITS and self.before.loss > 0:
            change_text += f", or {change / self.before.loss:+.1%}"
        return change_text, " to ".join(ends)


def _named(checks: Sequence[Check]) -> str:
    more = len(checks) - _MOST_NAMED
    return "; ".join(map(str, checks[:_MOST_NAMED])) + (f"; and {more} more" if more > 0 else "")


def _ratio(old: float | None, new: float | None, less: str, more: str) -> str:
    if not (old and new):
        return ""
    ratio = max(old / new, new / old)
    if ratio < 1.05:
        return "level"
    return f"{ratio:,.{1 if ratio < 100 else 0}f}x {less if new < old else more}"
