"""Keeps a set's acoustic costs between trials, so that its audio is scored once."""

import dataclasses
import logging
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.models.costs import Costs
from harpynet.models.scorer import CostStream, SegmentScorer
from harpynet.segmentation.segments import Segment

logger = logging.getLogger(__name__)


class CostFile:
    """A temporary file, since an hour of dictation has gigabytes of costs. Threads may share it.

    It takes at most half of the free space, and what does not fit is scored again.
    """

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._size, self._room = 0, shutil.disk_usage(tempfile.gettempdir()).free // 2
        self._places: dict[Hashable, tuple[int, tuple[int, ...], Costs]] = {}

    def costs(self, key: Hashable, score: Callable[[], Costs]) -> Costs:
        """What `score` gives, or gave before under this key."""
        if key in self._places:
            offset, shape, costs = self._places[key]
            rows = np.empty(shape, np.float32)
            with self._lock:
                self._file.seek(offset)
                self._file.readinto(rows.data)
            return dataclasses.replace(costs, kept=[rows])
        costs = score().for_rereading()
        rows = np.ascontiguousarray(np.concatenate(costs.kept, dtype=np.float32))
        self._keep(key, rows, dataclasses.replace(costs, kept=[]))
        return costs

    def close(self) -> None:
        self._file.close()

    def _keep(self, key: Hashable, rows: Float32Array, emptied: Costs) -> None:
        with self._lock:
            if self._size + rows.nbytes <= self._room:
                self._file.seek(self._size)
                self._file.write(rows.data)
                self._places[key] = self._size, rows.shape, emptied
                self._size += rows.nbytes
            elif self._room:
                self._room = 0
                logger.warning(
                    "%s has too little room for the scores, so some audio is scored again in each "
                    "trial; set TMPDIR to a larger disk to save time",
                    tempfile.gettempdir(),
                )


@dataclass(frozen=True, eq=False)
class StoringScorer:
    """The scorer of one recording, whose segments it tells apart by their times."""

    scorer: SegmentScorer
    file: CostFile

    def score(self, segment: Segment) -> Costs:
        key = self, segment.start, segment.end
        return self.file.costs(key, lambda: self.scorer.score(segment))

    def start(self) -> CostStream:
        return self.scorer.start()
