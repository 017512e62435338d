"""Read a table as the rows that one model takes."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.cli._output import say
from skprune.data.rows import take_rows
from skprune.io.columns import Columns, is_text
from skprune.io.features import features_of
from skprune.models import adapt
from skprune.reporting.measures import Subject


@dataclass(frozen=True, eq=False)
class Labelled:
    X: Any
    y: Array
    sample_weight: Array | None
    groups: Array | None


def read_labelled(model: Any, path: str, args: Namespace, main: bool = True) -> Labelled:
    """Only the `main` table must have the columns of --groups and --drop."""
    subject = Subject(model)
    adapter = subject.adapter or adapt(subject.wrapped.ensemble)  # which says why there is none
    classes, wanted = adapter.classes, features_of(model)
    if args.target in (wanted.names or ()):
        raise ValueError(f"--target {args.target} is one of the model's features. Name the label.")
    groups = getattr(args, "groups", None)
    text = [name for name, known in wanted.categories.items() if is_text(known)]
    text += [args.target] if classes is not None else []
    text += [groups] if groups and groups not in (wanted.names or ()) else []
    columns = Columns.read(path, text, args.decimal)

    besides = [name for name in (groups, *args.drop) if name and (main or name in columns)]
    if classes is None:
        y = columns.numbers(args.target).to_numpy(np.float64)
    else:
        y = columns.labels(args.target, classes)
    besides += [args.target, *filter(None, [args.weight])]
    X = columns.features(wanted, besides)
    for row, fault in columns.odd_cells(wanted.names or columns.others(besides), wanted):
        _try_row(subject, take_rows(X, slice(row, row + 1)), fault)
    order = "" if wanted.names else " The model has no column names, so they are taken in order."
    say(args, f"Read {len(y):,} rows of {path}.{order}")
    group = columns.filled(groups).to_numpy() if groups and main else None
    return Labelled(X, y, columns.weights(args.weight), group)


def _try_row(subject: Subject, row: Any, fault: str) -> None:
    """Some models take gaps and infinities, and the others do not say where they met one."""
    try:
        with np.errstate(over="ignore"):
            subject.predictor.predict(row)
    except (ValueError, TypeError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")[:200]
        raise ValueError(
            f"{fault}, and the model refuses that row ({reason}). Mend or remove it."
        ) from None
