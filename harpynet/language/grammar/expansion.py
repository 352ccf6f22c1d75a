"""Expands rules into a tagged graph. Each use of a rule gets its own copy of it.

Rules that reach one another form a *family*, and a use of one copies them all. If every reference
within the family stands last in its rule, a reference is a jump back to that rule's beginning. If
every one stands first, it is a way on from that rule's end. Any other recursion needs a stack,
which a finite network lacks (Mohri and Nederhof, "Regular approximation of context-free grammars
through transformation", 2001).
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harpynet.language.grammar.graph import FINAL, START, Jump, Mark, Range, TaggedGraph
from harpynet.language.grammar.rules import (
    BUILT_IN,
    Choice,
    Ending,
    Expansion,
    Numbers,
    Reference,
    Repeat,
    Rule,
    Series,
    Tagged,
    Valued,
    Words,
    walk,
    written_out,
)
from harpynet.text.words import fold

MAX_SIZE = 2_000_000  # words and operators, with every rule written out wherever it is used
_OPEN = Mark("open")


@dataclass
class _Family:
    rules: list[Rule]
    size: int = 0
    recursive: bool = False
    leftward: bool = False


class _Context(NamedTuple):
    """Where in its rule a node stands."""

    rule: Rule
    anchors: dict[Rule, int]  # where the family's rules begin, or end if it recurs leftward
    cost: float = 0.0  # owed to the choices around the node
    tags: tuple[Tagged, ...] = ()  # around the node, innermost first


def expand(public: list[Rule], rules: list[Rule], language: str) -> TaggedGraph:
    """The graph of the `public` rules, which are equally likely. All `rules` are checked."""
    families: dict[Rule, _Family] = {}
    for members in _strong_components(rules):
        families |= dict.fromkeys(members, family := _Family(members))
        _measure(family, families)
    size = 0
    for rule in public:
        if (size := size + families[rule].size) > MAX_SIZE:
            raise rule.error(
                f"with its rules written out, the grammar passes the limit of {MAX_SIZE:,} words "
                "and operators; use large rules in fewer places, or repeat with '+'"
            )
    return _Expander(families, language).expand(public)


def _strong_components(rules: list[Rule]) -> Iterator[list[Rule]]:
    """Tarjan's method, without recursion. A component comes after those that it uses."""
    lowest: dict[Rule, float] = {}
    unplaced: list[Rule] = []
    for root in rules:
        calls = [] if root in lowest else [(root, iter(root.uses.values()), len(unplaced))]
        while calls:
            rule, used, place = calls[-1]
            if rule not in lowest:
                lowest[rule] = place
                unplaced.append(rule)
            if unseen := next((other for other in used if other not in lowest), None):
                calls.append((unseen, iter(unseen.uses.values()), len(unplaced)))
                continue
            calls.pop()
            lowest[rule] = min(lowest[other] for other in (rule, *rule.uses.values()))
            if lowest[rule] == place:
                yield unplaced[place:]
                lowest |= dict.fromkeys(unplaced[place:], math.inf)
                del unplaced[place:]


def _measure(family: _Family, families: dict[Rule, _Family]) -> None:
    """Find the family's size and the direction of its recursion."""
    rightward = False
    for rule in family.rules:
        for node, _, first, last in walk(rule.body):
            family.size += _size(node)
            if not isinstance(node, Reference):
                continue
            if (used := families[rule.uses[node.name]]) is not family:
                family.size = min(family.size + used.size, MAX_SIZE + 1)
                continue
            family.recursive = True
            family.leftward |= not last
            rightward |= not first
            if family.leftward and rightward:
                where = "at both ends of a rule" if first or last else "in the middle of a rule"
                raise rule.error(
                    f"<{node.name}> makes recursion {where}, which a finite network cannot hold; "
                    "keep it always first or always last, or repeat with '+'",
                    node.line,
                )


