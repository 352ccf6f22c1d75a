"""The figures that a model may write for spoken words: "25" for "twenty five", "$5" for "five
dollars". It is spoken.py the other way round.

Numbers have no end, so a long one is several figures, each of which says what may follow it:

    three point │ one │ four        ten │ thirty        twelve thousand │ and six
       3.       │  1  │  4          10: │   30                12,       │   006
"""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from harpynet.text.number_words import ENGLISH, NUMBER_WORDS
from harpynet.text.spoken import say_amount, say_ordinal, spoken_forms
from harpynet.text.words import by_character

# Between words, or inside a number and before any digits, minutes or cents, the last two digits
# of a larger number, or its last three.
Place = Literal["between", "digits", "pair", "tens", "group"]
Parts = tuple[str, ...]

ASIDE = 1.0  # nats for a less usual reading, so that "15" is "fifteen" sooner than "one five"
_USUAL = *range(-100, 1000), *(whole + 0.5 for whole in range(100))
_ROUND = *range(1000, 10_000, 100), *range(10_000, 1_000_000, 1000)
# English says the other numbers in several words, and so can make them of several figures.
_ENGLISH_THOUSANDS = tuple(sorted({*_ROUND, *range(1900, 2100)}))
_THOUSANDS = tuple(sorted({*_ROUND, *range(1000, 10_000)}))


class Figure(NamedTuple):
    text: str  # it begins with a space if it begins a word
    leads_to: Place
    cost: float = 0.0


def parts_of(words: str) -> Parts:
    """The same for "vingt-cinq" and "vingt cinq"."""
    return tuple(by_character(words.replace("-", " ").split()))


class Figures:
    """Of the phrases that a vocabulary can make. `runs` are those of several digits that the
    model writes as one piece."""

    def __init__(self, vocabulary: Iterable[str], language: str, runs: Collection[str]) -> None:
        self._known = {part for word in vocabulary for part in parts_of(word)}
        self._language, self._words = language, NUMBER_WORDS[language]
        self._figures: dict[tuple[Place, Parts], list[Figure]] = defaultdict(list)
        self._beginnings: set[tuple[Place, Parts]] = set()

        signs = ((sign, name) for sign, names in self._words.signs.items() for name in names)
        self._signs = [(s, name) for s, name in signs if self._known.issuperset(parts_of(name))]
        has_thousands = any(self._words.thousand in part for part in self._known)
        thousands = _ENGLISH_THOUSANDS if language == ENGLISH else _THOUSANDS
        large = thousands if has_thousands else range(1100, 10_000, 100)
        for number, said in itertools.chain(_amounts(_USUAL, language), _amounts(large, language)):
            if self._known.issuperset(said):
                self._add_amount(number, said)
        self._add_digits(runs)
        for (sign, name), space in itertools.product(self._signs, ("", " ")):
            self._add("between", parts_of(name), space + sign)  # after a number in several parts
        if language == ENGLISH:
            for said, text in _english_figures():
                self._add("between", said, text)

    def begins(self, place: Place, said: Parts) -> bool:
        return (place, said) in self._beginnings

    def of(self, place: Place, said: Parts) -> list[Figure]:
        return self._figures.get((place, said), [])

    def _add(
        self, place: Place, said: Parts, text: str, leads_to: Place = "between", cost: float = 0.0
    ) -> None:
        if self._known.issuperset(said):
            self._figures[place, said].append(Figure(text, leads_to, cost))
            self._beginnings.update((place, said[:n]) for n in range(1, len(said) + 1))

    def _add_amount(self, number: float, said: Parts) -> None:
        def add(more: str, text: str, leads_to: Place = "between", cost: float = 0.0) -> None:
            if self._known.issuperset(_parts(more)):
                self._add("between", said + _parts(more), f" {text}", leads_to, cost)

        words, is_english = self._words, self._language == ENGLISH
        point, comma = ".," if self._language in (ENGLISH, "ja") else ",."
        grouped = f"{number:,}".translate({ord("."): point, ord(","): comma})
        for text in dict.fromkeys([str(number), grouped]):
            add("", text)
            for sign, name in self._signs:
                add(name, text + sign if sign in "%°" else sign + text)
        if not isinstance(number, int):
            return
        for name, mark in itertools.product(words.point, dict.fromkeys([point, "."])):
            if number < 1000:
                add(name, f"{number}{mark}", "digits")
        if number >= 1000 and not number % 1000:
            add("", grouped[:-3], "group")
        if 1000 <= number < 10_000 and not number % 100:
            add("", str(number // 100), "tens")
        if 0 < number < 1000:
            for start in (), ("and",), ("e",):
                self._add("group", start + said, f"{number:03}")
                if number < 100:
                    self._add("tens", start + said, f"{number:02}")
            for sign in "€$£" * is_english:
                for name, link in itertools.product(words.signs[sign], ("", " and")):
                    add(name + link, f"{sign}{number}.", "pair")
                add("", f"{sign}{number}.", "pair", ASIDE)
        if 0 <= number <= 24:
            for name, mark in itertools.product(words.hour, ":.h"):
                add(name, f"{number}{mark}", "pair", ASIDE * (mark == "."))
            add("o'clock", f"{number}:00")
            add("heures", f"{number}h")
            for half in "am", "pm":
                add(half, f"{number}{half}")
        if 0 < number < 100:
            self._add_pair(number, said)

    def _add_pair(self, number: int, said: Parts) -> None:
        """Minutes or cents."""
        text = f"{number:02}"
        if self._language != ENGLISH:
            for end in ("", " uhr") if self._language == "de" else ("",):
                self._add("pair", said, text + end)
            return
        for start in [()] if number > 9 else [("oh",), ("zero",)]:
            self._add("pair", start + said, text)
        for name in "cents", "cent", "pence":
            self._add("pair", (*said, name), text)

    def _add_digits(self, runs: Collection[str]) -> None:
        """Said one at a time, as in a code or after a point."""
        names = {str(digit): [say_amount(digit, self._language)[0]] for digit in range(10)}
        names["0"] += ["oh"] * (self._language == ENGLISH)
        for run in (*names, *runs):
            cost = ASIDE * (len(run) > 1)
            for words in itertools.product(*(names[digit] for digit in run)):
                said = parts_of(" ".join(words))
                self._add("between", said, f" {run}", "digits", ASIDE)
                if cost:
                    self._add("between", said, f" {run}", "between", cost)
                for text in run, f"-{run}":
                    self._add("digits", said, text, "digits")
                    self._add("digits", said, text)
                for name in self._words.signs["%"]:
                    self._add("digits", said + parts_of(name), f"{run}%")


_parts = functools.cache(parts_of)


@functools.lru_cache(maxsize=6)
def _amounts(numbers: Collection[float], language: str) -> list[tuple[float, Parts]]:
    return [(number, parts_of(form)) for number in numbers for form in say_amount(number, language)]


@functools.cache
def _english_figures() -> list[tuple[Parts, str]]:
    return [(parts_of(said), f" {text}") for said, text in _ordinals_and_years()]


def _ordinals_and_years() -> Iterator[tuple[str, str]]:
    for number in range(1, 101):
        said = say_ordinal(str(number))[0]
        yield said, f"{number}{said[-2:]}"
    for year in map(str, range(1001, 2100)):
        forms = (" ".join(form) for form in spoken_forms(year)[:2])
        yield from ((form, year) for form in forms if not re.search("thousand|hundred", form))
