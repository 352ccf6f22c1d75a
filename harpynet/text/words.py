"""The one spelling under which lexicons, grammars, n-grams and transcripts meet."""

import functools
import re
import unicodedata
from collections.abc import Iterator

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("’‘ʼ′", "'")
    | dict.fromkeys("\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{MINUS SIGN}", "-")
    | dict.fromkeys("\N{SOFT HYPHEN}\N{WORD JOINER}\N{ZERO WIDTH NO-BREAK SPACE}")
)
# The accents of Latin, Greek and Cyrillic, and Latin letters that Unicode does not take apart.
_PLAIN_LETTERS = str.maketrans(
    dict.fromkeys(map(chr, range(0x300, 0x370)), "")
    | dict(zip("ßæœøłđðþı", ["ss", "ae", "oe", "o", "l", "d", "th", "th", "i"], strict=True))
)

# Signs that are words when they stand alone, and the marks of n-gram models.
_KEPT_WHOLE = frozenset({"&", "%", "+", "<s>", "</s>", "<unk>"})
# Any other apostrophe at the edge of a word is taken for a quotation mark.
_ELISIONS = frozenset({"'bout", "'cause", "'em", "'til", "'tis", "'twas", "'twere", "'twill"})

# Matched against a token's shape, in which a letter is "a", a digit "0" and a currency "$".
_WORD_SHAPE = re.compile(
    r"""
    (?: (?<![-+.a0]) [-+]? \$? -? \.? (?=0) | \$ (?=0) )?   # -5  $5  .5
    [a0]+
    (?: (?: [-'._&@°\u200c\u200d] | (?<=0) [,:/] (?=0) ) [a0]+ )*   # i'd  3.5  1,000  3:30
    (?: (?<=0) (?: [%°] | \$ (?!0) ) | (?<=a) \+\+ | (?<=\ba) \# )?   # 50%  5€  c++  c#
    """,
    re.VERBOSE,
)


def fold(word: str) -> str:
    """`word` in lower case and Unicode NFC, with plain apostrophes and hyphens. Accents stay."""
    if word.isascii():
        return word.lower()
    # Lowering İ gives an i and a second dot.
    lowered = word.translate(_TYPOGRAPHY).lower().replace("i\N{COMBINING DOT ABOVE}", "i")
    return unicodedata.normalize("NFC", lowered)


def without_accents(word: str) -> str:
    """A folded word as it is typed on a keyboard that lacks its accents and ligatures."""
    plain = unicodedata.normalize("NFKD", word).translate(_PLAIN_LETTERS)
    return unicodedata.normalize("NFC", plain)


def split_words(text: str) -> list[str]:
    """The folded words of running text, without the punctuation around them."""
    words = []
    for token in fold(text).split():
        if token.isalnum():
            words.append(token)
        else:
            words.extend(_words_in(token))
    return words


def word_spans(token: str) -> list[tuple[int, int]]:
    """Where the words of `split_words` stand in a token that has not been folded."""
    if token.isalnum():
        return [(0, len(token))]
    kept = [at for at, character in enumerate(token) if character.translate(_TYPOGRAPHY)]
    return [(kept[start], kept[end - 1] + 1) for start, end in _spans(token.translate(_TYPOGRAPHY))]


@functools.lru_cache(maxsize=2**16)
def _words_in(token: str) -> tuple[str, ...]:
    return tuple(token[start:end] for start, end in _spans(token))


def _spans(token: str) -> Iterator[tuple[int, int]]:
    if token.lower() in _KEPT_WHOLE:
        yield 0, len(token)
        return
    for match in _WORD_SHAPE.finditer("".join(map(_shape, token))):
        start, end = match.span()
        is_elided = token[max(start - 1, 0) : end].lower() in _ELISIONS
        yield max(start - is_elided, 0), end


def _shape(character: str) -> str:
    """Regular expressions count no combining mark as a letter, and most scripts need them."""
    category = unicodedata.category(character)
    if category == "Nd":
        return "0"
    if category == "Sc":
        return "$"
    is_variation_selector = "\ufe00" <= character <= "\ufe0f"  # a mark, but one that ends emoji
    return "a" if category[0] in "LMN" and not is_variation_selector else character
