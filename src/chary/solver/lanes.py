"""A Numba value that holds one float for each of several rewards, as an explicit LLVM vector.

The width is part of the type, so one kernel compiles to scalar code for one reward and to vector code for many. LLVM
splits the vector to suit the processor. `load` and `store` treat a contiguous float64 array as a run of such vectors,
and like `at` they check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes{width}")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.width))


def aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 8)
    skip = -spare.ctypes.data % 64 // 8
    return spare[skip : skip + size].reshape(shape)


def _element(context: Any, builder: Any, signature: Any, args: Any, width: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(data, [builder.mul(index, index.type(width))], inbounds=True)


def _spread(builder: Any, value: Any, width: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), width), [0] * width))


def _lanewise(build: Callable[..., Any], *kinds: Any) -> Any:
    """Type an operation on lanes, in which a plain float stands for the same value in every lane."""
    result = next(kind for kind in kinds if isinstance(kind, Lanes))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return build(builder, *(_spread(builder, value, result.width) for value in args))

    return result(*(kind if kind == result else types.float64 for kind in kinds)), generate


@intrinsic
def zeros(typing: Any, width: Any) -> Any:
    """Lanes of 0, as many as the tuple `width` has items."""
    kind = Lanes(len(width))
    return kind(width), lambda context, *_: ir.Constant(context.get_value_type(kind), [0.0] * kind.width)


@intrinsic
def at(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]`, without the test for a negative index."""
    return array.dtype(array, index), lambda context, builder, signature, args: builder.load(
        _element(context, builder, signature, args, 1)
    )


@intrinsic
def load(typing: Any, array: Any, index: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _element(context, builder, signature, args, like.width)
        return builder.load(builder.bitcast(pointer, args[2].type.as_pointer()), align=8)

    return like(array, index, like), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _element(context, builder, signature, args, value.width)
        builder.store(args[2], builder.bitcast(pointer, args[2].type.as_pointer()), align=8)

    return types.void(array, index, value), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, word = _element(context, builder, signature, args, like.width), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, like.width, 8):
            builder.call(
                fetch,
                [builder.bitcast(builder.gep(pointer, [word(line)]), cgutils.voidptr_t), word(0), word(3), word(1)],
            )

    return types.void(array, index, like), generate


@intrinsic
def where_above(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(
        lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered(">", a, b), x, y), a, b, then, otherwise
    )


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), a, b)


@intrinsic
def magnitude(typing: Any, a: Any) -> Any:
    def build(builder: Any, a: Any) -> Any:
        name = f"llvm.fabs.v{a.type.count}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type]), name), [a]
        )

    return _lanewise(build, a)


@intrinsic
def lane_sum(typing: Any, a: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), args[0].type])
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{a.width}f64")
        return builder.call(add, [ir.DoubleType()(-0.0), args[0]], fastmath=["reassoc"])

    return types.float64(a), generate


@intrinsic
def all_within(typing: Any, a: Any, limit: Any) -> Any:
    """Whether a <= limit in every lane. NaN is not within anything."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(
            builder.fcmp_unordered(">", args[0], _spread(builder, args[1], a.width)), ir.IntType(a.width)
        )
        return builder.icmp_unsigned("==", bits, bits.type(0))

    return types.boolean(a, limit), generate


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]), a, b)

    @overload(symbol)
    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the lambda's signature, to the letter.
        return (lambda a, b: apply(a, b)) if isinstance(a, Lanes) or isinstance(b, Lanes) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
