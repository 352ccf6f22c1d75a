"""The syntax of one of Rhasspy's sentence templates. It is like JSGF's, but its tags hold a colon,
it has converters, and a substitution may be empty on either side."""

import re

from harpynet.errors import InputError
from harpynet.language.grammar.lists import LIST_FORM
from harpynet.language.grammar.ranges import RANGE_FORM, range_of
from harpynet.language.grammar.rules import (
    Expansion,
    ListReference,
    Reference,
    Series,
    Tagged,
    Words,
    computed,
    one_of,
    substituted,
    walk,
)
from harpynet.language.grammar.values import CONVERTERS
from harpynet.language.grammar.written import written_words

MAX_DEPTH = 30  # of brackets

_TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH}; use a rule"
_PLAIN = r"[^\s|()\[\]{}<>:!]"
_ITEM = re.compile(
    rf"""\s*(?: (?P<open> \( | \\?\[ )
              | < (?P<rule> [^<>\s]+ ) >
              | (?P<range> {RANGE_FORM} ) (?!{_PLAIN})
              | (?P<list> {LIST_FORM} ) (?!{_PLAIN})
              | (?P<word> (?: (?!\\\[) {_PLAIN} | (?<=\d) : (?=[0-5]\d\b) )+ | (?=:\S) ) )""",
    re.VERBOSE,
)
_SUFFIX = re.compile(
    rf""" : (?: \( (?P<values> [^()|]* ) \) | (?P<value> (?: {_PLAIN} | : )* ) )
        | ! (?P<converter> \w* )
        | \s* \{{ \s* (?P<tag> [^{{}}:!=\s]+ ) (?: : (?P<fixed> [^{{}}!]* ) )?
          (?P<converters> (?: ! \w+ )* ) \s* \}}""",
    re.VERBOSE,
)
_SIGN = re.compile(r"\s*([|)\]]|$)")
_NO_WORD = re.compile(r'[=*"]|^#(?!\d)|^;|^/.*/$|^\$[^\W\d]|\d\.\.-?\d')


def parse_template(text: str, path: str, line: int) -> Expansion:
    try:
        body = _Parser(text, line).choice("", 0)
        if any(depth > 4 * MAX_DEPTH for _, depth, _, _ in walk(body)):
            raise ValueError(_TOO_DEEP)
        return body
    except ValueError as error:
        raise InputError(f"{path}:{line}: {error}") from None


class _Parser:
    def __init__(self, text: str, line: int) -> None:
        self._text, self._line, self._at = text, line, 0

    def choice(self, closer: str, depth: int) -> Expansion:
        alternatives: list[list[Expansion]] = [[]]
        while True:
            if not (sign := self._take(_SIGN)):
                alternatives[-1].append(self._item(depth))
            elif sign[1] == "|":
                alternatives.append([])
            elif sign[1] == closer:
                return one_of(
                    p[0] if len(p) == 1 else Series(p or [Words([])]) for p in alternatives
                )
            else:
                wanted, found = (repr(s) if s else "the end of the line" for s in (closer, sign[1]))
                raise ValueError(f"expected {wanted}, but found {found}; match the brackets")

    def _item(self, depth: int) -> Expansion:
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        rest = self._text[self._at : self._at + 40].strip()
        item = self._take(_ITEM)
        if not item or _NO_WORD.search(item["word"] or ""):
            raise ValueError(f"{rest!r} is not in Rhasspy's template syntax; correct or remove it")
        part: Expansion
        if item["open"] == "(":
            part = self.choice(")", depth + 1)
        elif item["open"]:
            part = one_of([self.choice("]", depth + 1), Words([])])
        elif item["rule"]:
            part = Reference(item["rule"], self._line)
        elif item["range"]:
            part = range_of(item["range"])
        elif item["list"]:
            part = ListReference(item["list"][1:], self._line)
        else:
            part = Words(written_words(item["word"]))
            if item["word"] and re.match(r"[(\[](e?s)[)\]]", self._text[self._at : self._at + 4]):
                raise ValueError(f"{rest!r} has half a word in brackets; write (light | lights)")
        while suffix := self._take(_SUFFIX):
            part = _with_suffix(part, suffix)
        return part

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found


def _with_suffix(part: Expansion, suffix: re.Match[str]) -> Expansion:
    if suffix[0].startswith(":"):
        return substituted(part, suffix["values"] or suffix["value"] or "")
    if suffix["fixed"] is not None:
        part = substituted(part, suffix["fixed"].strip().removeprefix("(").removesuffix(")"))
    for name in filter(None, (suffix["converter"] or suffix["converters"] or "").split("!")):
        if name not in CONVERTERS:
            known = ", ".join(CONVERTERS)
            raise ValueError(f"harpynet does not run the converter !{name}; it has {known}")
        part = computed(part, name)
    return Tagged(part, suffix["tag"], None) if suffix["tag"] else part
