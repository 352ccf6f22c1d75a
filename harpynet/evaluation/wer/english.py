"""The English normaliser of Whisper's paper (Radford and others, 2022, appendix C)."""

import functools
import re
from collections.abc import Callable

from harpynet.errors import InputError

# Rules that the package has and Whisper has not. The last would spoil "the cause of it".
_ADDED_RULES = (r"\bkinda\b", r"\bsorta\b", r"\bdunno\b", r"\bcause\b")
MAX_UNCLOSED = 200  # brackets, each of which the normaliser follows to the end of the text


def english_words(text: str) -> list[str]:
    """
    >>> english_words("Mr. Hale hadn't paid twenty-five dollars [laughs]")
    ['mister', 'hale', 'had', 'not', 'paid', '$25']
    """
    if len(text) > MAX_UNCLOSED and _unclosed(text) > MAX_UNCLOSED:
        raise InputError(f"over {MAX_UNCLOSED} brackets are never closed; remove them")
    try:
        # No rule tells two spaces from more, and one takes the square of their number in time.
        return _normaliser()(re.sub(r"\s{3,}", "  ", text)).split()
    except (AssertionError, ValueError):
        raise InputError("the English normaliser cannot read a number in it; rewrite it") from None


def _unclosed(text: str) -> int:
    return sum(
        text.count(opening, max(map(text.rfind, closing)) + 1)
        for opening, closing in (("(", ")"), ("[", "]>"), ("<", "]>"))
    )


@functools.cache
def _normaliser() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser = EnglishTextNormalizer()
    for rule in _ADDED_RULES:
        normaliser.replacers.pop(rule, None)
    return normaliser
