"""Whisper's log-mel front end, with a fixed floor so that it can stream.

A frame of the model is 320 samples. The encoder's two convolutions make it of five mel frames,
which together reach MARGIN samples beyond each of its ends. Nothing is padded after that, so a
block of frames depends on those samples alone, and the front end needs no state.
"""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harpynet.arrays import Float32Array

SAMPLE_RATE = 16_000
FRAME_LENGTH = 320  # samples
FRAME_RATE = SAMPLE_RATE // FRAME_LENGTH
MARGIN = 360  # samples
WINDOW, HOP = 400, 160  # samples of a mel frame, and between two
FLOOR = 1e-8  # of a band's power; Whisper's own floor follows the loudest frame
BIN_FREQUENCIES = np.linspace(0, SAMPLE_RATE / 2, WINDOW // 2 + 1)

_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)


def count_frames(n_samples: int) -> int:
    return -(-n_samples // FRAME_LENGTH)


def with_margins(samples: Float32Array, start: int, end: int) -> Float32Array:
    """The samples that the frames from `start` up to `end` depend on: zeros beyond the audio."""
    first, last = start * FRAME_LENGTH - MARGIN, end * FRAME_LENGTH + MARGIN
    block = np.zeros(last - first, np.float32)
    known = samples[max(first, 0) : last]
    block[max(-first, 0) :][: len(known)] = known
    return block


def log_mel(block: Float32Array, n_bands: int) -> Float32Array:
    """(2 · frames + 3, bands) of a block of frames with its margins, on a scale of ±1."""
    # Unless it is asked to scale its result, NumPy works in float64, and takes far longer.
    spectra = np.fft.rfft(sliding_window_view(block, WINDOW)[::HOP] * _HANN, norm="ortho")
    power = np.ascontiguousarray((spectra.real**2 + spectra.imag**2).T)
    # Not BLAS, which would start threads of its own. The filters are nearly all zeros anyway.
    bins, weights = _sparse_filters(n_bands)
    bands = np.einsum("bit,bi->bt", power[bins], weights * WINDOW)
    return np.ascontiguousarray((np.log10(np.maximum(bands, FLOOR)) / 4 + 1).T)


def mel_filters(n_bands: int, hertz: np.ndarray = BIN_FREQUENCIES) -> Float32Array:
    """(bands, bins) triangles of equal area on Slaney's scale: linear to 1 kHz, then logarithmic.

    librosa has them too, but takes seconds to import.
    """
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, n_bands + 2)[:, None]
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return (np.maximum(triangles, 0) * 2 / (high - low)).astype(np.float32)


@functools.cache
def _sparse_filters(n_bands: int) -> tuple[np.ndarray, Float32Array]:
    """(bands, the most bins that one has) each band's bins, and their weights."""
    filters = mel_filters(n_bands)
    bins = np.argsort(filters == 0, axis=1, kind="stable")[:, : (filters > 0).sum(axis=1).max()]
    return bins, np.take_along_axis(filters, bins, axis=1)
