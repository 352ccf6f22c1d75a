"""A language model that knows every run of a text's words: an n-gram with no limit on n.

It is the text's suffix automaton (Blumer and others, 1985). A state stands for the runs that end
at the same places in the text, and there are at most twice as many states as words.
"""

import math
from collections.abc import Iterator, Sequence

from harpynet.language.automaton import NO_STATE, WordAutomaton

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
