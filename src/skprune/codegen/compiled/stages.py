"""Stages: compiled functions with their tables, run one after another on each block of rows.

Stages are called through their addresses. So each is compiled and cached by itself, only if some
model needs it, and a call from Python converts three integers however many tables there are.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model
from numpy.typing import DTypeLike

from skprune._base.jit import kernel
from skprune._base.typing import Array
from skprune.codegen.compiled.simd import primitive

#: The bytes in a cache line. Tables and buffers start on one, and may be read one past their end.
LINE = 64
#: A kernel's view of an array or a buffer.
Pointer = Any
_I64 = ir.IntType(64)


@dataclass(frozen=True)
class Buffer:
    """Working memory, which each call has to itself."""

    start: int
    dtype: np.dtype


@dataclass(frozen=True)
class Address:
    """The start of the caller's block of rows or of outputs, which is kept at byte `start`."""

    start: int
    dtype: np.dtype


@dataclass(frozen=True)
class Constant:
    """A number that a stage is compiled for."""

    value: int


#: The bytes from one of the caller's rows to the next, and from one column to the next.
STRIDES = Buffer(16, np.dtype(np.int64))
#: A stage sets this if it meets a row that the model refuses.
REFUSED = Buffer(32, np.dtype(np.int64))


def rows_address(dtype: DTypeLike) -> Address:
    return Address(0, np.dtype(dtype))


def output_address(dtype: DTypeLike) -> Address:
    return Address(8, np.dtype(dtype))


class Grid(NamedTuple):
    """A buffer with a number for each of several things and each row of a block."""

    cells: Pointer
    stride: int  #: From one thing to the next.


class Memory:
    """Hands out buffers, end to end, for blocks of `n_rows`."""

    def __init__(self, n_rows: int) -> None:
        self.n_rows, self.n_bytes = n_rows, LINE

    def buffer(self, dtype: DTypeLike, size: int) -> Buffer:
        buffer = Buffer(self.n_bytes, np.dtype(dtype))
        self.n_bytes += whole(int(size) * buffer.dtype.itemsize, LINE) + LINE
        return buffer

    def grid(self, dtype: DTypeLike, n_things: int, lanes: int = 1) -> Grid:
        """`lanes` is the size of the vectors that will be read from it, even for one row."""
        # A stride that is a power of two would crowd a few sets of the cache.
        stride = self.n_rows + LINE // np.dtype(dtype).itemsize if self.n_rows > 1 else lanes
        return Grid(self.buffer(dtype, n_things * stride), stride)


def whole(size: Any, unit: int) -> Any:
    """Round up to a multiple."""
    return -(-size // unit) * unit


def table(values: Any, dtype: DTypeLike | None = None) -> Array:
    """A flat copy that starts on a cache line, with a line to spare."""
    values = np.asarray(values, dtype)
    aligned = zeros(values.size, values.dtype)
    aligned.reshape(values.shape)[...] = values
    return aligned


def indices(*columns: Any) -> Array:
    """A table with one int32 from each column in turn."""
    stacked = np.column_stack(np.broadcast_arrays(*columns))
    if stacked.max(initial=0) > np.iinfo(np.int32).max:
        raise ValueError("This model is too large to compile: its tables pass 2**31 entries.")
    return table(stacked, np.int32)


def zeros(size: int, dtype: DTypeLike) -> Array:
    """A table of zeros."""
    n_bytes = size * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + 2 * LINE, np.uint8)
    return raw[-raw.ctypes.data % LINE :][:n_bytes].view(dtype)


class _Packed(types.Type):
    """The address of a named tuple's fields, each in eight bytes."""

    def __init__(self, cls: type, members: tuple[tuple[str, Any], ...]) -> None:
        self.cls, self.members = cls, members
        super().__init__(f"{cls.__name__}({', '.join(f'{a} {b}' for a, b in members)})")


register_model(_Packed)(models.OpaqueModel)


@primitive
def unpack(_: Any, packed: Any, memory: Any) -> Any:
    """A stage's named tuple, with pointers for its arrays, buffers and addresses."""
    fields = types.NamedTuple([member for _, member in packed.members], packed.cls)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words, found = builder.bitcast(values[0], _I64.as_pointer()), []
        for place, (role, member) in enumerate(packed.members):
            value, kind = (
                builder.load(builder.gep(words, [_I64(place)])),
                context.get_value_type(member),
            )
            if role == "table":
                value = builder.inttoptr(value, kind)
            elif role == "buffer":
                value = builder.bitcast(builder.gep(values[1], [value]), kind)
            elif role == "address":
                value = builder.bitcast(builder.gep(values[1], [value]), kind.as_pointer())
                value = builder.load(value)
            found.append(builder.bitcast(value, kind))
        return context.make_tuple(builder, fields, found)

    return fields(packed, memory), lower


