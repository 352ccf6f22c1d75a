"""Decodes a data set as `evaluate` does, but keeps what went into each result."""

import contextlib
import copy
import dataclasses
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from harpynet.batch.run import by_speaker
from harpynet.corpus.ids import some_of
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError, OptionError
from harpynet.features.segments import Segment
from harpynet.recognition.adapting import adapted
from harpynet.recognition.ctc_transcriber import CtcTranscriber
from harpynet.recognition.engine import CostBlocks, Decoded, Engine
from harpynet.recognition.reading import open_audio, segments
from harpynet.recognition.recognizer import Recognizer
from harpynet.recognition.settings import Settings
from harpynet.recognition.transcriber import Heard, Transcriber
from harpynet.recognition.whisper_transcriber import WhisperTranscriber
from harpynet.results import Result
from harpynet.search.decoder import Outcome
from harpynet.text.words import split_words
from harpynet.threads import ordered_map

KEPT_BYTES = 2**28  # of one recording's costs; the rest are scored again if they are wanted

Progress = Callable[[int, float], object] | None  # is told of utterances and seconds done

logger = logging.getLogger(__name__)


class Sound(NamedTuple):
    """A recording, ready to be decoded."""

    segments: list[Segment]
    duration: float
    warnings: tuple[str, ...] = ()


class Part(NamedTuple):
    """A segment, or one command in it, and its search."""

    heard: Heard
    outcome: Outcome
    costs: CostBlocks
    kept_words: list[str]  # those that are in the recording's result


def plain_transcriber(recognizer: Recognizer, command: str) -> Transcriber:
    """The recogniser's transcriber, if its results are the least costs that it finds."""
    if recognizer.transcriber.engine.settings.length_norm:
        raise OptionError(f"{command} compares plain costs; leave out --length-norm")
    return recognizer.transcriber


def transcribers_for(
    recognizer: Recognizer, utterances: Sequence[Utterance]
) -> dict[str, Transcriber]:
    """By id. With `adapt`, each is fitted to its speaker once, so that its costs then stay put."""
    plain = recognizer.transcriber
    if not recognizer.options["adapt"]:
        return dict.fromkeys((utterance.id for utterance in utterances), plain)

    def speech(group: Sequence[Utterance]) -> Iterator[Segment]:
        for utterance in group:
            with contextlib.suppress(InputError):  # it is reported when its turn comes
                yield from read_sound(plain, utterance).segments

    groups = by_speaker(utterances)
    fitted = ordered_map(lambda group: adapted(plain, speech(group)), groups, recognizer.jobs)
    return {one.id: own for group, own in zip(groups, fitted, strict=True) for one in group}


def in_effect(
    hearer: Transcriber | WhisperTranscriber, settings: Settings | None = None
) -> dict[str, float]:
    """The settings, its own unless others are given, that can change what it hears."""
    names = ["beam", "max_active"]
    if isinstance(hearer, WhisperTranscriber):
        return {name: getattr(hearer.settings, name) for name in [*names, "length_norm"]}
    names += ["lm_weight", "word_penalty"]
    names += [] if isinstance(hearer, CtcTranscriber) else ["pause_cost"]
    names += ["min_confidence"] if hearer.grammar else []
    return {name: getattr(settings or hearer.engine.settings, name) for name in names}


def read_sound(hearer: Transcriber | WhisperTranscriber, utterance: Utterance) -> Sound:
    if utterance.problem:
        raise InputError(utterance.problem)
    if utterance.offset is not None:
        raise OptionError(f"{utterance.path}: is an archive; give a data set of the audio itself")
    front_end, stretch = hearer.model.front_end, (utterance.channel, utterance.start, utterance.end)
    with open_audio(utterance.path, front_end, None, *stretch) as recording:
        parts = list(segments(recording, front_end, hearer.closing_pause))
        return Sound(parts, recording.duration, tuple(recording.warnings))


def hear(transcriber: Transcriber, sound: Sound) -> tuple[Result, list[Part]]:
    watched, engine = copy.copy(transcriber), _Watched(transcriber.engine)
    watched.engine = engine
    heard = [part for segment in sound.segments for part in watched.hear(segment)]
    result = watched.joined([part.result for part in heard], sound.duration)
    kept = {part.start: split_words(part.text) for part in result.utterances}
    parts = [
        Part(part, *engine.searches[id(part.best)], kept.get(part.result.start, []))
        for part in heard
    ]
    return dataclasses.replace(result, warnings=sound.warnings), parts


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


class _Watched(Engine):
    """Shares an engine's decoder, and remembers each search by the path that it found."""

    def __init__(self, engine: Engine) -> None:
        vars(self).update(vars(engine))
        self.settings = engine.settings.changed(nbest=1)
        self.searches: dict[int, tuple[Outcome, CostBlocks]] = {}
        self._room = KEPT_BYTES

    def decode(self, blocks: CostBlocks, must_complete: bool) -> Decoded:
        costs = list(blocks())
        decoded = super().decode(costs.copy, must_complete)
        outcome = decoded.outcome._replace(lattice=None)
        self._room -= sum(block.nbytes for block in costs)
        self.searches[id(outcome.best)] = (outcome, costs.copy if self._room > 0 else blocks)
        return decoded
