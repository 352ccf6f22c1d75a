"""Builds HTML and SVG. A string is text, and is escaped, unless it is marked as Markup."""

import html
import re

_VOID = frozenset({"input", "meta"})
_OPTION = re.compile(r"((?<!\S)--[a-z][a-z-]+(?: (?:\d+(?:\.\d+)?|inf)\b)?)")
_CODE = re.compile(f"(`[^`]+`|{_OPTION.pattern[1:-1]})")
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Markup(str):
    __slots__ = ()


def tag(name: str, /, *children: str | None, **attributes: str | float | None) -> Markup:
    """`stroke_width` stands for stroke-width, and `class_` for class. None is left out."""
    opening = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(_spelled(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{opening}>" + ("" if name in _VOID else f"{joined(*children)}</{name}>"))


def joined(*children: str | None) -> Markup:
    return Markup("".join(c if isinstance(c, Markup) else _escaped(c) for c in children if c))


def code(text: str) -> Markup:
    """Each option gets a span, so that it need not break at its hyphens."""
    parts = enumerate(_OPTION.split(text))
    return tag("code", *(tag("span", part) if n % 2 else part for n, part in parts))


def with_code(text: str) -> Markup:
    """What is in backticks, and any option with its number, is set as code."""
    parts = enumerate(_CODE.split(text))
    return joined(*(code(part.strip("`")) if n % 2 else part for n, part in parts))


def _escaped(text: str) -> str:
    return html.escape(_UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text))


def _spelled(value: str | float) -> str:
    return value if isinstance(value, str) else f"{round(value, 2):.10g}"
