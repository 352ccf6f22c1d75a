"""Cuts a result's words into the cues of subtitles.

A cue ends at every clear pause or, in an aligned text, with every sentence. A stretch that is still
too long to read is cut at its longest gap near the middle, again and again, until each piece fits
in its lines and a few seconds. Neither a cue nor a line ends inside a name or a phrase, unless that
is too long for one.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from harpynet.output.layout import DEFAULT_LAYOUT, Layout, channel_name, words_by_channel
from harpynet.output.sentences import written_sentences
from harpynet.output.wrapping import balanced_lines
from harpynet.results.result import Result, Word, between_pauses
from harpynet.text.phrases import name_spans, phrase_spans

LONGEST_CUE = 7.0  # seconds
SHORTEST_CUE = 1.0  # seconds, where the next cue and the recording's end leave room
PAUSE, PAUSE_IN_SENTENCE = 0.5, 2.0  # seconds
LONGEST_SENTENCE = 40  # words
_CLAUSE_ENDS = tuple("，。、！？；：,.!?")


class Cue(NamedTuple):
    start: float
    end: float
    text: str  # its lines


class _Piece(NamedTuple):
    text: str  # with the space before it, if it has one
    start: float
    end: float
    bound: bool  # to the piece before it
    is_typed: bool  # its punctuation is a person's


def cues_of(result: Result, layout: Layout = DEFAULT_LAYOUT) -> list[Cue]:
    """In order of their starts. Those of different channels overlap where people talk at once."""
    cues: list[Cue] = []
    for channel, words in words_by_channel(result).items():
        label = [f"{channel_name(channel)}:"] if channel else []
        for stretch in _stretches([word for word in words if word.word.strip()], result.written):
            cues += _fit(_pieces(stretch, layout.phrases), label, layout)
    return lengthened(sorted(cues, key=lambda cue: cue.start), result)


def lengthened(cues: Sequence[Cue], result: Result) -> list[Cue]:
    """So that a short one can be read."""
    limits = [cue.start for cue in cues[1:]] + [result.start + result.duration]
    return [
        cue._replace(end=max(cue.end, min(cue.start + SHORTEST_CUE, limit)))
        for cue, limit in zip(cues, limits, strict=False)
    ]


def _stretches(words: Sequence[Word], written: str | None) -> Iterator[Sequence[Word]]:
    sentences = written_sentences(words, written) if written else [words]
    for sentence in sentences:
        # A text without punctuation has only its pauses to go by.
        is_punctuated = written and len(sentence) <= LONGEST_SENTENCE
        yield from between_pauses(sentence, PAUSE_IN_SENTENCE if is_punctuated else PAUSE)


def _pieces(words: Sequence[Word], phrases: tuple[str, ...]) -> list[_Piece]:
    """A word that holds spaces is a phrase. Its parts share its time by their lengths."""
    pieces = []
    for word in words:
        parts = word.word.split()
        edges = [0, *accumulate(map(len, parts))]
        inner = [word.start + (word.end - word.start) * n / edges[-1] for n in edges[1:-1]]
        for place, times in enumerate(pairwise([word.start, *inner, word.end])):
            space = "" if word.attached and not place else " "
            pieces.append(_Piece(space + parts[place], *times, place > 0, bool(word.span)))
    texts = [piece.text.lstrip() for piece in pieces]
    for span in (*name_spans(texts), *phrase_spans(texts, phrases)):
        for place in span[1:]:
            pieces[place] = pieces[place]._replace(bound=True)
    return pieces


def _fit(pieces: Sequence[_Piece], label: list[str], layout: Layout) -> Iterator[Cue]:
    start, end = pieces[0].start, pieces[-1].end
    free = [place for place in range(1, len(pieces)) if not pieces[place].bound]
    lines = None
    if end - start <= LONGEST_CUE or len(pieces) == 1:
        lines = _lines(pieces, free, label, layout)
        if not lines and not free:
            lines = _lines(pieces, range(1, len(pieces)), label, layout)
    if lines or len(pieces) == 1:
        yield Cue(start, end, "\n".join(lines or [" ".join([*label, pieces[0].text.lstrip()])]))
        return
    cut = _best_cut(pieces, free or range(1, len(pieces)))
    yield from _fit(pieces[:cut], label, layout)
    yield from _fit(pieces[cut:], label, layout)


def _lines(
    pieces: Sequence[_Piece], breaks: Sequence[int], label: list[str], layout: Layout
) -> list[str] | None:
    first, *rest = (
        "".join(piece.text for piece in pieces[start:end])
        for start, end in pairwise([0, *breaks, len(pieces)])
    )
    texts = [*label, f" {first.lstrip()}", *rest]
    return balanced_lines(texts, layout.line_length, layout.line_count)


def _best_cut(pieces: Sequence[_Piece], places: Sequence[int]) -> int:
    margin = max(1, len(pieces) // 4)

    def merit(place: int) -> tuple[bool, bool, float, int]:
        before, after = pieces[place - 1], pieces[place]
        centrality = -abs(2 * place - len(pieces))
        if not margin <= place <= len(pieces) - margin:
            return False, False, 0.0, centrality
        # Without spaces, punctuation is the only sure sign that a word has ended.
        is_clause = before.text.endswith(_CLAUSE_ENDS) and (before.is_typed or after.text[0] != " ")
        return True, is_clause, round(after.start - before.end, 2), centrality

    return max(places, key=merit)
