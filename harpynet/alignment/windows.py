"""Cuts a recording and its text into windows that can be aligned apart, and aligns each.

    anchors    ====================         =================
    words      must be said in turn  ┊ zone ┊  must be said
    windows    ◀────────▶◀─────────────────────────────────▶

Windows meet inside anchors, where one segment ends and the next begins. Between anchors is a
*zone*, in which a path may pay to pass over words, or to put the filler before or instead of one.
"""

import bisect
import itertools
import math
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from harpynet.alignment.anchors import Anchor
from harpynet.alignment.frames import FILLER, Frames, Scored
from harpynet.alignment.known_text import Vocabulary
from harpynet.arrays import Float32Array, Float64Array, Int64Array
from harpynet.language.automaton import WordAutomaton
from harpynet.language.figure_arcs import FigureArcs, figure_arcs, shares_of, words_in
from harpynet.search.decoder import Decoder
from harpynet.search.engine import Engine
from harpynet.search.hypothesis import Hypothesis, Span
from harpynet.search.readout import readout_for
from harpynet.search.route import language_costs
from harpynet.search.workspace import Detail
from harpynet.settings import Settings
from harpynet.text.words import fold

MARGIN = 2  # words at each end of an anchor, which may have matched by chance
REACH = 12  # words from each end of a zone, between which a path may leap
FASTEST = 8  # words a second; a zone with more cannot be said in full
SHORTEST_WINDOW = 20.0  # seconds; each has a network to compile
# In gaps' costs. Were all leaps as cheap, one would take the right words between two wrong ones.
LEAP_SHARE, _DEAREST_LEAP = 0.4, 2.5  # for each further word, and in all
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


def _window_automaton(window: Window, text: Vocabulary, gap_cost: float) -> WordAutomaton:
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
            onward[source][target] = gap_cost * min(share, _DEAREST_LEAP)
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


def _fixed_automaton(keys: Sequence[str], fillers: Mapping[int, float]) -> WordAutomaton:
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


# ── Aligning one window: which words are said and when, how well they fit, and what is left ───────

SHORTEST_SPEECH = 0.5  # seconds that the text must lack, for there to be a gap
SLOWEST_WORD, QUICKEST_WORD = 0.8, 0.08  # seconds
RUSTLE_SHARE = 0.25  # of a gap's cost: a sound that is no dearer as silence is not speech
MOST_MISTAKES = 2  # words in a row; more are a gap
LARGEST_ISLAND = 3  # words
TREE_CACHE = 2**14  # nodes

Stretch = tuple[int, int]  # of frames


class Said(NamedTuple):
    """A word on a path. An *excess* is what a phone costs above the baseline."""

    position: int
    end: int  # the frame; under CTC, the last phone is a delimiter that comes after it
    phones: Sequence[Span]
    excesses: Float64Array  # (phones,)


class Path(NamedTuple):
    words: list[Said]
    speech: dict[int, Stretch]  # under the filler, by the number of words before it
    cost: float
    edges: Int64Array  # (phones + 1,) of all its phones, pauses and fillers included
    excess: Float64Array  # up to each edge, of all but the fillers


class Timed(NamedTuple):
    path: Path
    free: Path  # before words that fit worse than the filler were put back


class _Break(NamedTuple):
    """Where a path leaves the text, and the words that it says before it does so again."""

    passed: list[int]  # positions
    seconds: float  # of speech under the filler
    run: list[int]

    @property
    def is_short(self) -> bool:
        return self.seconds < SHORTEST_SPEECH + SLOWEST_WORD * len(self.passed)

    @property
    def has_room(self) -> bool:
        """Whether the words that it passes over would take about as long as that speech."""
        return self.is_short and self.seconds >= QUICKEST_WORD * len(self.passed)


