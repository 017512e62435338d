"""Compare a program with its model, on rows that reach all of its branches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skprune._base.typing import Array
from skprune.models.predictor import Predictor
from skprune.models.programs import ladders as ld
from skprune.models.programs.assembly import Raw
from skprune.trees.program import TOLERANCE, Program

_ROWS, _GAP_SHARE = 256, 0.25
_UNSEEN = "none of its categories"


def check(program: Program, model: Any, raw: Sequence[Raw], method: str, is_sparse: bool) -> None:
    """Refuse a program that does not give the model's own output."""
    rng = np.random.default_rng(0)
    cells = [rng.choice(_samples(own), 2 * _ROWS) for own in raw]
    holed = [
        np.where(np.r_[np.zeros(_ROWS, bool), rng.random(_ROWS) < _GAP_SHARE], np.nan, column)
        if own.takes_gaps
        else column
        for own, column in zip(raw, cells, strict=True)
    ]
    try:
        wrong = _disagreements(program, model, _table(program, raw, holed), method, is_sparse)
    except ValueError:  # a model may refuse gaps without saying so
        wrong = _disagreements(program, model, _table(program, raw, cells), method, is_sparse)
    if wrong.any():
        raise ValueError(
            f"This {type(model).__name__} cannot be exported exactly: its trees, as skprune reads "
            f"them, differ from its own predictions on {wrong.sum()} of {len(wrong)} trial rows. "
            "A subclass, a custom loss or a custom decision rule can cause that."
        )


def _samples(raw: Raw) -> Array:
    """Cells that the model takes, one for each range or category that it tells apart."""
    if raw.words is not None:
        # A hash cannot be turned back into its word, but small numbers are common ones.
        hashed = any(isinstance(word, ld.Hash) for word in raw.words)
        cells = np.array([*(map(str, range(10)) if hashed else raw.words), _UNSEEN], object)
        return cells[raw.takes(cells)]
    ranges = [own.edges for own in raw.ladders + raw.domains if isinstance(own, ld.Ranges)]
    edges = np.unique(np.hstack([[], *ranges]))
    # Most models refuse infinity, and sum their input to look for it.
    edges = edges[np.abs(edges) < 1e30]
    if not len(edges):
        cells = np.array([0.25, 1, 3])
        return cells[raw.takes(cells)]
    # The middle of a range is the same in float32 and in float64. A range may be one number.
    low, high, spread = edges[:-1], edges[1:], np.abs(edges).max()
    wide = high - low > np.maximum(1e-5 * np.maximum(np.abs(low), np.abs(high)), 1e-9 * spread)
    step = max(1e-3 * spread, 1e-3)
    outer = edges[0] - step, edges[-1] + step
    points = (own[1:][np.nextafter(own[:-1], np.inf) == own[1:]] for own in ranges)
    cells = np.hstack([((low + high) / 2)[wide], np.unique(np.hstack(list(points))), outer])
    cells = np.where(np.abs(cells) < 1e-30, 0, cells)
    cells = cells.round() if raw.whole else cells
    return cells[raw.takes(cells)]


def _table(program: Program, raw: Sequence[Raw], cells: Sequence[Array]) -> pd.DataFrame:
    """The rows with the types that the model needs."""
    table = {}
    for index, (own, column) in enumerate(zip(raw, cells, strict=True)):
        table[index] = pd.Series(column, dtype=column.dtype)
        if own.whole and not pd.isna(column).any():
            table[index] = table[index].astype(np.int64)
        for domain in own.domains:
            if domain.gap == ld.TAKEN_AS_CATEGORY:
                known = list(domain.table) if own.words else _as_trained(domain.edges[1::2])
                rest = pd.Index(column).dropna().unique().difference(known, sort=False)
                table[index] = pd.Series(pd.Categorical(column, [*known, *rest]))
    return pd.DataFrame(table).set_axis(program.feature_names or list(table), axis=1)


def _as_trained(numbers: Array) -> list[Any]:
    return (numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers).tolist()


def _disagreements(
    program: Program, model: Any, table: pd.DataFrame, method: str, is_sparse: bool
) -> Array:
    """Whether the program's output differs from the model's, for each row."""
    planned = program.predict(program.encode(table))
    X: Any = table
    if is_sparse:
        X = sparse.csr_matrix(table.to_numpy(np.float64))
    elif program.feature_names is None and not any(table.dtypes == "category"):
        X = table.to_numpy(np.float64 if all(table.dtypes == np.float64) else object)
    predictor = Predictor(model)

    def ask(name: str) -> Array:
        try:
            if name == "predict":
                return predictor.predict(X).reshape(len(table), -1)
            given = predictor.output(X) if name == "output" else getattr(model, name)(X)
        except Exception as error:  # Each library has error classes of its own.
            raise ValueError(
                f"This {type(model).__name__} cannot be exported, as it does not take the columns "
                f"that skprune read from it. ({error})"
            ) from error
        if isinstance(given, list):  # the probabilities of several targets
            given = np.column_stack([own[:, -1] for own in given])
        return np.asarray(given, np.float64).reshape(len(table), -1)

    def differs(given: Array, slack: float) -> Array:
        if given.shape != planned.shape:
            return np.ones(len(table), bool)
        return np.asarray(~np.isclose(planned, given, TOLERANCE / 10, slack).all(axis=1))

    if program.classes is None:
        # Some libraries add up their leaves in float32.
        return differs(ask(method), TOLERANCE / 10 * np.abs(planned).max())
    # A label may differ where a small error would change it.
    nudges = TOLERANCE * np.vstack([np.eye(program.n_outputs), -np.eye(program.n_outputs)])
    given = ask("predict").astype(object)
    possible = [program.labels(planned + nudge).reshape(given.shape) == given for nudge in nudges]
    wrong: Array = ~np.any(possible, axis=0).all(axis=1)
    if predictor.has_probabilities and not hasattr(model, "predict_proba"):
        return wrong | differs(ask("output"), TOLERANCE)
    name = "predict_proba" if program.gives_probabilities else "decision_function"
    return wrong | differs(ask(name), TOLERANCE) if hasattr(model, name) else wrong
