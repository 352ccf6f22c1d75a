"""Counts and samples the sentences of a grammar's automaton, and finds those that sound alike."""

import graphlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from harpynet.language.automaton import WordAutomaton

MANY = 10**18  # counting stops here
_ROUNDS = 100  # of summing the chances of ever longer endings
_LONG_SENTENCE = 100  # words, after which a sample makes for the nearest end


class Random(Protocol):
    """Both `random.Random` and numpy's `Generator` are one."""

    def random(self) -> float: ...


class Arc(NamedTuple):
    source: int
    word: str
    target: int


def arcs_of(automaton: WordAutomaton) -> list[Arc]:
    words = [automaton.words[word] for word in automaton.arc_word.tolist()]
    return list(map(Arc, _sources(automaton).tolist(), words, automaton.arc_target.tolist()))


def is_deterministic(automaton: WordAutomaton) -> bool:
    return not np.any((np.diff(automaton.arc_word) == 0) & (np.diff(_sources(automaton)) == 0))


def count_sentences(automaton: WordAutomaton) -> int | None:
    """The number of paths, up to MANY, or None if there is no end to them.

    Paths are sentences if the automaton is deterministic, and otherwise may outnumber them.
    """
    arc_target = automaton.arc_target.tolist()
    targets = [arc_target[a:b] for a, b in itertools.pairwise(automaton.first_arc.tolist())]
    counts = np.isfinite(automaton.final_cost).astype(int).tolist()
    try:
        for state in graphlib.TopologicalSorter(dict(enumerate(targets))).static_order():
            counts[state] = min(counts[state] + sum(counts[to] for to in targets[state]), MANY)
    except graphlib.CycleError:
        return None
    return counts[automaton.start]


def describe_size(automaton: WordAutomaton) -> str:
    count = count_sentences(automaton)
    if count is None:
        sentences = "infinite"
    elif count == MANY:
        sentences = "finite, but too many to count"
    else:
        sentences = f"{count:,}" if is_deterministic(automaton) else f"at most {count:,}"
    return (
        f"words: {len(automaton.words):,}, states: {automaton.n_states:,}, "
        f"arcs: {automaton.n_arcs:,}, sentences: {sentences}"
    )


class _ShortestWays:
    """The fewest words from the start to each state, and from each state to an end."""

    def __init__(self, automaton: WordAutomaton) -> None:
        arcs = arcs_of(automaton)
        finals = np.flatnonzero(np.isfinite(automaton.final_cost)).tolist()
        self._back = _breadth_first(arcs, [automaton.start])
        self._onward = _breadth_first([Arc(to, word, source) for source, word, to in arcs], finals)

    def before(self, state: int) -> list[str]:
        return _follow(self._back, state)[::-1]

    def after(self, state: int) -> list[str]:
        return _follow(self._onward, state)


def _breadth_first(arcs: list[Arc], origins: list[int]) -> dict[int, Arc | None]:
    leaving: dict[int, list[Arc]] = {}
    for arc in arcs:
        leaving.setdefault(arc.source, []).append(arc)
    came_by: dict[int, Arc | None] = dict.fromkeys(origins)
    for state in (queue := list(origins)):
        for arc in leaving.get(state, ()):
            if arc.target not in came_by:
                came_by[arc.target] = arc
                queue.append(arc.target)
    return came_by


def _follow(came_by: dict[int, Arc | None], state: int) -> list[str]:
    words = []
    while arc := came_by[state]:
        words.append(arc.word)
        state = arc.source
    return words


class Sampler:
    """Draws sentences in proportion to their probabilities.

    An arc's cost speaks only for the best sentence through it, so the arc is weighed by the sum
    over all the ways to end from its target.
    """

    def __init__(self, automaton: WordAutomaton) -> None:
        self._automaton, self._ways = automaton, _ShortestWays(automaton)
        self._final_score = (automaton.final_cost.min() - automaton.final_cost).astype(float)
        sources = _sources(automaton)
        onward = np.zeros(automaton.n_states)  # costs are pushed, so the best ending is free
        for _ in range(_ROUNDS):
            self._arc_score = onward[automaton.arc_target] - automaton.arc_cost
            before, onward = onward, self._final_score.copy()
            np.logaddexp.at(onward, sources, self._arc_score)
            if np.allclose(before, onward):
                break

    def draw(self, rng: Random) -> list[str]:
        """A sentence of at least one word."""
        automaton, words, state = self._automaton, list[str](), self._automaton.start
        while len(words) < _LONG_SENTENCE:
            first, end = automaton.first_arc[state : state + 2]
            stop = self._final_score[state] if words else -np.inf
            scores = np.append(self._arc_score[first:end], stop)
            shares = np.exp(scores - scores.max()).cumsum()
            arc = first + np.searchsorted(shares, rng.random() * shares[-1], side="right")
            if arc >= end:
                return words
            words.append(automaton.words[automaton.arc_word[arc]])
            state = int(automaton.arc_target[arc])
        return words + self._ways.after(state)


def _sources(automaton: WordAutomaton) -> np.ndarray:
    return np.repeat(np.arange(automaton.n_states), np.diff(automaton.first_arc))


