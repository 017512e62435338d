"""Vectors for kernels. LLVM lowers them for any CPU; only `lookup` names instructions.

A vector takes Python's arithmetic, bit and comparison operators, with another or with a scalar.
Addresses are a pointer and an index, and nothing is checked against bounds.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# numba's cache is keyed on these features too, so cached kernels always agree with the constants.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
#: The bytes in a register that can be permuted by a vector of indices, or 0 if there is none.
PERMUTE_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx2" in _FEATURES else 0
#: The bytes in a register.
REGISTER_BYTES = PERMUTE_BYTES or 16

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def primitive(define: Callable[..., Any]) -> Any:
    """An intrinsic that may read constant arguments."""
    return intrinsic(prefer_literal=True)(define)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    order = list(order)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(order))(order))


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, vector.dtype)
    one = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _I32(0))
    return _shuffle(builder, one, one, [0] * vector.lanes)


def _vector_among(*operands: Any) -> Vector | None:
    vectors = {operand for operand in operands if isinstance(operand, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _define(function: Any, on_integers: str, on_floats: str = "", test: str = "") -> None:
    """Give vectors an operator, as an instruction for each kind of number."""

    def typer(a: Any, b: Any) -> Vector | None:
        vector = _vector_among(a, b)
        return Vector(types.boolean, vector.lanes) if vector and test else vector

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _vector_among(*signature.args)
        assert vector is not None
        pairs = zip(values, signature.args, strict=True)
        operands = [_spread(context, builder, value, given, vector) for value, given in pairs]
        name = on_floats if isinstance(vector.dtype, types.Float) else on_integers
        return getattr(builder, name)(*([test] if test else []), *operands)

    type_callable(function)(lambda context: typer)
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(lower)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "", "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
_define(operator.gt, "icmp_unsigned", "fcmp_ordered", ">")
_define(operator.lt, "icmp_unsigned", "fcmp_ordered", "<")
_define(operator.eq, "icmp_unsigned", "fcmp_ordered", "==")
_define(operator.ne, "icmp_unsigned", "fcmp_unordered", "!=")


def _at(builder: Any, pointer: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), kind.as_pointer())


def _dtype(kind: Any) -> Any:
    """The type of number that a NumPy class names, or that a pointer or a vector holds."""
    return kind.instance_type if isinstance(kind, types.NumberClass) else kind.dtype


@primitive
def load(_: Any, pointer: Any, index: Any, lanes: Any) -> Any:
    """``pointer[index : index + lanes]``."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(pointer.dtype, lanes.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(vector)
        return builder.load(_at(builder, values[0], values[1], kind), align=1)

    return vector(pointer, types.int64, lanes), lower


def _convert(context: Any, builder: Any, value: Any, given: Vector, dtype: Any) -> Any:
    if given.dtype == dtype:
        return value
    real, wider = isinstance(dtype, types.Float), dtype.bitwidth > given.dtype.bitwidth
    name = ("fpext" if wider else "fptrunc") if real else ("zext" if wider else "trunc")
    return getattr(builder, name)(value, context.get_value_type(Vector(dtype, given.lanes)))


