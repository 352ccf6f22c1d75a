"""Breaks a transcript into paragraphs.

One ends when the speaker changes, or at a pause between sentences. The longer it has grown, the
shorter that pause may be. Later words never move a break, so text can be shown as it is decoded.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from harpynet.results.result import Result, Word, pause_between, text_of
from harpynet.text.written import ends_sentence

PAUSE = 2.0  # seconds between sentences that end even the shortest paragraph
SILENCE = 5.0  # seconds that end one in the middle of a sentence
BREATH = 0.3  # seconds that stand for a full stop in a full paragraph, where a model writes none
FULL = 600  # characters, after which a paragraph ends with its sentence
RUN_ON = 400  # characters without a full stop, after which none is waited for


class Paragraph(NamedTuple):
    speaker: str | None
    start: float
    end: float
    text: str
    words: tuple[Word, ...]


def paragraphs(result: Result) -> list[Paragraph]:
    """The words of a result in paragraphs, each of one speaker."""
    return [
        Paragraph(run[0].speaker, run[0].start, run[-1].end, one_line(run), tuple(run))
        for run in _runs(result.words)
    ]


def one_line(words: Sequence[Word]) -> str:
    return " ".join(text_of(words).split())


def _runs(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    has_sentences = any(ends_sentence(word.word) for word in words)
    first = size = in_sentence = 0
    for place, (word, following) in enumerate(pairwise(words), 1):
        is_stop = ends_sentence(word.word)
        size += len(word.word) + 1
        in_sentence = 0 if is_stop else in_sentence + len(word.word) + 1
        if is_stop:
            needed = PAUSE * (1 - size / FULL)
        elif has_sentences and in_sentence < RUN_ON:
            needed = SILENCE
        else:
            needed = max(PAUSE * (1 - size / FULL), BREATH * (2 - size / FULL))
        if word.speaker != following.speaker or pause_between(word, following) >= needed:
            yield words[first:place]
            first, size, in_sentence = place, 0, 0
    if words:
        yield words[first:]
