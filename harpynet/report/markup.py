"""Builds HTML and SVG. A string is text, and is escaped, unless it is marked as Markup."""

import base64
import hashlib
import html
import re
from importlib import resources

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


# ── The shell of a page that holds all that it shows. Its policy forbids any request ──────────────


def document(title: str, package: str, name: str, *body: str | None) -> str:
    """The style and the script are the package's files `name`.css and `name`.js."""
    style, script = (
        Markup(resources.files(package).joinpath(f"{name}.{kind}").read_text("utf-8"))
        for kind in ("css", "js")
    )
    policy = (
        "default-src 'none'; img-src data:; media-src data:; "
        f"style-src {_digest(style)}; script-src {_digest(script)}"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", style),
    )
    whole = tag("html", head, tag("body", *body, tag("script", script)), lang="en")
    return f"<!doctype html>\n{whole}\n"


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
