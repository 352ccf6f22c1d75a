"""The part of a network that says a reference, and the best path through it.

A state of the intersection is a state of the network and a position in the reference. Arcs,
back-off arcs and all other tables are the network's own, so a path costs just what it does there.
Aligning the bare transcript would not do: it has no language costs, and cannot back off.
"""

import bisect
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.evaluation.wer.alignment import align_words
from harpynet.language.automaton import NO_STATE
from harpynet.models.costs import Costs
from harpynet.models.units import DELIMITER, bytes_of
from harpynet.network.network import END, FIRST_PRONUNCIATION, Network
from harpynet.network.open_vocabulary import piece_in
from harpynet.search.decoder import Decoder, Outcome
from harpynet.search.hypothesis import Hypothesis
from harpynet.search.readout import whole_words
from harpynet.search.workspace import Detail
from harpynet.settings import Objective, Pruning
from harpynet.text.words import split_words

# Paths that all say the same words are this far apart only if those words do not fit the audio.
BEAM = 1000.0
_TREE_CACHE = 2**10


class Position(NamedTuple):
    """How much of a reference has been said."""

    words: int = 0
    letters: int = 0  # bytes of the next word, where a CTC network spells it out


class Vocabulary:
    """Finds a network's words by the spelling under which transcripts are scored."""

    def __init__(self, network: Network) -> None:
        self.network = network
        starts = np.flatnonzero(network.tables.spelling[:-1] == END) + 1
        starts = starts[starts >= FIRST_PRONUNCIATION]
        names = list(network.words)
        # One word of a network may be scored as several, as "rock/pop" is.
        self._spellings: dict[tuple[str, ...], list[int]] = {}
        # The open vocabulary's, by their letters, each with whether it ends a word.
        self._pieces: dict[bytes, list[tuple[int, bool]]] = {}
        for start, word in zip(starts.tolist(), network.tables.word_at[starts], strict=True):
            if piece := piece_in(names[word]):
                letters = bytes_of(piece.removesuffix(DELIMITER)).strip(b" ")
                self._pieces.setdefault(letters, []).append((start, piece.endswith(DELIMITER)))
            else:
                self._spellings.setdefault(tuple(split_words(names[word])), []).append(start)
        self._known = set(itertools.chain(*self._spellings))
        self._longest = max(map(len, self._spellings), default=0)
        self._longest_piece = max(map(len, self._pieces), default=0)

    def __contains__(self, word: str) -> bool:
        if word in self._known:
            return True
        reached = {Position()}
        for letters in range(len(word.encode()) + 1):
            if (at := Position(0, letters)) in reached:
                reached.update(onward for _, onward in self._spelled(word, at))
        return Position(1) in reached

    def matches(self, words: Sequence[str], at: Position) -> Iterator[tuple[int, Position]]:
        """Each pronunciation that can come next, and where it leads."""
        said, letters = at
        if said == len(words):
            return
        yield from self._spelled(words[said], at)
        if not letters:
            for count in range(said + 1, min(said + self._longest, len(words)) + 1):
                for spelling in self._spellings.get(tuple(words[said:count]), ()):
                    yield spelling, Position(count)

    def _spelled(self, word: str, at: Position) -> Iterator[tuple[int, Position]]:
        rest = word.encode()[at.letters :]
        for size in range(min(len(rest), self._longest_piece) + 1):
            for spelling, ends_word in self._pieces.get(rest[:size], ()):
                if not ends_word:
                    yield spelling, Position(at.words, at.letters + size)
                elif size == len(rest):
                    yield spelling, Position(at.words + 1)


def scored_words(path: Hypothesis, steps: range | None = None) -> list[str]:
    """The words that end at these steps of a path, or at any, as transcripts are scored."""
    ended = (span for span, own in whole_words(path) if steps is None or own.stop - 1 in steps)
    return [word for span in ended for word in split_words(span.label)]


class Intersection(NamedTuple):
    network: Network
    origins: list[tuple[Position, int]]  # of each state: in the reference, and in the whole network

    @property
    def reach(self) -> int:
        """How many of the words can be said."""
        return max(at.words for at, _ in self.origins)

    @property
    def endings(self) -> set[int]:
        """The counts of words after which a path may end."""
        finals = np.flatnonzero(np.isfinite(self.network.tables.states["final_cost"]))
        return {self.origins[state][0].words for state in finals}

    @property
    def is_sentence(self) -> bool:
        return bool(self.endings)

    def or_nothing(self) -> "Intersection":
        """The same, but a path may also say no word, even if a grammar has no such sentence."""
        tables = self.network.tables
        states = tables.states.copy()
        states["final_cost"][0] = np.nan_to_num(states["final_cost"][0], posinf=0)
        tables = tables._replace(states=_like(tables.states, states))
        return self._replace(network=dataclasses.replace(self.network, tables=tables))

    def search(
        self, objective: Objective, costs: Iterable[Float32Array], lattice_beam: float = 0.0
    ) -> Outcome:
        decoder, blocks = Decoder(self.network, objective, _TREE_CACHE), list(costs)
        detail = Detail.WORDS if lattice_beam else Detail.PHONES
        for beam in BEAM, np.inf:
            pruning = Pruning(beam=beam, look_ahead=False)
            search = decoder.start(pruning, lattice_beam=lattice_beam, detail=detail)
            for block in blocks:
                search.advance(block)
            if (outcome := search.finish()).best.complete:
                break
        return outcome

    def best_path(self, objective: Objective, costs: Iterable[Float32Array]) -> Hypothesis | None:
        """With the states of the whole network in its route. None if there are too few frames."""
        path = self.search(objective, costs).best
        route = tuple(step._replace(state=self.origins[step.state][1]) for step in path.route)
        return dataclasses.replace(path, route=route) if path.complete else None