@dataclass(frozen=True)
class Timer:
    text: Vocabulary
    frames: Frames
    settings: Settings

    @classmethod
    def of(cls, text: Vocabulary, frames: Frames, settings: Settings) -> "Timer":
        """The right path never trails by much more than a leap and a filler cost, so the beam can
        be finite. Those costs are in nats, and a penalty on words would only buy gaps."""
        model, beam = frames.model, settings.beam
        gap_cost = model.calibration.gap
        beam = model.defaults("dictation").beam + gap_cost if beam == math.inf else beam
        beam += _DEAREST_LEAP * gap_cost
        return cls(text, frames, settings.changed(beam=beam, lm_weight=1, word_penalty=0))

    def align(self, window: Window) -> Timed | None:
        """None if there are too few frames for the words."""
        gap_cost = self.frames.model.calibration.gap
        if not (free := self._search(_window_automaton(window, self.text, gap_cost), window)):
            return None
        breaks = _without_strays(list(self._breaks(free, window.span)))
        disputed = [one for one in breaks if len(one.passed) > MOST_MISTAKES and one.has_room]
        positions, fillers = self._settled(breaks, ())
        if positions == [word.position for word in free.words] and not (
            disputed or _islands(fillers)
        ):
            return Timed(free, free)
        # A long leap is so cheap that the filler can win noisy or mumbled speech from its own
        # words. So where there is just the speech for a passage, it is tried at the full price.
        best, said = self._search_fixed(positions, fillers, window) or free, list[_Break]()
        for one in disputed:
            path = self._search_fixed(*self._settled(breaks, [*said, one]), window)
            if path and path.cost < best.cost + LEAP_SHARE * gap_cost * len(one.passed):
                best = path
                said.append(one)
        return Timed(best, free)

    def _search_fixed(self, positions: list[int], fillers: set[int], window: Window) -> Path | None:
        gap_cost = self.frames.model.calibration.gap
        costs = dict.fromkeys(fillers, gap_cost)
        costs |= dict.fromkeys(_islands(fillers), _DEAREST_LEAP * gap_cost)
        automaton = _fixed_automaton([self.text.keys[at] for at in positions], costs)
        return self._search(automaton, window._replace(positions=positions))

    def _settled(
        self, breaks: Sequence[_Break], said: Sequence[_Break]
    ) -> tuple[list[int], set[int]]:
        """The positions of the words to keep, and the numbers of those that a filler may precede.

        A word or two that stand for something else are mistakes, and no gap. They are put back,
        and will be doubted. So are the passages that are known to be `said`.
        """
        positions: list[int] = []
        fillers, tokens = set(), self.text.tokens
        for one in breaks:
            passed, seconds, run = one
            is_slip = len(passed) == 1 and not tokens[passed[0]].alone
            is_mistake = len(passed) <= MOST_MISTAKES and one.has_room
            restored = passed if is_slip or is_mistake or one in said else []
            if seconds and not (restored and one.is_short):
                fillers |= {len(positions), len(positions) + len(restored)}
            positions += [*restored, *run]
        return positions, fillers

    def _breaks(self, path: Path, span: range) -> Iterator[_Break]:
        said = [span.start - 1, *(word.position for word in path.words), span.stop]
        current = _Break([], 0.0, [])
        for index, (before, after) in enumerate(itertools.pairwise(said)):
            passed = [at for at in range(before + 1, after) if not self.text.tokens[at].aside]
            start, end = path.speech.get(index, (0, 0))
            if passed or end:
                yield current
                current = _Break(passed, (end - start) * self.frames.model.frame_seconds, [])
            if after < span.stop:
                current.run.append(after)
        yield current

    def _search(self, automaton: WordAutomaton, window: Window) -> Path | None:
        figures = self._figures(automaton, window)
        filler = self.frames.filler(
            automaton.with_arcs(figures.arcs),
            ChainMap[str, Any](figures.pronunciations, self.text.pronunciations),
        )
        costs = _WindowCosts(self.frames.scorer(filler, "transcript"), window.parts)
        decoder = Decoder(filler.network, self.settings.objective, TREE_CACHE)
        readout = readout_for(filler.network, self.frames.model.frame_seconds)
        engine = Engine(decoder, readout, self.settings, Detail.PHONES)
        if not (best := engine.decode(costs).outcome.best).complete:
            return None
        baseline = np.concatenate(costs.baselines).cumsum(dtype=np.float64)
        saved = np.concatenate(costs.savings).cumsum(dtype=np.float64)
        states = [figures.copied.get(step.state, step.state) for step in best.route]
        return self._read(engine, best, states, window, baseline, saved)

    def _figures(self, automaton: WordAutomaton, window: Window) -> FigureArcs:
        """For words that follow each other in the text."""
        keys, chain = [self.text.keys[at] for at in window.positions], []
        for source, key, target, cost in automaton.arcs():
            if target == source + 1 and key == keys[source]:
                chain.append((source, key, target, cost))
        return figure_arcs(chain, automaton.n_states, self.text.pronouncer, fold)

    def _read(
        self,
        engine: Engine,
        best: Hypothesis,
        states: Sequence[int],
        window: Window,
        baseline: Float64Array,
        saved: Float64Array,
    ) -> Path:
        """`states` are those after the path's words. `baseline` and `saved` are sums up to each of
        the window's frames."""
        offset = self.frames.edges[window.parts.start]
        rustle = RUSTLE_SHARE * self.frames.model.calibration.gap
        phones = [Span(label, offset + start, offset + end) for label, start, end in best.phones]
        edges = np.array([*(phone.start for phone in best.phones), len(baseline) - 1])
        costs = _acoustic_costs(best, language_costs(engine.network, best.route))
        excesses = costs - np.diff(baseline[edges])
        words: list[Said] = []
        speech: dict[int, Stretch] = {}
        steps = zip(best.words, states, engine.readout.words(best), strict=True)
        for (label, start, end), state, (spoken, _) in steps:
            own = slice(*np.searchsorted(edges, [start, end]))
            if label != FILLER:
                said = words_in(label)
                whole = Said(0, offset + spoken.end, phones[own], excesses[own])
                words += _shared(whole, said, window.positions[state - len(said) : state])
                continue
            excesses[own] = 0
            # The filler takes in the silence on each side, and any rustle in it.
            first, last = offset + saved.searchsorted([saved[start] + rustle, saved[end] - rustle])
            if first <= last:
                speech[len(words)] = speech.get(len(words), [int(first) - 1])[0], int(last)
        return Path(words, speech, best.cost, offset + edges, np.append(0, excesses.cumsum()))


