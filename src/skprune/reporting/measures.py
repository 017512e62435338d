"""One model's size, speed and losses, as a plain record."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skprune.reporting.curves import Curves


@dataclass(frozen=True)
class Measures:
    """One model's size, speed and loss. A figure that it does not have is None.

    Attributes
    ----------
    members, nodes : int or None
    bytes : int or None
        The size when pickled.
    seconds, row_seconds : float or None
        The time that its own library takes to predict all the rows, and one row.
    loss : float
        In the report's `metric`. NaN without labels.
    other_losses : mapping
        The others of "error", "balanced_error", "brier", "roc_auc" (as 1 - AUC), "mse" and "mae"
        that apply.
    compiled_seconds, compiled_row_seconds : float or None
        The same times after `skprune.compile`.
    flash_bytes, features : int or None
        The code and tables of its C export, and the input columns that it depends on.
    feature_list : list or None
        Those columns' names, or else their indices.
    recalls : list of float, or None
        For each of the report's `classes`. NaN for a class with no row.
    confusion : list of lists, or None
        The weight of the rows of each true class (outer) and predicted class, up to 30 classes.
    curves : Curves or None
    """

    members: int | None
    nodes: int | None
    bytes: int | None
    seconds: float | None
    loss: float = float("nan")
    other_losses: Mapping[str, float] = field(default_factory=dict)
    row_seconds: float | None = None
    compiled_seconds: float | None = None
    compiled_row_seconds: float | None = None
    flash_bytes: int | None = None
    features: int | None = None
    feature_list: list[Any] | None = field(default=None, repr=False)
    recalls: list[float] | None = None
    confusion: list[list[float]] | None = None
    curves: Curves | None = field(default=None, repr=False)
