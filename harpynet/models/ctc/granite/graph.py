"""Builds Granite's ONNX graphs from its weights: each conformer block, and the output layer.

A block (Gulati and others, 2020) adds four modules to its input in turn, and normalises the sum:

    ─▶ ½ feed-forward ─▶ attention ─▶ convolution ─▶ ½ feed-forward ─▶ norm ─▶

Every graph maps "in" to "out", each of (frames, width). A graph for each block keeps only one
block's weights in memory twice while they load. Whatever is linear is folded into the weights.
"""

from pathlib import Path

import numpy as np
from onnx import GraphProto

from harpynet.arrays import Float32Array
from harpynet.models.ctc.granite.checkpoint import Checkpoint
from harpynet.models.onnx_graph import RUNTIME, Graph

_BATCH_NORM_EPSILON = 1e-5
_HALF = np.float32(0.5)
_LEAST_OF_SILU = -0.2785
_END = 2**62


def write_block(path: Path, checkpoint: Checkpoint, number: int, quantise: bool) -> None:
    """The first block's takes the front end's features."""
    graph, x = _Block(checkpoint, number, quantise), "in"
    if number == 0:
        x = graph.dense(x, *checkpoint.layer("input_linear"))
    x = graph.add("Add", x, graph.feed_forward(x, "feed_forward1"))
    x = graph.add("Add", x, graph.attention(x))
    if number in checkpoint.shape.halving_blocks:
        x = graph.halved(x, graph.convolution(x, stride=2))
    else:
        x = graph.add("Add", x, graph.convolution(x, stride=1))
    x = graph.add("Add", x, graph.feed_forward(x, "feed_forward2"))
    graph.write(path, graph.norm(x, "norm_out"))


def write_output_layer(path: Path, checkpoint: Checkpoint, quantise: bool) -> None:
    """Gives each piece's probability."""
    graph = _Rows("granite", quantise)
    graph.write(path, graph.add("Softmax", graph.product("in", *checkpoint.layer("out"))))


class _Rows(Graph):
    def write(self, path: Path, x: str) -> None:
        self.add("Identity", x, output="out")
        self.save(path, {"in": ["frames", "inputs"]}, {"out": ["rows", "outputs"]})

    def reshaped(self, x: str, *shape: int) -> str:
        return self.add("Reshape", x, self.constant([*shape]))

    def sliced(self, x: str, start: str, end: str, axis: int, step: int = 1) -> str:
        return self.add("Slice", x, start, end, self.constant([axis]), self.constant([step]))

    def after_silu(self, x: str, weight: Float32Array, bias: Float32Array) -> str:
        """The product of x · sigmoid(x), whose few large values differ much between frames."""
        activated = self.add("QuickGelu", x, alpha=1.0, domain=RUNTIME)
        return self.product_by_rows(activated, weight, bias, _LEAST_OF_SILU)


