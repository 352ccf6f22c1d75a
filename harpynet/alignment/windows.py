"""Cuts a recording and its text into windows that can be aligned apart, and says what each allows.

    anchors    ====================         =================
    words      must be said in turn  ┊ zone ┊  must be said
    windows    ◀────────▶◀─────────────────────────────────▶

Windows meet inside anchors, where one segment ends and the next begins. Between anchors is a
*zone*, in which a path may pay to pass over words, or to put the filler before or instead of one.
"""

import bisect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harpynet.alignment.anchors import Anchor
from harpynet.alignment.frames import FILLER, Frames
from harpynet.alignment.vocabulary import Vocabulary
from harpynet.language.automaton import WordAutomaton

MARGIN = 2  # words at each end of an anchor, which may have matched by chance
REACH = 12  # words from each end of a zone, between which a path may leap
FASTEST = 8  # words a second; a zone with more cannot be said in full
SHORTEST_WINDOW = 20.0  # seconds; each has a network to compile
# In gaps' costs. Were all leaps as cheap, one would take the right words between two wrong ones.
LEAP_SHARE, DEAREST_LEAP = 0.4, 2.5  # for each further word, and in all
ASIDE_SHARE = 0.25  # of a gap's cost, for reading out an aside


class Window(NamedTuple):
    parts: range  # the segments
    span: range  # the positions in the text that it answers for
    positions: Sequence[int]  # those that can be said
    zones: Sequence[range] = ()  # of positions

    @classmethod
    def exact(cls, frames: Frames, n_words: int) -> "Window":
        return cls(frames.parts, range(n_words), range(n_words))


def windows_between(
    anchors: Sequence[Anchor], body: Sequence[int], n_words: int, frames: Frames
) -> Iterator[Window]:
    """Anchors count the words outside asides, whose positions in the text are `body`."""
    part = first = position = frame = 0
    positions: list[int] = []
    zones: list[range] = []

    def add_zone(end: int, end_frame: int) -> None:
        zone = range(position, end)
        zones.append(zone)
        seconds = (end_frame - frame) * frames.model.frame_seconds
        fits = len(zone) <= max(2 * REACH, FASTEST * seconds)
        positions.extend(zone if fits else [*zone[:REACH], *zone[-REACH:]])

    for anchor in anchors:
        sure = list(enumerate(anchor.words, anchor.first))[MARGIN:-MARGIN]
        for index, (at, word) in enumerate(sure):
            cut = bisect.bisect_left(frames.edges, frame)
            is_long = frames.seconds(range(part, cut)) >= SHORTEST_WINDOW
            if index == 0:
                add_zone(body[at], word.start)
                position = body[at]
            elif is_long and frames.edges[cut] <= word.start:
                yield Window(range(part, cut), range(first, position), positions, zones)
                part, first, positions, zones = cut, position, [], []
            positions.extend(range(position, body[at] + 1))
            position, frame = body[at] + 1, word.end
    add_zone(n_words, frames.edges[-1])
    yield Window(range(part, frames.parts.stop), range(first, n_words), positions, zones)


def window_automaton(window: Window, text: Vocabulary, gap_cost: float) -> WordAutomaton:
    """State s is before the word at `positions[s]`, and the last is after all of them."""
    positions, last = window.positions, len(window.positions)
    onward = [{state: 0.0} for state in range(last + 1)]  # the states whose word may come next
    fillers, reading = set(), [0.0] * last
    for zone in window.zones:
        first, end = (bisect.bisect_left(positions, edge) for edge in (zone.start, zone.stop))
        states = range(first, end + 1)
        fillers |= {(state, state) for state in states} | set(itertools.pairwise(states))
        near_ends = sorted({*states[:REACH], *states[-REACH:]})
        for source, target in itertools.combinations(near_ends, 2):
            share = 1 + LEAP_SHARE * (target - source - 1)
            onward[source][target] = gap_cost * min(share, DEAREST_LEAP)
    past_asides: dict[int, int] = {}
    for first, end in reversed(list(_asides([text.tokens[at].aside for at in positions]))):
        past_asides[first] = past_asides.get(end, end)
        onward[first] |= {end: 0.0, past_asides[first]: 0.0}
        reading[first] = ASIDE_SHARE * gap_cost
        fillers.add((first, first))  # for the laughter that a mark stands for

    arcs = [(source, FILLER, target, gap_cost) for source, target in fillers]
    arcs += [
        (source, text.keys[positions[state]], state + 1, cost + reading[state])
        for source, choices in enumerate(onward)
        for state, cost in choices.items()
        if state < last
    ]
    finals = {source: choices[last] for source, choices in enumerate(onward) if last in choices}
    return WordAutomaton.from_arcs(arcs, finals)


def fixed_automaton(keys: Sequence[str], fillers: Mapping[int, float]) -> WordAutomaton:
    """All of these words. `fillers` has the cost of the filler before some of them, by number."""
    arcs = [(state, key, state + 1, 0.0) for state, key in enumerate(keys)]
    loops = [(state, FILLER, state, cost) for state, cost in fillers.items()]
    return WordAutomaton.from_arcs(arcs + loops, {len(keys): 0.0})


def _asides(numbers: Sequence[int]) -> Iterator[tuple[int, int]]:
    first = 0
    for number, group in itertools.groupby(numbers):
        end = first + len(list(group))
        if number:
            yield first, end
        first = end
