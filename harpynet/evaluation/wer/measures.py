"""Compares a data set's results with its transcripts and slots."""

import contextlib
import logging
import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from harpynet.corpus.markup import Text, every_word, first_reading
from harpynet.corpus.sets import read_set
from harpynet.corpus.transcripts import Transcripts
from harpynet.corpus.utterance import Utterance, some_of
from harpynet.errors import InputError
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser, spelled_like
from harpynet.evaluation.wer.score import Counts, Score, score_transcripts
from harpynet.results.result import Result
from harpynet.text.words import fold

logger = logging.getLogger(__name__)

# ── Slot accuracy: the share of utterances whose slots are all right, with none missing or extra ──

Slots = Mapping[str, str]


@dataclass(frozen=True)
class SlotScore:
    utterances: int
    wrong: Mapping[str, Mapping[str, tuple[str | None, str | None]]]  # id, slot: (wanted, heard)

    @property
    def right(self) -> int:
        return self.utterances - len(self.wrong)

    @property
    def accuracy(self) -> float:
        return self.right / max(self.utterances, 1)

    @property
    def errors_by_slot(self) -> dict[str, int]:
        return dict(Counter(name for slots in self.wrong.values() for name in slots).most_common())

    def to_dict(self) -> dict[str, Any]:
        return {
            "slot_accuracy": self.accuracy,
            "slot_utterances": self.utterances,
            "slot_utterances_right": self.right,
            "slot_errors": self.errors_by_slot,
        }


def score_slots(
    references: Mapping[str, Slots],
    hypotheses: Mapping[str, Slots],
    normaliser: Normaliser = DEFAULT,
) -> SlotScore:
    """Compare each reference's slots with the hypothesis's; a missing hypothesis has none.

    Names must be equal. Values may differ in case and in the spaces between their words, and
    in whatever the `normaliser` forgives, if it is not the default.
    """
    wrong = {}
    for key, wanted in references.items():
        heard = hypotheses.get(key, {})
        if differences := {
            name: (wanted.get(name), heard.get(name))
            for name in {**wanted, **heard}
            if not _same(wanted.get(name) or "", heard.get(name) or "", normaliser)
        }:
            wrong[key] = differences
    return SlotScore(len(references), wrong)


def _same(wanted: str, heard: str, normaliser: Normaliser) -> bool:
    first, second = spelled_like(wanted, heard), spelled_like(heard, wanted)
    if fold(str(first)).casefold().split() == fold(str(second)).casefold().split():
        return True
    return not normaliser.is_default and not normaliser.align(wanted, heard).errors


# ── Words and slots together ──────────────────────────────────────────────────────────────────────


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


# ── How many of a system's errors are only another way of writing English ─────────────────────────

SAMPLES = (2000, 30_000)  # characters; the small one spares most runs the large one
TELLING = 40  # errors in a sample
MANY = 0.15  # of the errors
FEWEST = 2

_Pairs = Sequence[tuple[Text, Text]]  # references and their hypotheses


def forgiven_share(transcripts: _Pairs, current: Normaliser = DEFAULT) -> float:
    """The share by which the English normaliser lowers the errors of references and hypotheses.

    It also joins spoken digits into one word, which makes fewer errors and fewer words alike. So
    the share is that of the errors or that of the rate, whichever fell less.
    """
    sizes = [max(len(every_word(text)) for text in pair) for pair in transcripts]
    share = 0.0
    for characters in SAMPLES:
        sample = _sample(transcripts, sizes, characters)
        written = "".join(every_word(reference) for reference, _ in sample)
        if 20 * sum(not c.isascii() and c.isalpha() for c in written) > len(written):  # not English
            return 0.0
        before = Counts.of([current.align(*pair) for pair in sample])
        share = _fall(before, sample, current) if before.errors >= FEWEST else 0.0
        if sum(sizes) <= characters or (before.errors >= TELLING and share < MANY / 3):
            break
    return share


def _fall(before: Counts, sample: _Pairs, current: Normaliser) -> float:
    with contextlib.suppress(InputError):  # a notice is no reason to fail
        english = current.named("english")
        after = Counts.of([english.align(*pair) for pair in sample])
        if before.errors - after.errors >= FEWEST:
            return 1 - max(after.errors / before.errors, after.wer / before.wer)
    return 0.0


def suggest_english(transcripts: _Pairs, current: Normaliser, name: str = "") -> bool:
    """Logs a notice if the share is large, and says whether it did."""
    if (share := forgiven_share(transcripts, current)) >= MANY:
        logger.info(
            "%sabout %.0f%% of the errors are other ways to write the same English, such as "
            "'25' or 'Mr.'; --normaliser english forgives them, as most papers do",
            name and f"{name}: ",
            100 * share,
        )
    return share >= MANY


def _sample(transcripts: _Pairs, sizes: Sequence[int], characters: int) -> _Pairs:
    """Utterances at even steps, or the beginnings of long ones."""
    step = max(1, math.ceil(sum(sizes) / characters))
    sample = list(transcripts[::step])
    if (share := characters / max(sum(sizes[::step]), 1)) > 0.5:
        return sample

    def beginning(text: Text) -> str:
        plain = first_reading(text)
        return plain[: int(share * len(plain))]

    return [(beginning(reference), beginning(hypothesis)) for reference, hypothesis in sample]
