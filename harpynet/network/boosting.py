"""Makes hotwords likely in an n-gram's network."""

import bisect
import dataclasses
import logging
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Int32Array, Int64Array, UInt16Array
from harpynet.language.automaton import WordAutomaton
from harpynet.language.hotwords import Hotwords
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models.base import AcousticModel
from harpynet.models.units import Units
from harpynet.network.compiler import Pronunciations, compile_network, with_hmms
from harpynet.network.network import END, FIRST_PRONUNCIATION, Network
from harpynet.network.open_vocabulary import NO_HISTORY
from harpynet.network.sources import listed
from harpynet.settings import Settings

logger = logging.getLogger(__name__)

SHARE = 0.1  # of the words that are said, which the hotwords divide among them
LIKELIEST = 2e-3  # the most that one gets, however few there are
# A model that spells has learned the spellings of words, and gives the n-gram too little weight
# to overrule them. So there a hotword also earns nats for each letter, whatever that weight is.
LETTER_BONUS, LARGEST_BONUS = 0.5, 4.0
# It is paid as the word begins, so a bonus near the beam would push out the paths that are right.
BEAM_SHARE = 1 / 3


class Bonus(NamedTuple):
    """As language costs, which the search then weighs."""

    letter: float = 0.0
    largest: float = 0.0

    @classmethod
    def under(cls, model: AcousticModel, settings: Settings) -> "Bonus":
        if not model.letters or not settings.lm_weight:
            return cls()
        largest = min(LARGEST_BONUS, BEAM_SHARE * settings.beam)
        return cls(LETTER_BONUS / settings.lm_weight, largest / settings.lm_weight)

    def of(self, phrase: tuple[str, ...]) -> float:
        return min(self.letter * sum(map(len, phrase)), self.largest)


def boosted(
    network: Network, hotwords: Hotwords, bonus: Bonus, model: AcousticModel, pronouncer: Pronouncer
) -> Network:
    if network.grammar:
        logger.warning("hotwords are made likely only in dictation; give a grammar's as a --list")
        return network
    pronunciations, _, missing = pronouncer.pronounce_spelled(
        sorted(hotwords.words), hotwords.parts
    )
    if missing:
        logger.warning(
            "left out the hotwords with %s, for which there is no pronunciation; "
            "give one with --lexicon",
            listed(tuple(missing)),
        )
    spoken = [phrase for phrase in hotwords.spellings if pronunciations.keys() >= set(phrase)]
    if not spoken:
        return network
    rarest = network.tables.arcs["cost"][: network.tables.states["end_arc"][NO_HISTORY]].max()
    prior = min(-math.log(min(SHARE / len(spoken), LIKELIEST)), float(rarest))
    costs = {phrase: prior - bonus.of(phrase) for phrase in spoken}
    return with_phrases(network, costs, pronunciations, model.units)


# ── Splicing ──────────────────────────────────────────────────────────────────────────────────────
# Adds phrases to an n-gram's compiled network, in far less time than compiling it again takes.
#
# They hang on the state that has no history, which every path can back off to. A phrase pays its
# whole cost on its first word, and leads to where the n-gram's own last word would:
#
#     no history --cape--> . --wrath--> after "wrath", or no history if the n-gram lacks that word
#
# The phrases are compiled as a small network of their own, and its tables are merged in.

Phrases = Mapping[tuple[str, ...], float]  # the words of each, and its cost
_START, _AFTER, _FIRST_INNER = 0, 1, 2  # the small network's states


