"""The innermost step of a matrix product, in the processor's own vector instructions.

A *tile* is a few rows and columns of the result, as many as fit in the vector registers. They stay
there while the two matrices stream past:

    for each k:   tile[row, :] += left[row, k] · right[k, :]

In int8, each of those elements is a *quad*: four bytes in a 32-bit word, unsigned on the left and
signed on the right. VNNI multiplies two quads and adds up the four products in one instruction.
No compiler finds that for itself, so this module writes it in LLVM's intermediate code.
"""

from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic


class Instructions(NamedTuple):
    feature: str  # as LLVM names it
    lanes: int  # 32-bit words in a vector
    rows: int  # of a tile
    vectors: int  # in each of its rows

    @property
    def has_vnni(self) -> bool:
        return self.feature.endswith("vnni")


QUICKEST_FIRST = (
    Instructions("avx512vnni", 16, 6, 4),
    Instructions("avxvnni", 8, 6, 2),
    Instructions("avx512bw", 16, 6, 4),
    Instructions("avx2", 8, 5, 2),
)


def _instructions() -> Instructions | None:
    """None with no AVX2, and also with AMX, whose matrix unit only ONNX Runtime can use."""
    chosen = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    features = (get_host_cpu_features() if chosen is None else chosen).split(",")
    known = (one for one in QUICKEST_FIRST if f"+{one.feature}" in features)
    return None if "+amx-int8" in features else next(known, None)


INSTRUCTIONS = _instructions()
_, _LANES, ROWS, _VECTORS = _USED = INSTRUCTIONS or QUICKEST_FIRST[-1]
COLUMNS = _LANES * _VECTORS
FETCHED = COLUMNS  # bytes that a tile fetches ahead at each step: a quarter of what it reads

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_WORDS, _FLOATS = ir.VectorType(_I32, _LANES), ir.VectorType(ir.FloatType(), _LANES)
_BYTES, _PAIRS = ir.VectorType(ir.IntType(8), 4 * _LANES), ir.VectorType(ir.IntType(16), 2 * _LANES)
_READ_INTO_SECOND_CACHE = [_I32(flag) for flag in (0, 2, 1)]

_intrinsic: Any = intrinsic  # its type stub counts the typing context among the arguments


@_intrinsic
def float_tile(_: Any, left: Any, right: Any, out: Any) -> Any:
    """out = left @ right, for at most ROWS rows, and the first COLUMNS of `right` and `out`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        code = _Code(builder)
        left, right, out = _matrices(context, code, signature.args, values)
        for n_rows in code.each_count_of_rows(left):
            sums = code.sums(left, right, n_rows, _FLOATS, code.multiply_add)
            for (row, vector), total in sums.items():
                out.store(row, vector, total)

    return types.void(left, right, out), emit


@_intrinsic
def int8_tile(
    _: Any, left: Any, right: Any, by_row: Any, by_column: Any, out: Any, ahead: Any
) -> Any:
    """The same for quads, and their sums become float32:

        out = sum · by_row[:, 0] · by_column[0] + by_row[:, 1] · by_column[1] + by_column[2]

    Meanwhile it fetches into the cache what lies `ahead` bytes from the start of `right`.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        code = _Code(builder)
        *arrays, ahead = values
        left, right, by_row, by_column, out = _matrices(context, code, signature.args, arrays)
        for n_rows in code.each_count_of_rows(left):
            sums = code.sums(left, right, n_rows, _WORDS, code.add_quads, ahead)
            for (row, vector), total in sums.items():
                step, least = (by_row.spread(_I64(row), _I64(at), _FLOATS) for at in range(2))
                scale, whole, bias = (by_column.load(_I64(at), vector, _FLOATS) for at in range(3))
                scaled = builder.fmul(builder.sitofp(total, _FLOATS), step)
                shift = code.multiply_add(bias, least, whole)
                out.store(row, vector, code.multiply_add(shift, scaled, scale))

    return types.void(left, right, by_row, by_column, out, types.int64), emit


