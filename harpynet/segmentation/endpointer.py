"""Cuts a recording into utterances at its pauses, as its frames arrive.

Long pauses fall between segments, so they are never scored. The longer a segment has run, the
shorter the pause that ends it, which bounds the memory that any recording takes.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, windows
from harpynet.features.cepstra import Frames
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import moving_sum
from harpynet.segmentation.segments import Segment

# ── Activity ──────────────────────────────────────────────────────────────────────────────────────
# Finds where a recording holds more than its background noise.
#
# Frames are judged a tick (a tenth of a second) at a time. A tick is active if, in any of a few
# wide bands, it stands well above the quietest tick around it. One that is far fainter than the
# last few seconds' loudest must also be near a vowel. Only ratios count, so loudness does not
# matter, and steady noise is never active. Whether the sound is speech is for the search to say.

TICKS_A_SECOND = 10
N_BANDS = 4
LOOK_BACK, _LOOK_AHEAD = 30, 3  # ticks among which the background is found
MEMORY = 80  # ticks for which a loud sound is remembered
FAINT = 10.4  # nats of energy (45 dB) under that sound: a breath or a rustle, or a far voice
SYLLABLE = 6  # ticks before a faint one, in which a vowel shows it to be speech
RISE = 2.0  # nats of energy (8.7 dB) above the background
# A background this near to that loud sound would drown a voice, which must then rise less.
DIN, RISE_IN_A_DIN = 2.0, 1.0
DIGITAL_SILENCE = -7.0  # a filter's log energy, far under that of 16-bit rounding noise


class Ticks(NamedTuple):
    cepstra: Float32Array  # (frames, cepstra), NaN in digital silence; the last tick can be short
    active: BoolArray  # (ticks,)


class ActivityDetector:
    """Gives its verdicts LOOK_AHEAD ticks late, and the same ones however it is fed."""

    def __init__(self, front_end: FrontEnd, keeps_faint: bool = True) -> None:
        self._keeps_faint = keeps_faint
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
            levels.append(self._unknown(_LOOK_AHEAD + (len(self._spare) > 0)))
        self._levels = np.concatenate(levels)

        count = max(0, len(self._levels) - MEMORY - _LOOK_AHEAD)
        active = np.zeros(0, bool)
        if count:
            around = windows(self._levels, MEMORY + 1 + _LOOK_AHEAD)
            background = np.fmin.reduce(around[:, :, MEMORY - LOOK_BACK :], axis=2)
            loudest = np.fmax.reduce(self._levels, axis=1)
            peak = np.fmax.reduce(windows(loudest, MEMORY + 1 + _LOOK_AHEAD), axis=1)
            level = self._levels[MEMORY:-_LOOK_AHEAD]
            rise = np.where(background.max(axis=1) > peak - DIN, RISE_IN_A_DIN, RISE)
            active = (level > background + rise[:, None]).any(axis=1)
            is_faint = level.max(axis=1) <= peak - FAINT
            if self._keeps_faint and (active & is_faint).any():
                is_faint &= ~_near_faint_vowel(around, background, peak - FAINT)
            active &= ~is_faint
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


def _near_faint_vowel(
    around: Float32Array, background: Float32Array, ceiling: Float32Array
) -> BoolArray:
    """A vowel sets in, and for two ticks raises the lowest band by more than the highest."""
    levels = around[:, :, MEMORY - SYLLABLE :]
    low, high = (levels[:, band] - background[:, band, None] for band in (0, -1))
    is_vowel = (low > np.maximum(RISE, high)) & (levels.max(axis=1) <= ceiling[:, None])
    sets_in = np.diff(low) > RISE / 2
    return (sets_in[:, :-1] & is_vowel[:, 1:-1] & is_vowel[:, 2:]).any(axis=1)


# ── Cutting ───────────────────────────────────────────────────────────────────────────────────────

MARGIN = 3  # ticks
PATIENT, IMPATIENT, LONGEST = 100, 300, 400  # lengths in ticks
SHORTEST_PAUSE = 2  # ticks
AFTERMATH = 2  # ticks after a word in which it may still ring
SHORT_CLIP = 10  # ticks: a clip this short may be all speech, with no background to stand out from


class Cutting(NamedTuple):
    """Where a task and its model want a recording cut."""

    pause: float = 0.0  # the seconds of silence that end a short segment
    keeps_long: bool = False  # that pause holds for longer, since cut speech would make no sense
    margin: int = MARGIN  # ticks of background kept on each side of the sound
    context: tuple[float, float] = 0.0, 0.0  # seconds heard of a close neighbour: before, after
    keeps_faint: bool = True  # what may be a far voice, just after a loud sound


class Endpointer:
    """A frame is a row that begins with its level, which is NaN in digital silence. `segment_of`
    makes a segment from the number of a first frame and such rows.
    """

    def __init__(
        self, tick_frames: int, cutting: Cutting, segment_of: Callable[[int, Float32Array], Segment]
    ) -> None:
        self._tick_frames, self._pause = tick_frames, round(cutting.pause * TICKS_A_SECOND)
        self._margin, self._segment_of = cutting.margin, segment_of
        self._shares_pauses = any(cutting.context)
        self._shortening = (IMPATIENT, LONGEST) if cutting.keeps_long else (PATIENT, IMPATIENT)
        self._rows = np.empty((0, 0), np.float32)  # room for the longest segment
        self._n_rows = self._n_ticks = 0  # that are held; only a recording's last tick is short
        self._first = 0  # the number of the first tick that is held
        self._n_ahead = 0  # rows after those, which have no verdict yet
        self._resumed = -AFTERMATH  # the tick before which all has been dealt with
        self.is_open = False
        self.quiet = 0  # ticks since the last active one

    def each_tick(self, rows: Float32Array, active: BoolArray) -> Iterator[Segment | None]:
        """Take in one tick at a time, and yield the segment that it ends, if any. `rows` may go
        on beyond the verdicts in `active`, and those are given again with theirs."""
        size = self._tick_frames
        if not len(self._rows):
            self._rows = np.empty(((LONGEST + _LOOK_AHEAD) * size, rows.shape[1]), np.float32)
        for index, is_active in enumerate(active.tolist()):
            arrived = rows[index * size : (index + 1 + _LOOK_AHEAD) * size]
            self._rows[self._n_rows : self._n_rows + len(arrived)] = arrived
            self._n_ahead = max(0, len(arrived) - size)
            self._n_rows += len(arrived) - self._n_ahead
            self._n_ticks += 1
            self._drop(min(self._n_ticks, self._resumed - self._first))
            is_active &= self._first + self._n_ticks > self._resumed + AFTERMATH
            self.quiet = 0 if is_active else self.quiet + 1
            self.is_open |= is_active
            if not self.is_open:
                if self._first + self._n_ticks > SHORT_CLIP:
                    self._drop(self._n_ticks - self._margin)
                yield None
            elif self.quiet >= self._pause_needed():
                yield self.close()
            else:
                yield self._cut() if self._n_ticks >= LONGEST else None

    def so_far(self) -> Segment:
        """The open segment, as it would be if it ended now. It is valid until that happens."""
        return self._segment(self._held(self._n_sounding))

    def latest(self) -> Segment:
        """The same, with its pause and the frames that have no verdict yet."""
        return self._segment(self._rows[: self._n_rows + self._n_ahead], keeps_end=True)

    def pause(self) -> slice:
        """The frames since the last sound, on the recording's clock. Those that have no verdict
        yet count too, if all are quieter than that sound."""
        size, n_sounding = self._tick_frames, self._n_ticks - self.quiet
        levels = self._rows[: self._n_rows + self._n_ahead, 0]
        last_sound = levels[max(0, n_sounding - 1) * size :][:size].max()
        end = self._n_rows if (levels[self._n_rows :] >= last_sound).any() else len(levels)
        return slice((self._first + n_sounding) * size, self._first * size + end)

    def resume_at(self, frame: int) -> None:
        """Drop what comes before the tick of a frame. Any sound after it is the open segment."""
        self._resumed = frame // self._tick_frames
        self._drop(min(self._n_ticks, self._resumed - self._first))
        self.is_open = self._first + self._n_ticks - self.quiet > self._resumed + AFTERMATH

    def close(self) -> Segment:
        self.is_open = False
        return self._take(self._n_sounding)

    def finish(self) -> Segment | None:
        if self.is_open:
            return self.close()
        return self._take(self._n_ticks) if self._n_ticks and self._first == 0 else None

    @property
    def _n_sounding(self) -> int:
        # Segments that hear each other must agree on whose a word is, so they meet far from any.
        margin = min(self._margin, self.quiet // 2) if self._shares_pauses else self._margin
        return self._n_ticks - max(0, self.quiet - margin)

    def _pause_needed(self) -> float:
        begins, ends = self._shortening
        patience = (ends - self._n_ticks) / (ends - begins)
        return max(SHORTEST_PAUSE, self._pause * min(1, patience))

    def _cut(self) -> Segment:
        """With no pause to be had, cut at the quietest moment of the last stretch."""
        ticks = np.split(self._held(LONGEST)[:, 0], np.arange(1, LONGEST) * self._tick_frames)
        levels = np.nan_to_num([tick.mean() for tick in ticks[IMPATIENT:]], nan=-1e3)
        return self._take(IMPATIENT + int(moving_sum(levels, 1)[:-MARGIN].argmin()))

    def _held(self, n_ticks: int) -> Float32Array:
        return self._rows[: min(n_ticks * self._tick_frames, self._n_rows)]

    def _take(self, n_ticks: int) -> Segment:
        segment = self._segment(self._held(n_ticks).copy())
        self._drop(n_ticks)
        return segment

    def _segment(self, rows: Float32Array, keeps_end: bool = False) -> Segment:
        """No model has heard digital silence. It is cut off the ends, and inside the segment
        the quietest real frame stands in for it."""
        start, blank = self._first * self._tick_frames, np.isnan(rows[:, 0])
        real = np.flatnonzero(~blank)
        if not len(real):
            return self._segment_of(start, rows[:0])
        if blank.any():
            rows = rows.copy()
            rows[blank] = rows[np.nanargmin(rows[:, 0])]
        end = None if keeps_end else real[-1] + 1
        return self._segment_of(start + int(real[0]), rows[real[0] : end])

    def _drop(self, n_ticks: int) -> None:
        if n_ticks > 0:
            dropped = min(n_ticks * self._tick_frames, self._n_rows)
            kept = self._rows[dropped : self._n_rows + self._n_ahead]
            self._rows[: len(kept)], self._n_rows = kept, self._n_rows - dropped
            self._first, self._n_ticks = self._first + n_ticks, self._n_ticks - n_ticks
