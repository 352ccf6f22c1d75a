"""Mel-frequency cepstra, as CMU Sphinx models were trained on them.

    samples -> pre-emphasis -> windows -> FFT -> mel energies -> noise removal -> log -> cosines

Numpy goes as far as the FFT and one kernel does the rest. Nothing sums across frames or calls
BLAS, whose rounding depends on the batch, so every bit of the output is the same however the
samples are cut into chunks.

Noise removal follows Kim and Stern's power-normalised cepstral coefficients: it tracks a floor
under each filter's power, and turns the filter down where its power is near that floor.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Float64Array, Int32Array, windows
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd
from harpynet.jit.kernel import helper, kernel

_FULL_SCALE = 32768  # the constants below assume 16-bit samples
_LOG_OFFSET = np.float32(1e-4)  # keeps the log of digital silence finite
_MAX_GAIN = 20.0  # noise removal scales a filter by at most this much, up or down
_GAIN_REACH = 4  # filters on each side over which a gain is averaged
_BATCH_FRAMES = 128  # few enough for the spectra to stay in the processor's cache
_FFT_LANES = 16  # numpy transforms rows in SIMD groups, and leftover rows with other code


class Frames(NamedTuple):
    """What the front end makes of a stretch of audio."""

    cepstra: Float32Array  # (frames, n_cepstra) before mean normalisation
    log_energies: Float32Array  # (frames, n_filters) before noise removal


class _Tables(NamedTuple):
    window: Float32Array  # (window_length,)
    weights: Float32Array  # (filters, bins)
    spans: Int32Array  # (filters, 2) the bins, from and up to, where a filter is not zero
    cosines: Float32Array  # (filters, n_cepstra)


# Rows of the noise tracker's state, which has a column for each filter.
_POWER, _NOISE, _FLOOR, _PEAK, _GAIN = range(5)


class CepstrumStream:
    """The front end of one recording, fed a chunk at a time."""

    def __init__(self, front_end: FrontEnd) -> None:
        self.front_end = front_end
        self._tables = _tables(front_end)
        self._restart()

    def _restart(self) -> None:
        self._last_sample = np.float32(0)
        self._pending = np.empty(0, np.float32)  # emphasised, from the next frame's start
        self._tracker = np.zeros((5, self.front_end.n_filters))
        self._frames_done = 0

    def feed(self, samples: Float32Array) -> Frames:
        """The frames that these samples complete. They are mono, on a scale of ±1."""
        samples = np.asarray(samples, dtype=np.float32)
        if samples.ndim != 1:
            raise InputError(f"samples must be mono, of one dimension, not {samples.shape}")
        signal = np.empty(len(self._pending) + len(samples), np.float32)
        signal[: len(self._pending)] = self._pending
        if len(samples):
            emphasised = signal[len(self._pending) :]
            emphasised[0], emphasised[1:] = self._last_sample, samples[:-1]
            emphasised *= np.float32(-self.front_end.pre_emphasis)
            emphasised += samples
            self._last_sample = samples[-1]
        frames = self._analyse(signal)
        self._pending = signal[len(frames.cepstra) * self.front_end.hop_length :].copy()
        return frames

    def finish(self) -> Frames:
        """The last frame, padded with zeros. The stream is then as good as new."""
        padding = self.front_end.window_length - len(self._pending) if len(self._pending) else 0
        frames = self._analyse(np.pad(self._pending, (0, padding)))
        self._restart()
        return frames

    def _analyse(self, signal: Float32Array) -> Frames:
        """Every whole frame of an emphasised signal."""
        front_end = self.front_end
        length, hop = front_end.window_length, front_end.hop_length
        count = max(0, 1 + (len(signal) - length) // hop)
        frames = Frames(
            np.zeros((count, front_end.n_cepstra), np.float32),
            np.empty((count, front_end.n_filters), np.float32),
        )
        if count == 0:
            return frames
        framed = windows(signal, length)[::hop]
        rows = min(_BATCH_FRAMES, count + -count % _FFT_LANES)
        padded = np.zeros((rows, front_end.fft_length), np.float32)
        for first in range(0, count, rows):
            part = slice(first, first + rows)
            batch = framed[part]
            if front_end.remove_dc:
                batch = batch - batch.mean(axis=1, keepdims=True)
            np.multiply(batch, self._tables.window, out=padded[: len(batch), :length])
            # Only with a `norm` does numpy stay in single precision, which is much faster.
            spectra = np.fft.rfft(padded, norm="forward")
            _spectra_to_cepstra(
                spectra,
                self._tables,
                self._tracker,
                front_end.remove_noise,
                self._frames_done + first == 0,
                frames.log_energies[part],
                frames.cepstra[part],
            )
        self._frames_done += count
        return frames


def compute_cepstra(front_end: FrontEnd, samples: Float32Array) -> Frames:
    """The frames of a whole recording."""
    stream = CepstrumStream(front_end)
    return Frames(*map(np.concatenate, zip(stream.feed(samples), stream.finish(), strict=True)))


@functools.lru_cache(maxsize=8)
def _tables(front_end: FrontEnd) -> _Tables:
    weights = _mel_filters(front_end)
    used = weights > 0
    first = used.argmax(axis=1)
    # The window also brings samples to the 16-bit scale, and undoes the FFT's `norm`.
    window = np.hamming(front_end.window_length) * _FULL_SCALE * front_end.fft_length
    return _Tables(
        window.astype(np.float32),
        weights.astype(np.float32),
        np.stack([first, first + used.sum(axis=1)], axis=1).astype(np.int32),
        cosine_transform(front_end).astype(np.float32),
    )


@kernel
def _spectra_to_cepstra(
    spectra: np.ndarray,
    tables: _Tables,
    tracker: np.ndarray,
    remove_noise: bool,
    at_start: bool,
    log_energies: Float32Array,
    cepstra: Float32Array,
) -> None:
    """Fill `log_energies`, and add to `cepstra`, a row for each frame."""
    for frame in range(len(cepstra)):
        energies = log_energies[frame]  # linear, until the last loop
        _apply_filters(spectra[frame], tables, energies)
        if remove_noise:
            _track_noise(energies, tracker, at_start and frame == 0)
        for band in range(len(energies)):
            energy = energies[band]
            log_energy = energies[band] = np.log(energy + _LOG_OFFSET)
            if remove_noise:
                log_energy = np.log(energy * _smoothed_gain(tracker[_GAIN], band) + _LOG_OFFSET)
            for order in range(cepstra.shape[1]):
                cepstra[frame, order] += log_energy * tables.cosines[band, order]


@helper
def _apply_filters(spectrum: np.ndarray, tables: _Tables, energies: Float32Array) -> None:
    for band in range(len(energies)):
        first, last = tables.spans[band, 0], tables.spans[band, 1]
        bins, weights = spectrum[first:last], tables.weights[band, first:last]
        energy = np.float32(0)
        for k in range(len(bins)):
            energy += weights[k] * (bins[k].real * bins[k].real + bins[k].imag * bins[k].imag)
        energies[band] = energy


@helper
def _track_noise(energies: Float32Array, tracker: np.ndarray, at_start: bool) -> None:
    """Move each filter's running values on by a frame, and work out its gain."""
    for band in range(len(energies)):
        energy = energies[band]
        if at_start:
            tracker[_POWER, band] = energy
            tracker[_NOISE, band] = tracker[_FLOOR, band] = energy / _MAX_GAIN
        power = tracker[_POWER, band] = 0.7 * tracker[_POWER, band] + 0.3 * energy
        noise = tracker[_NOISE, band] = _lower_envelope(tracker[_NOISE, band], power)
        signal = max(power - noise, 1.0)
        floor = tracker[_FLOOR, band] = _lower_envelope(tracker[_FLOOR, band], signal)

        # Temporal masking: what dies away after a peak is taken for its echo.
        peak = 0.85 * tracker[_PEAK, band]
        tracker[_PEAK, band] = max(peak, signal)
        if signal < 0.85 * peak:
            signal = 0.2 * peak

        gain = max(signal, floor) / power  # infinite in digital silence
        tracker[_GAIN, band] = min(max(gain, 1 / _MAX_GAIN), _MAX_GAIN)


