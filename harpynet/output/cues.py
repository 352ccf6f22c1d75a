"""Cuts a result's words into the cues of subtitles.

A cue ends with each turn and sentence, and at a long pause. A stretch that is still too long is cut
where that costs least in all: clauses and pauses are cheap, and so are cues that are nearly full.
Neither a cue nor a line ends inside a name or a phrase, unless that is too long for one.
"""

import bisect
import itertools
import math
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from harpynet.output.layout import DEFAULT_LAYOUT, Layout, name_of
from harpynet.output.written import written_sentences
from harpynet.results.result import Result, Word, between_pauses
from harpynet.text.words import name_spans, phrase_spans
from harpynet.text.written import ends_clause, ends_sentence

LONGEST_CUE = 7.0  # seconds
SHORTEST_CUE = 1.0  # seconds
READING_SPEED = 20  # characters a second
PAUSE, PAUSE_IN_SENTENCE = 0.5, 2.0  # seconds
LONGEST_CLAUSE = 40  # words; a text with a longer one has only its pauses to go by

# English words that lean on what follows them: a break is good before them, and bad after.
_JOINING = frozenset(
    "and or but because although though while when where which who whose if unless until "  # noqa: SIM905
    "than as at by for from in into on with without to".split()
)
_OPENING = frozenset({"a", "an", "the", "of", "my", "your", "his", "its", "our", "their", "i"})


class Cue(NamedTuple):
    start: float
    end: float
    text: str  # its lines
    speaker: str | None = None  # unless the text begins with the name


class _Piece(NamedTuple):
    """A word, or words that stay together."""

    text: str  # with the space before it, if it has one
    start: float
    end: float


def cues_of(result: Result, layout: Layout = DEFAULT_LAYOUT, labelled: bool = True) -> list[Cue]:
    """In order of their starts. They overlap where people on different channels talk at once.

    If they are `labelled`, the speaker's name takes up room in the text.
    """
    cues: list[Cue] = []
    words = (word for word in result.words if word.word.strip())
    for speaker, turn in itertools.groupby(words, name_of):
        box = _Box(f"{speaker}:" if speaker and labelled else "", layout)
        for run in _runs(list(turn), result.written, box):
            cues.append(
                Cue(run[0].start, run[-1].end, box.text(run), None if labelled else speaker)
            )
    return held(sorted(cues, key=lambda cue: cue.start), result)


def held(cues: Sequence[Cue], result: Result) -> list[Cue]:
    """Each stays until it can have been read, if the next and the recording's end leave room."""
    limits = [cue.start for cue in cues[1:]] + [result.start + result.duration]

    def read_by(cue: Cue) -> float:
        return cue.start + min(max(SHORTEST_CUE, len(cue.text) / READING_SPEED), LONGEST_CUE)

    return [
        cue._replace(end=max(cue.end, min(read_by(cue), limit)))
        for cue, limit in zip(cues, limits, strict=False)
    ]


# ── Where cues end ────────────────────────────────────────────────────────────────────────────────


def _runs(turn: Sequence[Word], written: str | None, box: "_Box") -> list[Sequence[_Piece]]:
    """The pieces of each cue. A sentence that would only flash up shares its cue with the next."""
    runs: list[Sequence[_Piece]] = []
    for stretch in _stretches(turn, written):
        first, *rest = _cheapest_runs(_pieces(stretch, box), box)
        is_flash = runs and first[0].start - runs[-1][0].start < SHORTEST_CUE
        may_share = is_flash and not written and ends_sentence(runs[-1][-1].text)
        if may_share and box.holds([*runs[-1], *first]):
            first = [*runs.pop(), *first]
        runs += [first, *rest]
    return runs


def _stretches(turn: Sequence[Word], written: str | None) -> Iterator[Sequence[Word]]:
    sentences = written_sentences(turn, written) if written else _split(turn, ends_sentence)
    for sentence in sentences:
        has_marks = written or sentence[0].word[:1].isupper() or ends_sentence(sentence[-1].word)
        is_punctuated = has_marks and max(map(len, _split(sentence, ends_clause))) <= LONGEST_CLAUSE
        yield from between_pauses(sentence, PAUSE_IN_SENTENCE if is_punctuated else PAUSE)


def _split(words: Sequence[Word], is_last: Callable[[str], bool]) -> Iterator[Sequence[Word]]:
    ends = [place for place, word in enumerate(words[:-1], 1) if is_last(word.word)]
    return (words[first:end] for first, end in pairwise([0, *ends, len(words)]))


def _pieces(words: Sequence[Word], box: "_Box") -> list[_Piece]:
    """A word that holds spaces is a phrase. Its parts share its time by their lengths."""
    parts: list[_Piece] = []
    bound: set[int] = set()  # each to the part before it
    for word in words:
        texts = word.word.split()
        bound.update(range(len(parts) + 1, len(parts) + len(texts)))
        edges = [0, *accumulate(map(len, texts))]
        start, end = round(word.start, 3), round(word.end, 3)  # as a result that was read back
        times = [start + (end - start) * edge / edges[-1] for edge in edges[:-1]] + [end]
        for place, text in enumerate(texts):
            space = "" if word.attached and not place else " "
            parts.append(_Piece(space + text, times[place], times[place + 1]))
    texts = [part.text.lstrip() for part in parts]
    for span in (*name_spans(texts), *phrase_spans(texts, box.layout.phrases)):
        bound.update(span[1:])
    pieces = []
    for first, stop in pairwise(n for n in range(len(parts) + 1) if n not in bound):
        group = parts[first:stop]
        whole = _Piece(_text(group), group[0].start, group[-1].end)
        pieces += [whole] if group[1:] and box.holds([whole]) else group
    return pieces


