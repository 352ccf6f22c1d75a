"""A recording's segments end to end, without the long pauses between them, and their costs.

Costs are measured against the baseline of the filler (network/filler.py), which is here a word that
stands for any speech that the text lacks.
"""

import bisect
import contextlib
import dataclasses
import functools
import math
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.language.automaton import WordAutomaton
from harpynet.models.base import AcousticModel, TaskName
from harpynet.models.costs import Costs, in_blocks
from harpynet.network.compiler import Pronunciations, compile_network
from harpynet.network.filler import Filler, any_speech
from harpynet.search.phone_loop import PhoneLoop
from harpynet.segmentation.segments import ScoredSegment, Segment
from harpynet.storage.files import writing
from harpynet.threads import ordered_map

FILLER = "<any speech>"
MOST_SAVED = 1000.0  # nats in a frame, where silence is impossible
BLOCK = 64  # frames
RECENT = 8  # segments whose scoring is kept, for a search that is run again


class Scored(NamedTuple):
    costs: Float32Array  # (frames, the network's columns)
    baseline: Float32Array  # (frames,)
    savings: Float32Array  # (frames,) of the filler over silence, which are 0 but in speech


class Frames:
    """The segments wait in a temporary file, so memory does not grow with the recording."""

    def __init__(self, model: AcousticModel, segments: Iterable[Segment]) -> None:
        self.model = model
        self._starts: list[int] = []  # of the segments, on the recording's clock
        self.edges = [0]  # of the segments, end to end
        self._recent = functools.lru_cache(RECENT)(self._all_costs)
        self._reading = Costs([])  # says how stored rows become costs
        with contextlib.ExitStack() as files:
            self._segments, self._scored = (files.enter_context(_SegmentFile()) for _ in range(2))
            for segment in filter(len, segments):
                self._segments.add(segment)
                self._starts.append(segment.start)
                self.edges.append(self.edges[-1] + len(segment))
            self._files = files.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._recent.cache_clear()
        self._files.close()

    @property
    def parts(self) -> range:
        """The numbers of the segments."""
        return range(len(self._starts))

    def seconds(self, parts: range) -> float:
        return (self.edges[parts.stop] - self.edges[parts.start]) * self.model.frame_seconds

    def time(self, frame: int) -> float:
        """When a frame begins, on the recording's clock."""
        part = bisect.bisect_right(self.edges, frame, hi=len(self._starts)) - 1
        return (self._starts[part] + frame - self.edges[part]) * self.model.frame_seconds

    def filler(self, automaton: WordAutomaton, pronunciations: Pronunciations) -> Filler:
        """With the network of these words, in which a pause is only silence."""
        units = self.model.units
        spoken = {word: pronunciations.get(word, ()) for word in automaton.words}
        plain = compile_network(automaton, spoken | {FILLER: [any_speech(units)]}, units)
        return Filler(plain, math.inf, in_sentence=self.model.calibration.alignment_filler)

    def scorer(
        self, filler: Filler, task: TaskName, jobs: int = 1
    ) -> Callable[[Sequence[int]], Iterator[Scored]]:
        """From the numbers of segments to their blocks of frames."""
        calibration, columns = self.model.calibration, filler.plain.columns
        own = None if calibration.by_best_column else self.model.segment_scorer(columns, task)

        def score(part: int) -> Costs:
            return own.score(self._segments[self._starts[part]]) if own else self._recent(part)

        def with_loop(costs: Costs) -> Iterator[tuple[Float32Array, Float32Array]]:
            loop = PhoneLoop(filler.plain)
            for block in costs:
                loop.advance(block)
                yield block, np.diff(loop.totals[-len(block) - 1 :]).astype(np.float32)

        def blocks(parts: Sequence[int]) -> Iterator[Scored]:
            for segment_costs in ordered_map(score, parts, jobs, ahead=1):
                pairs = with_loop(segment_costs) if own else segment_costs.with_best(columns)
                for block, baseline in pairs:
                    saved = filler.silence(block) - (baseline + calibration.alignment_filler)
                    yield Scored(
                        filler.filled(block, baseline), baseline, saved.clip(0, MOST_SAVED)
                    )

        return blocks

    def _all_costs(self, part: int) -> Costs:
        """A network runs once, if what it gives takes less room than the samples do."""
        model, start = self.model, self._starts[part]
        if start not in self._scored:
            segment, n_columns = self._segments[start], model.units.n_columns
            scorer = model.segment_scorer(np.arange(n_columns, dtype=np.int32), "transcript")
            costs = scorer.score(segment)
            rows, self._reading = np.concatenate(costs.kept), dataclasses.replace(costs, kept=[])
            if rows.shape[1] > model.sample_rate * model.frame_seconds:
                return costs
            self._scored.add(ScoredSegment(start, segment.levels, rows))
        blocks = in_blocks(self._scored[start].observations, BLOCK)
        return dataclasses.replace(self._reading, kept=blocks)


# ── A temporary file of the segments, since alignment hears them more than once ───────────────────

IN_MEMORY = 2**22  # bytes, up to which no file is made


class _Entry(NamedTuple):
    kind: type[Segment]
    offset: int


class _SegmentFile:
    """Segments by their first frames. Threads may share one."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115 - __exit__ closes it
        self._entries: dict[int, _Entry] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, segment: Segment) -> None:
        with self._lock, writing(tempfile.gettempdir()):
            offset = self._file.seek(0, 2)
            for name in _array_names(type(segment)):
                np.save(self._file, getattr(segment, name), allow_pickle=False)
            self._entries[segment.start] = _Entry(type(segment), offset)

    def __contains__(self, start: int) -> bool:
        return start in self._entries

    def __getitem__(self, start: int) -> Segment:
        kind, offset = self._entries[start]
        with self._lock:
            self._file.seek(offset)
            return kind(start, *(np.load(self._file) for _ in _array_names(kind)))


def _array_names(kind: type[Segment]) -> list[str]:
    """A field that has a default is only for live audio."""
    fields = dataclasses.fields(kind)[1:]
    return [field.name for field in fields if field.default is dataclasses.MISSING]
