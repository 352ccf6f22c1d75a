"""The one path from any samples to what a model hears, for files and live audio alike.

chunks -> slices of 0.1 s -> spikes out -> checks -> offset out -> channels mixed -> resampled
"""

from numbers import Integral

import numpy as np
import soxr

from harpynet.arrays import BoolArray, Float32Array, Float64Array, windows
from harpynet.audio.faults import BandwidthCheck, ClippingCheck, CodingCheck
from harpynet.audio.samples import CENTRE, MOST_CHANNELS, Chunk, ChunkReader, checked_rate
from harpynet.errors import InputError, OptionError

_SLICES_A_SECOND = 10
_USUAL_BAND = 0.425  # of the sample rate: speech models at 16 kHz listen up to 6.8 kHz


def check_channel(channel: int | None) -> None:
    """Refuse a choice that could not be a channel of any recording."""
    if channel is not None and not (isinstance(channel, Integral) and channel >= 1):
        raise OptionError(f"channels are counted from 1, so {channel!r} is not one")


class SampleConverter:
    """Turns chunks at `source_rate` into float32 mono at `sample_rate`, on a scale of ±1.

    The samples that come out do not depend on how the input was cut into chunks. `channel`
    counts from 1, and None mixes them all. `needed_hz` is the highest frequency that the model
    listens to: audio that stops short of it earns a warning. See `_ChannelMixer` for `centre`.
    """

    def __init__(
        self,
        source_rate: int,
        sample_rate: int,
        channel: int | None = None,
        *,
        needed_hz: float | None = None,
        centre: int = CENTRE,
    ) -> None:
        check_channel(channel)
        self.source_rate, self.sample_rate = checked_rate(source_rate), checked_rate(sample_rate)
        self._channel = channel
        self._slice_length = self.source_rate // _SLICES_A_SECOND
        self._reader = ChunkReader()
        self._waiting: list[Float32Array] = []  # the frames of an unfinished slice
        self._frames_fed = 0
        self._finished = False
        self._spikes = _SpikeRemover()
        self._coding = CodingCheck()
        self._clipping = ClippingCheck()
        self._bandwidth = BandwidthCheck(
            self.source_rate, _USUAL_BAND * self.sample_rate if needed_hz is None else needed_hz
        )
        self._offset = _OffsetRemover()
        self._mixer = _ChannelMixer(centre)
        self._resampler = None
        if self.source_rate != self.sample_rate:
            self._resampler = soxr.ResampleStream(self.source_rate, self.sample_rate, 1)

    @property
    def duration(self) -> float:
        """Seconds of audio fed so far."""
        return self._frames_fed / self.source_rate

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the audio so far, in plain sentences."""
        if wrong_coding := self._coding.warning():
            return [wrong_coding]  # any other fault follows from it
        verdicts = self._spikes.warning(), self._bandwidth.warning(), self._clipping.warning()
        return [verdict for verdict in verdicts if verdict and self._frames_fed]

    def feed(self, chunk: Chunk) -> Float32Array:
        """Convert an array (mono or 2-D), or bytes of 16-bit little-endian mono PCM."""
        return self.feed_frames(self._reader.read(chunk))

    def feed_frames(self, frames: Float32Array) -> Float32Array:
        """Convert float32 samples that are known to be of shape (frames, channels)."""
        if self._finished:
            raise OptionError("this stream is finished; start another for more audio")
        if len(frames) == 0:
            return np.empty(0, np.float32)
        frames = self._chosen_channels(frames)
        ready = self._frames_fed % self._slice_length + len(frames) >= self._slice_length
        self._frames_fed += len(frames)
        if not ready:
            self._waiting.append(frames.copy())  # the caller may reuse its buffer
            return np.empty(0, np.float32)

        frames = np.concatenate([*self._waiting, frames])
        count, left_over = divmod(len(frames), self._slice_length)
        whole = len(frames) - left_over
        self._waiting = [frames[whole:].copy()] if left_over else []
        slices = self._checked_slices(frames[:whole], count)
        return self._resample(self._mix(self._offset.remove(slices)), last=False)

    def finish(self) -> Float32Array:
        """The samples that were held back."""
        mono = np.empty(0, np.float32)
        if self._finished:
            return mono
        self._finished = True
        if self._waiting:
            tail = self._checked_slices(np.concatenate(self._waiting), 1)
            mono = self._mix(self._offset.remove_from_tail(tail))
        return self._resample(mono, last=True)

    def _chosen_channels(self, frames: Float32Array) -> Float32Array:
        channels = frames.shape[1]
        if self._channel is None:
            if channels > MOST_CHANNELS:
                raise InputError(
                    f"the audio has {channels} channels, and at most {MOST_CHANNELS} are mixed; "
                    "choose one"
                )
            return frames
        if self._channel > channels:
            raise InputError(
                f"there is no channel {self._channel}: the audio has only {channels}; "
                "choose another, or none"
            )
        return frames[:, self._channel - 1 : self._channel]

    def _checked_slices(self, frames: Float32Array, count: int) -> Float32Array:
        slices = np.ascontiguousarray(frames.reshape(count, -1, frames.shape[1]).swapaxes(1, 2))
        slices = self._spikes.remove(slices)
        self._clipping.watch(slices)
        if self._reader.has_read_bytes:
            self._coding.watch(slices[:, 0])
        return slices

    def _mix(self, slices: Float32Array) -> Float32Array:
        mono_slices = self._mixer.mix(slices)
        self._bandwidth.watch(mono_slices)
        return mono_slices.ravel()

    def _resample(self, mono: Float32Array, *, last: bool) -> Float32Array:
        return mono if self._resampler is None else self._resampler.resample_chunk(mono, last)


# ── Spikes ────────────────────────────────────────────────────────────────────────────────────────
# Takes out the wild values that a damaged file of floats can hold.
#
# One sample far past full scale outweighs all the speech around it. Floats may also be on an
# integer scale, so a spike is judged against the loudest sound so far that lasted.

_LEAST_SPIKE = 4.0  # of full scale; codecs and resamplers overshoot by less
# A share of a slice that spikes may fill, and how far they must then stand above the rest of it.
_SHARES, _RATIOS = np.array([0.01, 0.25]), np.array([30.0, 1e5])
_FLOORS = np.array([_LEAST_SPIKE, 1e5])  # a long burst must be past the 16-bit scale too


class _SpikeRemover:
    def __init__(self) -> None:
        self._levels = np.zeros(len(_SHARES))
        self._count = 0

    def remove(self, slices: Float32Array) -> Float32Array:
        """Takes (slices, channels, samples). NaN and infinity are left, to be refused."""
        if not _LEAST_SPIKE < max(slices.max(), -slices.min()) < np.inf:
            return slices
        repaired = slices.copy()
        for one in repaired:
            sizes = np.abs(one)
            if sizes.max() > _LEAST_SPIKE:
                levels = np.quantile(sizes, 1 - _SHARES, axis=1, method="higher").max(axis=1)
                levels = np.maximum(self._levels, levels)
                is_spike = sizes > np.maximum(_FLOORS, _RATIOS * levels).min()
                if is_spike.any():
                    np.copyto(one, np.median(one, axis=1, keepdims=True), where=is_spike)
                    self._count += int(is_spike.sum())
                else:
                    self._levels = levels
        return repaired

    def warning(self) -> str | None:
        if not self._count:
            return None
        return (
            f"the audio has spikes far past full scale ({self._count:,} of its samples), "
            "which were left out; export it again from its source"
        )


# ── Offsets and channels ──────────────────────────────────────────────────────────────────────────
# From channels with their faults to one clean channel.
#
# Both stages take slices of shape (slices, channels, samples): stretches of equal length on the
# recording's own clock. What is done to a slice depends on it and on earlier slices only, so live
# audio comes out the same however it was chunked. Mono audio without an offset is not altered.

_LEAST_OFFSET = 1e-3  # anything smaller leaks less into the mel filters than 16-bit rounding
_OFFSET_SHARE = 0.01  # of a slice's power; sound alone has less than this in its mean
_DEAD_SHARE = 1e-6  # of the loudest channel's energy
_CLEAR_CORRELATION = 0.6  # over it, two channels are in phase, and under minus it, opposed
_LAGS_IN_A_SLICE = 400  # a difference over this lag keeps the band of speech, and drops hum
_GLIDES_IN_A_SLICE = 20  # the weights change over 5 ms, so as to make no click

_SURROUND = range(5, 9)  # the counts of channels that may have a centre
_DUCKED = 0.03  # the least weight of another channel, beside the centre's
_BACKGROUND_SLICES, _HOLD_SLICES = 30, 5
_FAINTEST = 1e-5  # of the loudest slice's energy: a background under this is as good as none
_RISE = 4.0  # in dialogue, the centre has this many times its background's energy
_SHARE_OF_LOUDEST = 0.1  # and this much of any other channel's


class _OffsetRemover:
    """Subtracts a DC offset, gliding from one slice's to the next so as to make no click."""

    def __init__(self) -> None:
        self._offset: Float32Array | None = None  # (1, channels, 1) at the end of the last slice

    def remove(self, slices: Float32Array) -> Float32Array:
        length = slices.shape[2]
        means = slices.mean(axis=2, keepdims=True)
        powers = np.vecdot(slices, slices)[..., None] / length
        ends = means * (means**2 > np.maximum(_LEAST_OFFSET**2, _OFFSET_SHARE * powers))
        starts = np.concatenate([ends[:1] if self._offset is None else self._offset, ends[:-1]])
        self._offset = ends[-1:]
        if not (starts.any() or ends.any()):
            return slices
        offsets = (ends - starts) * np.linspace(0, 1, length, dtype=np.float32)
        offsets += starts
        return np.subtract(slices, offsets, out=offsets)

    def remove_from_tail(self, tail: Float32Array) -> Float32Array:
        """The last, short slice: its own mean could be part of a sound."""
        return tail if self._offset is None else tail - self._offset


