"""The scripts that are written with no spaces between words."""

import re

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
