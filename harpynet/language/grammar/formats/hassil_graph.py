"""Lays out hassil's intents as a tagged graph.

Its templates are of letters and not of words: `(de|in)crease`, `day[ ]light`. So the layout moves
a *frontier*, which has a state for each part of a word that is begun and not yet ended.
"""

import itertools
import json
import logging
import math
import re
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hassil import expression as template
from hassil.intents import IntentData, Intents, RangeSlotList, TextSlotList
from hassil.parse_expression import parse_sentence
from hassil.parser import ParseError
from hassil.util import check_excluded_context, check_required_context

from harpynet.errors import InputError
from harpynet.language.grammar.expansion import Gap, join_endings
from harpynet.language.grammar.graph import FINAL, START, Mark, Range, TaggedGraph
from harpynet.language.grammar.lists import Lists
from harpynet.language.grammar.parsing import tidy
from harpynet.language.grammar.rules import Ending, Rule, Words, numbers_between
from harpynet.language.grammar.spellings import written_words
from harpynet.text.number_words import NUMBER_WORDS
from harpynet.text.spoken import say_amount

MAX_WORK = 2_000_000  # states made, and parts of templates visited
MAX_PERMUTED = 5

_LETTERS_PER_PART = 16  # joined letters are work too, as in (a|b)(c|d)(e|f)…
_SKIP_WORDS = 0.1  # the chance of some before a sentence, and of some after it
_AFTER_LIST = "\0"  # begins a part of a word that touches a list's value
_ELIDED = re.compile(r"\w+['’]")
_MARKER = re.compile(r"<.*>|\[.*\]")  # to a lexicon
_ENDING = re.compile(r"\0(['’]s|e?s)")
# The last word of a name hints at its domain. A fan may be a switch, so this only settles ties.
_DOMAINS = {
    **dict.fromkeys(["blind", "curtain", "shade", "shutter", "awning"], "cover"),
    **dict.fromkeys(["light", "lamp"], "light"),
    "fan": "fan",
}
_MISFIT = 7.0  # nats, which is more than sentences' own costs differ

_Frontier = dict[str, int]


@dataclass
class _Name(template.Expression):
    """A given value, whose words keep their marks, since hassil must find it in a result's text."""

    words: list[str]


_Entry = tuple[template.Expression, Any]  # how a list's value is said, and what it gives

logger = logging.getLogger(__name__)


def intents_graph(intents: Intents, path: str, lists: Lists) -> TaggedGraph:
    if (code := _code_of(intents.language)) in NUMBER_WORDS:  # the file knows best
        lists.language = code
    graph = TaggedGraph(language=lists.language)
    layout = _Layout(graph, intents, path, lists)
    start, end = layout.skip_words(START), graph.new_state()
    for name, intent in intents.intents.items():
        count = sum(len(block.sentence_texts) for block in intent.data)
        for block in intent.data:
            for state in layout.sentences(str(name), block, start):
                cost = math.log(len(intents.intents) * count)
                graph.jump(state, end, cost, Mark("intent", str(name)))
    graph.jump(layout.skip_words(end), FINAL)
    if layout.gaps:
        join_endings(graph, layout.gaps)
    if layout.wildcards:
        logger.warning(
            "%s: left out the sentences with a wildcard (%s); give its values with --list",
            path,
            ", ".join(sorted(layout.wildcards)),
        )
    if layout.lacks_domains:
        logger.warning(
            "%s: the list 'name' has no domains, so a device may get another kind's intent; "
            "give it in parts, as name.cover and name.fan",
            path,
        )
    return graph