def with_phrases(
    network: Network, phrases: Phrases, pronunciations: Pronunciations, units: Units
) -> Network:
    small = compile_network(_automaton(phrases), pronunciations, units)
    old, new = network.tables, small.tables
    words = tuple(dict.fromkeys([*network.words, *small.words]))
    numbers = {word: number for number, word in enumerate(words)}
    new_word_at = np.array([numbers[word] for word in small.words], np.int32)[new.word_at]

    places = _places(old.spelling, new.spelling)
    spelling = np.insert(old.spelling, places, new.spelling[FIRST_PRONUNCIATION:])
    word_at = np.insert(old.word_at, places, new_word_at[FIRST_PRONUNCIATION:])
    moved = np.delete(np.arange(len(spelling), dtype=np.uint32), places + np.arange(len(places)))

    added = new.arcs.copy()
    added["spelling"] = (places + np.arange(len(places)))[
        new.arcs["spelling"] - FIRST_PRONUNCIATION
    ]
    added["target"] = np.where(
        new.arcs["target"] == _AFTER,
        _states_after(network, len(words))[word_at[added["spelling"]]],
        new.arcs["target"] + len(old.states) - _FIRST_INNER,
    )
    n_own, n_opening = old.states["end_arc"][NO_HISTORY], new.states["end_arc"][_START]
    arcs = np.concatenate([added[:n_opening], old.arcs, added[n_opening:]])
    arcs["spelling"][n_opening:][: len(old.arcs)] = moved[old.arcs["spelling"]]
    unigrams = arcs[: n_opening + n_own]
    unigrams[:] = unigrams[np.argsort(unigrams["spelling"], kind="stable")]

    states = np.concatenate([old.states, new.states[_FIRST_INNER:]], dtype=old.states.dtype)
    for field in "first_arc", "end_arc":
        states[field][: len(old.states)] += n_opening
        states[field][len(old.states) :] += len(old.arcs)
    states["first_arc"][NO_HISTORY] = 0
    _lower_least_costs(states, new.states["least_cost"][_START])

    tables, columns = with_hmms(states, arcs, spelling, word_at, units)
    return dataclasses.replace(network, tables=tables, columns=columns, words=words)


def _automaton(phrases: Phrases) -> WordAutomaton:
    arcs: list[tuple[int, str, int, float]] = []
    n_states = _FIRST_INNER
    for words, cost in phrases.items():
        route = [_START, *range(n_states, n_states := n_states + len(words) - 1), _AFTER]
        costs = [cost, *[0.0] * (len(words) - 1)]
        arcs += zip(route[:-1], words, route[1:], costs, strict=True)
    return WordAutomaton.from_arcs(arcs, {_AFTER: 0.0})


def _places(old: UInt16Array, new: UInt16Array) -> Int64Array:
    """Where each phone of the new pronunciations goes among the old, so that all stay sorted."""
    old_starts, new_starts = (1 + np.flatnonzero(phones == END)[2:] for phones in (old, new))

    def pronunciation(phones: UInt16Array, starts: Int64Array, number: int) -> list[int]:
        return phones[starts[number] : starts[number + 1] - 1].tolist()

    ranks = [
        bisect.bisect(
            range(len(old_starts) - 1),
            pronunciation(new, new_starts, number),
            key=lambda other: pronunciation(old, old_starts, other),
        )
        for number in range(len(new_starts) - 1)
    ]
    return np.repeat(old_starts[ranks], np.diff(new_starts))


def _states_after(network: Network, n_words: int) -> Int32Array:
    """The state that each word leads to from that of no history."""
    tables, after = network.tables, np.full(n_words, NO_HISTORY, np.int32)
    unigrams = tables.arcs[: tables.states["end_arc"][NO_HISTORY]]
    after[tables.word_at[unigrams["spelling"]]] = unigrams["target"]
    return after


def _lower_least_costs(states: np.ndarray, cheapest: float) -> None:
    """Every state that backs off has gained a way on."""
    least = states["least_cost"]
    if cheapest < least[NO_HISTORY]:
        least[NO_HISTORY] = cheapest
        for level in range(1, states["level"].max() + 1):
            at = np.flatnonzero(states["level"] == level)
            backed_off = states["backoff_cost"][at] + least[states["backoff_target"][at]]
            least[at] = np.minimum(least[at], backed_off)
