"""What figures, signs and abbreviations may stand for in speech: "$25" for "twenty five dollars".

text/spoken.py has the usual readings, which a lexicon needs. A scorer must know the rarer ones too,
and none that means something else.
"""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from harpynet.text.number_words import ENGLISH, NUMBER_WORDS
from harpynet.text.spoken import (
    ABBREVIATIONS,
    MAX_LENGTH,
    roman_readings,
    say_amount,
    say_ordinal,
    spoken_forms,
)
from harpynet.text.words import fold

# Words that are common in one language, and rare in the others.
_TELLTALES = {
    "en": "the and of to it that you she we they this with for have had were is at his not from",
    "de": "der das und ist nicht ich sie ein eine mit den zu auf für von wurde sind wir sich",
    "es": "el los las y del con una por fue para pero muy está hay tiene son",
    "fr": "le les et est une du dans pour qui il je pas sur avec au sont elle nous",
    "it": "il di che è della gli sono non una con del nel alla ha più le",
    "pt": "os uma não é em com foi você ao mais são eu ele ela para por está",
}
_TELLTALE_SETS = {code: frozenset(words.split()) for code, words in _TELLTALES.items()}

_SHORT_FORMS: dict[str, dict[str, list[str]]] = {
    "en": ABBREVIATIONS
    | {"ok": ["okay", "o k"], "etc": ["et cetera", "etcetera"], "tv": ["t v"], "pm": ["p m"]}
    | {"ave": ["avenue"], "blvd": ["boulevard"], "rd": ["road"], "hon": ["honorable"]}
    | {"dept": ["department"], "ltd": ["limited"], "inc": ["incorporated"]},
    "de": {"dr": ["doktor"], "prof": ["professor"], "nr": ["nummer"], "st": ["sankt"]}
    | {"usw": ["und so weiter"], "bzw": ["beziehungsweise"], "z.b": ["zum beispiel"]},
    "es": {"sr": ["señor"], "sra": ["señora"], "dr": ["doctor"], "dra": ["doctora"]},
    "fr": {"m": ["monsieur"], "mme": ["madame"], "mlle": ["mademoiselle"], "dr": ["docteur"]},
    "it": {"sig": ["signor", "signore"], "dott": ["dottor", "dottore"], "ecc": ["eccetera"]},
    "pt": {"sr": ["senhor"], "sra": ["senhora"], "dr": ["doutor"], "dra": ["doutora"]},
}
_EVERY_SHORT_FORM = frozenset(filter(str.isalpha, itertools.chain(*_SHORT_FORMS.values())))
_MONTHS = re.compile(
    "january|february|march|april|may|june|july|august|september|october|november|december"
)
_SCALES = ("thousand", "million", "billion", "trillion")
_LONGEST_CODE = 11  # digits that may be said in any mixture of ones and pairs

# The first that fits is a word's kind. Any other is "written", with signs, hyphens or stops.
_KINDS: dict[str, Callable[[str], object]] = {
    "short": _EVERY_SHORT_FORM.__contains__,
    "roman": re.compile(r"[ivx]+(?:'s)?").fullmatch,
    "letter": re.compile("[a-z]").fullmatch,
    "plain": re.compile(r"[^\d\-.&%+#°@_]+").fullmatch,
    "number": str.isdecimal,
    "code": re.compile(r"[a-z]+\d+").fullmatch,
}
_TELLING_CAPITALS = re.compile(r"[A-Z]{2}|\w [IVX]\b")
_NO_READINGS = ({"plain"}, {"code"})
_MONEY = re.compile(r"([$€£])([\d.,]+)")
_ORDINAL = re.compile(r"(\d{1,4})(?:\.?[ºª]|e|er|re|ère|ème)")
_UNIT = re.compile(r"kg|mg|km|cm|mm|ml|oz|lb|ft|mph|gb|mb|[ap]\.?m")
_SIGN_APART = re.compile(r"(?<![\d.,])(\d[\d.,]*+)\s([$€£°])|([$€£])\s(\d[\d.,]*\d|\d)")
_AFTER_A_WORD = re.compile(r"(?<!\w)(\w++) (?=([IVX]+(?:['’]s)?)\b)")


class _Kinds(dict[str, str]):
    def __missing__(self, word: str) -> str:
        if len(self) > 100_000:
            self.clear()
        self[word] = next((kind for kind, test in _KINDS.items() if test(word)), "written")
        return self[word]


_kind_of = _Kinds().__getitem__  # a dict is looked up in half the time of functools' cache


def are_plain(words: Sequence[str]) -> bool:
    """The quickest look, which settles most utterances."""
    return set(map(_kind_of, words)) in _NO_READINGS


