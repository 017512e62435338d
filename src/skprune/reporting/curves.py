"""The ROC and calibration curves of a model of two classes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.reporting.axes import BLUE, GREY, tidy

_ROC_POINTS, _BINS = 200, 10


@dataclass(frozen=True)
class Curves:
    """A few points of each curve, as (x, y) pairs, so that no row shows.

    Attributes
    ----------
    roc
        The shares of the first class and of the second that pass a threshold.
    calibration
        The mean probability, and the second class's true share, in bins of about equal weight.
    """

    roc: list[list[float]]
    calibration: list[list[float]]

    @classmethod
    def of(cls, y: Array, probability: Array, weights: Array) -> Curves:
        counted = weights > 0
        levels, level = np.unique(probability[counted], return_inverse=True)
        total = np.bincount(level, weights[counted])
        positive = np.bincount(level, (weights * y)[counted])
        passed = np.vstack([[0, 0], np.column_stack([total - positive, positive])[::-1].cumsum(0)])
        roc = passed / passed[-1]
        along = np.searchsorted(roc.sum(axis=1), np.linspace(0, 2, _ROC_POINTS))
        # Rows of one probability stay in one bin.
        place = (total.cumsum() - total / 2) / total.sum()
        _, bins = np.unique((place * _BINS).astype(int), return_inverse=True)
        sums = np.column_stack([np.bincount(bins, own) for own in (levels * total, positive)])
        calibration = sums / np.bincount(bins, total)[:, None]
        return cls(roc[np.unique(along)].tolist(), calibration.tolist())


def draw_roc(ax: Any, curves: Mapping[str, Curves]) -> None:
    _draw(ax, {name: own.roc for name, own in curves.items()}, "-")
    ax.set(xlabel="false positive rate", ylabel="true positive rate")


def draw_calibration(ax: Any, curves: Mapping[str, Curves]) -> None:
    _draw(ax, {name: own.calibration for name, own in curves.items()}, ".-")
    ax.set(xlabel="predicted probability", ylabel="observed share")


def _draw(ax: Any, lines: Mapping[str, list[list[float]]], style: str) -> None:
    top = max(np.max(points) for points in lines.values())
    ax.plot([0, top], [0, top], ":", color=GREY, lw=1)
    # The first is the broader, so that it shows where the two coincide.
    for (name, points), colour, width in zip(lines.items(), (GREY, BLUE), (3.5, 1.3), strict=True):
        ax.plot(*np.transpose(points), style, color=colour, lw=width, label=name)
    ax.legend(frameon=False, loc="lower right")
    tidy(ax)
