"""Feature vectors: each frame's cepstra, with how they are changing.

    Δ[t] = c[t+2] − c[t−2]      ΔΔ[t] = Δ[t+1] − Δ[t−1]      long Δ[t] = c[t+4] − c[t−4]

A model scores the vector in one or more streams, which lie side by side in the columns.
"""

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd

CONTEXT = 4  # the most frames on each side that a vector depends on


def feature_vectors(
    front_end: FrontEnd, normalised_cepstra: Float32Array, transform: Float32Array | None = None
) -> Float32Array:
    """The vectors (frames, dimensions), with the first and last frame repeated beyond the ends.

    `transform` is a model's feature transform, of shape (outputs, inputs).
    """
    cepstra = np.asarray(normalised_cepstra, dtype=np.float32)
    if cepstra.ndim != 2 or cepstra.shape[1] != front_end.n_cepstra:
        raise InputError(f"cepstra must be (frames, {front_end.n_cepstra}), not {cepstra.shape}")
    count = len(cepstra)
    padded = np.concatenate([*[cepstra[:1]] * CONTEXT, cepstra, *[cepstra[-1:]] * CONTEXT])

    def change(later: int, earlier: int) -> Float32Array:
        return padded[CONTEXT + later :][:count] - padded[CONTEXT + earlier :][:count]

    delta, double_delta = change(2, -2), change(3, -1) - change(1, -3)
    parts = [cepstra, delta, double_delta]
    if front_end.vector_type == "s2_4x":
        energy = [part[:, :1] for part in parts]
        parts = [cepstra[:, 1:], delta[:, 1:], change(4, -4)[:, 1:], *energy, double_delta[:, 1:]]
    vectors = np.concatenate(parts, axis=1)

    if transform is not None:
        _check_transform(front_end, transform)
        # Not BLAS, whose rounding would depend on how many frames come at once.
        vectors = np.einsum("ti,oi->to", vectors, np.ascontiguousarray(transform, np.float32))
    if front_end.streams:
        vectors = vectors.take(np.concatenate(front_end.streams), axis=1)
    return np.ascontiguousarray(vectors)


def stream_sizes(front_end: FrontEnd, transform: Float32Array | None = None) -> tuple[int, ...]:
    """The number of columns in each stream of `feature_vectors`."""
    if transform is not None:
        _check_transform(front_end, transform)
    if front_end.vector_type == "s2_4x":
        return (12, 24, 3, 12)
    whole = 3 * front_end.n_cepstra if transform is None else len(transform)
    return tuple(map(len, front_end.streams)) or (whole,)


def _check_transform(front_end: FrontEnd, transform: Float32Array) -> None:
    if front_end.vector_type == "s2_4x":
        raise InputError("a feature transform does not go with s2_4x features")
    inputs = 3 * front_end.n_cepstra
    outputs = 1 + max(map(max, front_end.streams), default=0)
    if transform.ndim != 2 or transform.shape[1] != inputs or len(transform) < outputs:
        raise InputError(
            f"the feature transform must have {inputs} columns and at least {outputs} rows, "
            f"but its shape is {transform.shape}"
        )
