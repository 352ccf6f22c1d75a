"""A hybrid as an acoustic model: a GMM's HMMs, with a neural network to give their states' costs.

Live, chunks of audio give the partial words. The final ones come from a pass over the whole
utterance, which is more accurate.
"""

import dataclasses
import itertools
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import InputError, OptionError
from harpynet.models.base import NEEDS_GAUSSIANS, AcousticModel, TaskName
from harpynet.models.calibration import Calibration
from harpynet.models.costs import Costs, CostStream, SegmentScorer
from harpynet.models.hybrid.folder import Hybrid
from harpynet.models.hybrid.log_mel import (
    FRAME_LENGTH,
    FRAME_RATE,
    MARGIN,
    SAMPLE_RATE,
    count_frames,
    with_margins,
)
from harpynet.models.units import LookAhead, Units
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings

if TYPE_CHECKING:
    from harpynet.models.hybrid.sessions import Sessions

# ── Defaults ──────────────────────────────────────────────────────────────────────────────────────

# Its frames are twice as long as a GMM's, and its costs smaller.
_LOOK_AHEAD = LookAhead(
    nearest=2, farthest=16, span=2, limit=28, wait=1.5, this_frame=0.5, next_frame=1.25
)

_SETTINGS = {
    "dictation": Settings(beam=74, max_active=2000, lm_weight=6, word_penalty=4, pause_cost=3),
    "commands": Settings(
        beam=100, max_active=3000, lm_weight=2, word_penalty=0, pause_cost=5, min_confidence=0.25
    ),
    "transcript": Settings(beam=math.inf, max_active=2000, pause_cost=3),
}


# ── The model ─────────────────────────────────────────────────────────────────────────────────────

UNSUPPORTED = {
    **NEEDS_GAUSSIANS,
    "adapt": "a hybrid learns a voice only from transcripts; run `harpynet adapt`, "
    "or use --model en-us",
}


class HybridModel(AcousticModel):
    """The network is loaded when the first scorer is asked for."""

    sample_rate, frame_seconds = SAMPLE_RATE, 1 / FRAME_RATE
    unsupported = UNSUPPORTED

    def __init__(self, files: Hybrid) -> None:
        self.files, self._lock = files, threading.Lock()
        self._units = dataclasses.replace(files.units, look_ahead=_LOOK_AHEAD)
        self._sessions: Sessions | None = None

    @property
    def units(self) -> Units:
        return self._units

    @property
    def lexicon(self) -> Path | None:
        return self.files.lexicon_path

    @property
    def ngram_path(self) -> Path | None:
        return self.files.ngram_path

    @property
    def calibration(self) -> Calibration:
        return self.files.calibration

    def defaults(self, task: TaskName) -> Settings:
        return _SETTINGS[task]

    def start(self) -> CostStream:
        columns = np.arange(self.units.n_columns, dtype=np.int32)
        return self.segment_scorer(columns, "dictation").start()

    def segment_scorer(self, columns: Int32Array, task: TaskName) -> SegmentScorer:
        from harpynet.models.hybrid.sessions import Sessions  # which loads ONNX Runtime

        with self._lock:
            self._sessions = self._sessions or Sessions.load(self.files)
        return _Segments(HybridScorer(self._sessions, self.files.log_priors, columns))


@dataclass(frozen=True)
class _Segments:
    scorer: "HybridScorer"

    def score(self, segment: Segment) -> Costs:
        bottlenecks = list(self.scorer.bottlenecks(segment.observations))
        return Costs(bottlenecks, self.scorer.costs_of, is_slow=True)

    def start(self) -> CostStream:
        return self.scorer.start(CHUNKS[0])


# ── A hybrid's costs: of a whole utterance, or of live audio a chunk at a time ────────────────────
#     cost = prior_scale · log prior − log posterior
#
# Quantisation takes its range from the block that it is given, so blocks are cut by frame numbers
# alone, and never by how the samples arrive.

PRIOR_SCALE = 0.6
CHUNKS = (16, 32)  # frames in a live chunk: the sizes that training uses
HISTORY = 128  # frames before its own chunk that a live frame attends to
SHORTEST_BLOCK = 32  # frames; training has none shorter, so less is heard amid silence
LONGEST_BLOCK = 768  # frames; attention's cost grows with the square of a block's length
OVERLAP = 48  # frames that a block of a longer utterance hears beyond each cut
_OUTPUT_FRAMES = 64
_LONG_RUN = 64  # senones


