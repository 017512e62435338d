"""What a pickled predictor holds: its programs as dicts of arrays, and a format version.

No class of skprune's is named, and nothing depends on the CPU: tables are built again on loading.
A change to the fields of these classes needs a default for old files, or a new version.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from hashlib import blake2b
from typing import Any

import numpy as np

from skprune.trees.columns import Bins, Column, Combination
from skprune.trees.flat import Trees
from skprune.trees.program import Part, Program
from skprune.trees.steps import Step

VERSION = 1
_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Bins, Column, Combination, Part, Program, Step, Trees)
}


def write(
    programs: Mapping[str, Program], absent: float | None, n_jobs: int | None
) -> dict[str, Any]:
    seen: dict[Any, Any] = {}

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            own = {field.name: plain(getattr(value, field.name)) for field in fields(value)}
            return {"kind": type(value).__name__, "fields": own}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            # The programs are much alike, and pickle stores one object once.
            content = value.dtype, value.shape, blake2b(value.tobytes()).digest()
            return seen.setdefault(content, value)
        return tuple(map(plain, value)) if isinstance(value, tuple) else value

    own = {name: plain(program) for name, program in programs.items()}
    return {"version": VERSION, "programs": own, "absent": absent, "n_jobs": n_jobs}


def read(state: dict[str, Any]) -> tuple[dict[str, Program], float | None, int | None]:
    if state["version"] > VERSION:
        raise ValueError(
            f"This compiled model is stored in format {state['version']}, and this skprune reads "
            f"formats up to {VERSION}. Upgrade skprune."
        )
    programs = {name: _built(program) for name, program in state["programs"].items()}
    return programs, state["absent"], state["n_jobs"]


def _built(value: Any) -> Any:
    if isinstance(value, dict):
        return _KINDS[value["kind"]](**{name: _built(own) for name, own in value["fields"].items()})
    return tuple(map(_built, value)) if isinstance(value, tuple) else value
