"""Names for array types, so that signatures say what an array holds."""

import math

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
Int32Array = NDArray[np.int32]
Int64Array = NDArray[np.int64]
UInt8Array = NDArray[np.uint8]
UInt16Array = NDArray[np.uint16]
UInt32Array = NDArray[np.uint32]


def windows(array: np.ndarray, length: int) -> np.ndarray:
    """NumPy's `sliding_window_view` along the first axis of a contiguous array. That one checks
    its arguments for longer than a tick of live audio takes to analyse."""
    shape = len(array) - length + 1, *array.shape[1:], length
    return np.ndarray(shape, array.dtype, array, strides=(*array.strides, array.strides[0]))


def quantile(values: np.ndarray, share: float) -> float:
    """NumPy's, of a few hundred values. That one takes ten times as long."""
    ordered, place = np.sort(values), share * (len(values) - 1)
    low, high = ordered.item(math.floor(place)), ordered.item(math.ceil(place))
    return low + (high - low) * (place % 1)


def moving_max(values: np.ndarray, reach: int) -> np.ndarray:
    """The greatest of each value and `reach` on each side."""
    if not reach or not len(values):
        return values
    padded = values.take(np.arange(-reach, len(values) + reach), mode="clip")
    return windows(padded, len(values)).max(axis=0)