# ── Sound-alikes ──────────────────────────────────────────────────────────────────────────────────
# Finds different sentences of a grammar whose phones are the same, or one phone apart.
#
# Each state's words form a tree of phones. Two walkers part at some node of a tree and go on
# reading the same phones, each ending words where it can. If they meet again, or both reach an end,
# their sentences sound alike. Only the stretch between is searched, so the work follows the size of
# the automaton and not the number of its sentences.

MAX_STEPS = 2_000_000  # of the walkers; a loop over thousands of words has no end of near misses

_Words = tuple[str, ...]


class SoundAlike(NamedTuple):
    first: str
    second: str
    phones_apart: int  # 0, or 1 for a phone changed, added or dropped


class SoundAlikes(NamedTuple):
    pairs: list[SoundAlike]  # the closest first; an example for each way in which sentences differ
    complete: bool  # False if the search stopped at a limit


@dataclass(eq=False, slots=True)
class _Node:
    state: int | None = None  # at the root of a state's tree
    children: dict[str, "_Node"] = field(default_factory=dict)
    word_ends: list[tuple[str, int]] = field(default_factory=list)  # (word, target state)


class _Walkers(NamedTuple):
    one: _Node
    other: _Node
    edits_left: int
    one_said: _Words = ()
    other_said: _Words = ()


def find_sound_alikes(
    automaton: WordAutomaton,
    pronunciations: Mapping[str, Sequence[Sequence[str]]],
    limit: int = 20,
    is_ignored: Callable[[Sequence[str], Sequence[str]], bool] = lambda one, other: False,
) -> SoundAlikes:
    search, ways = _Search(automaton, pronunciations), _ShortestWays(automaton)
    pairs: dict[frozenset[_Words], SoundAlike] = {}
    for edits in (0, 1):
        for state, walkers, end in search.meetings(edits):
            one, other = walkers.one_said, walkers.other_said
            if one == other or (difference := _difference(one, other)) in pairs:
                continue
            before, after = ways.before(state), [] if end is None else ways.after(end)
            first, second = sorted(" ".join([*before, *said, *after]) for said in (one, other))
            if is_ignored(first.split(), second.split()):
                continue
            if first and len(pairs) == limit:
                return SoundAlikes(list(pairs.values()), False)
            if first:
                pairs[difference] = SoundAlike(first, second, edits)
    return SoundAlikes(list(pairs.values()), search.steps < MAX_STEPS)


def _difference(one: _Words, other: _Words) -> frozenset[_Words]:
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    return frozenset((one, other))


class _Search:
    def __init__(
        self, automaton: WordAutomaton, pronunciations: Mapping[str, Sequence[Sequence[str]]]
    ) -> None:
        self.steps = 0
        self._roots = [_Node(state) for state in range(automaton.n_states)]
        self._finals = {self._roots[s] for s in np.flatnonzero(np.isfinite(automaton.final_cost))}
        self._nodes = list(enumerate(self._roots))
        for source, word, target in arcs_of(automaton):
            for phones in pronunciations.get(word, ()):
                node = self._roots[source]
                for phone in phones:
                    if phone not in node.children:
                        node.children[phone] = _Node()
                        self._nodes.append((source, node.children[phone]))
                    node = node.children[phone]
                node.word_ends.append((word, target))

    def meetings(self, edits: int) -> Iterator[tuple[int, _Walkers, int | None]]:
        """The state where two walkers parted, what they said, and the state where they met."""
        seen = set()
        for state, node in self._nodes:
            queue = list(self._moves(_Walkers(node, node, edits), parting=True))
            for walkers in queue:
                self.steps += 1
                if self.steps >= MAX_STEPS:
                    return
                one, other = walkers.one, walkers.other
                if one is other:
                    yield state, *self._finish_word(walkers)
                elif one in self._finals and other in self._finals:
                    yield state, walkers, None
                elif walkers[:3] not in seen:
                    seen.add(walkers[:3])
                    queue += self._moves(walkers)

    def _moves(self, walkers: _Walkers, parting: bool = False) -> Iterator[_Walkers]:
        """Where the walkers can go next. When they part, it does not matter which is which."""
        one, other, edits, one_said, other_said = walkers
        for word, target in one.word_ends:
            yield _Walkers(self._roots[target], other, edits, (*one_said, word), other_said)
        if not parting:
            for word, target in other.word_ends:
                yield _Walkers(one, self._roots[target], edits, one_said, (*other_said, word))
            for phone, child in one.children.items():
                if phone in other.children:
                    yield _Walkers(child, other.children[phone], edits, one_said, other_said)
        if not edits:
            return
        for phone, child in one.children.items():
            yield _Walkers(child, other, 0, one_said, other_said)
            for changed, rival in other.children.items():
                if phone < changed or (phone > changed and not parting):
                    yield _Walkers(child, rival, 0, one_said, other_said)
        if not parting:
            for rival in other.children.values():
                yield _Walkers(one, rival, 0, one_said, other_said)

    @staticmethod
    def _finish_word(walkers: _Walkers) -> tuple[_Walkers, int]:
        """Walkers that meet inside a word end it together."""
        node = walkers.one
        if node.state is not None:
            return walkers, node.state
        while not node.word_ends:
            node = next(iter(node.children.values()))
        word, target = node.word_ends[0]
        said = (*walkers.one_said, word), (*walkers.other_said, word)
        return _Walkers(node, node, 0, *said), target
