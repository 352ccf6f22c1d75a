"""The sentences of an aligned text, with its words as they are written there."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from harpynet.results.result import Word
from harpynet.text.documents import WIDEST_PAGE, without_markdown
from harpynet.text.spoken import ABBREVIATIONS

WRAPPED = range(50, WIDEST_PAGE + 1)  # characters in a line that ends only at the page's edge

_STOP = re.compile(r"[.?!…。？！।؟][^\w,;:.?!…。？！।؟]*$")
_SIGNS = re.compile(r"(?:[ \xa0\u202f]+[^\w\s]{1,3}(?!\S)){1,3}")  # that stand alone, as a dash may
_INITIALS = re.compile(r"\W*(?:[^\W\d_]\.)+")


def written_sentences(words: Sequence[Word], text: str) -> Iterator[list[Word]]:
    """Each word is as the text has it, with any punctuation that follows."""
    spans = [word.span or (0, 0) for word in words]
    sentence: list[Word] = []
    for index, (word, (start, end)) in enumerate(zip(words, spans, strict=True)):
        following = spans[index + 1][0] if index + 1 < len(words) else len(text)
        signs = _SIGNS.match(text, end, following)
        written = (word.written or word.word) + (without_markdown(signs[0]) if signs else "")
        is_attached = bool(sentence) and spans[index - 1][1] == start
        sentence.append(dataclasses.replace(word, word=written, attached=is_attached))
        if _is_break(text, end, following) or _ends_sentence(word, written, text, following):
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _is_break(text: str, end: int, following: int) -> bool:
    """A new paragraph or speaker, a line that ends on purpose, or a passage that is not read."""
    between = text[end:following]
    if "\n" not in between:
        return len(between.split()) > 4
    line = text[max(0, end - WRAPPED.stop) : end].rpartition("\n")[2]
    return between.count("\n") > 1 or bool(between.strip()) or len(line) not in WRAPPED


def _ends_sentence(word: Word, written: str, text: str, following: int) -> bool:
    if not _STOP.search(written):
        return False
    if written.endswith("."):
        is_initial = _INITIALS.fullmatch(written) and word.word != "i"
        return not is_initial and word.word not in ABBREVIATIONS
    # As in: "Really?" she said.
    is_quoted = written[-1] not in "?!"
    return not (is_quoted and text[following : following + 1].islower())
