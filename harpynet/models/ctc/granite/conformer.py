"""Granite's conformer blocks and output layer, in terms of operations that an engine supplies.

A block (Gulati and others, 2020) adds four modules to its input in turn, and normalises the sum:

    ─▶ ½ feed-forward ─▶ attention ─▶ convolution ─▶ ½ feed-forward ─▶ norm ─▶

compiled.py does the operations on arrays, and graph.py writes them down for ONNX Runtime.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.models.ctc.granite.checkpoint import Checkpoint, Shape

Rows = TypeVar("Rows")  # a matrix with a row for each frame
Layer = tuple[Float32Array, Float32Array]  # weights and a bias
Part = int | None  # a block's number, or None for the output layer

_BATCH_NORM_EPSILON = np.float32(1e-5)
_HALF = np.float32(0.5)


class Operations(Protocol[Rows]):
    """On one part's weights, which go by the names that `folded` gives them."""

    def by_rows(self, steps: Callable[..., tuple[Rows, ...]], *inputs: Rows) -> tuple[Rows, ...]:
        """Takes steps in which no frame depends on another, and so may take them in pieces."""

    def plus(self, x: Rows, y: Rows) -> Rows: ...

    def norm(self, x: Rows, name: str) -> Rows: ...

    def product(self, x: Rows, name: str) -> Rows: ...

    def float_product(self, x: Rows, name: str) -> Rows: ...

    def product_of_silu(self, x: Rows, name: str) -> Rows:
        """Of x · sigmoid(x), whose few large values differ much between frames."""

    def gated(self, x: Rows) -> Rows:
        """The first half of each row, times the sigmoid of the second."""

    def attention(self, projected: Rows) -> Rows:
        """Frames attend only within their window, and the last window is as short as it comes."""

    def convolution(self, x: Rows, stride: int) -> Rows:
        """Of each channel along time. With a stride of 2, an odd last frame is dropped."""

    def means_of_pairs(self, x: Rows) -> Rows:
        """Here too."""

    def softmax(self, x: Rows) -> Rows: ...


def through(do: Operations[Rows], part: Part, shape: Shape, x: Rows) -> Rows:
    """The first block takes the front end's features. The output layer gives probabilities."""

    def after_norm(x: Rows, name: str) -> Rows:
        return do.product(do.norm(x, name), name)

    def with_feed_forward(x: Rows, name: str) -> Rows:
        return do.plus(x, do.product_of_silu(after_norm(x, f"{name}.in"), f"{name}.out"))

    def before_attention(x: Rows) -> tuple[Rows, Rows]:
        x = with_feed_forward(do.float_product(x, "input") if part == 0 else x, "feed_forward1")
        return x, after_norm(x, "attention.in")

    def before_convolution(x: Rows, attended: Rows) -> tuple[Rows, Rows]:
        x = do.plus(x, do.product(attended, "attention.out"))
        return x, do.gated(after_norm(x, "convolution.in"))

    def after_convolution(x: Rows, convolved: Rows) -> tuple[Rows]:
        x = do.plus(x, do.product_of_silu(convolved, "convolution.out"))
        return (do.norm(with_feed_forward(x, "feed_forward2"), "out"),)

    if part is None:
        return do.by_rows(lambda x: (do.softmax(do.product(x, "out")),), x)[0]
    x, projected = do.by_rows(before_attention, x)
    x, gated = do.by_rows(before_convolution, x, do.attention(projected))
    x, stride = (do.means_of_pairs(x), 2) if part in shape.halving_blocks else (x, 1)
    return do.by_rows(after_convolution, x, do.convolution(gated, stride))[0]


class Weights(NamedTuple):
    products: dict[str, Layer]  # these may be put in int8
    floats: dict[str, Layer]


def folded(checkpoint: Checkpoint, part: Part) -> Weights:
    """A part's weights, with whatever is linear folded in."""
    if part is None:
        return Weights({"out": checkpoint.layer("out")}, {})

    def array(name: str) -> Float32Array:
        return checkpoint.array(f"layers.{part}.{name}")

    def layer(name: str) -> Layer:
        return checkpoint.layer(f"layers.{part}.{name}")

    def fold_norm(name: str, norm: str, weight: Float32Array, bias: Float32Array) -> None:
        """A layer norm's gains differ widely, which neither the inputs nor the weights can bear
        alone in 8 bits, so each takes half of the unevenness. This is SmoothQuant (Xiao and
        others, 2023), for inputs that are known to be even."""
        gain, shift = layer(norm)
        bias, weight = bias + weight @ shift, weight * gain
        share = np.square(weight).mean(axis=0) ** 0.25 + np.float32(1e-6)
        floats[name], products[name] = (share, np.zeros_like(share)), (weight / share, bias)

    shape, floats = checkpoint.shape, {"out": layer("norm_out")}
    products = {
        "attention.out": layer("self_attn.o_proj"),
        "convolution.out": layer("conv.pointwise_lin2"),
    }
    if part == 0:
        floats["input"] = checkpoint.layer("input_linear")
    for name in "feed_forward1", "feed_forward2":
        fold_norm(f"{name}.in", f"norm_{name}", *layer(f"{name}.linear1"))
        weight, bias = layer(f"{name}.linear2")
        products[f"{name}.out"] = weight * _HALF, bias * _HALF

    query, key, value = (array(f"self_attn.{letter}_proj.weight") for letter in "qkv")
    weight = np.concatenate([query / np.sqrt(shape.head_width, dtype="f"), key, value])
    fold_norm("attention.in", "norm_self_att", weight, np.zeros(len(weight), "f"))
    # Shaw's relative positions (2018). Row r is for a key r − window + 1 frames after its query.
    table = array("self_attn.rel_pos_emb.weight")
    distances = np.arange(shape.window - 1, -shape.window - 1, -1)
    floats["distances"] = table[len(table) // 2 + distances], np.zeros(0, "f")

    fold_norm("convolution.in", "norm_conv", *layer("conv.pointwise_lin1"))
    gain, bias = layer("conv.norm")  # a batch norm
    gain = gain / np.sqrt(array("conv.norm.running_var") + _BATCH_NORM_EPSILON)
    taps = array("conv.depthwise_conv.weight")[:, 0] * gain[:, None]
    floats["taps"] = taps, bias - gain * array("conv.norm.running_mean")
    return Weights(products, floats)