def may_be_readings(wrong: Sequence[str], has_capitals: bool) -> bool:
    """Whether some of two texts' wrong words might stand for others."""
    if (kinds := set(map(_kind_of, wrong))) in _NO_READINGS:
        return False
    if kinds == {"number"}:  # 427 and "4 2 7", or 10000 and "10 000"
        text = f" {' '.join(wrong)} "
        return " 000 " in text or any(f" {' '.join(one)} " in text for one in wrong if one[1:])
    if not kinds.isdisjoint(("written", "number", "code")):
        return True
    if "short" in kinds:
        long_words = (_long_words(word) for word in _EVERY_SHORT_FORM.intersection(wrong))
        if any(not words.isdisjoint(wrong) for words in long_words):
            return True
    return has_capitals and ("roman" in kinds or sum(len(word) == 1 for word in wrong) > 1)


@functools.cache
def _long_words(short: str) -> frozenset[str]:
    forms = (form for table in _SHORT_FORMS.values() for form in table.get(short, ()))
    return frozenset(" ".join(forms).split())


def is_mixed_case(text: str) -> bool:
    """Where all is in capitals, they tell nothing."""
    return text != text.lower() and text != text.upper()


def languages_of(words: Sequence[str]) -> tuple[str, ...]:
    """Those that a text shows signs of, or else all. "11" is "once" only in Spanish."""
    found = [code for code, own in _TELLTALE_SETS.items() if not own.isdisjoint(words)]
    return tuple(found or NUMBER_WORDS)


class Readings:
    """Of one transcript's words. It is given as written, since capitals and lone signs tell."""

    def __init__(self, text: str, languages: tuple[str, ...]) -> None:
        self._text, self._languages = text, languages

    def at(self, words: Sequence[str], place: int) -> Iterator[tuple[int, str]]:
        """The ways to say the words from `place` on, each with how many of them it takes."""
        word, after = words[place], words[place + 1 : place + 4]
        yield from ((1, form) for form in self._of_capitals.get(word, ()))
        if _kind_of(word) in ("plain", "letter") or len(word) > MAX_LENGTH:
            return
        for written in word, *self._with_signs.get(word, ()):
            yield from ((1, form) for form in _readings(written, self._languages))
        neighbours = words[max(place - 1, 0) : place + 2]
        if word.isdecimal() and len(word) <= 2 and any(map(_MONTHS.fullmatch, neighbours)):
            yield from ((1, form) for form in _as_date(word))
        if not after:
            return
        if (money := _MONEY.fullmatch(word)) and after[0] in _SCALES:  # $5 million
            unit = NUMBER_WORDS[ENGLISH].signs[money[1]][0]
            amounts = money[2], *_readings(money[2], (ENGLISH,))
            yield from ((2, f"{amount} {after[0]} {unit}") for amount in amounts)
        if word[-1].isdecimal() and _UNIT.fullmatch(after[0]):  # 5 km
            yield from ((2, form) for form in _readings(word + after[0], self._languages))
        if word.isdecimal():  # 10 000
            groups = list(itertools.takewhile(re.compile(r"\d{3}").fullmatch, after))
            whole = word + "".join(groups)
            forms = (whole, *_readings(whole, self._languages)) if groups else ()
            yield from ((1 + len(groups), form) for form in forms)

    @functools.cached_property
    def _with_signs(self) -> dict[str, set[str]]:
        """A sign that stands apart, as in "25 €", is not among the words."""
        joined = defaultdict(set)
        for number, sign, first, last in _SIGN_APART.findall(self._text):
            joined[number or last].add(number + sign + first + last)
        return joined

    @functools.cached_property
    def _of_capitals(self) -> dict[str, set[str]]:
        """Of "FBI" and "Henry VIII"."""
        forms = defaultdict(set)
        if is_mixed_case(self._text) and _TELLING_CAPITALS.search(self._text):
            for letters in re.findall(r"\b[A-Z]{2,6}\b", self._text):
                forms[fold(letters)].add(" ".join(letters))
            for match in _AFTER_A_WORD.finditer(self._text):
                before = self._text[max(match.start() - 2, 0) : match.start()]
                opens_sentence = not before.strip() or not before[0].isalnum()
                if match[2] != "I" or not opens_sentence:  # as in "Then I"
                    forms[fold(match[2])].update(roman_readings(match[2], match[1], alone=False))
        return forms


