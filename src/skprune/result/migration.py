"""Open results that were pickled before they had a format version, by release 0.1.0.

Such a pickle holds the objects that did the work, and their classes are gone or changed. They are
loaded as inert stand-ins, and the candidates are made anew from what those hold.
"""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Any

from joblib.numpy_pickle import NumpyUnpickler
from joblib.numpy_pickle_utils import _COMPRESSORS, _detect_compressor

from skprune.data.front import Point
from skprune.models import adapt, unwrap
from skprune.result.candidates import Candidates, Subsets

_STOOD_IN_FOR = (
    "skprune._compress.",
    "skprune._subsets",
    "skprune.estimators._bacing_adapter",
    "skprune.models.",
    "skprune.trees.",
)


class _StandIn:
    """Takes any class's attributes, and runs none of its code."""

    def __new__(cls, *items: Any) -> _StandIn:  # a named tuple has items
        return super().__new__(cls)


class _Unpickler(NumpyUnpickler):
    """joblib's, which reads plain pickles too."""

    def __init__(self, path: str, stream: Any) -> None:
        super().__init__(path, stream, None)
        self.classes: list[Any] = []

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(_STOOD_IN_FOR):
            return type(name, (_StandIn,), {})
        self.classes.append(super().find_class(module, name))
        return self.classes[-1]


def unpickle(path: str | os.PathLike[str]) -> tuple[Any, list[Any]]:
    """What a pickle or joblib file holds, and the classes that it names."""
    with Path(path).open("rb") as stream:
        compressor = _COMPRESSORS.get(_detect_compressor(stream))
        content = stream if compressor is None else compressor.decompressor_file(stream)
        unpickler = _Unpickler(os.fspath(path), content)
        return unpickler.load(), unpickler.classes


def read_unversioned(state: dict[str, Any]) -> tuple[Candidates, int, Any]:
    """As `read_state`, from the attributes of an old `Result`."""
    old = state["candidates"]
    candidates = _of_compress(old, state) if hasattr(old, "stages") else _of_prune(old)
    return candidates, state["index"], state["model"]


def _of_prune(old: Any) -> Candidates:
    builder, each = old.builder, old.builder.nodes
    subsets = Subsets(votes=builder.pool.kind == "votes")
    nodes = [None if each is None else int(each[point.mask].sum()) for point in old.points]
    seen = getattr(old, "seen", None)
    candidates = Candidates(old.original, subsets, old.points, nodes, old.front, old.held_out, seen)
    wrapped = unwrap(old.original)
    if wrapped.calibrated:
        adapter = adapt(wrapped.ensemble)
        adapter = adapter.as_votes() if subsets.votes else adapter
        subsets.live = partial(_recalibrated, wrapped, adapter, builder.X, builder.target)
    return candidates


def _recalibrated(wrapped: Any, adapter: Any, X: Any, target: Any, point: Point) -> Any:
    ensemble = adapter.rebuild(point.weights, point.shift)
    return wrapped.rewrap(ensemble, X, target.labels, target.sample_weight)


def _of_compress(old: Any, state: dict[str, Any]) -> Candidates:
    raise NotImplementedError
