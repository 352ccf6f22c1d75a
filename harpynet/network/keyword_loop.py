"""The network in which keywords are spotted: any of them, any number of times, between pauses.

Once the pause is a filler, the best path takes a keyword wherever that saves more than its arc
costs. No pause can come within a phrase, but a gap can, which the spotter keeps to true silence.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from harpynet.errors import InputError
from harpynet.language.automaton import WordAutomaton
from harpynet.language.figure_arcs import figure_arcs
from harpynet.language.grammar.spellings import spelled_capitals, written_words
from harpynet.lexicon.pronouncer import Pronounced, Pronouncer
from harpynet.lexicon.reader import Lexicon
from harpynet.models.units import Units
from harpynet.network.compiler import compile_network
from harpynet.network.filler import any_speech
from harpynet.network.network import Network
from harpynet.network.sources import listed
from harpynet.text.words import fold

GAP = "gap"  # the word between two of a phrase, if they are said apart
GAP_COST = 2.0
SHORTEST_PART = 3  # letters of a word that is written as two


class KeywordLoop(NamedTuple):
    network: Network
    n_phones: list[int]  # of each phrase, by which it is priced
    pronounced: Pronounced


def place_of(name: str) -> int:
    """The phrase that a word of the network belongs to."""
    return int(name.partition(":")[0])


def keyword_loop(
    phrases: Sequence[str], pronouncer: Pronouncer, units: Units, phone_cost: float, handicap: float
) -> KeywordLoop:
    """Each phrase but the first costs `handicap` more."""
    written = [written_words(phrase) for phrase in phrases]
    words = [[*map(fold, phrase)] for phrase in written]
    spelled = spelled_capitals({word for phrase in written for word in phrase})
    pronounced = pronouncer.pronounce_spelled({w: 0 for phrase in words for w in phrase}, spelled)
    if pronounced.missing:
        raise InputError(
            f"no pronunciation can be found or guessed for {listed(tuple(pronounced.missing))} "
            "in the keywords; give one with --lexicon"
        )

    found = pronounced.pronunciations
    if units.kind != "phones":
        found = _with_spaces_inside(found, pronouncer)
    lengths = [sum(min(map(len, found[word])) for word in phrase) for phrase in words]
    pronunciations = {GAP: [any_speech(units)]}
    arcs: list[tuple[int, str, int, float]] = []
    n_states, word_of = 1, {}
    for number, phrase in enumerate(words):
        sources, cost = [0], phone_cost * lengths[number] + (handicap if number else 0)
        for position, word in enumerate(phrase):
            pronunciations[name := f"{number}:{position}"] = found[word]
            word_of[name] = word
            target = 0 if position == len(phrase) - 1 else n_states
            arcs += [(source, name, target, cost) for source in sources]
            if target:
                arcs.append((target, GAP, target + 1, GAP_COST))
                sources, cost, n_states = [target, target + 1], 0.0, n_states + 2
    # A figure must not run on from one phrase into the next, so to them the end is another state.
    apart = [(a, name, b or -1, cost) for a, name, b, cost in arcs if name != GAP]
    figures = figure_arcs(apart, n_states, pronouncer, word_of.__getitem__)
    arcs += [(a, name, max(b, 0), cost) for a, name, b, cost in figures.arcs]
    pronunciations |= figures.pronunciations
    automaton = WordAutomaton.from_arcs(arcs, {0: 0.0})
    automaton = dataclasses.replace(automaton, mid_word_states=tuple(range(1, automaton.n_states)))
    return KeywordLoop(compile_network(automaton, pronunciations, units), lengths, pronounced)


def _with_spaces_inside(found: Lexicon, pronouncer: Pronouncer) -> Lexicon:
    """A model that spells writes a made-up name as the words that it knows: "snow boy"."""
    cuts = {
        word: [(word[:at], word[at:]) for at in range(SHORTEST_PART, len(word) - SHORTEST_PART + 1)]
        for word in filter(str.isalpha, found)
    }
    parts = {part for pairs in cuts.values() for pair in pairs for part in pair}
    spelled = pronouncer.pronounce(sorted(parts)).pronunciations
    usual = {part: [ways[0], min(ways, key=len)] for part, ways in spelled.items()}
    more = dict(found)
    for word, pairs in cuts.items():
        joins = (a + b for x, y in pairs for a in usual.get(x, ()) for b in usual.get(y, ()))
        more[word] = [*dict.fromkeys([*found[word], *joins])]
    return more
