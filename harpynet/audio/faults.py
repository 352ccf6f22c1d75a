"""Checks for the faults that cost accuracy and cannot be repaired.

They are clipping, a narrow band, and bytes in the wrong coding. Each check watches a recording
slice by slice (see `mixing`), keeps a few sums, and gives its verdict as a sentence for the user.
"""

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.errors import InputError

_LARGEST_SAMPLE = 2.0**31  # floats on any integer scale pass; more would overflow a spectrum

_LOUD_SWING = 0.1  # quieter slices are too coarsely quantised to tell a flat top
_NEAR_PEAK = 0.98
_OVERSHOOT = 2.5  # codecs and resamplers ring up to here; higher peaks never met a ceiling
_HEAVY_CLIPPING = 0.02  # of the samples in loud slices

_TELEPHONE_TOP_HZ = (2600, 3400)
_ABOVE_TELEPHONE_HZ = (4800, 6800)  # clear of the skirt of an ordinary resampler
_CLIFF_DB = 42  # muffled wide-band speech falls by up to 35 dB, upsampled speech by about 60
_SPECTRUM_SECONDS = 0.016

_WILD_STEP = 0.2  # of full scale: the mean step between samples, which only a hiss could reach
_WILD_SHARE = 0.4  # of the loud slices


def is_wild(samples: Float32Array) -> bool:
    """Whether they leap about as bytes do that are decoded wrongly."""
    return len(samples) > 1 and bool(np.abs(np.diff(samples)).mean() > _WILD_STEP)


class CodingCheck:
    """Notices that bytes which were taken for 16-bit mono samples are something else.

    Floats, or another width or byte order, leap about the whole scale. 32-bit integers that hold
    16 bits, and stereo with a dead channel, have a zero in every other place.
    """

    def __init__(self) -> None:
        self._loud = self._wild = 0

    def watch(self, mono_slices: Float32Array) -> None:
        loud = mono_slices[np.ptp(mono_slices, axis=1) >= _LOUD_SWING]
        if len(loud):
            leaps = np.abs(np.diff(loud)).mean(axis=1) > _WILD_STEP
            has_gaps = ~(loud[:, ::2].any(axis=1) & loud[:, 1::2].any(axis=1))
            self._loud += len(loud)
            self._wild += int(np.count_nonzero(leaps | has_gaps))

    def warning(self) -> str | None:
        if self._wild <= max(2, _WILD_SHARE * self._loud):
            return None
        return (
            "the bytes do not sound like 16-bit little-endian mono samples, and may be 32-bit "
            "floats or another format; send s16le (for arecord, -f S16_LE)"
        )


class ClippingCheck:
    """Counts samples at full scale, and on flat tops, which outlast a change of volume."""

    def __init__(self) -> None:
        self._peak = 0.0
        self._loud = self._at_full_scale = self._on_flat_tops = 0

    def watch(self, slices: Float32Array) -> None:
        """Take in (slices, channels, samples). Samples that are not numbers are refused."""
        highest, lowest = slices.max(axis=2), slices.min(axis=2)
        peaks = np.maximum(highest, -lowest)
        peak = float(peaks.max())
        if not peak <= _LARGEST_SAMPLE:
            kind = "impossibly large" if np.isfinite(peak) else "NaN or infinite"
            raise InputError(f"the audio holds {kind} samples; export it again from its source")
        self._peak = max(self._peak, peak)
        is_loud = highest - lowest >= _LOUD_SWING
        loud = np.abs(slices[is_loud])
        self._loud += loud.size
        if peak >= _NEAR_PEAK:
            self._at_full_scale += int(np.count_nonzero(loud >= _NEAR_PEAK))
        on_top = loud[:, 1:] >= _NEAR_PEAK * peaks[is_loud][:, None]
        self._on_flat_tops += int(np.count_nonzero(on_top & (loud[:, 1:] == loud[:, :-1])))

    def warning(self) -> str | None:
        clipped = max(self._on_flat_tops, self._at_full_scale * (self._peak <= _OVERSHOOT))
        if clipped <= _HEAVY_CLIPPING * self._loud:
            return None
        return (
            f"the audio is clipped ({clipped / self._loud:.0%} of the samples in its loud parts), "
            "so expect more errors; record at a lower level"
        )


class BandwidthCheck:
    """Notices a low sample rate, and the cliff that 8 kHz audio keeps when it is upsampled."""

    def __init__(self, source_rate: int, needed_hz: float) -> None:
        self._rate, self._needed_hz = source_rate, needed_hz
        self._looks_for_cliff = _ABOVE_TELEPHONE_HZ[0] < needed_hz <= source_rate / 2
        length = 1 << round(np.log2(_SPECTRUM_SECONDS * source_rate))
        self._window = np.hanning(length).astype(np.float32)
        self._power = np.zeros(length // 2 + 1)

    def watch(self, mono_slices: Float32Array) -> None:
        """Take in (slices, samples). One short spectrum from each slice is enough."""
        length = len(self._window)
        if self._looks_for_cliff and mono_slices.shape[1] >= length:
            spectra = np.fft.rfft(mono_slices[:, :length] * self._window, norm="forward")
            self._power += np.square(np.abs(spectra)).sum(axis=0, dtype=np.float64)

    def warning(self) -> str | None:
        if self._rate / 2 < self._needed_hz:
            cause = f"sampled at {self._rate:,} Hz"
        elif self._level(_TELEPHONE_TOP_HZ) - self._level(_ABOVE_TELEPHONE_HZ) > _CLIFF_DB:
            cause = "almost nothing above 4 kHz, like telephone speech"
        else:
            return None
        return (
            f"the audio is narrow-band ({cause}), so expect more errors; use the original "
            "recording if it has a higher sample rate, or a model made for telephone speech"
        )

    def _level(self, band: tuple[int, int]) -> float:
        """The mean power of a band, in dB."""
        first, last = (round(hz * len(self._window) / self._rate) for hz in band)
        return float(10 * np.log10(self._power[first:last].sum() / (last - first) + 1e-30))
