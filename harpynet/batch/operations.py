"""The work done on one group of a batch's utterances, wherever it runs.

With `--adapt`, a group is one speaker's: all recordings, or all matrices from archives.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

from harpynet.batch.kaldi_matrices import Matrix, archive_model
from harpynet.corpus.archives import read_matrix
from harpynet.corpus.pauses import activity_of
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError, OptionError
from harpynet.features.segmenting import open_audio
from harpynet.features.segments import Segment
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.recognizer import Progress, Recognizer
from harpynet.results import Channel, Result

Operation = Literal["transcribe", "align"]


def run_operation(
    recognizer: Recognizer,
    operation: Operation,
    utterances: Sequence[Utterance],
    progress: Progress = None,
) -> list[Result]:
    """A bad input gives a result with the status "error", and the others are still done."""
    if operation == "align":
        work = partial(_align, recognizer, progress)
    elif utterances[0].offset is not None:
        transcriber = _for_matrices(recognizer, utterances, progress)
        work = partial(_decode_matrix, recognizer, transcriber, progress)
    else:
        work = partial(_transcribe, _for_recordings(recognizer, utterances, progress), progress)
    return [_one(work, utterance) for utterance in utterances]


def _one(work: Callable[[Utterance], Result], utterance: Utterance) -> Result:
    try:
        if utterance.problem:
            raise InputError(utterance.problem)
        result = work(utterance)
    except InputError as error:
        result = Result(status="error", message=str(error))
    return dataclasses.replace(result, id=utterance.id, path=utterance.path)


def _transcribe(recognizer: Recognizer, progress: Progress, one: Utterance) -> Result:
    channel: Channel = "each" if one.each_channel else one.channel
    return recognizer.transcribe(
        one.audio(),
        channel=channel,
        track=one.track,
        start=one.start,
        end=one.end,
        progress=progress,
    )


def _align(recognizer: Recognizer, progress: Progress, one: Utterance) -> Result:
    if one.offset is not None:
        raise InputError(f"{one.path}: is an archive, and aligning needs the audio; give that")
    if one.text is None:
        raise InputError(f"{one.path}: has no transcript to align; add one to the data set")
    if one.each_channel:
        raise OptionError("a text is aligned with one channel; give --channel its number")
    text = one.document or one.text
    return recognizer.align(
        one.audio(),
        text,
        channel=one.channel,
        track=one.track,
        start=one.start,
        end=one.end,
        progress=progress,
    )


def _for_recordings(
    recognizer: Recognizer, group: Sequence[Utterance], progress: Progress
) -> Recognizer:
    """One recording is left to `transcribe`, which reads it once: it may be a pipe. So are those
    of a dialogue, where each channel has a speaker of its own."""
    if not recognizer.options.adapt or len(group) == 1 or any(u.each_channel for u in group):
        return recognizer
    front_end, readable = recognizer.model.front_end, list(group)
    reading = 0

    def segments() -> Iterator[Segment]:
        nonlocal reading
        for reading, one in enumerate(readable):  # noqa: B007 - names the one that fails
            if not one.problem:
                with open_audio(
                    one.audio(), front_end, None, one.channel, one.start, one.end, one.track
                ) as audio:
                    yield from recognizer.segments(audio)

    while True:
        if progress:
            progress(0)  # lets an interrupted batch stop
        try:
            return recognizer.adapted_to(segments())
        except InputError:
            if not readable:
                raise
            del readable[min(reading, len(readable) - 1)]  # it is reported when its turn comes


def _for_matrices(
    recognizer: Recognizer, group: Sequence[Utterance], progress: Progress
) -> FrameTranscriber:
    archive_model(recognizer.model, group[0].path, "give the audio")
    transcriber = recognizer.frame_transcriber
    if not recognizer.options.adapt:
        return transcriber

    def segments() -> Iterator[Segment]:
        for one in group:
            with contextlib.suppress(InputError):  # it is reported when its turn comes
                if not (matrix := _matrix(transcriber, one)).holds_cepstra:
                    raise OptionError(f"{one.path}: holds log-likelihoods; --adapt needs features")
                yield from matrix.segments(transcriber)

    return transcriber.adapted(segments())


def _decode_matrix(
    recognizer: Recognizer, transcriber: FrameTranscriber, progress: Progress, one: Utterance
) -> Result:
    result = _matrix(transcriber, one).transcribe(transcriber)
    if progress:
        progress(result.duration)
    return recognizer.written(result)


def _matrix(transcriber: FrameTranscriber, one: Utterance) -> Matrix:
    assert one.offset is not None
    try:
        values = read_matrix(one.path, one.offset)
        return Matrix(values, activity_of(one.path, one.offset, values), transcriber.model)
    except InputError as error:
        if str(error).startswith(one.path):
            raise
        raise InputError(f"{one.path}: {one.id[:80]!r} {error}") from None
