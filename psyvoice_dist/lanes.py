"""Vectors for Numba kernels. LLVM lowers them to AVX-512, AVX2 or NEON, with the same results on each.

A vector has a fixed number of lanes of one type. Operators work lane by lane, between two vectors of one
type or with a number on the right, which is converted to the lanes' type. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any  # in annotations
CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Any:
    """An array that starts on a cache line, so that no vector of it straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


class _Lanes(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")  # type: ignore[no-untyped-call, unused-ignore]

    @property
    def is_real(self) -> bool:
        return isinstance(self.dtype, types.Float)


@register_model(_Lanes)  # type: ignore[untyped-decorator, unused-ignore]
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        lane = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(lane, lanes.width))


def _operation(define: Callable[..., Any]) -> Any:
    """`define` takes the arguments' types, and gives the signature and a function that emits the code."""
    return intrinsic(prefer_literal=True)(define)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    if isinstance(array_type, types.Array):
        array = context.make_array(array_type)(context, builder, array).data
    return builder.gep(array, [index], inbounds=True)


def _spread(context: Any, builder: Any, value: Any, value_type: Any, lanes: _Lanes) -> Any:
    if isinstance(value_type, _Lanes):
        return value
    number = context.cast(builder, value, value_type, lanes.dtype)
    one = builder.insert_element(context.get_value_type(lanes)(None), number, cgutils.int32_t(0))
    return _pick(builder, one, [0] * lanes.width)


def _pick(builder: Any, vector: Any, order: Iterable[int]) -> Any:
    """The lanes named. Those past the end are zero."""
    lanes = list(order)
    return builder.shuffle_vector(
        vector, vector.type(None), ir.VectorType(cgutils.int32_t, len(lanes))(lanes)
    )


@_operation
def at(_: Any, array: Any, index: Any) -> Any:
    """A pointer to `array.flat[index]`. Indexing it skips the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _address(context, builder, array, *args)

    return types.CPointer(array.dtype)(array, types.intp), emit


@_operation
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`array.flat[index : index + width]`, of a contiguous array or a pointer. The width is a constant."""
    lanes = _Lanes(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1])
        return builder.load(builder.bitcast(address, context.get_value_type(lanes).as_pointer()), align=1)

    return lanes(array, types.intp, width), emit


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`array.flat[index : index + width] = vector`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1])
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return (types.none(array, types.intp, vector), emit) if array.dtype == vector.dtype else None


@_operation
def full(_: Any, width: Any, number: Any) -> Any:
    """The number in every lane."""
    lanes = _Lanes(types.unliteral(number), width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[1], number, lanes)

    return lanes(width, number), emit


@_operation
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """A vector of signed integers as floats, or as wider integers."""
    lanes = _Lanes(dtype.instance_type, vector.width)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return (builder.sitofp if lanes.is_real else builder.sext)(args[0], context.get_value_type(lanes))

    return lanes(vector, dtype), emit


@_operation
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as another type of the same size."""
    lanes = _Lanes(dtype.instance_type, vector.width)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(lanes))

    return lanes(vector, dtype), emit


@_operation
def halves(_: Any, vector: Any) -> Any:
    """The low and the high 32 bits of eight int64, both in the order 0 1 4 5 2 3 6 7, which is AVX2's cheapest."""
    lanes = _Lanes(types.int32, 8)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = builder.bitcast(args[0], ir.VectorType(cgutils.int32_t, 16))
        parts = [_pick(builder, words, (2 * i + high for i in (0, 1, 4, 5, 2, 3, 6, 7))) for high in (0, 1)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(lanes, 2)(vector), emit


@_operation
def running_total(_: Any, vector: Any) -> Any:
    """In each lane, the sum of the integers up to and including it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, width, run = args[0], vector.width, 1
        while run < width:  # every other run of lanes takes the total of the run before it
            order = (i // run * run - 1 if i & run else width for i in range(width))
            sums, run = builder.add(sums, _pick(builder, sums, order)), 2 * run
        return sums

    return vector(vector), emit


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_signed(">", first, second), first, second)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine a power of two of lanes, always in the same order."""
    while half := vector.type.count // 2:
        vector = combine(_pick(builder, vector, range(half)), _pick(builder, vector, range(half, 2 * half)))
    return builder.extract_element(vector, cgutils.int32_t(0))


@_operation
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], builder.fadd if vector.is_real else builder.add)

    return vector.dtype(vector), emit


@_operation
def largest(_: Any, vector: Any) -> Any:
    """The largest of a vector's signed integers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], lambda first, second: _larger(builder, first, second))

    return vector.dtype(vector), emit


def _less(builder: Any, first: Any, second: Any) -> Any:
    """All bits set where it holds, and none where it does not."""
    return builder.sext(builder.icmp_signed("<", first, second), first.type)


def _define(function: Any, on_integers: Any, on_floats: Any) -> None:
    def infer(left: Any, right: Any) -> Any:
        if isinstance(left, _Lanes) and (right == left or isinstance(right, types.Number)):
            return left if (on_floats if left.is_real else on_integers) else None
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, other = signature.args
        instruction = on_floats if lanes.is_real else on_integers
        return instruction(builder, args[0], _spread(context, builder, args[1], other, lanes))

    type_callable(function)(lambda context: infer)
    lower_builtin(function, _Lanes, _Lanes)(emit)
    lower_builtin(function, _Lanes, types.Number)(emit)


def maximum(first: Vector, second: Vector) -> Vector:
    """The larger signed integer, lane by lane."""
    raise NotImplementedError("Only compiled code can call this")


for _functions, _on_integers, _on_floats in [
    ((operator.add, operator.iadd), ir.IRBuilder.add, ir.IRBuilder.fadd),
    ((operator.sub, operator.isub), ir.IRBuilder.sub, ir.IRBuilder.fsub),
    ((operator.mul, operator.imul), ir.IRBuilder.mul, ir.IRBuilder.fmul),
    ((operator.truediv,), None, ir.IRBuilder.fdiv),
    ((operator.and_,), ir.IRBuilder.and_, None),
    ((operator.or_,), ir.IRBuilder.or_, None),
    ((operator.lshift,), ir.IRBuilder.shl, None),
    ((operator.lt,), _less, None),
    ((maximum,), _larger, None),
]:
    for _function in _functions:
        _define(_function, _on_integers, _on_floats)
