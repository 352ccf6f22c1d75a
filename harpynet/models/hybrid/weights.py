"""The file of a hybrid's weights.

An array is stored in floating point. Or, if it is a matrix, it may be stored as int8, with a scale
for each row under the name NAME.scale. Version 2 holds the whole network. Version 1 holds the
head, and how the encoder differs from the published one.
"""

from pathlib import Path

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.errors import InputError
from harpynet.models.hybrid.encoder import POSITIONS, count_layers
from harpynet.storage.archive import Arrays, read_arrays, write_arrays

_LARGEST = 1e6  # of any weight; beyond it, scoring could overflow
_FEWEST_POSITIONS = 160  # a live chunk with its history

Shapes = dict[str, tuple[int, ...]]


def write_weights(path: Path, weights: Arrays, rounded: bool) -> None:
    """`rounded` stores the very integers that the graph multiplies by, in half the room."""
    from harpynet.models.onnx_graph import quantised  # imports onnx

    stored = {}
    for name, array in sorted(weights.items()):
        if not _is_multiplied(name, array):
            short = array.astype(np.float16)
            stored[name] = short if np.array_equal(short, array) else array.astype(np.float32)
        elif rounded:
            stored[name], stored[f"{name}.scale"] = quantised(array)
        else:
            stored[name] = array.astype(np.float16)
    write_arrays(path, stored, compress=True)


def dithered(trained: Arrays, start: Arrays, seed: int) -> Arrays:
    """Weights that were trained a little, made ready to be rounded to int8 again.

    A weight that starts as a whole number of steps is rounded back there unless it moves half a
    step, and most do not. With noise of one step added, its chance of reaching the next step is
    the share of the way that it moved, so what was learned survives in each row's sum.
    """
    from harpynet.models.onnx_graph import quantised

    random, weights = np.random.default_rng(seed), dict(trained)
    for name, array in sorted(start.items()):
        if _is_multiplied(name, array) and np.array_equal(np.multiply(*quantised(array)), array):
            _, steps = quantised(trained[name])
            noise = steps * random.uniform(-0.5, 0.5, array.shape).astype(np.float32)
            peaks = np.abs(trained[name]).max(axis=tuple(range(1, array.ndim)), keepdims=True)
            noise[np.abs(trained[name]) == peaks] = 0  # these set the steps
            weights[name] = np.clip(trained[name] + noise, -peaks, peaks)
    return weights


def read_weights(path: Path, n_senones: int, published: Arrays | None = None) -> Arrays:
    """The whole network's weights, as float32. Version 1 needs the `published` encoder's."""
    stored, weights = read_arrays(path), {}
    if published:
        stored[POSITIONS] = np.zeros_like(published[POSITIONS])
    for name, shape in _shapes(stored, n_senones).items():
        array = _restored(stored, name, shape)
        if array is None or not (array.size and (np.abs(array) < _LARGEST).all()):
            raise InputError(f"{path}: the array {name!r} is missing or malformed; get it again")
        weights[name] = array
    if not published:
        return weights
    if any(name not in weights or weights[name].shape != a.shape for name, a in published.items()):
        raise InputError(f"{path}: does not fit its encoder; get it again")
    return {name: array + published.get(name, 0) for name, array in weights.items()}


def _is_multiplied(name: str, array: np.ndarray) -> bool:
    return array.ndim > 1 and name != POSITIONS


def _shapes(stored: Arrays, n_senones: int) -> Shapes:
    """Of every array of the network, given the sizes that a few of them have."""

    def size(name: str, axis: int = 0) -> int:
        shape = np.shape(stored.get(name, 0))
        return shape[axis] if axis < len(shape) else 0

    width, n_inner = size("conv1.bias"), size("layers.0.fc1.bias")
    n_bottleneck = size("bottleneck.bias")
    parts: Shapes = {
        "conv1": (width, size("conv1.weight", 1), 3),
        "conv2": (width, width, 3),
        "layer_norm": (width,),
        "hidden": (width, width),
        "bottleneck": (n_bottleneck, width),
        "output": (n_senones, n_bottleneck),
    }
    layer: Shapes = {
        "self_attn_layer_norm": (width,),
        **{f"self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")},
        "final_layer_norm": (width,),
        "fc1": (n_inner, width),
        "fc2": (width, n_inner),
    }
    # Counted twice, so that the last layer's absent array is missed.
    n_layers = max(count_layers(stored), sum(name.endswith(".fc2.weight") for name in stored), 1)
    for index in range(n_layers):
        parts |= {f"layers.{index}.{name}": shape for name, shape in layer.items()}
    shapes: Shapes = {POSITIONS: (max(size(POSITIONS), _FEWEST_POSITIONS), width)}
    for name, shape in parts.items():
        shapes[f"{name}.weight"] = shape
        if not name.endswith("k_proj"):
            shapes[f"{name}.bias"] = shape[:1]
    return shapes


def _restored(stored: Arrays, name: str, shape: tuple[int, ...]) -> Float32Array | None:
    array, scales = stored.get(name), stored.get(f"{name}.scale")
    if array is None or array.shape != shape:
        return None
    if array.dtype in (np.float16, np.float32):
        return array.astype(np.float32)
    if scales is None or (array.dtype, scales.dtype) != (np.int8, np.float32):
        return None
    return array * scales if scales.shape == (shape[0], *[1] * (array.ndim - 1)) else None
