"""Decodes a data set with one model or several, and scores each beside any other systems."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harpynet.corpus.pairing import in_common, paired_like, read_transcripts
from harpynet.corpus.transcripts import Source, Transcripts
from harpynet.corpus.utterance import Utterance, Utterances
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.explain.decoding import OnDecoded, report_faults
from harpynet.evaluation.passes import Batch, Pass, pass_apart, pass_here, rehearse
from harpynet.evaluation.provenance import files_in
from harpynet.evaluation.saving import Save, saving, sparing_inputs
from harpynet.evaluation.wer.measures import DataSet, measure_systems, read_test_set
from harpynet.evaluation.wer.normaliser import Normaliser, WordMap
from harpynet.evaluation.wer.score import Score
from harpynet.evaluation.wer.systems import Systems
from harpynet.recognition.options import LANGUAGES, Options
from harpynet.recognition.recognizer import Recognizer, as_recognizer
from harpynet.results.result import Channel, Result
from harpynet.storage.files import PathLike

_TOO_GOOD = 100  # words of dictation with no difference at all

logger = logging.getLogger(__name__)


def evaluate(
    set: DataSet,
    recognizer: Recognizer | PathLike | None = None,
    *,
    split: str | None = None,
    ref_column: str | None = None,
    normaliser: str | None = None,
    word_map: WordMap = None,
    common_ids: bool = False,
    sclite: bool = False,
    save_hyp: PathLike | None = None,
    channel: Channel = None,
    track: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    progress: OnDecoded = None,
) -> Score:
    """Decode a data set and count the errors, as `harpynet evaluate` does with these options.

    `set` is a path, or what `read_set` gave. `recognizer` may also be a model's name. A
    recording that cannot be read is logged, and is among the score's `missing`. `progress` is
    told of each further utterance, and second of audio, that is done.
    """
    recognizer = as_recognizer(recognizer)
    with sparing_inputs([save_hyp], set, recognizer.arguments), contextlib.ExitStack() as stack:
        chosen = Normaliser(normaliser, word_map)
        batch = Batch(read_test_set(set, split, ref_column), channel, track, scheduler, resume)
        save = stack.enter_context(saving(save_hyp, batch.inputs)) if save_hyp else None
        heard = _heard(pass_here(recognizer, batch, _of_seconds(progress)), batch, save, progress)
    wanted = Transcripts.of(batch.utterances)
    return _scored(wanted, [], [heard], batch, chosen, sclite, common_ids)[0]


def evaluate_models(
    set: DataSet,
    models: Sequence[PathLike | None],
    *,
    others: Sequence[PathLike] = (),
    split: str | None = None,
    ref_column: str | None = None,
    normaliser: str | None = None,
    word_map: WordMap = None,
    common_ids: bool = False,
    sclite: bool = False,
    save_hyp: Sequence[PathLike] = (),
    channel: Channel = None,
    track: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    progress: OnDecoded = None,
    apart: bool = True,
    **options: Any,
) -> Systems:
    """As `evaluate`, for each of the `models` under the same `options`, which Recognizer takes.

    `others` are files of hypotheses, or earlier reports, and come first in the table. Each model
    runs in a process of its own, which gives its memory. A program that runs one model and nothing
    else, as the command may, can do without that: `apart=False`.
    """
    models, others, save_hyp = map(_listed, (models, others, save_hyp))
    if not models or not all(isinstance(name, str | os.PathLike | None) for name in models):
        raise OptionError("models must be a list of names; for Recognizers, use evaluate, compare")
    if save_hyp and not len(save_hyp) == len({Path(p).resolve() for p in save_hyp}) == len(models):
        raise OptionError("give --save-hyp once for each --model, with a file of its own")
    systems, of_seconds = [options | {"model": name} for name in models], _of_seconds(progress)
    with sparing_inputs(save_hyp, set, options), contextlib.ExitStack() as stack:
        chosen, utterances = (
            Normaliser(normaliser, word_map),
            read_test_set(set, split, ref_column),
        )
        wanted, *files = _with_others(utterances, others, common_ids)
        batch = Batch(utterances, channel, track, scheduler, resume)
        saves = [stack.enter_context(saving(path, batch.inputs)) for path in save_hyp]
        if apart or models[1:]:
            _check_for_processes(systems[0])
            tell = functools.cache(logger.log)  # each model's process says much the same
            for own in systems:
                rehearse(own, batch, tell)
            passes = [pass_apart(own, batch, of_seconds, tell) for own in systems]
        else:
            passes = [pass_here(Recognizer(**systems[0]), batch, of_seconds, is_alone=True)]
        decoded = [
            _heard(one, batch, saves[number] if saves else None, progress)
            for number, one in enumerate(passes)
        ]
    return _scored(wanted, files, decoded, batch, chosen, sclite, common_ids)


def _check_for_processes(options: Mapping[str, Any]) -> None:
    for path in files_in(options):
        if Path(path).is_fifo():
            raise OptionError(f"{path}: is a pipe, and each model must read it; save it as a file")
    Options().changed(**options)


def _listed(given: Any) -> Sequence[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _of_seconds(progress: OnDecoded) -> Callable[[float], object] | None:
    return progress and functools.partial(progress, 0)


def _with_others(
    utterances: Utterances, others: Sequence[PathLike], common_ids: bool
) -> list[Transcripts]:
    """The references, and the other systems' hypotheses, which are read before any decoding."""
    wanted = Transcripts.of(utterances)
    if not others:
        return [wanted]
    reference: Source | PathLike = Source.of(wanted, utterances)
    if utterances.path and utterances.path.lower().endswith(".stm"):
        reference = utterances.path  # an STM file has the stretches to ignore as well
    return read_transcripts(reference, *others, common_ids=common_ids)


