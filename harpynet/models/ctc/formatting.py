"""Writes a path's words as their CTC model would: with its capitals, punctuation and signs.

The search works on plain lower-case symbols, as n-grams have them. The path says which symbol
begins on which frame, and the shortlists there say how the model wrote it. The marks are read
from the frames between:

    path         ▁the    _    ▁c   at    _    _
    best label   ▁The    _    ▁C   ut    ,    _
    written      The          Cat,
"""

import dataclasses
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harpynet.arrays import Float32Array
from harpynet.models.base import Spelling
from harpynet.models.ctc.shortlists import labels_of
from harpynet.models.ctc.symbols import Symbols
from harpynet.models.units import bytes_of
from harpynet.results.result import Word
from harpynet.text.words import fold, is_unspaced
from harpynet.text.written import written_words


class Spike(NamedTuple):
    frame: int
    text: bytes  # UTF-8, or part of a character


class Written(NamedTuple):
    word: Word
    first: int  # the frame of its first letter
    last: int  # and of its last


class Writer:
    """Of one segment, whose shortlists are `rows`."""

    def __init__(self, symbols: Symbols, rows: Float32Array, frame_seconds: float) -> None:
        self._symbols, self._texts = symbols, symbols.written_texts
        self._labels, self._frame_seconds = labels_of(rows), frame_seconds
        self._best = self._labels[:, 0].tolist()
        self._phones = symbols.phone_of_label[self._labels]
        self._is_mark = (~symbols.is_letter(self._labels[:, 0])).tolist()

    def words(self, words: Sequence[Word], spellings: Sequence[Spelling]) -> list[Written]:
        written: list[Written] = []
        opening = _opening(list(self._marks(0, spellings[0].start)), is_first=True)
        follows_space = True
        ends = [*(spelling.start for spelling in spellings[1:]), len(self._best)]
        for word, spelling, end in zip(words, spellings, ends, strict=True):
            spikes = [*opening, *self._spikes(spelling, end)]
            opening = _opening(spikes) if end < len(self._best) else []
            own = spikes[: len(spikes) - len(opening)]
            written += self._tokens(word, spelling, own, follows_space)
            follows_space = own[-1].text.endswith(b" ")
        return written

    def _spikes(self, spelling: Spelling, end: int) -> Iterator[Spike]:
        ends = [*(step.first for step in spelling.steps[1:]), end]
        for (phones, first, last), following in zip(spelling.steps, ends, strict=True):
            if len(phones) > 1:  # the path does not say when the inner ones begin
                yield self._spike_of(phones[0], first)
                yield from self._greedy(first + 1, last)
            yield self._spike_of(phones[-1], last)
            yield from self._marks(last + 1, following, phones[-1])

    def _spike_of(self, phone: int, frame: int) -> Spike:
        """The likeliest label of a phone. The model may have listed none."""
        phones = self._phones[frame].tolist()
        if phone in phones:
            return Spike(frame, self._texts[self._labels[frame, phones.index(phone)]])
        return Spike(frame, bytes_of(self._symbols.phones[phone]).replace(b"|", b" "))

    def _greedy(self, start: int, end: int) -> Iterator[Spike]:
        for frame in range(start, end):
            if self._begins(frame):
                yield Spike(frame, self._texts[self._best[frame]])

    def _marks(self, start: int, end: int, phone: int | None = None) -> Iterator[Spike]:
        """Those that follow a phone. "0." and "0" are one symbol, which a path can take for one
        long spike, so such a second digit is picked up here too."""
        for frame, text in self._greedy(start, end):
            is_repeat = self._phones[frame, 0] == self._phones[frame - 1, 0] == phone
            if self._is_mark[frame] or (is_repeat and text[:1].isdigit()):
                yield Spike(frame, text)

    def _begins(self, frame: int) -> bool:
        label = self._best[frame]
        return bool(self._texts[label]) and (frame == 0 or label != self._best[frame - 1])

    def _tokens(
        self, word: Word, spelling: Spelling, spikes: list[Spike], follows_space: bool
    ) -> list[Written]:
        """A run of a script without spaces is several, so that subtitles can break inside it."""
        tokens = _tokens(spikes)
        if not tokens or not letters_in(word.word):
            return [Written(word, spelling.start, spelling.steps[-1].last)]
        is_unspaced_start = is_unspaced(letters_in(word.word)[0])
        has_space = follows_space or spikes[0].text.startswith(b" ")
        attached = is_unspaced_start and not has_space
        text = "".join(token.text for token in tokens)
        is_one_word = all(token.attached for token in tokens[1:])
        is_same = letters_in(text) == letters_in(word.word) and word.word == fold(word.word)
        if not spelling.is_free and not (is_same and is_one_word):
            word = dataclasses.replace(word, word=_with_marks(word.word, text), attached=attached)
            return [Written(word, tokens[0].first, tokens[-1].last)]

        delays = ((token.first - spelling.start) * self._frame_seconds for token in tokens[1:])
        inner = [min(round(word.start + delay, 6), word.end) for delay in delays]
        tokens[0] = tokens[0]._replace(attached=attached)
        return [
            Written(Word(text, start, end, word.confidence, attached=attached), first, last)
            for (text, first, last, attached), start, end in zip(
                tokens, [word.start, *inner], [*inner, word.end], strict=True
            )
        ]


