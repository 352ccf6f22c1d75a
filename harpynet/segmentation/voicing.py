"""Finds the frames that sound like vowels, which breaths, clatter and hum do not.

A vowel raises the low frequencies above their background, and repeats at the pitch of a voice.
"""

import functools

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, windows
from harpynet.features.cepstra import cosine_transform
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import moving_sum
from harpynet.segmentation.segments import CepstralSegment, Segment, WaveformSegment

RISE = 1.0  # nats of energy (4.3 dB) above the background
VOWEL = 0.08  # seconds, at the least
STEP = 0.02  # seconds between two looks for a pitch, at the most
RATE, WINDOW, N_FFT = 4000, 160, 256  # of the samples in which a pitch is sought
BAND = slice(5, 80)  # of that spectrum: 80 to 1,250 Hz
SHORTEST_PERIOD, LONGEST_PERIOD = 11, 60  # samples: 364 to 67 Hz
PERIODIC = 0.3  # the least correlation between one period and the next


def voiced_frames(segment: Segment, front_end: FrontEnd) -> BoolArray:
    seconds = front_end.hop_length / front_end.sample_rate
    n_looks = max(1, round(seconds / STEP))  # in a frame
    if isinstance(segment, WaveformSegment):
        looks = _by_pitch(segment.observations, front_end.sample_rate, n_looks * len(segment))
    elif isinstance(segment, CepstralSegment):
        looks = _by_tilt(segment.cepstra, front_end).repeat(n_looks)
    else:
        return np.zeros(len(segment), bool)
    voiced = np.zeros(len(looks), bool)
    for first, last in runs(looks, round(VOWEL * n_looks / seconds)):
        voiced[first:last] = True
    return voiced.reshape(-1, n_looks).max(axis=1)


def runs(chosen: BoolArray, shortest: float = 1) -> list[tuple[int, int]]:
    padded = np.zeros(len(chosen) + 2, bool)
    padded[1:-1] = chosen
    changes = (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)
    return [(first, last) for first, last in changes.tolist() if last - first >= shortest]


def _by_pitch(samples: Float32Array, sample_rate: int, n_looks: int) -> BoolArray:
    step = max(1, round(sample_rate / RATE))
    coarse = np.sum([samples[at::step][: len(samples) // step] for at in range(step)], axis=0)
    middles = ((np.arange(n_looks) + 0.5) * len(coarse) / n_looks).astype(int)
    frames = windows(np.pad(coarse, WINDOW // 2), WINDOW)[middles]
    frames = (frames - frames.mean(axis=1, keepdims=True)) * np.hanning(WINDOW)

    # Magnitudes, not powers, or one strong resonance would pass for a pitch.
    spectra = np.zeros((len(frames), N_FFT // 2 + 1))
    spectra[:, BAND] = np.abs(np.fft.rfft(frames, N_FFT)[:, BAND])
    likeness = np.fft.irfft(spectra)
    at_pitch = likeness[:, SHORTEST_PERIOD:LONGEST_PERIOD].max(axis=1)
    higher = likeness[:, 4:SHORTEST_PERIOD].max(axis=1)
    is_periodic = at_pitch > np.maximum(higher, PERIODIC * likeness[:, 0])
    return is_periodic & (_rise(np.log(np.vecdot(spectra, spectra) + 1e-30)) > RISE)


def _by_tilt(cepstra: Float32Array, front_end: FrontEnd) -> BoolArray:
    """Cepstra hold no pitch, so the low frequencies must have risen more than the high ones."""
    low, high = (_rise(moving_sum(band, 2) / 5) for band in _bands(front_end) @ cepstra.T)
    return low > np.maximum(high, 0) + RISE


@functools.cache
def _bands(front_end: FrontEnd) -> Float32Array:
    """From cepstra to the mean log energy of the lowest quarter of filters, and the top half."""
    filters = np.linalg.pinv(cosine_transform(front_end)).T
    return np.stack([filters[: len(filters) // 4].mean(0), filters[len(filters) // 2 :].mean(0)])


def _rise(levels: np.ndarray) -> np.ndarray:
    return levels - np.sort(levels)[len(levels) // 10]
