"""What the search reads: −ln p(frame | HMM state), as (frames, columns).

A frame's costs depend on the audio and the model, never on the search.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import InputError, OptionError
from harpynet.models.units import Units
from harpynet.segmentation.segments import Segment

Pick = Callable[[Float32Array, Int32Array], tuple[Float32Array, Float32Array]]


@dataclass(frozen=True, eq=False)
class Costs:
    """A segment's costs. Iterating gives them in blocks of frames, as often as is wanted.

    Thousands of columns would fill the memory and miss the processor's cache. So a model keeps
    something smaller, such as its features, and each block of costs is made as it is read.
    """

    kept: Sequence[Float32Array]  # blocks, with a row for each frame
    expand: Callable[[Float32Array], Float32Array] = np.asarray  # from one of those to its costs
    is_slow: bool = False  # expanding takes longer than reading the costs from a disk would
    narrowed: Callable[[Sequence[Float32Array], float], "Narrowed"] | None = None  # by a beam
    picked: Pick | None = None  # a quicker way from one of those to what `with_best` gives
    embeddings: Float32Array | None = None  # of the voice in each frame, if they were asked for

    def __iter__(self) -> Iterator[Float32Array]:
        return map(self.expand, self.kept)

    def with_best(self, columns: Int32Array) -> Iterator[tuple[Float32Array, Float32Array]]:
        """Each block in only some of its columns, and its frames' least costs in all of them."""
        if self.picked:
            return iter([self.picked(np.concatenate(self.kept), columns)] if self.kept else [])
        return ((block.take(columns, axis=1), block.min(axis=1)) for block in self)

    def matrix(self) -> Float32Array:
        return np.concatenate(list(self))

    def part(self, start: int, end: int) -> "Costs":
        kept = in_blocks(np.concatenate(self.kept)[start:end], max(map(len, self.kept)))
        return dataclasses.replace(self, kept=kept)

    def for_rereading(self) -> "Costs":
        """The same costs, with whatever is slow done now."""
        if not self.is_slow:
            return self
        return dataclasses.replace(self, kept=list(self), expand=np.asarray, is_slow=False)


class Narrowed(NamedTuple):
    """The same costs, over only the phones that have any chance in the segment."""

    phones: Int32Array  # ascending
    units: Units  # of one phone for all the others, and then of those
    costs: Costs


def in_blocks(rows: Float32Array, size: int) -> list[Float32Array]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def no_costs(n_columns: int = 0) -> Float32Array:
    return np.empty((0, n_columns), np.float32)


# ── The protocols by which a model gives its costs, whole or as the audio arrives ─────────────────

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
