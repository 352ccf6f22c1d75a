"""Recognition in two halves, with a matrix between them: a row for each frame of a recording.

The columns are cepstra as the front end gives them, before any mean is taken off, or else the
log-likelihood of each of the model's senones. Their number tells which.
"""

import dataclasses
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.audio.recording import Recording
from harpynet.corpus.kaldi import (
    MAX_VALUES,
    Activity,
    Pauses,
    activity_of,
    entry_key,
    read_matrix,
    write_matrix,
    write_pauses,
)
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError, OptionError
from harpynet.features.cepstra import CepstrumStream
from harpynet.features.front_end import FrontEnd
from harpynet.models.costs import Scorer
from harpynet.models.gmm.model import BLOCK, GAUSSIAN_BEAMS, GmmModel
from harpynet.models.registry import Model
from harpynet.recognition.commands import Commands
from harpynet.recognition.pipeline import KnownLength, Pipeline, Source
from harpynet.recognition.tasks import Dictation
from harpynet.results.result import Result
from harpynet.segmentation.endpointer import ActivityDetector, Cutting, Endpointer
from harpynet.segmentation.segmenter import open_audio
from harpynet.segmentation.segments import CepstralSegment, ScoredSegment, Segment
from harpynet.storage.files import written_whole
from harpynet.threads import count_jobs, ordered_map

LARGEST_CEPSTRUM = 1e4  # a hundred times what any sound gives
_LATER_STEPS = ("subtract_mean", "normalise_variance", "vector_type", "streams")


def archive_model(model: Model, place: object, other_remedy: str = "") -> GmmModel:
    if reason := model.unsupported.get("archives"):
        raise OptionError(f"{place}: {reason}{other_remedy}")
    return cast(GmmModel, model)


def _cepstral_settings(front_end: FrontEnd) -> dict[str, Any]:
    """Those that shape the cepstra. The rest act on them after an archive is read."""
    settings = dataclasses.asdict(front_end)
    return {name: value for name, value in settings.items() if name not in _LATER_STEPS}


def _cepstra_of(recording: Recording, front_end: FrontEnd) -> tuple[Float32Array, Activity]:
    """In digital silence, the quietest real frame stands in."""
    stream, detector = CepstrumStream(front_end), ActivityDetector(front_end)
    ticks = [detector.feed(stream.feed(block)) for block in recording.blocks()]
    ticks.append(detector.feed(stream.finish(), last=True))
    cepstra, active = map(np.concatenate, zip(*ticks, strict=True))
    levels = cepstra[:, 0].copy()
    blank = np.isnan(levels)
    cepstra[blank] = 0 if blank.all() else cepstra[np.nanargmin(levels)]
    return cepstra, Activity(levels, active.repeat(detector.tick_frames)[: len(levels)])


def _log_likelihoods(
    model: GmmModel, scorer: Scorer, cepstra: Float32Array, activity: Activity, cutting: Cutting
) -> Float32Array:
    """As the search would get them. `scorer` scores all of the model's senones."""
    matrix = np.empty((len(cepstra), model.units.n_columns), np.float32)
    if len(cepstra):
        features = model.features(cepstra)  # serves for the long pauses, which no segment holds
        for segment in _cut(cepstra, activity, model.front_end, cutting):
            features[segment.start : segment.end] = model.features(segment.observations)
        for start in range(0, len(features), BLOCK):
            matrix[start : start + BLOCK] = -scorer.costs(features[start : start + BLOCK])
    return matrix


def matrix_source(pipeline: Pipeline, one: Utterance) -> Source:
    """An archive's matrix. If the archive has no file of pauses, it is one utterance."""
    assert one.offset is not None
    model = archive_model(pipeline.model, one.path, ", or give the audio")
    _ = pipeline.frame_transcriber  # refuses keywords and wake phrases
    try:
        values = read_matrix(one.path, one.offset)
        activity = activity_of(one.path, one.offset, values)
        is_scored = not _holds_cepstra(values, activity, model)
    except InputError as error:
        if str(error).startswith(one.path):
            raise
        raise InputError(f"{one.path}: {one.id[:80]!r} {error}") from None

    rows = values
    if is_scored:  # levels alone are enough to find pauses by
        rows = activity.levels[:, None] if activity else np.zeros((len(values), 1), np.float32)
    parts: Iterable[Segment] = [CepstralSegment.of(0, rows)] if len(rows) else []
    if activity:
        parts = _cut(rows, activity, model.front_end, pipeline.cutting)
    if is_scored:
        parts = (ScoredSegment(p.start, p.levels, -values[p.start : p.end]) for p in parts)
    return Source(parts, KnownLength(len(values) * model.frame_seconds), is_scored=is_scored)