@primitive
def store(_: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """``pointer[index : index + lanes] = vector``, widened or narrowed to fit."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = _convert(context, builder, values[2], vector, pointer.dtype)
        builder.store(value, _at(builder, values[0], values[1], value.type), align=1)

    return types.none(pointer, types.int64, vector), lower


@primitive
def convert(_: Any, vector: Any, kind: Any) -> Any:
    """Floats, or unsigned integers, at another width."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _convert(context, builder, values[0], vector, _dtype(kind))

    return Vector(_dtype(kind), vector.lanes)(vector, kind), lower


@primitive
def view(_: Any, vector: Any, kind: Any) -> Any:
    """The same bits as another type of number."""
    viewed = Vector(_dtype(kind), vector.lanes * vector.dtype.bitwidth // _dtype(kind).bitwidth)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(viewed))

    return viewed(vector, kind), lower


@primitive
def full(_: Any, value: Any, lanes: Any) -> Any:
    """A scalar in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, vector)

    return vector(value, lanes), lower


@primitive
def no_indices(_: Any, vector: Any) -> Any:
    """Zeros of the type that `lookup` needs in order to give a vector like this."""
    indices = Vector(types.Integer.from_bitwidth(vector.dtype.bitwidth, False), vector.lanes)
    return indices(vector), lambda context, *_: context.get_value_type(indices)(None)


@primitive
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    """As NumPy's. Either choice may be a scalar."""
    vector = _vector_among(yes, no)
    if vector is None:
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        spread = partial(_spread, context, builder)
        choices = spread(values[1], yes, vector), spread(values[2], no, vector)
        return builder.select(values[0], *choices)

    return vector(mask, yes, no), lower


@primitive
def interleave(_: Any, even: Any, odd: Any) -> Any:
    """The lanes of two vectors in turn."""
    order = [lane // 2 + lane % 2 * even.lanes for lane in range(2 * even.lanes)]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _shuffle(builder, values[0], values[1], order)

    return Vector(even.dtype, 2 * even.lanes)(even, odd), lower


@primitive
def transpose(_: Any, source: Any, start: Any, step: Any, target: Any, starts: Any) -> Any:
    """Copy a tile of 8 by 8. Its rows are `step` bytes apart, from byte `start` of `source`.

    Column c goes to `target`, from index ``starts[c]``.
    """
    vector = Vector(source.dtype, 8)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        base, rows = builder.bitcast(values[0], cgutils.voidptr_t), []
        for row in range(8):
            byte = builder.add(values[1], builder.mul(values[2], _I64(row)))
            own = builder.load(_at(builder, base, byte, context.get_value_type(vector)), align=1)
            rows.append(_convert(context, builder, own, vector, target.dtype))
        for span in 1, 2, 4:
            low = [lane + 8 - span if lane & span else lane for lane in range(8)]
            for row in (row for row in range(8) if not row & span):
                pair = rows[row], rows[row + span]
                rows[row] = _shuffle(builder, *pair, low)
                rows[row + span] = _shuffle(builder, *pair, [lane + span for lane in low])
        for column, own in enumerate(rows):
            index = builder.load(builder.gep(values[4], [_I64(column)]))
            builder.store(own, _at(builder, values[3], index, own.type), align=1)

    return types.none(source, types.int64, types.int64, target, starts), lower


@primitive
def read(_: Any, pointer: Any, byte: Any) -> Any:
    """The number that starts at any byte past a pointer."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        base = builder.bitcast(values[0], cgutils.voidptr_t)
        kind = context.get_value_type(pointer.dtype)
        return builder.load(_at(builder, base, values[1], kind), align=1)

    return pointer.dtype(pointer, types.int64), lower


@primitive
def shifted(_: Any, pointer: Any, index: Any) -> Any:
    """``pointer[index:]``."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return pointer(pointer, types.int64), lower


@primitive
def trailing_zeros(_: Any, word: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.uint64), lower


@primitive
def lookup(_: Any, pointer: Any, start: Any, size: Any, indices: Any) -> Any:
    """``pointer[start + indices % size]``, for a `size` that is a power of two.

    The indices are as wide as the entries. Up to 64 bytes past the table may be read.
    """
    if not isinstance(size, types.IntegerLiteral):
        return None
    vector, entries = Vector(pointer.dtype, indices.lanes), size.literal_value
    n_bytes = entries * pointer.dtype.bitwidth // 8

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[3].type
        table = _at(builder, values[0], values[1], kind.element)
        # Past four registers, choosing among them costs more than loading each entry.
        if n_bytes > 4 * PERMUTE_BYTES:
            found = _by_loads(builder, table, builder.and_(values[3], kind(entries - 1)))
        else:
            small = n_bytes < PERMUTE_BYTES
            wrapped = builder.and_(values[3], kind(entries - 1)) if small else values[3]
            lanes = 8 * PERMUTE_BYTES // kind.element.width
            pieces = [
                _shuffle(builder, wrapped, wrapped, range(first, first + lanes))
                for first in range(0, kind.count, lanes)
            ]
            pieces = [_by_permutes(builder, table, entries, piece) for piece in pieces]
            while len(pieces) > 1:
                pairs = zip(pieces[::2], pieces[1::2], strict=True)
                pieces = [_shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
            found = pieces[0]
        return builder.bitcast(found, context.get_value_type(vector))

    return vector(pointer, types.int64, size, indices), lower


def _by_loads(builder: Any, table: Any, indices: Any) -> Any:
    found = indices.type(None)
    for lane in map(_I32, range(indices.type.count)):
        entry = builder.load(builder.gep(table, [builder.extract_element(indices, lane)]))
        found = builder.insert_element(found, entry, lane)
    return found


def _by_permutes(builder: Any, table: Any, entries: int, indices: Any) -> Any:
    """Look one register of indices up."""
    kind, wide = indices.type, indices.type.element.width == 64

    def register(number: int) -> Any:
        return builder.load(_at(builder, table, _I64(number * kind.count), kind), align=1)

    def call(name: str, *operands: Any) -> Any:
        signature = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.x86.{name}")
        return builder.call(function, operands)

    if entries > kind.count * (2 if PERMUTE_BYTES == 64 else 1):
        half = entries // 2
        low = _by_permutes(builder, table, half, indices)
        high = _by_permutes(builder, builder.gep(table, [_I64(half)]), half, indices)
        is_high = builder.icmp_unsigned("!=", builder.and_(indices, kind(half)), kind(0))
        return builder.select(is_high, high, low)
    if entries > kind.count:
        name = f"avx512.vpermi2var.{'q' if wide else 'd'}.512"
        return call(name, register(0), indices, register(1))
    if PERMUTE_BYTES == 64:
        return call(f"avx512.permvar.{'di' if wide else 'si'}.512", register(0), indices)
    words = ir.VectorType(_I32, 8)
    if wide:
        # AVX2 permutes only 32-bit words, so entry i is asked for as words 2i and 2i + 1.
        twice = builder.bitcast(builder.add(indices, indices), words)
        indices = builder.or_(
            _shuffle(builder, twice, twice, sorted([0, 2, 4, 6] * 2)), words([0, 1] * 4)
        )
    return builder.bitcast(call("avx2.permd", builder.bitcast(register(0), words), indices), kind)
