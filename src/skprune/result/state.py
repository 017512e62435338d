"""Candidates as they are stored: built-in types, arrays and the models, and no class of ours.

So a stored result does not depend on where our classes live. A new field needs only a default;
any other change needs a new version, and a step in `read_state` from the old one.
"""

from __future__ import annotations

from dataclasses import fields, is_dataclass, replace
from typing import Any

from skprune import objectives
from skprune.data.front import Front, Point
from skprune.data.seen import SeenRows
from skprune.result.candidates import Candidates, Subsets
from skprune.result.copies import without_rows
from skprune.sizing.budget import Budget
from skprune.sizing.held_out import HeldOut

VERSION = 1


def write_state(candidates: Candidates, index: int, model: Any, budget: Budget) -> dict[str, Any]:
    """One result, with none of the rows that it was made from."""
    candidates.finish_with_rows()
    models, front = candidates.models, candidates.front
    built = None if isinstance(models, Subsets) else list(models)
    original, built, model = without_rows([candidates.original, built, model])
    places = {id(point): place for place, point in enumerate(candidates.points)}
    on_front = [places[id(point)] if id(point) in places else _fields(point) for point in front]
    return {
        "version": VERSION,
        "index": index,
        "model": model,
        "budget": budget.arguments,
        "original": original,
        "models": _fields(replace(models, live=None)) if isinstance(models, Subsets) else built,
        "points": list(map(_fields, candidates.points)),
        "nodes": list(candidates.nodes),
        "front": _fields(front) | {"points": on_front},
        "held_out": candidates.held_out and _fields(candidates.held_out),
        "seen": candidates.seen and _fields(candidates.seen),
        "objective": _plain_objective(candidates.objective),
        "sparse": candidates.sparse,
    }


def read_state(state: dict[str, Any]) -> tuple[Candidates, int, Any, Budget]:
    """The candidates, the index of the chosen one, its model, and the budget that chose it."""
    check_version(state["version"], "This result")
    points = [_made(Point, own) for own in state["points"]]
    front, models, objective = state["front"], state["models"], state["objective"]
    on_front = (
        points[own] if isinstance(own, int) else _made(Point, own) for own in front["points"]
    )
    if isinstance(objective, dict):
        objective = _made(_built_in_objectives()[objective["class"]], objective["fields"])
    candidates = Candidates(
        state["original"],
        _made(Subsets, models | {"live": None}) if isinstance(models, dict) else models,
        points,
        state["nodes"],
        _made(Front, front | {"points": tuple(on_front)}),
        state["held_out"] and _made(HeldOut, state["held_out"]),
        state["seen"] and _made(SeenRows, state["seen"]),
        objective=objective,
        sparse=state["sparse"],
    )
    return candidates, state["index"], state["model"], Budget(**state["budget"])


class NewerFormatError(ValueError):
    """The result was stored by a later skprune."""


def check_version(version: int, what: object) -> None:
    if version > VERSION:
        raise NewerFormatError(
            f"{what} has format version {version}, and this skprune reads up to {VERSION}. "
            "Upgrade skprune."
        )


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _made(kind: Any, stored: dict[str, Any]) -> Any:
    return kind(
        **{field.name: stored[field.name] for field in fields(kind) if field.name in stored}
    )


def _built_in_objectives() -> dict[str, Any]:
    public = {name: getattr(objectives, name) for name in objectives.__all__}
    return {
        name: kind
        for name, kind in public.items()
        if is_dataclass(kind) and kind is not objectives.CustomObjective
    }


def _plain_objective(objective: Any) -> Any:
    """A name, or a built-in objective's settings. The user's own code is left out."""
    if _built_in_objectives().get(type(objective).__name__) is type(objective):
        return {"class": type(objective).__name__, "fields": _fields(objective)}
    return objective if isinstance(objective, str) else None
