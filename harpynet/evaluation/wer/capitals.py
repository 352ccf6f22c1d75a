"""Differences of case that putting both sides in lower case does not remove.

Capitals can lose something: STRASSE may be straße, ISPARTA ısparta, and ΟΔΟΣ οδός. Yet in lower
case "sık" and "sik" are different words, and must stay so. A word in capitals therefore takes the
spelling that the other transcript has for it.
"""

import re
import unicodedata

from harpynet.corpus.markup import Text, every_word, rewritten
from harpynet.text.words import fold, split_words

_LETTERS = re.compile(r"[^\W\d_]+")
_LOST_IN_CAPITALS = re.compile("[ıßάέήίόύώΐΰ]")
_ALL_BUT_THOSE = re.compile("[^ıß]+")


def caseless_words(text: str) -> list[str]:
    """As `split_words`, with one form for letters that share a capital, such as ﬁ and fi."""
    if text.isascii():
        return split_words(text)
    text = unicodedata.normalize("NFC", text)
    return [word if word.isascii() else _by_way_of_capitals(word) for word in split_words(text)]


def _by_way_of_capitals(word: str) -> str:
    return fold(_ALL_BUT_THOSE.sub(lambda run: run[0].upper().lower(), word))


def spelled_like(text: Text, other: Text) -> Text:
    """`text`, with the words that could be capitals of words in `other` written as those."""
    model = every_word(other)
    if model.isascii() or not _LOST_IN_CAPITALS.search(model := fold(model)):
        return text
    words = dict.fromkeys(_LETTERS.findall(model))
    spellings = {
        form: word
        for word in filter(_LOST_IN_CAPITALS.search, words)
        for form in _with_capitals(word)
        if fold(form) not in words
    }

    def respelled(run: str) -> str:
        run = unicodedata.normalize("NFC", run)
        return _LETTERS.sub(lambda word: spellings.get(word[0], word[0]), run)

    return rewritten(text, respelled)


def _with_capitals(word: str) -> list[str]:
    turkish = word.replace("i", "İ").upper()
    greek = unicodedata.normalize("NFD", word).replace("\N{COMBINING ACUTE ACCENT}", "").upper()
    return [word.capitalize(), word.upper(), turkish, unicodedata.normalize("NFC", greek)]
