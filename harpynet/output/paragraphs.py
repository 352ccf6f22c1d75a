"""Breaks a transcript into paragraphs.

One ends when the speaker changes, or at a pause between sentences. The longer it has grown, the
shorter that pause may be. Later words never move a break, so text can be shown as it is decoded.
An aligned text keeps the paragraphs that it was written in.
"""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harpynet.output.layout import name_of
from harpynet.output.written import written_sentences
from harpynet.results.result import Result, Word, pause_between, text_of
from harpynet.text.documents import TIMESTAMP, is_markdown, paragraph_spans, without_markdown
from harpynet.text.subtitles import subtitle_format
from harpynet.text.visible import labels_in
from harpynet.text.written import ends_clause, ends_sentence

PAUSE = 2.0  # seconds between sentences that end even the shortest paragraph
SILENCE = 4.0  # seconds that end one in the middle of a sentence
BREATH = 0.3  # seconds that will do for a full stop, in a full paragraph
FULL = 600  # characters, after which a paragraph ends with its sentence
UNPUNCTUATED = 400  # characters without a mark, after which none is waited for

_REMARK = re.compile(r"\([^()]*\)")


class Paragraph(NamedTuple):
    speaker: str | None
    start: float
    end: float
    text: str
    words: tuple[Word, ...]  # none, in a passage of an aligned text that nobody says


def paragraphs(result: Result) -> list[Paragraph]:
    """The text of a result in paragraphs, each of one speaker."""
    words: Sequence[Word] = result.words
    if result.written:
        if not subtitle_format(result.written):
            return [paragraph for _, paragraph in written_paragraphs(result, result.written)]
        words = list(itertools.chain(*written_sentences(words, result.written)))
    return [paragraph_of(run) for run in _runs(words)]


def paragraph_of(words: Sequence[Word]) -> Paragraph:
    return Paragraph(name_of(words[0]), words[0].start, words[-1].end, one_line(words), (*words,))


def one_line(words: Sequence[Word]) -> str:
    return " ".join(text_of(words).split())


def _runs(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    first = size = unmarked = 0
    for place, (word, following) in enumerate(itertools.pairwise(words), 1):
        if not size:  # a capital promises punctuation
            unmarked = 0 if word.word[:1].isupper() else UNPUNCTUATED
        size += len(word.word) + 1
        unmarked = 0 if ends_clause(word.word) else unmarked + len(word.word) + 1
        needed = _pause_needed(word.word, size / FULL, unmarked < UNPUNCTUATED)
        if word.speaker != following.speaker or pause_between(word, following) >= needed:
            yield words[first:place]
            first, size = place, 0
    if words:
        yield words[first:]


def _pause_needed(word: str, fullness: float, is_punctuated: bool) -> float:
    """To end a paragraph after this word."""
    if ends_sentence(word):
        return PAUSE * (1 - fullness)
    if not is_punctuated:
        return max(PAUSE * (1 - fullness), BREATH * (2 - fullness))
    if ends_clause(word) and fullness > 1.5:  # a sentence that runs on and on
        return BREATH * (3 - fullness)
    return SILENCE


def written_paragraphs(result: Result, text: str) -> Iterator[tuple[int, Paragraph]]:
    """Each one of an aligned text, and the character at which it begins."""
    speakers, is_marked = {word.speaker for word in result.words}, is_markdown(text)
    labels = {label.start: label for label in labels_in(text) if label.speaker in speakers}
    places, time = [word.span[0] for word in result.words if word.span], result.start
    for start, end in paragraph_spans(text, list(labels)):
        words = result.words[bisect.bisect_left(places, start) : bisect.bisect_left(places, end)]
        label, body = labels.get(start), TIMESTAMP.sub("", text[start:end])
        if label:  # a remark that follows the name is kept, as in "ANNA (softly):"
            remarks = _REMARK.findall(text, label.start, label.end)
            kept = [remark for remark in remarks if remark not in (label.speaker or "")]
            body = " ".join([*kept, text[label.end : end]])
        body = " ".join((without_markdown(body) if is_marked else body).split())
        if words:
            yield start, paragraph_of(words)._replace(text=body)
            time = words[-1].end
        elif body:
            yield start, Paragraph(label.speaker if label else None, time, time, body, ())