class HybridScorer:
    """Gives the costs of some senones, in the order of `columns`. Threads may share one.

    Samples are mono at 16 kHz, on a scale of ±1. A frame is 320 of them, and a part of one at
    the end counts too.
    """

    def __init__(
        self,
        sessions: "Sessions",
        log_priors: Float32Array,
        columns: Int32Array,
        prior_scale: float = PRIOR_SCALE,
    ) -> None:
        self.sessions, self.n_columns = sessions, len(columns)
        if len(columns) and not 0 <= columns.min() <= columns.max() < len(log_priors):
            raise OptionError(f"the model has {len(log_priors)} senones, and a column is not one")
        self._runs = _runs(columns)
        self._takes_all = np.array_equal(columns, np.arange(len(log_priors)))  # then, in place
        self._offsets = (prior_scale * log_priors[columns]).astype(np.float32)

    def costs(self, samples: Float32Array) -> Float32Array:
        """(frames, columns) of a whole utterance."""
        costs = np.empty((count_frames(len(samples)), self.n_columns), np.float32)
        done = 0
        for bottleneck in self.bottlenecks(_checked(samples)):
            self.costs_of(bottleneck, costs[done : (done := done + len(bottleneck))])
        return costs

    def start(self, chunk: int = CHUNKS[-1]) -> "LiveScorer":
        return LiveScorer(self, chunk)

    def costs_of(self, bottleneck: Float32Array, out: Float32Array | None = None) -> Float32Array:
        log_posteriors = self.sessions.log_posteriors(bottleneck)
        costs = log_posteriors if out is None else out
        if out is None and not self._takes_all:
            costs = np.empty((len(bottleneck), self.n_columns), np.float32)
        for places, senones in self._runs:
            np.subtract(self._offsets[places], log_posteriors[:, senones], out=costs[:, places])
        return costs

    def bottlenecks(self, samples: Float32Array) -> Iterator[Float32Array]:
        """What `costs_of` takes, for a whole utterance, a few frames at a time."""
        n_frames, sessions = count_frames(len(samples)), self.sessions
        for start, end in _cuts(n_frames, min(LONGEST_BLOCK, sessions.n_positions)):
            first, last = max(start - OVERLAP, 0), min(end + OVERLAP, n_frames)
            missing = max(SHORTEST_BLOCK - n_frames, 0)
            first, last = first - missing // 2, last + missing - missing // 2
            block, _ = sessions.encode(with_margins(samples, first, last), 0, sessions.no_past)
            block = block[start - first : end - first]
            yield from np.split(block, range(_OUTPUT_FRAMES, len(block), _OUTPUT_FRAMES))


class LiveScorer:
    """The costs of one recording as it arrives. A chunk is ready 22.5 ms after its end."""

    _pending: Float32Array

    def __init__(self, scorer: HybridScorer, chunk: int) -> None:
        if not 1 <= chunk <= HISTORY:
            raise OptionError(f"a chunk must have 1 to {HISTORY} frames, not {chunk}")
        self._scorer, self._sessions, self._chunk = scorer, scorer.sessions, chunk
        self._restart()

    def feed(self, samples: Float32Array) -> Float32Array:
        """(frames, columns) of the chunks that these samples complete."""
        self._pending = np.concatenate([self._pending, _checked(samples)])
        n_ready = max(len(self._pending) - 2 * MARGIN, 0) // FRAME_LENGTH
        return self._score(n_ready - n_ready % self._chunk)

    def finish(self) -> Float32Array:
        """The costs of the frames that are left. The scorer is then as good as new."""
        n_frames = count_frames(len(self._pending) - MARGIN)
        self._pending = np.pad(self._pending, (0, FRAME_LENGTH + MARGIN))
        costs = self._score(n_frames)
        self._restart()
        return costs

    def _restart(self) -> None:
        self._pending = np.zeros(MARGIN, np.float32)  # from the next chunk's margin
        self._recent: list[Float32Array] = []  # the blocks that the past was made of
        self._position, self._past = 0, self._sessions.no_past

    def _score(self, n_frames: int) -> Float32Array:
        costs = np.empty((n_frames, self._scorer.n_columns), np.float32)
        for start in range(0, n_frames, self._chunk):
            rows = costs[start : start + self._chunk]
            block = self._pending[: len(rows) * FRAME_LENGTH + 2 * MARGIN].copy()
            self._pending = self._pending[len(rows) * FRAME_LENGTH :]
            if self._position + len(rows) > self._sessions.n_positions:
                self._rewind()
            self._scorer.costs_of(self._encode(block), rows)
            self._recent = [*self._recent, block][-(HISTORY // self._chunk) :]
        return costs

    def _rewind(self) -> None:
        """The encoder's positions end at 30 s, so the last seconds are heard again from 0."""
        self._position, self._past = 0, self._sessions.no_past
        for block in self._recent:
            self._encode(block)

    def _encode(self, block: Float32Array) -> Float32Array:
        bottleneck, known = self._sessions.encode(block, self._position, self._past)
        self._position += len(bottleneck)
        self._past = [part[:, -HISTORY:] for part in known]
        return bottleneck


def _runs(columns: Int32Array) -> list[tuple[slice, slice | np.ndarray]]:
    """Places among the columns, with their senones. Dictation wants nearly all, in long runs,
    and slicing those is several times as fast as gathering them."""
    cuts = [0, *(np.flatnonzero(np.diff(columns) != 1) + 1), len(columns)]
    if len(columns) < _LONG_RUN * (len(cuts) - 1):
        return [(slice(None), columns.astype(np.intp))]
    return [
        (slice(start, end), slice(columns[start], columns[end - 1] + 1))
        for start, end in itertools.pairwise(cuts)
    ]


def _cuts(n_frames: int, longest: int) -> Iterator[tuple[int, int]]:
    """As few stretches of equal length as fit in blocks with their overlaps."""
    count = 1 if n_frames <= longest else -(-n_frames // (longest - 2 * OVERLAP))
    return itertools.pairwise(n_frames * i // count for i in range(count + 1) if n_frames)


def _checked(samples: Float32Array) -> Float32Array:
    samples = np.asarray(samples, np.float32)
    if samples.ndim != 1 or not np.isfinite(samples).all():
        raise InputError("the samples must be finite numbers in one dimension")
    return samples
