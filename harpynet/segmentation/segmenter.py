"""Reads audio into the segments that are decoded."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from harpynet.arrays import Float32Array
from harpynet.audio.recording import Recording, open_recording, recording_from_samples
from harpynet.errors import OptionError
from harpynet.features.cepstra import CepstrumStream, Frames, compute_cepstra
from harpynet.features.front_end import FrontEnd
from harpynet.segmentation.endpointer import TICKS_A_SECOND, ActivityDetector, Cutting, Endpointer
from harpynet.segmentation.segments import (
    CepstralSegment,
    Segment,
    SurroundedSegment,
    Waveform,
    WaveformFrontEnd,
    waveform_segment,
)
from harpynet.storage.files import PathLike

Audio = PathLike | BinaryIO | ArrayLike

CLOSE = 1.0  # seconds between two segments, up to which one may carry on the other's sentence


def open_audio(
    audio: Any,
    front_end: FrontEnd,
    sample_rate: int | None = None,
    channel: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    track: int | None = None,
) -> Recording:
    rate, needed_hz = front_end.sample_rate, front_end.upper_hz
    if isinstance(audio, str) or hasattr(audio, "__fspath__") or hasattr(audio, "read"):
        if sample_rate is not None:
            raise OptionError("a file has its own sample rate; sample_rate goes with samples")
        return open_recording(
            audio, rate, channel=channel, start=start, end=end, track=track, needed_hz=needed_hz
        )
    if sample_rate is None:
        raise OptionError("samples need their rate, as in transcribe(samples, sample_rate=16000)")
    if start or end is not None:
        raise OptionError("start and end go with files; slice the samples instead")
    if track is not None:
        raise OptionError("track goes with files; samples have only channels")
    return recording_from_samples(audio, sample_rate, rate, channel, needed_hz=needed_hz)


class SegmentStream:
    """Samples in, segments out. Files and live streams both go through it."""

    def __init__(self, front_end: FrontEnd, cutting: Cutting) -> None:
        self._cepstra = CepstrumStream(front_end)
        self._detector = ActivityDetector(front_end, cutting.keeps_faint)
        self._waveform = Waveform(front_end) if isinstance(front_end, WaveformFrontEnd) else None
        segment_of = waveform_segment if self._waveform else CepstralSegment.of
        # A tick is whole frames, so long frames make it shorter or longer than it should be.
        tick_frames = self._detector.tick_frames
        stretch = TICKS_A_SECOND * tick_frames * front_end.hop_length / front_end.sample_rate
        self.endpointer = Endpointer(
            tick_frames, cutting._replace(pause=cutting.pause / stretch), segment_of
        )

    def feed(self, samples: Float32Array, last: bool = False) -> Iterator[Segment | None]:
        """Yields after each tick: the segment that it ends, or None."""
        frames = self._cepstra.feed(samples)
        if last:
            frames = Frames(*map(np.concatenate, zip(frames, self._cepstra.finish(), strict=True)))
        cepstra, active = self._detector.feed(frames, last)
        rows = np.concatenate([cepstra, waiting := self._detector.waiting])
        if self._waveform:
            rows = self._waveform.rows(samples, rows, len(waiting))
        yield from self.endpointer.each_tick(rows, active)
        if last:
            yield self.endpointer.finish()


def segments(
    blocks: Iterable[Float32Array], front_end: FrontEnd, cutting: Cutting
) -> Iterator[Segment]:
    parts = _cut(blocks, front_end, cutting)
    return _with_context(parts, front_end, cutting) if any(cutting.context) else parts


def _with_context(parts: Iterable[Any], front_end: FrontEnd, cutting: Cutting) -> Iterator[Segment]:
    """Each waits for the next, so that it can hear its beginning."""
    rate = front_end.sample_rate / front_end.hop_length
    n_before, n_after = (round(seconds * rate) for seconds in cutting.context)
    before = nothing = np.empty((0, front_end.hop_length), np.float32)
    last: Any = None
    for own, following in itertools.pairwise(itertools.chain(parts, [last])):
        is_close = following is not last and following.start - own.end <= CLOSE * rate
        after = following.samples[:n_after] if is_close else nothing
        yield SurroundedSegment(own.start, own.levels, own.samples, before, after)
        before = own.samples[-n_before:] if is_close else nothing


def _cut(
    blocks: Iterable[Float32Array], front_end: FrontEnd, cutting: Cutting
) -> Iterator[Segment]:
    stream, held = SegmentStream(front_end, cutting), np.empty(0, np.float32)
    for block in blocks:  # one is held back, so that a short file takes one round
        if len(held):
            yield from _sounding(stream.feed(held))
        held = block
    yield from _sounding(stream.feed(held, last=True))


def whole_segment(samples: Float32Array, front_end: FrontEnd) -> Segment:
    """All of the samples, pauses and digital silence included."""
    cepstra = compute_cepstra(front_end, samples).cepstra
    if isinstance(front_end, WaveformFrontEnd):
        return waveform_segment(0, Waveform(front_end).rows(samples, cepstra))
    return CepstralSegment.of(0, cepstra)


def _sounding(found: Iterator[Segment | None]) -> Iterator[Segment]:
    return filter(None, found)
