"""JSGF below its syntax: Java's escapes, and tokens that are legal but were meant otherwise."""

import logging
import re
import unicodedata

from lark import Token

from harpynet.errors import InputError
from harpynet.language.grammar.formats.unsupported import RANGE, SUBSTITUTION

_UNICODE_ESCAPES = re.compile(r"\\\\|((?:\\u+[0-9a-fA-F]{4})+)")
_OTHER_ESCAPE = re.compile(r"(?<!\\)(\\\\)*\\\w")
# An unclosed tag runs on to the end of the next one, over whatever stands between.
_SWALLOWED_SYNTAX = re.compile(r"(?<!\|)\|(?!\|)|;\s*(public\s*)?<[^<>\s]+>\s*=")
_SWALLOWED_WORD = re.compile(r"\s.*[\w>)\]]\s*$", re.DOTALL)

logger = logging.getLogger(__name__)


def without_unicode_escapes(text: str, path: str) -> str:
    """As in Sun's parser, these stand for their characters anywhere in the file."""

    def characters(escapes: re.Match[str]) -> str:
        if not escapes[1]:
            return escapes[0]
        try:
            return bytes.fromhex(re.sub(r"\\u+", "", escapes[1])).decode("utf-16-be")
        except UnicodeDecodeError:
            line = text.count("\n", 0, escapes.start()) + 1
            raise InputError(
                f"{path}:{line}: {escapes[1][:40]} holds half a character; write the letter itself"
            ) from None

    return _UNICODE_ESCAPES.sub(characters, text)


def check_token(token: Token, text: str, path: str) -> str | None:
    """The cause and the remedy, if this token of `text` is a mistake. A doubt gets a warning."""
    if token.type == "TAG":
        return _check_tag(token, path)
    if token.type == "SAID" and RANGE[0].match(token):
        return f"{token[:40]!r} makes {RANGE[1]}"
    if token.type == "VALUE" and re.match(r':[^"]*!\w', token):
        return f"{token[:40]!r} names a converter, which JSGF has not; a number needs none"
    is_plain = token.isalnum() and not token.isdecimal()  # a number may begin "0 .. 9"
    if token.type not in ("WORD", "QUOTED") or is_plain:
        return None
    if _OTHER_ESCAPE.search(token):
        return rf"{token[:40]} holds an unknown escape; write the letter itself, or as \u00e9"
    if token.type == "QUOTED":
        return None
    for pattern, cause in RANGE, SUBSTITUTION:
        if pattern.match(text, token.start_pos or 0):
            return f"{token[:40]!r} makes {cause}; or put it in quotes, if it is said as written"
    if token.startswith("#") and not token[1:2].isalnum():
        return "'#' is neither a word nor a comment; begin comments with '//'"
    if not any(map(str.isalnum, token)) and any(map(_is_meant_aloud, token)):
        return f"{token[:40]!r} cannot be spoken on its own; write it as a word, where it is said"
    if token.startswith("#") and token[1].isalpha():
        logger.warning(
            "%s:%d: %r is taken for a word; drop the '#', or begin a comment with '//'",
            path,
            token.line,
            token[:40],
        )
    return None


def _is_meant_aloud(sign: str) -> bool:
    return sign in "°@" or unicodedata.category(sign) == "Sc"


def _check_tag(tag: Token, path: str) -> str | None:
    brace = re.search(r"(?<!\\)\{", tag[1:])
    if not brace or "\\}" in tag:
        return None
    before = tag[1 : 1 + brace.start()]
    if _SWALLOWED_SYNTAX.search(before):
        return r"a tag is not closed; end it with '}', or write a brace within it as '\{'"
    if _SWALLOWED_WORD.search(before.strip()[-200:]):
        logger.warning(
            r"%s:%d: %r is taken for one tag; close the first with '}', or write '\{'",
            path,
            tag.line,
            tag[:40],
        )
    return None
