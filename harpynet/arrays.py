"""Names for array types, so that signatures say what an array holds."""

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
