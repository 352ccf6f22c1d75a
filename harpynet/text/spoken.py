"""How tokens that hold digits, signs or several words are said, above all in English.

A token is scanned into parts ("b12" into "b" and "12"), each part has a few readings, and the
readings are joined. The name of a letter is written as CMUdict writes it, with a full stop.
"""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence

from harpynet.text.number_words import ENGLISH, NUMBER_WORDS, say_decimal

# ── Numbers, money and times. Each function lists the most usual reading first ────────────────────

_CURRENCIES = {  # one and many of the unit, then of its hundredth
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "¥": ("yen", "yen", "sen", "sen"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
}

_SCALES = {"k": "thousand", "m": "million", "bn": "billion"}
_LONGEST_CARDINAL = 15  # digits; a longer number is read digit by digit


def _say_number(text: str) -> list[str]:
    """An integer or a decimal, with or without commas between thousands; or a version, "1.2.3"."""
    whole, *decimals = text.split(".")
    if len(decimals) > 1:
        return [" point ".join(_say_number(part)[0] for part in text.split("."))]
    if not decimals:
        return _integer(whole)
    starts = _quantity(whole) if whole.strip("0") else ["zero", "", "oh"]
    if not whole:
        starts = ["", "zero"]
    ends = _say_digits(decimals[0])
    if len(decimals[0]) == 2:
        ends.append(_pair(int(decimals[0])))
    forms = [f"{start} point {end}".strip() for end in ends for start in starts]
    if whole.strip("0") and decimals[0] == "5":
        forms.append(f"{starts[0]} and a half")
    return _distinct(forms)


def say_amount(number: float, language: str = ENGLISH) -> list[str]:
    """A quantity with its sign: never in pairs or digit by digit, as a year or a code may be."""
    digits = str(abs(number))
    if language != ENGLISH:
        whole, _, decimals = digits.partition(".")
        sign = f"{NUMBER_WORDS[language].minus} " * (number < 0)
        return [sign + form for form in say_decimal(int(whole), decimals, language)]
    forms = _say_number(digits) if "." in digits else _quantity(digits)
    if "." not in digits and 1000 < abs(number) < 10_000 and number % 1000 and not number % 100:
        forms = [*forms, f"{_words(int(digits) // 100)} hundred"]
    signs = ["minus ", "negative "] if number < 0 else [""]
    return [sign + form for sign in signs for form in forms]


def _say_digits(digits: str) -> list[str]:
    plain = " ".join(_words(int(digit)) for digit in digits)
    return _distinct([plain, plain.replace("zero", "oh")])


def say_ordinal(digits: str) -> list[str]:
    return _quantity(digits, "ordinal")


def _say_fraction(top: int, bottom: int) -> list[str]:
    forms = [f"{_words(top)} {_words(bottom)}", f"{_words(top)} over {_words(bottom)}"]
    if top >= bottom:  # more likely "24/7" than a fraction
        return forms
    name = {2: "half", 4: "quarter", 100: "hundredth"}.get(bottom) or _words(bottom, "ordinal")
    if top > 1:
        return [f"{_words(top)} {name}s", *forms]
    return [f"one {name}", f"{'an' if bottom == 8 else 'a'} {name}", name, *forms]


def _say_money(text: str) -> list[str]:
    """A number with its currency sign before or after, and perhaps a scale: "$2.5m"."""
    sign = text[0] if text[0] in _CURRENCIES else text[-1]
    one, many, one_small, many_small = _CURRENCIES[sign]
    amount = text.strip(sign).rstrip("kmbn")
    if scale := _SCALES.get(text.strip(sign)[len(amount) :]):
        return [f"{form} {scale} {many}" for form in _say_number(amount)]
    whole, _, cents = amount.partition(".")
    if len(cents) not in (0, 2) or "." in cents:
        return [f"{form} {many}" for form in _say_number(amount)]
    counts = _quantity(whole or "0")
    units = [f"one {one}", f"a {one}"] if counts == ["one"] else [f"{n} {many}" for n in counts]
    if not (hundredths := int(cents or 0)):
        return units
    change = f"{_words(hundredths)} {one_small if hundredths == 1 else many_small}"
    if counts == ["zero"]:
        return [change]
    return [
        f"{units[0]} and {change}",
        f"{counts[0]} {_pair(hundredths)}",
        f"{units[0]} {change}",
        f"{units[-1]} {_words(hundredths)}",
    ]


def _say_time(hours: int, minutes: int) -> list[str]:
    clock, next_hour = _words(hours % 12 or 12), _words(hours % 12 + 1)
    if minutes == 0:
        military = [f"{_pair(hours)} hundred"] if hours > 12 else []
        return _distinct([f"{clock} o'clock", _words(hours), *military, clock])
    forms = [f"{_words(hours)} {_pair(minutes)}", f"{clock} {_pair(minutes)}"]
    if minutes % 5 == 0:
        distance = min(minutes, 60 - minutes)
        span = {15: "quarter", 30: "half"}.get(distance) or _words(distance)
        forms.append(f"{span} past {clock}" if minutes <= 30 else f"{span} to {next_hour}")
        if span == "quarter":
            forms.append(f"a {forms[-1]}")
    return _distinct(forms)


def _integer(digits: str) -> list[str]:
    """Bare digits may be a quantity, a year, a room number or a code."""
    if "," in digits:
        return _quantity(digits)
    if len(digits) > _LONGEST_CARDINAL or int(digits[0]) == 0:
        return _say_digits(digits) + (_quantity(digits) if len(digits) == 2 else [])
    number, forms = int(digits), _quantity(digits)
    if 100 < number < 10_000 and number % 1000:
        hundreds, rest = divmod(number, 100)
        in_pairs = f"{_words(hundreds)} {_pair(rest) if rest else 'hundred'}"
        forms.insert(0 if 1100 <= number < 2000 or 2010 <= number < 2100 else 1, in_pairs)
    if len(digits) > 2:
        place = 0 if len(digits) > 4 and number % 100 else len(forms)
        forms[place:place] = _say_digits(digits)
    return _distinct(forms)


def _quantity(digits: str, kind: str = "cardinal") -> list[str]:
    digits = digits.replace(",", "")
    if len(digits) > _LONGEST_CARDINAL:
        return _say_digits(digits)
    british = _words(int(digits), kind)
    forms = [british.replace(" and ", " "), british]
    return _distinct([*forms, re.sub("^one ", "a " if kind == "cardinal" else "", british)])


def _pair(number: int) -> str:
    """The last two digits of a year, a time or a price."""
    return _words(number) if number > 9 else f"oh {_words(number)}"


@functools.lru_cache(maxsize=4096)
def _words(number: int, kind: str = "cardinal") -> str:
    from num2words import num2words  # slow to import, and most vocabularies have no digits

    return num2words(number, to=kind).replace(",", "").replace("-", " ")


def _distinct(forms: list[str]) -> list[str]:
    return list(dict.fromkeys(forms))


# ── Tokens ────────────────────────────────────────────────────────────────────────────────────────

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
} | {sign: [names[1], names[0]] for sign, names in _CURRENCIES.items()}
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

