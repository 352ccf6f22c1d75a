"""Scores any recogniser's hypotheses, from strings, files or results, against their references."""

import logging
import os
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harpynet.corpus.kaldi import read_speakers
from harpynet.corpus.pairing import read_transcripts
from harpynet.corpus.sets import read_set
from harpynet.corpus.transcripts import Transcripts
from harpynet.corpus.utterance import Utterance, Utterances, some_of
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.wer.normaliser import Normaliser, WordMap
from harpynet.evaluation.wer.score import Score, score_transcripts
from harpynet.evaluation.wer.slots import score_slots
from harpynet.evaluation.wer.suggestion import suggest_english
from harpynet.evaluation.wer.systems import Systems, compare
from harpynet.results.result import Result
from harpynet.storage.files import PathLike

logger = logging.getLogger(__name__)

DataSet = PathLike | Iterable[Utterance]  # its path, or what `read_set` gave
Texts = str | Result | Iterable[str | Utterance | Result] | Mapping[Any, str] | os.PathLike[str]


def score(
    references: Texts,
    hypotheses: Texts | None = None,
    *,
    normaliser: str | None = None,
    word_map: WordMap = None,
    sclite: bool = False,
) -> Score:
    """The errors of the hypotheses: `wer`, `cer`, `interval`, `alignments` and more.

    Each side is a string, a list of strings, or a mapping from ids to strings. It may also be what
    `read_set` or `transcribe_all` gave, or a `Path` that `harpynet score` reads. A table that
    holds both sides needs no `hypotheses`.

    `normaliser` is "spoken" by default, or "basic", "english" or "none", which counts as jiwer
    does. `word_map` says what some words count as, with "" for those to ignore; it may also be the
    path of a file for `--map`. `sclite` aligns as NIST's sclite does.

    >>> result = score("Turn on the light.", "turn the night")
    >>> result.wer, result.substitutions, result.deletions
    (0.5, 1, 1)
    """
    chosen = Normaliser(normaliser, word_map)
    if hypotheses is None and isinstance(references, os.PathLike):
        table = read_transcripts(references)
        return measure(table[0], table[1], chosen, sclite)
    wanted, heard = _side(references, "references"), _side(hypotheses, "hypotheses")
    if isinstance(wanted, list) or isinstance(heard, list):
        if _names_a_file(references) and _names_a_file(hypotheses):
            logger.warning("scored two names of files as words; to read the files, give Paths")
        wanted, heard = _by_position(wanted, heard)
    elif isinstance(wanted, Path) or isinstance(heard, Path):
        wanted, heard = read_transcripts(wanted, heard)[:2]
    return measure(wanted, heard, chosen, sclite)


def score_files(
    reference: PathLike,
    *hypotheses: PathLike,
    split: str | None = None,
    ref_column: str | None = None,
    hyp_columns: Sequence[str] = (),
    format: str | None = None,
    hyp_format: str | None = None,
    speakers: PathLike | None = None,
    normaliser: str | None = None,
    word_map: WordMap = None,
    common_ids: bool = False,
    sclite: bool = False,
) -> Systems:
    """What `harpynet score` gives, with its options as keywords: a Score for each system.

    With no `hypotheses`, the `reference` is a table that holds both sides.
    """
    chosen = Normaliser(normaliser, word_map)
    wanted, *files = read_transcripts(
        reference,
        *hypotheses,
        format=format,
        hypothesis_format=hyp_format or format,
        common_ids=common_ids,
        split=split,
        reference_column=ref_column,
        hypothesis_columns=[hyp_columns] if isinstance(hyp_columns, str) else hyp_columns,
    )
    if speakers:
        wanted = replace(wanted, speakers=read_speakers(Path(speakers)))
        if not wanted.speakers.keys() & wanted.texts.keys():
            raise InputError(
                f"{speakers}: has none of the reference's ids; start each line with one"
            )
    return measure_systems(wanted, files, chosen, sclite, common_ids)


def measure_systems(
    wanted: Transcripts,
    systems: Sequence[Transcripts],
    normaliser: Normaliser,
    sclite: bool,
    common_ids: bool,
) -> Systems:
    sclite = sclite or any(one.is_marked for one in systems)
    scores = [measure(wanted, heard, normaliser, sclite) for heard in systems]
    for one in scores:
        pairs = [(one.references[key], text) for key, text in one.hypotheses.items()]
        if suggest_english(pairs, normaliser, one.name if scores[1:] else ""):
            break
    return compare(replace(one, common_ids=common_ids) for one in scores)


