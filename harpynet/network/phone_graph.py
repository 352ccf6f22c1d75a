"""Writes a small network's prefix trees out in full, to be drawn or counted."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harpynet.errors import InputError
from harpynet.network.network import END, Network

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
