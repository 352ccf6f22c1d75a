"""What the lexicon is to a CTC model: a word is pronounced as it is spelled."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from harpynet.lexicon.pronouncer import MAX_PRONUNCIATIONS, MAX_TOKEN_LENGTH, Pronounced, Pronouncer
from harpynet.lexicon.reader import Pronunciation
from harpynet.models.ctc.alphabet import Alphabet
from harpynet.models.ctc.pieces import WordPieces
from harpynet.models.ctc.symbols import is_letter
from harpynet.models.ctc.tokenising import Segmenter
from harpynet.models.units import DELIMITER, name_of, spaces_follow, text_of
from harpynet.text.number_words import ENGLISH
from harpynet.text.spoken import spoken_forms
from harpynet.text.words import fold, is_unspaced, without_accents

# A long word can be cut into pieces in thousands of ways. The words that are pronounced together
# share a number of them, so that each of a grammar's gets many, and each of an n-gram's few.
SEGMENTATIONS, MOST_FOR_A_WORD = 2**16, 64
_VERSION = 1
_MARKER = re.compile(r"<.*>|\[.*\]|\+\+.*\+\+")


class Speller(Pronouncer):
    """The user's `extras` add spellings, with letters for phones: "latte  l a t a y"."""

    def __init__(self, alphabet: Alphabet, extras: Sequence[Path] = ()) -> None:
        super().__init__(None, extras, (*alphabet.letters, DELIMITER))
        self._characters = frozenset((*alphabet.letters, DELIMITER))

    @functools.cached_property
    def key(self) -> str:
        return repr(("speller", _VERSION, super().key))

    def pronounce(self, words: Iterable[str], guess: bool = True) -> Pronounced:
        return _pronounced({word: self._spellings(fold(word)) for word in words})

    def _spellings(self, word: str) -> list[Pronunciation]:
        spellings = self._look_up(word) if self._extras else []
        spellings = spellings + [self._spell(text) for text in _texts(word)]
        closed = [s if s[-1] == DELIMITER else (*s, DELIMITER) for s in spellings if s]
        return list(dict.fromkeys(closed))[:MAX_PRONUNCIATIONS]

    def _spell(self, text: str) -> Pronunciation:
        """Empty if the alphabet cannot spell the text."""
        text = _within(text.replace(" ", DELIMITER), self._characters)
        return tuple(text) if self._characters.issuperset(text) else ()


class PieceSpeller(Pronouncer):
    """The user's `extras` add spellings, in letters or in pieces, which are then cut anew."""

    def __init__(
        self,
        pieces: WordPieces,
        extras: Sequence[Path] = (),
        more_texts: Sequence[bytes] = (),
        language: str = ENGLISH,
    ) -> None:
        self._language, self._symbols = language, (texts := (*pieces.texts, *more_texts))
        self._characters = frozenset(b"\n".join(texts).decode(errors="ignore")) | {" "}
        letters = sorted(filter(is_letter, self._characters))
        super().__init__(None, extras, tuple(dict.fromkeys([*pieces.letters, *letters, DELIMITER])))
        self._pieces, self._segmenter = pieces, Segmenter(texts)
        self._names = {text: name_of(text) for text in texts}
        self._spaced = "{} " if spaces_follow(pieces.letters) else " {}"
        self._has_bytes = any("\\" in name for name in pieces.letters)
        self._unseen = {
            ord(mark): None for mark in pieces.marks - self._characters if not is_letter(mark)
        }

    @functools.cached_property
    def key(self) -> str:
        pieces = self._pieces
        about = self._symbols, pieces.first_word_is_bare, sorted(self._unseen), self._language
        return repr(("piece speller", _VERSION, about, super().key))

    def pronounce(self, words: Iterable[str], guess: bool = True) -> Pronounced:
        words = dict.fromkeys(words)
        most = min(max(SEGMENTATIONS // max(len(words), 1), 1), MOST_FOR_A_WORD)
        return _pronounced({word: self._spellings(fold(word), most) for word in words})

    def _spellings(self, word: str, most: int) -> list[Pronunciation]:
        added = self._look_up(word) if self._extras else []
        texts = [text_of("".join(phones)).replace(DELIMITER, " ") for phones in added]
        cuts = [
            self._segmenter.likeliest(written, most)
            for text in (*texts, *self._texts(word))
            for written in self._written(self._as_symbols(text))
        ]
        # Every way to write it gets its best segmentation in before any gets its second.
        in_turn = dict.fromkeys(filter(None, itertools.chain(*itertools.zip_longest(*cuts))))
        kept = itertools.islice(in_turn, max(2 * most + 2, MAX_PRONUNCIATIONS))
        return [tuple(map(self._names.__getitem__, cut)) for cut in kept]

    def _texts(self, word: str) -> list[str]:
        return _texts(word, self._language)

    def _as_symbols(self, text: str) -> str:
        return " ".join(text.translate(self._unseen).split())

    def _written(self, text: str) -> list[str]:
        """The ways in which the model's symbols may write a text, with its space and without."""
        forms = [text]
        if not text.isascii() or not self._characters.issuperset(text):
            forms += [unicodedata.normalize("NFD", text), _within(text, self._characters)]
            # The bytes of a capital are not those of its small letter, so they are no one symbol.
            forms += [text.capitalize()] * self._has_bytes
        forms = list(dict.fromkeys(filter(None, forms)))
        may_be_bare = self._pieces.first_word_is_bare or is_unspaced(text)
        return [*map(self._spaced.format, forms), *forms * may_be_bare]


def _texts(word: str, language: str = ENGLISH) -> list[str]:
    """How a word may be written out: "21" is also "twenty one", and "well-known" "well known"."""
    if len(word) > MAX_TOKEN_LENGTH or _MARKER.fullmatch(word):
        return []
    forms = [[word]] if word.isalpha() else [[word], *spoken_forms(word, language)]
    texts = (" ".join(part.rstrip(".") for part in form) for form in forms)  # "b." is a letter
    return [text for text in texts if DELIMITER not in text]


def _within(text: str, characters: frozenset[str]) -> str:
    """The text without those of its accents and apostrophes that the model lacks."""
    if characters.issuperset(text):
        return text
    return "".join(c if c in characters else without_accents(c).replace("'", "") for c in text)


def _pronounced(found: dict[str, list[Pronunciation]]) -> Pronounced:
    spelled = {word: variants for word, variants in found.items() if variants}
    return Pronounced(spelled, [], [word for word in found if word not in spelled])
