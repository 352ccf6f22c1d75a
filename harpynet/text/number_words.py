"""English readings of numbers, money and times. Each function lists the most usual first."""

import functools
import re

CURRENCIES = {  # one and many of the unit, then of its hundredth
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "¥": ("yen", "yen", "sen", "sen"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
}

_SCALES = {"k": "thousand", "m": "million", "bn": "billion"}
_LONGEST_CARDINAL = 15  # digits; a longer number is read digit by digit


def say_number(text: str) -> list[str]:
    """An integer or a decimal, with or without commas between thousands; or a version, "1.2.3"."""
    whole, *decimals = text.split(".")
    if len(decimals) > 1:
        return [" point ".join(say_number(part)[0] for part in text.split("."))]
    if not decimals:
        return _integer(whole)
    starts = _quantity(whole) if whole.strip("0") else ["zero", "", "oh"]
    if not whole:
        starts = ["", "zero"]
    ends = say_digits(decimals[0])
    if len(decimals[0]) == 2:
        ends.append(_pair(int(decimals[0])))
    forms = [f"{start} point {end}".strip() for end in ends for start in starts]
    if whole.strip("0") and decimals[0] == "5":
        forms.append(f"{starts[0]} and a half")
    return _distinct(forms)


def say_amount(number: float) -> list[str]:
    """A quantity with its sign: never in pairs or digit by digit, as a year or a code may be."""
    digits = str(abs(number))
    forms = say_number(digits) if "." in digits else _quantity(digits)
    if "." not in digits and 1000 < abs(number) < 10_000 and number % 1000 and not number % 100:
        forms = [*forms, f"{_words(int(digits) // 100)} hundred"]
    signs = ["minus ", "negative "] if number < 0 else [""]
    return [sign + form for sign in signs for form in forms]


def say_digits(digits: str) -> list[str]:
    plain = " ".join(_words(int(digit)) for digit in digits)
    return _distinct([plain, plain.replace("zero", "oh")])


def say_ordinal(digits: str) -> list[str]:
    return _quantity(digits, "ordinal")


def say_fraction(top: int, bottom: int) -> list[str]:
    forms = [f"{_words(top)} {_words(bottom)}", f"{_words(top)} over {_words(bottom)}"]
    if top >= bottom:  # more likely "24/7" than a fraction
        return forms
    name = {2: "half", 4: "quarter", 100: "hundredth"}.get(bottom) or _words(bottom, "ordinal")
    if top > 1:
        return [f"{_words(top)} {name}s", *forms]
    return [f"one {name}", f"{'an' if bottom == 8 else 'a'} {name}", name, *forms]


def say_money(text: str) -> list[str]:
    """A number with its currency sign before or after, and perhaps a scale: "$2.5m"."""
    sign = text[0] if text[0] in CURRENCIES else text[-1]
    one, many, one_small, many_small = CURRENCIES[sign]
    amount = text.strip(sign).rstrip("kmbn")
    if scale := _SCALES.get(text.strip(sign)[len(amount) :]):
        return [f"{form} {scale} {many}" for form in say_number(amount)]
    whole, _, cents = amount.partition(".")
    if len(cents) not in (0, 2) or "." in cents:
        return [f"{form} {many}" for form in say_number(amount)]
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


def say_time(hours: int, minutes: int) -> list[str]:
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
        return say_digits(digits) + (_quantity(digits) if len(digits) == 2 else [])
    number, forms = int(digits), _quantity(digits)
    if 100 < number < 10_000 and number % 1000:
        hundreds, rest = divmod(number, 100)
        in_pairs = f"{_words(hundreds)} {_pair(rest) if rest else 'hundred'}"
        forms.insert(0 if 1100 <= number < 2000 or 2010 <= number < 2100 else 1, in_pairs)
    if len(digits) > 2:
        place = 0 if len(digits) > 4 and number % 100 else len(forms)
        forms[place:place] = say_digits(digits)
    return _distinct(forms)


def _quantity(digits: str, kind: str = "cardinal") -> list[str]:
    digits = digits.replace(",", "")
    if len(digits) > _LONGEST_CARDINAL:
        return say_digits(digits)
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
