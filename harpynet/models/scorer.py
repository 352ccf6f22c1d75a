"""The protocols by which a model gives its costs, whole or as the audio arrives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import InputError, OptionError
from harpynet.models.costs import Costs, no_costs
from harpynet.segmentation.segments import Segment

EDGE_FRAMES = 8  # that a model's windows may lose or add at the end of an utterance


class Scorer(Protocol):
    def costs(self, features: Float32Array) -> Float32Array:
        """A row of costs for each row of features."""
        ...


class CostStream(Protocol):
    """Scores one utterance as it arrives. It holds whatever state that takes."""

    def feed(self, samples: Float32Array) -> Float32Array:
        """Take more audio, and return the costs of the frames that are now known, if any."""
        ...

    def finish(self) -> Float32Array:
        """The costs of the frames that were held back. By default there are none."""
        return no_costs()


class SegmentScorer(Protocol):
    """A model, made ready to score the columns of one network. Threads may share it."""

    def score(self, segment: Segment) -> Costs: ...

    def start(self) -> CostStream:
        """Begin an utterance, to be fed the observations of its segment piece by piece."""
        ...


@dataclass(frozen=True)
class StreamScorer:
    """Scores through streams that give all of a model's columns, and checks what they give."""

    start_stream: Callable[[], CostStream]
    n_columns: int
    columns: Int32Array

    def score(self, segment: Segment) -> Costs:
        stream = self.start()
        costs = np.concatenate([stream.feed(segment.observations), stream.finish()])
        if abs(len(costs) - len(segment)) > EDGE_FRAMES:
            raise InputError(
                f"the model gave {len(costs):,} rows of costs for {len(segment):,} frames; "
                "check its sample_rate and frame_seconds"
            )
        costs = costs[: len(segment)] if len(costs) else np.zeros((1, len(self.columns)), "f")
        return Costs([np.pad(costs, [(0, len(segment) - len(costs)), (0, 0)], mode="edge")])

    def start(self) -> CostStream:
        return _CheckedStream(self.start_stream(), self.n_columns, self.columns)


@dataclass(frozen=True)
class _CheckedStream:
    stream: CostStream
    n_columns: int
    columns: Int32Array

    def feed(self, samples: Float32Array) -> Float32Array:
        return self._chosen(self.stream.feed(samples))

    def finish(self) -> Float32Array:
        return self._chosen(self.stream.finish())

    def _chosen(self, costs: Float32Array) -> Float32Array:
        costs = np.asarray(costs, np.float32)
        if not costs.size:
            return no_costs(len(self.columns))
        if costs.ndim != 2 or costs.shape[1] < self.n_columns:
            raise InputError(
                f"the model's costs must be (frames, {self.n_columns}), not {costs.shape}"
            )
        return costs.take(self.columns, axis=1)


@dataclass(frozen=True)
class PrecomputedScorer:
    """The scorer of ScoredSegments, which only picks their columns."""

    columns: Int32Array

    def score(self, segment: Segment) -> Costs:
        return Costs([segment.observations.take(self.columns, axis=1)])

    def start(self) -> CostStream:
        raise OptionError("stored costs are not live audio")
