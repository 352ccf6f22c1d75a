"""Reads Rhasspy's sentences.ini: a section for each intent, holding sentences and rules."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from harpynet.errors import InputError
from harpynet.language.grammar.expansion import expand
from harpynet.language.grammar.formats.built_in import built_in_rule
from harpynet.language.grammar.formats.rhasspy_templates import parse_template
from harpynet.language.grammar.graph import TaggedGraph
from harpynet.language.grammar.lists import Lists, ValueList
from harpynet.language.grammar.rules import (
    Expansion,
    ListReference,
    Reference,
    Rule,
    one_of,
    substituted,
    walk,
)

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
        body = parse_template(template, path, number)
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
                rule.uses[node.name] = _look_up(node, rule, sections[rule], defined, elsewhere)
    public = []
    for intent, members in sentences.items():
        body = one_of(Reference(str(member.line), member.line) for member in members)
        uses = {str(member.line): member for member in members}
        public.append(Rule(intent, True, body, path, members[0].line, uses, intent))
    return expand(public, public + rules)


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
    node: Reference, user: Rule, section: str, defined: dict[str, Rule], elsewhere: list[str]
) -> Rule:
    if rule := defined.get(f"{section}.{node.name}") or defined.get(node.name):
        return rule
    if len(elsewhere) == 1:
        return defined[elsewhere[0]]
    if not elsewhere and (rule := built_in_rule(node.name)):
        return rule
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
        said = parse_template(line, values.source, number)
        return said if _SYNTAX.search(line) else substituted(said, line)

    return one_of(value(*entry) for entry in values.entries())
