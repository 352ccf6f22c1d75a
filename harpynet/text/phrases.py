"""Finds the words of a text that belong together: given phrases, and names."""

import functools
import re
from collections.abc import Iterator, Sequence

from harpynet.text.words import fold

_TITLE = re.compile(r"(Mr|Mrs|Ms|Dr|Prof|St|Mt|Gen|Capt|Sgt|Rev|Sen|[A-Z])\.")
_PRONOUN = re.compile(r"I(['’]\w+)?\W*")
_PARTICLES = frozenset(
    ["al", "bin", "da", "de", "del", "der", "di", "dos", "du", "ibn", "la", "of", "van", "von"]
)


def phrase_spans(words: Sequence[str], phrases: tuple[str, ...]) -> Iterator[range]:
    """The runs of words that spell a phrase, whatever their case, punctuation and spacing."""
    whole, beginnings = _spellings(phrases)
    spelled = [_letters(word) for word in words] if phrases else []
    for first, letters in enumerate(spelled):
        end = first + 1
        while letters in beginnings:
            if letters in whole or letters.removesuffix("s") in whole:  # as in "New York's"
                yield range(first, end)
            if end == len(spelled) or not spelled[end]:
                break
            letters, end = letters + spelled[end], end + 1


def name_spans(words: Sequence[str]) -> Iterator[range]:
    """Neighbours with capitals, as in "Dr. Jane Smith" or "Vincent van Gogh". Spans can overlap."""
    last = None  # the place of a capitalised word that a name may go on from
    for place, word in enumerate(words):
        bare = re.sub(r"^\W+", "", word)
        if bare[:1].isupper() and not _PRONOUN.fullmatch(bare):
            if last is not None and bare == word:
                yield range(last, place + 1)
            last = place if word[-1].isalnum() or _TITLE.fullmatch(bare) else None
        elif word not in _PARTICLES:
            last = None


@functools.lru_cache(maxsize=2)
def _spellings(phrases: tuple[str, ...]) -> tuple[frozenset[str], frozenset[str]]:
    whole = frozenset(filter(None, map(_letters, phrases)))
    return whole, frozenset(f"{one}s"[: n + 1] for one in whole for n in range(len(one) + 1))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text)))
