"""Builds the two ONNX graphs of a hybrid from its weights.

The *encoder* takes a block's log-mel frames, their first position, and each layer's keys and
values of the frames before the block. It gives the bottleneck, and those keys and values with the
block's own added. A whole utterance is a block with nothing before it. The *output* layer turns
the bottleneck into log posteriors, and stands apart so that it can be run on a few frames at a
time, which stay in the processor's cache.

Matrices are multiplied in int8, with each block's activations scaled by their own range.
"""

import numpy as np

from harpynet.models.hybrid.encoder import POSITIONS, count_layers
from harpynet.models.onnx_graph import RUNTIME, Graph
from harpynet.storage.archive import Arrays

_END = 2**62


def encoder_graph(weights: Arrays, n_heads: int, quantise: bool = True) -> bytes:
    graph, width = _Graph(weights, quantise), weights[POSITIONS].shape[1]
    inputs = {"mels": [1, "steps", weights["conv1.weight"].shape[1]]}
    x = graph.convolution(graph.convolution("mels", "conv1", 1), "conv2", 2)
    end = graph.add("Add", "position", graph.add("Shape", x, start=1, end=2))
    x = graph.add("Add", x, graph.add("Slice", graph.constant(weights[POSITIONS]), "position", end))
    outputs = {"bottleneck": [1, "frames", len(weights["bottleneck.bias"])]}
    for layer in range(count_layers(weights)):
        x = graph.add("Add", x, graph.attention(x, layer, n_heads))
        inner = graph.linear(
            graph.norm(x, f"layers.{layer}.final_layer_norm"), f"layers.{layer}.fc1"
        )
        x = graph.add("Add", x, graph.linear(graph.gelu(inner), f"layers.{layer}.fc2"))
        for part in "keys", "values":
            inputs[f"past_{part}_{layer}"] = [1, "past", width]
            outputs[f"{part}_{layer}"] = [1, "known", width]
    x = graph.gelu(graph.linear(graph.norm(x, "layer_norm"), "hidden"))
    graph.add("Identity", graph.linear(x, "bottleneck"), output="bottleneck")
    return graph.serialised(inputs, outputs, {"position": [1]})


def output_graph(weights: Arrays, quantise: bool = True) -> bytes:
    graph, (n_senones, n_bottleneck) = _Graph(weights, quantise), weights["output.weight"].shape
    graph.add("LogSoftmax", graph.linear("bottleneck", "output"), output="log_posteriors")
    inputs, outputs = ["frames", n_bottleneck], ["frames", n_senones]
    return graph.serialised({"bottleneck": inputs}, {"log_posteriors": outputs}, {})


class _Graph(Graph):
    """Adds Whisper's layers, by the names of their weights."""

    def __init__(self, weights: Arrays, quantise: bool) -> None:
        super().__init__("hybrid", quantise)
        self._weights = weights

    def linear(self, x: str, name: str) -> str:
        weight = self._weights[f"{name}.weight"]
        bias = self._weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))
        return self.product(x, weight, bias)

    def convolution(self, x: str, name: str, stride: int) -> str:
        """Of width 3, as a product with the three steps side by side; then GELU."""
        taps = [
            self.add("Slice", x, *map(self.constant, ([tap], [tap - 2 or _END], [1], [stride])))
            for tap in range(3)
        ]
        weight = self._weights[f"{name}.weight"].transpose(0, 2, 1)
        weight, bias = weight.reshape(len(weight), -1), self._weights[f"{name}.bias"]
        return self.gelu(self.product(self.add("Concat", *taps, axis=2), weight, bias))

    def attention(self, x: str, layer: int, n_heads: int) -> str:
        name = f"layers.{layer}.self_attn"
        x = self.norm(x, f"{name}_layer_norm")
        query, key, value = (self.linear(x, f"{name}.{part}_proj") for part in "qkv")
        keys = self.add("Concat", f"past_keys_{layer}", key, axis=1, output=f"keys_{layer}")
        values = self.add("Concat", f"past_values_{layer}", value, axis=1, output=f"values_{layer}")
        x = self.add("MultiHeadAttention", query, keys, values, num_heads=n_heads, domain=RUNTIME)
        return self.linear(x, f"{name}.out_proj")

    def norm(self, x: str, name: str) -> str:
        gain, bias = (self.constant(self._weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return self.add("LayerNormalization", x, gain, bias)

    def gelu(self, x: str) -> str:
        return self.add("Gelu", x, domain=RUNTIME)
