"""The page of `trace --html`. Its script, page.js, draws each frame from the data made here."""

import collections
import graphlib
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from harpynet.language.automaton import NO_STATE
from harpynet.network.network import FIRST_PRONUNCIATION, PAUSE_AHEAD, Network, PhoneArc, phone_arcs
from harpynet.report.markup import Markup, document, joined, tag
from harpynet.report.media import audio_url, spectrogram_url
from harpynet.results.result import Result, Word
from harpynet.search.inspect.table import (
    FATE_NAMES,
    FATES,
    Frame,
    Path,
    TraceTables,
    ending_lines,
    pruning_text,
)

MAX_ROWS = 100_000  # in all of a page's tables, which then take about 5 MB

_IDEA = (
    "The audio is cut into frames. A path is one guess at what has been said so far. In each "
    "frame every path moves on through the network and pays for the sound that it expects. "
    "The table shows what then became of each."
)
_TERMS = {
    "words": "What the path has said so far. A word is added as its last phone begins.",
    "phone": "The phone that it is speaking, with the state of that phone's HMM, from 0. After "
    "the arrow is the phone that it has chosen to speak next. SIL or _ is a pause.",
    "towards": "The likeliest words that its next phone may be part of.",
    "cost": "How badly it explains the frames so far, in nats. Lower is better, and only the "
    "differences between paths matter.",
    "behind": "How far it is ranked behind the frame's best path. A rank is the cost plus a guess "
    "at the next few frames, so the cheapest path need not be first.",
    "kept": "It goes on to the next frame.",
    "dropped by Δ": "It was Δ or more behind the best. This is the beam.",
    "dropped by k": "It was within Δ, but k limits how many paths are kept, and there was no room.",
    "recombined": "It met a cheaper path in the same state. Their futures are the same, so only "
    "the cheaper goes on. Those that lost to other words are marked ≠, and listed first. A row "
    "shows only the best state of its phone, so the winner is given under the loser.",
}
_SMALL = (
    "Boxes are phones, with a word under its last one. Circles are the grammar's states, where a "
    "path may pause; a double one ends a sentence, and a dashed one loops back. "
    "The small numbers are rows of the table."
)
_LARGE = (
    "The network is too large to draw, so these are the branches that the table's paths are on: "
    "their words, then the phone that each is speaking. The small numbers are rows of the table."
)


def trace_page(trace: TraceTables, title: str) -> str:
    result = trace.result
    name = PurePath(result.path).name if isinstance(result, Result) and result.path else ""
    title = title or (f"The search of {name}" if name else "A search, frame by frame")
    heard = tag("q", tag("bdi", result.text)) if result.text else "no words"
    searched = trace.retry_note or f"Searched with {pruning_text(trace.pruning)}."
    searched = searched.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    about = tag("p", "Result: ", heard, ". ", searched)
    warnings = (tag("p", text, class_="warning") for text in getattr(result, "warnings", ()))
    header = tag("header", tag("h1", title), about, *warnings)

    body = _body(trace) if trace.frames else [tag("p", "No frames were searched.")]
    return document(title, __package__, "page", header, *body)


def _body(trace: TraceTables) -> Iterator[Markup]:
    drawing = Drawing.of(trace.network)
    yield from _controls(trace)
    terms = (joined(tag("dt", term), tag("dd", text)) for term, text in _TERMS.items())
    yield tag(
        "details", tag("summary", "How to read this page"), tag("p", _IDEA), tag("dl", *terms)
    )
    yield tag("main", _network(drawing), _table())
    data = json.dumps(_data(trace, drawing), separators=(",", ":")).replace("<", "\\u003c")
    yield tag("script", Markup(data), type="application/json", id="data")