def measure(wanted: Transcripts, heard: Transcripts, normaliser: Normaliser, sclite: bool) -> Score:
    """The words and the slots of one system, whose ids are the reference's."""
    slots = None
    if (heard.slots and any(wanted.slots.values())) or (heard.run and wanted.slots):
        slots = score_slots(wanted.slots, heard.slots, normaliser)
    elif wanted.slots and not wanted.texts:
        raise InputError(
            f"{heard.name or 'the hypotheses'}: has no slots, and the reference has only slots; "
            "write it with -f json"
        )
    texts = heard.texts
    if len(wanted.texts) < len(wanted.ids):  # some utterances have no reference
        unscored = set(wanted.ids).difference(wanted.texts)
        texts = {key: text for key, text in texts.items() if key not in unscored}
    words = score_transcripts(
        wanted.texts,
        texts,
        speakers=wanted.speakers,
        normalise=normaliser,
        sclite=sclite or wanted.is_marked or heard.is_marked,
    )
    return replace(words, name=heard.name, slots=slots, run=heard.run, columns=wanted.columns)


# ── The two sides, as a program holds them ────────────────────────────────────────────────────────

_Side = Path | Transcripts | list[str]  # a list has no ids


def _names_a_file(given: object) -> bool:
    return isinstance(given, str) and os.path.isfile(given)  # noqa: PTH113 - it never raises


def _side(given: Any, name: str) -> _Side:
    if isinstance(given, os.PathLike):
        return Path(given)
    if isinstance(given, str | Result):
        return [given if isinstance(given, str) else given.text]
    if isinstance(given, Mapping):
        return Transcripts.from_texts(dict(zip(given, _texts(given.items(), name), strict=True)))
    if isinstance(given, bytes | set) or not isinstance(given, Iterable):
        raise OptionError(f"the {name} must be a string, a list of strings, or a dict of them")
    items = list(given)
    if set(map(type, items)) == {str}:
        return items
    if items and all(isinstance(item, Utterance | Result) for item in items):
        ids = {item.id for item in items}
        if len(ids) == len(items) and all(ids):
            is_set = all(isinstance(item, Utterance) for item in items)
            return Transcripts.of(items) if is_set else Transcripts.of_results(items)
    return _texts(enumerate(items), name)


def _texts(items: Iterable[tuple[Any, Any]], name: str) -> list[str]:
    texts = []
    for key, item in items:
        text = item.text if isinstance(item, Utterance | Result) else item
        if not isinstance(text, str):
            raise OptionError(
                f"{name}[{key!r:.80}] is {text!r:.40}, and must be a string; "
                "where nothing was said or heard, give ''"
            )
        texts.append(text)
    return texts


def _by_position(wanted: _Side, heard: _Side) -> tuple[Transcripts, Transcripts]:
    """A side that has ids lends them to the other."""
    if isinstance(wanted, Path) or isinstance(heard, Path):
        raise OptionError("a file's transcripts have ids; give the other side as a dict or a Path")
    sizes = [len(side if isinstance(side, list) else side.ids) for side in (wanted, heard)]
    if sizes[0] != sizes[1]:
        raise OptionError(
            "there are {:,} references and {:,} hypotheses; ".format(*sizes)
            + "give one of each for every utterance, or two dicts by id"
        )
    named = [side.ids for side in (wanted, heard) if isinstance(side, Transcripts)]
    ids: Sequence[Any] = named[0] if named else range(sizes[0])

    def with_ids(side: Transcripts | list[str]) -> Transcripts:
        if isinstance(side, Transcripts):
            return side
        return Transcripts.from_texts(dict(zip(ids, side, strict=True)))

    return with_ids(wanted), with_ids(heard)


# ── A data set that is to be decoded ──────────────────────────────────────────────────────────────


def read_test_set(data: DataSet, split: str | None = None, column: str | None = None) -> Utterances:
    """The utterances that have a reference."""
    if isinstance(data, str | os.PathLike):
        data = read_set(data, split, ref_column=column)
    elif split or column:
        raise OptionError("this set has been read already; give its split or column to read_set")
    path = data.path if isinstance(data, Utterances) else None
    listed = list(data) if isinstance(data, Iterable) else [data]
    if not all(isinstance(one, Utterance) for one in listed):
        raise OptionError("a data set is its path, or a list of Utterances as read_set gives")
    if len({one.id for one in listed}) < len(listed):
        raise InputError("the set has an id twice; give each Utterance its own")
    utterances = [u for u in listed if u.text is not None or u.slots is not None]
    if not utterances:
        raise InputError(
            f"{path or 'the set'}: has no transcripts or slots; `transcribe` needs none"
        )
    return Utterances(utterances, path)


def has_markup(utterances: Iterable[Utterance]) -> bool:
    """Whether they are aligned as sclite does, asked or not."""
    return any(one.marked is not None for one in utterances)


def only_decoded(utterances: Sequence[Utterance], decoded: Container[str]) -> list[Utterance]:
    """What `--common-ids` keeps of a data set."""
    lost = [one.id for one in utterances if one.id not in decoded]
    if len(lost) == len(utterances):
        raise InputError("none of the set's audio can be read; mend the faults above")
    if lost:
        logger.info("left out %s, which could not be decoded", some_of(lost))
    return [one for one in utterances if one.id in decoded]
