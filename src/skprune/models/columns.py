"""The columns that a whole model takes."""

from __future__ import annotations

from typing import Any

from skprune.models.inputs import Inputs, sklearn_inputs
from skprune.models.registry import adapt
from skprune.models.wrappers import unwrap


def inputs_of(model: Any) -> Inputs:
    """For a pipeline, what its first step takes."""
    wrapped = unwrap(model)
    if wrapped.transformers:
        return sklearn_inputs(wrapped.transformers[0])
    try:
        return adapt(wrapped.ensemble).inputs
    except TypeError:  # not an ensemble
        return sklearn_inputs(wrapped.ensemble)
