"""Turns a tagged graph into a minimal automaton: no jumps, and one arc for a word at each state.

The first step is the weighted subset construction (Mohri, "Finite-state transducers in language and
speech processing", 1997): a state is a set of the graph's states, each with the cost that it still
owes. It need not end. Two loops that read the same words at different costs owe ever more, and
`(a | b)* a (a | b) (a | b) ...` needs exponentially many sets. So it has a budget. When that is
spent it starts again and keeps the graph's states apart. The result has the same sentences at the
same costs, but a state may have several arcs for one word.
"""

import contextlib
import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from harpynet.errors import InputError
from harpynet.language.automaton import WordAutomaton
from harpynet.language.grammar.graph import FINAL, START, TaggedGraph

# Each allowance is a base, and so much more for each state of the graph.
BASE_WORK, WORK_PER_STATE = 300_000, 20  # states and arcs visited
BASE_SUBSETS, SUBSETS_PER_STATE = 2_000, 4
_COST_UNIT = 1e-9  # costs are whole numbers of this, so that sums are exact

_Subset = tuple[tuple[int, int], ...]  # (state of the graph, cost owed), in order


@dataclass
class Acceptor:
    """State 0 is the start. Costs are in COST_UNIT."""

    arcs: list[list[tuple[str, int, int]]] = field(default_factory=list)  # (word, cost, target)
    finals: dict[int, int] = field(default_factory=dict)


def _rounded(cost: int) -> int:
    """To a millionth of a nat, so that ln 2 + ln 3 and ln 6 are one cost."""
    return (cost + 500) // 1000 * 1000


class _OverBudget(Exception):
    pass


def determinise(graph: TaggedGraph, source: str) -> Acceptor:
    budget = BASE_WORK + WORK_PER_STATE * len(graph.steps)
    for merge in (True, False):
        with contextlib.suppress(_OverBudget):
            return _Construction(graph, budget, merge).run()
    raise InputError(
        f"{source}: skipping its optional parts takes more than the limit of {budget:,} arcs; "
        "put fewer of them in a row, or repeat with '*'"
    )


class _Construction:
    def __init__(self, graph: TaggedGraph, budget: int, merge: bool) -> None:
        self._graph, self._budget, self._merge = graph, budget, merge
        self._closures: dict[int, _Subset] = {}
        self._skips: dict[int, tuple[int, float]] = {}

    def run(self) -> Acceptor:
        subsets = [self._closure(START)]
        numbers = {subsets[0]: 0}
        acceptor = Acceptor()
        for number, subset in enumerate(subsets):  # grows as new subsets are found
            if len(subsets) > BASE_SUBSETS + SUBSETS_PER_STATE * len(self._graph.steps):
                raise _OverBudget
            acceptor.arcs.append(arcs := [])
            for word, cost, target in self._successors(subset):
                if target not in numbers:
                    numbers[target] = len(subsets)
                    subsets.append(target)
                arcs.append((word, cost, numbers[target]))
            for state, owed in subset:
                if state == FINAL:
                    acceptor.finals[number] = owed
        return acceptor

    def _successors(self, subset: _Subset) -> Iterator[tuple[str, int, _Subset]]:
        reached: dict[str, dict[int, int]] = {}
        for state, owed in subset:
            for word, step in self._graph.steps[state].items():
                costs, closure = reached.setdefault(word, {}), self._closure(step)
                self._spend(1 + len(closure))
                for target, cost in closure:
                    if owed + cost < costs.get(target, math.inf):
                        costs[target] = owed + cost
        for word, costs in reached.items():
            members = sorted(costs.items())
            for group in [members] if self._merge else _apart(members):
                least = min(cost for _, cost in group)
                yield word, least, tuple((state, _rounded(cost - least)) for state, cost in group)

    def _closure(self, state: int) -> _Subset:
        """The states that can read a word or end, among those that jumps reach from `state`."""
        steps, jumps = self._graph.steps, self._graph.jumps
        if not jumps[state]:
            return ((state, 0),)
        state, cost = self._skip_ahead(state)
        if state not in self._closures:
            costs = {state: 0.0}
            self._graph.spread(costs)
            self._spend(len(costs))
            self._closures[state] = tuple(
                (target, round(costs[target] / _COST_UNIT))
                for target in sorted(costs)
                if steps[target] or target == FINAL
            )
        paid = round(cost / _COST_UNIT)
        return tuple((target, paid + rest) for target, rest in self._closures[state])

    def _skip_ahead(self, state: int) -> tuple[int, float]:
        """Follow jumps while there is no choice, so that a list's alternatives share a closure."""
        steps, jumps, passed = self._graph.steps, self._graph.jumps, []
        while len(jumps[state]) == 1 and not steps[state] and state not in self._skips:
            passed.append(state)
            state = jumps[state][0].target
        end, cost = self._skips.get(state, (state, 0.0))
        for state in reversed(passed):
            cost += jumps[state][0].cost
            self._skips[state] = end, cost
        return end, cost

    def _spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise _OverBudget