def _cheapest_runs(pieces: Sequence[_Piece], box: "_Box") -> list[Sequence[_Piece]]:
    """A shortest path, on which each step is a cue."""
    costs, firsts = [0.0] + [math.inf] * len(pieces), [0] * (len(pieces) + 1)
    for first in range(len(pieces)):
        so_far = costs[first] + (_break_cost(*pieces[first - 1 : first + 1]) if first else 0)
        shares = list(box.shares(pieces, first)) or [1.0]  # one piece must go somewhere
        for end, share in enumerate(shares, first + 1):
            gone = pieces[end].start if end < len(pieces) else pieces[-1].end
            haste = max(0.0, 1 - (gone - pieces[first].start) / SHORTEST_CUE)
            cost = so_far + 1 + 3 * (1 - share) ** 2 + 12 * haste
            if cost < costs[end]:
                costs[end], firsts[end] = cost, first
    ends = [len(pieces)]
    while ends[-1]:
        ends.append(firsts[ends[-1]])
    return [pieces[first:end] for first, end in pairwise(reversed(ends))]


def _break_cost(before: _Piece, after: _Piece) -> float:
    """A long pause makes it negative, so that words are not shown long before they are said."""
    return _awkwardness(before.text, after.text) - 5 * (after.start - before.end)


def _awkwardness(before: str, after: str) -> int:
    if ends_clause(before):
        return 0
    last, following = before.strip().lower(), after.strip().lower()
    if last in _OPENING or last in _JOINING:
        return 9
    return 4 if following in _JOINING else 6


# ── What a cue has room for ───────────────────────────────────────────────────────────────────────


class _Box(NamedTuple):
    label: str
    layout: Layout

    def shares(self, pieces: Sequence[_Piece], first: int = 0) -> Iterator[float]:
        """How full it is after each piece from this one on, for as long as they fit."""
        length, count = self.layout.line_length, self.layout.line_count
        n_lines, used = 1, columns(self.label)
        for place in range(first, len(pieces)):
            piece = pieces[place]
            width = columns(piece.text.lstrip())
            space = 1 if used and (place == first or piece.text[0] == " ") else 0
            if used + space + width <= length:
                used += space + width
            else:
                n_lines, used = n_lines + 1, width
            seconds = piece.end - pieces[first].start
            if n_lines > count or width > length or seconds > LONGEST_CUE:
                return
            yield max(((n_lines - 1) * length + used) / (count * length), seconds / LONGEST_CUE)

    def holds(self, pieces: Sequence[_Piece]) -> bool:
        return len(list(self.shares(pieces))) == len(pieces)

    def text(self, pieces: Sequence[_Piece]) -> str:
        """Lines break at the least awkward places that need no more of them."""
        texts = [self.label, f" {pieces[0].text.lstrip()}", *(one.text for one in pieces[1:])]
        texts, length = list(filter(None, texts)), self.layout.line_length
        if not (even := balanced_lines(texts, length, self.layout.line_count)):
            return "".join(texts).lstrip()
        awkwardness = list(itertools.starmap(_awkwardness, pairwise(texts))) if even[1:] else []
        for most in sorted(set(awkwardness)):
            breaks = [place for place, one in enumerate(awkwardness, 1) if one <= most]
            joined = ["".join(texts[a:b]) for a, b in pairwise([0, *breaks, len(texts)])]
            lines = balanced_lines(joined, length, len(even))
            if lines and 3 * min(map(columns, lines)) >= max(map(columns, lines)):
                return "\n".join(lines)
        return "\n".join(even)


def _text(pieces: Sequence[_Piece]) -> str:
    return "".join(piece.text for piece in pieces)


# ── Wrapping into the fewest lines, of lengths as nearly equal as may be ──────────────────────────


def balanced_lines(pieces: Sequence[str], length: int, count: int) -> list[str] | None:
    """None if they need more than `count` lines of `length` columns.

    A line may break only between pieces. Each begins with its space, if it has one.
    """

    def fits(limit: int, most: int) -> bool:
        lines = _filled_from_the_end(pieces, limit)
        return len(lines) <= most and max(map(columns, lines)) <= limit

    if not fits(length, count):
        return None
    fewest = len(_filled_from_the_end(pieces, length))
    narrowest = bisect.bisect(range(length), False, key=lambda limit: fits(limit, fewest))
    return _filled_from_the_end(pieces, narrowest)


def columns(text: str) -> int:
    """A Chinese or Japanese character is as wide as two letters."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _filled_from_the_end(pieces: Sequence[str], limit: int) -> list[str]:
    """So the first line is the short one, and hides less of the picture."""
    lines = [""]
    for piece in reversed(pieces):
        if lines[-1] and columns((piece + lines[-1]).lstrip()) > limit:
            lines.append("")
        lines[-1] = piece + lines[-1]
    return [line.lstrip() for line in reversed(lines)]
