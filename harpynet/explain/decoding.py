"""Decodes a data set as `evaluate` does, but keeps what went into each result."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from harpynet.acoustic.costs import Costs
from harpynet.acoustic.scorer import CostStream, SegmentScorer
from harpynet.batch.run import by_speaker
from harpynet.corpus.ids import some_of
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError, OptionError
from harpynet.features.segmenting import open_audio
from harpynet.features.segments import Segment
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.recognizer import Recognizer
from harpynet.results import Result
from harpynet.search.decoder import Outcome
from harpynet.settings import Settings
from harpynet.text.words import split_words
from harpynet.threads import ordered_map
from harpynet.transcriber import Transcriber

KEPT_BYTES = 2**28  # of one recording's costs; the rest are scored again if they are wanted

Progress = Callable[[int, float], object] | None  # is told of utterances and seconds done

logger = logging.getLogger(__name__)


class SegmentedAudio(NamedTuple):
    """A recording, ready to be decoded."""

    segments: list[Segment]
    duration: float
    warnings: tuple[str, ...] = ()


class Part(NamedTuple):
    """A segment, or one command in it, and its search."""

    result: Result
    segment: Segment
    outcome: Outcome
    costs: Costs
    kept_words: list[str]  # those that are in the recording's result


def plain_transcriber(recognizer: Recognizer, command: str) -> FrameTranscriber:
    """The recogniser's transcriber, if its results are the least costs that it finds."""
    if recognizer.frame_transcriber.settings.length_norm:
        raise OptionError(f"{command} compares plain costs; leave out --length-norm")
    return recognizer.frame_transcriber


def transcribers_for(
    recognizer: Recognizer, utterances: Sequence[Utterance]
) -> dict[str, FrameTranscriber]:
    """By id. With `adapt`, each is fitted to its speaker once, so that its costs then stay put."""
    plain = recognizer.frame_transcriber
    if not recognizer.options.adapt:
        return dict.fromkeys((utterance.id for utterance in utterances), plain)

    def speech(group: Sequence[Utterance]) -> Iterator[Segment]:
        for utterance in group:
            with contextlib.suppress(InputError):  # it is reported when its turn comes
                yield from read_segments(recognizer, utterance).segments

    groups = by_speaker(utterances)
    fitted = ordered_map(
        lambda group: plain.adapted(speech(group)), groups, recognizer.options.jobs
    )
    return {one.id: own for group, own in zip(groups, fitted, strict=True) for one in group}


def in_effect(transcriber: Transcriber, settings: Settings | None = None) -> dict[str, float]:
    """The settings, its own unless others are given, that can change its words."""
    settings = settings or transcriber.settings
    return {name: getattr(settings, name) for name in transcriber.active_settings}


def read_segments(recognizer: Recognizer, utterance: Utterance) -> SegmentedAudio:
    if utterance.problem:
        raise InputError(utterance.problem)
    if utterance.offset is not None:
        raise OptionError(f"{utterance.path}: is an archive; give a data set of the audio itself")
    stretch = utterance.channel, utterance.start, utterance.end
    with open_audio(utterance.audio(), recognizer.model.front_end, None, *stretch) as recording:
        parts = list(recognizer.segments(recording))
        return SegmentedAudio(parts, recording.duration, tuple(recording.warnings))


def decode_parts(transcriber: FrameTranscriber, audio: SegmentedAudio) -> tuple[Result, list[Part]]:
    scorer = _KeepingScorer(transcriber.scorer)
    engine = dataclasses.replace(transcriber.engine, settings=transcriber.settings.changed(nbest=1))
    transcriber = dataclasses.replace(transcriber, scorer=scorer, engine=engine)
    found = [
        (result, part, decoded.outcome._replace(lattice=None))
        for segment in audio.segments
        for result, part, decoded in transcriber.utterances(segment)
    ]
    whole = transcriber.join([result for result, *_ in found], audio.duration)
    kept = {one.start: split_words(one.text) for one in whole.utterances}
    parts = [
        Part(result, part, outcome, scorer.costs[part], kept.get(result.start, []))
        for result, part, outcome in found
    ]
    return dataclasses.replace(whole, warnings=audio.warnings + whole.warnings), parts


def report_faults(results: Iterable[tuple[Utterance, Result]]) -> None:
    """Log each error, and each kind of warning once."""
    warned: dict[str, list[str]] = {}
    for utterance, result in results:
        if result.message:
            logger.error("%s", "".join(c if c.isprintable() else "?" for c in result.message))
        for warning in result.warnings:
            warned.setdefault(warning, []).append(utterance.id)
    for warning, ids in warned.items():
        logger.warning("%s: %s", some_of(ids), warning)


class _KeepingScorer:
    def __init__(self, scorer: SegmentScorer) -> None:
        self._scorer, self._room = scorer, KEPT_BYTES
        self.costs: dict[Segment, Costs] = {}

    def score(self, segment: Segment) -> Costs:
        scored = self._scorer.score(segment)
        costs = scored.for_rereading()
        self._room -= sum(block.nbytes for block in costs.kept)
        self.costs[segment] = costs if self._room > 0 else scored
        return costs

    def start(self) -> CostStream:
        return self._scorer.start()
