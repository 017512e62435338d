"""The charts of a study's report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skprune._base.optional import require

_BAR_COLOURS = ("#2a6fb0", "#d9a05b")
_MARKERS = "osD^v<>PX"


def rank_chart(panels: Mapping[str, pd.DataFrame]) -> Any:
    """Bars for each method (a row), from each source (a column)."""
    most = max(map(len, panels.values()))
    figure, axes = _panels(panels, height=1.2 + 0.33 * most)
    for axis, ranks in zip(axes, panels.values(), strict=True):
        ranks = ranks.sort_values(ranks.columns[0], kind="stable")
        places, thickness = np.arange(len(ranks)), 0.8 / ranks.shape[1]
        for index, (source, own) in enumerate(ranks.items()):
            shifted = places - 0.4 + thickness * (index + 0.5)
            bars = axis.barh(shifted, own, thickness, color=_BAR_COLOURS[index], label=source)
            axis.bar_label(bars, fmt="%g", padding=2, fontsize=8)
        axis.set_yticks(places, ranks.index, parse_math=False)
        axis.invert_yaxis()
        axis.set_xlabel("Summed rank")
        if ranks.shape[1] > 1:
            axis.legend(frameon=False, loc="upper right")
    return figure


def sweep_chart(panels: Mapping[str, pd.DataFrame]) -> Any:
    """A line for each method (a column), over pool sizes (the rows)."""
    figure, axes = _panels(panels, height=4)
    methods = list(dict.fromkeys(method for ranks in panels.values() for method in ranks))
    lines = {}
    for axis, ranks in zip(axes, panels.values(), strict=True):
        for method, own in ranks.items():
            index = methods.index(method)
            style = {"color": f"C{index}", "marker": _MARKERS[index % len(_MARKERS)]}
            (lines[method],) = axis.plot(own, **style)
        axis.set(xticks=ranks.index, xlabel="Members in the pool", ylabel="Summed rank")
    legend = figure.legend(lines.values(), lines, loc="outside right center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _panels(panels: Mapping[str, Any], height: float) -> tuple[Any, Any]:
    make = require("matplotlib.figure", "plot").Figure
    figure = make(figsize=(5.5 * len(panels), height), layout="constrained")
    axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axis, title in zip(axes, panels, strict=True):
        axis.set_title(title)
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes
