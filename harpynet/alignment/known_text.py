"""The words of a book, a script or subtitles: each as it is written, with its place and its
pronunciations.

Speakers' labels and marks keep their words, since the audio decides if they are said.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from harpynet.language.grammar.spellings import spelled_capitals, written_words
from harpynet.lexicon.pronouncer import Pronounced, Pronouncer, describe_guesses
from harpynet.lexicon.reader import Lexicon
from harpynet.network.sources import listed
from harpynet.storage.files import CONTROLS
from harpynet.text.spoken import ABBREVIATIONS, likeliest_joins, roman_readings
from harpynet.text.subtitles import (
    asides,
)
from harpynet.text.visible import HIDDEN, hidden, visible
from harpynet.text.words import fold, word_spans


class Token(NamedTuple):
    word: str  # folded
    written: str  # with its capitals, and the punctuation that touches it
    span: tuple[int, int]  # of that, in characters
    aside: int  # a number that the words of one aside share; 0 for the rest
    alone: bool  # it has a line to itself


def read_script(text: str, is_entry: Callable[[str], bool] = lambda word: False) -> list[Token]:
    """A mark for which `is_entry` is true, such as "{BR}" in a lexicon, is a word."""
    shown, repeats = visible(text)
    shown = CONTROLS.sub(lambda control: hidden("", control), shown)
    tokens: list[Token] = []
    done = 0
    for start, end, *_ in sorted([*repeats, *asides(shown)], key=lambda a: (a.start, -a.end)):
        if start >= done:
            tokens += _tokens(shown, done, start, 0, is_entry)
            tokens += _tokens(shown, start, end, end, is_entry)
            done = end
    tokens += _tokens(shown, done, len(shown), 0, is_entry)
    if all(token.aside for token in tokens):
        return [token._replace(aside=0) for token in tokens]
    return tokens


def _tokens(
    text: str, start: int, end: int, aside: int, is_entry: Callable[[str], bool]
) -> Iterator[Token]:
    for found in re.compile(r"\S+").finditer(text, start, end):
        token, at = found[0], found.start()
        before, after = text[max(at - 40, 0) : at], text[found.end() : found.end() + 40]
        alone = before.rstrip(" \t")[-1:] in "\n" and after.lstrip(" \t\r")[:1] in "\n"
        spans, is_aside = word_spans(token), bool(aside)
        if not token[0].isalnum() and token[0] not in f"'’{HIDDEN}" and is_entry(token):
            spans, is_aside = [(0, len(token))], False
        cuts = [0, *(_cut(token, a[1], b[0]) for a, b in itertools.pairwise(spans)), len(token)]
        for (first, last), left, right in zip(spans, cuts, cuts[1:], strict=False):
            written = token[left:right].lstrip(HIDDEN)
            span = (
                at + right - len(written),
                at + right - len(written) + len(written.rstrip(HIDDEN)),
            )
            word = fold(token[first:last])
            yield Token(word, written.replace(HIDDEN, ""), span, aside * is_aside, alone)


def _cut(token: str, end: int, start: int) -> int:
    """Between two words of a token. What opens a quotation goes with the second."""
    while start > end + 1 and (
        token[start - 1] in "\"'" or unicodedata.category(token[start - 1]) in ("Ps", "Pi")
    ):
        start -= 1
    return start


# ── Pronunciations ────────────────────────────────────────────────────────────────────────────────

NUMERAL = "numeral "  # begins the key of a Roman one
MOST_JOINS = 4  # pronunciations of each other reading


class Vocabulary(NamedTuple):
    """A word's *key* is its folded form, unless its capitals allow more ways to say it."""

    tokens: list[Token]  # those that can be said
    keys: list[str]  # one for each
    pronunciations: Lexicon  # by key
    guessed: frozenset[str]  # keys
    missing: tuple[str, ...]
    pronouncer: Pronouncer

    @classmethod
    def of(cls, tokens: Sequence[Token], pronouncer: Pronouncer) -> "Vocabulary":
        keys, others = [], {}
        for token, (key, readings) in zip(tokens, _other_readings(tokens), strict=True):
            keys.append(key)
            others[key] = token.word, readings
        said = pronouncer.pronounce(dict.fromkeys(word for word, _ in others.values()))
        parts = pronouncer.pronounce(
            {part for _, readings in others.values() for reading in readings for part in reading}
        )
        unknown, guesses = {*parts.guessed, *parts.missing}, set(said.guessed)
        pronunciations, guessed = {}, set()
        for key, (word, readings) in others.items():
            more = [
                likeliest_joins((parts.pronunciations[part] for part in reading), MOST_JOINS)
                for reading in filter(unknown.isdisjoint, readings)
            ]
            if ways := [*said.pronunciations.get(word, ()), *itertools.chain(*more)]:
                pronunciations[key] = list(dict.fromkeys(ways))
            if word in guesses and not (more and key.startswith(NUMERAL)):
                guessed.add(key)
        kept = [at for at, key in enumerate(keys) if key in pronunciations]
        left_out = (t for t, key in zip(tokens, keys, strict=True) if key not in pronunciations)
        return cls(
            [tokens[at] for at in kept],
            [keys[at] for at in kept],
            pronunciations,
            frozenset(guessed),
            tuple(dict.fromkeys(token.word for token in left_out if not token.aside)),
            pronouncer,
        )

    def warnings(self, said: Sequence[int]) -> list[str]:
        """About the words that have no pronunciation, and the guesses among those at `said`."""
        guesses = {
            self.tokens[at].word: self.pronunciations[self.keys[at]]
            for at in said
            if self.keys[at] in self.guessed
        }
        warnings = [describe_guesses(Pronounced(guesses, sorted(guesses), []))] if guesses else []
        if self.missing:
            warnings.append(f"left out {listed(self.missing)}, for which there is no pronunciation")
        return warnings


def _other_readings(tokens: Sequence[Token]) -> Iterator[tuple[str, list[list[str]]]]:
    """Each word's key, and the other words that may be said for it."""
    bare = (written_words(token.written) for token in tokens)
    cased = [w[0] if len(w) == 1 else token.word for w, token in zip(bare, tokens, strict=True)]
    spelled, previous = spelled_capitals(set(cased)), ""
    for token, word in zip(tokens, cased, strict=True):
        key, readings = token.word, [form.split() for form in ABBREVIATIONS.get(token.word, ())]
        if token.word in spelled and word not in (word.lower(), word.capitalize()):
            key, readings = word, [*readings, spelled[token.word]]
        if numbers := roman_readings(word, previous, token.alone):
            key, readings = NUMERAL + word, readings + [number.split() for number in numbers]
        previous = token.written
        yield key, readings
