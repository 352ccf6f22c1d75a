"""Follows one dictated utterance while it is spoken, in the way that its model's Streaming allows.

When it ends, it is as a rule decoded afresh, exactly as it would be in a file.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from harpynet.acoustic.scorer import CostStream
from harpynet.features.segments import Segment
from harpynet.results import Result, Word
from harpynet.search.engine import Attempt
from harpynet.search.look_ahead import held_frames
from harpynet.transcriber import LiveUtterance, OpenSegment

if TYPE_CHECKING:
    from harpynet.recognition.frame_transcriber import FrameTranscriber

REDECODING_GROWTH, REDECODING_WAIT = 1.4, 0.6  # as a ratio, and in seconds at least


class LiveFrames(LiveUtterance):
    def __init__(self, transcriber: "FrameTranscriber") -> None:
        self._transcriber, self._frame_seconds = transcriber, transcriber.model.frame_seconds

    def finish(self, segment: Segment) -> list[Result]:
        self.close()
        return self._transcriber.transcribe(segment)


class RunningSearch(LiveFrames):
    """Scores and searches each frame as it comes. Until the model's costs settle, it starts
    again from the beginning whenever the utterance has doubled in length."""

    def __init__(self, transcriber: "FrameTranscriber") -> None:
        super().__init__(transcriber)
        self._streaming = transcriber.model.streaming
        self._running: tuple[CostStream, Attempt] | None = None
        self._start = self._n_fed = self._restart_at = 0
        self._words: tuple[Word, ...] = ()

    def update(self, heard: OpenSegment) -> tuple[Word, ...]:
        transcriber, engine, so_far = self._transcriber, self._transcriber.engine, heard.so_far
        if self._restart_at <= len(so_far) <= self._frames(self._streaming.settles_at):
            self.close()
        if self._running is None:
            self._running = transcriber.scorer.start(), Attempt(engine, engine.settings.pruning)
            self._start, self._n_fed, self._restart_at = so_far.start, 0, 2 * len(so_far)
        if len(new := so_far.part(self._n_fed)):
            (stream, attempt), self._n_fed = self._running, len(so_far)
            if len(costs := stream.feed(new.observations)):
                attempt.advance([costs])
                self._words = transcriber.timed_words(so_far, attempt.search.partial())
        return self._words

    def finish(self, segment: Segment) -> list[Result]:
        """A long utterance keeps its search, if the model can do with that."""
        if (
            self._running is None
            or len(segment) <= self._frames(self._streaming.final_after)
            or not (self._start == segment.start and self._n_fed <= len(segment))
        ):
            return super().finish(segment)
        stream, attempt = self._running
        attempt.advance([stream.feed(segment.part(self._n_fed).observations), stream.finish()])
        if not (decoded := attempt.finish()).outcome.best.complete:
            return super().finish(segment)
        return [self._transcriber.conclude(segment, decoded)]

    def close(self) -> None:
        if self._running:
            self._running[1].search.close()
        self._running = None

    def _frames(self, seconds: float) -> float:
        return round(seconds / self._frame_seconds) if math.isfinite(seconds) else seconds


class Redecoding(LiveFrames):
    """For a model that needs a whole utterance: scores all of it again, ever less often."""

    def __init__(self, transcriber: "FrameTranscriber") -> None:
        super().__init__(transcriber)
        self._next_at = REDECODING_WAIT
        self._words: tuple[Word, ...] = ()

    def update(self, heard: OpenSegment) -> tuple[Word, ...]:
        so_far = heard.so_far
        if (seconds := len(so_far) * self._frame_seconds) >= self._next_at:
            self._next_at = max(seconds * REDECODING_GROWTH, seconds + REDECODING_WAIT)
            engine = self._transcriber.engine
            costs = np.concatenate(list(self._transcriber.scorer.score(so_far)()))
            # The search runs behind its input. Padding takes it up to the last frame.
            padding = held_frames(engine.network.look_ahead) - 1
            search = engine.decoder.start(engine.settings.pruning)
            search.advance(np.pad(costs, [(0, padding), (0, 0)], mode="edge"))
            self._words = self._transcriber.timed_words(so_far, search.partial())
            search.close()
        return self._words
