"""Decodes one data set under many settings, and counts the errors of each.

An error is a word error, or in a set without transcripts, an utterance with a wrong slot. Speech
from outside the grammar should be rejected: then it has no errors, and otherwise all its words are.
"""

import dataclasses
import logging
import math
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.batch.operations import read_source
from harpynet.corpus.markup import Text
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.evaluation.explain.decoding import OnDecoded, pipelines_for, report_faults
from harpynet.evaluation.explain.findings import aligned
from harpynet.evaluation.explain.intersection import MOST_WORDS, Vocabulary, intersect
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.evaluation.wer.slots import score_slots
from harpynet.models.costs import Costs, CostStream, SegmentScorer
from harpynet.recognition.commands import Commands
from harpynet.recognition.pipeline import Pipeline, Source
from harpynet.results.result import Result
from harpynet.search.engine import Decoded, Engine
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings
from harpynet.text.spoken import spoken_forms
from harpynet.text.words import split_words
from harpynet.threads import ordered_map

logger = logging.getLogger(__name__)

FRAME_WORK = 150  # paths that take as long to search as an empty frame does


class Trial(NamedTuple):
    """The sequences have an entry for each utterance."""

    settings: Settings
    errors_of: Sequence[int]
    costs: Sequence[float]  # of its best paths; inf if one is incomplete
    work: int  # in paths searched for a frame: like time, but the same on every run
    seconds: float  # of CPU time, in the search
    size: int = 0  # what the errors are a share of; it varies with the alternatives taken

    @property
    def errors(self) -> int:
        return sum(self.errors_of)

    @property
    def rate(self) -> float:
        return self.errors / max(self.size, 1)


class _Case(NamedTuple):
    utterance: Utterance
    source: Source
    pipeline: Pipeline  # its speaker's, which remembers its costs
    is_foreign: bool  # to the grammar


class _Row(NamedTuple):
    """One utterance in one trial."""

    errors: int
    size: int
    cost: float
    work: int
    seconds: float
    text: str


