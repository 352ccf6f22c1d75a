"""The words for numbers and their signs in each language that a grammar may be in.

num2words gives a number as it is counted. Before a noun it may take that noun's gender, so those
forms are added. English has many more ways, which are in spoken.py.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

ENGLISH = "en"


class NumberWords(NamedTuple):
    point: Sequence[str]  # before decimals
    minus: str
    hour: Sequence[str]  # between a time's hour and its minutes
    thousand: str  # a part of each number that has thousands
    signs: Mapping[str, Sequence[str]]
    variants: Sequence[tuple[str, str]] = ()  # a pattern, and what may stand for it


def _signs(*names: str) -> dict[str, list[str]]:
    return {sign: own.split("|") for sign, own in zip("%°€$£", names, strict=True)}


# fmt: off
NUMBER_WORDS = {
    "en": NumberWords(
        ["point"], "minus", [""], "thousand",
        _signs("percent|per cent", "degrees|degree", "euros|euro", "dollars|dollar",
               "pounds|pound")),
    "de": NumberWords(
        ["komma"], "minus", ["uhr"], "tausend",
        _signs("prozent", "grad", "euro", "dollar", "pfund"),
        [("^ein(?=hundert|tausend)", ""), *(("eins$", f"ein{e}") for e in ("", "e", "en", "er"))]),
    "es": NumberWords(
        ["coma", "punto"], "menos", ["y", ""], "mil",
        _signs("por ciento", "grados|grado", "euros|euro", "dólares|dólar", "libras|libra"),
        [(r"\buno$", "un"), ("(?<=i)uno$", "ún"), ("uno$", "una"), ("ientos", "ientas")]),
    "fr": NumberWords(
        ["virgule"], "moins", ["heures", "heure"], "mille",
        _signs("pour cent|pourcent", "degrés|degré", "euros|euro", "dollars|dollar",
               "livres|livre"),
        [("un$", "une")]),
    "it": NumberWords(
        ["virgola"], "meno", ["e"], "mil",
        _signs("per cento|percento", "gradi|grado", "euro", "dollari|dollaro", "sterline|sterlina"),
        [("uno$", "un"), ("uno$", "una")]),
    "ja": NumberWords(
        ["点"], "マイナス", ["時"], "千",
        _signs("パーセント", "度", "ユーロ", "ドル", "ポンド"),
        [("^零$", "ゼロ")]),
    "pt": NumberWords(
        ["vírgula"], "menos", ["e", "horas e"], "mil",
        _signs("por cento", "graus|grau", "euros|euro", "dólares|dólar", "libras|libra"),
        [("um$", "uma"), ("dois$", "duas"), ("entos", "entas"), ("deza(?=ss|n)", "deze"),
         ("catorze", "quatorze")]),
}
# fmt: on


def say_decimal(whole: int, decimals: str, language: str) -> list[str]:
    """A number with no sign, in a language other than English. The most usual form is first."""
    if not decimals:
        return list(_cardinals(whole, language))
    start, points = _cardinals(whole, language)[0], NUMBER_WORDS[language].point
    ends = [" ".join(_cardinals(int(digit), language)[0] for digit in decimals)]
    if len(decimals) == 2 and decimals[0] != "0":
        ends.append(_cardinals(int(decimals), language)[0])
    return [f"{start} {point} {end}" for end in ends for point in points]


@functools.lru_cache(maxsize=4096)
def _cardinals(number: int, language: str) -> tuple[str, ...]:
    from num2words import num2words  # slow to import

    # French has had "vingt-et-un" since 1990, and a hyphen matches a space anyway.
    forms = [num2words(number, lang=language).lower().replace(",", "").replace(" et ", "-et-")]
    for pattern, other in NUMBER_WORDS[language].variants:
        forms += [re.sub(pattern, other, form) for form in forms if re.search(pattern, form)]
    return tuple(dict.fromkeys(forms))
