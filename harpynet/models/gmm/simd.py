"""SIMD vectors: 32 floats that kernels add and multiply as one value, in the processor's registers.

Numba vectorises simple loops by itself, but keeps no sum in registers across an outer loop, and
cannot vectorise a maximum or a logarithm. This module gives it the type that it lacks. `+`, `-`
and `*` work between vectors, and with a float32 on the right.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

SIMD_WIDTH = 32
Vector = Any  # for annotations

_FLOATS, _INTEGERS = (
    ir.VectorType(ir.FloatType(), SIMD_WIDTH),
    ir.VectorType(ir.IntType(32), SIMD_WIDTH),
)
_MANTISSA_BITS = 23
_ROOT_HALF_BITS = 0x3F3504F3  # of the float32 √½
# For each byte, the numbers of its set bits, and then of the others.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype("u4")
_FUSED = ["contract"]
_intrinsic: Any = intrinsic  # its type stub counts the typing context among the arguments


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_vector = _VectorType()


def _instruction(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turns a function that emits LLVM code for one or two operands into one for kernels."""

    def define(emit: Callable[..., Any]) -> Any:
        typed = result(*arguments), lambda _context, builder, _, values: emit(builder, *values)
        return intrinsic((lambda _, a: typed) if len(arguments) == 1 else (lambda _, a, b: typed))

    return define


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector at an index of a contiguous float32 array, taken as flat."""
    return _vector(array, types.intp), lambda *call: call[1].load(_address(*call), align=4)


@_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _vector), emit


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


repeated = _instruction(_vector, types.float32)(_repeat)


def _define_operator(symbols: tuple[Any, ...], name: str) -> None:
    apply = _instruction(_vector, _vector, _vector)(
        lambda builder, a, b: getattr(builder, name)(a, b, flags=_FUSED)
    )

    def choose(a: Any, b: Any) -> Any:
        if a == _vector:
            return (
                (lambda a, b: apply(a, b)) if b == _vector else lambda a, b: apply(a, repeated(b))
            )

    for symbol in symbols:
        overload(symbol, strict=False, jit_options={"forceinline": True})(choose)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


maximum = _instruction(_vector, _vector, _vector)(_maximum)


@_instruction(types.float32, _vector)
def largest(builder: Any, vector: Any) -> Any:
    signature = ir.FunctionType(ir.FloatType(), [_FLOATS])
    name = f"llvm.vector.reduce.fmax.v{SIMD_WIDTH}f32"
    reduce = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(reduce, [vector], fastmath=["nnan"])


@_instruction(types.uint32, _vector, types.float32)
def above(builder: Any, vector: Any, threshold: Any) -> Any:
    """A bit for each lane, set if it is above the threshold."""
    verdicts = builder.fcmp_ordered(">", vector, _repeat(builder, threshold))
    return builder.bitcast(verdicts, ir.IntType(SIMD_WIDTH))


@_intrinsic
def append_lanes(_: Any, array: Any, count: Any, lanes: Any, base: Any) -> Any:
    """After the first `count` of a uint32 array, write `base` plus the number of each bit that is
    set in `lanes`. Return the new count. Up to 8 more places are overwritten, to avoid a branch."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (_, count, lanes, base), eight = values, ir.VectorType(ir.IntType(32), 8)
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        table = context.insert_const_bytes(builder.module, _SET_BITS.tobytes())
        table = builder.bitcast(table, eight.as_pointer())
        bases = builder.insert_element(eight(None), base, base.type(0))
        bases = builder.shuffle_vector(bases, bases, eight(None))
        for first in range(0, SIMD_WIDTH, 8):
            byte = builder.and_(builder.lshr(lanes, lanes.type(first)), lanes.type(255))
            numbers = builder.add(builder.load(builder.gep(table, [byte]), align=1), bases)
            end = builder.bitcast(builder.gep(data, [count]), eight.as_pointer())
            builder.store(numbers, end, align=4)
            count = builder.add(count, builder.zext(builder.ctpop(byte), count.type))
            bases = builder.add(bases, eight(8))
        return count

    return types.int64(array, types.int64, types.uint32, types.uint32), emit


def _polynomial(builder: Any, x: Any, *coefficients: float) -> Any:
    """Horner's rule. The constant term comes first."""
    total = _FLOATS(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = builder.fadd(
            builder.fmul(total, x, flags=_FUSED), _FLOATS(coefficient), flags=_FUSED
        )
    return total


@_instruction(_vector, _vector)
def logarithm(builder: Any, x: Any) -> Any:
    """Within 1e-5. With x = m · 2^e and m near 1, ln x = e ln 2 + 2 artanh((m - 1) / (m + 1))."""
    bits, shift = builder.bitcast(x, _INTEGERS), _INTEGERS(_MANTISSA_BITS)
    e = builder.ashr(builder.sub(bits, _INTEGERS(_ROOT_HALF_BITS)), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(e, shift)), _FLOATS)
    z = builder.fdiv(builder.fsub(m, _FLOATS(1)), builder.fadd(m, _FLOATS(1)))
    artanh = builder.fmul(z, _polynomial(builder, builder.fmul(z, z), 2, 2 / 3, 2 / 5))
    return builder.fadd(builder.fmul(builder.sitofp(e, _FLOATS), _FLOATS(math.log(2))), artanh)


@_instruction(_vector, _vector)
def exponential(builder: Any, x: Any) -> Any:
    """Within 1 part in 1e4, for x from -80 to 0. With x = e ln 2 + r, e^x = 2^e · e^r."""
    x = _maximum(builder, x, _FLOATS(-80))
    e = builder.fptosi(_polynomial(builder, x, -0.5, 1 / math.log(2)), _INTEGERS)
    r = builder.fsub(x, builder.fmul(builder.sitofp(e, _FLOATS), _FLOATS(math.log(2))))
    power = builder.shl(builder.add(e, _INTEGERS(127)), _INTEGERS(_MANTISSA_BITS))
    series = _polynomial(builder, r, 1, 1, 1 / 2, 1 / 6, 1 / 24)
    return builder.fmul(series, builder.bitcast(power, _FLOATS))