@helper
def _lower_envelope(envelope: float, value: float) -> float:
    """Follow `value` slowly upward and quickly downward."""
    return 0.995 * envelope + 0.005 * value if value >= envelope else 0.5 * (envelope + value)


@helper
def _smoothed_gain(gains: np.ndarray, band: int) -> np.float32:
    near = gains[max(band - _GAIN_REACH, 0) : band + _GAIN_REACH + 1]
    total = 0.0
    for k in range(len(near)):
        total += near[k]
    return np.float32(total / len(near))


# ── The fixed matrices: mel filters and the cosine transform ──────────────────────────────────────


def _mel_filters(front_end: FrontEnd) -> Float64Array:
    """Triangles spaced evenly in mel, as weights of shape (filters, FFT bins)."""
    left, centre, right = front_end.filter_corners
    hz = front_end.bin_hz * np.arange(front_end.fft_length // 2 + 1)
    rising, falling = (hz - left) / (centre - left), (right - hz) / (right - centre)
    weights = np.maximum(0, np.minimum(rising, falling))
    weights[:, -1] = 0  # Sphinx leaves out the Nyquist bin
    return weights * 2 / (right - left) if front_end.unit_area else weights


def cosine_transform(front_end: FrontEnd) -> Float64Array:
    """The matrix (filters, cepstra) that takes log energies to cepstra, lifter included."""
    n_filters, order = front_end.n_filters, np.arange(front_end.n_cepstra)
    matrix = np.cos(np.pi * np.outer(np.arange(n_filters) + 0.5, order) / n_filters)
    if front_end.cosine_transform == "legacy":
        matrix /= n_filters
        matrix[0] /= 2
    else:
        matrix *= np.sqrt(2 / n_filters)
    if front_end.cosine_transform == "dct":
        matrix[:, 0] /= np.sqrt(2)
    if front_end.lifter:
        matrix *= 1 + front_end.lifter // 2 * np.sin(np.pi * order / front_end.lifter)
    return matrix


@functools.lru_cache(maxsize=8)
def decibel_of(front_end: FrontEnd) -> float:
    """One decibel, in the units of a segment's levels."""
    return float(cosine_transform(front_end)[:, 0].sum()) * math.log(10) / 10
