"""Set reports and plots on a page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from skprune.data.front import Front, Point
from skprune.data.pool import Pool
from skprune.plots.front import FrontDisplay
from skprune.plots.members import MembersDisplay
from skprune.reporting import text as _text
from skprune.reporting.axes import page_axes
from skprune.reporting.html import Html, element, figure, page, table
from skprune.reporting.layout import Table, class_sections, headline_sections
from skprune.reporting.report import Report
from skprune.reporting.trade_off import TradeOff

_FLATTERS = "The search loss flatters: it is not an estimate of accuracy."


def result_page(
    headline: str,
    report: Report,
    trade_off: TradeOff,
    sizes: Table,
    footnote: str,
    members: MembersDisplay | None,
) -> Html:
    """The page for a smaller model."""
    curves = []
    if trade_off.held_out is not None:
        band = "On rows set aside to choose the size. The band is a 90% interval for the gap."
        curves.append(_front_figure(replace(trade_off, losses=None), band))
    if trade_off.losses is not None:
        curves.append(_front_figure(replace(trade_off, held_out=None), _FLATTERS))
    listed = element("summary", "The sizes as a table"), table(*sizes), element("p", footnote)
    parts = [
        element("p", headline, kind="note"),
        *headline_sections(report),
        *class_sections(report),
        element("h2", "Other sizes"),
        element("div", *curves, kind="pair"),
        element("details", *listed),
    ]
    if members is not None:
        caption = _members_caption(report.rows)
        parts += [element("h2", "The members kept"), figure(members.figure_, caption)]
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
    curve = FrontDisplay.from_front(front, max_cost=point.cost, ax=page_axes())
    shown = MembersDisplay.from_predictions(
        pool, y, point, sample_weight=sample_weight, names=names, ax=page_axes(7, 4.5)
    )
    rows = [
        (names[member], f"{point.weights[member]:g}", "" if np.isnan(gain) else f"{gain:.3g}")
        for member, gain in zip(shown.members, shown.gains, strict=True)
    ]
    return page(
        f"{len(point.members):,} of {len(names):,} models",
        scores,
        element("h2", "The trade-off"),
        figure(curve.figure_, _FLATTERS),
        element("h2", "The members kept"),
        figure(shown.figure_, _members_caption("selection")),
        table(["column", "weight", f"rise in {_text.loss_label(shown.metric)} without it"], rows),
    )


def _members_caption(rows: str) -> str:
    return f"How much worse the result does on the {rows} rows when one member alone is left out."


def _front_figure(trade_off: TradeOff, caption: str) -> Html:
    return figure(FrontDisplay(**vars(trade_off)).plot(page_axes()).figure_, caption)