_CURRENCY = f"[{''.join(_CURRENCIES)}]"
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
# The same for other languages, which have a comma before decimals and a stop between thousands.
_PLAIN_PART = re.compile(
    rf"""
      (?P<minus> (?<!\S) - (?=\d) )
    | (?P<time> (?<![\d:]) (?P<hours> [01]?\d|2[0-4]) : (?P<minutes> [0-5]\d) (?![\d:]) )
    | (?P<number> (?P<currency> {_CURRENCY})?
        (?P<whole> [1-9]\d?\d? (?:\.\d{{3}}){{1,4}} (?!\d) | 0 | \d{{1,{_LONGEST_CARDINAL}}} )
        (?: [.,] (?P<decimals> \d+) )? )
    | (?P<letters> [a-z]+ (?: '[a-z]+ )* )
    | (?P<sign> \S )
    """,
    re.VERBOSE,
)


def spoken_forms(word: str, language: str = ENGLISH) -> list[list[str]]:
    """The ways to say a folded token, the most usual first. A plain word is its own only form."""
    if len(word) > MAX_LENGTH:
        return [[word]]
    word = re.sub(rf"({_CURRENCY})-(?=\d)", r"-\1", word)
    masked = "".join("x" if c > "\x7f" and _is_letter(c) else c for c in word)
    if language == ENGLISH:
        parts = [_readings(word, match) for match in _PART.finditer(masked)]
    else:
        parts = [_readings_in(language, word, match) for match in _PLAIN_PART.finditer(masked)]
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
            return _say_money(text)
        case "time":
            return _say_time(*map(int, text.split(":")))
        case "telephone":
            return _say_digits(text.replace("-", ""))
        case "fraction":
            return _say_fraction(*map(int, text.split("/")))
        case "ordinal":
            return say_ordinal(text[:-2])
        case "plural":  # "nineties" sounds like "ninety's", and so on for every number
            numbers = _say_number(text.rstrip("'s"))
            return [f"{number}'s" for number in numbers[:2]] + [f"{numbers[0]} s."]
        case "number":
            return _say_number(text)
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


def _readings_in(language: str, word: str, part: re.Match[str]) -> list[str]:
    text, words = word[part.start() : part.end()], NUMBER_WORDS[language]
    match part.lastgroup:
        case "minus":
            return [words.minus]
        case "time":
            hours, minutes = (say_amount(int(part[n]), language) for n in ("hours", "minutes"))
            end = minutes[0] if int(part["minutes"]) else ""
            links = [link if end else re.sub(r"\b[ey]$", "", link) for link in words.hour]
            return [f"{hour} {link} {end}" for hour in hours for link in links]
        case "number":
            whole = int(part["whole"].replace(".", ""))
            forms = say_decimal(whole, part["decimals"] or "", language)
            units = words.signs.get(part["currency"], [""])
            return [f"{form} {unit}" for form in forms for unit in units]
        case "letters":
            return [text]
    return list(words.signs.get(text, ["" if unicodedata.category(text)[0] in "PC" else text]))


# ── Readings that capitals or neighbours suggest, and that folding would lose ─────────────────────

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
    forms = [*_say_number(number)[:2], f"the {ordinal}", ordinal]
    return [form + "'s" * bool(ending) for form in forms]
