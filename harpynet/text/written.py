"""Text as models write it: the words that their tokens make, and the sentences that those form."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from harpynet.text.spoken import ABBREVIATIONS
from harpynet.text.words import is_unspaced

# ── Words from tokens ─────────────────────────────────────────────────────────────────────────────
# Groups a model's tokens into the words that get times.
#
# A word begins at a space. In a script without spaces, such as Chinese, each token that is made of
# whole characters is a word, and punctuation stays with the word that it belongs to.

_PART_OF_A_CHARACTER = "\N{REPLACEMENT CHARACTER}"
_LONGEST_RUN = 8  # tokens that may be needed to end on a whole character
_LEANS_BACK = "ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮヵヶะาำๅະາຳ"  # these begin no syllable
_LEANS_FORWARD = "เแโใไເແໂໃໄ"  # vowels that are written before their consonant

Text = Callable[[Sequence[int]], str]


class Written(NamedTuple):
    text: str
    tokens: range
    attached: bool  # no space comes before it


def written_words(tokens: Sequence[int], text_of: Text) -> Iterator[Written]:
    groups: list[tuple[str, range]] = []
    for text, places in _whole_characters(tokens, text_of):
        if groups and not _begins_a_word(groups[-1][0], text):
            before, its_places = groups.pop()
            text, places = before + text, range(its_places.start, places.stop)
        groups.append((text, places))
    after_space = True
    for text, places in groups:
        for number, word in enumerate(text.split()):
            yield Written(word, places, not (after_space or number or text[0].isspace()))
        after_space = text[-1:].isspace()


def _whole_characters(tokens: Sequence[int], text_of: Text) -> Iterator[tuple[str, range]]:
    """Tokens are bytes of UTF-8, so a character can take several."""
    first = 0
    for end in range(1, len(tokens) + 1):
        text = text_of(tokens[first:end])
        is_cut = text.endswith(_PART_OF_A_CHARACTER)
        if not is_cut or end in (len(tokens), first + _LONGEST_RUN):
            yield text.replace(_PART_OF_A_CHARACTER, ""), range(first, end)
            first = end


def _begins_a_word(before: str, text: str) -> bool:
    if not text or text[0].isspace():
        return bool(text)
    letters = "".join(filter(str.isalnum, before))
    if not letters or not (is_unspaced(letters[-1] + before[-1]) or is_unspaced(text[0])):
        return False
    if _opens(before[-1]) or text[0] in _LEANS_BACK:
        return False
    return _opens(text[0]) or unicodedata.category(text[0]) in ("Lu", "Ll", "Lo", "Nd", "Nl")


def _opens(character: str) -> bool:
    return unicodedata.category(character) in ("Ps", "Pi") or character in _LEANS_FORWARD


# ── Sentences and their capitals ──────────────────────────────────────────────────────────────────

STOPS = ".?!。"
_CLAUSE_MARKS = ",;:…—–，、；："
_SHORT_FORM = re.compile(r"(?:[^\W\d_]\.)*[^\W\d_]|bzw|usw|ca|ecc|sra?")  # U.S, z, bzw
_LAST_MARKS = re.compile(r"\W*(.*?)(\W*)", re.DOTALL)
_FIRST_WORD = re.compile(r"[^\w\s]*(\w+)")


def is_short_form(word: str) -> bool:
    """Whether a full stop after it need not end a sentence."""
    is_known = word.lower() in ABBREVIATIONS or _SHORT_FORM.fullmatch(word.lower())
    return bool(is_known) and word not in ("I", "a")


def ends_sentence(written: str) -> bool:
    """Of a word with its marks."""
    if written[-1:].isalnum():
        return False
    word, marks = _LAST_MARKS.fullmatch(written).groups()  # type: ignore[union-attr]
    if marks.startswith("...") or (marks == "." and is_short_form(word)):
        return False
    return any(mark in f"{STOPS}？！" for mark in marks) and not marks.endswith(",")


def ends_clause(written: str) -> bool:
    """Of a word with its marks. The end of a sentence counts."""
    if written[-1:].isalnum():
        return False
    marks = _LAST_MARKS.fullmatch(written)[2]  # type: ignore[index]
    return ends_sentence(written) or "..." in marks or any(m in _CLAUSE_MARKS for m in marks)


def capitalised(text: str) -> str:
    """A first word that has capitals of its own, such as iPhone, stays as it is."""
    if not (first := _FIRST_WORD.match(text)) or not first[1].islower():
        return text
    at = first.start(1)
    return text[:at] + text[at].upper() + text[at + 1 :]


def without_stop(written: str) -> str:
    """A last word, for a text that is only a part of a sentence."""
    word = written.rstrip(".,。、")
    return f"{word}." if written.startswith(f"{word}.") and is_short_form(word) else word
