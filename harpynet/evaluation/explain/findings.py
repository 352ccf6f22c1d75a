"""What `explain` finds about an utterance. Times are seconds on the recording's clock."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from harpynet.corpus.utterance import Utterance
from harpynet.evaluation.explain.comparison import Difference, Limit
from harpynet.evaluation.wer.alignment import Alignment, Pair, align_words
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.evaluation.wer.score import counted
from harpynet.results.result import Result, Word
from harpynet.search.inspect.replay import Replay
from harpynet.settings import Pruning
from harpynet.text.words import split_words

Cause = Literal["search", "model", "vocabulary", "grammar", "rejected"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
Verdict = Cause | Literal["unreadable", "right"]
WINDOW = 30.0  # seconds of a long recording that a picture shows
ONLY_WRITING = "the search found these words, and they differ only in how they are written"
TIE = "the models cannot tell the reference from what was heard, and chose between equals"


@dataclass(frozen=True, eq=False)
class Reason:
    """A cause and its evidence. Each cause fills only its own fields.

    A reason equals only itself, and errors that share one make a stretch.
    """

    cause: Cause
    difference: Difference | None = None  # search, model
    lost_at: float | None = None  # search
    limit: Limit | None = None
    needed_beam: float | None = None  # by replay, if the search's own was too narrow
    advised: Pruning | None = None  # checked by decoding again
    errors_left: int | None = None  # in the utterance, with that pruning
    missing: tuple[str, ...] = ()  # vocabulary
    leaves_at: int | None = None  # grammar: how many words of the reference come before that
    confidence: float | None = None  # rejected
    score_difference: float | None = None  # in place of `difference`, with Whisper
    note: str = ""
    advises: bool = True  # a stretch does not, if the whole utterance does

    def __str__(self) -> str:
        return "; ".join(filter(None, [self._evidence(), self.note]))

    def _evidence(self) -> str:
        if self.missing:
            return f"the network has no {', '.join(map(repr, self.missing))}"
        if self.confidence is not None:
            shown = math.floor(100 * self.confidence) / 100  # never as high as the threshold
            return f"the right words were rejected, with confidence {shown:.2f}"
        if self.lost_at is None:
            return self._gap()
        lost = f"{named(self.limit)} first dropped it at {self.lost_at:.2f} s"
        lost = f"{self._gap() or 'the reference fits'}, but {lost}"
        return f"{lost}; {self._remedy()}" if self.advises else lost

    def _remedy(self) -> str:
        if self.advised and self.errors_left:
            left = counted(self.errors_left, "error")
            return f"{flags(self.advised)} finds other words that cost no more, and leaves {left}"
        if self.advised:
            return f"{flags(self.advised)} finds it"
        needs = [f"Δ {math.floor(self.needed_beam) + 1}"] if self.needed_beam else []
        if self.limit == "max-active":
            needs.append("a higher --max-active")
        return f"it needed {' and '.join(needs) or 'a wider beam'}"

    def _gap(self) -> str:
        if (score := self.score_difference) is not None:
            return f"the reference scores {abs(score):.3f} {'better' if score < 0 else 'worse'}"
        if not (gap := self.difference):
            return ""
        size = f"{abs(gap.total):.1f} nats" if abs(gap.total) >= 0.05 else "barely"
        if gap.total < 0:
            return f"the reference is {size} better"
        if gap.total == 0:
            return "" if self.note else TIE
        shares = f"acoustic {gap.acoustic:+.1f}, language {gap.language:+.1f}"
        return f"the reference is {size} worse ({shares})"

    def to_dict(self) -> dict[str, Any]:
        gap, advised = self.difference, self.advised
        record = {
            "cause": self.cause,
            "explanation": str(self),
            "cost_difference": gap and gap.total,
            "acoustic_difference": gap and gap.acoustic,
            "language_difference": gap and gap.language,
            "score_difference": self.score_difference,
            "lost_at": self.lost_at,
            "limit": self.limit,
            "needed_beam": self.needed_beam,
            "advised_beam": advised and ("inf" if math.isinf(advised.beam) else advised.beam),
            "advised_max_active": advised and advised.max_active,
            "advised_errors": self.errors_left,
            "missing_words": list(self.missing) or None,
            "leaves_grammar_at": self.leaves_at,
            "confidence": self.confidence,
        }
        return {
            name: round(value, 3) if isinstance(value, float) else value
            for name, value in record.items()
            if value is not None
        }


class Stretch(NamedTuple):
    """Errors that have one cause."""

    columns: range  # of the alignment, from the first error to the last
    errors: int
    reason: Reason
    said: str
    heard: str
    start: float  # of the words heard, or of the gap where there are none
    end: float

    def to_dict(self) -> dict[str, Any]:
        words = {"reference": self.said, "hypothesis": self.heard, "errors": self.errors}
        times = {"start": round(self.start, 3), "end": round(self.end, 3)}
        return words | times | self.reason.to_dict()


class Drop(NamedTuple):
    """Where the reference first leaves the beam, between two meetings of the paths."""

    time: float
    limit: Limit
    cause: Literal["search", "model"] | None  # None if the same words were found
    is_outside: bool  # or else it only came close to the edge


class Trace(NamedTuple):
    """One segment's search, frame by frame, for drawing."""

    heard: tuple[Word, ...]
    is_rejected: bool  # so what was heard is not in the result
    reference: tuple[Word, ...]  # empty if it has no path
    times: np.ndarray
    active: np.ndarray
    beam: float  # wider than the setting, if the search was run again
    replay: Replay | None = None
    restarts: tuple[int, ...] = ()  # the frames on which the replay is made level again
    drops: tuple[Drop, ...] = ()

    def within(self, start: float, end: float) -> np.ndarray:
        """Whether each frame is."""
        return (start <= self.times) & (self.times <= end)


