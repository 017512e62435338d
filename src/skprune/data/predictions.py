"""Check the arrays that a caller builds a pool from."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skprune._base.checks import check_amounts
from skprune._base.typing import Array


def holds_text(votes: Any) -> bool:
    if not isinstance(votes, list | tuple):
        return False
    return any(
        isinstance(row, list | tuple) and any(isinstance(vote, str) for vote in row)
        for row in votes
    )


def check_member_weights(member_weights: ArrayLike | None, n_members: int) -> Array | None:
    if member_weights is None:
        return None
    weights = check_amounts("member_weights", member_weights, n_members, "member")
    if not weights.all():
        raise ValueError("member_weights holds a zero. Leave members with no say out of the pool.")
    return None if (weights == weights[0]).all() else weights


def as_floats(given: ArrayLike) -> Array:
    array = np.asarray(given)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def as_finite(name: str, given: ArrayLike) -> Array:
    array = as_floats(given)
    # A sum finds NaN and infinity without a copy of a memory-mapped array.
    with np.errstate(invalid="ignore"):
        finite = np.isfinite(array.sum(dtype=np.float64))
    if not finite:
        raise ValueError(
            f"{name} holds NaN or infinity. Every member needs a finite prediction for every "
            "row: drop those members or rows."
        )
    return array


def check_shape(name: str, array: Array, *axes: str) -> None:
    if array.ndim != len(axes):
        raise ValueError(f"{name} has shape {array.shape}, but needs ({', '.join(axes)}).")
    for axis, length in zip(axes, array.shape, strict=True):
        if length == 0:
            raise ValueError(f"{name} has no {axis} (shape {array.shape}). It needs at least one.")


def check_probabilities(probabilities: Array) -> None:
    ones = np.ones(probabilities.shape[-1], probabilities.dtype)
    for member, own in enumerate(probabilities):
        off_sum = own.ndim == 2 and np.abs(own @ ones - 1).max() > 1e-2
        if off_sum or not (own.min() >= -1e-6 and own.max() <= 1 + 1e-6):
            as_finite("probabilities", own)
            raise ValueError(
                f"Member {member}'s probabilities run from {own.min():g} to {own.max():g}, but "
                "must lie in [0, 1] and sum to 1 on each row. Pass predict_proba's output, not "
                "scores or percentages."
            )
