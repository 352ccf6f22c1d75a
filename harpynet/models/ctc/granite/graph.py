"""Granite's operations as ONNX graphs, for a GPU or a processor that our kernels do not suit.

Every graph maps "in" to "out", each of (frames, width). A graph for each block keeps only one
block's weights in memory twice while they load.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import GraphProto

from harpynet.models.ctc.granite.checkpoint import Shape
from harpynet.models.ctc.granite.conformer import Part, Weights, through
from harpynet.models.onnx_graph import RUNTIME, Graph

_LEAST_OF_SILU = -0.2785
_END = 2**62


def write_graph(path: Path, weights: Weights, part: Part, shape: Shape, quantise: bool) -> None:
    graph = _Rows("granite", quantise)
    graph.add("Identity", through(_Nodes(graph, weights, shape), part, shape, "in"), output="out")
    graph.save(path, {"in": ["frames", "inputs"]}, {"out": ["rows", "outputs"]})


class _Rows(Graph):
    def reshaped(self, x: str, *shape: int) -> str:
        return self.add("Reshape", x, self.constant([*shape]))

    def sliced(self, x: str, start: str, end: str, axis: int, step: int = 1) -> str:
        return self.add("Slice", x, start, end, self.constant([axis]), self.constant([step]))


class _Nodes:
    """Each operation adds nodes to the graph, and returns the name of their result."""

    def __init__(self, graph: _Rows, weights: Weights, shape: Shape) -> None:
        self._graph, self._shape = graph, shape
        self._products, self._floats = weights

    def by_rows(self, steps: Callable[..., tuple[str, ...]], *inputs: str) -> tuple[str, ...]:
        return steps(*inputs)

    def plus(self, x: str, y: str) -> str:
        return self._graph.add("Add", x, y)

    def norm(self, x: str, name: str) -> str:
        graph = self._graph
        return graph.add("LayerNormalization", x, *map(graph.constant, self._floats[name]))

    def product(self, x: str, name: str) -> str:
        return self._graph.product(x, *self._products[name])

    def float_product(self, x: str, name: str) -> str:
        return self._graph.dense(x, *self._floats[name])

    def product_of_silu(self, x: str, name: str) -> str:
        activated = self._graph.add("QuickGelu", x, alpha=1.0, domain=RUNTIME)
        return self._graph.product_by_rows(activated, *self._products[name], _LEAST_OF_SILU)

    def gated(self, x: str) -> str:
        values, gates = self._graph.split(x, 2, axis=1)
        return self._graph.add("Mul", values, self._graph.add("Sigmoid", gates))

    def attention(self, projected: str) -> str:
        graph = self._graph
        size = graph.constant(np.array(self._shape.window, np.int64))
        windows = graph.add("SplitToSequence", projected, size, axis=0)
        attended = graph.add("SequenceMap", windows, body=self._window_graph())
        return graph.add("ConcatFromSequence", attended, axis=0)

    def convolution(self, x: str, stride: int) -> str:
        graph, (taps, bias) = self._graph, self._floats["taps"]
        n_channels, n_taps = taps.shape
        # As a picture one row high. ONNX Runtime then drops both transposes, and takes a kernel
        # that is many times quicker than its one for sequences.
        picture = graph.add("Transpose", graph.reshaped(x, 1, 1, -1, n_channels), perm=[0, 3, 1, 2])
        filtered = graph.add(
            "Conv",
            picture,
            graph.constant(taps[:, None, None]),
            graph.constant(bias),
            group=n_channels,
            pads=[0, n_taps // 2, 0, n_taps // 2 - (stride - 1)],
            strides=[1, stride],
        )
        return graph.reshaped(graph.add("Transpose", filtered, perm=[0, 2, 3, 1]), -1, n_channels)

    def means_of_pairs(self, x: str) -> str:
        graph = self._graph
        zero, one, last, end = (graph.constant([place]) for place in (0, 1, -1, _END))
        sums = graph.add("Add", graph.sliced(x, zero, last, 0, 2), graph.sliced(x, one, end, 0, 2))
        return graph.add("Mul", sums, graph.number(0.5))

    def softmax(self, x: str) -> str:
        return self._graph.add("Softmax", x)

    def _window_graph(self) -> GraphProto:
        """Attention over n frames.

        Each query is multiplied by the embeddings of the 2n distances from n − 1 down to −n.
        Query i needs n of those products, from place n − 1 − i. Reading the rows on with one
        place fewer in each brings all of those to the front.
        """
        graph, shape = _Rows("window", quantise=False), self._shape
        n_heads, window = shape.n_heads, shape.window
        heads = graph.reshaped("window", 0, 3 * n_heads, shape.head_width)
        query, key, value = graph.split(graph.add("Transpose", heads, perm=[1, 0, 2]), 3, axis=0)

        by_distance = graph.constant(self._floats["distances"][0])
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
