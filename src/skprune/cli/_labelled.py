"""Read a table as the rows that one model takes."""

from __future__ import annotations

import warnings
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from skprune._base.checks import listing
from skprune._base.optional import is_from
from skprune._base.typing import Array
from skprune.cli._output import say
from skprune.data.rows import take_rows
from skprune.io.columns import Columns, is_text
from skprune.io.features import features_of
from skprune.io.labels import sorted_labels, spellings
from skprune.models import adapt
from skprune.reporting.subject import Subject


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
    besides += [args.target, *filter(None, [args.weight])]
    columns.cells(args.target)
    X = columns.features(wanted, besides)
    for row, cell, fault in columns.odd_cells(wanted.names or columns.others(besides), wanted):
        _try_row(subject, take_rows(X, slice(row, row + 1)), cell, fault)
    if classes is None:
        y = columns.numbers(args.target).to_numpy(np.float64)
    else:
        if args.labels is None and _has_only_codes(model):
            args.labels = _find_labels(columns, args, adapter, X)
        y = _coded(columns, args, classes)
    order = "" if wanted.names else " The model has no column names, so they are taken in order."
    say(args, f"Read {len(y):,} rows of {path}.{order}")
    group = columns.filled(groups).to_numpy() if groups and main else None
    return Labelled(X, y, columns.weights(args.weight), group)


def _coded(columns: Columns, args: Namespace, classes: Array) -> Array:
    if not args.labels:
        return columns.labels(args.target, classes)
    if not len(set(args.labels)) == len(args.labels) == len(classes):
        raise ValueError(
            f"--labels needs one name for each of the model's classes ({listing(classes)}); got "
            f"{listing(args.labels)}."
        )
    labels = np.array(args.labels, object)
    return classes[pd.Index(labels).get_indexer(columns.labels(args.target, labels))]


def _has_only_codes(model: Any) -> bool:
    return is_from(model, "lightgbm", "Booster") or is_from(model, "xgboost", "Booster", "XGBModel")


def _find_labels(columns: Columns, args: Namespace, adapter: Any, X: Any) -> list[str]:
    """The labels that a file's 0, 1, 2 stand for. Training numbers them in sorted order."""
    cells, classes = columns.filled(args.target), adapter.classes
    if cells.isin([*spellings(cells, classes.tolist())]).all():
        return []
    cells = columns.spelled_once(args.target, None if cells.nunique() > len(classes) else "keep")
    labels = sorted_labels(cells.unique().tolist())
    if len(labels) == len(classes):
        means = pd.DataFrame(adapter.predict_proba(X)).groupby(cells.to_numpy()).mean().loc[labels]
        if (linear_sum_assignment(means, maximize=True)[1] == np.arange(len(labels))).all():
            say(args, f"The model's classes, from 0 on, are taken to be {listing(labels)}.")
            return list(map(str, labels))
    raise ValueError(
        f"The model's file numbers its {len(classes)} classes from 0, and the labels of "
        f"{columns.source} ({listing(labels)}) do not match them in sorted order. Name them in the "
        "model's order, with --labels."
    )


def _try_row(subject: Subject, row: Any, cell: str, fault: str) -> None:
    """Some models take gaps, infinities and words, and the others do not say where they met one."""
    try:
        with np.errstate(over="ignore"), warnings.catch_warnings(action="ignore"):
            subject.predictor.predict(row)
    except (ValueError, TypeError) as error:
        if cell in str(error) or repr(cell) in str(error):
            reason = str(error).partition("\n")[0].rstrip(".")[:200]
            raise ValueError(
                f"{fault}, and the model refuses that row ({reason}). Mend or remove it."
            ) from None
