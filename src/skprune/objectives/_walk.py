"""The two halves of a walk's step, for every cursor.

They are compiled into kernels in other files: after editing them, delete numba's cache.
"""

import numpy as np

from skprune._base.jit import kernel
from skprune._base.typing import Array


@kernel
def list_flips(counts: Array, bias: Array, members: Array, steps: Array) -> int:
    """Write out the members that are not locked and their flips. Returns how many there are."""
    n_free = 0
    for member in range(len(bias)):
        members[n_free], steps[n_free] = member, -1 if counts[member] else 1
        n_free += bias[member] < np.inf
    return n_free


@kernel
def lock_best(tried: Array, members: Array, n_free: int, bias: Array) -> int:
    """Lock the first of the flips with the lowest biased loss. Returns its position."""
    best, lowest = 0, np.inf
    for index in range(n_free):
        if tried[index] + bias[members[index]] < lowest:
            best, lowest = index, tried[index] + bias[members[index]]
    bias[members[best]] = np.inf
    return best
