"""Turns a segment into results by the frame-synchronous search: words, times and alternatives."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.language.figure_arcs import shares_of, words_in
from harpynet.models.base import AcousticModel, TaskName
from harpynet.models.costs import Costs, SegmentScorer
from harpynet.models.transcriber import LiveUtterance
from harpynet.recognition.tasks import DecodedUtterance, Searched, Task, spellings_of
from harpynet.results.joining import join
from harpynet.results.result import Alternative, Result, Word, WordLattice, text_of
from harpynet.search.engine import Decoded, Engine
from harpynet.search.hypothesis import Hypothesis
from harpynet.search.route import language_costs
from harpynet.search.word_graph import word_graph
from harpynet.search.workspace import Detail
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.missed_speech import SecondHearing
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings

RERANKED = 100  # at least this many hypotheses compete under length normalisation
UNFINISHED = "no path could end where the speech does, so a last word may be missing"


@dataclass(frozen=True)
class FrameTranscriber:
    model: AcousticModel
    scorer: SegmentScorer
    engine: Engine
    task: Task
    live: Callable[["FrameTranscriber"], LiveUtterance]  # follows an utterance as it arrives
    keeps_lattices: bool = False

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    @property
    def active_settings(self) -> Sequence[str]:
        names = "beam", "max_active", "lm_weight", "word_penalty", "pause_cost"
        return [*(n for n in names if n not in self.model.unsupported), *self.task.thresholds]

    @property
    def writes_sentences(self) -> bool:
        return self.task.name == "dictation" and self.model.writes_sentences

    def cutting(self, live: bool = False) -> Cutting:
        """Live words cannot wait for the longer pause that a model may want."""
        task, model = self.task.cutting, self.model.cutting
        pause = task.pause if live else max(task.pause, model.pause)
        return task._replace(pause=pause, margin=model.margin, context=model.context)

    def transcribe(self, segment: Segment) -> list[Result]:
        return [utterance.result for utterance in self.utterances(segment)]

    def join(self, utterances: Sequence[Result], duration: float) -> Result:
        return join(self.task.screened(utterances), self.settings.nbest, duration)

    def start(self) -> LiveUtterance:
        return self.live(self)

    def adapted(self, segments: Iterable[Segment]) -> "FrameTranscriber":
        """For the speaker of these segments."""
        model = _adapted_model(self.model, self.engine, self.task.name, segments)
        if model is self.model:
            return self
        own = self.scored_by(lambda columns: model.segment_scorer(columns, self.task.name))
        return dataclasses.replace(own, model=model)

    def with_settings(self, **changes: float) -> "FrameTranscriber":
        """Of those that leave the objective as it is."""
        engine = dataclasses.replace(self.engine, settings=self.settings.changed(**changes))
        return dataclasses.replace(self, engine=engine)

    def scored_by(self, plain_scorer: Callable[[Int32Array], SegmentScorer]) -> "FrameTranscriber":
        """`plain_scorer` makes a scorer of some of the model's columns."""
        return dataclasses.replace(self, scorer=self.task.scorer(plain_scorer, self.engine.network))

    def utterances(self, segment: Segment) -> list[DecodedUtterance]:
        return self.task.utterances(segment, self.decode) if len(segment) else []

    def completed(self, segment: Segment, decoded: Decoded) -> list[Result]:
        """What `transcribe` gives for dictation, from a search that has been made already."""
        hearing = SecondHearing(
            lambda part: self.decode(part).result, lambda result: result, self.model.front_end
        )
        return hearing.parts(segment, self.conclude(segment, decoded))

    def decode(self, segment: Segment, cut: int = 0) -> DecodedUtterance:
        """The whole segment as one utterance. The two sides of a `cut` are scored apart."""
        if 0 < cut < len(segment):
            sides = segment.part(0, cut), segment.part(cut)
            costs = Costs([block for side in sides for block in self.scorer.score(side)])
        else:
            costs = self.scorer.score(segment)
        first = self._search(segment, costs)
        if not first.is_likely and (other := self.task.second_pricing(first.best, costs)):
            second = self._search(segment, other)
            return second if second.is_likely else first
        return first

    def decode_within(self, whole: Segment, part: Segment) -> DecodedUtterance:
        """A part as one utterance. The model hears the whole, since a word or two by themselves
        are too little for it."""
        first = part.start - whole.start
        return self._search(part, self.scorer.score(whole).part(first, first + len(part)))

    def _search(self, segment: Segment, costs: Costs) -> DecodedUtterance:
        decoded = self.task.search(self.engine, costs)
        result = self.conclude(segment, decoded, costs)
        if costs.embeddings is not None:
            result = dataclasses.replace(result, embeddings=costs.embeddings)
        return DecodedUtterance(result, segment, decoded, costs)

    def conclude(self, segment: Segment, decoded: Decoded, costs: Costs | None = None) -> Result:
        """Without its `costs`, the segment is scored again if the task needs them."""
        return self.task.reviewed(self._result(segment, decoded, costs), segment)

    def _result(self, segment: Segment, decoded: Decoded, costs: Costs | None) -> Result:
        ranked, seconds = self._ranked(decoded), self.model.frame_seconds
        if not ranked[0].words and (instead := self.task.runner_up(self.engine, decoded, segment)):
            ranked = [instead]
        if self.task.thresholds and not self.settings.min_confidence:
            ranked = self._forced(segment, decoded, ranked)
        best, task = ranked[0], self.task
        result = Result(
            status=task.wordless_status(decoded),
            start=segment.start * seconds,
            duration=len(segment) * seconds,
            cost=best.cost if best.complete else None,
        )
        if not best.words or (task.must_complete and not best.complete):
            return result

        costs = costs or self.scorer.score(segment)
        word_confidences, overall, doubt = task.confidence(
            Searched(self.engine, segment, costs, decoded), best
        )
        timed = self.timed_words(segment, best, word_confidences)
        if not task.accepts(overall, self.settings, timed, segment):
            reason = doubt if result.status == "no-match" else None
            return dataclasses.replace(result, confidence=overall, reason=reason)
        if not (words := self._written(timed, segment, best, costs)):
            return dataclasses.replace(result, confidence=overall)
        others = (
            self._written(self.timed_words(segment, p), segment, p, costs) for p in ranked[1:]
        )
        texts = map(text_of, [words, *others])
        result = dataclasses.replace(
            result,
            confidence=overall,
            status="ok",
            words=words,
            alternatives=tuple(
                Alternative(text, path.cost)
                for text, path in zip(texts, ranked, strict=True)
                if path.complete
            ),
            warnings=() if best.complete else (UNFINISHED,),
            lattice=self._word_lattice(segment, decoded) if self.keeps_lattices else None,
        )
        return task.understood(result, segment)

    def _forced(
        self, segment: Segment, decoded: Decoded, ranked: list[Hypothesis]
    ) -> list[Hypothesis]:
        """With rejection off, a best path that would be refused gives way to one that is not."""

        def is_allowed(path: Hypothesis) -> bool:
            return self.task.allows(text_of(self.timed_words(segment, path)))

        lattice = decoded.outcome.lattice
        if lattice is None or not ranked[0].words or is_allowed(ranked[0]):
            return ranked
        paths = itertools.islice(self.engine.readout.hypotheses(lattice), RERANKED)
        allowed = (path for path in paths if path.words and is_allowed(path))
        return list(itertools.islice(allowed, self.settings.nbest)) or ranked

    def timed_words(
        self, segment: Segment, path: Hypothesis, confidences: Sequence[float] = ()
    ) -> tuple[Word, ...]:
        def seconds(frame: float) -> float:
            return round((segment.start + frame) * microseconds) / 1e6  # quicker than 6 digits

        microseconds = 1e6 * self.model.frame_seconds
        spans = (span for span, _ in self.engine.readout.words(path))
        return tuple(
            Word(word, seconds(start), seconds(end), chance)
            for span, chance in itertools.zip_longest(spans, confidences)
            for word, start, end in shares_of(words_in(span.label), span.start, span.end)
        )

    def _written(
        self, words: tuple[Word, ...], segment: Segment, path: Hypothesis, costs: Costs
    ) -> tuple[Word, ...]:
        """Dictated words are as the model writes them, and a command as its grammar has it."""
        if not words or self.task.name != "dictation":
            return words
        written = self.model.written(words, spellings_of(self.engine, path), segment, costs)
        return words if written is None else tuple(written)

    def _word_lattice(self, segment: Segment, decoded: Decoded) -> WordLattice | None:
        if decoded.outcome.lattice is None:
            return None
        objective = self.engine.decoder.objective
        frames, links = word_graph(decoded.outcome.lattice, objective)
        times = tuple((segment.start + frame) * self.model.frame_seconds for frame in frames)
        return WordLattice(times, tuple(links), objective.lm_weight, objective.word_penalty)

    def _ranked(self, decoded: Decoded) -> list[Hypothesis]:
        settings, (best, lattice, _) = self.settings, decoded.outcome
        if lattice is None or (settings.nbest == 1 and not settings.length_norm):
            return [best]
        hypotheses = self.engine.readout.hypotheses(lattice)
        if not settings.length_norm:
            return list(itertools.islice(hypotheses, settings.nbest))

        def normalised_cost(path: Hypothesis) -> float:
            language = settings.lm_weight * sum(language_costs(self.engine.network, path.route))
            return path.cost - language + language / max(1, len(path.words)) ** settings.length_norm

        pool = itertools.islice(hypotheses, max(RERANKED, settings.nbest))
        return sorted(pool, key=normalised_cost)[: settings.nbest]


# ── `--adapt`: decodes a speaker's speech, and lets the model fit itself to the best paths ────────


def _adapted_model(
    model: AcousticModel, engine: Engine, task: TaskName, segments: Iterable[Segment]
) -> AcousticModel:
    scorers: dict[int, tuple[AcousticModel, SegmentScorer]] = {}  # keeping a model keeps its id

    def first_pass(latest: AcousticModel, segment: Segment) -> Int32Array:
        if id(latest) not in scorers:
            scorers[id(latest)] = latest, latest.segment_scorer(engine.network.columns, task)
        search = engine.decoder.start(engine.settings.pruning, detail=Detail.STATES)
        for costs in scorers[id(latest)][1].score(segment):
            search.advance(costs)
        best = search.finish().best
        return best.columns if best.complete else np.full(len(segment), -1, np.int32)

    return model.adapted(segments, first_pass)
