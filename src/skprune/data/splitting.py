"""Split rows into those to fit on and those to judge on."""

from __future__ import annotations

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skprune._base.checks import check_count
from skprune._base.typing import Array


class Split(NamedTuple):
    train: Array
    test: Array


def check_cv(cv: Any) -> None:
    """Refuse anything but None, a number of folds, a splitter, or a list of (train, test)."""
    if isinstance(cv, Integral):
        check_count("cv", cv, least=2)
    elif not (cv is None or isinstance(cv, list | tuple) or hasattr(cv, "get_n_splits")):
        raise ValueError(
            "cv must be a whole number of at least 2, a scikit-learn splitter or a list of "
            f"(train, test) row indices; got {cv!r}."
        )


def make_folds(
    cv: Any,
    n_rows: int,
    rng: np.random.Generator,
    labels: Array | None = None,
    groups: Array | None = None,
) -> list[Split]:
    """The splits that `cv` asks for, or none if the rows cannot be split.

    For a number of folds, groups stay whole and `labels` are spread evenly. A splitter's test rows
    need not cover all rows, nor its training rows be all the others.
    """
    check_cv(cv)
    if cv is None:
        return []
    if not isinstance(cv, Integral):
        given = cv if isinstance(cv, list | tuple) else _split(cv, n_rows, labels, groups)
        return [_checked(train, test, n_rows, groups) for train, test in given]
    unit, stratum = _units(n_rows, labels, groups)
    order = rng.permutation(len(stratum))
    place = np.argsort(order[np.argsort(stratum[order], kind="stable")])
    fold = (place % int(cv))[unit]
    tests = [fold == index for index in range(fold.max() + 1)] if fold.any() else []
    return [Split(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]


def hold_out(
    fraction: float,
    n_rows: int,
    rng: np.random.Generator,
    labels: Array | None = None,
    groups: Array | None = None,
) -> Split:
    """Hold out about `fraction` of the rows or groups. Every label is left to train on."""
    unit, stratum = _units(n_rows, labels, groups)
    held = np.zeros(len(stratum), bool)
    for value in np.unique(stratum):
        units = rng.permutation(np.flatnonzero(stratum == value))
        held[units[: min(max(round(fraction * len(units)), 1), len(units) - 1)]] = True
    if labels is not None:
        codes = pd.factorize(labels)[0]
        for code in np.setdiff1d(codes, codes[~held[unit]]):
            held[unit[np.argmax(codes == code)]] = False
    if not held.any():
        kind, each = (
            "row" if groups is None else "group",
            "" if labels is None else " of each class",
        )
        raise ValueError(
            f"Nothing can be held out: there is only one {kind}{each}. Pass more {kind}s."
        )
    return Split(np.flatnonzero(~held[unit]), np.flatnonzero(held[unit]))


def _units(n_rows: int, labels: Array | None, groups: Array | None) -> tuple[Array, Array]:
    """Each row's group, and each group's rarest class, so that rare classes reach every side."""
    unit = np.arange(n_rows) if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    codes = np.zeros(n_rows, np.intp) if labels is None else pd.factorize(labels)[0]
    rarity = np.bincount(codes).argsort(kind="stable").argsort()[codes]
    stratum = np.full(unit.max() + 1, rarity.max())
    np.minimum.at(stratum, unit, rarity)
    return unit, stratum


def _split(splitter: Any, n_rows: int, labels: Array | None, groups: Array | None) -> Any:
    return splitter.split(
        np.empty((n_rows, 0)), np.zeros(n_rows) if labels is None else labels, groups
    )


def _checked(train: Any, test: Any, n_rows: int, groups: Array | None) -> Split:
    try:
        split = Split(*(np.arange(n_rows)[np.asarray(rows)] for rows in (train, test)))
    except IndexError as error:
        raise ValueError(f"cv must give indices of the {n_rows} rows: {error}.") from None
    unit, _ = _units(n_rows, None, groups)
    if not (len(split.train) and len(split.test)):
        raise ValueError("cv gave a split with no rows on one side. Use fewer splits.")
    if np.isin(unit[split.test], unit[split.train]).any():
        kind, advice = ("row", "") if groups is None else ("group", " Use one such as GroupKFold.")
        raise ValueError(
            f"cv puts a {kind} on both sides of a split, so it is not held out.{advice}"
        )
    return split
