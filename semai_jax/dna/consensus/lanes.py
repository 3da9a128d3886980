"""Sixteen floats as one value inside numba functions.

The pair HMM keeps a row of its band in one such value. numba does not vectorise a recurrence that
shifts between lanes, so the vectors are spelled out for LLVM, which fits them to any processor.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANES = 16

Floats = NDArray[np.float32]

intrinsic: Any = extending.intrinsic  # Its stubs do not drop the first argument as it does.

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ["contract"]


def aligned_zeros(count: int) -> Floats:
    """Starts on a cache line, so that no row of lanes straddles two."""
    spare = np.zeros(count + LANES, np.float32)
    skip = -spare.ctypes.data // 4 % LANES
    return spare[skip : skip + count]


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _shuffle(builder: Any, vector: Any, sources: list[int]) -> Any:
    """Lane i takes lane `sources[i]`, or zero if there is none."""
    picks = [source if 0 <= source < LANES else LANES for source in sources]
    mask = ir.Constant(ir.VectorType(ir.IntType(32), LANES), picks)
    return builder.shuffle_vector(vector, ir.Constant(_VECTOR, None), mask)


def _arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    """Defines `lanes op lanes` and `lanes op number`."""

    @type_callable(operation)
    def typer(context: Any) -> Any:
        return lambda left, right: _lanes if left == _lanes else None

    @lower_builtin(operation, _Lanes, _Lanes)
    @lower_builtin(operation, _Lanes, types.Float)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = args
        if signature.args[1] != _lanes:
            number = context.cast(builder, right, signature.args[1], types.float32)
            first = builder.insert_element(ir.Constant(_VECTOR, None), number, ir.IntType(32)(0))
            right = _shuffle(builder, first, [0] * LANES)
        return getattr(builder, instruction)(left, right, flags=_FUSED)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = cgutils.create_struct_proxy(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, floats: Any, start: Any) -> Any:
    """`floats[start : start + LANES]`, with no check of bounds."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4, typ=_VECTOR)

    return _lanes(floats, types.intp), lower


@intrinsic
def store(typing: Any, floats: Any, start: Any, value: Any) -> Any:
    """`floats[start : start + LANES] = value`, with no check of bounds."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return types.none(floats, types.intp, _lanes), lower


@intrinsic(prefer_literal=True)
def shift(typing: Any, value: Any, distance: Any) -> Any:
    """Moves lane i to lane i + distance, a constant, and fills with zeros."""
    if not isinstance(distance, types.IntegerLiteral):
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], [i - distance.literal_value for i in range(LANES)])

    return _lanes(_lanes, distance), lower


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector,) = args
        for half in (8, 4, 2, 1):
            vector = builder.fadd(
                vector, _shuffle(builder, vector, [i ^ half for i in range(LANES)])
            )
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(_lanes), lower


@intrinsic
def maximum(typing: Any, value: Any, floor: Any) -> Any:
    """Raises each lane to at least a number."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), args[1], ir.IntType(32)(0))
        least = _shuffle(builder, first, [0] * LANES)
        return builder.select(builder.fcmp_ordered("<", args[0], least), least, args[0])

    return _lanes(_lanes, types.float32), lower


@intrinsic
def prefetch(typing: Any, floats: Any, start: Any) -> Any:
    """Starts to bring `floats[start]` into the second-level cache. It may be out of bounds."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, locality, of_data = word(0), word(2), word(1)
        builder.call(function, [address, to_read, locality, of_data])
        return context.get_dummy_value()

    return types.none(floats, types.intp), lower
