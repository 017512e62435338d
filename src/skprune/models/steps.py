"""Recognise training rows by what a pipeline's steps learnt from them.

A target encoder or a sampler shows the ensemble other rows in training than in prediction, so the
ensemble's own records may not give them away.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import _safe_indexing

from skprune._base.typing import Array
from skprune.data.rows import count_rows, spread_rows, take_rows
from skprune.data.target import Target
from skprune.models.inputs import by_name, names_of
from skprune.models.overlap import MOST_CHANCE

_PROBED_ROWS = 200


def steps_saw(steps: Sequence[Any], X: Any, target: Target) -> bool:
    """Whether some step was fitted on these rows, which the first one takes."""
    telling = [at for at, step in enumerate(steps) if _keeps_evidence(step)]
    for at, step in enumerate(steps[: max(telling, default=-1) + 1]):
        X = by_name(X, names_of(step))
        if at in telling and _saw(step, X, target):
            return True
        if at < telling[-1] and hasattr(step, "transform"):
            X = step.transform(X)
    return False


def _keeps_evidence(step: Any) -> bool:
    inside = [own for own, _ in _parts(step)]
    return (
        isinstance(step, TargetEncoder)
        or bool(_neighbours(step))
        or any(map(_keeps_evidence, inside))
    )


def _parts(step: Any) -> list[tuple[Any, Any]]:
    """The steps within a step, and the columns that each takes."""
    if isinstance(step, ColumnTransformer):
        return [(own, columns) for _, own, columns in step.transformers_ if np.size(columns)]
    listed = step.steps if isinstance(step, Pipeline) else getattr(step, "transformer_list", [])
    return [(own, slice(None)) for _, own in listed if isinstance(own, BaseEstimator)]


def _neighbours(sampler: Any) -> Any:
    """The stored rows of SMOTE and its like, which are those of the last class that it filled."""
    own = getattr(sampler, "nn_k_", getattr(sampler, "nn_", None))
    return own if hasattr(sampler, "fit_resample") and hasattr(own, "n_samples_fit_") else None


def _saw(step: Any, X: Any, target: Target) -> bool:
    if isinstance(step, TargetEncoder):
        return _encoder_saw(step, X, target)
    if isinstance(step, Pipeline):
        return steps_saw([own for own, _ in _parts(step)], X, target)
    if isinstance(step, ColumnTransformer | FeatureUnion):
        telling = (part for part in _parts(step) if _keeps_evidence(part[0]))
        return any(_saw(own, _safe_indexing(X, at, axis=1), target) for own, at in telling)
    stored = _neighbours(step)
    if stored.n_features_in_ != X.shape[1]:  # it has encoded them in a way of its own
        return False
    X = X.to_numpy() if hasattr(X, "to_numpy") else X
    by_class = (np.flatnonzero(target.values == label) for label in np.unique(target.values))
    return any(neighbours_saw(stored, take_rows(X, rows)) for rows in by_class)


def neighbours_saw(model: Any, X: Any) -> bool:
    """Whether most rows are stored once. Rows that are stored often recur in fresh data too."""
    if model.n_samples_fit_ < 3:
        return False
    distances, _ = model.kneighbors(spread_rows(X, _PROBED_ROWS)[1], 2)
    stored_once = distances[:, 0] < 1e-4 * distances[:, 1]
    return bool(stored_once.sum() >= max(10, len(distances) / 2))


def _encoder_saw(encoder: TargetEncoder, X: Any, target: Target) -> bool:
    encoded = np.asarray(encoder.transform(X))
    if encoder.classes_ is None:
        truth = target.labels.astype(np.float64)[:, None]
    else:
        truth = target.labels[:, None] == encoder.classes_[len(encoder.classes_) == 2 :]
    by_column = encoded.reshape(count_rows(X), -1, truth.shape[1]).swapaxes(0, 1)
    codes = (pd.factorize(cells, use_na_sentinel=False)[0] for _, cells in pd.DataFrame(X).items())
    chances = list(map(_chance, codes, truth[:, -1] - by_column[:, :, -1]))
    return min(chances) * len(chances) < MOST_CHANCE


def _chance(category: Array, residuals: Array) -> float:
    """How likely fresh rows are to cancel each other's residuals within categories as these do.

    Two fresh rows of a category err alike, if anything. The rows that a mean was taken over must
    err in opposite ways.
    """
    sums, squares, fourths = (np.bincount(category, residuals**power) for power in (1, 2, 4))
    shared = np.bincount(category) > 1
    pairs, total = (squares**2 - fourths).sum(), squares[shared].sum()
    if pairs <= 1e-12 * total**2:
        return 1.0
    # Counts of labels can cancel exactly by chance, so they are taken to be one row out.
    freedom, found = total**2 / pairs, (sums[shared] ** 2).sum() + (residuals**2).max()
    return float(special.chdtr(freedom, freedom * found / total))
