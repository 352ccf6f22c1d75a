"""The syntax of one JSGF 1.0 file (https://www.w3.org/TR/jsgf/): its text into rules."""

import functools
import logging
import math
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken

from harpynet.errors import InputError
from harpynet.language.grammar.formats.unsupported import RANGE, SUBSTITUTING_COLON, SUBSTITUTION
from harpynet.language.grammar.lists import LIST_FORM
from harpynet.language.grammar.rules import (
    RANGE_FORM,
    Choice,
    Ending,
    Expansion,
    ListReference,
    Numbers,
    Reference,
    Repeat,
    Rule,
    Series,
    Tagged,
    Valued,
    Words,
    range_of,
    substituted,
    walk,
)
from harpynet.language.grammar.spellings import written_words
from harpynet.text.words import fold

logger = logging.getLogger(__name__)

MAX_DEPTH = 200  # of groups and operators within one rule

# The lexer is contextual, so "grammar", "import" and "public" are ordinary words inside a rule.
_SYNTAX = r"""
start: HEADER _GRAMMAR WORD ";" (import_ | rule)*
import_: _IMPORT NAME ";"
rule: [PUBLIC] NAME "=" choice ";"
choice: alternative ("|" alternative)*
alternative: [WEIGHT] item+
?item: WORD -> token
     | QUOTED -> token
     | SAID -> token
     | RANGE -> range_
     | LIST -> list_
     | NAME -> reference
     | item VALUE -> valued
     | "(" choice ")"
     | "[" choice "]" -> optional
     | item "*" -> star
     | item "+" -> plus
     | item TAG -> tagged
     | item ENDING -> ended
     | item OPTIONAL_ENDING -> ended

HEADER: /#[ \t]*JSGF[^;\n]*;/i
_GRAMMAR: /grammar\b/i
_IMPORT: /import\b/i
PUBLIC: /public\b/i
NAME: /<[^<>\s]+>/
WORD: /[^\s;=|*+<>()\[\]{}"\/]+/
QUOTED: /"(\\.|[^"\\\n])*"/
TAG: /\{(\\.|[^}\\])*\}/s
ENDING.2: (_TOUCHING _LETTERS | /(?<=\w)['’]s/i | /(?<=[>)\]}] )['’](s|ll|ve|re)/i) /(?![\w'’:-])/
OPTIONAL_ENDING.2: /(?<=[\w>)\]}])/ ("(" _LETTERS ")" | "[" _LETTERS "]")
_TOUCHING: /((?<=[>)\]}])|(?<=[>)][*+]))/
_LETTERS: /(['’](s|d|m|ll|ve|re)|n['’]t|e?s|ed|ing|er|est|ly|st|nd|rd|th)/i
WEIGHT: /\/[^\/*\n][^\/\n]*\//
RANGE.4: _RANGE /(?![^\s;|*+()<\[\]{]|\s*(,\s*\d|\.\.))/
SAID.2: /(?<![>)\]}])[^\s;=|*+<>()\[\]{}"\/:][^\s;=|*+<>()\[\]{}"\/]*?/ _BEFORE_COLON
VALUE.3: /(?<=[^\s(\[|=])/ _COLON (QUOTED | _BRACKETED | /\+?[^\s;=|*+<>()\[\]{}"\/]+/)
_BRACKETED: /\(((?!\.\.)[^;|<>()\[\]{}\n])*\)/
%ignore /\s+/
%ignore /\/\/[^\n]*/
%ignore /\/\*.*?\*\//s
"""
_SHARED_TERMINALS = {
    "_RANGE": RANGE_FORM,
    "LIST.4": LIST_FORM,
    "_COLON": SUBSTITUTING_COLON,
    "_BEFORE_COLON": f"(?={SUBSTITUTING_COLON})",
}

_UNCLOSED = {
    '"': "a quoted token is not closed on its line",
    "{": "a tag is not closed; end it with '}'",
    "}": r"a tag ends at its first '}'; within one, write '\}'",
    "<": "a rule name must be closed with '>' and hold no spaces",
    "/": "a weight or a comment is not closed; put a word that holds '/' in quotes",
}


@dataclass
class JsgfFile:
    path: str
    name: str  # with its package, if it has one
    imports: list[Reference] = field(default_factory=list)
    rules: dict[str, Rule] = field(default_factory=dict)