def _heard(one: Pass, batch: Batch, save: Save | None, progress: OnDecoded) -> Transcripts:
    """Only the words and the slots are kept, so memory hardly grows with the set."""
    ids, texts, slots, run = [one.id for one in batch.utterances], {}, {}, None

    def results() -> Iterator[Result]:
        nonlocal run
        run = yield from one

    def noted() -> Iterator[tuple[Utterance, Result]]:
        for result, utterance in zip(results(), batch.utterances, strict=True):
            if result.status != "error":
                texts[result.id], slots[result.id] = result.text, result.slots
            if save:
                save(result)
            if progress:
                progress(1, 0)
            yield utterance, result

    with contextlib.closing(one):
        report_faults(noted())
    assert run
    return Transcripts(texts, slots=slots, ids=ids, name=run.model or "", run=run)


def _scored(
    wanted: Transcripts,
    files: Sequence[Transcripts],
    decoded: Sequence[Transcripts],
    batch: Batch,
    normaliser: Normaliser,
    sclite: bool,
    common_ids: bool,
) -> Systems:
    systems = [*files, *(paired_like(wanted, heard, batch.utterances) for heard in decoded)]
    if common_ids:
        if not all(heard.texts for heard in decoded):
            raise InputError("none of the set's audio can be read; mend the faults above")
        wanted, *systems = in_common([wanted, *systems])
    for heard in decoded:
        _warn_if_too_good(wanted, heard)
    return measure_systems(wanted, systems, normaliser, sclite, common_ids)


def _warn_if_too_good(wanted: Transcripts, heard: Transcripts) -> None:
    is_dictation = heard.run and heard.run.provenance["options"].keys().isdisjoint(LANGUAGES)
    pairs = [(wanted.texts[key], text) for key, text in heard.texts.items() if key in wanted.texts]
    n_words = sum(len(str(text).split()) for _, text in pairs)
    if is_dictation and n_words >= _TOO_GOOD and all(said == text for said, text in pairs):
        logger.warning(
            "the references are this model's words, letter for letter; "
            "check that they are not its earlier output"
        )
