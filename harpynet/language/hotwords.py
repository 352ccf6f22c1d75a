"""Words and phrases that the user expects in dictation, and how they are to be written."""

import dataclasses
import functools
import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harpynet.errors import InputError, OptionError
from harpynet.results.result import Alternative, Result
from harpynet.storage.files import LIST, PathLike, read_text
from harpynet.text.typed import without_titles
from harpynet.text.words import split_words

MAX_HOTWORDS = 20_000
MAX_WORDS = 20  # in one phrase


_COMMENT = re.compile(r"#(\s|#|$)")
_LIST_MARK = re.compile(r"^\d+[.)]\s+")
_WEIGHT = re.compile(r"(?<=\D)(:\s*+[-+]?(\d*+\.)?\d++|\s[-+]?\d*+\.\d++\s*+/|/[\d.e+-]+/)$")
_SEPARATOR = re.compile(r"\t|[;|，、；]|(?<!\d),|,(?!\d)|^\{|^\[\s*[\"']")
_AROUND = ' \t,;:"“”'
_OPENING_MARKS, _CLOSING_MARKS = '"“(¿¡', '.,;:!?"”)'
_CAMEL_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]|\d+")
_POSSESSIVE = "'s"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hotwords:
    phrases: tuple[str, ...] = ()  # as the user wrote them

    @functools.cached_property
    def spellings(self) -> dict[tuple[str, ...], tuple[str, ...]]:
        """Each phrase's words as a lexicon has them, and as they are written. The first of two
        spellings holds."""
        spellings: dict[tuple[str, ...], tuple[str, ...]] = {}
        for phrase in self.phrases:
            tokens = tuple(filter(_plain, phrase.split()))
            spellings.setdefault(tuple(map(_plain, tokens)), tokens)
        return spellings

    @property
    def words(self) -> frozenset[str]:
        return frozenset(word for phrase in self.spellings for word in phrase)

    @property
    def parts(self) -> dict[str, list[str]]:
        """The words that inner capitals divide a word into: "git" and "hub", or "i" and "e"."""
        return {
            _plain(token): [part.lower() + "." * part.isupper() for part in parts]
            for tokens in self.spellings.values()
            for token in tokens
            if token.isascii() and token.isalnum() and len(parts := _CAMEL_PART.findall(token)) > 1
        }

    def respelled(self, result: Result) -> Result:
        """With each hotword as the user wrote it, by whichever path it was recognised."""
        if not self.phrases:
            return result
        texts = self._written([word.word for word in result.words])
        return dataclasses.replace(
            result,
            words=tuple(
                dataclasses.replace(word, word=text)
                for word, text in zip(result.words, texts, strict=True)
            ),
            alternatives=tuple(
                Alternative(" ".join(self._written(one.text.split())), one.cost)
                for one in result.alternatives
            ),
            utterances=tuple(map(self.respelled, result.utterances)),
        )

    def _written(self, words: Sequence[str]) -> list[str]:
        written, plain, start = list(words), tuple(map(_plain, words)), 0
        while start < len(words):
            found = (self._spelling(plain[start : start + n]) for n in self._lengths)
            tokens = next(filter(None, found), ())
            for place, token in enumerate(tokens, start):
                written[place] = _punctuated_as(words[place], token)
            start += len(tokens) or 1
        return written

    def _spelling(self, plain: tuple[str, ...]) -> tuple[str, ...] | None:
        if plain in self.spellings or not plain[-1].endswith(_POSSESSIVE):
            return self.spellings.get(plain)
        owner = self.spellings.get((*plain[:-1], plain[-1].removesuffix(_POSSESSIVE)))
        return owner and (*owner[:-1], owner[-1] + _POSSESSIVE)

    @functools.cached_property
    def _lengths(self) -> list[int]:
        return sorted(set(map(len, self.spellings)), reverse=True)


def checked_hotwords(given: Any) -> tuple[str, ...]:
    """From the path of a file with one on each line, or from strings and such Paths."""
    if given is None:
        return ()
    if isinstance(given, str | os.PathLike):
        given = [Path(given)]
    is_plain = isinstance(given, Iterable) and not isinstance(given, Mapping)
    items = list(given) if is_plain else []
    if not is_plain or not all(isinstance(one, str | os.PathLike) for one in items):
        raise OptionError("hotwords must be a file or strings, as in ['Anya', 'Cape Wrath']")
    if isinstance(given, set | frozenset):
        items.sort(key=str)
    phrases = [p for one in items for p in ([one] if isinstance(one, str) else _from_file(one))]
    phrases = list(dict.fromkeys(" ".join(one.split()) for one in phrases if split_words(one)))
    if len(phrases) > MAX_HOTWORDS:
        raise InputError(
            f"there are more than {MAX_HOTWORDS:,} hotwords, which is the limit; "
            "for so many, build an n-gram with `harpynet lm build`"
        )
    if too_long := [one for one in phrases if len(one.split()) > MAX_WORDS]:
        raise InputError(
            f"the hotword {too_long[0][:40]!r}... passes the limit of {MAX_WORDS} words; "
            "give each name or phrase by itself"
        )
    return tuple(phrases)


def _from_file(path: PathLike) -> list[str]:
    lines = enumerate(map(str.strip, read_text(path, LIST).split("\n")), 1)
    typed = {number: line for number, line in lines if line and not _COMMENT.match(line)}
    phrases = [_from_line(line, f"{path}:{n}") for n, line in without_titles(typed, path).items()]
    if not any(phrases):
        logger.warning("%s: holds no hotwords", path)
    return phrases


def _from_line(line: str, place: str) -> str:
    if line.endswith(":"):  # a title
        return ""
    phrase = _LIST_MARK.sub("", line).strip(_AROUND)
    if _WEIGHT.search(phrase):
        raise InputError(f"{place}: {line[:40]!r} seems to have a weight; hotwords take none")
    if _SEPARATOR.search(phrase):
        raise InputError(
            f"{place}: {line[:40]!r} seems to hold columns or several hotwords; "
            "keep one on each line, with no commas"
        )
    return " ".join(filter(_plain, phrase.split()))


def _plain(token: str) -> str:
    return "-".join(split_words(token))


def _punctuated_as(word: str, token: str) -> str:
    """A model that writes punctuation keeps it."""
    rest = word.lstrip(_OPENING_MARKS)
    before, after = word.removesuffix(rest), rest.removeprefix(rest.rstrip(_CLOSING_MARKS))
    return before + token + after * (not token.endswith(after))
