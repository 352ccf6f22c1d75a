"""Error rates of a set of transcripts. Counts are pooled over utterances before dividing."""

import contextlib
import gc
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from rapidfuzz.distance import Levenshtein

from harpynet.corpus.columns import values_of_column
from harpynet.corpus.markup import Text, every_word, first_reading
from harpynet.corpus.runs import Run
from harpynet.corpus.utterance import some_of
from harpynet.errors import InputError
from harpynet.evaluation.wer.alignment import Alignment, Pair
from harpynet.evaluation.wer.normaliser import BASIC, Normaliser
from harpynet.evaluation.wer.resampling import Interval, bootstrap_interval
from harpynet.evaluation.wer.slots import SlotScore
from harpynet.evaluation.wer.writing import Rate, Writing, writing_errors
from harpynet.results.notebook import html_table
from harpynet.text.words import is_unspaced

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
# Aligning takes time in the square of the length. This is about a day of speech.
MAX_CHARACTERS = 1_200_000
BY_CHARACTER = "Scripts without spaces are counted by character."

Id = Any  # an utterance's own, or its place in a list


@dataclass(frozen=True)
class Counts:
    words: int  # in the references
    substitutions: int
    deletions: int
    insertions: int
    utterances: int
    wrong_utterances: int

    @classmethod
    def of(cls, alignments: Collection[Alignment]) -> "Counts":
        edits = Counter([edit[0] for alignment in alignments for edit in alignment.edits])
        return cls(
            words=sum(alignment.words for alignment in alignments),
            substitutions=edits["replace"],
            deletions=edits["delete"],
            insertions=edits["insert"],
            utterances=len(alignments),
            wrong_utterances=sum(1 for alignment in alignments if alignment.edits),
        )

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        """Errors per reference word. With no reference words, the number of insertions."""
        return self.errors / max(self.words, 1)

    @property
    def ser(self) -> float:
        """The share of utterances that have an error."""
        return self.wrong_utterances / max(self.utterances, 1)

    def to_dict(self) -> dict[str, Any]:
        return {"wer": self.wer, "errors": self.errors, **asdict(self), "ser": self.ser}


