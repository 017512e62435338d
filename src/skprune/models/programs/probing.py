"""Compare a program with its model, on the rows that are hardest to get right."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from skprune._base.typing import Array
from skprune.models import adapt
from skprune.models.programs import inputs
from skprune.trees.flat import Trees
from skprune.trees.program import TOLERANCE, Program

_CHECKED_ROWS = 256


def is_bare(model: Any) -> bool:
    """Whether this is a library's own booster, which only its adapter makes into a classifier."""
    return not hasattr(model, "score")


def ask(model: Any, method: str, rows: Array) -> Array:
    asked = adapt(model) if is_bare(model) else model
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        try:
            return np.asarray(getattr(asked, method)(inputs.as_input(model, rows)))
        except Exception as error:  # Each library has error classes of its own.
            raise ValueError(
                f"This {type(model).__name__} cannot be exported, as it does not take a matrix of "
                f"numbers. Train it on numeric columns, not on categories or text. ({error})"
            ) from error


def probe_rows(all_trees: Sequence[Trees], n_rows: int) -> Array:
    """Rows in which every value lies on a threshold, or is the next number above one."""
    rng, dtype = np.random.default_rng(0), all_trees[0].input_dtype
    # Most models refuse infinity, and sum their input to look for it.
    usable = [(trees.left >= 0) & (np.abs(trees.threshold) < 1e30) for trees in all_trees]
    pairs = list(zip(all_trees, usable, strict=True))
    feature = np.concatenate([trees.feature[splits] for trees, splits in pairs])
    threshold = np.concatenate([trees.threshold[splits] for trees, splits in pairs])
    by_feature = threshold[np.argsort(feature, kind="stable")]
    counts = np.bincount(feature, minlength=all_trees[0].n_features)
    used = np.flatnonzero(counts)
    picks = (counts.cumsum() - counts)[used] + rng.integers(counts[used], size=(n_rows, len(used)))
    on = by_feature[picks].astype(dtype)
    rows = np.zeros((n_rows, len(counts)), dtype)
    rows[:, used] = np.where(rng.random(on.shape) < 0.5, on, np.nextafter(on, dtype(np.inf)))
    return rows


def check(program: Program, model: Any) -> None:
    """Refuse a program that does not give the model's own output."""
    rows = probe_rows([part.trees for part in program.parts], _CHECKED_ROWS)
    holed = np.where(np.random.default_rng(0).random(rows.shape) < 0.25, np.nan, rows)
    try:
        wrong = _disagreements(program, model, np.vstack([rows, holed]))
    except ValueError:
        # The model does not take NaN.
        wrong = _disagreements(program, model, rows)
    if wrong.any():
        raise ValueError(
            f"This {type(model).__name__} cannot be exported exactly: its trees, as skprune reads "
            f"them, differ from its own predictions on {wrong.sum()} of {len(wrong)} trial rows. "
            "A subclass, a custom loss or a custom decision rule can cause that."
        )


def _disagreements(program: Program, model: Any, rows: Array) -> Array:
    """Whether the program's output differs from the model's, for each row."""
    planned, predicted = program.predict(rows), ask(model, "predict", rows).ravel()
    if program.classes is None:
        # Some libraries add up their leaves in float32.
        return ~np.isclose(planned[:, 0], predicted, 0, TOLERANCE / 10 * np.abs(planned).max())
    chosen = (planned * (predicted[:, None] == program.classes)).sum(axis=1)
    wrong: Array = chosen < planned.max(axis=1) - TOLERANCE
    if hasattr(model, "predict_proba") or is_bare(model):
        wrong |= ~np.isclose(planned, ask(model, "predict_proba", rows), 0, TOLERANCE).all(axis=1)
    return wrong
