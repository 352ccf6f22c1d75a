"""The tagged graph: a grammar as it was written, with its rules expanded.

A state has *steps*, which read a word and cost nothing, and *jumps*, which read no word but may
have a cost and a mark. A state has one step for a word, so alternatives that begin alike share
their beginning, and each pays its cost on the jump at its end. Marks record where tags begin and
end; `parsing` says how they are read.
"""

import heapq
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from harpynet.errors import InputError
from harpynet.storage.files import check_version
from harpynet.text.number_words import ENGLISH, NUMBER_WORDS
from harpynet.text.words import fold

START, FINAL = 0, 1
# Each stands for any speech. The first is then dictated, and the second left out.
FREE_WORDS = DICTATION, GARBAGE = "<dictation>", "<garbage>"

MarkKind = Literal[
    "open", "close", "enter", "leave", "defer", "reopen", "stem", "ending",
    "written", "json", "compute", "intent",
]  # fmt: skip


class Mark(NamedTuple):
    kind: MarkKind
    name: str = ""
    value: str | None = None  # None: the tag's value is the words that it covers


class Jump(NamedTuple):
    target: int
    cost: float
    mark: Mark | None


class Range(NamedTuple):
    """The numbers that may be said between two states."""

    source: int
    target: int
    numbers: range


@dataclass
class TaggedGraph:
    steps: list[dict[str, int]] = field(default_factory=lambda: [{}, {}])
    jumps: list[list[Jump]] = field(default_factory=lambda: [[], []])
    written: set[str] = field(default_factory=set)  # the words before folding; not saved
    spelled: dict[str, list[str]] = field(default_factory=dict)  # "led" is also "l.", "e.", "d."
    language: str = ENGLISH  # in which its numbers are said
    built_ins: set[str] = field(default_factory=set)  # the names of those that it uses; not saved
    ranges: list[Range] = field(default_factory=list)  # for their rivals; not saved

    def new_state(self) -> int:
        self.steps.append({})
        self.jumps.append([])
        return len(self.steps) - 1

    def read(self, state: int, words: Sequence[str]) -> int:
        """The state that `words` lead to from `state`; the missing steps are made."""
        self.written.update(words)
        for word in map(fold, words):
            steps = self.steps[state]
            if word not in steps:
                steps[word] = self.new_state()
            state = steps[word]
        return state

    def jump(self, source: int, target: int, cost: float = 0.0, mark: Mark | None = None) -> None:
        self.jumps[source].append(Jump(target, cost, mark))

    def spread(self, costs: dict[int, float]) -> dict[int, tuple[int, Mark | None]]:
        """Add to `costs` every state that jumps reach, at its least cost (Dijkstra's method).

        Returns the source and the mark of the best jump into each state that one improved.
        """
        came_by: dict[int, tuple[int, Mark | None]] = {}
        queue = sorted((cost, state) for state, cost in costs.items())
        while queue:
            cost, state = heapq.heappop(queue)
            if cost > costs[state]:
                continue
            for target, jump_cost, mark in self.jumps[state]:
                if cost + jump_cost < costs.get(target, math.inf):
                    costs[target], came_by[target] = cost + jump_cost, (state, mark)
                    heapq.heappush(queue, (cost + jump_cost, target))
        return came_by

    def trim(self) -> None:
        """Drop the arcs that lie on no path from START to FINAL."""
        sources: dict[int, list[int]] = {START: []}
        reached = [START]
        for state in reached:
            for target in [*self.steps[state].values(), *(j.target for j in self.jumps[state])]:
                if target not in sources:
                    sources[target] = []
                    reached.append(target)
                sources[target].append(state)
        live, waiting = {FINAL}, [FINAL]
        while waiting:
            for source in sources.get(waiting.pop(), ()):
                if source not in live:
                    live.add(source)
                    waiting.append(source)
        if len(live) == len(self.steps):
            return
        for state, steps in enumerate(self.steps):
            keep = live if state in live else ()
            self.steps[state] = {word: target for word, target in steps.items() if target in keep}
            self.jumps[state] = [jump for jump in self.jumps[state] if jump.target in keep]


# ── As JSON, so that a network file can carry its grammar ─────────────────────────────────────────

FORMAT_VERSION = 2  # 1 had no marks for values and intents

_MOST_COST = 1e9  # nats; far above what any weights give, and far below an overflow


def graph_to_json(graph: TaggedGraph) -> str:
    record = {"version": FORMAT_VERSION, "steps": graph.steps, "jumps": graph.jumps}
    if graph.spelled:
        record["spelled"] = graph.spelled
    if graph.language != ENGLISH:
        record["language"] = graph.language
    return json.dumps(record, separators=(",", ":"))


def graph_from_json(text: str, source: str) -> TaggedGraph:
    try:
        record = json.loads(text)
        check_version(record["version"], FORMAT_VERSION, source)
        if _is_sound(graph := _decoded(record)):
            return graph
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        pass
    raise InputError(f"{source}: its grammar is damaged; compile it again")


def _decoded(record: Any) -> TaggedGraph:
    jumps = [
        [
            Jump(target, float(cost), None if mark is None else Mark(*mark))
            for target, cost, mark in row
        ]
        for row in record["jumps"]
    ]
    spelled, language = record.get("spelled", {}), record.get("language", ENGLISH)
    return TaggedGraph(list(record["steps"]), jumps, spelled=spelled, language=language)


def _is_sound(graph: TaggedGraph) -> bool:
    jumps = [jump for row in graph.jumps for jump in row]
    targets = [target for row in graph.steps for target in row.values()]
    return (
        len(graph.steps) == len(graph.jumps)
        and graph.language in list(NUMBER_WORDS)
        and not (graph.steps[FINAL] or graph.jumps[FINAL])
        and all(
            type(target) is int and 0 <= target < len(graph.steps)
            for target in targets + [jump.target for jump in jumps]
        )
        and all(
            isinstance(parts, list) and parts and all(isinstance(part, str) for part in parts)
            for parts in graph.spelled.values()
        )
        and all(0 <= jump.cost < _MOST_COST for jump in jumps)
        and all(
            kind in get_args(MarkKind) and isinstance(name, str) and isinstance(value, str | None)
            for kind, name, value in {jump.mark for jump in jumps if jump.mark}
        )
    )
