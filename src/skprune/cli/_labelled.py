"""Read a table as the rows that one model takes."""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Collection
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
from skprune.models import Predictor


@dataclass(frozen=True, eq=False)
class Labelled:
    X: Any
    y: Array | None
    sample_weight: Array | None
    groups: Array | None


def read_labelled(model: Any, path: str, args: Namespace, main: bool = True) -> Labelled:
    """Only the `main` table must have the columns of --groups and --drop."""
    predictor, wanted, targets = Predictor(model), features_of(model), args.target or []
    for target in set(targets) & set(wanted.names or ()):
        raise ValueError(f"--target {target} is one of the model's features. Name the label.")
    groups, classes = args.groups, _classes_of_each(predictor, len(targets))
    text = [name for name, known in wanted.categories.items() if is_text(known)]
    text += [target for target, own in zip(targets, classes, strict=True) if own is not None]
    text += [groups] if groups and groups not in (wanted.names or ()) else []
    columns = Columns.read(path, text, args.decimal)

    besides = [name for name in (groups, *args.drop) if name and (main or name in columns)]
    X = read_features(model, columns, [*besides, *targets, *filter(None, [args.weight])])
    ys = []
    for target, own in zip(targets, classes, strict=True):
        if own is None:
            ys.append(columns.numbers(target).to_numpy(np.float64))
            continue
        if args.labels is None and _has_only_codes(model):
            args.labels = _find_labels(columns, target, args, predictor, X)
        ys.append(_coded(columns, target, args.labels, own))
    _check_targets(predictor, X, len(ys))
    order = "" if wanted.names else " The model has no column names, so they are taken in order."
    say(args, f"Read {len(columns.table):,} rows of {path}.{order}")
    group = columns.filled(groups).to_numpy() if groups in besides else None
    y = None if not ys else ys[0] if len(ys) == 1 else np.column_stack(ys)
    return Labelled(X, y, columns.weights(args.weight), group)


def read_features(model: Any, columns: Columns, besides: Collection[str]) -> Any:
    """The rows as the model takes them. A cell that it refuses is named."""
    predictor, wanted = Predictor(model), features_of(model)
    X = columns.features(wanted, besides)
    for row, cell, fault in columns.odd_cells(wanted.names or columns.others(besides), wanted):
        _try_row(predictor, take_rows(X, slice(row, row + 1)), cell, fault)
    return X


def _classes_of_each(predictor: Predictor, n_targets: int) -> list[Array | None]:
    own = getattr(predictor.model, "classes_", None)
    if isinstance(own, list) and len(own) == n_targets and all(map(np.ndim, own)):
        return list(map(np.asarray, own))
    return [predictor.classes] * n_targets


def _check_targets(predictor: Predictor, X: Any, n_targets: int) -> None:
    """One column will do for several outputs, which may be its quantiles."""
    if n_targets > 1 and (width := predictor.predict(take_rows(X, slice(1))).size) != n_targets:
        raise ValueError(f"--target names {n_targets} columns, but the model predicts {width}.")


def _coded(columns: Columns, target: str, names: list[str] | None, classes: Array) -> Array:
    if not names:
        return columns.labels(target, classes)
    if not len(set(names)) == len(names) == len(classes):
        raise ValueError(
            f"--labels needs one name for each of the model's classes ({listing(classes)}); got "
            f"{listing(names)}."
        )
    labels = np.array(names, object)
    return classes[pd.Index(labels).get_indexer(columns.labels(target, labels))]


def _has_only_codes(model: Any) -> bool:
    return is_from(model, "lightgbm", "Booster") or is_from(model, "xgboost", "Booster", "XGBModel")


def _find_labels(
    columns: Columns, target: str, args: Namespace, predictor: Predictor, X: Any
) -> list[str]:
    """The labels that a file's 0, 1, 2 stand for. Training numbers them in sorted order."""
    cells, classes = columns.filled(target), np.asarray(predictor.classes)
    if cells.isin([*spellings(cells, classes.tolist())]).all():
        return []
    cells = columns.spelled_once(target, None if cells.nunique() > len(classes) else "keep")
    labels = sorted_labels(cells.unique().tolist())
    if len(labels) == len(classes):
        means = pd.DataFrame(predictor.output(X)).groupby(cells.to_numpy()).mean().loc[labels]
        if (linear_sum_assignment(means, maximize=True)[1] == np.arange(len(labels))).all():
            say(args, f"The model's classes, from 0 on, are taken to be {listing(labels)}.")
            return list(map(str, labels))
    raise ValueError(
        f"The model's file numbers its {len(classes)} classes from 0, and the labels of "
        f"{columns.source} ({listing(labels)}) do not match them in sorted order. Name them in the "
        "model's order, with --labels."
    )


def _try_row(predictor: Predictor, row: Any, cell: str, fault: str) -> None:
    """Some models take gaps, infinities and words, and the others do not say where they met one."""
    try:
        with np.errstate(over="ignore"), warnings.catch_warnings(action="ignore"):
            predictor.predict(row)
    except (ValueError, TypeError) as error:
        if cell in str(error) or repr(cell) in str(error):
            reason = str(error).partition("\n")[0].rstrip(".")[:200]
            raise ValueError(
                f"{fault}, and the model refuses that row ({reason}). Mend or remove it."
            ) from None
