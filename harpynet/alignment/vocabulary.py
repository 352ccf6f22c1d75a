"""The pronunciations of a text's words."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harpynet.alignment.known_text import Token
from harpynet.language.grammar.written import spelled_capitals, written_words
from harpynet.lexicon.pronouncer import Pronounced, Pronouncer, describe_guesses
from harpynet.lexicon.reader import Lexicon
from harpynet.network.sources import listed
from harpynet.text.readings import ABBREVIATIONS, roman_readings
from harpynet.text.spoken import likeliest_joins

NUMERAL = "numeral "  # begins the key of a Roman one
MOST_JOINS = 4  # pronunciations of each other reading


class Vocabulary(NamedTuple):
    """A word's *key* is its folded form, unless its capitals allow more ways to say it."""

    tokens: list[Token]  # those that can be said
    keys: list[str]  # one for each
    pronunciations: Lexicon  # by key
    guessed: frozenset[str]  # keys
    missing: tuple[str, ...]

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
