"""A segment is a stretch of a recording between pauses, in the form that its model takes."""

import abc
import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.features.front_end import FrontEnd


@dataclass(frozen=True, eq=False)
class Segment(abc.ABC):
    """Each array of a segment has a row for each frame."""

    start: int  # its first frame, on the recording's clock
    levels: Float32Array  # (frames,) loudness, by which pauses are found

    @property
    @abc.abstractmethod
    def observations(self) -> Float32Array:
        """What a model's CostStream is fed."""

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def end(self) -> int:
        return self.start + len(self)

    def part(self, start: int, end: int | None = None) -> Self:
        _, *arrays = (getattr(self, field.name) for field in dataclasses.fields(self))
        return type(self)(self.start + start, *(array[start:end] for array in arrays))

    def between(self, start: int, end: int | None = None) -> Self:
        """As much as it has of some frames, counted on the recording's clock."""
        last = None if end is None else max(0, end - self.start)
        return self.part(max(0, start - self.start), last)

    def remainder(self, start: int, end: int | None = None) -> Self:
        """The same, but at an edge that it shares with the whole, it keeps any neighbour."""
        return self.between(start, end)


@dataclass(frozen=True, eq=False)
class CepstralSegment(Segment):
    cepstra: Float32Array

    @classmethod
    def of(cls, start: int, cepstra: Float32Array) -> Self:
        return cls(start, cepstra[:, 0], cepstra)

    @property
    def observations(self) -> Float32Array:
        return self.cepstra


@dataclass(frozen=True, eq=False)
class WaveformSegment(Segment):
    samples: Float32Array  # (frames, samples in a frame)

    @property
    def observations(self) -> Float32Array:
        return self.samples.ravel()

    @property
    def context(self) -> tuple[Float32Array, Float32Array]:
        """The frames before it and after it that its model should hear too."""
        return self.samples[:0], self.samples[:0]


Pause = Literal["short", "long"]


@dataclass(frozen=True, eq=False)
class SurroundedSegment(WaveformSegment):
    """With the nearest frames of the segments beside it, for its model to hear as context."""

    before: Float32Array
    after: Float32Array
    pause: Pause | None = None  # that it has ended in, if it is live and more may come

    @property
    def context(self) -> tuple[Float32Array, Float32Array]:
        return self.before, self.after

    def part(self, start: int, end: int | None = None) -> Any:
        return WaveformSegment(self.start, self.levels, self.samples).part(start, end)

    def remainder(self, start: int, end: int | None = None) -> Any:
        own, nothing = self.between(start, end), self.samples[:0]
        before = self.before if own.start == self.start else nothing
        after, pause = (self.after, self.pause) if own.end == self.end else (nothing, None)
        return SurroundedSegment(own.start, own.levels, own.samples, before, after, pause)


@dataclass(frozen=True, eq=False)
class ScoredSegment(Segment):
    """Its costs were computed elsewhere, so it needs no model."""

    costs: Float32Array

    @property
    def observations(self) -> Float32Array:
        return self.costs


# ── Waveforms ─────────────────────────────────────────────────────────────────────────────────────
# The front end of a model that listens to the waveform itself.
#
# Recordings are still cut at their pauses by the frames of a cepstral front end, but only each
# frame's level is kept, beside its samples.


@dataclass(frozen=True, kw_only=True)
class WaveformFrontEnd(FrontEnd):
    frame_samples: int = 160  # exact, where a whole number of frames a second is not

    @classmethod
    def at(cls, sample_rate: int, frame_seconds: float) -> "WaveformFrontEnd":
        """Its frames are the model's, so that segments and the search share one clock."""
        return cls(
            sample_rate=sample_rate,
            frame_rate=round(1 / frame_seconds),
            frame_samples=round(sample_rate * frame_seconds),
            window_seconds=1.25 * max(frame_seconds, 0.02),
            n_filters=25,
            lower_hz=130.0,
            upper_hz=min(6800.0, 0.425 * sample_rate),
            cosine_transform="dct",
        )

    @property
    def hop_length(self) -> int:
        return self.frame_samples


class Waveform:
    """Holds a recording's samples until their frames come."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._hop, self._waiting = front_end.hop_length, np.empty(0, np.float32)

    def rows(self, samples: Float32Array, cepstra: Float32Array, n_kept: int = 0) -> Float32Array:
        """Take in more samples, and give the next frames as rows: a level, then samples.
        The last `n_kept` frames will be asked for again."""
        waiting, size = np.concatenate([self._waiting, samples]), len(cepstra) * self._hop
        taken, self._waiting = waiting[:size], waiting[size - n_kept * self._hop :]
        if len(taken) < size:
            taken = np.pad(taken, (0, size - len(taken)))
        return np.hstack([cepstra[:, :1], taken.reshape(-1, self._hop)])


def waveform_segment(start: int, rows: Float32Array) -> WaveformSegment:
    return WaveformSegment(start, rows[:, 0], rows[:, 1:])