def _controls(trace: TraceTables) -> Iterator[Markup]:
    sound, parts = trace.sound, []
    if sound:
        url = spectrogram_url(sound.samples, sound.rate)
        parts = [tag("image", href=url, y=20, width="100%", height=56, preserveAspectRatio="none")]
    about = "The result's words, the spectrogram, and the number of paths kept"
    picture = tag(
        "svg", *parts, width="100%", height=126 if sound else 70, role="img", aria_label=about
    )
    yield tag("div", picture, id="timeline")
    slider: dict[str, Any] = {"type": "range", "min": 0, "max": len(trace.frames) - 1, "value": 0}
    yield tag(
        "nav",
        tag("button", "←", id="back", aria_label="Previous frame"),
        tag("input", id="slider", aria_label="Frame", autocomplete="off", **slider),
        tag("button", "→", id="forth", aria_label="Next frame"),
        tag("button", "Skip to where other words meet", id="rivals"),
    )
    yield tag(
        "div",
        sound and tag("audio", src=audio_url(sound.samples, sound.rate), controls=""),
        tag("span", "← and → step by a frame, or by ten with Shift.", class_="aside"),
        id="more",
    )


def _network(drawing: "Drawing | None") -> Markup:
    picture = drawing.svg() if drawing else tag("svg", id="tree", role="img", aria_label="Branches")
    view = tag("div", picture, id="view", tabindex=0, role="group", aria_label="The network")
    caption = tag("p", _SMALL if drawing else _LARGE, class_="aside")
    return tag("section", tag("h2", "Where the paths are"), view, caption)


def _table() -> Markup:
    headings = ("#", "words", "phone", "towards", "cost", "behind", "fate")
    head = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in headings)))
    return tag(
        "section",
        tag("h2", id="frame"),
        tag("p", id="counts", aria_live="polite"),
        tag("p", id="ending"),
        tag("table", head, tag("tbody")),
    )


def _data(trace: TraceTables, drawing: "Drawing | None") -> dict[str, Any]:
    """Each text stands once, and each sequence of words is an earlier one and a word."""
    texts: dict[str, int] = {}
    sequences: dict[tuple[str, ...], int] = {(): 0}
    links: list[tuple[int, int]] = [(0, 0)]

    def text(value: str) -> int:
        return texts.setdefault(value, len(texts))

    def sequence(words: tuple[str, ...]) -> int:
        known = next(n for n in range(len(words), -1, -1) if words[:n] in sequences)
        for size in range(known, len(words)):
            sequences[words[: size + 1]] = len(links)
            links.append((sequences[words[:size]], text(words[size])))
        return sequences[words]

    def winner(frame: Frame, path: Path) -> list[float] | None:
        if not path.winner or frame.shows_winner(path):
            return None
        return [sequence(path.winner.words), round(path.winner.cost, 1)]

    def record(frame: Frame) -> dict[str, Any]:
        rows = [
            [
                sequence(path.words),
                *map(text, (path.phone, path.next, " | ".join(path.towards))),
                *(path.state, round(path.cost, 1), round(path.behind, 1), FATES.index(path.fate)),
                *(path.into, int(path.is_rival), drawing and drawing.node_of(path)),
                winner(frame, path),
            ]
            for path in frame.paths
        ]
        return {
            "frame": frame.frame,
            "time": frame.time,
            "cutoff": round(frame.cutoff, 1) if frame.cutoff < math.inf else None,
            "counts": list(frame.counts.values()),
            "ending": "" if frame.endings is None else " ".join(ending_lines(frame)),
            "rows": rows,
        }

    frames, sound = [*map(record, _within_limit(trace.frames))], trace.sound
    span = (sound.start, len(sound.samples) / sound.rate) if sound else (0, len(frames))
    words = [
        [word.word, word.start, word.end] if isinstance(word, Word) else list(word)
        for word in trace.result.words
    ]
    fates = [FATE_NAMES[fate] for fate in FATES]
    return {
        "frames": frames,
        "texts": list(texts),
        "links": links,
        "fates": fates,
        "span": span,
        "words": words,
    }


def _within_limit(frames: Sequence[Frame]) -> Sequence[Frame]:
    most = max(max(frame.counts.values()) for frame in frames)
    while most > 1 and sum(len(frame.paths) for frame in frames) > MAX_ROWS:
        most = min(most * 3 // 4, MAX_ROWS // len(frames))
        frames = [frame.shortened(most) for frame in frames]
    return frames


# ── A small network as SVG: a box for each phone, a circle for each state ─────────────────────────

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
