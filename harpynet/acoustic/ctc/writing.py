"""Gives dictated words the capitals and punctuation that their CTC model wrote.

The search works on plain lower-case words, as n-grams have them. Its letters are then matched with
those of the model's best labels. Where the two agree, the model's form is taken whole. Where the
n-gram overruled the model, the word takes the capital at its start and the marks at its edges.
"""

import dataclasses
import difflib
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harpynet.acoustic.scorer import Spike
from harpynet.results import Result, Word, text_of
from harpynet.text.scripts import is_unspaced
from harpynet.text.words import fold
from harpynet.text.written_words import written_words


class _Token(NamedTuple):
    """A word as the model wrote it."""

    text: str
    start: float
    attached: bool


class _Letter(NamedTuple):
    token: int
    is_first: bool
    is_last: bool


def as_written(result: Result, spikes: Sequence[Spike], frame_seconds: float) -> Result:
    """`result` is an utterance's, and the spikes' frames count from its start."""
    tokens = _tokens(spikes, result.start, frame_seconds)
    if not tokens or not result.words:
        return result

    def written(text: str) -> str:
        return text_of(_written([Word(word, 0, 0) for word in text.split()], tokens))

    alternatives = [dataclasses.replace(a, text=written(a.text)) for a in result.alternatives]
    words = tuple(_written(result.words, tokens))
    return dataclasses.replace(result, words=words, alternatives=tuple(alternatives))


def _tokens(spikes: Sequence[Spike], start: float, frame_seconds: float) -> list[_Token]:
    """A mark that stands alone, as French has them, goes with a word."""

    def decoded(places: Sequence[int]) -> str:
        return b"".join(spikes[place].text for place in places).decode(errors="replace")

    tokens: list[_Token] = []
    for text, places, attached in written_words(range(len(spikes)), decoded):
        text = unicodedata.normalize("NFC", text)
        if tokens and not (_letters(text) and _letters(tokens[-1].text)):
            tokens[-1] = tokens[-1]._replace(text=tokens[-1].text + " " * (not attached) + text)
        else:
            seconds = round(start + spikes[places.start].frame * frame_seconds, 6)
            tokens.append(_Token(text, seconds, attached))
    return tokens


def _written(words: Sequence[Word], tokens: Sequence[_Token]) -> Iterator[Word]:
    ours, theirs = [_letters(w.word) for w in words], [_letters(token.text) for token in tokens]
    letters = [
        _Letter(number, place == 0, place == len(text) - 1)
        for number, text in enumerate(theirs)
        for place in range(len(text))
    ]
    begins, ends = _counterparts("".join(ours), "".join(theirs))
    done = 0
    for word, own in zip(words, ours, strict=True):
        first, last = begins.get(done), ends.get(done + len(own) - 1)
        done += len(own)
        if not own:
            yield word
            continue
        head, tail = (None if place is None else letters[place] for place in (first, last))
        if head and tail and word.word == fold(word.word):
            span = slice(head.token, tail.token + 1)
            is_one_word = all(token.attached for token in tokens[span][1:])
            if head.is_first and tail.is_last and is_one_word and "".join(theirs[span]) == own:
                yield from _in_place_of(word, tokens[span])
                continue
        yield _with_marks(word, head, tail, tokens)


def _counterparts(ours: str, theirs: str) -> tuple[dict[int, int], dict[int, int]]:
    """Which of their letters stands for each of ours, where that begins a word and ends one."""
    same = {place: place for place in range(len(ours))}
    if ours == theirs:
        return same, same
    begins: dict[int, int] = {}
    ends: dict[int, int] = {}
    for kind, i, i_end, j, j_end in difflib.SequenceMatcher(
        None, ours, theirs, False
    ).get_opcodes():
        if kind == "equal":
            pairs = dict(zip(range(i, i_end), range(j, j_end), strict=True))
            begins |= pairs
            ends |= pairs
        elif kind == "replace":
            begins[i], ends[i_end - 1] = j, j_end - 1
    return begins, ends


def _in_place_of(word: Word, tokens: Sequence[_Token]) -> Iterator[Word]:
    """A run of a script without spaces is several, so that subtitles can break inside it."""
    inner = [min(max(token.start, word.start), word.end) for token in tokens[1:]]
    for token, start, end in zip(tokens, [word.start, *inner], [*inner, word.end], strict=True):
        yield dataclasses.replace(
            word, word=token.text, start=start, end=end, attached=token.attached
        )


def _with_marks(
    word: Word, head: _Letter | None, tail: _Letter | None, tokens: Sequence[_Token]
) -> Word:
    """`head` and `tail` stand for its first letter and its last."""
    text, attached = word.word, False
    if head and head.is_first:
        before, inside, _ = _parts(tokens[head.token].text)
        if inside[:1].isupper() and text == fold(text):
            text = text[0].upper() + text[1:]
        text = before + text.removeprefix(before)
    if head and is_unspaced(text[0]):
        attached = not head.is_first or tokens[head.token].attached
    if tail and tail.is_last:
        after = _parts(tokens[tail.token].text)[2]
        text = text.removesuffix(after) + after
    return dataclasses.replace(word, word=text, attached=attached)


def _parts(text: str) -> tuple[str, str, str]:
    """The marks before a token's letters, the stretch that has those, and the marks after."""
    places = [place for place, character in enumerate(text) if _letters(character)]
    return text[: places[0]], text[places[0] : places[-1] + 1], text[places[-1] + 1 :]


def _letters(text: str) -> str:
    return "".join(c for c in fold(text) if unicodedata.category(c)[0] in "LMN")
