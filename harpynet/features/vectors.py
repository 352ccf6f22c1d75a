"""Feature vectors: each frame's cepstra less their mean, with how they are changing.

    Δ[t] = c[t+2] − c[t−2]      ΔΔ[t] = Δ[t+1] − Δ[t−1]      long Δ[t] = c[t+4] − c[t−4]

A model scores the vector in one or more streams, which lie side by side in the columns.
"""

from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array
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


# ── Cepstral mean normalisation, which takes out the microphone, the room and the loudness ────────
# The mean is taken over speech and the short pauses within it. Models are trained on recordings
# that are mostly speech, so a mean over a half-silent file would shift every frame off its model.
# Where the voice or the microphone changes at a pause, each side gets a mean of its own.

REACH = 0.2  # seconds around a loud frame that count as speech
SMOOTHING = 5  # frames
SHORTEST_VOICE = 1.5  # seconds of speech
CHANGE = 1000  # Hotelling's T² over frames; the pauses of one speaker seldom reach it


class Normaliser(NamedTuple):
    mean: Float32Array
    scale: Float32Array

    @classmethod
    def of(cls, front_end: FrontEnd, cepstra: Float32Array) -> "Normaliser":
        mean, scale = np.zeros_like(cepstra[0]), np.ones_like(cepstra[0])
        speech = cepstra[near_speech(cepstra[:, 0], front_end.frame_rate)]
        if front_end.subtract_mean:
            mean = speech.mean(axis=0)
            if front_end.normalise_variance:
                scale = 1 / np.maximum(speech.std(axis=0), 1e-3)
        return cls(mean, scale)

    def __call__(self, cepstra: Float32Array) -> Float32Array:
        return (cepstra - self.mean) * self.scale


def voices(cepstra: Float32Array, frame_rate: int) -> list[Float32Array]:
    """The utterance, cut at each pause whose two sides have very different means."""
    speech = np.flatnonzero(near_speech(cepstra[:, 0], frame_rate))
    n_before = np.flatnonzero(np.diff(speech) > 1) + 1  # frames of speech before each pause
    n_before = n_before[np.minimum(n_before, len(speech) - n_before) >= SHORTEST_VOICE * frame_rate]
    if not len(n_before):
        return [cepstra]
    frames = np.ascontiguousarray(cepstra.take(speech, axis=0).T)  # long rows are quicker to sum
    frames -= frames.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.vecdot(frames, frames) / len(speech)) + 1e-3
    sums = np.add.reduceat(frames, [0, *n_before], axis=1)[:, :-1].cumsum(axis=1).T / spreads
    scores = (sums**2).sum(axis=1) / (n_before * (1 - n_before / len(speech)))
    if scores.max() < CHANGE:
        return [cepstra]
    after = n_before[scores.argmax()]
    cut = (speech[after - 1] + speech[after]) // 2
    return voices(cepstra[:cut], frame_rate) + voices(cepstra[cut:], frame_rate)


def normalised(front_end: FrontEnd, cepstra: Float32Array) -> Float32Array:
    parts = voices(cepstra, front_end.frame_rate)
    return np.concatenate([Normaliser.of(front_end, part)(part) for part in parts])


def near_speech(levels: Float32Array, frame_rate: int) -> BoolArray:
    """The frames near one that is closer to the utterance's peak level than to its background."""
    levels = moving_sum(levels, SMOOTHING // 2)
    quiet, loud = np.sort(levels)[[len(levels) // 10, len(levels) * 98 // 100]]
    return moving_sum(levels >= (quiet + loud) / 2, round(REACH * frame_rate)) > 0


def moving_sum(values: np.ndarray, reach: int) -> np.ndarray:
    """The sum of each value and `reach` on each side, with the ends repeated."""
    places = np.arange(-reach - 1, len(values) + reach)
    totals = values.take(places, mode="clip").cumsum(dtype=np.float64)
    return totals[2 * reach + 1 :] - totals[: len(values)]
