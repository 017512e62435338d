"""Compare a model with its smaller version, on test rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from skprune._labels import encode
from skprune._rows import as_table, count_rows
from skprune._typing import Array
from skprune.models import adapt, unwrap
from skprune.models.base import pickled_size
from skprune.target import Target

_TIMING_SECONDS, _MOST_TIMINGS = 0.1, 5
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Measures:
    """One model's size, speed and loss. `seconds` is the time to predict all the test rows."""

    members: int
    nodes: int | None
    bytes: int
    seconds: float
    loss: float


@dataclass(frozen=True, repr=False)
class Report:
    """Before and after, on the same rows.

    Attributes
    ----------
    before, after : Measures
    metric : {"error", "mse"}
    interval : (float, float)
        A paired 95% interval for `change`.
    n_rows : int
    """

    before: Measures
    after: Measures
    metric: str
    interval: tuple[float, float]
    n_rows: int

    @property
    def change(self) -> float:
        """The loss after, minus the loss before."""
        return self.after.loss - self.before.loss

    @property
    def verdict(self) -> str:
        low, high = self.interval
        if self.metric == "error":
            change = f"{100 * self.change:+.2f} points"
            span = f"{100 * low:+.2f} to {100 * high:+.2f}"
        else:
            change, span = f"{self.change:+.4g}", f"{low:+.4g} to {high:+.4g}"
        finding = "worse" if low > 0 else "better" if high < 0 else "no clear difference"
        return (
            f"Test {self.metric} changed by {change} (95% interval {span}, "
            f"{self.n_rows:,} rows): {finding}."
        )

    def to_frame(self) -> pd.DataFrame:
        """Columns `before` and `after`, with a row for each measure."""
        frame = pd.DataFrame({"before": vars(self.before), "after": vars(self.after)}, dtype=float)
        return frame.rename(index={"loss": self.metric})

    def table(self) -> list[tuple[str, str, str, str]]:
        """The measures as text: name, before, after and ratio."""
        rows = []
        for name, label, scale, layout, less, more in (
            ("members", "members", 1, ",.0f", "fewer", "more"),
            ("nodes", "nodes", 1, ",.0f", "fewer", "more"),
            ("bytes", "bytes", 1, ",.0f", "smaller", "larger"),
            ("seconds", "predict time (ms)", 1000, ",.2f", "faster", "slower"),
        ):
            old, new = getattr(self.before, name), getattr(self.after, name)
            if old is not None and new is not None:
                ratio = f"{old / new:.1f}x {less}" if new <= old else f"{new / old:.1f}x {more}"
                rows.append((label, f"{old * scale:{layout}}", f"{new * scale:{layout}}", ratio))
        layout = ".2%" if self.metric == "error" else ".4g"
        losses = f"{self.before.loss:{layout}}", f"{self.after.loss:{layout}}"
        return [*rows, (f"test {self.metric}", *losses, "")]

    def __repr__(self) -> str:
        rows = [("", "before", "after", ""), *self.table()]
        lines = [
            f"{name:<18}{old:>13}{new:>13}   {ratio}".rstrip() for name, old, new, ratio in rows
        ]
        return "\n".join([*lines, "", self.verdict])


def compare(
    before: Any, after: Any, X: Any, y: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> Report:
    """Measure two fitted ensembles on rows that neither was fitted or chosen on."""
    X = as_table(X)
    classes = adapt(unwrap(before).ensemble).classes
    target = Target.of(y, classes, count_rows(X), sample_weight)
    (old, old_losses), (new, new_losses) = (_measure(m, X, target) for m in (before, after))
    interval = paired_interval(new_losses - old_losses, target)
    return Report(old, new, "mse" if classes is None else "error", interval, len(target))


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


def time_call(call: Callable[[], Any]) -> tuple[float, Any]:
    """The fastest of a few calls, in seconds, and what the call returns."""
    seconds: list[float] = []
    while len(seconds) < _MOST_TIMINGS and sum(seconds) < _TIMING_SECONDS:
        start = perf_counter()
        outcome = call()
        seconds.append(perf_counter() - start)
    return min(seconds), outcome


def _measure(model: Any, X: Any, target: Target) -> tuple[Measures, Array]:
    ensemble = unwrap(model).ensemble
    adapter = adapt(ensemble)
    predict = adapter.predict if ensemble is model else model.predict
    seconds, predicted = time_call(lambda: np.ravel(predict(X)))
    if target.classes is None:
        losses = (predicted - target.values) ** 2
    else:
        losses = (encode("The prediction", predicted, target.classes) != target.values) * 1.0
    sizes = adapter.n_members, adapter.n_nodes(), pickled_size(model)
    return Measures(*sizes, seconds, target.mean(losses)), losses
