"""Matrix products, tile by tile.

Weights are kept in *panels* as wide as a tile, each in one stretch of memory. A panel meets all the
rows of the input while it is in the cache, and the next one is fetched meanwhile. So even a second
of speech, which has few rows, hardly waits for its weights.

Each row of the input is put in 8 bits by its own range, so no row's result depends on another's.
"""

import math
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Int32Array, UInt8Array
from harpynet.jit.kernel import helper, kernel, larger, vector_kernel
from harpynet.models.quantising import WEIGHT_LIMIT, quantised
from harpynet.models.x86.tiles import COLUMNS, FETCHED, INSTRUCTIONS, ROWS, float_tile, int8_tile

CACHE_LINE = 64  # bytes


class Panels(NamedTuple):
    quads: Int32Array  # (panels, inputs / 4, COLUMNS)
    terms: Float32Array  # (panels, 3, COLUMNS): each output's scale, sum of weights, and bias
    size: Int32Array  # the inputs and outputs, before any padding


def in_panels(weight: Float32Array, bias: Float32Array) -> Panels:
    """`weight` is (outputs, inputs)."""
    assert INSTRUCTIONS
    whole, scales = quantised(weight, 127 if INSTRUCTIONS.has_vnni else WEIGHT_LIMIT)
    terms = np.column_stack([scales, scales * whole.sum(axis=1, keepdims=True, dtype="f"), bias])
    quads, terms = (
        np.ascontiguousarray(by_output.reshape(-1, COLUMNS, by_output.shape[1]).swapaxes(1, 2))
        for by_output in (_padded(whole, COLUMNS, 4).view(np.int32), _padded(terms, COLUMNS, 1))
    )
    return Panels(quads, terms, np.array(weight.shape[::-1], np.int32))


def int8_product(x: Float32Array, panels: Panels) -> Float32Array:
    """x @ weight.T + bias."""
    n_panels, n_quads, _ = panels.quads.shape
    n_inputs, n_outputs = panels.size.tolist()
    assert x.shape[1] == n_inputs
    # Rows that lie a power of two apart would compete for the same few places in the cache.
    codes = np.empty((len(x), 4 * n_quads + CACHE_LINE), np.uint8)
    ranges, out = np.empty((len(x), 2), np.float32), empty(len(x), n_panels * COLUMNS)
    _quantise(x, codes, ranges)
    _multiply_quads(codes.view(np.int32), panels.quads, ranges, panels.terms, out)
    return np.ascontiguousarray(out[:, :n_outputs])


def float_product(x: Float32Array, right: Float32Array, n_columns: int) -> Float32Array:
    """x @ right[:, :n_columns]. `right` must have a tile's columns to spare."""
    assert x.shape[1] == len(right) and right.shape[1] >= n_columns + COLUMNS
    _multiply_floats(x, right, n_columns, out := empty(len(x), right.shape[1]))
    return out[:, :n_columns]


def _padded(matrix: np.ndarray, *multiples: int) -> np.ndarray:
    return np.pad(matrix, [(0, -n % m) for n, m in zip(matrix.shape, multiples, strict=True)])


def empty(*shape: int, dtype: np.dtype | type = np.float32) -> np.ndarray:
    """Of 32-bit elements. It starts a cache line, so that no vector lies across two."""
    size = math.prod(shape)
    room = np.empty(size + CACHE_LINE // 4, dtype)
    first = -room.__array_interface__["data"][0] % CACHE_LINE // 4
    return room[first : first + size].reshape(shape)


def aligned(array: np.ndarray) -> np.ndarray:
    if not array.__array_interface__["data"][0] % CACHE_LINE:
        return array
    (copy := empty(*array.shape, dtype=array.dtype))[:] = array
    return copy


@vector_kernel
def _quantise(x: Float32Array, codes: UInt8Array, ranges: Float32Array) -> None:
    """x ≈ code · step + least. A row of `ranges` is those two, such that zero stays exact."""
    for row in range(len(x)):
        values, own = x[row], codes[row]
        below = above = np.float32(0)
        for place in range(len(values)):
            below, above = larger(below, -values[place]), larger(above, values[place])
        step = max((below + above) / np.float32(254), np.float32(1e-20))
        zero, inverse = np.ceil(below / step), np.float32(1) / step
        for place in range(len(values)):
            own[place] = np.int32(values[place] * inverse + zero + np.float32(0.5))
        ranges[row, 0], ranges[row, 1] = step, -zero * step


@kernel
def _multiply_quads(
    codes: Int32Array,
    quads: Int32Array,
    ranges: Float32Array,
    terms: Float32Array,
    out: Float32Array,
) -> None:
    for panel in range(len(quads)):
        right, first = quads[panel], panel * COLUMNS
        for tile, row in enumerate(range(0, len(codes), ROWS)):
            rows = slice(row, row + ROWS)
            ahead = right.nbytes + min(tile, 3) * FETCHED * len(right)  # a quarter of the next
            int8_tile(codes[rows], right, ranges[rows], terms[panel], out[rows, first:], ahead)


@helper
def multiply(left: Float32Array, right: Float32Array, n_columns: int, out: Float32Array) -> None:
    """out = left @ right, in whole tiles that cover that many columns."""
    for first in range(0, n_columns, COLUMNS):
        for row in range(0, len(left), ROWS):
            float_tile(left[row : row + ROWS], right[:, first:], out[row : row + ROWS, first:])


@kernel
def _multiply_floats(x: Float32Array, right: Float32Array, n: int, out: Float32Array) -> None:
    multiply(x, right, n, out)
