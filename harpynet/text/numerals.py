"""Finds the numbers in running words, and their digits.

text2num does the parsing, and takes as many words as it can: "one hundred and two hundred" is 102
and 100 to it. Words are never wrong, so whatever may be read in two ways is left as it was said.
"""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple


class _Idiom(NamedTuple):
    """Patterns for the words that a language puts around its numbers."""

    scale: str  # words that multiply the number before them
    conjunction: str
    between: str
    link: str  # the others that join the ends of a range
    point: str
    part: str  # beside one of these, a number is only a part of an amount
    vague: str  # before a scale, as in "a few hundred" and "per cent"
    homonym: str = ""  # alone, it is as often another word


# fmt: off
_IDIOMS = {
    "da": _Idiom(r"hundreder?|tusind(er?)?|\w+illi(on|ard)(er)?", "og", "mellem", "til|eller",
                 "komma", r"halvt?|kvart|\w+dele?", "par|flere|mange|nogle|få|af"),
    "de": _Idiom(r"hunderte?|tausende?|\w+illi(on|arde)(en|n)?", "und", "zwischen", "bis|oder",
                 "komma", r"halbe?n?|einhalb|(drit|vier|fünf|sechs|sieb|ach|neun|zehn)tel",
                 "paar|mehrere|einige|viele|wenige|von|vom", "acht"),
    "en": _Idiom(r"hundred|thousand|\w+illion", "and", "between", "to|or|through|till",
                 "point", r"halves|quarters?|dozen|thirds|(four|fif|six|eigh|nin|\w+[ne])ths|"
                 r"(twen|thir|for|fif|six|seven|eigh|nine)ties|hundred(th)?s|thousandths",
                 "half|of"),
    "es": _Idiom(r"cien(tos?)?|mil(es)?|\w+ill(ón|ones)", "y", "entre", "a|o|u|hasta",
                 "coma|punto", "medi[oa]|tercios?|cuartos?", "por|de|unos|varios|algunos"),
    "fr": _Idiom(r"cents?|milles?|\w+illi(on|ard)s?", "et", "entre", "à|ou",
                 "virgule", "demie?|tiers|quarts?", "pour|de|des|quelques|plusieurs", "neuf"),
    "it": _Idiom(r"cento|mille|mila|\w+ili(on[ei]|ard[oi])", "e", "tra|fra", "a|o",
                 "virgola", "mezz[oa]|quart[oi]", "per|di|qualche|alcuni", "sei|venti"),
    "nl": _Idiom(r"honderd(en)?|duizend(en)?|\w+ilj(oen|ard)(en)?", "en", "tussen", "tot|of|à",
                 "komma", "half|halve|kwart", "paar|enkele|vele|van", "acht"),
    "pt": _Idiom(r"cem|cento|mil|\w+ilh(ão|ões)", "e", "entre", "a|ou|até",
                 "vírgula", "mei[oa]|terços?|quartos?", "por|de|uns|vários|alguns"),
}
# fmt: on
LANGUAGES = tuple(_IDIOMS)

_PUNCTUATION = re.compile(r"(\W*+)(.*\w|)(\W*)", re.DOTALL)
_SMALLEST = 3  # a lone "one", "two", "first" or "second" is often no number at all
_LONGEST_RANGE = 40  # words
_SCALES = (10**9, 10**6, 1000, 100)

# English
_YEAR = re.compile(r"(1[6-9]|20) (\d\d|0 \d)")
_YEAR_OR_ESTIMATE = re.compile(r"1[6-9] (1[7-9]|2[05])|20 ([2-5]0|25)")  # "twenty thirty people"
_MONTH = r"(jan|febr)uary|march|april|may|june|july|august|(septem|octo|novem|decem)ber"
_BEFORE_YEAR = rf"in|since|by|until|year|{_MONTH}"
_COUNTED = r"(?!(wa|ha|thi|it|hi)s$)\w\w+[^su']s|people|percent|per|men|women|children|feet|grand"


class Numeral(NamedTuple):
    first: int
    end: int
    text: str


class _Number(NamedTuple):
    first: int
    end: int
    text: str
    value: float
    is_ordinal: bool = False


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
    """Each run of words that is surely a number, as digits with the run's punctuation around them.

    No number runs across punctuation, or takes in a word whose place is in `kept`.
    """
    if not words:
        return
    text = (_EnglishText if language == "en" else _Text)(words, language, kept)
    for series in text.series():
        for first, end, digits, *_ in text.written(series):
            yield Numeral(first, end, text.opening[first] + digits + text.closing[end - 1])


