"""Plot which members were kept, and what each adds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.optional import require
from skprune._base.typing import Array
from skprune.data.front import Point
from skprune.data.pool import Pool
from skprune.data.rows import as_table, count_rows, spread_rows
from skprune.data.target import Target
from skprune.models import adapt, unwrap
from skprune.objectives import as_objective
from skprune.reporting import text as _text
from skprune.reporting.axes import BLUE, GREY, ORANGE, axes, literal, tidy

_MOST_ROWS, _MOST_NAMES = 20_000, 40


@dataclass(eq=False, repr=False)
class MembersDisplay:
    """The members kept, and what each adds. Make one with `from_result` or `from_predictions`.

    Attributes
    ----------
    members : array of shape (kept,)
    gains : array of shape (kept,)
        How much the loss rises when that member alone is left out and nothing is refitted. NaN
        for the only member of a vote or a mean.
    n_members : int
        How many there were to choose from.
    metric : str
    names : sequence of str or None
        A name for each of the `n_members`.
    figure_, ax_
        Set by `plot`.
    """

    members: Array
    gains: Array
    n_members: int
    metric: str = "loss"
    names: Sequence[str] | None = None

    @classmethod
    def from_result(
        cls,
        result: Any,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        ax: Any = None,
    ) -> MembersDisplay:
        """Plot a result's members, scored on up to 20,000 of these rows, best ones it never saw."""
        wrapped, X = unwrap(result.model), as_table(X)
        adapter = adapt(wrapped.ensemble)
        weights, shift = np.ones(adapter.n_members), np.zeros(1)
        members, n_members = result.members, len(result.point.weights)
        if adapter.n_members != len(members) and result.candidates.are_subsets:  # some repeat
            wrapped = unwrap(result.candidates.original)
            adapter = adapt(wrapped.ensemble)
            weights, shift = result.point.weights, np.asarray(result.point.shift)
        elif adapter.n_members != len(members):  # a compressed booster's trees are in new rounds
            members, n_members = np.arange(adapter.n_members), adapter.n_members
        target = Target.of(y, adapter.classes, count_rows(X), sample_weight)
        rows, X = spread_rows(X, _MOST_ROWS)
        pool = adapter.read(wrapped.transform(X))
        # A calibrator rescales the probabilities, so only the labels inside it mean anything.
        metric = "error" if wrapped.calibrated else "mse" if pool.classes is None else "brier"
        gains = _gains(pool, target.take(rows), weights, shift, metric)
        names = result.member_names if names is None else names
        return cls(members, gains, n_members, metric, names).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        pool: Pool,
        y: ArrayLike,
        point: Point,
        *,
        sample_weight: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        ax: Any = None,
    ) -> MembersDisplay:
        """Plot the members of one point of a front from `select`."""
        target = Target.of(y, pool.classes, pool.n_rows, sample_weight)
        metric = "mse" if pool.classes is None else "brier"
        gains = _gains(pool, target, point.weights, np.asarray(point.shift), metric)
        return cls(point.members, gains, pool.n_members, metric, names).plot(ax)

    def plot(self, ax: Any = None) -> MembersDisplay:
        """Draw on `ax`, or on a new figure."""
        if self.names is not None and len(self.names) != self.n_members:
            raise ValueError(f"names has {len(self.names)} entries for {self.n_members} members.")
        self.ax_ = ax = axes(ax, (9, 3.8))
        self.figure_ = ax.figure
        heights = np.nan_to_num(self.gains)
        dropped = np.setdiff1d(np.arange(self.n_members), self.members)
        if len(dropped):
            ax.plot(dropped, np.zeros(len(dropped)), "|", color=GREY, ms=5, label="dropped")
        ax.vlines(self.members, 0, heights, np.where(heights < 0, ORANGE, BLUE), lw=1.2)
        size = 6 if len(self.members) <= _MOST_NAMES else 3
        for shown, colour, label in (
            (heights >= 0, BLUE, "kept"),
            (heights < 0, ORANGE, "kept, but no help on these rows"),
        ):
            if shown.any():
                ax.plot(self.members[shown], heights[shown], "o", ms=size, c=colour, label=label)
        self._name_members(ax)
        if _text.is_share(self.metric):
            ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        ax.set_xlabel(f"member ({len(self.members):,} of {self.n_members:,} kept)")
        ax.set_ylabel(f"rise in {_text.loss_label(self.metric)} without it")
        ax.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
        tidy(ax)
        return self

    def _name_members(self, ax: Any) -> None:
        if self.names is None:
            ax.xaxis.set_major_locator(
                require("matplotlib.ticker", "plot").MaxNLocator(integer=True)
            )
            return
        # Where not all fit, name those that add most and are clear of a name already placed.
        order = self.members[np.argsort(-self.gains)].tolist()
        order += range(self.n_members) if self.n_members <= _MOST_NAMES else []
        named: list[int] = []
        for member in order:
            if all(abs(member - other) >= self.n_members / _MOST_NAMES / 1.5 for other in named):
                named.append(member)
        ax.set_xticks(named, [literal(self.names[member]) for member in named], rotation=90, size=8)


def _gains(pool: Pool, target: Target, weights: Array, shift: Array, metric: str) -> Array:
    if pool.kind != "scores" and np.count_nonzero(weights) == 1:
        return np.array([np.nan])
    totals, loss = np.zeros(np.count_nonzero(weights) + 1), as_objective(metric).loss
    for block in pool.blocks():
        rows = np.arange(block.start, block.stop)
        part, truth = pool.take(rows).loaded(), target.take(rows)
        if not truth.weights.any():
            continue
        for place, combined in enumerate(_whole_then_without_each(part, weights, shift)):
            totals[place] += truth.weights.sum() * loss(truth, combined)
    return (totals[1:] - totals[0]) / target.weights.sum()


def _whole_then_without_each(pool: Pool, weights: Array, shift: Array) -> Iterator[Array]:
    """Each member is taken out of the total, so the work does not grow with their square."""
    whole = pool.combine(weights, shift)
    yield whole
    if pool.kind == "scores":
        scores = pool.read()
        total = np.tensordot(weights, scores, axes=1) + pool.offset + shift
        for member in np.flatnonzero(weights):
            rest = total - weights[member] * scores[member]
            yield rest[:, 0] if pool.link is None else pool.link(rest)
        return
    say = weights if pool.member_weights is None else weights * pool.member_weights
    for member in np.flatnonzero(weights):
        own = pool.combine(np.arange(pool.n_members) == member)
        # Rounded, so that a tied vote stays tied.
        rest = (say.sum() * whole - say[member] * own) / (say.sum() - say[member])
        yield rest if pool.classes is None else rest.round(12)
