"""Labels that are paths down a tree, in the forms that users write them."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skprune._base.typing import Array

Path: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True)
class Spelling:
    """How paths were written, so that predictions come back in the same form.

    Attributes
    ----------
    separator : str or None
        What joins the levels of a text label. None for anything else.
    levels : int or None
        The columns of a table with one for each level. None for anything else.
    padding
        What fills such a table below the end of a path.
    sequences : bool
        Whether paths were lists or tuples.
    """

    separator: str | None = None
    levels: int | None = None
    padding: Any = ""
    sequences: bool = False

    def name(self, path: Path) -> Any:
        """One hashable label for a path."""
        if self.separator is not None:
            return self.separator.join(path)
        return path if self.sequences or self.levels else path[0]

    def names(self, paths: Sequence[Path]) -> Array:
        names = [self.name(path) for path in paths]
        return np.array(names) if self == Spelling() else np.fromiter(names, object, len(names))

    def write(self, paths: Sequence[Path]) -> Array:
        if self.levels is not None:
            rows = [path + (self.padding,) * (self.levels - len(path)) for path in paths]
            return np.array(rows, object)
        return self.names(paths)


def read_paths(y: Any, separator: str) -> tuple[list[set[Path]], Spelling]:
    """Each row's paths, and how they were written."""
    if not (isinstance(separator, str) and separator):
        raise ValueError(f"separator must be some text, such as '/'; got {separator!r}.")
    labels = list(y) if isinstance(y, list | tuple) else np.asarray(y, object)
    if getattr(labels, "ndim", 1) not in (1, 2) or not len(labels):
        raise ValueError(f"y should be a 1d array of paths, or a column for each level; got {y!r}.")
    if isinstance(labels, np.ndarray) and labels.ndim == 2:
        if labels.shape[1] > 1:
            padding = next((cell for cell in labels[:, -1] if _is_blank(cell)), "")
            rows = [{_trimmed(row, number)} for number, row in enumerate(labels.tolist())]
            return rows, Spelling(levels=labels.shape[1], padding=padding)
        labels = labels[:, 0]

    rows, kinds = [], set()
    for number, given in enumerate(labels):
        rows.append(set())
        for label in given if isinstance(given, Set) else [given]:
            if isinstance(label, list | tuple | np.ndarray):
                kind, steps = "sequences", list(label)
            elif isinstance(label, str):
                kind, steps = "text", label.split(separator)
            else:
                kind, steps = "numbers", [label]
            rows[-1].add(_trimmed(steps, number))
            kinds.add(kind)
    if len(kinds) > 1:
        raise ValueError(f"y mixes {' and '.join(sorted(kinds))}. Write every path the same way.")
    return rows, Spelling(separator if "text" in kinds else None, sequences="sequences" in kinds)


def in_order(paths: set[Path]) -> list[Path]:
    try:
        return sorted(paths)
    except TypeError:
        raise ValueError("y mixes text and numbers at one level. Use one or the other.") from None


def nodes_on(paths: set[Path]) -> set[Path]:
    """The paths and their ancestors, without the root."""
    return {path[:depth] for path in paths for depth in range(1, len(path) + 1)}


def _is_blank(step: Any) -> bool:
    return step == "" if isinstance(step, str) else bool(pd.isna(step))


def _trimmed(steps: list[Any], row: int) -> Path:
    path = tuple(steps)
    while path and _is_blank(path[-1]):
        path = path[:-1]
    if not path or any(map(_is_blank, path)):
        raise ValueError(
            f"Row {row} has the path {steps!r}, where a level is empty, None or NaN. Only the "
            "levels below a path's end may be: fill it in, or drop the row."
        )
    return path
