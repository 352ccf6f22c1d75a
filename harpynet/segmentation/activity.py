"""Finds where a recording holds more than its background noise.

Frames are judged a tick (a tenth of a second) at a time. A tick is active if, in any of a few
wide bands, it stands well above the quietest tick around it and is not far fainter than the last
few seconds' loudest. Only ratios count, so loudness does not matter, and steady noise is never
active. Whether the sound is speech is for the search to say.
"""

from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, windows
from harpynet.features.cepstra import Frames
from harpynet.features.front_end import FrontEnd

TICKS_A_SECOND = 10
N_BANDS = 4
LOOK_BACK, LOOK_AHEAD = 30, 3  # ticks among which the background is found
MEMORY = 80  # ticks for which a loud sound is remembered
FAINT = 10.4  # nats of energy (45 dB) under that sound: a breath or a rustle
RISE = 2.0  # nats of energy (8.7 dB) above the background
DIGITAL_SILENCE = -7.0  # a filter's log energy, far under that of 16-bit rounding noise


class Ticks(NamedTuple):
    cepstra: Float32Array  # (frames, cepstra), NaN in digital silence; the last tick can be short
    active: BoolArray  # (ticks,)


class ActivityDetector:
    """Gives its verdicts LOOK_AHEAD ticks late, and the same ones however it is fed."""

    def __init__(self, front_end: FrontEnd) -> None:
        self.tick_frames = max(1, round(front_end.frame_rate / TICKS_A_SECOND))
        n_filters = front_end.n_filters
        self._bands = np.unique(np.arange(N_BANDS) * n_filters // N_BANDS)
        self._cepstra = np.empty((0, front_end.n_cepstra), np.float32)  # not yet judged
        self._spare = np.empty((0, n_filters), np.float32)  # log energies short of a tick
        self._levels = self._unknown(MEMORY)

    def feed(self, frames: Frames, last: bool = False) -> Ticks:
        blank = frames.log_energies.max(axis=1, keepdims=True) < DIGITAL_SILENCE
        self._cepstra = np.concatenate([self._cepstra, np.where(blank, np.nan, frames.cepstra)])
        log_energies = np.concatenate([self._spare, frames.log_energies])
        whole = len(log_energies) - len(log_energies) % self.tick_frames
        self._spare = log_energies[whole:]
        levels = [self._levels, self._tick_levels(log_energies[:whole])]
        if last:
            levels.append(self._unknown(LOOK_AHEAD + (len(self._spare) > 0)))
        self._levels = np.concatenate(levels)

        count = max(0, len(self._levels) - MEMORY - LOOK_AHEAD)
        active = np.zeros(0, bool)
        if count:
            around = windows(self._levels, MEMORY + 1 + LOOK_AHEAD)
            background = np.fmin.reduce(around[:, :, MEMORY - LOOK_BACK :], axis=2)
            loudest = np.fmax.reduce(self._levels, axis=1)
            peak = np.fmax.reduce(windows(loudest, MEMORY + 1 + LOOK_AHEAD), axis=1)
            level = self._levels[MEMORY:-LOOK_AHEAD]
            active = (level > background + RISE).any(axis=1) & (level.max(axis=1) > peak - FAINT)
        self._levels = self._levels[count:]
        n_judged = count * self.tick_frames
        judged, self._cepstra = self._cepstra[:n_judged], self._cepstra[n_judged:]
        return Ticks(judged, active)

    @property
    def waiting(self) -> Float32Array:
        """The cepstra that have no verdict yet."""
        return self._cepstra

    def _tick_levels(self, log_energies: Float32Array) -> Float32Array:
        """(ticks, bands) log energies. A tick with any digital silence in it has none."""
        shape = (len(log_energies) // self.tick_frames, self.tick_frames, log_energies.shape[1])
        energies = np.exp(log_energies).reshape(shape)
        levels = np.log(np.add.reduceat(energies.sum(axis=1), self._bands, axis=1))
        levels[energies.max(axis=2).min(axis=1) < np.exp(DIGITAL_SILENCE)] = np.nan
        return levels

    def _unknown(self, count: int) -> Float32Array:
        return np.full((count, len(self._bands)), np.nan, np.float32)
