"""A search that keeps up with live audio, to find the moments that deserve a second look."""

import dataclasses

from harpynet.acoustic.model import AcousticModel
from harpynet.acoustic.scorer import CostStream, SegmentScorer
from harpynet.arrays import Float32Array
from harpynet.features.segments import Segment
from harpynet.search.decoder import Decoder, Search
from harpynet.settings import Pruning

# For a model that needs whole utterances, in seconds: how often it scores a window, what that
# holds of the frames that were scored already, and the frames at its end that are left for later.
WINDOW_STEP, WINDOW_PAST, WINDOW_EDGE = 0.6, 1.5, 0.1


class Follower:
    """It does not look ahead, since that would keep it a third of a second behind. Until the
    model's costs settle, it starts again whenever the segment has doubled in length."""

    def __init__(
        self, model: AcousticModel, scorer: SegmentScorer, decoder: Decoder, pruning: Pruning
    ) -> None:
        self._model, self._scorer, self._decoder = model, scorer, decoder
        self._pruning = dataclasses.replace(pruning, look_ahead=False)
        self._search: Search | None = None
        self._stream: CostStream | None = None
        self.start = self._n_fed = self._restart_at = 0

    def catch_up(self, segment: Segment, last: bool = False) -> Search:
        """`segment` is all that has been heard. The search's frames count from `start`."""
        streaming = self._model.streaming
        is_unsettled = len(segment) * self._model.frame_seconds <= streaming.settles_at
        if self.start != segment.start or (is_unsettled and len(segment) >= self._restart_at):
            self.close()
        if self._search is None:
            self._search = self._decoder.start(self._pruning)
            self._stream = self._scorer.start() if streaming.incremental else None
            self.start, self._n_fed, self._restart_at = segment.start, 0, 2 * len(segment)
        for costs in self._new_costs(segment, last):
            if len(costs):
                self._search.advance(costs)
        return self._search

    def close(self) -> None:
        if self._search:
            self._search.close()
        self._search = self._stream = None

    def _new_costs(self, segment: Segment, last: bool) -> list[Float32Array]:
        new = segment.part(self._n_fed)
        if self._stream:
            self._n_fed += len(new)
            fed = [self._stream.feed(new.observations)] if len(new) else []
            return [*fed, self._stream.finish()] if last else fed
        step, past, edge = (
            round(seconds / self._model.frame_seconds)
            for seconds in (WINDOW_STEP, WINDOW_PAST, WINDOW_EDGE)
        )
        n_new = len(new) if last else len(new) - edge
        if n_new < (1 if last else step):
            return []
        past = min(past, self._n_fed)
        costs = self._scorer.score(segment.part(self._n_fed - past)).matrix()
        self._n_fed += n_new
        return [costs[past : past + n_new]]