class _Text:
    """A *series* is numbers with at most a linking word between them. They are judged together."""

    def __init__(self, words: Sequence[str], language: str, kept: Collection[int]) -> None:
        self.language, self.idiom = language, _IDIOMS[language]
        self.opening, self.cased, self.closing = zip(*map(_parts, words), strict=True)
        self.words = [word.lower() for word in self.cased]
        # Whether there is punctuation, or the text's edge, before each word and after the last.
        self.apart = [
            True,
            *(bool(a or b) for a, b in zip(self.closing, self.opening[1:], strict=False)),
            True,
        ]
        self.excluded = set(kept)

    def has(self, place: int, *patterns: str) -> bool:
        is_inside = 0 <= place < len(self.words)
        return is_inside and bool(re.fullmatch("|".join(patterns), self.words[place]))

    def follows(self, place: int, *patterns: str) -> bool:
        """Whether such a word comes just before `place`, with no punctuation between."""
        return not self.apart[place] and self.has(place - 1, *patterns)

    def goes_on(self, end: int, *patterns: str) -> bool:
        return not self.apart[end] and self.has(end, *patterns)

    def numbers(self) -> list[_Number]:
        from text_to_num import find_numbers  # late, so that all else works without it

        tokens = [_Token(w, self.apart[n], n in self.excluded) for n, w in enumerate(self.words)]
        found = find_numbers(tokens, self.language, threshold=0)
        return [_Number(one.start, one.end, one.text, one.value, one.is_ordinal) for one in found]

    def series(self) -> list[list[_Number]]:
        for series in self.grouped():
            if self.opens_range(series[0]):
                self.cut_range(series)
        return self.grouped()

    def grouped(self) -> list[list[_Number]]:
        idiom = self.idiom
        found: list[list[_Number]] = []
        for one in self.numbers():
            end = found[-1][-1].end if found else -2
            is_linked = one.first == end + 1 and self.has(
                end, idiom.conjunction, idiom.link, idiom.point
            )
            # Only a comma may stand in "five, ten thousand".
            is_next = one.first == end and (
                not self.apart[end]
                or (self.closing[end - 1] == "," and _shares_scale(found[-1][-1], one))
            )
            if is_next or is_linked:
                found[-1].append(one)
            else:
                found.append([one])
        return found

    def opens_range(self, one: _Number) -> bool:
        return any(self.has(one.first - back, self.idiom.between) for back in (1, 2))  # "about"

    def cut_range(self, series: list[_Number]) -> None:
        """A number may have taken in the range's "and". Unless just one "and" has a number before
        it and a greater one after it, the range stays in words."""
        span = range(series[0].first, series[-1].end)
        cuts = [n for n in span if self.has(n, self.idiom.conjunction)]
        if set(cuts) <= {one.end for one in series}:
            return
        sound = [
            cut
            for cut in (cuts if len(span) <= _LONGEST_RANGE else ())
            if self.value_of(span.start, cut) < self.value_of(cut + 1, span.stop)
        ]
        self.excluded.update(sound if len(sound) == 1 else span)

    def value_of(self, first: int, end: int) -> float:
        """NaN, unless these words are one number."""
        found = type(self)(self.words[first:end], self.language, ()).numbers()
        return found[0].value if [one[:2] for one in found] == [(0, end - first)] else math.nan

    def written(self, series: list[_Number]) -> list[_Number]:
        """Those to write in digits, which is all of them or none."""
        first, last, idiom = series[0], series[-1], self.idiom
        if self.is_part(first.first, last.end) or any(map(self.is_name, series)):
            return []
        if len(series) == 2 and first.end == last.first == last.end - 1 and first.value % 1:
            return [first] if self.has(last.first, idiom.scale) else []  # "2.5 million"
        # Numbers with nothing between them may be a time, a price, an estimate or a code.
        runs: list[list[_Number]] = []
        for one in series:
            if runs and runs[-1][-1].end == one.first:
                runs[-1].append(one)
            else:
                runs.append([one])
        readings = [self.side_by_side(run) if run[1:] else self.alone(run[0]) for run in runs]
        numbers = list(itertools.chain(*readings))
        is_doubtful = any(itertools.starmap(self.may_be_one, itertools.pairwise(series)))
        return numbers if all(readings) and not is_doubtful else []

    def may_be_one(self, low: _Number, high: _Number) -> bool:
        """Whether two neighbours may be parts of one number, or share a word."""
        is_sum = low.value % 100 == 0 and self.has(low.end, self.idiom.conjunction)
        return (
            _shares_scale(low, high)
            or self.has(low.end, self.idiom.point)
            or (is_sum and not self.opens_range(low))
        )

    def is_part(self, first: int, end: int) -> bool:
        """Of a larger amount: "three and a half", "point five", "$5 million", "two fifths"."""
        idiom, digits = self.idiom, r".*\d"
        rest = end + 1 + self.has(end + 1, "a|en|een|ein|un")
        return (
            self.follows(first, idiom.point, idiom.scale, digits)
            or (self.follows(first, idiom.conjunction) and self.has(first - 2, idiom.scale))
            or self.goes_on(end, idiom.part, idiom.scale, digits)
            or (self.goes_on(end, idiom.conjunction) and self.has(rest, idiom.part, "half"))
        )

    def is_name(self, one: _Number) -> bool:
        """A model that writes capitals marks "Seven Eleven" and "Fifth Avenue" with them."""
        word = self.cased[one.first]
        if not word[0].isupper() or word.isupper():
            return False
        if one.first and not re.search("[.?!:]", self.closing[one.first - 1]):
            return True
        is_noun_next = self.language == "de"  # which has a capital anyway
        return not (is_noun_next or self.apart[one.end]) and self.cased[one.end][:1].isupper()

    def alone(self, one: _Number) -> list[_Number]:
        idiom, places = self.idiom, range(one.first, one.end)
        points = [n for n in places if self.has(n, idiom.point)]
        is_doubtful = (
            (len(places) == 1 and (one.value < _SMALLEST or self.has(one.first, idiom.homonym)))
            or (self.has(one.first, idiom.scale) and not self.stands_for_itself(one))
            or (one.is_ordinal and not self.is_rank(one))
            or (points and self.has(one.end - 1, idiom.scale))
            # text2num gives 701 for the first two words of "sept cents et cent mille".
            or (self.has(one.end, idiom.conjunction) and self.value_of(*one[:2]) != one.value)
        )
        return [] if is_doubtful else [one]

    def stands_for_itself(self, scale: _Number) -> bool:
        """Whether "cent" is 100 here, as it is not in "pour cent", nor "millions" in any place."""
        is_vague = self.follows(scale.first, self.idiom.vague, self.idiom.part)
        return (
            scale.value < 10**6 and not is_vague and not self.has(scale.first, ".*(s|en|er|te|de)")
        )

    def is_rank(self, ordinal: _Number) -> bool:
        """Ordinals are also fractions, weekdays, rooms and verbs. Only English's are told apart."""
        return False

    def side_by_side(self, run: list[_Number]) -> list[_Number]:
        """Digits said one at a time, and counting."""
        are_digits = all(re.fullmatch(r"0*\d", one.text) for one in run)
        is_counting = all(b.value - a.value == 1 for a, b in itertools.pairwise(run))
        is_plain = len(run) > 2 and not any(one.is_ordinal for one in run)
        return run if is_plain and (are_digits or is_counting) else []