def intersect(vocabulary: Vocabulary, words: Sequence[str], fewest: int = -1) -> Intersection:
    """A path must say all the words, or if `fewest` is given, at least that many of them."""
    network, tables = vocabulary.network, vocabulary.network.tables
    origins = [(Position(), network.start)]
    numbers = {origins[0]: 0}

    def number(origin: tuple[Position, int]) -> int:
        if origin not in numbers:
            numbers[origin] = len(origins)
            origins.append(origin)
        return numbers[origin]

    spellings, rows = tables.arcs["spelling"], []
    arcs: list[tuple[int, int, float]] = []
    for at, state in origins:  # grows as states are reached
        first_arc, end_arc, backoff_target, *_ = tables.states[state].item()
        first_kept = len(arcs)
        for spelling, onward in sorted(vocabulary.matches(words, at)):
            arc = bisect.bisect_left(spellings, spelling, first_arc, end_arc)
            while arc < end_arc and spellings[arc] == spelling:
                _, target, cost = tables.arcs[arc].item()
                arcs.append((spelling, number((onward, target)), cost))
                arc += 1
        backoff = NO_STATE if backoff_target == NO_STATE else number((at, backoff_target))
        rows.append((first_kept, len(arcs), backoff))

    counts, originals = np.array([(at.words, state) for at, state in origins]).T
    states = tables.states[originals]
    states["first_arc"], states["end_arc"], states["backoff_target"] = np.array(rows).T
    states["final_cost"][counts < (len(words) if fewest < 0 else fewest)] = np.inf
    kept = tables._replace(states=_like(tables.states, states), arcs=_like(tables.arcs, arcs))
    return Intersection(dataclasses.replace(network, tables=kept, start=0), origins)


def _like(table: np.ndarray, rows: Sequence | np.ndarray) -> np.ndarray:
    """A kernel would be compiled again for a table that differed from the others in being
    writable."""
    array = np.array(rows, table.dtype)
    array.flags.writeable = table.flags.writeable
    return array


# ── Splits a recording's reference among its segments, which were searched one by one ─────────────
# Words that were recognised rightly, two or more in a row, say which segment they are in. The
# words in doubt between those go wherever they make the sum of the segments' costs least.

RIVALS = 4  # ways of splitting that are carried from one segment to the next
RIVAL_BEAM = 300.0  # nats
MOST_WORDS = 400  # in one segment, which lasts 40 s at most


def split_reference(
    vocabulary: Vocabulary,
    objective: Objective,
    words: Sequence[str],
    heard: Sequence[Sequence[str]],
    costs: Sequence[Costs],
) -> list[int]:
    """The count of reference words before each segment, and then of all of them."""
    ways: dict[int, tuple[float, list[int]]] = {0: (0.0, [0])}  # by words said: cost and cuts
    for (fewest, most), blocks in zip(split_bounds(words, heard), costs, strict=True):
        onward: dict[int, tuple[float, list[int]]] = {}
        if fewest < most or len(ways) > 1:
            scored = list(blocks)
            for said, (paid, cuts) in ways.items():
                ahead = words[said : min(most, said + MOST_WORDS)]
                within = intersect(vocabulary, ahead, max(0, fewest - said))
                if fewest <= said:
                    within = within.or_nothing()
                lattice = within.search(objective, scored, RIVAL_BEAM).lattice
                for path in itertools.islice(lattice.hypotheses() if lattice else (), RIVALS):
                    end = said + len(scored_words(path))
                    if end not in onward or paid + path.cost < onward[end][0]:
                        onward[end] = (paid + path.cost, [*cuts, end])
        if not onward:  # there is no choice, or no share can be said
            said, (paid, cuts) = min(ways.items(), key=lambda way: way[1])
            onward[max(said, fewest)] = (paid, [*cuts, max(said, fewest)])
        ways = dict(sorted(onward.items(), key=lambda way: way[1])[:RIVALS])
    return ways[len(words)][1]


def split_bounds(words: Sequence[str], heard: Sequence[Sequence[str]]) -> list[tuple[int, int]]:
    """The fewest and the most reference words that can have been said by each segment's end."""
    anchors, i, j = [(-1, -1)], 0, 0  # indices in what was heard, and in the reference
    pairs = align_words(list(words), list(itertools.chain(*heard))).pairs()
    for kind, run in itertools.groupby(pair.kind for pair in pairs):
        length = len(list(run))
        if kind == "correct" and length > 1:
            anchors += zip(range(j, j + length), range(i, i + length), strict=True)
        i, j = i + length * (kind != "insertion"), j + length * (kind != "deletion")
    anchors.append((j, i))
    after = [bisect.bisect(anchors, (end, -1)) for end in itertools.accumulate(map(len, heard))]
    inner = [(anchors[index - 1][1] + 1, anchors[index][1]) for index in after[:-1]]
    return [*inner, (len(words), len(words))]
