"""Plot loss against cost."""

from __future__ import annotations

from typing import Any

import numpy as np

from skprune._base.optional import require
from skprune._base.typing import Array
from skprune.data.front import Front
from skprune.reporting import text as _text
from skprune.reporting.axes import BLUE, GREY, INK, ORANGE, axes, literal, tidy
from skprune.reporting.trade_off import TradeOff
from skprune.sizing.held_out import HeldOut

_COST_LABELS = {"latency": "seconds a row", "flash": "bytes of flash", "bytes": "bytes pickled"}
# Costs that span more than these ratios go on a logarithmic axis, and then get fewer ticks.
_LINEAR_SPAN, _FINE_SPAN = 12, 250
#: The axis of loss ends at this many times the chosen model's, or the original's.
_LOSS_SPAN = 4


class FrontDisplay(TradeOff):
    """The trade-off between loss and cost. Make one with `from_result` or `from_front`.

    Attributes
    ----------
    costs, losses, cost_name, objective, chosen, held_out, original_cost, limit
        What is drawn. `losses` are the search's own, which `compress` leaves out.
    figure_, ax_
        Set by `plot`. `ax_` shows the held-out loss, if there is one.
    search_ax_
        Shows the search loss. It is `ax_`, unless the two losses are of different kinds.
    """

    @classmethod
    def from_result(cls, result: Any, *, ax: Any = None) -> FrontDisplay:
        """Plot the sizes that `prune` or `compress` tried."""
        return cls(**vars(result.trade_off())).plot(ax)

    @classmethod
    def from_front(
        cls, front: Front, *, max_cost: float | None = None, ax: Any = None
    ) -> FrontDisplay:
        """Plot a front from `select`, and mark ``front.pick(max_cost)``."""
        chosen = front.points.index(front.pick(max_cost))
        whole = len(front[0].weights) if front.cost == "members" else None
        names = front.cost, front.objective
        return cls(front.costs, front.losses, *names, chosen, None, whole, max_cost).plot(ax)

    def plot(self, ax: Any = None) -> FrontDisplay:
        """Draw on `ax`, or on a new figure. Losses of different kinds get half of it each."""
        held = self.held_out
        apart = held is not None and self.losses is not None and held.metric != self.objective
        self.ax_ = self.search_ax_ = axes(ax, (9, 3.8) if apart else (6.4, 4))
        self.figure_ = self.ax_.figure
        if apart:
            halves = self.ax_.get_subplotspec().subgridspec(1, 2)
            self.ax_.set_subplotspec(halves[0])
            self.search_ax_ = self.figure_.add_subplot(halves[1], sharex=self.ax_)
        if held is not None:
            self._draw_held_out(held)
        if self.losses is not None:
            self._draw_curve(self.search_ax_, self.losses, "search (flatters)", GREY)
            self._finish(self.search_ax_, self.objective, "" if held and not apart else "search ")
        if held is not None and (apart or self.losses is None):
            self._finish(self.ax_, held.metric, "held-out ")
        return self

    def _draw_held_out(self, held: HeldOut) -> None:
        self._draw_curve(self.ax_, held.losses, "held out", BLUE)
        order = np.argsort(self.costs)
        losses, margin = held.losses[order], held.margin[order]
        low = np.maximum(losses - margin, 0 if losses.min() >= 0 else -np.inf)
        self.ax_.fill_between(self.costs[order], low, losses + margin, color=BLUE, alpha=0.15, lw=0)
        # The smallest sizes can be so poor that they would flatten all the others.
        near = 0 if self.chosen is None else max(held.losses[self.chosen], held.original)
        if 0 < _LOSS_SPAN * near < losses.max() and low.min() >= 0:
            self.ax_.set_ylim(0, _LOSS_SPAN * near)
        label = "original" if self.original_cost is None else None
        self.ax_.axhline(held.original, color=INK, lw=0.8, ls="--", label=label)
        if self.original_cost is not None:
            self.ax_.plot(self.original_cost, held.original, "s", color=INK, label="original")

    def _draw_curve(self, ax: Any, losses: Array, label: str, colour: str) -> None:
        order = np.argsort(self.costs)
        ax.plot(self.costs[order], losses[order], ".-", color=colour, lw=1.2, label=label)
        if self.chosen is not None:
            point = self.costs[self.chosen], losses[self.chosen]
            ax.plot(*point, "o", ms=10, mew=2, mfc="none", color=ORANGE, zorder=3, label="chosen")

    def _finish(self, ax: Any, loss: str, prefix: str) -> None:
        ticker = require("matplotlib.ticker", "plot")
        if self.held_out is None and self.original_cost is not None:
            ax.axvline(self.original_cost, color=INK, lw=0.8, ls="--", label="original's size")
        if self.limit is not None and self.limit <= self.costs.max():
            ax.axvline(self.limit, color=ORANGE, lw=0.8, ls=":", label="limit")
        least, most = self.costs.min(), max(self.costs.max(), self.original_cost or 0)
        if most > _LINEAR_SPAN * least > 0:
            ax.set_xscale("log")
            steps = (1, 2, 5) if most < _FINE_SPAN * least else (1,)
            ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
            ax.xaxis.set_minor_formatter(ticker.NullFormatter())
        else:
            whole = not (self.costs % 1).any()
            ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=whole))
        ax.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        if _text.is_share(loss):
            ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        ax.set_xlabel(_COST_LABELS.get(self.cost_name, literal(self.cost_name)))
        ax.set_ylabel(prefix + literal(_text.loss_label(loss)))
        handles, labels = ax.get_legend_handles_labels()
        once = dict(zip(labels, handles, strict=True))
        ax.legend(once.values(), once.keys(), frameon=False)
        tidy(ax)