@dataclass(frozen=True)
class Finding:
    utterance: Utterance
    result: Result
    alignment: Alignment
    reason: Reason | None = None  # None if it is right, or could not be read
    stretches: tuple[Stretch, ...] = ()
    traces: tuple[Trace, ...] = field(default=(), repr=False)  # of the segments in its window

    @property
    def verdict(self) -> Verdict:
        if self.reason:
            return self.reason.cause
        return "unreadable" if self.result.message else "right"

    @property
    def focus(self) -> float:
        """The time most worth a look: that of a search error, or else of the most errors."""
        if self.reason and self.reason.lost_at is not None:
            return self.reason.lost_at
        if not self.stretches:
            return self.result.start
        worst = max(self.stretches, key=lambda s: (s.reason.cause == "search", s.errors))
        return worst.reason.lost_at or worst.start

    @property
    def window(self) -> tuple[float, float]:
        start, end = self.result.start, self.result.start + self.result.duration
        start = max(start, min(self.focus - WINDOW / 3, end - WINDOW))
        return start, min(end, start + WINDOW)

    def with_one_remedy(self) -> "Finding":
        """A stretch's estimate keeps the reference itself. A narrower beam than that may already
        find something cheaper, so beside the checked remedy of the whole it would confuse."""
        if self.verdict != "search":
            return self
        quiet = (s._replace(reason=replace(s.reason, advises=False)) for s in self.stretches)
        return replace(self, stretches=tuple(quiet))

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.utterance.id,
            "status": self.result.status,
            **({"message": self.result.message} if self.result.message else {}),
            "warnings": list(self.result.warnings),
            "reference": " ".join(self.alignment.reference),
            "hypothesis": " ".join(self.alignment.hypothesis),
            "errors": self.alignment.errors,
            "cost": self.result.cost and round(self.result.cost, 3),
            **(self.reason.to_dict() if self.reason else {"cause": None}),
            "stretches": [stretch.to_dict() for stretch in self.stretches],
        }


def _plain_words(result: Result) -> list[Word]:
    """The times of each of `split_words(result.text)`."""
    tokens: list[Word] = []
    for word in result.words:
        if word.attached and tokens:
            word = Word(tokens[-1].word + word.word, tokens.pop().start, word.end)
        tokens.append(word)
    return [token for token in tokens for _ in split_words(token.word)]


def find_stretches(
    result: Result,
    alignment: Alignment,
    reasons: Mapping[int, Reason],
    words: Sequence[Word] | None = None,
) -> tuple[Stretch, ...]:
    """`reasons` has one for each column that is an error. `words` times the alignment's
    hypothesis, if that is not the plain words."""
    pairs, stretches = alignment.pairs(), []
    words = _plain_words(result) if words is None else words
    starts = [*(word.start for word in words), result.start + result.duration]
    ends = [result.start, *(word.end for word in words)]
    n_heard = [0, *itertools.accumulate(pair.hypothesis is not None for pair in pairs)]
    wrong = (column for column, pair in enumerate(pairs) if pair.kind != "correct")
    for reason, run in itertools.groupby(wrong, reasons.__getitem__):
        errors = list(run)
        columns = range(errors[0], errors[-1] + 1)
        said = " ".join(word for column in columns if (word := pairs[column].reference))
        heard = " ".join(word for column in columns if (word := pairs[column].hypothesis))
        times = sorted([starts[n_heard[columns.start]], ends[n_heard[columns.stop]]])
        stretches.append(Stretch(columns, len(errors), reason, said, heard, *times))
    return tuple(stretches)


def named(limit: Limit | None) -> str:
    return "--max-active" if limit == "max-active" else f"the {limit}"


