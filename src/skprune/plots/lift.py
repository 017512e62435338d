"""The lift curve."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.typing import Array
from skprune.metrics import lift_curve, lift_score, positive_response
from skprune.reporting.axes import GREY, axes, literal, tidy

# The top few rows' lift is noise, and would set the scale of the whole plot.
_DRAWN_SHARES = np.linspace(0.01, 1, 397)


class LiftCurveDisplay:
    """Lift against the share of rows taken from the top of a ranking.

    Build one with `from_estimator` or `from_predictions`.

    Attributes
    ----------
    shares, lifts : arrays
        As `skprune.metrics.lift_curve` gives them.
    share, lift : float
        The point that is marked.
    name : str or None
    ax_, figure_, line_
        Set by `plot`.
    """

    def __init__(
        self, shares: Array, lifts: Array, *, share: float, lift: float, name: str | None = None
    ) -> None:
        self.shares, self.lifts = shares, lifts
        self.share, self.lift, self.name = share, lift, name

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        share: float = 0.05,
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        name: str | None = None,
        ax: Any = None,
    ) -> LiftCurveDisplay:
        """Plot scores, marking `share`. The parameters are those of `lift_score`."""
        given = {"pos_label": pos_label, "sample_weight": sample_weight}
        lift = lift_score(y_true, y_score, share=share, **given)
        return cls(*lift_curve(y_true, y_score, **given), share=share, lift=lift, name=name).plot(
            ax
        )

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        share: float = 0.05,
        pos_label: Any = None,
        sample_weight: ArrayLike | None = None,
        name: str | None = None,
        ax: Any = None,
    ) -> LiftCurveDisplay:
        """Plot a fitted two-class model's ranking of rows that it was not trained on."""
        scores, label = positive_response(estimator, X, y, pos_label)
        return cls.from_predictions(
            y,
            scores,
            share=share,
            pos_label=label,
            sample_weight=sample_weight,
            name=type(estimator).__name__ if name is None else name,
            ax=ax,
        )

    def plot(self, ax: Any = None) -> LiftCurveDisplay:
        """Draw the curve, on `ax` if given, where it joins any that are there."""
        ax = axes(ax)
        drawn = np.union1d(_DRAWN_SHARES, [self.share])
        # Tied rows count pro rata, so it is the positives found that are linear between points.
        found = np.interp(drawn, np.append(0, self.shares), np.append(0, self.shares * self.lifts))
        label = f"lift {self.lift:.2f} at {100 * self.share:g}%"
        label = label if self.name is None else f"{literal(self.name)}: {label}"
        (self.line_,) = ax.plot(100 * drawn, found / drawn, label=label)
        ax.plot(100 * self.share, self.lift, "o", color=self.line_.get_color())
        ax.axhline(1, color=GREY, linestyle="--", linewidth=1)
        ax.set(xlabel="Top share of the rows (%)", ylabel="Lift (1 is chance)", xlim=(0, 100))
        ax.legend(frameon=False)
        tidy(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self
