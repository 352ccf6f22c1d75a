"""Finds where the text is surely read, as Moreno and others (1998) did for long recordings.

The audio is decoded under a language model of the text. What is heard falls into runs of the
text's words, and the *anchors* are the runs that cover most of it in the right order.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from harpynet.alignment.frames import FILLER, Frames
from harpynet.language.automaton import NO_STATE, WordAutomaton
from harpynet.lexicon.reader import Lexicon
from harpynet.search.decoder import Decoder
from harpynet.search.hypothesis import Span
from harpynet.search.readout import readout_for

SEARCH_SECONDS = 180.0
TREE_CACHE = 2**16  # nodes; the search enlarges it if a long text needs more
SHORTEST_RUN = 3  # words
MOST_PLACES = 64  # that are tried for a run that the text repeats
# Any two texts share a few phrases. Anchors count if this many words of them lie close together.
ENOUGH_WORDS, CLOSE_WORDS, CLOSE_SECONDS = 8, 20, 10.0


class Anchor(NamedTuple):
    first: int  # the position of its first word in the text
    words: Sequence[Span]

    @property
    def end(self) -> int:
        return self.first + len(self.words)


class _Chain(NamedTuple):
    """Anchors in order, as the last and a chain of the others."""

    end: int  # in the text
    n_words: int
    last: Anchor | None = None
    earlier: int = 0  # its number among all chains


def find_anchors(
    keys: Sequence[str],
    pronunciations: Lexicon,
    frames: Frames,
    progress: Callable[[float], object],
    jobs: int,
) -> list[Anchor]:
    model, text = frames.model, Substrings(keys)
    filler = frames.filler(text.automaton(FILLER), pronunciations)
    network = filler.network
    settings, readout = model.defaults("dictation"), readout_for(network, model.frame_seconds)
    decoder = Decoder(network, settings.objective, TREE_CACHE)
    scorer, heard = frames.scorer(filler, "dictation", jobs), list[Span]()
    for parts in _stretches(frames):
        search, offset = decoder.start(settings.pruning), frames.edges[parts[0]]
        for block in scorer(parts):
            search.advance(block.costs)
            progress(len(block.costs) * model.frame_seconds)
        words = readout.words(search.finish().best)
        heard += [Span(label, offset + start, offset + end) for (label, start, end), _ in words]
    chain = best_chain(text, heard, min(SHORTEST_RUN, len(keys)))
    enough = min(ENOUGH_WORDS, 0.75 * len(keys))
    groups = _groups(chain, CLOSE_SECONDS / model.frame_seconds)
    return [a for group in groups if sum(len(a.words) for a in group) >= enough for a in group]


def _stretches(frames: Frames) -> Iterator[list[int]]:
    """The segments of each search. One search of them all would keep a record of every frame."""
    length = SEARCH_SECONDS / frames.model.frame_seconds
    for _, parts in itertools.groupby(frames.parts, lambda part: frames.edges[part] // length):
        yield list(parts)


def best_chain(text: "Substrings", heard: Sequence[Span], shortest: int) -> list[Anchor]:
    """Places the runs so as to cover most words. A run loses any that the one before has taken.

    Only those chains can be the start of the best that cover more words than any which end
    sooner in the text. They are kept in `best`, in order.
    """
    chains, best, labels = [_Chain(0, 0)], [0], [word.label for word in heard]

    def ending_by(position: int) -> int:
        return bisect.bisect_right(best, position, key=lambda number: chains[number].end)

    def extended(number: int, first: int, words: Sequence[Span]) -> tuple[int, int, int]:
        taken = max(0, chains[number].end - first)
        return chains[number].n_words + len(words) - taken, -taken, number

    for run in text.runs(labels):
        if len(words := heard[run]) < shortest:
            continue
        new = []
        for first in text.places(labels[run], MOST_PLACES, chains[best[-1]].end - shortest):
            end = first + len(words)
            rivals = best[ending_by(first) - 1 : ending_by(end - 1)]
            n_words, lost, number = max(extended(number, first, words) for number in rivals)
            new.append(_Chain(end, n_words, Anchor(first - lost, words[-lost:]), number))
        for chain in new:
            at = ending_by(chain.end)
            if chain.n_words > chains[best[at - 1]].n_words:
                beaten = bisect.bisect_right(best, chain.n_words, key=lambda n: chains[n].n_words)
                best[ending_by(chain.end - 1) : beaten] = [len(chains)]
                chains.append(chain)

    anchors, chain = [], chains[best[-1]]
    while chain.last:
        anchors.append(chain.last)
        chain = chains[chain.earlier]
    return anchors[::-1]


def _groups(anchors: Sequence[Anchor], close_frames: float) -> Iterator[Sequence[Anchor]]:
    """Neighbours belong together if they are close, or if the text runs on from one to the next."""
    first = 0
    for at, (one, other) in enumerate(itertools.pairwise(anchors), 1):
        n_words, n_frames = other.first - one.end, other.words[0].start - one.words[-1].end
        if n_words >= SHORTEST_RUN and (n_words > CLOSE_WORDS or n_frames > close_frames):
            yield anchors[first:at]
            first = at
    yield anchors[first:]


# ── A language model that knows every run of a text's words: an n-gram with no limit on n ─────────
# It is the text's suffix automaton (Blumer and others, 1985). A state stands for the runs that end
# at the same places in the text, and there are at most twice as many states as words.

ROOT = 0  # the empty run
BREAK_COST = 5.0  # -ln p that a run stops, and another begins


class Substrings:
    def __init__(self, words: Sequence[str]) -> None:
        self._arcs: list[dict[str, int]] = [{}]
        self._link = [NO_STATE]  # the state of the longest suffix that ends at more places
        self._longest = [0]  # of a state's runs
        self._first_end = [0]
        self._counts = [0]  # of the places where they end
        last = ROOT
        for word in words:
            last = self._extended(last, word)
        for state in sorted(range(1, len(self._arcs)), key=lambda s: -self._longest[s]):
            self._counts[self._link[state]] += self._counts[state]
        # With a character for each word, a run is found as quickly as a string is.
        self._letters = {word: chr(number) for number, word in enumerate(self._arcs[ROOT])}
        self._text = "".join(map(self._letters.__getitem__, words))

    def _extended(self, last: int, word: str) -> int:
        length = self._longest[last] + 1
        new, state = self._add({}, ROOT, length, length, 1), last
        while state != NO_STATE and word not in self._arcs[state]:
            self._arcs[state][word], state = new, self._link[state]
        if state == NO_STATE:
            return new
        old, length = self._arcs[state][word], self._longest[state] + 1
        if self._longest[old] == length:
            self._link[new] = old
            return new
        # The shorter of the old state's runs now end at one more place, so they part from it.
        split = self._add(dict(self._arcs[old]), self._link[old], length, self._first_end[old], 0)
        self._link[old] = self._link[new] = split
        while state != NO_STATE and self._arcs[state][word] == old:
            self._arcs[state][word], state = split, self._link[state]
        return new

    def _add(self, arcs: dict[str, int], link: int, longest: int, end: int, count: int) -> int:
        self._arcs.append(arcs)
        self._link.append(link)
        self._longest.append(longest)
        self._first_end.append(end)
        self._counts.append(count)
        return len(self._arcs) - 1

    def automaton(self, other: str) -> WordAutomaton:
        """It accepts any runs, with the word `other` between them as often as wanted."""
        counts, states = self._counts, range(len(self._arcs))
        arcs = [
            (state, word, target, math.log(counts[state] / counts[target]))
            for state in states
            for word, target in self._arcs[state].items()
        ]
        backoffs = dict.fromkeys(states[1:], (ROOT, BREAK_COST))
        finals = dict.fromkeys(states, 0.0)
        return WordAutomaton.from_arcs([*arcs, (ROOT, other, ROOT, 0.0)], finals, backoffs)

    def runs(self, words: Sequence[str]) -> Iterator[slice]:
        """Cuts other words into runs of the text, each as long as it can be."""
        first, state = 0, ROOT
        for at, word in enumerate([*words, ""]):
            if word not in self._arcs[state]:
                if state != ROOT:
                    yield slice(first, at)
                state = ROOT
            first = at if state == ROOT else first
            state = self._arcs[state].get(word, ROOT)

    def places(self, run: Sequence[str], limit: int, start: int) -> list[int]:
        """Where a run begins in the text. Of more than `limit` places, the first from `start`."""
        state = ROOT
        for word in run:
            state = self._arcs[state][word]
        count, letters = self._counts[state], "".join(map(self._letters.__getitem__, run))
        at, found = max(self._first_end[state] - len(run), start * (count > limit)), list[int]()
        while len(found) < min(count, limit) and (at := self._text.find(letters, at)) >= 0:
            found.append(at)
            at += 1
        return found