def _shared(whole: Said, keys: list[str], positions: Sequence[int]) -> list[Said]:
    """The words of one arc. Those of a figure each get a part of it, as their only phone."""
    if len(keys) == 1:
        return [whole._replace(position=positions[0])]
    label, start = "".join(phone.label for phone in whole.phones), whole.phones[0].start
    excess = whole.excesses.mean(keepdims=True)
    firsts = [int(first) for _, first, _ in shares_of(keys, start, whole.end)]
    return [
        Said(position, end, [Span(label, first, max(end, first + 1))], excess)
        for position, first, end in zip(positions, firsts, [*firsts[1:], whole.end], strict=True)
    ]


def _islands(fillers: Collection[int]) -> set[int]:
    """The places around a few words with speech on each side. Any long speech holds something that
    sounds like them, so they must gain much more to stay apart from their neighbours."""
    pairs = itertools.pairwise(sorted(fillers))
    return {at for a, b in pairs if b - a <= LARGEST_ISLAND for at in range(a, b + 1)}


def _without_strays(breaks: Sequence[_Break]) -> list[_Break]:
    """A word or two in the midst of text that nobody says have matched by chance."""
    kept = list(breaks[:2])
    for one in breaks[2:]:
        last = kept[-1]
        if len(last.run) <= MOST_MISTAKES < max(len(last.passed), len(one.passed)):
            seconds = last.seconds + QUICKEST_WORD * len(last.run) + one.seconds
            kept[-1] = _Break(last.passed + last.run + one.passed, seconds, one.run)
        else:
            kept.append(one)
    return kept


def _acoustic_costs(path: Hypothesis, language: Sequence[float]) -> Float64Array:
    """Of each phone. An arc's cost is paid early, by whichever phone is spoken as the path turns
    that way. That is taken to be the dearest one since the word before was settled."""
    if not path.phones:
        return np.zeros(0)
    costs, starts = np.diff([*path.phone_costs, path.cost]), [phone.start for phone in path.phones]
    marks = [0, *(bisect.bisect_left(starts, step.frame) for step in path.route), len(starts)]
    for (first, end), paid in zip(itertools.pairwise(marks), language, strict=True):
        if paid and first < end:
            costs[first + costs[first:end].argmax()] -= paid
    return costs


class _WindowCosts:
    """Too many to keep. Each reading notes what their frames are measured against."""

    def __init__(self, scorer: Callable[[Sequence[int]], Iterator[Scored]], parts: range) -> None:
        self._scorer, self._parts = scorer, parts

    def __iter__(self) -> Iterator[Float32Array]:
        self.baselines, self.savings = [np.zeros(1, np.float32)], [np.zeros(1, np.float32)]
        for block in self._scorer(self._parts):
            self.baselines.append(block.baseline)
            self.savings.append(block.savings)
            yield block.costs
