"""Draws a small network as SVG: a box for each phone, a circle for each state."""

import collections
import graphlib
import itertools
from collections.abc import Iterator

import numpy as np
from scipy.optimize import isotonic_regression

from harpynet.language.automaton import NO_STATE
from harpynet.network.network import FIRST_PRONUNCIATION, PAUSE_AHEAD, Network
from harpynet.network.phone_graph import PhoneArc, phone_arcs
from harpynet.report.markup import Markup, tag
from harpynet.search.inspect.table import Path

MAX_PHONES = 400
COLUMN, ROW, BOX_WIDTH, BOX_HEIGHT, RADIUS = 58, 50, 40, 22, 12  # pixels
_LABEL_LENGTH = 12


class Drawing:
    """Its nodes are numbered: the automaton's states, then the phones, then the helpers that keep
    every line short and forward. A loop ends in a dashed copy of the state that it goes back to."""

    @classmethod
    def of(cls, network: Network) -> "Drawing | None":
        """None if the network is too large to read, or backs off."""
        tables = network.tables
        if len(tables.arcs) > MAX_PHONES or (tables.states["backoff_target"] != NO_STATE).any():
            return None
        arcs = list(itertools.islice(phone_arcs(network), MAX_PHONES + 1))
        return cls(network, arcs) if len(arcs) <= MAX_PHONES else None

    def __init__(self, network: Network, arcs: list[PhoneArc]) -> None:
        self._network, self._n_states = network, len(network.tables.states)
        self._arcs = dict(enumerate(arcs, self._n_states))
        self._arriving, self._at = collections.defaultdict(list), collections.defaultdict(list)
        for node, arc in self._arcs.items():
            self._arriving[arc.target].append(node)
            self._at[arc.place].append(node)
        self._before: dict[int, list[int]] = {state: [] for state in range(self._n_states)}
        for node, arc in self._arcs.items():
            is_first = arc.source < self._n_states
            self._before[node] = [arc.source] if is_first else [*self._arriving[arc.source]]
        self._origins = {node: self._ancestors(node) for node in self._arcs}  # within their words
        self._copies: dict[int, int] = {}
        self._join_word_ends()
        self._points = self._lay_out()

    def node_of(self, path: Path) -> int | None:
        """The phone that the path is speaking, or the state in which it pauses."""
        state, target, spelling = path.place
        if spelling >= FIRST_PRONUNCIATION:
            chosen = (node for node in self._at[target, spelling] if state in self._origins[node])
            junctions = [self._arcs[node].source for node in chosen]
        elif spelling == PAUSE_AHEAD:
            junctions = [target]
        else:
            return target
        for node in (node for junction in junctions for node in self._arriving[junction]):
            arc = self._arcs[node]
            is_reached = (
                (arc.word,) == path.words[-1:] if arc.word else state in self._origins[node]
            )
            if is_reached and arc.phone == path.phone:
                return node
        return None

    def svg(self) -> Markup:
        width, height = np.max(list(self._points.values()), axis=0) + np.array([COLUMN, ROW])
        lines = "".join(
            self._line(earlier, node) for node, before in self._before.items() for earlier in before
        )
        parts = tag("path", d=lines), *filter(None, map(self._shape, self._points))
        return tag("svg", *parts, width=width, height=height, role="img", aria_label="The network")

    def _ancestors(self, node: int) -> set[int]:
        found, waiting = {node}, [node]
        for later in waiting:
            waiting += (new := set(self._before[later]) - found)
            found |= new
        return found

    def _join_word_ends(self) -> None:
        for state in range(self._n_states):
            ends = self._arriving[state]
            loops = [node for node in ends if state in self._ancestors(node)]
            self._before[state] = [node for node in ends if node not in loops]
            if loops:
                self._copies[self._added(loops)] = state

    def _added(self, before: list[int]) -> int:
        self._before[node := len(self._before)] = before
        return node

    def _lay_out(self) -> dict[int, tuple[float, float]]:
        """A node stands right of all that lead to it, and as near their height as there is room."""
        column: dict[int, int] = {}
        bends: dict[tuple[int, int], int] = {}  # the lines from one node share theirs
        for node in [*graphlib.TopologicalSorter(self._before).static_order()]:
            before = self._before[node]
            column[node] = 1 + max((column[earlier] for earlier in before), default=-1)
            for index, earlier in enumerate(before):
                for at in range(column[earlier] + 1, column[node]):
                    if (earlier, at) not in bends:
                        bends[earlier, at] = self._added([before[index]])
                    before[index] = bends[earlier, at]
                    column[before[index]] = at

        heights: dict[int, float] = {}
        for _, group in itertools.groupby(sorted(column, key=column.__getitem__), column.get):
            wanted = {n: np.mean([heights[b] for b in self._before[n]] or 0) for n in group}
            nodes = sorted(wanted, key=lambda node: (wanted[node], node))
            sizes = np.array([ROW if self._is_drawn(node) else ROW / 4 for node in nodes])
            stacked = sizes.cumsum() - sizes / 2
            shifts = isotonic_regression([wanted[node] for node in nodes] - stacked).x
            heights.update(zip(nodes, stacked + shifts, strict=True))
        top = min(heights.values()) - ROW / 2
        return {node: (COLUMN * (column[node] + 0.5), heights[node] - top) for node in heights}

    def _is_drawn(self, node: int) -> bool:
        return node < self._n_states or node in self._arcs or node in self._copies

    def _line(self, earlier: int, later: int) -> str:
        """From middle to middle, under the shapes."""
        (left, start), (right, end) = self._points[earlier], self._points[later]
        leaves, middle, arrives = left + BOX_WIDTH / 2, (left + right) / 2, right - BOX_WIDTH / 2
        bend = f"C{middle:g} {start:.0f} {middle:g} {end:.0f} {arrives:g} {end:.0f}"
        return f"M{left:g} {start:.0f}H{leaves:g}{bend}H{right:g}"

    def _shape(self, node: int) -> Markup | None:
        if not self._is_drawn(node):
            return None
        parts = self._phone(self._arcs[node]) if node in self._arcs else self._state(node)
        at = "translate({:g} {:.0f})".format(*self._points[node])
        return tag("g", *parts, id=f"node{node}", transform=at)

    def _phone(self, arc: PhoneArc) -> Iterator[Markup]:
        yield tag("rect", x=-BOX_WIDTH / 2, y=-BOX_HEIGHT / 2, width=BOX_WIDTH, height=BOX_HEIGHT)
        yield tag("text", arc.phone, y=4)
        if word := arc.word:
            short = word if len(word) <= _LABEL_LENGTH else f"{word[: _LABEL_LENGTH - 1]}…"
            yield tag("text", short, tag("title", word), y=BOX_HEIGHT, class_="word")

    def _state(self, node: int) -> Iterator[Markup]:
        state = self._copies.get(node, node)
        yield tag("circle", r=RADIUS, class_="copy" if node in self._copies else None)
        if self._network.tables.states["final_cost"][state] < np.inf:
            yield tag("circle", r=RADIUS - 3)
        yield tag("text", str(state), y=4)
        if node == self._network.start:
            yield tag("text", "start", y=BOX_HEIGHT + 2, class_="word")