def _apart(members: list[tuple[int, int]]) -> list[list[tuple[int, int]]]:
    """Each state alone, but for FINAL, which has no arcs and can join another for nothing."""
    together = 2 if members[0][0] == FINAL else 1
    return [members[:together], *([member] for member in members[together:])]


# ── Minimising ────────────────────────────────────────────────────────────────────────────────────
# Merges the states of an acceptor that have the same future, so that suffixes are shared.
#
# Costs are first pushed towards the start, which makes equal futures look equal and lets the search
# pay for an unlikely sentence early. What every sentence must pay is left in the final costs, where
# it takes no room in the beam.


def minimise(acceptor: Acceptor) -> WordAutomaton:
    incoming: list[list[tuple[int, int]]] = [[] for _ in acceptor.arcs]
    for source, arcs in enumerate(acceptor.arcs):
        for _, cost, target in arcs:
            incoming[target].append((source, cost))
    pushed = _pushed(acceptor, _costs_to_end(acceptor, incoming))
    block_of = _equivalent_states(pushed, incoming)

    numbers: dict[int, int] = {}
    representatives = []
    for state, block in enumerate(block_of):
        if block not in numbers:
            numbers[block] = len(numbers)
            representatives.append(state)
    return WordAutomaton.from_arcs(
        {
            (number, word, numbers[block_of[target]], cost * _COST_UNIT)
            for number, state in enumerate(representatives)
            for word, cost, target in pushed.arcs[state]
        },
        {numbers[block_of[state]]: cost * _COST_UNIT for state, cost in pushed.finals.items()},
    )


def _costs_to_end(acceptor: Acceptor, incoming: list[list[tuple[int, int]]]) -> dict[int, int]:
    to_end: dict[int, int] = {}
    queue = sorted((cost, state) for state, cost in acceptor.finals.items())
    while queue:
        cost, state = heapq.heappop(queue)
        if state not in to_end:
            to_end[state] = cost
            for source, arc_cost in incoming[state]:
                if source not in to_end:
                    heapq.heappush(queue, (cost + arc_cost, source))
    return to_end


def _pushed(acceptor: Acceptor, to_end: dict[int, int]) -> Acceptor:
    return Acceptor(
        [
            [(word, _rounded(cost + to_end[to] - to_end[state]), to) for word, cost, to in arcs]
            for state, arcs in enumerate(acceptor.arcs)
        ],
        {
            state: _rounded(cost - to_end[state]) + to_end[0]
            for state, cost in acceptor.finals.items()
        },
    )


def _equivalent_states(acceptor: Acceptor, incoming: list[list[tuple[int, int]]]) -> list[int]:
    """Each state's block. Blocks are split until the states in each have the same arcs.

    As in Hopcroft's method, the largest part of a split block keeps its number, and only the
    states that lead into the other parts are looked at again.
    """
    block_of = [0] * len(acceptor.arcs)
    blocks = [set(range(len(block_of)))]
    unsettled = set(blocks[0])
    while unsettled:
        splits: dict[int, dict[object, set[int]]] = {}
        for state in unsettled:
            if len(blocks[block_of[state]]) > 1:
                arcs = frozenset((w, cost, block_of[to]) for w, cost, to in acceptor.arcs[state])
                future = acceptor.finals.get(state), arcs
                splits.setdefault(block_of[state], {}).setdefault(future, set()).add(state)
        unsettled = set()
        for block, by_future in splits.items():
            blocks[block].difference_update(*by_future.values())
            *others, blocks[block] = sorted([blocks[block], *by_future.values()], key=len)
            for part in filter(None, others):
                for state in part:
                    block_of[state] = len(blocks)
                    unsettled.update(source for source, _ in incoming[state])
                blocks.append(part)
    return block_of