class _Block(_Rows):
    def __init__(self, checkpoint: Checkpoint, number: int, quantise: bool) -> None:
        super().__init__("granite", quantise)
        self._checkpoint, self._shape = checkpoint, checkpoint.shape
        self._prefix = f"layers.{number}."

    def norm(self, x: str, name: str) -> str:
        return self.add("LayerNormalization", x, *map(self.constant, self._layer(name)))

    def after_norm(self, x: str, name: str, weight: Float32Array, bias: Float32Array) -> str:
        """The product of a layer norm's result. Its gains differ widely, which neither
        the inputs nor the weights can bear alone in 8 bits, so each takes half of the unevenness.
        This is SmoothQuant (Xiao and others, 2023), for inputs that are known to be even."""
        gain, shift = self._layer(name)
        bias, weight = bias + weight @ shift, weight * gain
        share = np.square(weight).mean(axis=0) ** 0.25 + np.float32(1e-6)
        normalised = self.add("LayerNormalization", x, self.constant(share))
        return self.product(normalised, weight / share, bias)

    def feed_forward(self, x: str, name: str) -> str:
        inner = self.after_norm(x, f"norm_{name}", *self._layer(f"{name}.linear1"))
        weight, bias = self._layer(f"{name}.linear2")
        return self.after_silu(inner, weight * _HALF, bias * _HALF)

    def attention(self, x: str) -> str:
        """Frames attend only within their window, and the last window is as short as it comes."""
        query, key, value = (self._array(f"self_attn.{part}_proj.weight") for part in "qkv")
        weight = np.concatenate([query / np.sqrt(self._shape.head_width, dtype="f"), key, value])
        projected = self.after_norm(x, "norm_self_att", weight, np.zeros(len(weight), "f"))
        size = self.constant(np.array(self._shape.window, np.int64))
        windows = self.add("SplitToSequence", projected, size, axis=0)
        attended = self.add("SequenceMap", windows, body=self._window_graph())
        joined = self.add("ConcatFromSequence", attended, axis=0)
        return self.product(joined, *self._layer("self_attn.o_proj"))

    def convolution(self, x: str, stride: int) -> str:
        both = self.after_norm(x, "norm_conv", *self._layer("conv.pointwise_lin1"))
        values, gates = self.split(both, 2, axis=1)
        gated = self.add("Mul", values, self.add("Sigmoid", gates))
        taps, bias = self._depthwise_weights()
        n_channels, n_taps = taps.shape
        # As a picture one row high. ONNX Runtime then drops both transposes, and takes a kernel
        # that is many times quicker than its one for sequences.
        picture = self.add(
            "Transpose", self.reshaped(gated, 1, 1, -1, n_channels), perm=[0, 3, 1, 2]
        )
        filtered = self.add(
            "Conv",
            picture,
            self.constant(taps[:, None, None]),
            self.constant(bias),
            group=n_channels,
            pads=[0, n_taps // 2] * 2,
            strides=[1, stride],
        )
        rows = self.reshaped(self.add("Transpose", filtered, perm=[0, 2, 3, 1]), -1, n_channels)
        return self.after_silu(rows, *self._layer("conv.pointwise_lin2"))

    def halved(self, x: str, convolved: str) -> str:
        """The mean of each pair of frames, plus their convolution. An odd last frame is dropped."""
        zero, one, last, end = (self.constant([place]) for place in (0, 1, -1, _END))
        sums = self.add("Add", self.sliced(x, zero, last, 0, 2), self.sliced(x, one, end, 0, 2))
        means = self.add("Mul", sums, self.number(0.5))
        return self.add(
            "Add", means, self.sliced(convolved, zero, self.add("Shape", sums, end=1), 0)
        )

    def _depthwise_weights(self) -> tuple[Float32Array, Float32Array]:
        """(channels, taps) and a bias, with the batch norm that follows them folded in."""
        gain, bias = self._layer("conv.norm")
        gain = gain / np.sqrt(
            self._array("conv.norm.running_var") + np.float32(_BATCH_NORM_EPSILON)
        )
        taps = self._array("conv.depthwise_conv.weight")[:, 0] * gain[:, None]
        return taps, bias - gain * self._array("conv.norm.running_mean")

    def _window_graph(self) -> GraphProto:
        """Attention over n frames, with Shaw's relative positions (2018).

        Each query is multiplied by the embeddings of the 2n distances from n − 1 down to −n.
        Query i needs n of those products, from place n − 1 − i. Reading the rows on with one
        place fewer in each brings all of those to the front.
        """
        graph, shape = _Rows("window", quantise=False), self._shape
        n_heads, window = shape.n_heads, shape.window
        heads = graph.reshaped("window", 0, 3 * n_heads, shape.head_width)
        query, key, value = graph.split(graph.add("Transpose", heads, perm=[1, 0, 2]), 3, axis=0)

        table = self._array("self_attn.rel_pos_emb.weight")
        by_distance = graph.constant(
            table[len(table) // 2 + np.arange(window - 1, -window - 1, -1)]
        )
        n, middle = graph.add("Shape", "window", end=1), graph.constant([window])
        near = graph.sliced(
            by_distance, graph.add("Sub", middle, n), graph.add("Add", middle, n), 0
        )
        products = graph.reshaped(graph.times_transposed(query, near), n_heads, -1)
        first = graph.add("Sub", n, graph.constant([1]))
        shifted = graph.sliced(products, first, graph.constant([-1]), 1)
        sizes = graph.add("Concat", graph.constant([n_heads]), n, graph.constant([-1]), axis=0)
        by_position = graph.sliced(graph.add("Reshape", shifted, sizes), graph.constant([0]), n, 2)

        scores = graph.add("Add", graph.times_transposed(query, key), by_position)
        mixed = graph.add("MatMul", graph.add("Softmax", scores), value)
        rows = graph.reshaped(graph.add("Transpose", mixed, perm=[1, 0, 2]), 0, -1)
        graph.add("Identity", rows, output="attended")
        return graph.nested({"window": ["n", "projected"]}, {"attended": ["n", "mixed"]})

    def _layer(self, name: str) -> tuple[Float32Array, Float32Array]:
        return self._checkpoint.layer(self._prefix + name)

    def _array(self, name: str) -> Float32Array:
        return self._checkpoint.array(self._prefix + name)