class _ChannelMixer:
    """Averages the channels, leaving out dead ones and turning over those in opposite phase.

    In surround sound, the centre comes first. `centre` is its index.
    """

    def __init__(self, centre: int = CENTRE) -> None:
        self._peaks: Float64Array | float = 0.0  # (channels,) the greatest energy of a slice
        self._phases: Float64Array | float = 1.0  # (channels, channels) -1 where they are opposed
        self._weights: Float32Array | None = None  # (1, channels) of the last slice
        self._ducker = _Ducker(centre)

    def mix(self, slices: Float32Array) -> Float32Array:
        """Mono slices, of shape (slices, samples)."""
        _, n_channels, length = slices.shape
        if n_channels == 1:
            return slices[:, 0]
        lag = max(1, length // _LAGS_IN_A_SLICE)
        changes = slices[:, :, lag:] - slices[:, :, :-lag]
        products = np.vecdot(changes[:, :, None], changes[:, None, :]).astype(np.float64)
        energies = products.diagonal(axis1=1, axis2=2)

        peaks = np.maximum(self._peaks, np.maximum.accumulate(energies))
        self._peaks = peaks[-1]
        loudest = peaks.max(axis=1, keepdims=True)
        live = peaks >= _DEAD_SHARE * loudest
        gains = live.astype(np.float64)
        if n_channels in _SURROUND:
            gains *= self._ducker.gains(energies, loudest, live)
        weights = gains / gains.sum(axis=1, keepdims=True)
        weights *= self._signs(products, energies, live)
        return self._weighted(slices, weights.astype(np.float32))

    def _signs(
        self, products: Float64Array, energies: Float64Array, live: BoolArray
    ) -> Float64Array:
        """Each pair of channels keeps the phase that it last showed clearly."""
        clear = _CLEAR_CORRELATION * np.sqrt(energies[:, :, None] * energies[:, None, :])
        shown = np.where(np.abs(products) > clear, np.sign(products), 0)
        phases = np.empty_like(shown)
        for index, now in enumerate(shown):
            phases[index] = self._phases = np.where(now, now, self._phases)
        each = np.arange(len(phases))
        signs = phases[each, energies.argmax(axis=1)]  # they agree with the loudest channel
        return signs * signs[each, live.argmax(axis=1), None]  # and the first is never turned

    def _weighted(self, slices: Float32Array, weights: Float32Array) -> Float32Array:
        first = weights[:1] if self._weights is None else self._weights
        steps = np.concatenate([first, weights[:-1]]) - weights
        self._weights = weights[-1:]
        length = slices.shape[2]
        fading = np.linspace(1, 0, length // _GLIDES_IN_A_SLICE, dtype=np.float32)
        mono = np.zeros((len(slices), length), np.float32)
        for channel in range(slices.shape[1]):
            samples = slices[:, channel]
            mono += samples * weights[:, channel, None]
            mono[:, : len(fading)] += samples[:, : len(fading)] * steps[:, channel, None] * fading
        return mono


class _Ducker:
    """Turns down the music and effects around a film's dialogue, which is in the centre.

    The channels could as well be people's microphones, and a voice may come from the side. So
    while the centre is quiet, the others are turned down only as far as their backgrounds are
    louder than its own.
    """

    def __init__(self, centre: int) -> None:
        self._centre = centre
        self._energies: Float64Array | None = None  # of the slices before these
        self._spoke = np.zeros(_HOLD_SLICES, bool)

    def gains(self, energies: Float64Array, loudest: Float64Array, live: BoolArray) -> Float64Array:
        """(slices, channels), from the slices' energies and the greatest so far."""
        if self._energies is None:
            self._energies = np.full((_BACKGROUND_SLICES, energies.shape[1]), np.inf)
        recent = np.concatenate([self._energies, energies])
        self._energies = recent[-_BACKGROUND_SLICES:]
        backgrounds = windows(recent, _BACKGROUND_SLICES + 1).min(axis=2)
        backgrounds = np.maximum(backgrounds, _FAINTEST * loudest + 1e-30)

        centre, background = energies[:, self._centre], backgrounds[:, self._centre]
        speaks = centre > np.maximum(_RISE * background, _SHARE_OF_LOUDEST * energies.max(axis=1))
        spoke = np.concatenate([self._spoke, speaks])
        self._spoke = spoke[-_HOLD_SLICES:]

        gains = np.sqrt(background[:, None] / backgrounds).clip(_DUCKED, 1)
        gains[windows(spoke, _HOLD_SLICES + 1).any(axis=1)] = _DUCKED
        gains[:, self._centre] = 1
        gains[~live[:, self._centre]] = 1
        return gains