class _EnglishText(_Text):
    """Adds "a hundred", "oh", ordinals and years."""

    def numbers(self) -> list[_Number]:
        for n, word in enumerate(self.words):
            if (
                word.endswith("s")  # "tens of millions"
                or (word == "o" and self.has(n + 1, "clock"))
                or (word == "and" and not self.follows(n, self.idiom.scale))
                or (word == "second" and self.has(n - 2, "an?|for|every"))  # a thirty second timer
            ):
                self.excluded.add(n)
        numbers: list[_Number] = []
        for one in super().numbers():
            if self.has(one.first, self.idiom.scale) and self.follows(one.first, "a"):
                one = one._replace(first=one.first - 1)
            gap = range(numbers[-1].end if numbers else one.first, one.first)
            if all(self.goes_on(n, "oh") for n in gap) and not self.apart[one.first]:
                numbers += [_Number(n, n + 1, "0", 0) for n in gap]
            numbers.append(one)
        return numbers

    def alone(self, one: _Number) -> list[_Number]:
        opening = self.words[max(one.first - 1, 0) : one.first + 2]
        is_fraction = self.has(one.first, "a") and self.follows(one.first, self.idiom.vague)
        return [] if is_fraction or opening == ["at", "one", "point"] else super().alone(one)

    def stands_for_itself(self, scale: _Number) -> bool:
        return False  # it takes "a"

    def is_rank(self, ordinal: _Number) -> bool:
        first, end = ordinal.first, ordinal.end
        if self.follows(first, "an?") or self.has(first, "a|one"):  # "a fifth", "one hundredth"
            return False
        if self.has(end - 1, "second"):  # "the thirty second ad"
            is_last = self.apart[end] or self.has(end, "of|century")
            return is_last and self.follows(first, "the", _MONTH)
        return end - first == 1 or not self.goes_on(end, _COUNTED)  # "twenty first graders"

    def side_by_side(self, run: list[_Number]) -> list[_Number]:
        first, end, digits = run[0].first, run[-1].end, " ".join(one.text for one in run)
        if not _YEAR.fullmatch(digits):
            return super().side_by_side(run)
        may_be_estimate = _YEAR_OR_ESTIMATE.fullmatch(digits) and not self.follows(
            first, _BEFORE_YEAR
        )
        if may_be_estimate or self.goes_on(end, _COUNTED):
            return []
        year = digits.replace(" ", "")
        return [_Number(first, end, year, int(year))]


def _shares_scale(low: _Number, high: _Number) -> bool:
    """In "five to ten thousand", the five may be thousands too."""
    scale = next((scale for scale in _SCALES if high.value % scale == 0), None)
    return scale is not None and 0 < low.value < high.value / scale


def _parts(word: str) -> tuple[str, str, str]:
    match = _PUNCTUATION.fullmatch(word)
    assert match
    return match[1], match[2], match[3]
