"""Decodes a data set as `evaluate` does, but keeps what went into each result."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, cast

from harpynet.batch.operations import for_speaker
from harpynet.batch.run import by_speaker
from harpynet.corpus.utterance import Utterance, some_of
from harpynet.errors import OptionError
from harpynet.models.costs import Costs
from harpynet.models.transcriber import Transcriber
from harpynet.models.whisper.transcriber import Seq2SeqTranscriber
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.pipeline import Pipeline, Source
from harpynet.results.result import Result
from harpynet.search.decoder import Outcome
from harpynet.segmentation.segments import Segment
from harpynet.settings import Pruning, Settings
from harpynet.text.words import split_words
from harpynet.threads import ordered_map

OnDecoded = Callable[[int, float], object] | None  # is told of utterances and seconds done

logger = logging.getLogger(__name__)


class Part(NamedTuple):
    """A segment, or one command in it, and its search."""

    result: Result
    segment: Segment
    outcome: Outcome
    costs: Costs
    kept_words: list[str]  # those that are in the recording's result


def plain_transcriber(pipeline: Pipeline, command: str) -> FrameTranscriber:
    """The pipeline's transcriber, if its results are the least costs that it finds."""
    if pipeline.frame_transcriber.settings.length_norm:
        raise OptionError(f"{command} compares plain costs; leave out --length-norm")
    return pipeline.frame_transcriber


def pipelines_for(pipeline: Pipeline, utterances: Sequence[Utterance]) -> dict[str, Pipeline]:
    """By id. One that adapts is fitted to each speaker once, so that its costs then stay put."""
    if archived := next((one for one in utterances if one.offset is not None), None):
        raise OptionError(f"{archived.path}: is an archive; give a data set of the audio itself")
    groups, single = by_speaker(utterances), dataclasses.replace(pipeline, jobs=1)
    fitted = ordered_map(lambda group: for_speaker(single, group), groups, pipeline.jobs)
    return {one.id: own for group, own in zip(groups, fitted, strict=True) for one in group}


def with_pruning(pipeline: Pipeline, pruning: Pruning) -> Pipeline:
    transcriber = cast(FrameTranscriber | Seq2SeqTranscriber, pipeline.transcriber)
    wider = transcriber.with_settings(beam=pruning.beam, max_active=pruning.max_active)
    return dataclasses.replace(pipeline, transcriber=wider)


def in_effect(transcriber: Transcriber, settings: Settings | None = None) -> dict[str, float]:
    """The settings, its own unless others are given, that can change its words."""
    settings = settings or transcriber.settings
    return {name: getattr(settings, name) for name in transcriber.active_settings}


def decode_parts(pipeline: Pipeline, source: Source) -> tuple[Result, list[Part]]:
    transcriber = pipeline.frame_transcriber.with_settings(nbest=1)
    whole, found = dataclasses.replace(pipeline, transcriber=transcriber).searched(source)
    kept = {one.start: split_words(one.text) for one in whole.utterances}
    parts = [
        Part(
            result,
            segment,
            decoded.outcome._replace(lattice=None),
            costs,
            kept.get(result.start + source.start, []),
        )
        for result, segment, decoded, costs in found
    ]
    return whole, parts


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
