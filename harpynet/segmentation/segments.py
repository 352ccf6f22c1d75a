"""A segment is a stretch of a recording between pauses, in the form that its model takes."""

import abc
import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from harpynet.arrays import Float32Array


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


@dataclass(frozen=True, eq=False)
class SurroundedSegment(WaveformSegment):
    """With the nearest frames of the segments beside it, for its model to hear as context."""

    before: Float32Array
    after: Float32Array

    @property
    def context(self) -> tuple[Float32Array, Float32Array]:
        return self.before, self.after

    def part(self, start: int, end: int | None = None) -> Any:
        return WaveformSegment(self.start, self.levels, self.samples).part(start, end)


@dataclass(frozen=True, eq=False)
class ScoredSegment(Segment):
    """Its costs were computed elsewhere, so it needs no model."""

    costs: Float32Array

    @property
    def observations(self) -> Float32Array:
        return self.costs