@dataclass(frozen=True, repr=False)
class Score:
    """One system's errors on one set. Rates are fractions, and are computed when asked for.

    `alignments` pairs each utterance's words, in the references' order. `missing` are the ids that
    had no hypothesis. `slots` is there if the set has slots, and `run` if harpynet did the
    decoding. Printed, it is the report of `harpynet score`.
    """

    alignments: Mapping[Id, Alignment]
    missing: tuple[Id, ...]
    speakers: Mapping[Id, str | None]
    references: Mapping[Id, Text] = field(default_factory=dict)  # as they were written
    hypotheses: Mapping[Id, Text] = field(default_factory=dict)
    columns: Mapping[Id, Mapping[str, Any]] = field(default_factory=dict)  # the set's
    name: str = ""
    slots: SlotScore | None = None
    run: Run | None = field(default=None, compare=False)
    normaliser: Normaliser = field(default=BASIC, compare=False)
    sclite: bool = False
    common_ids: bool = False

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.alignments.values())

    @property
    def has_words(self) -> bool:
        """False for a set that has only slots."""
        return bool(self.alignments) or not self.slots

    @property
    def wer(self) -> float:
        """The word error rate. For a set that has only slots it is NaN, which passes no test."""
        return self.counts.wer if self.has_words else math.nan

    @property
    def ser(self) -> float:
        """The share of utterances that have an error."""
        return self.counts.ser if self.has_words else math.nan

    @property
    def words(self) -> int:
        """In the references."""
        return self.counts.words

    @property
    def errors(self) -> int:
        return self.counts.errors

    @property
    def substitutions(self) -> int:
        return self.counts.substitutions

    @property
    def deletions(self) -> int:
        return self.counts.deletions

    @property
    def insertions(self) -> int:
        return self.counts.insertions

    @property
    def hits(self) -> int:
        """The right words."""
        return self.words - self.substitutions - self.deletions

    @property
    def utterances(self) -> int:
        return self.counts.utterances

    @property
    def wrong_utterances(self) -> int:
        return self.counts.wrong_utterances

    @cached_property
    def by_character(self) -> bool:
        """Whether the references have a script without spaces, whose characters count as words."""
        texts = ("".join(one.reference) for one in self.alignments.values())
        return any(not text.isascii() and is_unspaced(text) for text in texts)

    @cached_property
    def unit(self) -> str:
        """What most of the things counted are."""
        if not self.by_character:
            return "word"
        n_characters = sum(sum(map(is_unspaced, a.reference)) for a in self.alignments.values())
        return "character" if 2 * n_characters > self.counts.words else "word"

    @cached_property
    def cer(self) -> float:
        """The character error rate, counting one space between words in scripts that have one."""
        errors = characters = 0
        for reference, hypothesis, edits, excused in self.alignments.values():
            if excused:  # they count as right, so both sides get them
                pairs = Alignment(reference, hypothesis, edits, excused).pairs()
                sides = [(r or h, h or r) if kind == "correct" else (r, h) for kind, r, h in pairs]
                reference, hypothesis = (
                    [w for w in side if w] for side in zip(*sides, strict=True)
                )
            spelled = _spelled(reference)
            characters += len(spelled)
            if edits:  # the hint keeps a long comparison near the diagonal, and is still exact
                hint = 4 * len(edits)
                errors += Levenshtein.distance(spelled, _spelled(hypothesis), score_hint=hint)
        return errors / max(characters, 1) if self.has_words else math.nan

    @cached_property
    def interval(self) -> Interval:
        """A 95% bootstrap interval for the word error rate; None for a single utterance."""
        alignments = self.alignments.values()
        return bootstrap_interval(
            [len(one.edits) for one in alignments], [one.words for one in alignments]
        )

    @property
    def capitals(self) -> Rate | None:
        """Right words with wrong capitals, if both sides have capitals."""
        return self._writing.capitals

    @property
    def punctuation(self) -> Rate | None:
        """Wrong, missing and extra marks, if both sides have punctuation."""
        return self._writing.punctuation

    @cached_property
    def _writing(self) -> Writing:
        texts = ((self.references[key], text) for key, text in self.hypotheses.items())
        return writing_errors(
            [(first_reading(said), first_reading(heard)) for said, heard in texts]
        )

    @cached_property
    def by_speaker(self) -> dict[str, Counts]:
        groups = defaultdict(list)
        for key, alignment in self.alignments.items():
            if speaker := self.speakers.get(key):
                groups[speaker].append(alignment)
        return {speaker: Counts.of(groups[speaker]) for speaker in sorted(groups)}

    def by(self, column: str) -> dict[str, "Score"]:
        """The score of each value of one of the set's columns, such as "accent" or "speaker"."""
        ids = [*{**self.alignments, **(self.slots.references if self.slots else {})}]
        groups = values_of_column(column, ids, self.columns, self.speakers)
        return {value: self._of_ids(own) for value, own in groups.items()}

    def _of_ids(self, ids: Sequence[Id]) -> "Score":
        def kept(table: Mapping[Id, Any]) -> dict[Id, Any]:
            return {key: table[key] for key in ids if key in table}

        alignments, hypotheses = kept(self.alignments), kept(self.hypotheses)
        return replace(
            self,
            alignments=alignments,
            hypotheses=hypotheses,
            missing=tuple(key for key in alignments if key not in hypotheses),
            slots=self.slots and self.slots.of_ids(ids),
            run=None,
        )

    def confusions(self, limit: int | None = 20) -> list[tuple[Pair, int]]:
        """The commonest substitutions, deletions and insertions, each with its count."""
        found = Counter(pair for one in self.alignments.values() for pair in one.mistakes())
        return found.most_common(limit)

    def to_dict(self, *, alignments: bool = False) -> dict[str, Any]:
        """The score as `--json` prints it."""
        record = self._word_record() if self.has_words else dict.fromkeys(self.counts.to_dict())
        if self.slots:
            record |= {"utterances": self.utterances or self.slots.utterances}
            record |= self.slots.to_dict()
        if alignments and self.has_words:
            record["alignments"] = {
                key: [[pair.reference, pair.hypothesis] for pair in alignment.pairs()]
                for key, alignment in self.alignments.items()
            }
        record |= self.run.to_dict() if self.run else {}
        counting = scoring_record(self.normaliser, self.common_ids, self.sclite)
        return record | counting | {"version": FORMAT_VERSION}

    def _word_record(self) -> dict[str, Any]:
        return {
            **self.counts.to_dict(),
            "cer": self.cer,
            "by_character": self.by_character,
            "wer_interval": self.interval and list(self.interval),
            "capitals": self.capitals and self.capitals.to_dict(),
            "punctuation": self.punctuation and self.punctuation.to_dict(),
            "missing": list(self.missing),
            "speakers": {name: counts.to_dict() for name, counts in self.by_speaker.items()},
            "confusions": [{**pair._asdict(), "count": n} for pair, n in self.confusions()],
        }

    def summary(self) -> Iterator[tuple[str, str]]:
        """The report's lines, each as a label and its text."""
        if self.has_words:
            yield from self._word_summary()
        if slots := self.slots:
            right = f"{slots.right:,} of {slots.utterances:,}"
            yield "Slots", f"{slots.accuracy:.2%} of utterances have every slot right ({right})"
            if errors := slots.errors_by_slot:
                yield "Slot errors", ", ".join(f"{name} {n}" for name, n in errors.items())
        yield "Normaliser", str(self.normaliser)
        if self.run:
            yield from self.run.summary()

    def _word_summary(self) -> Iterator[tuple[str, str]]:
        interval = self.interval and "  (95% interval {:.2%} to {:.2%})".format(*self.interval)
        yield "WER", f"{self.wer:.2%}{interval or ''}"
        kinds = (
            f"{counted(self.substitutions, 'substitution')}, "
            f"{counted(self.deletions, 'deletion')}, {counted(self.insertions, 'insertion')}"
        )
        yield "Errors", f"{self.errors:,} in {counted(self.words, self.unit)}: {kinds}"
        wrong = f"{self.wrong_utterances:,} of {self.utterances:,} wrong"
        yield "Utterances", f"{wrong} ({self.ser:.2%})"
        yield "CER", f"{self.cer:.2%}"
        for label, own, noun in (
            ("Capitals", self.capitals, "right word"),
            ("Punctuation", self.punctuation, "mark"),
        ):
            if own:
                counts = f"{counted(own.errors, 'error')} in {counted(own.total, noun)}"
                yield label, f"{own.rate:.2%}  ({counts})"
        if self.by_character:
            yield "Counting", BY_CHARACTER
        if self.missing:
            yield "Missing", f"{counted(len(self.missing), 'utterance')}, as deletions"

    def __str__(self) -> str:
        return "\n".join(f"{label:<13}{text}" for label, text in self.summary())

    def __repr__(self) -> str:
        return f"Score(wer={self.wer:.4g}, errors={self.errors}, words={self.words})"

    def _repr_html_(self) -> str:
        return html_table((), self.summary())


