"""Compares a data set's results with its transcripts and slots."""

import logging
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from harpynet.corpus.sets import read_set
from harpynet.corpus.transcripts import Transcripts
from harpynet.corpus.utterance import Utterance, some_of
from harpynet.errors import InputError
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.evaluation.wer.score import Score, score_transcripts
from harpynet.evaluation.wer.slots import SlotScore, score_slots
from harpynet.results.result import Result

logger = logging.getLogger(__name__)


class Measures(NamedTuple):
    words: Score | None  # if the set has transcripts
    slots: SlotScore | None  # if it has slots


def read_test_set(
    path: str, split: str | None = None, column: str | None = None
) -> list[Utterance]:
    """The utterances that have a reference."""
    listed = read_set(path, split, column=column)
    utterances = [u for u in listed if u.text is not None or u.slots is not None]
    if not utterances:
        raise InputError(f"{path}: has no transcripts or slots; `transcribe` needs none")
    return utterances


def has_markup(utterances: Iterable[Utterance]) -> bool:
    """Whether they are aligned as sclite does, asked or not."""
    return any(one.marked is not None for one in utterances)


def measure(
    utterances: Sequence[Utterance],
    results: Iterable[Result],
    normaliser: Normaliser = DEFAULT,
    sclite: bool = False,
    common_ids: bool = False,
) -> Measures:
    """An utterance that could not be decoded counts as missing, and its words as deletions.
    With `common_ids` it is left out."""
    heard = {result.id: result for result in results if result.status != "error"}
    if common_ids:
        utterances = only_decoded(utterances, heard)
    wanted = Transcripts.of(utterances)
    words = slots = None
    if wanted.texts:
        texts = {key: result.text for key, result in heard.items() if key in wanted.texts}
        words = score_transcripts(
            wanted.texts, texts, speakers=wanted.speakers, normalise=normaliser, sclite=sclite
        )
    if wanted.slots:
        found = {key: result.slots for key, result in heard.items()}
        slots = score_slots(wanted.slots, found, normaliser)
    return Measures(words, slots)


def only_decoded(utterances: Sequence[Utterance], decoded: Container[str]) -> list[Utterance]:
    """What `--common-ids` keeps of a data set."""
    lost = [one.id for one in utterances if one.id not in decoded]
    if len(lost) == len(utterances):
        raise InputError("none of the set's audio can be read; mend the faults above")
    if lost:
        logger.info("left out %s, which could not be decoded", some_of(lost))
    return [one for one in utterances if one.id in decoded]