def _size(node: Expansion) -> int:
    """Without its parts. That of a long range is estimated from a few of its numbers."""
    if isinstance(node, Numbers):
        sample = node.numbers[:: len(node.numbers) // 8 | 1]
        size = sum(_size(part) for part, *_ in walk(written_out(sample)))
        return size * len(node.numbers) // len(sample)
    return max(len(node.words), 1) if isinstance(node, Words) else 1


class _Expander:
    """A state stands for the ways to reach it, so whatever follows from it may be shared."""

    def __init__(self, families: dict[Rule, _Family], language: str) -> None:
        self._families = families
        self._graph = TaggedGraph(language=language)
        self._after: dict[tuple[int, Rule | Mark], int] = {}
        self._uses: list[tuple[Rule, int, int]] = []
        self._gaps: list[Gap] = []

    def expand(self, public: list[Rule]) -> TaggedGraph:
        for rule in public:
            mark = Mark("intent", rule.intent) if rule.intent else None
            self._graph.jump(self._use(rule, START), FINAL, math.log(len(public)), mark)
        for rule, source, end in self._uses:  # a queue, as rules may chain to any depth
            self._copy(rule, source, end)
        if self._gaps:
            join_endings(self._graph, self._gaps)
        return self._graph

    def _use(self, rule: Rule, source: int) -> int:
        if (source, rule) not in self._after:
            self._after[source, rule] = self._graph.new_state()
            self._uses.append((rule, source, self._after[source, rule]))
        return self._after[source, rule]

    def _mark(self, mark: Mark, source: int) -> int:
        if (source, mark) not in self._after:
            self._after[source, mark] = self._graph.new_state()
            self._graph.jump(source, self._after[source, mark], mark=mark)
        return self._after[source, mark]

    def _copy(self, rule: Rule, source: int, end: int) -> None:
        graph, family = self._graph, self._families[rule]
        if rule.public and rule.path == BUILT_IN:
            graph.built_ins.add(rule.name)
        if not family.recursive:
            graph.jump(self._build(rule.body, source, _Context(rule, {})), end)
            return
        anchors = {member: graph.new_state() for member in family.rules}
        entry = self._mark(Mark("enter"), source)
        for member, anchor in anchors.items():
            context = _Context(member, anchors)
            if family.leftward:
                graph.jump(self._build(member.body, entry, context), anchor)
            else:
                graph.jump(self._build(member.body, anchor, context), end, mark=Mark("leave"))
        if family.leftward:
            graph.jump(anchors[rule], end, mark=Mark("leave"))
        else:
            graph.jump(entry, anchors[rule])

    def _build(self, node: Expansion, state: int, context: _Context) -> int:
        """Lay `node` out from `state`, and return the state after it."""
        graph = self._graph
        match node:
            case Words():
                return graph.read(state, node.words)
            case Ending():
                self._gaps.append(Gap(state, graph.new_state(), node, context.rule))
                return self._gaps[-1].after
            case Numbers():
                end = self._build(written_out(node.numbers, graph.language), state, context)
                graph.ranges.append(Range(state, end, node.numbers))
                return end
            case Reference():
                used = context.rule.uses[node.name]
                if used in context.anchors:
                    return self._recur(used, state, context)
                return self._use(used, state)
            case Series():
                for part in node.parts:
                    state = self._build(part, state, context)
                return state
            case Choice():
                end = graph.new_state()
                rule, anchors, owed, tags = context
                for part, cost in zip(node.parts, node.costs, strict=True):
                    inner = _Context(rule, anchors, owed + cost, tags) if anchors else context
                    if isinstance(part, Valued):  # one jump in place of two, for long lists
                        graph.jump(self._opened(part, state, inner), end, cost, part.mark)
                    else:
                        graph.jump(self._build(part, state, inner), end, cost)
                return end
            case Repeat():
                head, end = graph.new_state(), graph.new_state()
                graph.jump(state, head)
                graph.jump(self._build(node.part, head, context), end, math.log(2))
                graph.jump(end, head)
                return end
            case Tagged():
                inner = context._replace(tags=(node, *context.tags))
                state = self._build(node.part, self._mark(_OPEN, state), inner)
                return self._mark(Mark("close", node.name, node.value), state)
            case Valued():
                return self._mark(node.mark, self._opened(node, state, context))

    def _opened(self, node: Valued, state: int, context: _Context) -> int:
        return self._build(node.part, self._mark(_OPEN, state), context)

    def _recur(self, used: Rule, state: int, context: _Context) -> int:
        if self._families[used].leftward:
            # The tags around the reference began where the whole recursion did.
            state = context.anchors[used]
            for _ in context.tags:
                state = self._mark(Mark("reopen"), state)
            return state
        # The path never comes back, so it pays now, and its tags end where the recursion does.
        for tag in reversed(context.tags):
            state = self._mark(Mark("defer", tag.name, tag.value), state)
        self._graph.jump(state, context.anchors[used], context.cost)
        return self._graph.new_state()  # unreachable


# ── Joins an ending, as in `<who>'s`, to each word that can stand before it in a tagged graph ─────
# Jumps lie between such a word and its ending, with the costs and tags of the rules that close
# there. They are copied, so that only the joined word leads through them to what follows the
# ending:
#
#     sam ─▶ jumps ─▶ 's ─▶ door     becomes     sam's ─▶ stem ─▶ jumps ─▶ ending ─▶ door
#
# Between the marks `stem` and `ending`, a tag sees the word without its ending.

_ORDINAL_ENDINGS = "st", "nd", "rd", "th"


class Gap(NamedTuple):
    """Where an ending stands. No arc joins the two states."""

    before: int
    after: int
    ending: Ending
    rule: Rule


def _gives_a_number(mark: Mark | None) -> bool:
    if mark is None:
        return False
    return mark.kind == "compute" or (mark.kind == "written" and (mark.value or "").isdecimal())


def join_endings(graph: TaggedGraph, gaps: Sequence[Gap]) -> None:
    step_into = {
        target: (source, word)
        for source, steps in enumerate(graph.steps)
        for word, target in steps.items()
    }
    jumps_into: dict[int, list[tuple[int, Jump]]] = defaultdict(list)
    for source, jumps in enumerate(graph.jumps):
        for jump in jumps:
            jumps_into[jump.target].append((source, jump))
    capitalised = {fold(word): word for word in sorted(graph.written) if word.isupper()}
    after_endings = {gap.after for gap in gaps}

    for before, after, ending, rule in gaps:
        copies, waiting = {before: graph.new_state()}, [before]
        graph.jump(copies[before], after, mark=Mark("ending", ending.text))
        for state in waiting:
            if state in after_endings:
                raise rule.error("two endings follow each other; write the word out", ending.line)
            if state in step_into:
                source, word = step_into[state]
                joined = graph.read(source, [word + ending.text])
                graph.jump(joined, copies[state], mark=Mark("stem", ending.text))
                if word in capitalised and ending.text in ("s", "'s"):
                    graph.written.add(capitalised[word] + ending.text)
            for source, jump in jumps_into[state]:
                if ending.text in _ORDINAL_ENDINGS and _gives_a_number(jump.mark):
                    cause = f"'{ending.text}' cannot follow a number in words; use <ORDINAL>"
                    raise rule.error(cause, ending.line)
                if source not in copies:
                    copies[source] = graph.new_state()
                    waiting.append(source)
                graph.jump(copies[source], copies[state], jump.cost, jump.mark)
