"""The near misses that would do most harm, as paths that compete with a grammar's own.

A search must take the sentence that fits best, and one short word hardly spoils the fit of a long
one. "Fifty" would be taken for 15, and "lock the door" would unlock it. So the network also holds
the numbers that a range leaves out, and the opposites that the grammar lacks. A sentence with such
a *rival* does not parse, and is refused.
"""

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence

from harpynet.language.grammar.graph import TaggedGraph
from harpynet.text.number_words import ENGLISH, NUMBER_WORDS
from harpynet.text.spoken import say_amount

RIVALS_VERSION = 6  # for the keys of cached networks
RIVAL_COST = 1.0  # nats beyond the grammar's own words
_MOST_PHRASES = 400_000  # in one graph; the ranges beyond that go without
_USUAL = *range(100), *range(100, 1000, 100), *range(1000, 10_000, 1000)

# Only those that sound alike, since the others fit too badly to need a rival.
_PAIRS = (
    "on off, start stop, start restart, lock unlock, locked unlocked, arm disarm, mute unmute, "
    "pause unpause, block unblock, plug unplug, install uninstall, enable disable, "
    "activate deactivate, connect disconnect, engage disengage, increase decrease, include exclude"
)
_OPPOSITES = [pair.split()[::way] for pair in _PAIRS.split(",") for way in (1, -1)]
# A negation is one short word, and comes after these: "please don't", "could you not".
_LEADS, _NEGATIONS = ("please", "you"), ("do not", "don't", "not", "never")

Parts = Sequence[Sequence[str]]  # one phrase of each part, in a row


def with_rivals(own: TaggedGraph, is_speakable: Callable[[str], bool]) -> TaggedGraph | None:
    """A copy in which the rivals are paths like any other, or None if there are none."""
    graph = TaggedGraph([*map(dict, own.steps)], [*map(list, own.jumps)])
    is_speakable, room = functools.cache(is_speakable), _MOST_PHRASES

    def add(source: int, target: int, parts: Parts, cost: float) -> None:
        graph.jump(source, start := graph.new_state(), cost)
        for phrases in parts:
            end = graph.new_state()
            for words in map(str.split, phrases):
                if all(map(is_speakable, words)):
                    graph.jump(graph.read(start, words), end)
            start = end
        graph.jump(start, target)

    for state, steps in enumerate(own.steps if own.language == ENGLISH else ()):
        for word, opposite in _OPPOSITES:
            if word in steps:
                add(state, steps[word], [[opposite]], RIVAL_COST)
        for word in filter(steps.__contains__, _LEADS):
            add(state, steps[word], [[word], _NEGATIONS], RIVAL_COST)
    for source, target, numbers in own.ranges:
        for parts in _left_out(numbers, own.language):
            if (room := room - sum(map(len, parts))) >= 0:
                add(source, target, parts, math.log(len(numbers)) + RIVAL_COST)
    if len(graph.steps) == len(own.steps):
        return None
    graph.trim()
    return graph


def opposites_of(text: str) -> Iterator[str]:
    """The text, with each word in turn changed to its opposite, and without its negation."""
    if (plain := re.sub(rf" ({'|'.join(_NEGATIONS)})\b", "", text)) != text:
        yield plain
    words = text.split()
    for at, said in enumerate(words):
        others = (opposite for word, opposite in _OPPOSITES if word == said)
        yield from (" ".join([*words[:at], other, *words[at + 1 :]]) for other in others)


@functools.lru_cache(maxsize=16)
def _left_out(numbers: range, language: str) -> list[Parts]:
    """The usual numbers, and the rest of the hundreds in which the range begins and ends. Then
    those that hold a smaller number's words: "minus five", "a hundred and five", "five point two".
    """

    def said(some: Sequence[int]) -> list[str]:
        return [form for number in some for form in say_amount(number, language)]

    hundreds = (end // 100 * 100 for end in (numbers[0], numbers[-1] - 1, numbers[-1]))
    near = {n for first in hundreds for n in range(first, first + 100)}
    small, words = said(range(100)), NUMBER_WORDS[language]
    rivals: list[Parts] = [
        [said([n for n in sorted({*_USUAL, *near}) if n not in numbers])],
        [[words.minus], small],
        [small, words.point, said(range(10))],
    ]
    if language == ENGLISH:
        rivals += [[said(range(100, 1000, 100)), ["", "and"], small], [small, ["and a half"]]]
    return rivals
