"""Explains a data set's errors: the cause of each, their counts, and what to do about them."""

import collections
import itertools
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from harpynet.batch.operations import read_source
from harpynet.corpus.markup import every_word
from harpynet.corpus.utterance import Utterance, some_of
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.explain.advice import Paragraph, Setup, advise
from harpynet.evaluation.explain.causes import Examiner
from harpynet.evaluation.explain.decoding import (
    OnDecoded,
    in_effect,
    pipelines_for,
    plain_transcriber,
    report_faults,
    with_pruning,
)
from harpynet.evaluation.explain.findings import CAUSES, Cause, Finding, aligned, as_scored
from harpynet.evaluation.explain.intersection import Vocabulary
from harpynet.evaluation.explain.seq2seq_causes import Seq2SeqExaminer
from harpynet.evaluation.explain.wider_search import Trial, try_wider
from harpynet.evaluation.wer.measures import only_decoded
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.evaluation.wer.score import Counts, Score
from harpynet.models.whisper.transcriber import Seq2SeqTranscriber
from harpynet.recognition.recognizer import Recognizer
from harpynet.results.result import Result
from harpynet.settings import Pruning
from harpynet.text.words import split_words
from harpynet.threads import ordered_map

FORMAT_VERSION = 1

logger = logging.getLogger(__name__)


class WrongWord(NamedTuple):
    word: str
    wrong: int  # times that it was replaced or left out
    said: int


@dataclass(frozen=True)
class Explanation:
    findings: Sequence[Finding]  # in the set's order
    settings: dict[str, float]
    setup: Setup
    n_unread: int = 0
    trial: Trial | None = None  # of a wider search

    @cached_property
    def score(self) -> Score:
        return Score(
            {found.utterance.id: found.alignment for found in self.findings},
            tuple(found.utterance.id for found in self.findings if found.result.message),
            {found.utterance.id: found.utterance.speaker for found in self.findings},
        )

    @property
    def worst_first(self) -> list[Finding]:
        return sorted(self.findings, key=lambda found: -found.alignment.errors)

    @property
    def causes(self) -> dict[Cause, int]:
        """Wrong utterances, by the cause of each as a whole."""
        causes = [found.reason.cause for found in self.findings if found.reason]
        return {cause: causes.count(cause) for cause in CAUSES}

    @property
    def word_errors(self) -> dict[Cause, int]:
        """Word errors, by the cause of their stretch."""
        errors = dict.fromkeys(CAUSES, 0)
        for stretch in itertools.chain(*(found.stretches for found in self.findings)):
            errors[stretch.reason.cause] += stretch.errors
        return errors

    @property
    def unreadable(self) -> Counts:
        """Their words count as deletions, and have no cause."""
        return Counts.of([f.alignment for f in self.findings if f.verdict == "unreadable"])

    @property
    def missing_words(self) -> dict[str, int]:
        """Commonest first."""
        missing = {word for found in self.findings if found.reason for word in found.reason.missing}
        texts = (every_word(found.utterance.reference) for found in self.findings)
        said = itertools.chain.from_iterable(map(split_words, texts))
        counts = collections.Counter(word for word in said if word in missing)
        counts.update(sorted(missing - counts.keys()))  # a normaliser took them for others
        return dict(counts.most_common())

    def wrong_words(self, limit: int | None = 20) -> list[WrongWord]:
        """The references' words that go wrong most often, whatever they become."""
        alignments = [found.alignment for found in self.findings if not found.result.message]
        said = collections.Counter(word for one in alignments for word in one.reference)
        pairs = (pair for one in alignments for pair in one.mistakes())
        wrong = collections.Counter(pair.reference for pair in pairs if pair.reference)
        words = (WrongWord(word, count, said[word]) for word, count in wrong.items())
        return sorted(words, key=lambda one: (-one.wrong, one.said))[:limit]

    @cached_property
    def paragraphs(self) -> list[Paragraph]:
        return advise(self.findings, self.missing_words, self.setup, self.trial)

    @property
    def advice(self) -> list[str]:
        return [" ".join(map(str, paragraph)) for paragraph in self.paragraphs]

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return {
            **self.score.to_dict(),
            "audio_seconds": sum(found.result.duration for found in self.findings),
            "settings": {k: "inf" if v == math.inf else v for k, v in self.settings.items()},
            "causes": self.causes,
            "word_errors_by_cause": self.word_errors,
            "missing_words": self.missing_words,
            "wrong_words": [one._asdict() for one in self.wrong_words()],
            "wider_search": self.trial and self.trial.to_dict(),
            "advice": self.advice,
            "details": [found.to_dict() for found in self.findings],
            "version": FORMAT_VERSION,
        }


