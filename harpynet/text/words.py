"""Words: the one spelling under which lexicons, grammars, n-grams and transcripts meet, the scripts
that put no spaces between them, and the phrases that they form.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence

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
    text, words = fold(text), []
    tokens = text.rstrip(".?!").replace(", ", " ").split()
    if "".join(tokens).isalnum():  # most sentences, in a third of the time
        return tokens
    for token in text.split():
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


# ── Scripts with no spaces between words ──────────────────────────────────────────────────────────

_UNSPACED = (
    "\u0e00-\u0eff"  # Thai and Lao
    "\u0f00-\u109f"  # Tibetan and Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u2e80-\u2fdf\u3001-\u312f\u31f0-\u31ff"  # radicals, punctuation, kana and Bopomofo
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese characters
    "\uff66-\uff9f"  # half-width kana
)
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_UNIT = re.compile(f"[{_UNSPACED}]|[^{_UNSPACED}]+")


def is_unspaced(text: str) -> bool:
    """Whether any of the text is in such a script."""
    return bool(_UNSPACED_CHARACTER.search(text))


def by_character(words: list[str]) -> list[str]:
    """The words, with each character of such a script as a word of its own.

    >>> by_character(["我用python写", "code"])
    ['我', '用', 'python', '写', 'code']
    """
    return [unit for word in words for unit in _UNIT.findall(word)]


# ── Words that belong together: given phrases, and names ──────────────────────────────────────────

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
