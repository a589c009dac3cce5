"""Vectors for Numba kernels. LLVM lowers them to AVX-512, AVX2 or NEON, with the same results on each.

A vector has a fixed number of lanes of one type. Operators work lane by lane, between two vectors of one
type or with a number on the right, which is converted to the lanes' type. Comparisons give a mask.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any  # in annotations


class _Lanes(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(
            manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.width)
        )


def _operation(define: Callable[..., Any]) -> Any:
    """`define` takes the arguments' types, and gives the signature and a function that emits the code."""
    return intrinsic(prefer_literal=True)(define)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, lanes: _Lanes) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(lanes).as_pointer())


def _spread(context: Any, builder: Any, value: Any, value_type: Any, lanes: _Lanes) -> Any:
    if isinstance(value_type, _Lanes):
        return value
    number = context.cast(builder, value, value_type, lanes.dtype)
    one = builder.insert_element(context.get_value_type(lanes)(None), number, cgutils.int32_t(0))
    return _pick(builder, one, one, [0] * lanes.width)


def _pick(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(order))(list(order)))


@_operation
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`array.flat[index : index + width]`, unchecked. The width is a constant."""
    lanes = _Lanes(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], lanes), align=1)

    return lanes(array, types.intp, width), emit


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`array.flat[index : index + width] = vector`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector), align=1)

    return (types.none(array, types.intp, vector), emit) if array.dtype == vector.dtype else None


@_operation
def full(_: Any, width: Any, number: Any) -> Any:
    """The number in every lane."""
    lanes = _Lanes(types.unliteral(number), width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[1], number, lanes)

    return lanes(width, number), emit


@_operation
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, always in the same order. The width is a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        add = builder.fadd if isinstance(vector.dtype, types.Float) else builder.add
        sums = args[0]
        while (width := sums.type.count) > 1:
            sums = add(*(_pick(builder, sums, sums, range(at, at + width // 2)) for at in (0, width // 2)))
        return builder.extract_element(sums, cgutils.int32_t(0))

    return vector.dtype(vector), emit


def _define_operator(function: Any, on_integers: str | None, on_floats: str | None) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            return (
                left
                if isinstance(left, _Lanes) and (right == left or isinstance(right, types.Number))
                else None
            )

        return result

    @lower_builtin(function, _Lanes, _Lanes)
    @lower_builtin(function, _Lanes, types.Number)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, other = signature.args
        instruction = on_floats if isinstance(lanes.dtype, types.Float) else on_integers
        return getattr(builder, str(instruction))(args[0], _spread(context, builder, args[1], other, lanes))


for _functions, _on_integers, _on_floats in [
    ((operator.add, operator.iadd), "add", "fadd"),
    ((operator.sub, operator.isub), "sub", "fsub"),
    ((operator.mul, operator.imul), "mul", "fmul"),
    ((operator.truediv,), None, "fdiv"),
]:
    for _function in _functions:
        _define_operator(_function, _on_integers, _on_floats)
