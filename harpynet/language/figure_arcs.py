"""Arcs for a model that writes figures. Each runs beside the words that it stands for:

    ──twenty──▶ ○ ──five──▶          ──three──▶ ○ ──point──▶ ○ ──five──▶
    ╰────────── 25 ───────╯          ╰───────── 3. ────────▶ ● ─── 5 ──╯

A state such as ● is inside a number. It copies one of the automaton's, and leads only to digits.
"""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from harpynet.language.automaton import WordAutomaton
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.lexicon.reader import Lexicon
from harpynet.text.figures import Figure, Parts, Place, parts_of

Arc = tuple[int, str, int, float]  # source, word, target and cost
_JOINT = "\t"  # in an arc's name, after each of its words; its figure comes last
CLIPPED = 1.0  # nats for a word without its "-ed"
_ED = re.compile(r"[a-z]*[aeiouy][a-z]*[^aeiouwytd]ed")  # that is no syllable


class FigureArcs(NamedTuple):
    arcs: list[Arc]
    pronunciations: Lexicon
    copied: dict[int, int]  # each new state's original


def figure_arcs(
    arcs: Iterable[Arc], n_states: int, pronouncer: Pronouncer, word_of: Callable[[str], str] = str
) -> FigureArcs:
    """New states are numbered from `n_states`. `word_of` is for arcs that have other names."""
    found, arcs = FigureArcs([], {}, {}), list(arcs)
    if not (figures := pronouncer.figures({word_of(name) for _, name, _, _ in arcs})):
        return found
    onward = defaultdict(list)
    for source, name, target, cost in arcs:
        onward[source].append((name, target, cost))
    parts = functools.cache(lambda name: parts_of(word_of(name)))

    def walk(
        state: int, place: Place, said: Parts = (), names: str = "", paid: float = 0.0
    ) -> Iterator[tuple[str, int, float, Figure]]:
        for name, target, cost in onward.get(state, ()):
            if parts(name) and figures.begins(place, longer := said + parts(name)):
                more = names + name + _JOINT
                yield from ((more, target, paid + cost, one) for one in figures.of(place, longer))
                yield from walk(target, place, longer, more, paid + cost)

    goes_on = functools.cache(lambda state, place: any(walk(state, place)))
    spell = functools.cache(pronouncer.pronounce_figure)
    places: list[tuple[int, Place]] = [(state, "between") for state in onward]
    numbers: dict[tuple[int, Place], int] = {}
    for state, place in places:  # grows as states are copied
        for names, target, cost, (text, leads_to, extra) in walk(state, place):
            if not (leads_to == "between" or goes_on(target, leads_to)) or not spell(text):
                continue
            if leads_to != "between" and (target, leads_to) not in numbers:
                numbers[target, leads_to] = n_states + len(numbers)
                places.append((target, leads_to))
            ends = numbers.get((state, place), state), numbers.get((target, leads_to), target)
            found.arcs.append((ends[0], names + text, ends[1], cost + extra))
            found.pronunciations[names + text] = spell(text)
    found.copied.update((number, state) for (state, _), number in numbers.items())
    return found


def clipped_arcs(automaton: WordAutomaton, pronouncer: Pronouncer) -> FigureArcs:
    """In English, "-ed" is hardly heard between consonants, and such a model writes what it hears:
    "ice tea", "whip cream". At the end of a sentence it is heard, and "lock" is not "locked"."""
    found, onward = FigureArcs([], {}, {}), defaultdict(set)
    for source, word, _, _ in automaton.arcs():
        onward[source].add(word)
    for source, word, target, cost in automaton.arcs():
        if not _ED.fullmatch(word) or automaton.final_cost[target] < math.inf:
            continue
        stems = {word[:-1], word[:-2], word[:-3] if word[-3] == word[-4] else word[:-2]}
        if onward[source] & stems or all(after[0] in "aeiou" for after in onward[target]):
            continue
        if cuts := [
            cut for stem in sorted(stems) for cut in pronouncer.pronounce_figure(f" {stem}")
        ]:
            found.arcs.append((source, name := word + _JOINT, target, cost + CLIPPED))
            found.pronunciations[name] = cuts
    return found


def words_in(name: str) -> list[str]:
    """Those that an arc says."""
    return name.split(_JOINT)[:-1] or [name]


def shares_of(words: list[str], start: float, end: float) -> Iterator[tuple[str, float, float]]:
    """A figure does not tell when each of its words is said, so they share its time by length."""
    for word in words[:-1]:
        share = len(word) / sum(map(len, words))
        yield word, start, (start := start + share * (end - start))
        words = words[1:]
    yield words[0], start, end
