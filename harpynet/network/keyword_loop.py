"""The network in which keywords are spotted: any of them, any number of times, between pauses.

Once the pause is a filler, the best path takes a keyword wherever that saves more than its arc
costs. No pause can come within a phrase, but a gap can, which the spotter keeps to true silence.
"""

import dataclasses
import logging
from collections.abc import Sequence

from harpynet.errors import InputError
from harpynet.language.automaton import WordAutomaton
from harpynet.language.grammar.spellings import spelled_capitals, written_words
from harpynet.lexicon.pronouncer import Pronouncer, describe_guesses
from harpynet.models.units import Units
from harpynet.network.compiler import compile_network
from harpynet.network.filler import any_speech
from harpynet.network.network import Network
from harpynet.network.sources import listed
from harpynet.text.words import fold

GAP = "gap"  # the word between two of a phrase, if they are said apart
GAP_COST = 2.0

logger = logging.getLogger(__name__)


def place_of(name: str) -> int:
    """The phrase that a word of the network belongs to."""
    return int(name.partition(":")[0])


def keyword_loop(
    phrases: Sequence[str], pronouncer: Pronouncer, units: Units, phone_cost: float
) -> tuple[Network, list[int]]:
    """The network, and each phrase's length in phones, by which it is priced."""
    written = [written_words(phrase) for phrase in phrases]
    words = [[*map(fold, phrase)] for phrase in written]
    spelled = spelled_capitals({word for phrase in written for word in phrase})
    pronounced = pronouncer.pronounce_spelled({w: 0 for phrase in words for w in phrase}, spelled)
    if pronounced.missing:
        raise InputError(
            f"no pronunciation can be found or guessed for {listed(tuple(pronounced.missing))} "
            "in the keywords; give one with --lexicon"
        )
    if pronounced.guessed:
        logger.warning("%s", describe_guesses(pronounced))

    found = pronounced.pronunciations
    lengths = [sum(min(map(len, found[word])) for word in phrase) for phrase in words]
    pronunciations = {GAP: [any_speech(units)]}
    arcs: list[tuple[int, str, int, float]] = []
    n_states = 1
    for number, phrase in enumerate(words):
        sources, cost = [0], phone_cost * lengths[number]
        for position, word in enumerate(phrase):
            pronunciations[name := f"{number}:{position}"] = found[word]
            target = 0 if position == len(phrase) - 1 else n_states
            arcs += [(source, name, target, cost) for source in sources]
            if target:
                arcs.append((target, GAP, target + 1, GAP_COST))
                sources, cost, n_states = [target, target + 1], 0.0, n_states + 2
    automaton = dataclasses.replace(
        WordAutomaton.from_arcs(arcs, {0: 0.0}), mid_word_states=tuple(range(1, n_states))
    )
    return compile_network(automaton, pronunciations, units), lengths
