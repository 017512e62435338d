"""Set reports and plots on a page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.optional import require
from skprune.data.front import Front, Point
from skprune.data.pool import Pool
from skprune.plots.front import FrontDisplay
from skprune.plots.members import MembersDisplay
from skprune.reporting import text as _text
from skprune.reporting.html import Html, element, figure, page, table
from skprune.reporting.report import Report

if TYPE_CHECKING:
    from skprune.result import Result

_SIZES_LISTED = 20


def result_page(
    result: Result, report: Report, X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> Html:
    """The page for a smaller model, with `report` as measured on `X` and `y`."""
    band = " The band is a 90% interval for the gap to the original." if result.held_out else ""
    parts = [
        element("p", result.headline),
        element("h2", "Before and after"),
        report._repr_html_(),
        element(
            "p",
            f"Bytes are the size when pickled. Times are for {report.n_rows:,} rows in Python, on "
            "the machine that wrote this page. Lower is better in every line.",
            kind="note",
        ),
        element("h2", "The trade-off"),
        figure(result.plot(_new_axes()).figure_, result.footnote + band),
        table(*result.table(_SIZES_LISTED)),
        element("h2", "The members kept"),
    ]
    if y is None:
        parts.append(element("p", "Counting from 0: ", ", ".join(map(str, result.members)), "."))
    else:
        shown = MembersDisplay.from_result(
            result, X, y, sample_weight=sample_weight, ax=_new_axes()
        )
        parts.append(figure(shown.figure_, _members_caption(report.rows)))
    return page("A smaller model", *parts)


def selection_page(
    front: Front,
    point: Point,
    names: Sequence[str],
    pool: Pool,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    scores: Html,
) -> Html:
    """The page for one point of a front that was found on `pool`. `scores` opens it."""
    curve = FrontDisplay.from_front(front, max_cost=point.cost, ax=_new_axes())
    shown = MembersDisplay.from_predictions(
        pool, y, point, sample_weight=sample_weight, names=names, ax=_new_axes(4.5)
    )
    rows = [
        (names[member], f"{point.weights[member]:g}", "" if np.isnan(gain) else f"{gain:.3g}")
        for member, gain in zip(shown.members, shown.gains, strict=True)
    ]
    return page(
        f"{len(point.members):,} of {len(names):,} models",
        scores,
        element("h2", "The trade-off"),
        figure(curve.figure_, "The search loss flatters: it is not an estimate of accuracy."),
        element("h2", "The members kept"),
        figure(shown.figure_, _members_caption("selection")),
        table(["column", "weight", f"rise in {_text.loss_label(shown.metric)} without it"], rows),
    )


def _members_caption(rows: str) -> str:
    return f"How much worse the result does on the {rows} rows when one member alone is left out."


def _new_axes(height: float = 3.8) -> Any:
    """Axes that pyplot does not know of, so that no window opens and a notebook shows nothing."""
    return require("matplotlib.figure", "plot").Figure((9, height), layout="constrained").subplots()
