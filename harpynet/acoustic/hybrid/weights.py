"""The file of what was trained: the head, and how the encoder differs from the published one.

A matrix is stored as int8, with a scale for each row under the name NAME.scale. A vector is
stored as float32. A difference is small beside its weight, so rounding it costs next to nothing.
"""

from pathlib import Path

import numpy as np

from harpynet.acoustic.hybrid.encoder import POSITIONS
from harpynet.archive import Arrays, read_arrays, write_arrays
from harpynet.arrays import Float32Array
from harpynet.errors import InputError

_LARGEST = 1e6  # of any weight; beyond it, scoring could overflow


def write_differences(path: Path, weights: Arrays, published: Arrays) -> None:
    from harpynet.acoustic.onnx_graph import quantised  # imports onnx

    stored = {}
    for name in sorted(weights.keys() - {POSITIONS}):
        stored[name] = np.asarray(weights[name] - published.get(name, 0), np.float32)
        if stored[name].ndim > 1:
            stored[name], stored[f"{name}.scale"] = quantised(stored[name], 127)
    write_arrays(path, stored, compress=True)


def read_merged(path: Path, published: Arrays, n_senones: int) -> Arrays:
    """The whole network's weights, as float32."""
    stored, weights = read_arrays(path), {POSITIONS: published[POSITIONS]}
    shapes = {name: array.shape for name, array in published.items() if name != POSITIONS}
    n_bottleneck = np.size(stored.get("bottleneck.bias", 0))
    shapes |= _head_shapes(published[POSITIONS].shape[1], n_bottleneck, n_senones)
    for name, shape in shapes.items():
        difference = _difference(stored, name, shape)
        if difference is None or not (np.abs(difference) < _LARGEST).all():
            raise InputError(f"{path}: the array {name!r} is missing or malformed; get it again")
        weights[name] = difference + published.get(name, 0)
    return weights


def _head_shapes(width: int, n_bottleneck: int, n_senones: int) -> dict[str, tuple[int, ...]]:
    return {
        "hidden.weight": (width, width),
        "hidden.bias": (width,),
        "bottleneck.weight": (n_bottleneck, width),
        "bottleneck.bias": (n_bottleneck,),
        "output.weight": (n_senones, n_bottleneck),
        "output.bias": (n_senones,),
    }


def _difference(stored: Arrays, name: str, shape: tuple[int, ...]) -> Float32Array | None:
    array, scales = stored.get(name), stored.get(f"{name}.scale")
    if array is None or array.shape != shape:
        return None
    if array.ndim == 1:
        return array if array.dtype == np.float32 else None
    if scales is None or (array.dtype, scales.dtype) != (np.int8, np.float32):
        return None
    return array * scales if scales.shape == (shape[0], *[1] * (array.ndim - 1)) else None