class _Layout:
    def __init__(self, graph: TaggedGraph, intents: Intents, path: str, lists: Lists) -> None:
        self._graph, self._intents, self._path, self._lists = graph, intents, path, lists
        self._block, self._intent, self._work = IntentData([]), "", 0
        self.gaps: list[Gap] = []
        self.wildcards: set[str] = set()
        self.lacks_domains = False
        names = NUMBER_WORDS[graph.language].signs
        self._signs = {ord(sign): f" {names[sign][0]} " for sign in "%°"} | {ord(_AFTER_LIST): ""}

    def skip_words(self, state: int) -> int:
        if not (phrases := self._strings(self._intents.skip_words, "skip_words")):
            return state
        ways = [(self._text(f"{p} ", {"": state}), _SKIP_WORDS / len(phrases)) for p in phrases]
        return self._merged([({"": state}, 1 - _SKIP_WORDS), *ways])[""]

    def sentences(self, intent: str, block: IntentData, state: int) -> Iterable[int]:
        """The state after each. Fixed slots come first, so that what is said replaces them."""
        self._block, self._intent = block, intent
        texts = self._strings(block.sentence_texts, "sentences")
        for name, value in block.slots.items():
            if value is not None:
                state = self._marked(state, Mark("open"), Mark("open"), self._value(value))
                state = self._marked(state, Mark("close", str(name)))
        return [self._ended(self._lay(self._parsed(text), {"": state})) for text in texts]

    def _parsed(self, text: str) -> template.Expression:
        try:
            return parse_sentence(text).expression
        except (ParseError, AssertionError):
            raise self._error(f"{text[:60]!r} is no template; match its brackets") from None

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work + len(self._graph.steps) > MAX_WORK:
            raise self._error(f"the grammar passes the limit of {MAX_WORK:,} parts; shorten it")

    def _lay(self, node: template.Expression, frontier: _Frontier) -> _Frontier:
        self._spend(1 + len(frontier))
        match node:
            case template.TextChunk():
                return self._text(node.original_text, frontier)
            case template.Alternative():
                share = 1 / (len(node.items) or 1)
                return self._merged([(self._lay(item, frontier), share) for item in node.items])
            case template.Permutation():
                return self._lay(self._orders(node.items), frontier)
            case template.Group():
                for item in node.items:
                    frontier = self._lay(item, frontier)
                return frontier
            case template.RuleReference():
                rules = ChainMap(self._block.expansion_rules, self._intents.expansion_rules)
                if node.rule_name not in rules:
                    raise self._error(
                        f"<{node.rule_name}> is not defined; add it to expansion_rules"
                    )
                return self._lay(rules[node.rule_name].expression, frontier)
            case template.ListReference():
                return self._lists_after(node, frontier)
            case _Name():
                [(begun, state)] = frontier.items()
                return {"": self._graph.read(state, [begun + node.words[0], *node.words[1:]])}
        raise self._error(f"harpynet cannot read a {type(node).__name__}; write it another way")

    def _orders(self, items: Sequence[template.Expression]) -> template.Expression:
        if len(items) > MAX_PERMUTED:
            raise self._error(f"a permutation passes the limit of {MAX_PERMUTED} parts; split it")
        space = template.TextChunk(" ")
        spaced = (template.Sequence([space, item, space]) for item in items)
        return template.Alternative(
            [template.Sequence([*o]) for o in itertools.permutations(spaced)]
        )

    def _text(self, text: str, frontier: _Frontier) -> _Frontier:
        self._spend((sum(map(len, frontier)) + len(frontier) * len(text)) // _LETTERS_PER_PART)
        ways = []
        for begun, state in frontier.items():
            *tokens, rest = re.split(r"\s+", begun + text)
            for token in tokens:
                state = self._token(token, state)
            ways.append(({rest: state}, 1.0))
        return self._merged(ways)

    def _token(self, token: str, state: int) -> int:
        if ending := _ENDING.fullmatch(token):
            rule = Rule(self._intent, True, Words([]), self._path, 1, {})
            after = self._graph.new_state()
            self.gaps.append(Gap(state, after, Ending(ending[1].replace("’", "'"), 1), rule))
            return after
        return self._graph.read(state, written_words(token.translate(self._signs)))

    def _ended(self, frontier: _Frontier) -> int:
        ended = self._text(" ", frontier)
        return ended[""] if ended else self._graph.new_state()

    def _merged(self, ways: Sequence[tuple[_Frontier, float]]) -> _Frontier:
        """Each way has its chance."""
        if len(ways) == 1 and ways[0][1] == 1:
            return ways[0][0]
        merged: _Frontier = {}
        for frontier, chance in ways:
            for begun, state in frontier.items():
                if begun not in merged:
                    merged[begun] = self._graph.new_state()
                self._graph.jump(state, merged[begun], math.log(1 / chance))
        return merged

    def _marked(self, state: int, *marks: Mark) -> int:
        for mark in marks:
            self._graph.jump(state, state := self._graph.new_state(), mark=mark)
        return state

    def _lists_after(self, reference: template.ListReference, frontier: _Frontier) -> _Frontier:
        """An elided word joins the value, as in "l'entrée". Any other ends before it."""
        starts = {begun: state for begun, state in frontier.items() if _ELIDED.fullmatch(begun)}
        if (others := {b: s for b, s in frontier.items() if b not in starts}) or not starts:
            starts[""] = self._ended(others)
        ends = (self._list(reference, state, begun) for begun, state in starts.items())
        return self._merged([({_AFTER_LIST: end}, 1.0) for end in ends])

    def _list(self, reference: template.ListReference, state: int, begun: str) -> int:
        graph, entries = self._graph, self._entries(reference)
        start, end = self._marked(state, Mark("open"), Mark("open")), graph.new_state()
        for said, value in entries:
            mark = Mark("compute", "lower") if value is None else self._value(value)
            cost = math.log(len(entries)) + _MISFIT * self._is_misfit(reference, value)
            graph.jump(self._ended(self._lay(said, {begun: start})), end, cost, mark)
        if numbers := self._range(reference):
            graph.ranges.append(Range(start, end, numbers))
        # A capture is for the response alone.
        closing = (
            Mark("written", value="")
            if reference.is_capture
            else Mark("close", reference.slot_name)
        )
        return self._marked(end, closing)

    def _is_misfit(self, reference: template.ListReference, value: Any) -> bool:
        """Whether a name without a domain sounds like one that this sentence is not for."""
        if reference.list_name != "name" or "name" not in self._lists.given:
            return False
        domain = _DOMAINS.get(str(value).lower().rpartition(" ")[2].removesuffix("s"))
        return domain is not None and not self._fits({"domain": domain})

    def _range(self, reference: template.ListReference) -> range | None:
        name, bounds = reference.list_name, reference.get_inline_range()
        known = self._block.slot_lists.get(name) or self._intents.slot_lists.get(name)
        if isinstance(known := RangeSlotList(name, *bounds) if bounds else known, RangeSlotList):
            return range(known.start, known.stop + 1, known.step or 1)
        return None

    def _entries(self, reference: template.ListReference) -> list[_Entry]:
        name, block = reference.list_name, self._block
        if bounds := reference.get_inline_range():
            return self._numbers(name, RangeSlotList(name, *bounds))
        known = block.slot_lists.get(name) or self._intents.slot_lists.get(name)
        given = [other for other in self._lists.given if other.partition(".")[0] == name]
        if known is None or given:
            return [entry for other in given or [name] for entry in self._given(other)]
        if isinstance(known, RangeSlotList):
            return self._numbers(name, known)
        if not isinstance(known, TextSlotList):
            self.wildcards.add(name)
            return []
        self._spend(len(known.values))
        return [(one.text_in, one.value_out) for one in known.values if self._fits(one.context)]

    def _given(self, name: str) -> list[_Entry]:
        """The values of `name.light` have the domain light."""
        values, domain = self._lists.values(name, self._path), name.partition(".")[2]
        if name == "name" and values.lines and "domain" in self._block.requires_context:
            self.lacks_domains = True
        if domain and not self._fits({"domain": domain}):
            return []
        return [(_said(ways, value), value) for ways, value in values.meanings()]

    def _fits(self, context: dict[str, Any] | None) -> bool:
        required, excluded = self._block.requires_context, self._block.excludes_context
        is_allowed = check_required_context(required, context, allow_missing_keys=True)
        return is_allowed and check_excluded_context(excluded, context)

    def _numbers(self, name: str, numbers: RangeSlotList) -> list[_Entry]:
        language = _code_of(numbers.words_language or self._intents.language)
        if language not in NUMBER_WORDS:
            known = ", ".join(sorted(NUMBER_WORDS))
            raise self._error(f"harpynet says a range only in {known}; give {name} as a --list")
        try:
            numbers_between(numbers.start, numbers.stop, numbers.step)
        except ValueError as error:
            raise self._error(f"the range {name} {error}") from None
        scale = 1 if numbers.multiplier is None else numbers.multiplier
        return [
            (_any_of(say_amount(tidy(n), language)), tidy(n * scale)) for n in numbers.get_numbers()
        ]

    def _value(self, value: Any) -> Mark:
        members = value if isinstance(value, list) else [value]
        if not all(isinstance(member, str | int | float) for member in members):
            raise self._error("a slot's value is no text, number or list of them; quote it")
        return Mark("json", value=json.dumps(value, allow_nan=False))

    def _strings(self, value: Any, key: str) -> list[str]:
        if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
            raise self._error(f'{key} must be a list of texts; write each as - "some words"')
        return value

    def _error(self, cause: str) -> InputError:
        place = f"{self._path}: in {self._intent}" if self._intent else self._path
        return InputError(f"{place}: {cause}")


def _code_of(language: object) -> str:
    return re.split("[-_]", str(language).strip().lower())[0]


def _said(ways: list[list[str]], value: str) -> template.Expression:
    if ways != [written_words(value)]:  # a substitution
        return _any_of(map(" ".join, ways))
    words: list[str] = []
    for token in value.split():
        if written_words(token) and not _MARKER.fullmatch(token):
            words.append(token)
        elif words:  # it cannot be said by itself, like the dash in "Lamp - Left"
            words[-1] += f" {token}"
        else:
            words += written_words(token)
    return _Name(words)


def _any_of(texts: Iterable[str]) -> template.Expression:
    return template.Alternative([template.TextChunk(f"{text} ") for text in texts])
