"""Word lattices: the paths that lost at recombination, and what can be learned from them.

The traces that a search leaves are already a lattice. Following `previous` from an ending gives
the best path to it. At a RIVAL trace one may turn off to the loser instead, at the price of its
margin. A path's cost is the best cost plus the margins of its turns, exactly.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float64Array, Int32Array, Int64Array
from harpynet.jit.kernel import kernel
from harpynet.network.network import Network
from harpynet.search.hypothesis import RIVAL, WORD, Hypothesis, read_back
from harpynet.search.tokens import PER_NAT
from harpynet.search.workspace import NONE


class _Route(NamedTuple):
    """The traces of a path, from the earliest one visited so far to its ending."""

    trace: int
    later: "_Route | None"


@dataclass(frozen=True, eq=False)
class Lattice:
    network: Network
    traces: np.ndarray  # TRACE
    endings: Int64Array  # the last trace of each complete path, best first
    margins: Int64Array  # of the endings, in the search's units
    offsets: Int64Array  # (frames + 1,) what to add to the cost of a trace made at each frame
    best_cost: float
    beam: float  # every path within this of the best is present, unless it was pruned

    def hypotheses(
        self, parts: Callable[[str], Sequence[str]] = lambda word: [word]
    ) -> Iterator[Hypothesis]:
        """The best path of each distinct sequence of words, or of their `parts`, cheapest first.

        This is a best-first search backward. No turn makes a path cheaper, so the first path
        to reach a trace with given later words is the best that ever will.
        """
        kinds, previous, labels, costs = (
            self.traces[field].tolist() for field in ("kind", "previous", "label", "cost")
        )
        words, word_at = self.network.words, self.network.tables.word_at
        suffixes: dict[tuple[str, int], int] = {}  # numbers the sequences of later parts
        order, seen = itertools.count(), set()
        queue: list[tuple[int, int, int, int, _Route | None]] = [
            (margin, next(order), trace, 0, None)
            for margin, trace in zip(self.margins.tolist(), self.endings.tolist(), strict=True)
        ]
        while queue:
            margin, _, trace, suffix, route = heapq.heappop(queue)
            while (trace, suffix) not in seen:
                seen.add((trace, suffix))
                if trace == NONE:
                    yield self._read(route, margin)
                    break
                route = _Route(trace, route)
                if kinds[trace] == WORD:
                    for part in reversed(parts(words[word_at[labels[trace]]])):
                        suffix = suffixes.setdefault((part, suffix), len(suffixes) + 1)
                elif kinds[trace] == RIVAL and margin + costs[trace] < self.beam * PER_NAT:
                    turn = (margin + costs[trace], next(order), labels[trace], suffix, route)
                    heapq.heappush(queue, turn)
                trace = previous[trace]

    def word_posteriors(self, hypothesis: Hypothesis, temperature: float) -> Float64Array:
        """For each word, the share of the paths that have the same word at about that time.

        A path weighs exp(-cost / temperature). Frames are not independent, so costs overstate
        the evidence, and a temperature near the LM weight makes up for that.
        """
        scale = 1 / (temperature * PER_NAT)
        forward, flow = np.empty(len(self.traces)), np.zeros(len(self.traces))
        _forward_backward(self.traces, self.endings, self.margins, scale, forward, flow)
        pairs = zip(hypothesis.route, hypothesis.words, strict=True)
        spans = np.array([(step.spelling, word.start, word.end) for step, word in pairs], np.int64)
        shares = np.zeros(len(spans))
        _add_shares(self.traces, flow, self.network.tables.word_at, spans.reshape(-1, 3), shares)
        return shares

    def _read(self, route: _Route | None, margin: int) -> Hypothesis:
        chain = []
        while route:
            chain.append(route.trace)
            route = route.later
        cost = self.best_cost + margin / PER_NAT
        return read_back(self.network, self.traces[chain], self.offsets, cost, complete=True)


@kernel
def _forward_backward(
    traces: np.ndarray,
    endings: Int64Array,
    margins: Int64Array,
    scale: float,
    forward: Float64Array,
    flow: Float64Array,
) -> None:
    """`forward` gets the log weight of all ways to a trace, and `flow` the share through it."""
    forward[NONE] = 0
    for index in range(1, len(traces)):
        trace = traces[index]
        forward[index] = forward[trace.previous]
        if trace.kind == RIVAL:
            forward[index] = np.logaddexp(forward[index], forward[trace.label] - scale * trace.cost)

    total = -np.inf
    for ending in range(len(endings)):
        total = np.logaddexp(total, forward[endings[ending]] - scale * margins[ending])
    for ending in range(len(endings)):
        flow[endings[ending]] += math.exp(
            forward[endings[ending]] - scale * margins[ending] - total
        )

    for index in range(len(traces) - 1, 0, -1):
        trace = traces[index]
        straight = flow[index] * math.exp(forward[trace.previous] - forward[index])
        flow[trace.previous] += straight
        if trace.kind == RIVAL:
            flow[trace.label] += flow[index] - straight


@kernel
def _add_shares(
    traces: np.ndarray,
    flow: Float64Array,
    word_at: Int32Array,
    spans: Int64Array,
    shares: Float64Array,
) -> None:
    """`spans` has each word's spelling, start and end. Traces are in order of time."""
    first = 1
    for place in range(len(spans)):
        word, start, end = word_at[spans[place, 0]], spans[place, 1], spans[place, 2]
        # A word is traced as its last phone begins, which for a one-phone word is its start.
        slack = (end - start) // 2
        while first > 1 and traces[first - 1].frame >= start - slack:
            first -= 1
        while first < len(traces) and traces[first].frame < start - slack:
            first += 1
        for index in range(first, len(traces)):
            if traces[index].frame > end + slack:
                break
            if traces[index].kind == WORD and word_at[traces[index].label] == word:
                shares[place] = min(shares[place] + flow[index], 1.0)
