"""What the parts of a sentence give to the slot around them, and the ways to combine that."""

import json
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harpynet.results.result import Value

_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?")  # so not the code 007
_HALF_DAY, _DAY = 12 * 60, 24 * 60
_DAWN = 5 * 60  # "four at night" is in the morning, and "five at night" in the evening


class Piece(NamedTuple):
    """A word, or what stands for some words."""

    text: str
    typed: Value

    @classmethod
    def written(cls, text: str) -> "Piece":
        """A number, if it is written as one."""
        if not (number := _NUMBER.fullmatch(text)):
            return cls(text, text)
        return cls(text, float(text) if number[2] else int(text))

    @classmethod
    def of(cls, value: Value) -> "Piece":
        return cls(value if isinstance(value, str) else json.dumps(value), value)


def joined(pieces: Sequence[Piece]) -> Piece:
    """Only a lone piece keeps its type."""
    kept = [piece for piece in pieces if piece.text]
    return kept[0] if len(kept) == 1 else Piece.of(" ".join(piece.text for piece in kept))


def tidy(number: float) -> float:
    """Whole if it can be, and without the noise of binary fractions."""
    return int(number) if number == int(number) else round(number, 15 - len(str(int(number))))


def _numbers(pieces: Sequence[Piece]) -> list[float]:
    return [piece.typed for piece in pieces if isinstance(piece.typed, int | float)]


def _decimal(pieces: Sequence[Piece]) -> Value:
    whole, *digits = _numbers(pieces)
    return tidy(float(f"{whole}.{''.join(map(str, digits))}"))


def _clock(pieces: Sequence[Piece]) -> Value:
    """The numbers add up to minutes. The last piece says which half of the day they are in."""
    minutes, half = int(sum(_numbers(pieces))), pieces[-1].text
    if half == "night":
        half = "am" if minutes % _HALF_DAY < _DAWN else "pm"
    if half in ("am", "pm"):
        minutes = minutes % _HALF_DAY + _HALF_DAY * (half == "pm")
    elif half == "either" and minutes < 60:  # "ten to one" is 12:50
        minutes += _HALF_DAY
    return "{:02}:{:02}".format(*divmod(minutes % _DAY, 60))


def _as_number(kind: type[int] | type[float]) -> Callable[[Sequence[Piece]], Value]:
    def convert(pieces: Sequence[Piece]) -> Value:
        text = joined(pieces).text
        return kind(float(text)) if re.fullmatch(r"[-+]?\d{1,15}(\.\d+)?", text) else text

    return convert


CONVERTERS: dict[str, Callable[[Sequence[Piece]], Value]] = {
    "int": _as_number(int),
    "float": _as_number(float),
    "bool": lambda pieces: joined(pieces).text.lower() not in ("", "0", "false"),
    "lower": lambda pieces: joined(pieces).text.lower(),
    "upper": lambda pieces: joined(pieces).text.upper(),
}
# Networks' files hold these names.
OPERATIONS: dict[str, Callable[[Sequence[Piece]], Value]] = {
    "sum": lambda pieces: tidy(sum(_numbers(pieces))),
    "product": lambda pieces: tidy(math.prod(_numbers(pieces))),
    "decimal": _decimal,
    "clock": _clock,
    "letters": lambda pieces: "".join(piece.text for piece in pieces),
    **CONVERTERS,
}
