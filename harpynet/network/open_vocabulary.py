"""Lets dictation spell out a word that the n-gram lacks, a letter at a time.

A loop of letters hangs on the state that has no history, which every path can back off to:

    no history --z--> after z --o--> after o --e--> after e --delimiter--> no history

The first letter pays for the word being unknown. Each letter pays what it costs after the
one before it, by a bigram learned from the n-gram's own words. piece_loop.py has the loop
of a model whose symbols are longer than letters.
"""

import dataclasses
import itertools
import re
from collections.abc import Sequence

import numpy as np

from harpynet.arrays import Float64Array
from harpynet.language.automaton import NO_STATE, WordAutomaton
from harpynet.models.base import SpellingCosts
from harpynet.models.units import DELIMITER, SPACE, text_of
from harpynet.network.compiler import Pronunciations
from harpynet.network.piece_loop import NO_HISTORY, piece_name, with_piece_loop

USUAL_COSTS = SpellingCosts()
_PIECE = re.compile(r"<\+(\S+)> ?")


def with_spelling(
    automaton: WordAutomaton,
    pronunciations: Pronunciations,
    letters: Sequence[str],
    prices: SpellingCosts = USUAL_COSTS,
) -> tuple[WordAutomaton, Pronunciations]:
    """An n-gram's automaton with the loop added, and the pronunciations with its pieces."""
    if SPACE in letters:
        return with_piece_loop(automaton, pronunciations, letters, prices)
    pieces, size = [*letters, DELIMITER], len(letters)
    costs = _letter_bigram(pronunciations, pieces)
    words = len(automaton.words) + np.arange(size + 1)
    targets = np.append(automaton.n_states + np.arange(size), NO_HISTORY)
    split = automaton.first_arc[NO_HISTORY + 1]

    def arcs(old: np.ndarray, entering: np.ndarray, looping: np.ndarray) -> np.ndarray:
        looping = np.broadcast_to(looping, (size, size + 1)).ravel()
        parts = [old[:split], entering[:size], old[split:], looping]
        return np.concatenate(parts, dtype=old.dtype, casting="same_kind")

    def states(old: np.ndarray, value: float) -> np.ndarray:
        return np.pad(old, (0, size), constant_values=value)

    n_arcs = states(np.diff(automaton.first_arc), size + 1)
    n_arcs[NO_HISTORY] += size
    names = [piece_name(piece) for piece in pieces]
    opened = dataclasses.replace(
        automaton,
        words=[*automaton.words, *names],
        first_arc=np.append(0, n_arcs.cumsum()).astype(np.int32),
        arc_word=arcs(automaton.arc_word, words, words),
        arc_target=arcs(automaton.arc_target, targets, targets),
        arc_cost=arcs(automaton.arc_cost, costs[size] + prices.word, costs[:size]),
        backoff_target=states(automaton.backoff_target, NO_STATE),
        backoff_cost=states(automaton.backoff_cost, 0),
        final_cost=states(automaton.final_cost, np.inf),
        mid_word_states=tuple(targets[:size].tolist()),
    )
    spoken = {name: [(piece,)] for name, piece in zip(names, pieces, strict=True)}
    return opened, {**pronunciations, **spoken}


def _letter_bigram(pronunciations: Pronunciations, pieces: Sequence[str]) -> Float64Array:
    """(previous, next) costs, with one added to each count. A delimiter precedes each word."""
    number = {piece: index for index, piece in enumerate(pieces)}
    spellings = (variants[0] for variants in pronunciations.values())
    text = np.array([number[piece] for piece in itertools.chain(DELIMITER, *spellings)])
    counts = np.ones((len(pieces), len(pieces)))
    np.add.at(counts, (text[:-1], text[1:]), 1)
    return -np.log(counts / counts.sum(axis=1, keepdims=True))


def spelling_alone(letters: Sequence[str]) -> tuple[WordAutomaton, Pronunciations]:
    """The loop with no n-gram and no costs, for a language that has no model."""
    automaton, pronunciations = with_spelling(WordAutomaton.from_sentence([]), {}, letters)
    free = np.zeros_like(automaton.arc_cost)
    return dataclasses.replace(automaton, arc_cost=free), pronunciations


def piece_in(name: str) -> str | None:
    """The piece, if a network's word is one of the loop's. A last one ends with the delimiter."""
    match = _PIECE.fullmatch(name)
    return match[1] if match else None


def joined_pieces(text: str) -> str:
    """A path's text, with the pieces of each spelled word put together."""
    if "<+" not in text:
        return text
    joined = _PIECE.sub(lambda piece: piece[1].replace(DELIMITER, " "), text)
    return " ".join(text_of(joined).split())


def letters_of(name: str) -> str:
    """What a network's word adds to a text: the same whether it is listed or spelled out."""
    return (piece_in(name) or name + DELIMITER).removeprefix(SPACE)


def is_letter_piece(name: str) -> bool:
    """Whether more of its word is to come."""
    return name.startswith("<+") and not (piece_in(name) or DELIMITER).endswith(DELIMITER)
