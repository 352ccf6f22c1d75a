"""Lets dictation spell out, in word pieces, a word that the n-gram lacks or that the model cuts
in a way that the network does not list. As for letters, a loop hangs on the state of no history:

    no history --▁zo--> inside a word --e|--> no history
                         ╰── o ──╯

No delimiter says that a word is over, so each piece has a second arc, marked |, that ends one.

Speech in another language is one spelled word after another. If a model prices those lower, a
spelled word ends in a state of its own, from which the next is cheaper, and which backs off.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence

import numpy as np

from harpynet.language.automaton import NO_STATE, WordAutomaton
from harpynet.models.base import SpellingCosts
from harpynet.models.units import DELIMITER, SPACE, spaces_follow
from harpynet.network.compiler import Pronunciations
from harpynet.text.words import is_unspaced

NO_HISTORY = 0  # back-off arcs lead to lower-numbered states, so all end here


def piece_name(piece: str) -> str:
    """In angle brackets, which no word that can be spelled has."""
    return f"<+{piece}>"


def with_piece_loop(
    automaton: WordAutomaton,
    pronunciations: Pronunciations,
    pieces: Sequence[str],
    prices: SpellingCosts,
) -> tuple[WordAutomaton, Pronunciations]:
    inside, start, after_spelled = automaton.n_states + np.arange(3)
    each = math.log(len(pieces)) if prices.piece is None else prices.piece
    follows = spaces_follow(pieces)
    # Arc 2p says piece p and stays inside the word, and arc 2p + 1 ends the word with it.
    names = [piece_name(piece + end) for piece in pieces for end in ("", DELIMITER)]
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
