"""A numba type for eight float32 numbers, so that kernels work on a leaf's classes at once.

A loop over a few classes is too short for the compiler to vectorise by itself. Tables therefore
have one column or a multiple of `LANES`, and are indexed as if flat.
"""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def padded(width: int) -> int:
    return 1 if width == 1 else -(-width // LANES) * LANES


class Lanes(numba.types.Type):
    def __init__(self) -> None:
        super().__init__("skprune.Lanes")


_LANES = Lanes()
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def _load(typing_context: Any, table: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(table, numba.int64), generate


@intrinsic
def _store(typing_context: Any, table: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return numba.void(table, numba.int64, lanes), generate


@intrinsic
def _repeat(typing_context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    return _LANES(numba.float32), generate


@intrinsic
def _total(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, order = arguments[0], ir.VectorType(cgutils.int32_t, LANES)
        for gap in 4, 2, 1:
            swapped = order([lane ^ gap for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, swapped))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return numba.float32(lanes), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing_context: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _LANES(first, second), generate

    call: Any = apply

    @overload(operation, jit_options={"forceinline": True})
    def choose(first, second):  # type: ignore[no-untyped-def]  # numba compares the signatures
        return (lambda first, second: call(first, second)) if first == second == _LANES else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

load: Any = _load
store: Any = _store
repeat: Any = _repeat
total: Any = _total
