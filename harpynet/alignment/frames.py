"""A recording's segments end to end, without the long pauses between them, and their costs.

Costs are measured against a *baseline*: what a frame costs when anything may be said. The *filler*
is a word that stands for any speech. Each of its frames costs the baseline and a penalty, or what
silence does if that is less. So words that are said fit better than it, and others fit worse.
"""

import bisect
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from harpynet.acoustic.costs import Costs, in_blocks
from harpynet.acoustic.model import AcousticModel, TaskName
from harpynet.acoustic.units import ALONE, WORD_FINAL, WORD_INITIAL
from harpynet.arrays import Float32Array
from harpynet.features.segment_file import SegmentFile
from harpynet.features.segments import ScoredSegment, Segment
from harpynet.language.automaton import WordAutomaton
from harpynet.lexicon.reader import Lexicon
from harpynet.network.compiler import compile_network
from harpynet.network.network import Network
from harpynet.search.phone_loop import PhoneLoop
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
        self.model, self._fit = model, model.calibration
        self._starts: list[int] = []  # of the segments, on the recording's clock
        self.edges = [0]  # of the segments, end to end
        self._recent = functools.lru_cache(RECENT)(self._all_costs)
        self._costs_of: Callable[[Float32Array], Float32Array] = np.asarray  # of stored rows
        with contextlib.ExitStack() as files:
            self._segments, self._scored = (files.enter_context(SegmentFile()) for _ in range(2))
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

    def network(self, automaton: WordAutomaton, pronunciations: Lexicon) -> Network:
        """FILLER is two phones of silence, which neither stands alone as that of a pause does.
        Their unit is the pause's, but on columns of its own, after the others."""
        units = self.model.units
        spoken = {word: pronunciations.get(word, ()) for word in automaton.words}
        plain = compile_network(
            automaton, spoken | {FILLER: [[units.phones[units.silence]] * 2]}, units
        )
        tables, silence = plain.tables, plain.silence
        pause = _pause_unit(plain)
        context_of = tables.context_of.copy()
        context_of[[WORD_INITIAL, WORD_FINAL], :, silence] = len(tables.context_phone)
        own_columns = len(plain.columns) + np.arange(tables.unit_columns.shape[1])
        tables = tables._replace(
            context_of=context_of,
            context_phone=_with_row(tables.context_phone, silence),
            context_unit=_with_row(tables.context_unit, len(tables.unit_matrix)),
            unit_columns=_with_row(tables.unit_columns, own_columns),
            unit_matrix=_with_row(tables.unit_matrix, tables.unit_matrix[pause]),
        )
        columns = np.append(plain.columns, plain.columns[tables.unit_columns[pause]])
        return dataclasses.replace(plain, tables=tables, columns=columns)

    def scorer(
        self, network: Network, task: TaskName, jobs: int = 1
    ) -> Callable[[Sequence[int]], Iterator[Scored]]:
        """For a network made above: from the numbers of segments to their blocks of frames."""
        n_states = network.tables.unit_columns.shape[1]
        columns = network.columns[:-n_states]
        silent = network.tables.unit_columns[_pause_unit(network)]
        own = None if self._fit.by_best_column else self.model.segment_scorer(columns, task)

        def score(part: int) -> Costs:
            return own.score(self._segments[self._starts[part]]) if own else self._recent(part)

        def blocks(parts: Sequence[int]) -> Iterator[Scored]:
            for segment_costs in ordered_map(score, parts, jobs, ahead=1):
                loop = PhoneLoop(network) if own else None
                for block in segment_costs:
                    if loop:
                        loop.advance(block)
                        baseline = np.diff(loop.totals[-len(block) - 1 :]).astype(np.float32)
                    else:
                        baseline, block = block.min(axis=1), block.take(columns, axis=1)
                    silence, filler = (
                        block[:, silent],
                        baseline[:, None] + self._fit.alignment_filler,
                    )
                    costs = np.hstack([block, np.minimum(silence, filler)])
                    yield Scored(
                        costs, baseline, (silence - filler).min(axis=1).clip(0, MOST_SAVED)
                    )

        return blocks

    def _all_costs(self, part: int) -> Costs:
        """A network runs once, if what it gives takes less room than the samples do."""
        model, start = self.model, self._starts[part]
        if start not in self._scored:
            segment, n_columns = self._segments[start], model.units.n_columns
            scorer = model.segment_scorer(np.arange(n_columns, dtype=np.int32), "transcript")
            costs = scorer.score(segment)
            rows, self._costs_of = np.concatenate(costs.kept), costs.expand
            if rows.shape[1] > model.sample_rate * model.frame_seconds:
                return costs
            self._scored.add(ScoredSegment(start, segment.levels, rows))
        return Costs(in_blocks(self._scored[start].observations, BLOCK), self._costs_of)


def _pause_unit(network: Network) -> int:
    tables, silence = network.tables, network.silence
    context = tables.context_of[ALONE, tables.phone_class[silence], silence]
    return int(tables.context_unit[context, -1])


def _with_row(table: np.ndarray, row: np.ndarray | int) -> np.ndarray:
    return np.concatenate([table, np.full((1, *table.shape[1:]), row, table.dtype)])