class _Token(NamedTuple):
    text: str
    first: int
    last: int
    attached: bool


def _tokens(spikes: Sequence[Spike]) -> list[_Token]:
    """Each has letters. A mark that stands alone, as French has them, goes with a word."""

    def decoded(places: Sequence[int]) -> str:
        return b"".join(spikes[place].text for place in places).decode(errors="replace")

    tokens: list[_Token] = []
    for text, places, attached in written_words(range(len(spikes)), decoded):
        text = unicodedata.normalize("NFC", text)
        frames = [spikes[place].frame for place in places if _has_letters(spikes[place].text)]
        if tokens and not (frames and letters_in(tokens[-1].text)):
            before = tokens.pop()
            text, attached = before.text + " " * (not attached) + text, before.attached
            frames = frames or [before.first, before.last]
        frames = frames or [spikes[places.start].frame]
        tokens.append(_Token(text, frames[0], frames[-1], attached))
    return [token for token in tokens if letters_in(token.text)]


def _opening(spikes: Sequence[Spike], is_first: bool = False) -> list[Spike]:
    """Those at the end that begin the next word: a space, and marks such as ¿ and $."""
    marks: list[Spike] = []
    for spike in reversed(spikes):
        text = spike.text.decode(errors="replace")
        if not all(map(_may_open, text.strip())):
            return []
        marks.insert(0, spike)
        if text.startswith(" ") or (text and unicodedata.category(text[0]) == "Ps"):
            return marks if any(mark.text.strip() for mark in marks) else []
    return marks if is_first else []


def _may_open(character: str) -> bool:
    return character in '"¿¡' or unicodedata.category(character) in ("Ps", "Pi", "Sc")


def _with_marks(word: str, written: str) -> str:
    """A word that the model wrote otherwise takes the capital and the marks at its edges."""
    before, inside, after = parts_of(written)
    if inside[:1].isupper() and word == fold(word):
        word = word[0].upper() + word[1:]
    return before + word.removeprefix(before).removesuffix(after) + after


def parts_of(text: str) -> tuple[str, str, str]:
    """The marks before a word's letters, the stretch that has those, and the marks after."""
    places = [place for place, character in enumerate(text) if _is_letter(character)]
    if not places:
        return "", "", text
    return text[: places[0]], text[places[0] : places[-1] + 1], text[places[-1] + 1 :]


def letters_in(text: str) -> str:
    return "".join(filter(_is_letter, fold(text)))


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


def _has_letters(text: bytes) -> bool:
    """Part of a character counts as one."""
    decoded = text.decode(errors="replace")
    return "\N{REPLACEMENT CHARACTER}" in decoded or any(map(_is_letter, decoded))