def parse_jsgf(text: str, path: str) -> JsgfFile:
    """The file's imports and rules. Rule names are not yet looked up."""
    text = _without_unicode_escapes(text, path)
    parser = _parser().parse_interactive(text)
    tokens: list[Token] = []  # of the statement being read
    try:
        for token in parser.iter_parse():
            if tokens and (tokens[-1] == ";" or tokens[-1].type == "HEADER"):
                tokens.clear()
            tokens.append(token)
            if fault := _check_token(token, text, path):
                raise _Mistake(token, fault)
        _, name, *statements = parser.feed_eof(tokens[-1] if tokens else None).children
    except (UnexpectedInput, _Mistake) as error:
        if isinstance(error, UnexpectedToken) and tokens and tokens[-1] is error.token:
            tokens.pop()
        elif isinstance(error, UnexpectedInput) and tokens[-1:] == [";"]:
            tokens.clear()
        opening = [token for token in tokens[:2] if token.type != "PUBLIC"]
        place = f" in rule {opening[0]}:" if opening and opening[0].type == "NAME" else ""
        cause = _explain(error, text, tokens) if isinstance(error, UnexpectedInput) else error
        raise InputError(f"{path}:{error.line}:{place} {cause}") from None

    file = JsgfFile(path, str(name))
    for statement in statements:
        if isinstance(statement, Reference):
            file.imports.append(statement)
            continue
        public, name, body = statement
        rule = Rule(name[1:-1], public is not None, body, path, name.line, {}, name[1:-1])
        if rule.name in file.rules:
            raise rule.error(f"it is also defined on line {file.rules[rule.name].line}; keep one")
        if rule.name in ("NULL", "VOID"):
            raise rule.error("that name is reserved; choose another")
        if any(depth > MAX_DEPTH for _, depth, _, _ in walk(body)):
            raise rule.error(f"it is nested deeper than the limit of {MAX_DEPTH}; split it up")
        file.rules[rule.name] = rule
    return file


@functools.cache
def _parser() -> Lark:
    shared = [
        "{}: /{}/\n".format(name, form.replace("/", r"\/"))
        for name, form in _SHARED_TERMINALS.items()
    ]
    return Lark(_SYNTAX + "".join(shared), parser="lalr", transformer=_TreeBuilder())


def _explain(error: UnexpectedInput, text: str, statement: list[Token]) -> str:
    if not isinstance(error, UnexpectedToken):
        character = text[error.pos_in_stream or 0]
        return _UNCLOSED.get(character, f"unexpected {character!r}; remove it or put it in quotes")
    found = "the end of the file" if error.token.type == "$END" else repr(error.token[:40])
    accepted = error.expected
    if "HEADER" in accepted:
        wanted = "the header '#JSGF V1.0;'"
    elif "_GRAMMAR" in accepted:
        wanted = "the grammar's name, as in 'grammar commands;'"
    elif "PUBLIC" in accepted:
        wanted = "a rule, as in 'public <name> = words;'"
    elif accepted & {
        "SEMICOLON",
        "RPAR",
        "RSQB",
    }:  # an LALR parser does not yet know which bracket is open
        closers = [";"]
        for token in statement:
            if token in ("(", "["):
                closers.append(")" if token == "(" else "]")
            elif token in (")", "]"):
                closers.pop()
        wanted = repr(closers[-1])
    else:
        wanted = "'='" if "EQUAL" in accepted else "a word" if "WORD" in accepted else "a <rule>"
    return f"expected {wanted}, but found {found}"


class _Mistake(Exception):
    def __init__(self, token: Token, cause: str) -> None:
        super().__init__(cause)
        self.line = token.line