class Bench:
    """Close it, to delete the stored costs."""

    def __init__(
        self,
        pipeline: Pipeline,
        utterances: Sequence[Utterance],
        progress: OnDecoded = None,
        normaliser: Normaliser = DEFAULT,
    ) -> None:
        self._transcriber, self._jobs, self._progress = (
            pipeline.frame_transcriber,
            pipeline.jobs,
            progress,
        )
        self._normaliser = normaliser
        self.transcripts: list[tuple[Text, Text]] = []  # references, and the first trial's words
        under_grammar = self._transcriber.task.name == "commands"
        self._vocabulary = Vocabulary(self._transcriber.engine.network) if under_grammar else None
        self.by_words = all(utterance.text is not None for utterance in utterances)
        if not self.by_words and any(utterance.slots is None for utterance in utterances):
            self.by_words, utterances = True, [u for u in utterances if u.text is not None]
        if not self.by_words and not under_grammar:
            raise InputError("the set has only slots, which a grammar fills; give its --grammar")

        own, self._stored = pipelines_for(pipeline, utterances), CostFile()
        read = list(ordered_map(lambda u: self._read(own[u.id], u), utterances, self._jobs))
        report_faults(zip(utterances, (result for _, result in read), strict=True))
        self._cases = [case for case, _ in read if case]
        self.n_unread = len(utterances) - len(self._cases)
        self.n_foreign = sum(case.is_foreign for case in self._cases)
        if self.n_foreign == len(self._cases):
            self.close()
            raise InputError(
                "the grammar accepts none of the references; `explain` says why"
                if self._cases
                else "none of the set's audio can be read; mend the faults above"
            )
        self._trials: dict[Settings, Trial] = {}

    def run(self, settings: Settings) -> Trial:
        if settings not in self._trials:
            plain = self._transcriber
            engine = Engine.of(plain.engine.network, plain.model.frame_seconds, settings)
            if not self._trials:  # loading the kernels is no part of the first trial's time
                self._decode(engine, self._cases[0])
            rows: list[_Row] = []
            for row in ordered_map(lambda c: self._decode(engine, c), self._cases, self._jobs, 64):
                if self._progress:
                    self._progress(0, self._cases[len(rows)].source.length.duration)
                rows.append(row)
            errors, sizes, costs, work, seconds, texts = zip(*rows, strict=True)
            if self.by_words and not self._trials:
                references = (case.utterance.reference for case in self._cases)
                self.transcripts = list(zip(references, texts, strict=True))
            self._trials[settings] = Trial(
                settings, errors, costs, sum(work), sum(seconds), sum(sizes)
            )
        return self._trials[settings]

    def close(self) -> None:
        self._stored.close()

    def _read(self, pipeline: Pipeline, utterance: Utterance) -> tuple[_Case | None, Result]:
        try:
            source = read_source(pipeline, utterance)
        except InputError as error:
            return None, Result(status="error", message=str(error))
        pipeline = _with(
            pipeline, scorer=_StoringScorer(pipeline.frame_transcriber.scorer, self._stored)
        )
        is_foreign = not utterance.slots
        if self.by_words:
            readings = self._readings(utterance, pipeline, source)
            is_foreign = self._vocabulary is not None and not any(map(self._is_covered, readings))
        return _Case(utterance, source, pipeline, is_foreign), Result(
            warnings=(*source.length.warnings,)
        )

    def _is_covered(self, words: Sequence[str]) -> bool:
        """Only the grammar itself can match words with its free text."""
        assert self._vocabulary is not None
        grammar = cast(Commands, self._transcriber.task).grammar
        return _is_sentences(self._vocabulary, words) or (
            bool(words) and grammar.accepts(" ".join(words))
        )

    def _readings(
        self, utterance: Utterance, pipeline: Pipeline, source: Source
    ) -> Iterator[Sequence[str]]:
        """Ways to say the reference. Under a normaliser, "5" is not foreign to a grammar that
        has "five", and neither is whatever scores the same as the words that are heard."""
        yield (words := split_words(utterance.text or ""))
        if self._normaliser.is_basic and utterance.marked is None:
            return
        yield (normalised := self._normaliser.words(utterance.text or ""))
        for form in (words, normalised) if self._normaliser.name in ("spoken", "english") else ():
            yield [said for word in form for said in (spoken_forms(word) or [[word]])[0]]
        lenient = pipeline.frame_transcriber.with_settings(min_confidence=0.0)
        forced = dataclasses.replace(pipeline, transcriber=lenient).run(source)
        yield aligned(utterance, forced, self._normaliser).reference

    def _decode(self, engine: Engine, case: _Case) -> _Row:
        def transcribe(segment: Segment) -> list[Result]:
            meter.costs.clear()
            results = pipeline.transcriber.transcribe(segment)
            costs.extend(meter.costs[:1])  # later searches are of its parts
            return results

        meter, costs = _Meter(), [0.0]
        pipeline = _with(case.pipeline, engine=dataclasses.replace(engine, observer=meter.note))
        result = pipeline.run(case.source, transcribe=transcribe)
        return _Row(*self._errors(case, result), sum(costs), meter.work, meter.seconds, result.text)

    def _errors(self, case: _Case, result: Result) -> tuple[int, int]:
        """And what they are a share of."""
        utterance = case.utterance
        if not self.by_words:
            if case.is_foreign:
                return int(bool(result.slots)), 1
            slots = score_slots({"": utterance.slots or {}}, {"": result.slots}, self._normaliser)
            return len(slots.wrong), 1
        if case.is_foreign:
            size = max(len(self._normaliser.words(utterance.text or "")), 1)
            return size * bool(result.words), size
        alignment = self._normaliser.align(utterance.reference, result.text)
        return alignment.errors, alignment.words


def _with(pipeline: Pipeline, **parts: Any) -> Pipeline:
    """With other parts in its transcriber."""
    transcriber = dataclasses.replace(pipeline.frame_transcriber, **parts)
    return dataclasses.replace(pipeline, transcriber=transcriber)


class _Meter:
    def __init__(self) -> None:
        self.work, self.seconds = 0, 0.0
        self.costs: list[float] = []

    def note(self, decoded: Decoded, n_attempts: int, seconds: float) -> None:
        best, _, log = decoded.outcome
        self.seconds += seconds
        self.work += n_attempts * (int(log["active"].sum()) + FRAME_WORK * len(log))
        self.costs.append(best.cost if best.complete else math.inf)


def _is_sentences(vocabulary: Vocabulary, words: Sequence[str]) -> bool:
    """Whether the words are one or more of the grammar's sentences in a row."""
    ends = {0}
    for start in range(len(words)):
        if start in ends and len(words) not in ends:
            within = intersect(vocabulary, words[start : start + MOST_WORDS], fewest=1)
            ends |= {start + count for count in within.endings}
    return bool(words) and len(words) in ends


# ── Keeping the acoustic costs between trials, so that the audio is scored once ───────────────────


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
class _StoringScorer:
    """The scorer of one recording, whose segments it tells apart by their times."""

    scorer: SegmentScorer
    file: CostFile

    def score(self, segment: Segment) -> Costs:
        key = self, segment.start, segment.end
        return self.file.costs(key, lambda: self.scorer.score(segment))

    def start(self) -> CostStream:
        return self.scorer.start()