@functools.lru_cache(maxsize=4096)
def _readings(word: str, languages: Collection[str]) -> tuple[str, ...]:
    forms = list(_other_spellings(word))
    forms += [form for code in languages for form in _SHORT_FORMS.get(code, {}).get(word, ())]
    for language in dict.fromkeys([*languages, ENGLISH]):  # "Los Angeles" does not rule it out
        forms += _half_spoken(word, language)
        forms += map(" ".join, spoken_forms(word, language))
        forms += _rarer_english(word) if language == ENGLISH else _rarer_foreign(word, language)
        if re.fullmatch(r"\d+(?:-\d+)*", word):
            forms += _as_code(word.replace("-", ""), language)
    # spoken_forms gives sounds: "nineteen ninety's", "five s.".
    forms = [re.sub(r"y's$", "ies", form) if word.endswith("0s") else form for form in forms]
    return tuple(dict.fromkeys(form for form in forms if form != word))


def _other_spellings(word: str) -> Iterator[str]:
    """With hyphens, separators or spaces, or without them."""
    parts = word.split("-")
    if parts[1:] and all(parts):
        yield " ".join(parts)
        if not any(map(str.isdecimal, parts)) and max(map(len, parts)) > 1:  # e-mail
            yield "".join(parts)
    if re.fullmatch(r"[ap]\.m|(?:[a-z]\.){2,}[a-z]", word):  # "us" is a word, and "usa" is none
        yield word.replace(".", "")
    if re.fullmatch(r"[$€£]?\d{1,3}(?:,\d{3})+", word):
        yield word.replace(",", "")
    if re.fullmatch(r"\d+(?:-\d+)*", word):
        yield " ".join(word.replace("-", ""))
    if re.fullmatch(r"[a-z]+\d+|\d+[a-z]+", word):
        yield " ".join(re.findall(r"\d+|\D+", word))


def _half_spoken(word: str, language: str) -> list[str]:
    """Such as "25 percent" for "25%"."""
    for sign, names in NUMBER_WORDS[language].signs.items():
        if (amount := word.strip(sign)) != word and amount:
            return [f"{amount} {name}" for name in names]
    return [f"{word[:-1]} %"] if word[1:].endswith("%") else []


def _rarer_english(word: str) -> Iterator[str]:
    if half := re.fullmatch(r"(\d[\d:]*)([ap])\.?m", word):
        for form in spoken_forms(half[1]):
            yield from (f"{' '.join(form)} {half[2]}{space}m" for space in ("", " ", "."))
    if word.endswith(("$", "€", "£", "%")) or _MONEY.fullmatch(word):
        for said in map(" ".join, spoken_forms(word)):
            yield said.replace("percent", "per cent")
            yield re.sub(r"(dollar|euro|pound)s$", r"\1", said)  # a five dollar bill
    if code := re.fullmatch(r"([a-z]+)(\d+)", word):
        yield from (" ".join([*code[1], *form]) for form in spoken_forms(code[2]))


def _rarer_foreign(word: str, language: str) -> Iterator[str]:
    from num2words import num2words  # slow to import

    if language == "de" and re.fullmatch(r"1[1-9]\d\d", word):
        yield num2words(int(word), lang=language, to="year")
    if language == "de" and re.fullmatch(r"[1-9]\d?", word):  # the full stop of "3." is gone
        stem = num2words(int(word), lang=language, to="ordinal")
        yield from (stem + ending for ending in ("", "n", "r", "s", "m"))
    if language in ("es", "fr", "it", "pt") and (ordinal := _ORDINAL.fullmatch(word)):
        form = num2words(int(ordinal[1]), lang=language, to="ordinal")
        yield from (form, re.sub(r"o\b", "a", form), re.sub("ier$", "ière", form))


def _as_date(day: str) -> list[str]:
    return [start + form for form in say_ordinal(day) for start in ("", "the ")]


def _as_code(digits: str, language: str) -> list[str]:
    """Said in ones and pairs, as telephone numbers are: "four twelve, two sixty eight"."""
    if not 1 < len(digits) <= _LONGEST_CODE or not digits.isascii():
        return []
    zeros = ["oh"] * (language == ENGLISH)

    def said_from(start: int) -> list[str]:
        if start == len(digits):
            return [""]
        names = say_amount(int(digits[start]), language)[:1] + zeros * (digits[start] == "0")
        forms = [f"{name} {rest}" for name in names for rest in said_from(start + 1)]
        # "twenty, five" would be heard as 25, and not as 205.
        runs_on = re.match("[1-9]0[1-9]", digits[start:]) and digits[start] != "1"
        if re.match(r"[1-9]\d", digits[start:]) and not runs_on:
            pair = say_amount(int(digits[start : start + 2]), language)[0]
            forms += [f"{pair} {rest}" for rest in said_from(start + 2)]
        return forms

    return [form.strip() for form in said_from(0)]