class _TreeBuilder(Transformer):
    """Lark calls the method named after each production with that production's children."""

    def import_(self, children: list[Any]) -> Reference:
        return Reference(children[0][1:-1], children[0].line)

    def rule(self, children: list[Any]) -> list[Any]:
        return children

    def choice(self, alternatives: list[tuple[Token | None, Expansion]]) -> Expansion:
        written = [weight for weight, _ in alternatives if weight]
        if not written and len(alternatives) == 1:
            return alternatives[0][1]
        if 0 < len(written) < len(alternatives):
            raise _Mistake(written[0], "only some alternatives have a weight; give each one")
        weights = [_weight(token) for token in written] or [1.0] * len(alternatives)
        total = sum(weights)
        if not 0 < total < math.inf:
            raise _Mistake(written[0], "the weights must have a finite sum above zero")
        return Choice(
            [part for (_, part), weight in zip(alternatives, weights, strict=True) if weight],
            [math.log(total) - math.log(weight) for weight in weights if weight],
        )

    def alternative(self, children: list[Any]) -> tuple[Token | None, Expansion]:
        weight, *items = children
        items = [item for item in items if not isinstance(item, Token)] or [_spoken(items[0])]
        parts: list[Expansion] = []
        for item in items:
            if isinstance(item, Words) and parts and isinstance(parts[-1], Words):
                parts[-1].words += item.words
            elif not isinstance(item, Words) or item.words:
                parts.append(item)
        return weight, Series(parts) if len(parts) > 1 else parts[0] if parts else Words([])

    def token(self, children: list[Token]) -> Expansion | Token:
        """The token's words, or the token itself if it is only punctuation."""
        token = children[0]
        quoted = token.type == "QUOTED"
        if words := written_words(_unescaped(token) if quoted else token.value):
            return Words(words)
        return _spoken(token) if quoted else token

    def reference(self, children: list[Any]) -> Expansion:
        name = children[0][1:-1]
        if name == "NULL":
            return Words([])
        return Choice([], []) if name == "VOID" else Reference(name, children[0].line)

    def range_(self, children: list[Token]) -> Expansion:
        try:
            return range_of(children[0])
        except ValueError as error:
            raise _Mistake(children[0], str(error)) from None

    def list_(self, children: list[Any]) -> Expansion:
        return ListReference(children[0][1:], children[0].line)

    def valued(self, children: list[Any]) -> Expansion:
        part, token = _spoken(children[0]), children[1]
        if isinstance(part, Tagged):
            raise _Mistake(token, f"{token[:40]!r} follows the tag; put it before the tag")
        if isinstance(part, Numbers) or (
            isinstance(part, Choice)
            and part.parts
            and all(isinstance(p, Valued) for p in part.parts)
        ):
            raise _Mistake(
                token, f"{token[:40]!r} would replace every value before it; for a time, use <TIME>"
            )
        value = token[1:]
        return substituted(
            part, _unescaped(value).strip() if value[0] in '("' else value.rstrip(",.!?")
        )

    def optional(self, children: list[Expansion]) -> Expansion:
        return Choice([children[0], Words([])], [math.log(2)] * 2)

    def plus(self, children: list[Expansion]) -> Expansion:
        return Repeat(_spoken(children[0]))

    def star(self, children: list[Expansion]) -> Expansion:
        return self.optional([self.plus(children)])

    def ended(self, children: list[Any]) -> Expansion:
        part, token = _spoken(children[0]), children[1]
        ending = Ending(fold(token.strip("()[]")), token.line)
        return Series([part, ending if token.type == "ENDING" else self.optional([ending])])

    def tagged(self, children: list[Any]) -> Expansion:
        part, tag = _spoken(children[0]), children[1]
        name, equals, value = _unescaped(tag).partition("=")
        if not name.strip():
            return part
        has_value = equals or part == Words([])  # a tag on <NULL> is a flag
        return Tagged(part, name.strip(), value.strip() if has_value else None)


def _spoken(item: Expansion | Token) -> Expansion:
    """Punctuation beside words is dropped, but on its own it was meant to be said."""
    if isinstance(item, Token):
        raise _Mistake(item, f"{item[:40]!r} cannot be spoken; write it as words")
    return item


def _weight(token: Token) -> float:
    try:
        weight = float(token[1:-1].strip().rstrip("fFdD"))  # Java's float syntax allows "8f"
    except ValueError:
        weight = math.nan
    if not weight >= 0:
        raise _Mistake(
            token, f"the weight {token[:40]} is not a number of zero or more, like /0.5/"
        )
    return weight


def _unescaped(token: str) -> str:
    """What stands between the quotes or braces."""
    return re.sub(r'\\([\\"{}])', r"\1", token[1:-1])


# ── Tokens: Java's escapes, and those that are legal but were meant otherwise ─────────────────────

_UNICODE_ESCAPES = re.compile(r"\\\\|((?:\\u+[0-9a-fA-F]{4})+)")
_OTHER_ESCAPE = re.compile(r"(?<!\\)(\\\\)*\\\w")
# An unclosed tag runs on to the end of the next one, over whatever stands between.
_SWALLOWED_SYNTAX = re.compile(r"(?<!\|)\|(?!\|)|;\s*(public\s*)?<[^<>\s]+>\s*=")
_SWALLOWED_WORD = re.compile(r"\s.*[\w>)\]]\s*$", re.DOTALL)


def _without_unicode_escapes(text: str, path: str) -> str:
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


def _check_token(token: Token, text: str, path: str) -> str | None:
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
