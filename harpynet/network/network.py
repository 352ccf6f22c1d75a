"""The recognition network: what may be said, how it is pronounced, and which HMMs speak it.

Written out in full, a trigram's network would have hundreds of millions of nodes. This form
implies it. Pronunciations lie end to end in `spelling`, sorted by their phones. Each state's
arcs are sorted the same way, so the arcs that begin alike are neighbours, and a run of arcs
with a depth is a node of that state's prefix tree. The search makes nodes as it reaches them.

    state 7   arcs:  K AE T   K AE T S   K OW T   D AO G
              depth 1: [------- K --------------] [- D -]
              depth 2: [----- AE -----]  [- OW -] [- AO -]

The HMM of a phone depends on both neighbours. A *context* is what is known before the right
neighbour is: the phone, its left neighbour and its position in the word. Contexts that lead to
the same units have one number, so paths that differ only in them recombine. A neighbour counts
by its class (models/units.py), but a phone before itself has the last column of `context_unit`.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Int32Array, UInt16Array, UInt32Array
from harpynet.errors import InputError
from harpynet.models.units import DEFAULT_LOOK_AHEAD, LookAhead, UnitKind

END = 2**16 - 1  # closes each pronunciation in `spelling`
# `spelling` opens with three places of silence: for a path that has chosen to pause and is still
# in its word's last phone, for one inside a pause, and for one in the pause that opens the audio.
PAUSE_AHEAD, IN_PAUSE, OPENING_PAUSE, FIRST_PRONUNCIATION = 0, 2, 4, 6
MAX_PRONUNCIATION = 2**16 - 1  # phones
MAX_COLUMNS = 2**16

STATE = np.dtype(
    [
        ("first_arc", "<u4"),
        ("end_arc", "<u4"),
        ("backoff_target", "<i4"),
        ("backoff_cost", "<f4"),
        ("final_cost", "<f4"),  # backing off where that is cheaper
        ("least_cost", "<f4"),  # of any way on, for a pause to pay in advance
        ("level", "<u2"),  # the length of its back-off chain
        ("mid_word", "?"),
    ],
    align=True,
)
ARC = np.dtype([("spelling", "<u4"), ("target", "<u4"), ("cost", "<f4")], align=True)


class Tables(NamedTuple):
    """The arrays that kernels read."""

    states: np.ndarray  # (states,) STATE
    arcs: np.ndarray  # (arcs,) ARC, one for each pronunciation of each word arc
    spelling: UInt16Array  # phones, and END
    word_at: Int32Array  # (spelling,) the word that each place belongs to
    phone_class: UInt16Array  # (phones,)
    context_of: UInt32Array  # (4, classes, phones) by position, left neighbour, phone
    context_phone: UInt16Array  # (contexts,)
    context_unit: UInt32Array  # (contexts, classes + 1) by right neighbour
    unit_columns: UInt16Array  # (units, states) indices into Network.columns
    unit_matrix: UInt16Array  # (units,)
    transitions: Float32Array  # (matrices, states, states + 1)
    plain_unit: UInt32Array  # (phones,) each phone's unit out of context


@dataclass(frozen=True, eq=False, kw_only=True)
class Network:
    tables: Tables
    start: int
    words: Sequence[str]
    phones: tuple[str, ...]
    columns: Int32Array  # the scorer's columns that the network needs, ascending
    units_digest: str  # of the units that it was compiled for
    guesses: str = ""  # the warning that lists the guessed pronunciations, if there are any
    left_out: tuple[str, ...] = ()  # words that have no pronunciation
    grammar: str | None = None  # the grammar that it came from, as JSON, to fill slots
    look_ahead: LookAhead = DEFAULT_LOOK_AHEAD  # that of its units, so it is not stored
    unit_kind: UnitKind = "phones"  # nor is this
    unheard: int = -1  # in a narrowed network, the phone that stands for all those left out

    @property
    def silence(self) -> int:
        return int(self.tables.spelling[IN_PAUSE])

    @property
    def n_bytes(self) -> int:
        return sum(table.nbytes for table in self.tables)


def first_place(tables: Tables, place: int) -> int:
    """Where in `spelling` the pronunciation that holds a place begins."""
    spelling = tables.spelling.data  # a memoryview gives up single items far more quickly
    while spelling[place - 1] != END:
        place -= 1
    return place


# ── A small network's prefix trees written out in full, to be drawn or counted ────────────────────

MAX_ARCS = 20_000


class PhoneArc(NamedTuple):
    source: int
    target: int
    phone: str
    word: str | None  # on a word's last phone
    cost: float  # the language cost that choosing the phone adds, with look-ahead
    place: tuple[
        int, int
    ]  # the target of the first word arc that has it, and its index in spelling


def phone_arcs(network: Network) -> Iterator[PhoneArc]:
    """The places that the search would make (see search/tree.py), without pauses or back-off.

    The automaton's states keep their numbers, and places inside words are numbered after them.
    """
    tables = network.tables
    if len(tables.arcs) > MAX_ARCS:
        raise InputError(f"the network has over {MAX_ARCS:,} arcs; draw a smaller grammar")
    numbers = itertools.count(len(tables.states))
    tails: dict[tuple[int, int], int] = {}

    def tail(source: int, state: int, at: int, cost: float) -> Iterator[PhoneArc]:
        while tables.spelling[at + 1] != END:
            is_new = (state, at) not in tails
            target = tails[state, at] = next(numbers) if is_new else tails[state, at]
            phone = network.phones[tables.spelling[at]]
            yield PhoneArc(source, target, phone, None, cost, (state, at))
            if not is_new:
                return
            source, at, cost = target, at + 1, 0.0
        word = network.words[tables.word_at[at]]
        yield PhoneArc(source, state, network.phones[tables.spelling[at]], word, cost, (state, at))

    branches = [
        (state, tables.arcs[first:end], 0, 0.0)
        for state, (first, end) in enumerate(tables.states[["first_arc", "end_arc"]].tolist())
    ]
    for source, arcs, depth, paid in branches:
        at = arcs["spelling"] + depth
        is_last = tables.spelling[at + 1] == END
        splits = np.flatnonzero(is_last[:-1] | (np.diff(tables.spelling[at]) != 0)) + 1
        for run in filter(len, np.split(arcs, splits)):
            first, least = int(run["spelling"][0]) + depth, float(run["cost"].min())
            place = int(run["target"][0]), first
            if len(run) == 1:
                yield from tail(source, *place, least - paid)
            else:
                branches.append((target := next(numbers), run, depth + 1, least))
                phone = network.phones[tables.spelling[first]]
                yield PhoneArc(source, target, phone, None, least - paid, place)
