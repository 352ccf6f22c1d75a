"""Breaks text into the fewest lines, of lengths as nearly equal as may be."""

import bisect
import unicodedata
from collections.abc import Sequence


def balanced_lines(pieces: Sequence[str], length: int, count: int) -> list[str] | None:
    """None if they need more than `count` lines of `length` columns.

    A line may break only between pieces. Each begins with its space, if it has one.
    """

    def fits(limit: int, most: int) -> bool:
        lines = _filled_from_the_end(pieces, limit)
        return len(lines) <= most and max(map(columns, lines)) <= limit

    if not fits(length, count):
        return None
    fewest = len(_filled_from_the_end(pieces, length))
    narrowest = bisect.bisect(range(length), False, key=lambda limit: fits(limit, fewest))
    return _filled_from_the_end(pieces, narrowest)


def columns(text: str) -> int:
    """A Chinese or Japanese character is as wide as two letters."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _filled_from_the_end(pieces: Sequence[str], limit: int) -> list[str]:
    """So the first line is the short one, and hides less of the picture."""
    lines = [""]
    for piece in reversed(pieces):
        if lines[-1] and columns((piece + lines[-1]).lstrip()) > limit:
            lines.append("")
        lines[-1] = piece + lines[-1]
    return [line.lstrip() for line in reversed(lines)]
