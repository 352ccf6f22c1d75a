"""How English speakers say tokens that hold digits, signs or several words.

A token is scanned into parts ("b12" into "b" and "12"), each part has a few readings, and the
readings are joined. The name of a letter is written as CMUdict writes it, with a full stop.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from harpynet.text.number_words import (
    CURRENCIES,
    say_digits,
    say_fraction,
    say_money,
    say_number,
    say_ordinal,
    say_time,
)

MAX_FORMS = 8
MAX_LENGTH = 400  # characters; nobody says a longer token, and it is slow to work out

_SIGNS = {
    "&": ["and"],
    "%": ["percent"],
    "+": ["plus"],
    "=": ["equals"],
    "@": ["at"],
    "°": ["degrees", "degree"],
    "#": ["number", "sharp", "hash"],
    "*": ["star"],
} | {sign: [names[1], names[0]] for sign, names in CURRENCIES.items()}
_UNITS = {  # read in full after a number
    "kg": ["kilograms", "kilogram", "kilos"],
    "g": ["grams", "gram"],
    "mg": ["milligrams", "milligram"],
    "km": ["kilometers", "kilometer"],
    "m": ["meters", "meter"],
    "cm": ["centimeters", "centimeter"],
    "mm": ["millimeters", "millimeter"],
    "l": ["liters", "liter"],
    "ml": ["milliliters", "milliliter"],
    "oz": ["ounces", "ounce"],
    "lb": ["pounds", "pound"],
    "ft": ["feet", "foot"],
    "mph": ["miles per hour"],
    "min": ["minutes", "minute"],
    "gb": ["gigabytes", "gigabyte"],
    "mb": ["megabytes", "megabyte"],
    "°c": ["degrees celsius", "degrees c."],
    "°f": ["degrees fahrenheit", "degrees f."],
}

_CURRENCY = f"[{''.join(CURRENCIES)}]"
_INTEGER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_NUMBER = rf"(?:{_INTEGER}(?:\.\d+)*|(?<![\w.])\.\d+)"
# Matched against the token with every letter or mark outside ASCII replaced by an "x".
_PART = re.compile(
    rf"""
      (?P<minus> (?<!\S) - (?= {_CURRENCY}? \.? \d) )
    | (?P<money> {_CURRENCY} {_NUMBER} (?: (?:k|m|bn) \b)? | {_NUMBER} {_CURRENCY} )
    | (?P<time> (?<![\d:]) (?:[01]?\d|2[0-4]) : [0-5]\d (?![\d:]) )
    | (?P<telephone> (?<!\d) (?:\d{{1,3}}-)* \d{{3}} - \d{{4}} (?!\d) )
    | (?P<fraction> (?<![\d/]) [1-9]\d? / (?:[2-9]|10|16|32|100) (?![\d/]) )
    | (?P<ordinal> {_INTEGER} (?:st|nd|rd|th) \b )
    | (?P<plural> \d+ '? s \b )
    | (?P<number> {_NUMBER} )
    | (?P<unit> (?: (?<=\d) | (?<=\d[-\s]) ) (?:{"|".join(_UNITS)}) \b )
    | (?P<initials> (?<![a-z]) [a-z] (?: [.&] [a-z] (?![a-z]) )+ )
    | (?P<dot> (?<=\w) \. (?=[a-z]) )
    | (?P<dash> (?<=\d) - (?=\d) )
    | (?P<letters> [a-z]+ (?: '[a-z]+ )* )
    | (?P<numbered> \# (?=\d) )
    | (?P<sign> \S )
    """,
    re.VERBOSE,
)


def spoken_forms(word: str) -> list[list[str]]:
    """The ways to say a folded token, the most usual first. A plain word is its own only form."""
    if len(word) > MAX_LENGTH:
        return [[word]]
    word = re.sub(rf"({_CURRENCY})-(?=\d)", r"-\1", word)
    masked = "".join("x" if c > "\x7f" and _is_letter(c) else c for c in word)
    parts = [_readings(word, match) for match in _PART.finditer(masked)]
    forms = likeliest_joins([[form.split() for form in part] for part in parts], MAX_FORMS)
    return [list(form) for form in forms if form]


def likeliest_joins(parts: Iterable[Sequence[Sequence[str]]], limit: int) -> list[tuple[str, ...]]:
    """Ways to take one choice from each part. Those with the least sum of ranks come first."""
    joins: dict[tuple[str, ...], int] = {(): 0}
    for choices in parts:
        ranked = sorted(
            (
                (rank + step, (*start, *choice))
                for start, rank in joins.items()
                for step, choice in enumerate(choices[:limit])
            ),
            key=lambda join: join[0],
        )
        joins = {}
        for rank, join in ranked:
            if len(joins) < limit:
                joins.setdefault(join, rank)
    return list(joins)


def spelled_out(letters: str) -> list[str]:
    return [f"{letter}." for letter in letters]


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM" or character in "\u200c\u200d"


def _readings(word: str, part: re.Match[str]) -> list[str]:
    start, end = part.span()
    text = word[start:end]
    match part.lastgroup:
        case "minus":
            return ["minus", "negative"]
        case "money":
            return say_money(text)
        case "time":
            return say_time(*map(int, text.split(":")))
        case "telephone":
            return say_digits(text.replace("-", ""))
        case "fraction":
            return say_fraction(*map(int, text.split("/")))
        case "ordinal":
            return say_ordinal(text[:-2])
        case "plural":  # "nineties" sounds like "ninety's", and so on for every number
            numbers = say_number(text.rstrip("'s"))
            return [f"{number}'s" for number in numbers[:2]] + [f"{numbers[0]} s."]
        case "number":
            return say_number(text)
        case "unit":
            return [*_UNITS[text], " ".join(spelled_out(text.lstrip("°")))]
        case "initials":
            return [
                " and ".join(" ".join(spelled_out(x.replace(".", ""))) for x in text.split("&"))
            ]
        case "dot":
            return ["dot", ""]
        case "numbered":
            return ["number", "", "hash"]
        case "dash":
            return ["", "to", "dash"]
        case "letters":
            beside = word[max(start - 1, 0) : start] + word[end : end + 1]
            if len(text) > 3 or not text.isalpha() or not any(map(str.isdecimal, beside)):
                return [text]
            spelled = " ".join(spelled_out(text))
            return [spelled] if len(text) == 1 else [spelled, text]
    is_punctuation = unicodedata.category(text)[0] in "PC"
    return _SIGNS.get(text, ["" if is_punctuation else text])
