"""Two hints to the processor. Neither changes a result.

Much of a kernel's time can go on waiting for memory, and on branches guessed wrong.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_intrinsic: Any = intrinsic  # its type stub counts the typing context among the arguments
_READ_INTO_NEAREST_CACHE = [ir.IntType(32)(flag) for flag in (0, 3, 1)]


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching a row that will be read soon. An index out of bounds does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows = context.make_array(signature.args[0])(context, builder, values[0])
        offset = builder.mul(values[1], builder.extract_value(rows.strides, 0))
        address = builder.gep(builder.bitcast(rows.data, cgutils.voidptr_t), [offset])
        arguments = [address, *_READ_INTO_NEAREST_CACHE]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, arguments)

    return types.void(array, types.int64), emit


@_intrinsic
def either(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, for a condition that is too random to branch on."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit
