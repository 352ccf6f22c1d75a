"""Follows one dictated utterance while it is spoken, in the way that its model's Streaming allows.

When it ends, it is as a rule decoded afresh, exactly as it would be in a file.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from harpynet.acoustic.scorer import CostStream
from harpynet.features.activity import TICKS_A_SECOND
from harpynet.features.endpointer import IMPATIENT, LONGEST
from harpynet.features.segments import Segment
from harpynet.results import Result, Word
from harpynet.search.engine import Attempt
from harpynet.search.look_ahead import held_frames
from harpynet.settings import Pruning
from harpynet.transcriber import Ending, LiveUtterance, OpenSegment

if TYPE_CHECKING:
    from harpynet.recognition.frame_transcriber import FrameTranscriber

REDECODING_GROWTH, REDECODING_WAIT = 1.4, 0.6  # as a ratio, and in seconds at least
RESTARTS = 1 / 6, 1 / 2  # shares of the time in which a model's costs settle
# Shares of the beam and of max-active, for a search that gives only partial words.
SKETCH_BEAM, SKETCH_PATHS = 0.85, 0.25
# Seconds without a pause, between which ever poorer places to end an utterance are taken.
CHOOSY, HASTY = IMPATIENT / TICKS_A_SECOND, LONGEST / TICKS_A_SECOND - 2


class LiveFrames(LiveUtterance):
    def __init__(self, transcriber: "FrameTranscriber") -> None:
        self._transcriber, self._frame_seconds = transcriber, transcriber.model.frame_seconds

    def finish(self, segment: Segment) -> list[Result]:
        self.close()
        return self._transcriber.transcribe(segment)


class RunningSearch(LiveFrames):
    """Scores and searches the frames as they come. While the model's costs settle, it starts
    again from the beginning, twice."""

    def __init__(self, transcriber: "FrameTranscriber") -> None:
        super().__init__(transcriber)
        self._streaming = transcriber.model.streaming
        self._running: tuple[CostStream, Attempt] | None = None
        self._restarts = [self._frames(share * self._streaming.settles_at) for share in RESTARTS]
        self._start = self._n_fed = 0
        self._is_sketch = True
        self._words: tuple[Word, ...] = ()

    def update(self, heard: OpenSegment) -> tuple[Word, ...]:
        so_far = heard.so_far
        if len(so_far) - self._n_fed < max(1, self._frames(self._streaming.step)):
            return self._words
        if self._running is None or any(self._n_fed < at <= len(so_far) for at in self._restarts):
            self._running = self._begin(so_far)
        stream, attempt = self._running
        new, self._n_fed = so_far.part(self._n_fed), len(so_far)
        if len(costs := stream.feed(new.observations)):
            attempt.advance([costs])
            self._words = self._transcriber.timed_words(so_far, attempt.search.partial())
        return self._words

    def ended_early(self, heard: OpenSegment) -> Ending | None:
        """Speech that never pauses is ended between two words. Left to the endpointer, it would
        be cut behind the search, and half a minute would have to be decoded again at once."""
        so_far = heard.so_far
        haste = (len(so_far) * self._frame_seconds - CHOOSY) / (HASTY - CHOOSY)
        if haste <= 0 or not (kept := self._kept(so_far)) or self._n_fed < len(so_far):
            return None
        attempt, beam = kept[1], self._transcriber.settings.beam
        ending = attempt.search.ending()
        if not ending or (haste < 1 and ending.cost - attempt.search.partial().cost > haste * beam):
            return None
        attempt.search.drop_held_frames()
        searched = so_far.part(0, attempt.search.n_frames)
        result = self._transcriber.conclude(searched, attempt.finish())
        return Ending([result], searched.end + round(self._frames(0.5 / TICKS_A_SECOND)))

    def finish(self, segment: Segment) -> list[Result]:
        """A long utterance keeps its search, if the model can do with that."""
        if not (kept := self._kept(segment)):
            return super().finish(segment)
        stream, attempt = kept
        attempt.advance([stream.feed(segment.part(self._n_fed).observations), stream.finish()])
        if not (decoded := attempt.finish()).outcome.best.complete:
            return super().finish(segment)
        return [self._transcriber.conclude(segment, decoded)]

    def close(self) -> None:
        if self._running:
            self._running[1].search.close()
        self._running = None

    def _begin(self, so_far: Segment) -> tuple[CostStream, Attempt]:
        self.close()
        engine, self._start, self._n_fed = self._transcriber.engine, so_far.start, 0
        pruning = engine.settings.pruning
        self._is_sketch = len(so_far) < self._restarts[-1] or math.isinf(
            self._streaming.final_after
        )
        if self._is_sketch:
            n_paths = math.ceil(SKETCH_PATHS * pruning.max_active)
            pruning = Pruning(beam=SKETCH_BEAM * pruning.beam, max_active=n_paths)
        return self._transcriber.scorer.start(), Attempt(engine, pruning)

    def _kept(self, segment: Segment) -> tuple[CostStream, Attempt] | None:
        """The running search, if it can give this segment's result."""
        is_long = len(segment) > self._frames(self._streaming.final_after)
        is_followed = self._start == segment.start and self._n_fed <= len(segment)
        return self._running if is_long and is_followed and not self._is_sketch else None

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
            scored = self._transcriber.scorer.score(so_far)
            engine, costs = self._transcriber.engine.for_costs(scored)
            # The search runs behind its input. Padding takes it up to the last frame.
            padding = held_frames(engine.network.look_ahead) - 1
            search = engine.decoder.start(engine.settings.pruning)
            search.advance(np.pad(costs.matrix(), [(0, padding), (0, 0)], mode="edge"))
            self._words = self._transcriber.timed_words(so_far, search.partial())
            search.close()
        return self._words
