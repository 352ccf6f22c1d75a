"""Rounds weights to 8 bits."""

import numpy as np

from harpynet.arrays import Float32Array

# Without VNNI, x86 adds pairs of products in 16 bits, which weights beyond ±64 could overflow.
WEIGHT_LIMIT = 64


def quantised(matrix: Float32Array, limit: int = WEIGHT_LIMIT) -> tuple[np.ndarray, Float32Array]:
    """Whole numbers within ±limit, and for each row the scale that they are to be multiplied by."""
    peaks = np.abs(matrix).max(axis=tuple(range(1, matrix.ndim)), keepdims=True)
    scales = np.where(peaks > 0, peaks / limit, 1).astype(np.float32)
    return np.rint(matrix / scales).astype(np.int8), scales
