"""Describe the choice of one candidate, in words and as plain records."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from skprune._base.checks import listing
from skprune.reporting import text as _text
from skprune.reporting.subject import Subject
from skprune.reporting.trade_off import TradeOff
from skprune.result.candidates import Candidates
from skprune.sizing.budget import Budget

# A cost that is known only from a built model is drawn for this many sizes, up to this many times
# the chosen one's.
_MOST_BUILT, _BUILT_REACH = 16, 30


def member_names(candidates: Candidates) -> list[str] | None:
    """The names of the original's members, if it has any and the candidates are made of them."""
    if not candidates.are_subsets:
        return None
    adapter = candidates.subject.adapter
    named = getattr(adapter and adapter.model, "named_estimators_", {})
    return [name for name, member in named.items() if not isinstance(member, str)] or None


def headline(candidates: Candidates, index: int, model: Any) -> str:
    members, (all_members, all_nodes) = candidates.points[index].members, candidates.original_size
    if candidates.are_subsets:
        kept = _part(len(members), len(candidates.points[index].weights), "members")
    else:  # its members are new, and of another kind if the original is not made of trees
        kept = _part(len(members), all_nodes and all_members, "members")
    if (names := member_names(candidates)) is not None:
        kept += f" ({listing([names[member] for member in members])})"
    if (nodes := candidates.n_nodes(index)) is not None:
        kept += f", {_part(nodes, all_nodes, 'nodes')}"
    inner, outer = type(Subject(model).wrapped.ensemble).__name__, type(model).__name__
    if _is_original(candidates, index):
        kept = f"{kept}. " * (all_members is not None)
        kept += "This is the original, as no smaller model did well enough."
    was = type(candidates.subject.wrapped.ensemble).__name__
    name = inner if inner == outer else f"{inner} in a {outer}"
    return f"{name}: {kept}" if was == inner else f"{was} to {name}: {kept}"


def footnote(candidates: Candidates) -> str:
    held = candidates.held_out
    note = "The held-out loss chose the size, so it is a little optimistic."
    if _shows_search(candidates):
        chose = ", and the held-out loss chose the size" if held else ""
        note = f"The search loss is not accuracy{chose}."
    if held and held.metric in ("drift", "changed"):
        note += " It measures how far predictions are from the original's."
    return f"{note} Use test rows."


def table(candidates: Candidates, chosen: int, most: int) -> tuple[list[str], list[list[str]]]:
    points, held, front = candidates.points, candidates.held_out, candidates.front
    members, nodes = candidates.original_size
    # The original has a row of its own, so it is not listed again as the last point.
    is_kept = _is_original(candidates, chosen)
    shown = _text.spread(
        len(points) - _ends_with_original(candidates), most, *[chosen] * (not is_kept)
    )
    last = "original, chosen" if is_kept else "original"

    def counts(values: list[Any]) -> list[str]:
        return ["" if value is None else _text.cost_text(value) for value in values]

    columns = {
        "": [*("chosen" if index == chosen else "" for index in shown), last],
        "members": counts([*(len(points[index].members) for index in shown), members]),
    }
    if candidates.n_nodes(0) is not None:
        columns["nodes"] = counts([*map(candidates.n_nodes, shown), nodes])
    columns.setdefault(front.cost, counts([*(points[index].cost for index in shown), None]))
    if _shows_search(candidates):
        losses = [_text.loss_text(front.objective, points[index].loss) for index in shown]
        columns[f"search {_text.loss_label(front.objective)}"] = [*losses, ""]
    if held is not None:
        columns[f"held-out {_text.loss_label(held.metric)}"] = [
            _text.loss_text(held.metric, loss) for loss in (*held.losses[shown], held.original)
        ]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def trade_off(candidates: Candidates, chosen: int, budget: Budget) -> TradeOff:
    """Against the cost whose limit the chosen model comes nearest, or else the search's own."""

    @cache
    def cost(name: str, index: int) -> float:
        try:
            return budget.cost(name).measure(candidates, index)
        except (TypeError, ValueError):  # an original that is not made of trees
            return np.inf

    limits, front, last = budget.limits, candidates.front, len(candidates.points) - 1
    # Many sizes have the same features, so those make an axis only if nothing else is limited.
    axes = [own for own in limits if own != "max_features"] or list(limits)
    name = max(axes, key=lambda own: cost(own, chosen) / (limits[own] or 1), default="max_cost")
    shown = list(range(last + 1))
    if budget.cost(name).builds:
        reach = _BUILT_REACH * (candidates.n_nodes(chosen) or np.inf)
        near = [index for index in shown if (candidates.n_nodes(index) or 0) <= reach]
        shown = [near[place] for place in _text.spread(len(near), _MOST_BUILT, near.index(chosen))]
    shown = [index for index in shown if np.isfinite(cost(name, index))] or shown
    points = [candidates.points[index] for index in shown]
    costs = np.array([cost(name, index) for index in shown], float)
    label = front.cost if name == "max_cost" else name.removeprefix("max_")
    whole = costs[-1] if shown[-1] == last and _ends_with_original(candidates) else None
    return TradeOff(
        costs,
        np.array([point.loss for point in points]) if _shows_search(candidates) else None,
        label,
        front.objective,
        shown.index(chosen) if chosen in shown else None,
        candidates.held_out and candidates.held_out.take(np.array(shown)),
        dict(zip(("members", "nodes"), candidates.original_size, strict=True)).get(label, whole),
        limits.get(name),
    )


def _shows_search(candidates: Candidates) -> bool:
    """The loss of `compress` on the rows that it fitted would only distract."""
    return candidates.are_subsets or candidates.held_out is None


def _is_original(candidates: Candidates, index: int) -> bool:
    return index == len(candidates.points) - 1 and _ends_with_original(candidates)


def _ends_with_original(candidates: Candidates) -> bool:
    is_whole = (candidates.points[-1].weights == 1).all()
    return bool(is_whole and candidates.nodes[-1] == candidates.original_size[1])


def _part(count: int, whole: int | None, what: str) -> str:
    return f"{count:,} of {whole:,} {what}" if whole and count <= whole else f"{count:,} {what}"