def _holds_cepstra(values: Float32Array, activity: Activity | None, model: GmmModel) -> bool:
    """Or else log-likelihoods. Either must suit the model."""
    n_cepstra, n_senones = model.front_end.n_cepstra, model.units.n_columns
    if not len(values) or values.shape[1] == n_cepstra:
        if not (np.abs(values) <= LARGEST_CEPSTRUM).all():
            raise InputError("holds values that no cepstrum has; write the archive again")
        noted = activity.front_end if activity else {}
        for name, wanted in _cepstral_settings(model.front_end).items():
            if noted.get(name, wanted) != wanted:
                raise InputError(
                    f"was made by another front end, with another {name}; "
                    "give the --model that it was made for"
                )
        return True
    if values.shape[1] != n_senones:
        raise InputError(
            f"has {values.shape[1]:,} columns, but the model takes {n_cepstra} cepstra or "
            f"{n_senones:,} log-likelihoods; give the --model that it was made for"
        )
    if not np.isfinite(values.max(axis=1)).all():  # some senones may be impossible
        raise InputError("holds values that are not finite; write the archive again")
    return False


def _cut(
    rows: Float32Array, activity: Activity, front_end: FrontEnd, cutting: Cutting
) -> Iterator[Segment]:
    """The segments that the audio gives."""
    tick_frames = ActivityDetector(front_end).tick_frames
    endpointer = Endpointer(tick_frames, cutting, CepstralSegment.of)
    with_blanks = np.where(np.isnan(activity.levels)[:, None], np.float32(np.nan), rows)
    ended = endpointer.each_tick(with_blanks, activity.active[::tick_frames])
    return filter(None, (*ended, endpointer.finish()))


# ── Writing the matrices of many recordings as one archive ────────────────────────────────────────

Extracted = tuple[Float32Array, Activity]


def write_archive(
    utterances: Sequence[Utterance],
    output: Path,
    model: GmmModel,
    scored_for: type[Dictation | Commands] | None = None,
    jobs: int | None = None,
) -> Generator[Result, None, None]:
    """Yields each utterance's outcome, without words. The archive appears after the last.

    With `scored_for`, it holds the log-likelihoods that the search uses in that task.
    """
    columns = np.arange(model.units.n_columns, dtype=np.int32)
    scorer = model.scorer(columns, GAUSSIAN_BEAMS[scored_for.name]) if scored_for else None

    def extract(one: Utterance) -> tuple[Result, Extracted | None]:
        try:
            if one.problem or one.offset is not None:
                raise InputError(one.problem or f"{one.path}: is an archive already; give audio")
            stretch = one.channel, one.start, one.end
            with open_audio(one.audio(), model.front_end, None, *stretch) as recording:
                matrix, activity = _cepstra_of(recording, model.front_end)
            if len(matrix) * (len(columns) if scorer else matrix.shape[1]) > MAX_VALUES:
                raise InputError(f"{one.path}: makes over {MAX_VALUES:,} values; cut it up")
        except InputError as error:
            return Result(id=one.id, path=one.path, status="error", message=str(error)), None
        if scorer and scored_for:
            matrix = _log_likelihoods(model, scorer, matrix, activity, scored_for.cutting)
        warnings, duration = tuple(recording.warnings), recording.duration
        result = Result(id=one.id, path=one.path, duration=duration, warnings=warnings)
        return result, (matrix, activity)

    pauses: Pauses = {}
    with written_whole(output) as file:
        for result, extracted in ordered_map(extract, utterances, count_jobs(jobs), ahead=2):
            if extracted:
                offset = write_matrix(file, result.id, extracted[0])
                pauses[entry_key(offset, extracted[0])] = extracted[1]
            yield result
        if not pauses:
            raise InputError(f"{output}: was not written, since no input could be read")
    if output.is_file():
        write_pauses(output, pauses, _cepstral_settings(model.front_end))