def _field(value: Any) -> tuple[str, Any, bytes]:
    """A field's role, its type in a kernel, and its eight bytes."""
    if isinstance(value, np.ndarray):
        return "table", _pointer(value.dtype), struct.pack("Q", value.ctypes.data)
    if isinstance(value, Buffer | Address):
        role = "buffer" if isinstance(value, Buffer) else "address"
        return role, _pointer(value.dtype), struct.pack("q", value.start)
    if isinstance(value, Constant):
        return "number", types.literal(int(value.value)), struct.pack("q", value.value)
    if isinstance(value, float):
        return "number", types.float64, struct.pack("d", value)
    return "number", types.int64, struct.pack("q", value)


@cache
def _pointer(dtype: np.dtype) -> Any:
    return types.CPointer(numba.from_dtype(dtype))


@cache
def _compiled(function: Callable[..., None], cls: Any, members: Any) -> Any:
    signature = types.none(_Packed(cls, members), types.CPointer(types.uint8), types.int64)
    try:
        return numba.cfunc(signature, cache=True, error_model="numpy")(function)
    except RuntimeError:  # a read-only install with no writable home
        return numba.cfunc(signature, error_model="numpy")(function)


class Stage:
    """A function of ``(packed, memory, n_rows)``, and the named tuple that it will `unpack`."""

    def __init__(self, function: Callable[[Any, Any, int], None], fields: Any) -> None:
        roles, kinds, words = zip(*map(_field, fields), strict=True)
        compiled = _compiled(function, fields.__class__, tuple(zip(roles, kinds, strict=True)))
        # The kernels hold only addresses, so this keeps the tables alive.
        self._fields, self._packed = fields, np.frombuffer(b"".join(words), np.int64).copy()
        self.addresses = compiled.address, self._packed.ctypes.data


class StageList:
    """Stages that turn rows into outputs. `run` takes its `address`."""

    def __init__(self, stages: Sequence[Stage], memory: Memory) -> None:
        head = len(stages), memory.n_rows, memory.n_bytes
        self._stages = stages
        self._words = np.array([*head, *(a for stage in stages for a in stage.addresses)], np.int64)
        self.address: int = self._words.ctypes.data


# Where NumPy's PyArrayObject, part of its stable binary interface, keeps these three pointers.
_DATA, _SHAPE, _STRIDES = (object.__basicsize__ // 8 + field for field in (0, 2, 3))
_allocate: Any = types.ExternalFunction("PyMem_RawMalloc", types.int64(types.int64))
_free: Any = types.ExternalFunction("PyMem_RawFree", types.none(types.int64))


@primitive
def _words(_: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], _I64.as_pointer())

    return types.CPointer(types.int64)(types.int64), lower


@primitive
def _call(_: Any, function: Any, packed: Any, memory: Any, n_rows: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, cgutils.voidptr_t, _I64])
        pointers = [builder.inttoptr(value, cgutils.voidptr_t) for value in values[1:3]]
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), [*pointers, values[3]])

    return types.none(*[types.int64] * 4), lower


@kernel
def _run(plan_address: int, rows_id: int, out_id: int) -> int:
    plan, rows, out = _words(plan_address), _words(rows_id), _words(out_id)
    n_stages, block, n_rows = plan[0], plan[1], _words(rows[_SHAPE])[0]
    allocated = _allocate(plan[2] + LINE)
    if allocated == 0:
        raise MemoryError
    memory = (allocated + LINE - 1) & -LINE
    head, strides = _words(memory), _words(rows[_STRIDES])
    head[2], head[3], head[4] = strides[0], strides[1], 0
    first = 0
    while first < n_rows:
        head[0] = rows[_DATA] + first * strides[0]
        head[1] = out[_DATA] + first * _words(out[_STRIDES])[0]
        for stage in range(n_stages):
            _call(plan[3 + 2 * stage], plan[4 + 2 * stage], memory, min(block, n_rows - first))
        first += block
    refused = head[4]
    _free(allocated)
    return refused


@cache
def runner() -> Callable[[int, int, int], int]:
    """The function ``run(plan.address, id(rows), id(out))``, which gives `REFUSED`.

    It checks nothing: `rows` must be a matrix of the plan's type and width, in any order, and
    `out` a C-ordered array with a row for each. numba's own reading of arrays would cost more
    than a small model does, and would compile again for each order and for read-only arrays.
    """
    dispatcher: Any = _run
    run: Callable[[int, int, int], int] = dispatcher.compile((types.int64,) * 3)
    return run
