"""Keeps a search up with live audio, and follows a dictated utterance with it.

Commands (commands.py) and keywords (recognition/keywords.py) give `LiveSearch` another schedule.
When an utterance ends, it is as a rule decoded afresh, exactly as it would be in a file.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.models.base import AcousticModel
from harpynet.models.costs import CostStream, SegmentScorer
from harpynet.models.transcriber import LiveUtterance, OpenSegment
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.results.result import Result, Word
from harpynet.search.decoder import Search
from harpynet.search.engine import Attempt, Engine
from harpynet.search.look_ahead import held_frames
from harpynet.segmentation.segments import Segment
from harpynet.settings import Pruning

RESTARTS = 1 / 6, 1 / 2  # shares of the time in which a model's costs settle
# Shares of the beam and of max-active, for a search that gives only partial words.
PARTIAL_BEAM, PARTIAL_PATHS = 0.85, 0.25
# A model that needs whole utterances dictates by rescoring: when the audio has grown by this ratio,
# and by these seconds.
RESCORING_GROWTH, RESCORING_STEP = 1.4, 0.6
# For other tasks it scores windows. In seconds: how often, what one holds of the frames that were
# scored already, and the frames at its end that are left for later.
WINDOW_STEP, WINDOW_PAST, WINDOW_EDGE = 0.6, 1.5, 0.1


class Schedule(NamedTuple):
    """When a live search takes more audio, and when it starts again. Lengths are in frames."""

    pruning: Pruning
    is_stale: Callable[[int, int], bool]  # from the segment's length at the last start, and now
    step: int = 1  # that must have gathered for more to be due
    rescores: bool = False  # each start scores all the audio whole, and nothing is added to that
    exact_from: float = math.inf  # a start from here on searches as a file's does


def dictation_schedule(model: AcousticModel, pruning: Pruning) -> Schedule:
    """While the model's costs settle, the search starts again twice."""
    streaming, seconds = model.streaming, model.frame_seconds
    if not streaming.incremental:
        return Schedule(pruning, lambda *_: True, round(RESCORING_STEP / seconds), rescores=True)
    restarts = [round(share * streaming.settles_at / seconds) for share in RESTARTS]
    n_paths = math.ceil(PARTIAL_PATHS * pruning.max_active)
    return Schedule(
        Pruning(beam=PARTIAL_BEAM * pruning.beam, max_active=n_paths),
        lambda then, now: any(then < restart <= now for restart in restarts),
        step=max(1, round(streaming.step / seconds)),
        exact_from=restarts[-1] if math.isfinite(streaming.final_after) else math.inf,
    )


def trigger_schedule(model: AcousticModel, pruning: Pruning) -> Schedule:
    """For finding the moments that deserve a second look. Looking ahead would keep the search a
    third of a second behind. Until the costs settle, it starts again when the audio has doubled."""
    settles_at, seconds = model.streaming.settles_at, model.frame_seconds
    return Schedule(
        dataclasses.replace(pruning, look_ahead=False),
        lambda then, now: now >= 2 * then and now * seconds <= settles_at,
    )


class LiveSearch:
    """A search of one segment, which keeps up as that grows."""

    def __init__(
        self, model: AcousticModel, scorer: SegmentScorer, engine: Engine, schedule: Schedule
    ) -> None:
        self._model, self._scorer, self._engine, self._schedule = model, scorer, engine, schedule
        self._search: Search | None = None
        self._stream: CostStream | None = None
        self.exact: Attempt | None = None  # the search, if it can give a final result
        self.start = self.n_fed = self._n_at_start = 0

    def is_due(self, segment: Segment) -> bool:
        growth = RESCORING_GROWTH if self._schedule.rescores else 1
        return len(segment) >= max(self.n_fed + self._schedule.step, growth * self.n_fed)

    def catch_up(self, segment: Segment, last: bool = False) -> Search:
        """`segment` is all that has been heard. The search's frames count from its start."""
        if self.start != segment.start or self._schedule.is_stale(self._n_at_start, len(segment)):
            self.close()
        if self._search is None:
            self.start, self.n_fed, self._n_at_start = segment.start, 0, len(segment)
            self._search = self._rescored(segment) if self._schedule.rescores else self._begin()
        for costs in filter(len, self._new_costs(segment, last)):
            if self.exact:
                self.exact.advance([costs])
            else:
                self._search.advance(costs)
        return self._search

    def close(self) -> None:
        if self._search:
            self._search.close()
        self._search = self._stream = self.exact = None

    def _begin(self) -> Search:
        self._stream = self._scorer.start() if self._model.streaming.incremental else None
        if self._n_at_start < self._schedule.exact_from:
            return self._engine.decoder.start(self._schedule.pruning)
        self.exact = Attempt(self._engine, self._engine.settings.pruning)
        return self.exact.search

    def _rescored(self, segment: Segment) -> Search:
        engine, costs = self._engine.for_costs(self._scorer.score(segment))
        search, self.n_fed = engine.decoder.start(self._schedule.pruning), len(segment)
        # The search runs behind its input. Padding takes it up to the last frame.
        padding = held_frames(engine.network.look_ahead) - 1
        search.advance(np.pad(costs.matrix(), [(0, padding), (0, 0)], mode="edge"))
        return search

    def _new_costs(self, segment: Segment, last: bool) -> list[Float32Array]:
        new = segment.part(self.n_fed)
        if self._stream:
            self.n_fed += len(new)
            fed = [self._stream.feed(new.observations)] if len(new) else []
            return [*fed, self._stream.finish()] if last else fed
        step, past, edge = (
            round(seconds / self._model.frame_seconds)
            for seconds in (WINDOW_STEP, WINDOW_PAST, WINDOW_EDGE)
        )
        n_new = len(new) if last else len(new) - edge
        if n_new < (1 if last else step):
            return []
        past = min(past, self.n_fed)
        costs = self._scorer.score(segment.part(self.n_fed - past)).matrix()
        self.n_fed += n_new
        return [costs[past : past + n_new]]


class LiveDictation(LiveUtterance):
    def __init__(self, transcriber: FrameTranscriber) -> None:
        self._transcriber, self._model = transcriber, transcriber.model
        schedule = dictation_schedule(self._model, transcriber.settings.pruning)
        self._live = LiveSearch(self._model, transcriber.scorer, transcriber.engine, schedule)
        self._n_searched = 0
        self._words: tuple[Word, ...] = ()

    def update(self, heard: OpenSegment) -> tuple[Word, ...]:
        if self._live.is_due(heard.so_far):
            search = self._live.catch_up(heard.so_far)
            if search.n_frames != self._n_searched:
                self._n_searched = search.n_frames
                self._words = self._transcriber.timed_words(heard.so_far, search.partial())
        return self._words

    def finish(self, segment: Segment) -> list[Result]:
        """A long utterance keeps its search, if the model can do with that."""
        if attempt := self._kept(segment):
            self._live.catch_up(segment, last=True)
            if (decoded := attempt.finish()).outcome.best.complete:
                return self._transcriber.completed(segment, decoded)
        self.close()
        return self._transcriber.transcribe(segment)

    def close(self) -> None:
        self._live.close()

    def _kept(self, segment: Segment) -> Attempt | None:
        """The live search, if it can give this segment's result."""
        live, model = self._live, self._model
        is_long = len(segment) > model.streaming.final_after / model.frame_seconds
        is_followed = live.start == segment.start and live.n_fed <= len(segment)
        return live.exact if is_long and is_followed else None
