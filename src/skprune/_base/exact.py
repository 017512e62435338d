"""Integer stand-ins for weights and costs, so that sums compare exactly in any order."""

import numpy as np

from skprune._base.typing import Array


def as_integers(amounts: Array, most: float = 2.0**61) -> Array:
    """Integers in the proportions of `amounts` that sum to about `most` or less.

    The scale is a power of two, so whole numbers and halves lose nothing.
    """
    exponent = int(np.floor(np.log2(most) - np.log2(amounts.sum())))
    return np.rint(np.ldexp(amounts, exponent)).astype(np.int64)
