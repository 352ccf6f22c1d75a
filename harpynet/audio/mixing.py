"""From channels with their faults to one clean channel.

Both stages take slices of shape (slices, channels, samples): stretches of equal length on the
recording's own clock. What is done to a slice depends on it and on earlier slices only, so live
audio comes out the same however it was chunked. Mono audio without an offset is not altered.
"""

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, Float64Array, windows
from harpynet.audio.source import CENTRE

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


class OffsetRemover:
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


class ChannelMixer:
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
