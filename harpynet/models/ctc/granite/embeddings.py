"""Gives each frame an embedding of the voice in it, from Granite's lower blocks, which run anyway.

Those blocks have not yet put aside who is speaking. A linear projection of their outputs keeps what
differs between voices, and little of what differs between words, rooms and microphones.
scripts/train_speakers.py finds it, by discriminant analysis.
"""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.models.ctc.granite.checkpoint import Shape
from harpynet.models.ctc.granite.network import GraniteNetwork
from harpynet.storage.archive import read_arrays

PROJECTION = Path(__file__).with_name("speakers.npz")
N_BLOCKS, WIDTH = 6, 1024

# From samples to each frame's probabilities and embedding.
EmbeddingNetwork = Callable[[Float32Array], tuple[Float32Array, Float32Array]]


def embedding_network(network: GraniteNetwork, shape: Shape) -> EmbeddingNetwork | None:
    """None for a model of another size than the projection was made for."""
    fits = shape.n_blocks >= 2 * N_BLOCKS and shape.n_heads * shape.head_width == WIDTH
    return functools.partial(_run, network) if fits else None


def _run(network: GraniteNetwork, samples: Float32Array) -> tuple[Float32Array, Float32Array]:
    states, (weights, offset) = list(network.lower_states(samples)), _projection()
    embeddings = side_by_side(states[:N_BLOCKS]) @ weights + offset
    del states[:-1]
    return network.probabilities(states.pop()), embeddings


def side_by_side(states: Sequence[Float32Array]) -> Float32Array:
    """The frames of a block that has more of them than the last are averaged."""
    n_frames, columns = len(states[-1]), []
    for rows in states:
        ratio = len(rows) // n_frames
        columns.append(rows[: ratio * n_frames].reshape(n_frames, ratio, -1).mean(axis=1))
    return np.hstack(columns)


@functools.cache
def _projection() -> tuple[Float32Array, Float32Array]:
    arrays = read_arrays(PROJECTION)
    return arrays["weights"] * arrays["scales"], arrays["offset"]
