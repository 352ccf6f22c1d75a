"""Error rates of a set of transcripts. Counts are pooled over utterances before dividing."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from harpynet.corpus.markup import Text, every_word
from harpynet.corpus.utterance import some_of
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.wer.alignment import Alignment, Pair
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.storage.files import PathLike
from harpynet.text.words import is_unspaced

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
# Aligning takes time in the square of the length. This is about a day of speech.
MAX_CHARACTERS = 1_200_000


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
        edits = Counter(edit[0] for alignment in alignments for edit in alignment.edits)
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
    """One system's alignments, in the references' order. Measures are computed when asked for."""

    alignments: Mapping[str, Alignment]
    missing: tuple[str, ...]  # the ids that had no hypothesis
    speakers: Mapping[str, str | None]

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.alignments.values())

    @property
    def wer(self) -> float:
        return self.counts.wer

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
        return errors / max(characters, 1)

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """A 95% bootstrap interval for the word error rate."""
        alignments = self.alignments.values()
        return bootstrap_interval(
            [len(one.edits) for one in alignments], [one.words for one in alignments]
        )

    @cached_property
    def by_speaker(self) -> dict[str, Counts]:
        groups = defaultdict(list)
        for key, alignment in self.alignments.items():
            if speaker := self.speakers.get(key):
                groups[speaker].append(alignment)
        return {speaker: Counts.of(groups[speaker]) for speaker in sorted(groups)}

    def confusions(self, limit: int | None = 20) -> list[tuple[Pair, int]]:
        """The commonest substitutions, deletions and insertions, each with its count."""
        found = Counter(pair for one in self.alignments.values() for pair in one.mistakes())
        return found.most_common(limit)

    def to_dict(self, *, alignments: bool = False) -> dict[str, Any]:
        """The score as `--json` prints it."""
        record = {
            **self.counts.to_dict(),
            "cer": self.cer,
            "by_character": self.by_character,
            "wer_interval": self.interval and list(self.interval),
            "missing": list(self.missing),
            "speakers": {name: counts.to_dict() for name, counts in self.by_speaker.items()},
            "confusions": [{**pair._asdict(), "count": n} for pair, n in self.confusions()],
            "version": FORMAT_VERSION,
        }
        if alignments:
            record["alignments"] = {
                key: [[pair.reference, pair.hypothesis] for pair in alignment.pairs()]
                for key, alignment in self.alignments.items()
            }
        return record


def _spelled(words: Sequence[str]) -> str:
    text = " ".join(words)
    if text.isascii() or not is_unspaced(text):
        return text
    return words[0] + "".join(" " * (not is_unspaced(a[-1] + b[0])) + b for a, b in pairwise(words))


def score_transcripts(
    references: Mapping[str, Text],
    hypotheses: Mapping[str, Text],
    *,
    speakers: Mapping[str, str | None] | None = None,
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
    if unknown := [key for key in hypotheses if key not in references]:
        raise InputError(f"there is no reference for {some_of(unknown)}; check the ids")
    if missing := tuple(key for key in references if key not in hypotheses):
        logger.warning("no hypothesis for %s: counted as deletions", some_of(missing))
    if not isinstance(normalise, Normaliser):
        normalise = DEFAULT if normalise else Normaliser("none")
    alignments = {}
    for key, reference in references.items():
        hypothesis = hypotheses.get(key, "")
        if max(len(every_word(reference)), len(every_word(hypothesis))) > MAX_CHARACTERS:
            raise InputError(
                f"the transcript of {key[:80]!r} is over the limit of {MAX_CHARACTERS:,} "
                "characters; split it into several utterances"
            )
        try:
            alignments[key] = normalise.align(reference, hypothesis, sclite=sclite)
        except InputError as error:
            raise InputError(f"the transcript of {key[:80]!r}: {error}") from None
    if alignments and not any(alignment.reference for alignment in alignments.values()):
        logger.warning("the references hold no words, so the WER is just the number of insertions")
    return Score(alignments, missing, speakers or {})


def score(
    references: Mapping[str, str],
    hypotheses: Mapping[str, str],
    *,
    normaliser: str = "default",
    word_map: Mapping[str, str] | PathLike | None = None,
) -> Counts:
    """The word errors of the hypotheses. Each mapping is from an utterance's id to its text.

    `normaliser` may be "english", for that of Whisper's paper, or "none". `word_map` says what some
    words count as, with "" for those to ignore; it may also be the path of a file for `--map`.

    >>> counts = score({"a": "Turn on the light."}, {"a": "turn the night"})
    >>> counts.wer, counts.substitutions, counts.deletions
    (0.5, 1, 1)
    """
    for name, texts in ("references", references), ("hypotheses", hypotheses):
        if not isinstance(texts, Mapping) or not all(isinstance(t, str) for t in texts.values()):
            raise OptionError(f"the {name} must map ids to texts, as in {{'u1': 'some words'}}")
    chosen = Normaliser(normaliser, word_map)
    return score_transcripts(references, hypotheses, normalise=chosen).counts


@dataclass(frozen=True)
class Comparison:
    """A second system against a first, on the same utterances."""

    wer_difference: float  # negative when the second is better
    interval: tuple[float, float] | None  # 95%, by paired bootstrap
    p_value: float  # two-sided, by paired permutation
    better: int  # utterances on which the second makes fewer errors
    worse: int

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "interval": self.interval and list(self.interval)}


def compare_scores(first: Score, second: Score) -> Comparison:
    if first.alignments.keys() != second.alignments.keys():
        raise InputError("the two systems were scored on different utterances; use one reference")
    differences = [
        second.alignments[key].errors - one.errors for key, one in first.alignments.items()
    ]
    words = [one.words for one in first.alignments.values()]
    if words == (others := [second.alignments[key].words for key in first.alignments]):
        difference = sum(differences) / max(sum(words), 1)
        interval = bootstrap_interval(differences, words)
    else:  # they took different alternatives
        errors = [
            [one.alignments[key].errors for key in first.alignments] for one in (first, second)
        ]
        difference = second.wer - first.wer
        interval = _difference_interval((errors[0], words), (errors[1], others))
    return Comparison(
        wer_difference=difference,
        interval=interval,
        p_value=paired_p_value(differences),
        better=sum(difference < 0 for difference in differences),
        worse=sum(difference > 0 for difference in differences),
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


# ── Resampling ────────────────────────────────────────────────────────────────────────────────────
# How far an error rate can be trusted, and whether two systems really differ.
#
# Both treat utterances as independent draws. Utterances with the same counts are interchangeable,
# so a resample draws how many there are of each sort, and its cost does not grow with the set.

_RESAMPLES = 2000
_SHUFFLES = 10_000
_SEED = 0

Interval = tuple[float, float] | None
ErrorsAndWords = tuple[Sequence[int], Sequence[int]]  # of each utterance


def bootstrap_interval(errors: Sequence[int], words: Sequence[int]) -> Interval:
    """The 95% percentile interval of sum(errors) / sum(words); None for a single utterance."""
    if len(errors) < 2:
        return None
    return _middle(_rate(*_resampled_sums(errors, words)))


def _difference_interval(first: ErrorsAndWords, second: ErrorsAndWords) -> Interval:
    """The same for the second's rate less the first's, with both on the same draws."""
    if len(first[0]) < 2:
        return None
    sums = _resampled_sums(*first, *second)
    return _middle(_rate(*sums[2:]) - _rate(*sums[:2]))


def _resampled_sums(*columns: Sequence[int]) -> np.ndarray:
    sorts, sizes = zip(*sorted(Counter(zip(*columns, strict=True)).items()), strict=True)
    shares = np.array(sizes) / sum(sizes)
    drawn = np.random.default_rng(_SEED).multinomial(sum(sizes), shares, size=_RESAMPLES)
    return (drawn @ np.array(sorts)).T


def _rate(errors: np.ndarray, words: np.ndarray) -> np.ndarray:
    return errors / np.maximum(words, 1)


def _middle(values: np.ndarray) -> Interval:
    ordered, tail = np.sort(values), _RESAMPLES // 40
    return float(ordered[tail]), float(ordered[-1 - tail])


def paired_p_value(differences: Sequence[int]) -> float:
    """The chance of so large a total, either way, if each difference's sign were a coin toss."""
    sizes = Counter(abs(difference) for difference in differences if difference)
    if not sizes:
        return 1.0
    magnitudes, counts = np.array(sorted(sizes.items())).T
    positive = np.random.default_rng(_SEED).binomial(counts, 0.5, size=(_SHUFFLES, len(counts)))
    totals = (2 * positive - counts) @ magnitudes
    return (1 + int(np.count_nonzero(np.abs(totals) >= abs(sum(differences))))) / (1 + _SHUFFLES)


def holm_adjusted(p_values: Sequence[float]) -> list[float]:
    """Each p-value, allowing for all of them having been looked at (Holm, 1979).

    >>> holm_adjusted([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(largest, 1.0)
    return adjusted
