"""Reads Rhasspy's sentences.ini: a section for each intent, holding sentences and rules."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from harpynet.errors import InputError
from harpynet.language.grammar.expansion import expand
from harpynet.language.grammar.formats.jsgf_imports import built_in_rule
from harpynet.language.grammar.graph import TaggedGraph
from harpynet.language.grammar.lists import LIST_FORM, Lists, ValueList
from harpynet.language.grammar.parsing import CONVERTERS
from harpynet.language.grammar.rules import (
    RANGE_FORM,
    Expansion,
    ListReference,
    Reference,
    Rule,
    Series,
    Tagged,
    Words,
    computed,
    one_of,
    range_of,
    substituted,
    walk,
)
from harpynet.language.grammar.spellings import written_words

_SECTION_FORM = r"\[([^\[\]\n'\"{]+)\][ \t]*(?:[#;].*)?$"
OPENING = re.compile(rf"\A(?:\s*+[#;].*+)*+\s*+{_SECTION_FORM}", re.MULTILINE)

_SECTION = re.compile(_SECTION_FORM)
_DEFINITION = re.compile(r"([\w.-]+)\s*=\s*(.*)")
_SYNTAX = re.compile(r"[|()\[\]{}<>$!]|\S:|\d\.\.\d")


def read_rhasspy(text: str, path: str, lists: Lists) -> TaggedGraph:
    sentences: dict[str, list[Rule]] = {}
    defined: dict[str, Rule] = {}  # by the intent's name, a dot, and their own
    namesakes: dict[str, list[str]] = {}  # the keys of `defined`, by the rule's own name
    sections: dict[Rule, str] = {}
    for number, intent, line in _statements(text):
        name, template = found.groups() if (found := _DEFINITION.match(line)) else ("", line)
        body = _parse_template(template, path, number)
        sections[rule := Rule(name or intent, False, body, path, number, {})] = intent
        if not name:
            sentences.setdefault(intent, []).append(rule)
        elif (first := defined.setdefault(f"{intent}.{name}", rule)) is not rule:
            raise rule.error(f"it is also defined on line {first.line}; keep one")
        else:
            namesakes.setdefault(name, []).append(f"{intent}.{name}")
    if not sentences:
        raise InputError(
            f"{path}:1: looks like INI or TOML, but has no sentence; put them under [IntentName]"
        )

    rules = list(sections)
    for rule in rules:  # grows, as the values of a list are templates too
        for node, *_ in walk(rule.body):
            if isinstance(node, ListReference):
                rule.uses[node.name] = used = _list_rule(node, rule, Path(path), lists)
                if used not in sections:
                    sections[used] = ""
                    rules.append(used)
            elif isinstance(node, Reference):
                elsewhere = namesakes.get(node.name, [])
                rule.uses[node.name] = _look_up(
                    node, rule, sections[rule], defined, elsewhere, lists.language
                )
    public = []
    for intent, members in sentences.items():
        body = one_of(Reference(str(member.line), member.line) for member in members)
        uses = {str(member.line): member for member in members}
        public.append(Rule(intent, True, body, path, members[0].line, uses, intent))
    return expand(public, public + rules, lists.language)


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    """Each one's line, section and text. A rule goes on over lines that are indented further."""
    found: list[tuple[int, str, list[str]]] = []
    section, rule_indent = "", None
    for number, whole in enumerate(text.split("\n"), 1):
        line, indent = whole.strip(), len(whole) - len(whole.lstrip())
        if not line or line[0] in "#;":
            continue
        if rule_indent is not None and indent > rule_indent:
            found[-1][2].append(line)
        elif header := _SECTION.match(line):
            section, rule_indent = header[1].strip(), None
        else:
            found.append((number, section, [line]))
            rule_indent = indent if _DEFINITION.match(line) else None
    return ((number, section, " ".join(lines)) for number, section, lines in found)


def _look_up(
    node: Reference,
    user: Rule,
    section: str,
    defined: dict[str, Rule],
    elsewhere: list[str],
    language: str,
) -> Rule:
    if rule := defined.get(f"{section}.{node.name}") or defined.get(node.name):
        return rule
    if len(elsewhere) == 1:
        return defined[elsewhere[0]]
    try:
        if not elsewhere and (rule := built_in_rule(node.name, language)):
            return rule
    except LookupError as error:
        raise user.error(f"<{node.name}> is {error}", node.line) from None
    remedy = f"write <{elsewhere[0]}>" if elsewhere else f"add a line '{node.name} = ...'"
    raise user.error(f"<{node.name}> is not defined in this section; {remedy}", node.line)


def _list_rule(node: ListReference, user: Rule, path: Path, lists: Lists) -> Rule:
    """A list that is not given is looked for where Rhasspy keeps it. No slot program is run."""
    if node.list_name not in lists.given and os.path.isfile(path):  # noqa: PTH113 - it never raises
        beside = path.parent / "slots" / node.list_name
        if os.path.isfile(beside):  # noqa: PTH113 - it never raises
            lists.given[node.list_name] = ValueList.from_file(beside)
    return lists.rule(node.list_name, f"{user.path}:{node.line}", _templates)


def _templates(values: ValueList) -> Expansion:
    def value(number: int, line: str) -> Expansion:
        said = _parse_template(line, values.source, number)
        return said if _SYNTAX.search(line) else substituted(said, line)

    return one_of(value(*entry) for entry in values.entries())


# ── Templates ─────────────────────────────────────────────────────────────────────────────────────
# The syntax of one of Rhasspy's sentence templates. It is like JSGF's, but its tags hold a colon,
# it has converters, and a substitution may be empty on either side.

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


def _parse_template(text: str, path: str, line: int) -> Expansion:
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
