"""Finds the numbers in running words, and their digits. text2num does the parsing."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

LANGUAGES = ("da", "de", "en", "es", "fr", "it", "nl", "pt")

_PUNCTUATION = re.compile(r"(\W*+)(.*\w|)(\W*)", re.DOTALL)
_SCALES = ("hundred", "thousand", "million", "billion")
_PLURAL = re.compile(r"(hundred|thousand|.+illion|third|.+th)s")  # "millions", "two thirds"
_FRACTION = re.compile(r"third|.+th")
_YEAR = re.compile(r"(1[6-9]|20) (\d\d|0 \d)")


class Numeral(NamedTuple):
    first: int
    end: int
    text: str


class _Token:
    """Follows text2num's Token protocol."""

    def __init__(self, word: str, apart: bool, excluded: bool) -> None:
        self._word, self._apart, self._excluded = word, apart, excluded

    def text(self) -> str:
        return self._word

    def nt_separated(self, previous: object) -> bool:
        return self._apart

    def not_a_number_part(self) -> bool:
        return self._excluded


def is_available() -> bool:
    """An Intel Mac gets at most text2num 2, which cannot find numbers in running words."""
    try:
        from text_to_num import find_numbers  # noqa: F401
    except ImportError:
        return False
    return True


def numerals_in(
    words: Sequence[str], language: str, kept: Collection[int] = ()
) -> Iterator[Numeral]:
    """Each run of words that is a number, as digits with the run's punctuation around them.

    No number runs across punctuation, or takes in a word whose place is in `kept`. A lone
    "one", "two", "first" or "second" is left, since it is often no number at all.
    """
    from text_to_num import find_numbers  # late, so that all else works without it

    if not words:
        return
    before, bare, after = zip(*map(_parts, words), strict=True)
    apart = [bool(before[n] or (n and after[n - 1])) for n in range(len(words))]
    is_english = language == "en"
    tokens = [
        _Token(word, apart[n], n in kept or (is_english and _only_looks_like_one(bare, n)))
        for n, word in enumerate(bare)
    ]
    found = [Numeral(one.start, one.end, one.text) for one in find_numbers(tokens, language)]
    if is_english:
        found = _with_years([_with_article(one, bare, apart) for one in found], bare, apart)
    for first, end, digits in found:
        yield Numeral(first, end, before[first] + digits + after[end - 1])


def _parts(word: str) -> tuple[str, str, str]:
    match = _PUNCTUATION.fullmatch(word)
    assert match
    return match[1], match[2].lower(), match[3]


def _only_looks_like_one(words: Sequence[str], place: int) -> bool:
    """The English words that text2num would take for numbers, and so change the meaning."""

    def at(offset: int) -> str:
        return words[place + offset] if 0 <= place + offset < len(words) else ""

    if at(0) == "second":  # "a thirty second timer"
        return at(-2) in ("a", "an", "for") or at(-3) in ("a", "an") or at(-1) == "one"
    if at(0) in _SCALES:  # "a few hundred", and "two point five million"
        is_vague = at(-1) in ("few", "several", "many", "couple", "some", "per")
        return is_vague or (at(0).endswith("illion") and "point" in (at(-2), at(-3)))
    if _FRACTION.fullmatch(at(0)) and at(-1) in ("one", "a"):
        return True
    return bool(_PLURAL.fullmatch(at(0))) or (at(0), at(1)) == ("o", "clock")


def _with_article(number: Numeral, words: Sequence[str], apart: Sequence[bool]) -> Numeral:
    """In "a hundred and five" the article is part of the number."""
    first = number.first
    if first and words[first - 1] == "a" and words[first] in _SCALES and not apart[first]:
        return number._replace(first=first - 1)
    return number


def _with_years(
    numbers: Sequence[Numeral], words: Sequence[str], apart: Sequence[bool]
) -> list[Numeral]:
    """Joins "nineteen eighty four" and "nineteen oh five", but nothing in a longer series."""
    all_series: list[list[Numeral]] = []
    for one in numbers:
        end = all_series[-1][-1].end if all_series else None
        if end is None or any(apart[end : one.first + 1]) or set(words[end : one.first]) - {"oh"}:
            all_series.append([one])
        else:
            all_series[-1] += [*(Numeral(n, n + 1, "0") for n in range(end, one.first)), one]
    joined = []
    for series in all_series:
        if _YEAR.fullmatch(digits := " ".join(one.text for one in series)):
            series = [Numeral(series[0].first, series[-1].end, digits.replace(" ", ""))]
        joined += series
    return joined