def _matrices(context: Any, code: "_Code", kinds: Any, values: Any) -> list["_Matrix"]:
    pairs = zip(kinds, values, strict=False)
    return [_Matrix(code, context.make_array(kind)(context, code.builder, v)) for kind, v in pairs]


class _Matrix:
    """Of 32-bit elements, which lie side by side in each row."""

    def __init__(self, code: "_Code", array: Any) -> None:
        self._builder = builder = code.builder
        self.start = builder.bitcast(array.data, cgutils.voidptr_t)
        self.n_rows, self._stride = (
            builder.extract_value(sizes, 0) for sizes in (array.shape, array.strides)
        )

    def load(self, row: Any, vector: int, kind: Any) -> Any:
        return self._builder.load(self._at(row, _I64(vector * _LANES), kind), align=4)

    def store(self, row: int, vector: int, value: Any) -> None:
        self._builder.store(value, self._at(_I64(row), _I64(vector * _LANES), value.type), align=4)

    def spread(self, row: Any, column: Any, kind: Any) -> Any:
        """One element, in every lane."""
        element = self._builder.load(self._at(row, column, kind.element))
        first = self._builder.insert_element(kind(None), element, _I32(0))
        return self._builder.shuffle_vector(first, kind(None), _WORDS(None))

    def _at(self, row: Any, column: Any, kind: Any) -> Any:
        builder = self._builder
        offset = builder.add(builder.mul(row, self._stride), builder.mul(column, _I64(4)))
        return builder.bitcast(builder.gep(self.start, [offset]), kind.as_pointer())


class _Code:
    """Each method writes instructions, and returns the value that they will give."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def each_count_of_rows(self, left: _Matrix) -> Any:
        """Registers cannot be indexed, so each count has code of its own."""
        for n_rows in range(1, ROWS + 1):
            with self.builder.if_then(self.builder.icmp_signed("==", left.n_rows, _I64(n_rows))):
                yield n_rows

    def sums(
        self, left: _Matrix, right: _Matrix, n_rows: int, kind: Any, add: Any, ahead: Any = None
    ) -> dict[tuple[int, int], Any]:
        builder = self.builder
        places = [(row, vector) for row in range(n_rows) for vector in range(_VECTORS)]
        sums = {place: cgutils.alloca_once_value(builder, kind(None)) for place in places}
        with cgutils.for_range(builder, right.n_rows) as loop:
            if ahead is not None:
                offset = builder.add(ahead, builder.mul(loop.index, _I64(FETCHED)))
                address = builder.gep(right.start, [offset])
                self._call("prefetch.p0", ir.VoidType(), address, *_READ_INTO_SECOND_CACHE)
            rights = [right.load(loop.index, vector, kind) for vector in range(_VECTORS)]
            for (row, vector), total in sums.items():
                element = left.spread(_I64(row), loop.index, kind)
                builder.store(add(builder.load(total), element, rights[vector]), total)
        return {place: builder.load(total) for place, total in sums.items()}

    def multiply_add(self, total: Any, left: Any, right: Any) -> Any:
        return self._call(f"fmuladd.v{_LANES}f32", _FLOATS, left, right, total)

    def add_quads(self, total: Any, left: Any, right: Any) -> Any:
        if _USED.has_vnni:
            return self._call(f"x86.avx512.vpdpbusd.{32 * _LANES}", _WORDS, total, left, right)
        to_pairs, to_words = {
            8: ("x86.avx2.pmadd.ub.sw", "x86.avx2.pmadd.wd"),
            16: ("x86.avx512.pmaddubs.w.512", "x86.avx512.pmaddw.d.512"),
        }[_LANES]
        as_bytes = [self.builder.bitcast(quads, _BYTES) for quads in (left, right)]
        pairs = self._call(to_pairs, _PAIRS, *as_bytes)
        return self.builder.add(total, self._call(to_words, _WORDS, pairs, _PAIRS(1)))

    def _call(self, name: str, returned: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(returned, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, arguments)