def scoring_record(normaliser: Normaliser, common_ids: bool, sclite: bool) -> dict[str, Any]:
    """How errors were counted, for the JSON."""
    record = {"normaliser": normaliser.name, "map": normaliser.map_path}
    return {"scoring": record | {"common_ids": common_ids, "sclite": sclite}}


def _spelled(words: Sequence[str]) -> str:
    text = " ".join(words)
    if text.isascii() or not is_unspaced(text):
        return text
    return words[0] + "".join(" " * (not is_unspaced(a[-1] + b[0])) + b for a, b in pairwise(words))


def score_transcripts(
    references: Mapping[Id, Text],
    hypotheses: Mapping[Id, Text],
    *,
    speakers: Mapping[Id, str | None] | None = None,
    normalise: bool | Normaliser = True,
    sclite: bool = False,
) -> Score:
    """Align each hypothesis with the reference that has its id.

    A missing hypothesis counts as deletions, with a warning; one with no reference is an error.
    `normalise` makes case and punctuation count for nothing, or is another normaliser. `sclite`
    aligns as NIST's sclite does.

    >>> score_transcripts({"a": "Hello, world!"}, {"a": "hello word"}).wer
    0.5
    """
    if unknown := [str(key) for key in hypotheses if key not in references]:
        raise InputError(f"there is no reference for {some_of(unknown)}; check the ids")
    if missing := tuple(key for key in references if key not in hypotheses):
        logger.warning("no hypothesis for %s: counted as deletions", some_of(map(str, missing)))
    if not isinstance(normalise, Normaliser):
        normalise = BASIC if normalise else Normaliser("none")
    _check_lengths(references)
    _check_lengths(hypotheses)
    alignments = {}
    with _without_collecting_garbage():
        for key, reference in references.items():
            try:
                alignments[key] = normalise.align(reference, hypotheses.get(key, ""), sclite=sclite)
            except InputError as error:
                raise InputError(f"the transcript of {str(key)[:80]!r}: {error}") from None
    if alignments and not any(alignment.reference for alignment in alignments.values()):
        logger.warning("the references hold no words, so the WER is just the number of insertions")
    texts = references, hypotheses
    return Score(alignments, missing, speakers or {}, *texts, normaliser=normalise, sclite=sclite)


def _check_lengths(texts: Mapping[Id, Text]) -> None:
    for key, text in texts.items():
        if len(text if isinstance(text, str) else every_word(text)) > MAX_CHARACTERS:
            raise InputError(
                f"the transcript of {str(key)[:80]!r} is over the limit of {MAX_CHARACTERS:,} "
                "characters; split it into several utterances"
            )


@contextlib.contextmanager
def _without_collecting_garbage() -> Iterator[None]:
    """Aligning makes many lists and no garbage. Looking for some would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
