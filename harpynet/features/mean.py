"""Cepstral mean normalisation, which takes out the microphone, the room and the loudness.

The mean is taken over speech and the short pauses within it. Models are trained on recordings
that are mostly speech, so a mean over a half-silent file would shift every frame off its model.
Where the voice or the microphone changes at a pause, each side gets a mean of its own.
"""

from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array
from harpynet.features.front_end import FrontEnd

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
    totals = np.cumsum(values.take(places, mode="clip"), dtype=np.float64)
    return totals[2 * reach + 1 :] - totals[: len(values)]
