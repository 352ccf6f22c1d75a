"""The work done on one group of a batch's utterances, wherever it runs.

With `--adapt`, a group is one speaker's: all recordings, or all matrices from archives.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

from harpynet.batch.kaldi_matrices import matrix_source
from harpynet.batch.watcher import Watcher
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError, OptionError
from harpynet.recognition.parts import Parts
from harpynet.recognition.pipeline import Pipeline, Source, Transcribe
from harpynet.results.result import Progress, Result
from harpynet.segmentation.segments import Segment

Operation = Literal["transcribe", "align"]


def run_operation(
    parts: Parts,
    operation: Operation,
    group: Sequence[Utterance],
    watcher: Watcher | None = None,
    journalled: Callable[[Transcribe], Transcribe] | None = None,
) -> list[Result]:
    """A bad input gives a result with the status "error", and the others are still done."""
    watcher = watcher or Watcher()
    if operation == "align":
        return [_one(partial(_align, parts, watcher), one, watcher) for one in group]
    pipeline = dataclasses.replace(parts.pipeline, journalled=journalled)
    # One recording adapts as it is read, since it may be a pipe. So does each side of a dialogue.
    if (len(group) > 1 or group[0].offset is not None) and not any(u.each_channel for u in group):
        pipeline = for_speaker(pipeline, group, partial(watcher.advanced, group[0]))
    return [_one(partial(_transcribe, pipeline, watcher), one, watcher) for one in group]


def read_source(pipeline: Pipeline, one: Utterance) -> Source:
    """A set's recording or matrix, held in memory."""
    if one.problem:
        raise InputError(one.problem)
    if one.offset is not None:
        return matrix_source(pipeline, one).held()
    with pipeline.open(one.audio(), **_part(one)) as source:
        return source.held()


def for_speaker(
    pipeline: Pipeline, group: Sequence[Utterance], progress: Progress | None = None
) -> Pipeline:
    """Adapted to all of a speaker's utterances together, if it adapts."""

    def segments() -> Iterator[Segment]:
        for one in group:
            if progress:
                progress(0)  # lets an interrupted batch stop
            with contextlib.suppress(InputError):  # it is reported when its turn comes
                if (source := read_source(pipeline, one)).is_scored:
                    raise OptionError(f"{one.path}: holds log-likelihoods; --adapt needs features")
                yield from source.segments

    return pipeline.adapted(segments()) if pipeline.adapts else pipeline


def _one(work: Callable[[Utterance], Result], utterance: Utterance, watcher: Watcher) -> Result:
    try:
        if utterance.problem:
            raise InputError(utterance.problem)
        result = work(utterance)
    except InputError as error:
        result = Result(status="error", message=str(error))
    watcher.finished(utterance)
    return dataclasses.replace(result, id=utterance.id, path=utterance.path)


def _part(one: Utterance) -> dict[str, Any]:
    channel = "each" if one.each_channel else one.channel
    return {"channel": channel, "track": one.track, "start": one.start, "end": one.end}


def _transcribe(pipeline: Pipeline, watcher: Watcher, one: Utterance) -> Result:
    progress, heard = partial(watcher.advanced, one), partial(watcher.heard, one)
    if one.offset is not None:
        return pipeline.run(matrix_source(pipeline, one), progress, heard)
    return pipeline.transcribe(one.audio(), None, progress, heard, **_part(one))


def _align(parts: Parts, watcher: Watcher, one: Utterance) -> Result:
    if one.offset is not None:
        raise InputError(f"{one.path}: is an archive, and aligning needs the audio; give that")
    if one.text is None:
        raise InputError(f"{one.path}: has no transcript to align; add one to the data set")
    if one.each_channel:
        raise OptionError("a text is aligned with one channel; give --channel its number")
    progress = partial(watcher.advanced, one)
    return parts.align(one.audio(), one.document or one.text, None, progress, **_part(one))
