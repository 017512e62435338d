"""Who borrows members from whom."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from skprune.reporting.axes import INK, axes, literal

_MOST_NUMBERED, _MOST_NAMED = 30, 60


class SharingDisplay:
    """A heat map of how many members each target (row) takes from each target (column).

    Attributes
    ----------
    table : DataFrame
        As an estimator's `sharing_table` gives it.
    ax_, figure_, im_
        Set by `plot`.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> SharingDisplay:
        """Plot a fitted `SharedPoolClassifier` or `HierarchicalClassifier`."""
        if not hasattr(estimator, "sharing_table"):
            raise TypeError(
                f"{type(estimator).__name__} shares no members. Pass a SharedPoolClassifier or a "
                "HierarchicalClassifier: from a pipeline, its last step."
            )
        return cls(estimator.sharing_table()).plot(ax)

    def plot(self, ax: Any = None) -> SharingDisplay:
        counts = self.table.to_numpy()
        side = 4 + 0.25 * min(len(counts), 40)
        ax = axes(ax, (side + 1, side))
        self.im_ = ax.imshow(counts, cmap="Blues", vmin=0)
        ax.figure.colorbar(self.im_, ax=ax, label="Members", shrink=0.7, format="%g")
        step = -(-len(counts) // _MOST_NAMED)
        ticks = np.arange(0, len(counts), step)
        ax.set_xticks(ticks, map(literal, self.table.columns[::step]), rotation=90, fontsize=8)
        ax.set_yticks(ticks, map(literal, self.table.index[::step]), fontsize=8)
        ax.set(xlabel="Grown for", ylabel="Used by")
        if len(counts) <= _MOST_NUMBERED:
            for row, column in np.argwhere(counts):
                count = counts[row, column]
                colour = "white" if count > 0.6 * counts.max() else INK
                ax.text(column, row, count, ha="center", va="center", color=colour, fontsize=7)
        self.ax_, self.figure_ = ax, ax.figure
        return self
