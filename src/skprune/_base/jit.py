"""How every kernel is compiled.

Kernels are serial and release the GIL: numba's own threading is unsafe under fork. They return
scalars or nothing, because Ctrl-C during a kernel that returns arrays becomes a SystemError. A
kernel stays in the file of the kernels it calls, as numba's cache misses edits to other files.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use, and cache on disk where any cache folder is writable."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # a read-only install with no writable home
        return cast(Function, numba.njit(**options)(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return kernel(function, _nrt=False)


def reduction_kernel(function: Function) -> Function:
    """A kernel whose floating-point sums may be reordered, so that they vectorise."""
    return kernel(function, fastmath={"reassoc", "contract"})


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    options: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


@intrinsic
def _population_count(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


popcount: Any = _population_count

# Casts for use in kernels. Unsigned indices skip the test for negative ones, and a cast constant
# keeps numba from compiling a callee again for each literal value.
int16: Any = np.int16
int32: Any = np.int32
int64: Any = np.int64
uint64: Any = np.uint64
