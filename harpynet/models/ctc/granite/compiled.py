"""Granite's operations on an x86 processor, by our own kernels.

A frame's result depends on no other's rounding, so it is the same however the work is divided.
"""

from collections.abc import Callable

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.models.ctc.granite.checkpoint import Shape
from harpynet.models.ctc.granite.conformer import Weights
from harpynet.models.x86 import layers
from harpynet.models.x86.products import (
    Panels,
    aligned,
    empty,
    float_product,
    in_panels,
    int8_product,
)
from harpynet.models.x86.tiles import COLUMNS, ROWS
from harpynet.storage.archive import Arrays
from harpynet.threads import count_hands, shared_map

# More frames at once would leave the cache. For fewer, the weights cannot come quickly enough.
MOST_FRAMES, FEWEST_FRAMES = 288, 18


def packed(weights: Weights) -> Arrays:
    arrays: Arrays = {}
    for name, layer in weights.products.items():
        arrays |= {f"{name}:{key}": one for key, one in in_panels(*layer)._asdict().items()}
    for name, (weight, bias) in weights.floats.items():
        # Products read whole tiles, which may begin at any column.
        spare = COLUMNS if name in ("input", "distances") else 0
        columns = [(0, 0)] * (weight.ndim - 1) + [(0, spare)]
        arrays |= {f"{name}:weight": np.pad(weight.T, columns).copy("C"), f"{name}:bias": bias}
    return arrays


class Compiled:
    """An operation may overwrite its last argument."""

    def __init__(self, arrays: Arrays, shape: Shape) -> None:
        self._arrays, self._shape = {key: aligned(one) for key, one in arrays.items()}, shape

    def by_rows(
        self, steps: Callable[..., tuple[Float32Array, ...]], *inputs: Float32Array
    ) -> tuple[Float32Array, ...]:
        pieces = shared_map(lambda rows: steps(*(x[rows] for x in inputs)), _pieces(len(inputs[0])))
        if len(pieces) == 1:
            return pieces[0]
        return tuple(map(np.concatenate, zip(*pieces, strict=True)))

    def plus(self, x: Float32Array, y: Float32Array) -> Float32Array:
        return np.add(x, y, out=y)

    def norm(self, x: Float32Array, name: str) -> Float32Array:
        layers.layer_norm(x, *self._layer(name), out := np.empty_like(x))
        return out

    def product(self, x: Float32Array, name: str) -> Float32Array:
        return int8_product(x, Panels(*(self._arrays[f"{name}:{key}"] for key in Panels._fields)))

    def float_product(self, x: Float32Array, name: str) -> Float32Array:
        weight, bias = self._layer(name)
        return float_product(x, weight, len(bias)) + bias

    def product_of_silu(self, x: Float32Array, name: str) -> Float32Array:
        layers.silu(x)
        return self.product(x, name)

    def gated(self, x: Float32Array) -> Float32Array:
        layers.gate(x, out := empty(len(x), x.shape[1] // 2))
        return out

    def attention(self, projected: Float32Array) -> Float32Array:
        (by_distance, _), n_heads = self._layer("distances"), self._shape.n_heads
        out, each = empty(len(projected), projected.shape[1] // 3), -(-n_heads // count_hands())
        shared_map(
            lambda heads: layers.attend(projected, by_distance, self._shape.window, heads, out),
            [range(n_heads)[first : first + each] for first in range(0, n_heads, each)],
        )
        return out

    def convolution(self, x: Float32Array, stride: int) -> Float32Array:
        layers.convolve(x, *self._layer("taps"), stride, out := empty(len(x) // stride, x.shape[1]))
        return out

    def means_of_pairs(self, x: Float32Array) -> Float32Array:
        return (x[:-1:2] + x[1::2]) * np.float32(0.5)

    def softmax(self, x: Float32Array) -> Float32Array:
        layers.softmax(x)
        return x

    def _layer(self, name: str) -> tuple[Float32Array, Float32Array]:
        return self._arrays[f"{name}:weight"], self._arrays[f"{name}:bias"]


def _pieces(n_frames: int) -> list[slice]:
    """Of whole tiles, and as many for one thread as for another."""
    n_hands = max(1, min(count_hands(), n_frames // FEWEST_FRAMES))
    n_pieces = n_hands * -(-n_frames // (n_hands * MOST_FRAMES))
    size = ROWS * -(-n_frames // (n_pieces * ROWS))
    return [slice(first, first + size) for first in range(0, n_frames, size)]
