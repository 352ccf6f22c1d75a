"""Where sentences end, and the capitals that begin them."""

import re

from harpynet.text.spoken import ABBREVIATIONS

STOPS = ".?!。"
_SHORT_FORM = re.compile(r"(?:[^\W\d_]\.)*[^\W\d_]|bzw|usw|ca|ecc|sra?")  # U.S, z, bzw
_LAST_MARKS = re.compile(r"\W*(.*?)(\W*)")
_FIRST_WORD = re.compile(r"[^\w\s]*(\w+)")


def is_short_form(word: str) -> bool:
    """Whether a full stop after it need not end a sentence."""
    is_known = word.lower() in ABBREVIATIONS or _SHORT_FORM.fullmatch(word.lower())
    return bool(is_known) and word not in ("I", "a")


def ends_sentence(written: str) -> bool:
    """Of a word with its marks."""
    word, marks = _LAST_MARKS.fullmatch(written).groups()  # type: ignore[union-attr]
    if marks.startswith("...") or (marks == "." and is_short_form(word)):
        return False
    return any(mark in STOPS for mark in marks) and not marks.endswith(",")


def capitalised(text: str) -> str:
    """A first word that has capitals of its own, such as iPhone, stays as it is."""
    if not (first := _FIRST_WORD.match(text)) or not first[1].islower():
        return text
    at = first.start(1)
    return text[:at] + text[at].upper() + text[at + 1 :]