def flags(pruning: Pruning) -> str:
    return f"--beam {pruning.beam:g} --max-active {pruning.max_active}"


# ── Relates the words that a normaliser scores to the words that a network says ───────────────────
# A normaliser may score "$25" where the network says "twenty five dollars". So causes are sought in
# the plain words, against a reference that takes over what was heard wherever that scores as right.
# They are then carried back to the errors that were scored.


class _Block(NamedTuple):
    """The fewest columns of the scored alignment that stand for whole plain words on both sides."""

    pairs: Sequence[Pair]
    heard: slice  # of the plain words
    wanted: Sequence[str]  # the plain words that should have been heard there


def aligned(utterance: Utterance, result: Result, normaliser: Normaliser = DEFAULT) -> Alignment:
    """Of the plain words, with what the normaliser forgives put right in the reference."""
    scored, blocks = _scored(utterance, result, normaliser)
    if blocks is None:
        return scored
    return align_words([w for block in blocks for w in block.wanted], split_words(result.text))


def as_scored(found: Finding, normaliser: Normaliser) -> Finding:
    """A finding about the `aligned` words, restated for the errors that `evaluate` counts."""
    scored, blocks = _scored(found.utterance, found.result, normaliser)
    if blocks is None or not scored.errors or found.result.message:
        return dataclasses.replace(found, alignment=scored)
    # A place is the number of plain words before it, on both sides together.
    pairs = found.alignment.pairs()
    places = [0, *itertools.accumulate(bool(p.reference) + bool(p.hypothesis) for p in pairs)]
    causes = [
        (places[column], stretch.reason)
        for stretch in found.stretches
        for column in stretch.columns
        if pairs[column].kind != "correct"
    ] or [(0, Reason("model", note=ONLY_WRITING))]
    timed, words, reasons = _plain_words(found.result), list[Word](), dict[int, Reason]()
    column = place = 0
    for block in blocks:
        own = timed[block.heard] or timed[block.heard.start - 1 :][:1] or [Word("", 0, 0)]
        words += [
            Word(p.hypothesis, own[0].start, own[-1].end) for p in block.pairs if p.hypothesis
        ]
        end = place + len(block.wanted) + block.heard.stop - block.heard.start
        first, last = (bisect.bisect_left(causes, at, key=lambda c: c[0]) for at in (place, end))
        for step in range(len(block.pairs)):
            index = first + step * (last - first) // len(block.pairs)
            reasons[column + step] = causes[min(index, len(causes) - 1)][1]
        column, place = column + len(block.pairs), end
    stretches = find_stretches(found.result, scored, reasons, words)
    reason = found.reason or stretches[0].reason
    return dataclasses.replace(found, alignment=scored, reason=reason, stretches=stretches)


def _scored(
    utterance: Utterance, result: Result, normaliser: Normaliser
) -> tuple[Alignment, list[_Block] | None]:
    """There are no blocks if the scored words are the plain ones."""
    scored, heard = normaliser.align(utterance.reference, result.text), split_words(result.text)
    said: Sequence[str] = split_words(utterance.text or "")
    if utterance.marked is not None:
        said = DEFAULT.align(utterance.marked, result.text).reference
    if (scored.reference, scored.hypothesis) == (said, heard) and not scored.excused:
        return scored, None
    if not scored.errors:
        return scored, [_Block(scored.pairs(), slice(0, len(heard)), heard)]
    return scored, list(_blocks(scored, said, heard))


def _blocks(scored: Alignment, said: Sequence[str], heard: Sequence[str]) -> Iterator[_Block]:
    in_said, in_heard = _boundaries(said, scored.reference), _boundaries(heard, scored.hypothesis)
    pairs, begun, first_said, first_heard = scored.pairs(), 0, 0, 0
    i = j = 0
    for column, pair in enumerate(pairs, 1):
        i, j = i + bool(pair.reference), j + bool(pair.hypothesis)
        if i in in_said and j in in_heard:
            own, where = pairs[begun:column], slice(first_heard, in_heard[j])
            is_right = all(one.kind == "correct" for one in own)
            yield _Block(own, where, heard[where] if is_right else said[first_said : in_said[i]])
            begun, first_said, first_heard = column, in_said[i], in_heard[j]


def _boundaries(plain: Sequence[str], scored: Sequence[str]) -> dict[int, int]:
    """How many plain words make so many scored ones, beside each word that was left as it was."""
    boundaries, i, j = {0: 0}, 0, 0
    for pair in align_words(plain, ["".join(split_words(w)) or w for w in scored]).pairs():
        if pair.kind == "correct":
            boundaries[j], boundaries[j + 1] = i, i + 1
        i, j = i + bool(pair.reference), j + bool(pair.hypothesis)
    return boundaries | {len(scored): len(plain)}
