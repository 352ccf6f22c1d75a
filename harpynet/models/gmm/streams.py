"""Scores a GMM's utterances, whole or as they arrive.

The cepstral mean of a live utterance is not known until it ends, so a running mean stands in.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.features.cepstra import CepstrumStream
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import CONTEXT, Normaliser, voices
from harpynet.models.costs import Costs, in_blocks, no_costs
from harpynet.models.scorer import CostStream, Scorer
from harpynet.segmentation.segments import Segment

BLOCK = 128  # frames whose costs stay in the processor's cache until the search has them


def costs_of(scorer: Scorer, features: Float32Array) -> Costs:
    return Costs(in_blocks(features, BLOCK), scorer.costs, is_slow=True)


@dataclass(frozen=True)
class CepstralScorer:
    front_end: FrontEnd
    features: Callable[[Float32Array, Normaliser | None], Float32Array]
    scorer: Scorer
    n_columns: int

    def score(self, segment: Segment) -> Costs:
        return costs_of(self.scorer, self.features(segment.observations, None))

    def start(self) -> CostStream:
        return _RunningMean(self)


class _RunningMean:
    """Is fed cepstra, and holds back the frames whose differences are not yet known."""

    def __init__(self, parent: CepstralScorer) -> None:
        self._parent, self._n_scored = parent, 0
        self._cepstra = np.empty((0, parent.front_end.n_cepstra), np.float32)

    def feed(self, cepstra: Float32Array) -> Float32Array:
        self._cepstra = np.concatenate([self._cepstra, cepstra])
        return self._score_up_to(len(self._cepstra) - CONTEXT)

    def finish(self) -> Float32Array:
        return self._score_up_to(len(self._cepstra))

    def _score_up_to(self, end: int) -> Float32Array:
        parent, done = self._parent, self._n_scored
        if end <= done:
            return no_costs(parent.n_columns)
        latest = voices(self._cepstra, parent.front_end.frame_rate)[-1]
        first, self._n_scored = max(0, done - CONTEXT), end
        features = parent.features(self._cepstra[first:], Normaliser.of(parent.front_end, latest))
        return parent.scorer.costs(features[done - first : end - first])


class FromSamples:
    """Puts a front end before a stream that is fed cepstra."""

    def __init__(self, front_end: FrontEnd, stream: CostStream) -> None:
        self._front_end, self._stream = CepstrumStream(front_end), stream

    def feed(self, samples: Float32Array) -> Float32Array:
        return self._stream.feed(self._front_end.feed(samples).cepstra)

    def finish(self) -> Float32Array:
        last = self._stream.feed(self._front_end.finish().cepstra)
        return np.concatenate([last, self._stream.finish()])
