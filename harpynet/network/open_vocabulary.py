"""Lets dictation spell out a word that the n-gram lacks, a letter or a piece at a time.

A loop of letters hangs on the state that has no history, which every path can back off to:

    no history --z--> after z --o--> after o --e--> after e --delimiter--> no history

The first letter pays for the word being unknown. Each letter pays what it costs after the
one before it, by a bigram learned from the n-gram's own words.
"""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from harpynet.arrays import Float64Array
from harpynet.language.automaton import NO_STATE, WordAutomaton
from harpynet.models.base import SpellingCosts
from harpynet.models.units import DELIMITER, SPACE, spaces_follow, text_of
from harpynet.network.compiler import Pronunciations
from harpynet.text.words import is_unspaced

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
        return _with_piece_loop(automaton, pronunciations, letters, prices)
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
    names = [_piece_name(piece) for piece in pieces]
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


# ── Word pieces ───────────────────────────────────────────────────────────────────────────────────
# Lets dictation spell out, in word pieces, a word that the n-gram lacks or that the model cuts
# in a way that the network does not list. As for letters, a loop hangs on the state of no history:
#
#     no history --▁zo--> inside a word --e|--> no history
#                          ╰── o ──╯
#
# No delimiter says that a word is over, so each piece has a second arc, marked |, that ends one.
#
# Speech in another language is one spelled word after another. If a model prices those lower, a
# spelled word ends in a state of its own, from which the next is cheaper, and which backs off.

NO_HISTORY = 0  # back-off arcs lead to lower-numbered states, so all end here


def _piece_name(piece: str) -> str:
    """In angle brackets, which no word that can be spelled has."""
    return f"<+{piece}>"


def _with_piece_loop(
    automaton: WordAutomaton,
    pronunciations: Pronunciations,
    pieces: Sequence[str],
    prices: SpellingCosts,
) -> tuple[WordAutomaton, Pronunciations]:
    inside, start, after_spelled = automaton.n_states + np.arange(3)
    each = math.log(len(pieces)) if prices.piece is None else prices.piece
    follows = spaces_follow(pieces)
    # Arc 2p says piece p and stays inside the word, and arc 2p + 1 ends the word with it.
    names = [_piece_name(piece + end) for piece in pieces for end in ("", DELIMITER)]
    opens = np.repeat([piece.startswith(SPACE) and not follows for piece in pieces], 2)
    closes = np.repeat([piece.endswith(SPACE) for piece in pieces], 2)
    is_space = np.repeat([piece == SPACE for piece in pieces], 2)
    ends = np.tile([False, True], len(pieces))
    exists = closes == ends if follows else ~(is_space & ends)
    needs_no_space = np.repeat([is_unspaced(piece) for piece in pieces], 2)
    begins = ~is_space if follows else opens | needs_no_space

    # The first word of all may lack its space. The new start says so, and backs off to the old.
    groups = [np.flatnonzero(exists & allowed) for allowed in (begins, ~opens, ~begins & ~is_space)]
    groups.append(groups[0][:0] if prices.next_word is None else groups[0])
    after = NO_HISTORY if prices.next_word is None else after_spelled
    words = [len(automaton.words) + group for group in groups]
    targets = [np.where(ends[group], after, inside) for group in groups]
    costs = [np.full(len(group), each) for group in groups]
    # A script without spaces has no word's beginning to pay for, unless the n-gram is of it.
    pays = any(map(is_unspaced, automaton.words)) | ~needs_no_space
    costs[0] += np.where(pays[groups[0]], prices.word, 0)
    costs[2] += 0 if prices.next_word is None else prices.word  # or it would be the cheap way in
    costs[3] += np.where(pays[groups[3]], prices.next_word or 0, 0)
    split = automaton.first_arc[NO_HISTORY + 1]

    def arcs(old: np.ndarray, new: Sequence[np.ndarray]) -> np.ndarray:
        parts = [old[:split], new[0], old[split:], *new[1:]]
        return np.concatenate(parts, dtype=old.dtype, casting="same_kind")

    def states(old: np.ndarray, *new: float) -> np.ndarray:
        return np.append(old, np.array(new, old.dtype))

    n_arcs = states(np.diff(automaton.first_arc), *map(len, groups[1:]))
    n_arcs[NO_HISTORY] += len(groups[0])
    opened = dataclasses.replace(
        automaton,
        words=[*automaton.words, *names],
        start=int(start),
        first_arc=np.append(0, n_arcs.cumsum()).astype(np.int32),
        arc_word=arcs(automaton.arc_word, words),
        arc_target=arcs(automaton.arc_target, targets),
        arc_cost=arcs(automaton.arc_cost, costs),
        backoff_target=states(automaton.backoff_target, NO_STATE, automaton.start, NO_HISTORY),
        backoff_cost=states(automaton.backoff_cost, 0, 0, 0),
        final_cost=states(automaton.final_cost, np.inf, np.inf, np.inf),
        mid_word_states=(int(inside),),
    )
    known = {word: _with_spaces(word, cuts) for word, cuts in pronunciations.items()}
    return opened, known | {name: [(pieces[arc // 2],)] for arc, name in enumerate(names)}


def _with_spaces(word: str, cuts: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """In dictation it is for the model to say where words end, so "apart" is not "a part"."""
    cuts = list(cuts)
    spaced = [cut for cut in cuts if cut[0].startswith(SPACE) or cut[-1].endswith(SPACE)]
    return cuts if is_unspaced(word) else spaced or cuts
