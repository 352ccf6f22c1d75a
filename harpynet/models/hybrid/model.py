"""A hybrid as an acoustic model: a GMM's HMMs, with a neural network to give their states' costs.

Live, chunks of audio give the partial words. The final ones come from a pass over the whole
utterance, which is more accurate.
"""

import dataclasses
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.models.base import NEEDS_GAUSSIANS, AcousticModel, TaskName
from harpynet.models.calibration import Calibration
from harpynet.models.costs import Costs
from harpynet.models.hybrid import defaults
from harpynet.models.hybrid.folder import Hybrid
from harpynet.models.hybrid.log_mel import FRAME_RATE, SAMPLE_RATE
from harpynet.models.hybrid.scorer import CHUNKS, HybridScorer
from harpynet.models.scorer import CostStream, SegmentScorer
from harpynet.models.units import Units
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings

if TYPE_CHECKING:
    from harpynet.models.hybrid.sessions import Sessions

UNSUPPORTED = {
    **NEEDS_GAUSSIANS,
    "adapt": "a hybrid learns a voice only from transcripts; run `harpynet adapt`",
}


class HybridModel(AcousticModel):
    """The network is loaded when the first scorer is asked for."""

    sample_rate, frame_seconds = SAMPLE_RATE, 1 / FRAME_RATE
    unsupported = UNSUPPORTED

    def __init__(self, files: Hybrid) -> None:
        self.files, self._lock = files, threading.Lock()
        self._units = dataclasses.replace(files.units, look_ahead=defaults.LOOK_AHEAD)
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
        return defaults.SETTINGS[task]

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
    scorer: HybridScorer

    def score(self, segment: Segment) -> Costs:
        bottlenecks = list(self.scorer.bottlenecks(segment.observations))
        return Costs(bottlenecks, self.scorer.costs_of, is_slow=True)

    def start(self) -> CostStream:
        return self.scorer.start(CHUNKS[0])