def explain_set(
    recognizer: Recognizer,
    utterances: Sequence[Utterance],
    *,
    normaliser: Normaliser = DEFAULT,
    common_ids: bool = False,
    tracing: bool = False,
    progress: OnDecoded = None,
) -> Explanation:
    """Utterances without a transcript are left out, and with `common_ids` so are those that
    cannot be read. `tracing` keeps what a page draws."""
    if recognizer.options.numerals:
        raise OptionError("explain follows the words that the search finds; leave out --numerals")
    transcribed = with_transcripts(utterances)
    pipeline = recognizer.parts.pipeline
    transcriber, model = pipeline.transcriber, pipeline.model_name or "MODEL"
    own = pipelines_for(pipeline, transcribed)
    examiners: Mapping[str, Examiner | Seq2SeqExaminer]
    if isinstance(transcriber, Seq2SeqTranscriber):
        setup = Setup(has_network=False, model=model)
        examiners = {key: Seq2SeqExaminer(one) for key, one in own.items()}
    else:
        transcriber = plain_transcriber(pipeline, "explain")
        setup = Setup(
            spells=bool(transcriber.model.letters),
            under_grammar=transcriber.task.name == "commands",
            can_adapt=not recognizer.options.adapt and "adapt" not in recognizer.model.unsupported,
            model=model,
        )
        vocabulary = Vocabulary(transcriber.engine.network)
        examiners = {key: Examiner(one, vocabulary, tracing) for key, one in own.items()}

    def errors_under(found: Finding, pruning: Pruning) -> int:
        wider = with_pruning(own[found.utterance.id], pruning)
        try:
            text = wider.run(read_source(wider, found.utterance)).text
        except InputError:  # the search outgrew its memory, or the file has gone
            text = ""
        return normaliser.align(found.utterance.reference, text).errors

    def find(utterance: Utterance) -> Finding:
        try:
            source = read_source(pipeline, utterance)
            found = examiners[utterance.id].examine(utterance, source, normaliser)
        except InputError as error:
            result = Result(status="error", message=str(error))
            found = Finding(utterance, result, aligned(utterance, result, normaliser))
        if found.reason and found.reason.advised:
            left = errors_under(found, found.reason.advised)
            found = replace(found, reason=replace(found.reason, errors_left=left))
        return as_scored(found, normaliser).with_one_remedy()

    findings = []
    for found in ordered_map(find, transcribed, pipeline.jobs, ahead=64):
        findings.append(found)
        if progress:
            progress(1, found.result.duration)
    report_faults((found.utterance, found.result) for found in findings)
    read = {found.utterance.id: found for found in findings if not found.result.message}
    if common_ids:
        findings = [read[utterance.id] for utterance in only_decoded(transcribed, read)]
    n_unread, trial = len(transcribed) - len(read), try_wider(findings, errors_under, pipeline.jobs)
    return Explanation(findings, in_effect(transcriber), setup, n_unread, trial)


def with_transcripts(utterances: Sequence[Utterance]) -> list[Utterance]:
    without = [utterance.id for utterance in utterances if utterance.text is None]
    if len(without) == len(utterances):
        raise InputError(
            "explain needs the words that were said, and the set has no transcripts; "
            "add them, or use `evaluate` and `tune`, which can work from slots"
        )
    if without:
        logger.warning("left out %s, for which there is no transcript", some_of(without))
    return [utterance for utterance in utterances if utterance.text is not None]
