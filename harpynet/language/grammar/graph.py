"""The tagged graph: a grammar as it was written, with its rules expanded.

A state has *steps*, which read a word and cost nothing, and *jumps*, which read no word but may
have a cost and a mark. A state has one step for a word, so alternatives that begin alike share
their beginning, and each pays its cost on the jump at its end. Marks record where tags begin and
end; `parsing` says how they are read.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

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


@dataclass
class TaggedGraph:
    steps: list[dict[str, int]] = field(default_factory=lambda: [{}, {}])
    jumps: list[list[Jump]] = field(default_factory=lambda: [[], []])
    written: set[str] = field(default_factory=set)  # the words before folding; not saved
    spelled: dict[str, list[str]] = field(default_factory=dict)  # "led" is also "l.", "e.", "d."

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
