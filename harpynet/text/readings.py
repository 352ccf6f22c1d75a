"""Ways to say a word that its capitals or its neighbours suggest, and that folding would lose."""

import re

from harpynet.text.number_words import say_number, say_ordinal

# What each may stand for. A full stop after one of these need not end a sentence.
ABBREVIATIONS = {
    "mr": ["mister"],
    "mrs": ["missus", "misses"],
    "ms": ["miz", "miss"],
    "dr": ["doctor", "drive"],
    "st": ["saint", "street"],
    "mt": ["mount"],
    "prof": ["professor"],
    "capt": ["captain"],
    "col": ["colonel"],
    "gen": ["general"],
    "lt": ["lieutenant"],
    "sgt": ["sergeant"],
    "rev": ["reverend"],
    "jr": ["junior"],
    "sr": ["senior"],
    "vol": ["volume"],
    "vs": ["versus"],
    "etc": ["et cetera"],
    "e.g": ["for example"],
    "i.e": ["that is"],
}
_DIVISIONS = {"act", "book", "canto", "chapter", "part", "psalm", "scene", "section", "volume"}
_ROMAN = re.compile("m{0,3}(cm|cd|d?c{0,3})(xc|xl|l?x{0,3})(ix|iv|v?i{0,3})")
_DIGITS = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100, "d": 500, "m": 1000}


def roman_readings(written: str, previous: str, alone: bool) -> list[str]:
    """Of "Chapter XIV" and "Henry VIII's". `previous` is the word before, as it is written, and
    `alone` says that the word has a line to itself."""
    numeral, ending = re.fullmatch(r"(?s)(.*?)((?:['’][sS])?)", written).groups()  # type: ignore[union-attr]
    if not numeral or not _ROMAN.fullmatch(numeral.lower()):
        return []
    follows_name = previous.istitle() and previous.isalpha()
    is_evident = numeral.isupper() and (len(numeral) > 1 or follows_name or alone)
    if not is_evident and previous.lower() not in _DIVISIONS:
        return []
    values = [_DIGITS[letter] for letter in numeral.lower()]
    number = str(sum(-v if v < w else v for v, w in zip(values, [*values[1:], 0], strict=True)))
    ordinal = say_ordinal(number)[0]
    forms = [*say_number(number)[:2], f"the {ordinal}", ordinal]
    return [form + "'s" * bool(ending) for form in forms]
