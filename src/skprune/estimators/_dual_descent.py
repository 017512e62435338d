"""Solve a weighted hinge-loss SVM by dual coordinate descent.

Hsieh, Chang, Lin, Keerthi and Sundararajan (ICML 2008), with their shrinking. Sparse rows are
centred implicitly: with v the sum of the steps times the rows, and s the sum of the steps, the
weights are v - s * mean.
"""

import numpy as np

from skprune._base.jit import reduction_kernel, uint64
from skprune._base.typing import Array

# The kernel returns to Python after reading about this many cells.
_SLICE_CELLS = 5e7


@reduction_kernel
def descend(
    cells: Array,
    columns: Array,
    starts: Array,
    norms: Array,
    along_centre: Array,
    constant: float,
    signs: Array,
    bounds: Array,
    rows: Array,
    alpha: Array,
    total: Array,
    sums: Array,
    tol: float,
    passes: int,
    max_iter: int,
) -> tuple[int, bool]:
    """`columns` is empty for dense rows. `sums` holds s, and v times the mean."""
    dense, n_active, work = len(columns) == 0, len(rows), 0.0
    ceiling, floor = np.inf, -np.inf
    state = uint64(passes + 1)
    while passes < max_iter:
        passes += 1
        for index in range(n_active - 1, 0, -1):
            state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
            other = ((state >> uint64(32)) * uint64(index + 1)) >> uint64(32)
            rows[index], rows[other] = rows[other], rows[index]
        highest, lowest, index = 0.0, 0.0, 0
        while index < n_active:
            row = uint64(rows[index])
            start = starts[row]
            width = starts[row + uint64(1)] - start
            work += 10.0 + width
            score = 0.0
            if dense:
                for cell in range(width):
                    score += total[cell] * cells[start + cell]
            else:
                for cell in range(start, start + width):
                    score += total[columns[cell]] * cells[cell]
            score += sums[0] * (constant - along_centre[row]) - sums[1]
            slope, old = signs[row] * score - 1, alpha[row]
            if (old == 0 and slope > ceiling) or (old == bounds[row] and slope < floor):
                n_active -= 1
                rows[index], rows[n_active] = rows[n_active], rows[index]
                continue
            index += 1
            alpha[row] = min(max(old - slope / norms[row], 0.0), bounds[row])
            step = (alpha[row] - old) * signs[row]
            if step == 0:
                continue
            highest, lowest = max(highest, slope), min(lowest, slope)
            sums[0] += step
            sums[1] += step * along_centre[row]
            if dense:
                for cell in range(width):
                    total[cell] += step * cells[start + cell]
            else:
                for cell in range(start, start + width):
                    total[columns[cell]] += step * cells[cell]
        if highest - lowest > tol:
            ceiling, floor = highest if highest > 0 else np.inf, lowest if lowest < 0 else -np.inf
        elif n_active == len(rows):
            return passes, True
        else:
            n_active, ceiling, floor = len(rows), np.inf, -np.inf
        if work > _SLICE_CELLS:
            break
    return passes, False
