"""Runs a hybrid's graphs in ONNX Runtime. They are built once, and then come from the cache."""

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.models.hybrid.encoder import POSITIONS
from harpynet.models.hybrid.folder import WEIGHTS, Hybrid
from harpynet.models.hybrid.log_mel import log_mel
from harpynet.models.onnx_runtime import session
from harpynet.storage.archive import Arrays
from harpynet.storage.cache import cached_arrays, fingerprint

_VERSION = 1  # of graph.py

Past = list[Float32Array]  # (1, frames, width) each layer's keys, and its values


class Sessions:
    """Each call runs on the caller's thread alone, and any number of threads may call at once."""

    def __init__(self, graphs: Arrays) -> None:
        self._encoder = session(graphs["encoder"].tobytes())
        self._output = session(graphs["output"].tobytes())
        mels, *past, _ = self._encoder.get_inputs()
        self.n_positions, self._n_bands = int(graphs["n_positions"]), mels.shape[2]
        self._past_names = [part.name for part in past]
        self.no_past: Past = [np.zeros((1, 0, part.shape[2]), np.float32) for part in past]

    @classmethod
    def load(cls, hybrid: Hybrid) -> "Sessions":
        def build() -> Arrays:
            return build_graphs(hybrid.read_weights(), hybrid.n_heads)

        weights = fingerprint(hybrid.folder / WEIGHTS)
        key = (
            _VERSION,
            weights,
            hybrid.base and hybrid.base.sha256,
            hybrid.n_heads,
            len(hybrid.log_priors),
        )
        return cls(cached_arrays("hybrid", key, build))

    def encode(self, block: Float32Array, position: int, past: Past) -> tuple[Float32Array, Past]:
        """The bottleneck of a block of samples with its margins, and the past with it added."""
        inputs = {"mels": log_mel(block, self._n_bands)[None], "position": np.array([position])}
        inputs.update(zip(self._past_names, past, strict=True))
        bottleneck, *known = self._encoder.run(None, inputs)
        return bottleneck[0], known

    def log_posteriors(self, bottleneck: Float32Array) -> Float32Array:
        return self._output.run(None, {"bottleneck": bottleneck})[0]


def build_graphs(weights: Arrays, n_heads: int, quantise: bool = True) -> Arrays:
    from harpynet.models.hybrid.graph import (
        encoder_graph,  # imports onnx
        output_graph,  # imports onnx
    )

    return {
        "encoder": np.frombuffer(encoder_graph(weights, n_heads, quantise), np.uint8),
        "output": np.frombuffer(output_graph(weights, quantise), np.uint8),
        "n_positions": np.array(len(weights[POSITIONS])),
    }
