"""Read a table in which each column is one model's predictions."""

from __future__ import annotations

import warnings
from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skprune._base.checks import listing
from skprune._base.typing import Array
from skprune.data.pool import Pool
from skprune.io._numbers import MISSING
from skprune.io.columns import Columns, as_numbers
from skprune.io.labels import sorted_labels, spellings

_DROP = "If it is not a model's predictions, leave it out with --drop."
# Whole numbers are labels, unless there are more than this many and few rows to each.
_FEW_LABELS, _ROWS_A_LABEL = 20, 4


@dataclass(frozen=True, eq=False)
class Predictions:
    names: list[str]
    pool: Pool
    y: Array
    sample_weight: Array | None


def read_predictions(path: str, args: Namespace, like: Predictions | None = None) -> Predictions:
    """With `like`, the same models are read, by name, and in the same way."""
    columns = Columns.read(path, decimal=args.decimal)
    if like is None:
        names = columns.others([args.target, *filter(None, [args.weight]), *args.drop])
        if not names:
            raise ValueError(f"{path} needs a column of predictions for each model, and has none.")
    else:
        names = like.names
    kind = like.pool.kind if like else args.kind or _kind(columns, args, names)
    weights = columns.weights(args.weight)
    if args.positive is not None and kind != "probabilities":
        raise ValueError(f"--positive is for probabilities, but {path} holds {kind}.")
    if kind == "values":
        y = columns.numbers(args.target).to_numpy(np.float64)
        return Predictions(names, Pool.from_values(_numbers(columns, names)), y, weights)

    spelled = Columns.read(path, [args.target, *names * (kind == "votes")], args.decimal)
    known = [] if like is None or like.pool.classes is None else like.pool.classes.tolist()
    spelled.filled(args.target)
    y = _respelled(spelled.spelled_once(args.target, "keep" if known else args.alike), known)
    if len(set(y)) < 2:
        raise ValueError(f"The column {args.target!r} has only the label {y[0]!r}. It needs two.")
    if kind == "votes":
        return Predictions(names, _votes(spelled, names, y, known), y, weights)
    probabilities = _numbers(columns, names)
    for name, own in zip(names, probabilities, strict=True):
        if own.min() < 0 or own.max() > 1:
            raise ValueError(
                f"The column {name!r} runs from {own.min():g} to {own.max():g}, but probabilities "
                f"lie between 0 and 1. {_DROP} For regression, pass --kind values."
            )
    classes = known or _two_classes(y, probabilities, args)
    spelled.refuse(args.target, pd.Series(~np.isin(y, classes)), f"and not one of {classes}.")
    return Predictions(names, Pool.from_probabilities(probabilities, classes), y, weights)


def _kind(columns: Columns, args: Namespace, names: list[str]) -> str:
    """A stray word among numbers does not change the kind, so that it is pointed at later."""
    columns.filled(target := args.target)
    cells = columns.spelled_once(target, args.alike)
    truth, n_labels = as_numbers(cells).dropna(), cells.nunique()
    predicted = (as_numbers(columns.cells(name)).to_numpy() for name in names)
    fractional = [own[~np.isnan(own)] for own in predicted if (np.abs(own - own.round()) > 0).any()]
    many = n_labels > max(_FEW_LABELS, len(cells) / _ROWS_A_LABEL)
    if all(np.isin(own, truth).all() for own in fractional):
        return "values" if len(truth) and many else "votes"
    if n_labels == 2:
        return "probabilities"
    if all(own.min() >= 0 and own.max() <= 1 for own in fractional) and not (truth % 1).any():
        raise ValueError(
            f"The columns look like probabilities, which need two classes, but {target!r} has "
            f"{listing(cells.unique())}. Give each model's predicted label or, for regression, "
            "--kind values."
        )
    return "values" if len(truth) else "votes"


def _numbers(columns: Columns, names: list[str]) -> Array:
    try:
        return np.array([columns.numbers(name).to_numpy(np.float64) for name in names])
    except ValueError as error:
        raise ValueError(f"{error} {_DROP}") from None


def _respelled(cells: pd.Series, known: list[str]) -> Array:
    """The cells as text, in the spelling of `known` where they stand for one of those."""
    matched = spellings(cells, known)
    codes, found = pd.factorize(cells)
    return np.array([matched.get(cell, str(cell)) for cell in found.tolist()], object)[codes]


def _votes(columns: Columns, names: list[str], y: Array, known: list[str]) -> Pool:
    labels = set(known) | set(y)
    votes = [_respelled(columns.filled(name), list(labels)) for name in names]
    for name, own in zip(names, votes, strict=True):
        strange = own[~pd.Series(own).isin(labels).to_numpy()]
        if gaps := set(strange) & set(MISSING):
            raise ValueError(
                f"The column {name!r} holds {min(gaps)!r}, which is no prediction. Fill or remove "
                "those rows, or leave the column out with --drop."
            )
        if len(strange) > len(own) / 2:
            raise ValueError(
                f"The column {name!r} holds {listing(pd.unique(strange), 3)}, but the labels are "
                f"{listing(sorted_labels(labels))}. {_DROP} For regression, pass --kind values."
            )
    classes = labels.union(*map(pd.unique, votes))
    if never := sorted_labels(classes - labels):
        message = f"Some predictions are labels that no row has, and count as wrong: {never[:8]}."
        warnings.warn(message, stacklevel=2)
    return Pool.from_votes(np.array(votes), np.array(sorted_labels(classes), object))


def _two_classes(y: Array, probabilities: Array, args: Namespace) -> list[str]:
    """The two labels, with the one that the probabilities are of last."""
    classes = sorted_labels(set(y))
    if len(classes) != 2:
        raise ValueError(
            f"Probabilities need two classes, but {args.target!r} has {listing(classes)}. Give "
            "each model's predicted label."
        )
    if args.positive is not None:
        positive = spellings(pd.Series([args.positive]), classes).get(args.positive)
        if positive is None:
            raise ValueError(
                f"--positive must be one of {listing(classes)}; got {args.positive!r}."
            )
        return sorted(classes, key=positive.__eq__)
    mean, is_second = probabilities.mean(axis=0), y == classes[1]
    if mean[is_second].mean() < mean[~is_second].mean():
        raise ValueError(
            f"The probabilities are higher for {classes[0]!r} than for {classes[1]!r}. Say which "
            "class they are of, with --positive."
        )
    return classes
