"""Evaluates diagonal Gaussians, SIMD_WIDTH of them at a time.

ln N(x) = peak - Σ (x · scale - shift)²,   scale = 1 / √(2 variance),   shift = mean · scale
"""

from typing import Any

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.jit.kernel import helper
from harpynet.models.gmm.mixtures import NO_DENSITY, VARIANCE_FLOOR
from harpynet.models.gmm.simd import SIMD_WIDTH, Vector, load

CACHE_LINE = 64  # bytes


def padded(count: Any) -> Any:
    return -(-count // SIMD_WIDTH) * SIMD_WIDTH


def aligned_zeros(*shape: int) -> Float32Array:
    """Vector that straddle cache lines take twice as long to load."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + CACHE_LINE // 4, np.float32)
    return buffer[-buffer.ctypes.data % CACHE_LINE // 4 :][:size].reshape(shape)


def pack(means: Float32Array, variances: Float32Array, peaks: Float32Array) -> Float32Array:
    """From (..., gaussians, dimensions) to (..., groups, 1 + 2 · dimensions, SIMD_WIDTH).

    A group's rows are its peaks, and then a scale and a shift for each dimension.
    """
    *outer, count, n_dimensions = means.shape
    scale = (2 * np.maximum(variances, VARIANCE_FLOOR)) ** -0.5
    rows = np.zeros((*outer, padded(count), 1 + 2 * n_dimensions), np.float32)
    rows[..., 0] = NO_DENSITY
    rows[..., :count, 0] = peaks
    rows[..., :count, 1::2], rows[..., :count, 2::2] = scale, scale * means
    return rows.reshape(*outer, -1, SIMD_WIDTH, 1 + 2 * n_dimensions).swapaxes(-1, -2)


def aligned(array: Float32Array) -> Float32Array:
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy


@helper
def log_densities(group: Float32Array, x: Float32Array) -> Vector:
    densities = load(group, 0)
    for d in range(len(x)):
        densities -= _squared_distances(group, d, x[d])
    return densities


@helper
def paired_log_densities(group: Float32Array, x: Float32Array, y: Float32Array) -> Any:
    """Of two frames, which share the loads and need not wait for each other."""
    of_x = of_y = load(group, 0)
    for d in range(len(x)):
        of_x -= _squared_distances(group, d, x[d])
        of_y -= _squared_distances(group, d, y[d])
    return of_x, of_y


@helper
def _squared_distances(group: Float32Array, d: int, value: np.float32) -> Vector:
    scale, shift = load(group, (2 * d + 1) * SIMD_WIDTH), load(group, (2 * d + 2) * SIMD_WIDTH)
    distances = scale * value - shift
    return distances * distances
