"""Traces the search of a recording, or of a matrix of costs."""

import dataclasses
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harpynet.arrays import Float32Array
from harpynet.audio.recording import Recording
from harpynet.errors import InputError, OptionError
from harpynet.models.transcriber import TextModel
from harpynet.recognition.pipeline import Source, named
from harpynet.recognition.recognizer import Recognizer
from harpynet.search.decoder import Decoder
from harpynet.search.engine import LATTICE_BEAM
from harpynet.search.inspect.table import Frame, Sound, TraceTables
from harpynet.search.inspect.watched import MAX_LISTED, WatchedSearch
from harpynet.segmentation.segmenter import Audio, open_audio, segments
from harpynet.settings import Pruning

MAX_SECONDS = 60
MAX_FRAMES = 30_000  # of a matrix
# Unless the caller says how many paths of each fate to list: so many in a frame, and in all.
USUAL_PATHS, USUAL_TOTAL = 100, 100_000


class Trace(TraceTables):
    """`print` shows the table of each frame."""

    def to_html(self, title: str = "") -> str:
        """A page that steps through the frames. It needs no other file."""
        from harpynet.evaluation.trace.page import trace_page  # slow to import

        return trace_page(self, title)


def trace_costs(
    decoder: Decoder, costs: ArrayLike, pruning: Pruning | None = None, *, paths: int | None = None
) -> Trace:
    """Watch `decoder.decode(costs, pruning)`. `paths` is as in `trace`."""
    _check_count(paths)
    try:
        matrix, pruning = np.asarray(costs, np.float32), pruning or Pruning()
    except (TypeError, ValueError, OverflowError):
        raise InputError("costs must be numbers, in rows of equal length") from None
    if matrix.ndim == 2 and len(matrix) > MAX_FRAMES:
        raise InputError(f"at most {MAX_FRAMES:,} frames can be traced, not {len(matrix):,}")
    best = decoder.decode(matrix, pruning)
    search = WatchedSearch(decoder, pruning, LATTICE_BEAM, _how_many(paths, len(matrix)))
    return Trace(tuple(_frames(search, [matrix])), best, pruning, decoder.network)


def trace(
    recognizer: Recognizer,
    audio: Audio,
    sample_rate: int | None = None,
    *,
    channel: int | None = None,
    track: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    paths: int | None = None,
) -> Trace:
    """Watch `recognizer.transcribe(audio)`, on up to a minute of audio.

    Each frame lists the best `paths` of each fate, or all if that is 0. The default is 100, or
    fewer past a thousand frames.
    """
    _check_count(paths)
    if channel == "each":
        raise OptionError("a trace is of one channel; give its number")
    pipeline = recognizer.for_job("trace").parts.pipeline
    if isinstance(pipeline.model, TextModel):
        raise OptionError(
            "this model writes a token at a time, as Whisper does, so it has no frames and no "
            "table of paths to trace; use --model en-us-hybrid"
        )
    engine, front_end = pipeline.frame_transcriber.engine, pipeline.model.front_end
    with open_audio(audio, front_end, sample_rate, channel, start, end, track) as recording:
        samples = _samples_of(recording)
    parts = segments([samples], front_end, pipeline.cutting)
    result, utterances = pipeline.searched(Source(parts, recording, start))

    seconds, pruning = pipeline.model.frame_seconds, engine.settings.pruning
    most = _how_many(paths, sum(len(one.segment) for one in utterances))
    frames: list[Frame] = []
    for _, segment, decoded, costs in utterances:
        room = MAX_LISTED - sum(len(frame.paths) for frame in frames)
        search = WatchedSearch(engine.decoder, pruning, LATTICE_BEAM, most, room)
        for number, frame in enumerate(_frames(search, costs), segment.start):
            time = round(start + number * seconds, 6)
            frames.append(dataclasses.replace(frame, frame=number, time=time))
        if len(segment) and decoded.pruning != pruning:
            frames[-1] = dataclasses.replace(frames[-1], retry=decoded.pruning)
    sound = Sound(samples, front_end.sample_rate, start)
    return Trace(tuple(frames), named(result, audio), pruning, engine.network, sound)


def _samples_of(recording: Recording) -> Float32Array:
    blocks = [np.empty(0, np.float32)]
    for block in recording.blocks():
        blocks.append(block)
        if recording.duration > MAX_SECONDS + 0.5:
            raise InputError(
                f"{recording.name}: at most {MAX_SECONDS} s can be traced; "
                "choose a stretch with --start and --end"
            )
    return np.concatenate(blocks)


def _frames(search: WatchedSearch, blocks: Iterable[Float32Array]) -> Sequence[Frame]:
    for costs in blocks:
        search.advance(costs)
    endings, frames = search.endings(), search.frames
    return [*frames[:-1], *(dataclasses.replace(last, endings=endings) for last in frames[-1:])]


def _check_count(paths: Any) -> None:
    if paths is not None and (not isinstance(paths, Integral) or int(paths) < 0):
        raise OptionError(f"paths must be a count (or 0 for all), not {paths!r}")


def _how_many(paths: int | None, n_frames: int) -> int:
    return min(USUAL_PATHS, USUAL_TOTAL // max(1, n_frames)) if paths is None else int(paths)
