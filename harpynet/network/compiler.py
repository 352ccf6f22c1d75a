"""Compiles a word automaton, pronunciations and HMM units into a network."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Int32Array, UInt16Array
from harpynet.errors import InputError
from harpynet.language.automaton import NO_STATE, WordAutomaton
from harpynet.models.units import ALONE, WORD_FINAL, WORD_INITIAL, Units
from harpynet.network.network import (
    ARC,
    END,
    FIRST_PRONUNCIATION,
    MAX_COLUMNS,
    MAX_PRONUNCIATION,
    STATE,
    Network,
    Tables,
)

Pronunciations = Mapping[str, Sequence[Sequence[str]]]
BATCH = 2**18  # arcs sorted at once, which bounds the memory that compiling takes


class _Spellings(NamedTuple):
    phones: UInt16Array
    word_at: Int32Array
    first: Int32Array  # (words + 1,) word w owns starts[first[w]:first[w + 1]]
    starts: Int32Array  # where each pronunciation begins in phones


def compile_network(
    automaton: WordAutomaton, pronunciations: Pronunciations, units: Units
) -> Network:
    """A word without a pronunciation is left out, and its arcs with it."""
    spellings = _spell(automaton.words, pronunciations, units)
    first_arc, arcs = _pronounce_arcs(automaton, spellings)
    states = _states(automaton, first_arc, arcs)
    tables, columns = with_hmms(states, arcs, spellings.phones, spellings.word_at, units)
    return Network(
        tables=tables,
        start=automaton.start,
        words=automaton.words,
        phones=units.phones,
        columns=columns,
        units_digest=units.digest,
        look_ahead=units.look_ahead,
        unit_kind=units.kind,
        left_out=tuple(word for word in automaton.words if not pronunciations.get(word)),
    )


def with_hmms(
    states: np.ndarray, arcs: np.ndarray, spelling: UInt16Array, word_at: Int32Array, units: Units
) -> tuple[Tables, Int32Array]:
    """These tables with those of the HMMs that speak them, and the columns that those need."""
    context_of, context_phone, context_unit, used = _contexts(spelling, units)
    plain_unit = len(used) + np.arange(len(units.phones), dtype=np.uint32)
    used = np.append(used, units.plain_units)
    columns, unit_columns = np.unique(units.columns[used], return_inverse=True)
    if max(len(columns), len(units.transitions)) > MAX_COLUMNS:
        raise InputError(f"the model has more than {MAX_COLUMNS:,} senones, which is the limit")
    tables = Tables(
        states=states,
        arcs=arcs,
        spelling=spelling,
        word_at=word_at,
        phone_class=units.phone_class.astype(np.uint16),
        context_of=context_of.astype(np.uint32),
        context_phone=context_phone.astype(np.uint16),
        context_unit=context_unit.astype(np.uint32),
        unit_columns=unit_columns.reshape(len(used), -1).astype(np.uint16),
        unit_matrix=units.matrix[used].astype(np.uint16),
        transitions=np.ascontiguousarray(units.transitions, np.float32),
        plain_unit=plain_unit,
    )
    return tables, columns.astype(np.int32)


def narrowed(network: Network, phones: Int32Array, units: Units) -> Network:
    """The network with only some of its phones, which `units` numbers from 1. Its phone 0 stands
    for the rest, and is never chosen. States, arcs and words keep their numbers.

    Of a CTC model's thousands of pieces, one segment holds a few hundred. Each frame of its search
    then has only those to look over.
    """
    old, numbers = network.tables, np.zeros(END + 1, np.uint16)
    numbers[phones], numbers[END] = np.arange(1, len(phones) + 1), END
    # Each phone alone, and thrice in a word, has every context, and is quicker to look over.
    every = np.arange(len(units.phones))[:, None]
    words = np.where([False, True, False, False, False, True], END, every).astype(np.uint16)
    tables, columns = with_hmms(old.states, old.arcs, words.ravel(), old.word_at, units)
    tables = tables._replace(spelling=numbers.take(old.spelling))
    return dataclasses.replace(
        network, tables=tables, columns=columns, phones=units.phones, unheard=0
    )


def with_own_phones(network: Network) -> Network:
    """The same network, numbered without the phones that none of its words has. A grammar has a
    few hundred of a CTC model's thousands, and its search then looks over only their columns."""
    old = network.tables
    phones = np.unique(old.spelling[old.spelling != END])
    numbers = np.zeros(END + 1, np.uint16)
    numbers[phones], numbers[END] = np.arange(len(phones)), END
    units = np.union1d(old.context_unit, old.plain_unit[phones])
    columns, unit_columns = np.unique(old.unit_columns[units], return_inverse=True)
    tables = old._replace(
        spelling=numbers[old.spelling],
        phone_class=old.phone_class[phones],
        context_of=old.context_of.take(phones, axis=2),
        context_phone=numbers[old.context_phone],
        context_unit=units.searchsorted(old.context_unit).astype(np.uint32),
        unit_columns=unit_columns.reshape(len(units), -1).astype(np.uint16),
        unit_matrix=old.unit_matrix[units],
        plain_unit=units.searchsorted(old.plain_unit[phones]).astype(np.uint32),
    )
    names = tuple(network.phones[phone] for phone in phones.tolist())
    return dataclasses.replace(
        network, tables=tables, phones=names, columns=network.columns[columns]
    )


def _spell(words: Sequence[str], pronunciations: Pronunciations, units: Units) -> _Spellings:
    phone_number = {phone: number for number, phone in enumerate(units.phones)}
    entries = set()
    for index, word in enumerate(words):
        for phones in pronunciations.get(word, ()):
            if not 0 < len(phones) <= MAX_PRONUNCIATION:
                raise InputError(f"{word[:40]!r} must have 1 to {MAX_PRONUNCIATION:,} phones")
            try:
                entries.add((tuple(phone_number[phone] for phone in phones), index))
            except KeyError as error:
                raise InputError(f"the model has no phone {error}, which {word!r} uses") from None
    ordered = sorted(entries)
    owners = np.array([index for _, index in ordered], np.int32)
    sizes = np.array([len(phones) + 1 for phones, _ in ordered], np.int32)
    strings = [(units.silence,)] * 3 + [phones for phones, _ in ordered]
    by_word = np.argsort(owners, kind="stable")
    return _Spellings(
        phones=np.fromiter(itertools.chain.from_iterable((*s, END) for s in strings), np.uint16),
        word_at=np.append(np.zeros(FIRST_PRONUNCIATION, np.int32), np.repeat(owners, sizes)),
        first=np.searchsorted(owners[by_word], np.arange(len(words) + 1)).astype(np.int32),
        starts=(FIRST_PRONUNCIATION + np.cumsum(sizes) - sizes)[by_word].astype(np.int32),
    )


def _pronounce_arcs(
    automaton: WordAutomaton, spellings: _Spellings
) -> tuple[np.ndarray, np.ndarray]:
    """Repeat each arc for each pronunciation, and sort each state's arcs by their phones."""
    copies = np.diff(spellings.first)[automaton.arc_word] * np.isfinite(automaton.arc_cost)
    first_copy = np.zeros(automaton.n_arcs + 1, np.int64)
    np.cumsum(copies, out=first_copy[1:])
    first_arc = first_copy[automaton.first_arc]
    arcs = np.empty(first_arc[-1], ARC)
    state = 0
    while first_arc[state] < len(arcs):
        stop = min(int(np.searchsorted(first_arc, first_arc[state] + BATCH)), automaton.n_states)
        originals = np.arange(automaton.first_arc[state], automaton.first_arc[stop])
        original = np.repeat(originals, copies[originals])
        variant = np.arange(first_arc[state], first_arc[stop]) - first_copy[original]
        spelling = spellings.starts[spellings.first[automaton.arc_word[original]] + variant]
        source = np.repeat(np.arange(state, stop), np.diff(first_arc[state : stop + 1]))
        order = np.argsort(source << 32 | spelling, kind="stable")
        batch = arcs[first_arc[state] : first_arc[stop]]
        batch["spelling"] = spelling[order]
        batch["target"] = automaton.arc_target[original[order]]
        batch["cost"] = automaton.arc_cost[original[order]]
        state = stop
    return first_arc, arcs


def _states(automaton: WordAutomaton, first_arc: np.ndarray, arcs: np.ndarray) -> np.ndarray:
    states = np.zeros(automaton.n_states, STATE)
    states["first_arc"], states["end_arc"] = first_arc[:-1], first_arc[1:]
    possible = np.isfinite(automaton.backoff_cost)
    states["backoff_target"] = np.where(possible, automaton.backoff_target, NO_STATE)
    states["backoff_cost"] = np.where(possible, automaton.backoff_cost, 0)
    states["mid_word"][list(automaton.mid_word_states)] = True

    final, least = automaton.final_cost.copy(), automaton.final_cost.copy()
    has_arcs = np.flatnonzero(np.diff(first_arc))
    cheapest_arc = np.minimum.reduceat(arcs["cost"], first_arc[has_arcs])
    least[has_arcs] = np.minimum(least[has_arcs], cheapest_arc)
    states["final_cost"], states["least_cost"] = final, least

    # Follow every back-off chain at once, one step a round.
    source = target = np.arange(automaton.n_states)
    paid = np.zeros(automaton.n_states, np.float32)
    while (going_on := states["backoff_target"][target] != NO_STATE).any():
        source, target, paid = source[going_on], target[going_on], paid[going_on]
        paid, target = paid + states["backoff_cost"][target], states["backoff_target"][target]
        if (target >= source).any():
            raise InputError("a back-off arc must lead to a lower-numbered state")
        states["level"][source] += 1
        for field, own in ("final_cost", final), ("least_cost", least):
            states[field][source] = np.minimum(states[field][source], paid + own[target])
    return states


def _contexts(spelling: UInt16Array, units: Units) -> tuple[np.ndarray, ...]:
    """The tables of contexts, and the units in them, for the triphones that can be spoken.

    Any word is taken to be able to follow any other. The rest of the triphones get the unit of
    silence, so that a small network needs few of the model's senones scored.
    """
    n_phones, classes = len(units.phones), units.phone_class
    edge = units.unit_of.shape[1]  # stands for any neighbour across a word's edge
    phones = np.minimum(spelling, n_phones)
    around = np.pad(np.append(classes, edge)[phones], 1, constant_values=edge)
    occurs = np.zeros((edge + 1, n_phones + 1, edge + 1), bool)
    occurs[around[:-2], phones, around[2:]] = True
    occurs = occurs[:, :n_phones]
    firsts = np.isin(np.arange(edge), classes[occurs[edge].any(axis=1)])
    lasts = np.isin(np.arange(edge), classes[occurs[:, :, edge].any(axis=0)])

    spoken = np.empty(units.unit_of.shape, bool)
    for position in range(4):
        left = lasts[:, None, None] & occurs[edge] if position & WORD_INITIAL else occurs[:edge]
        spoken[position] = (
            left[:, :, edge:] & firsts if position & WORD_FINAL else left[:, :, :edge]
        )

    live = spoken.any(axis=3)
    repeats = spoken[:, :, np.arange(n_phones), classes]
    pause_unit = units.unit_of[ALONE, classes[units.silence], units.silence, classes[units.silence]]
    rows = np.where(
        np.column_stack([spoken[live], repeats[live]]),
        np.column_stack([units.unit_of[live], units.repeated_units[live]]),
        pause_unit,
    )
    labelled = np.column_stack([np.nonzero(live)[2], rows]).astype(np.int32)
    as_bytes = labelled.view(f"V{labelled[0].nbytes}").ravel()
    _, kept, numbers = np.unique(as_bytes, return_index=True, return_inverse=True)
    context_of = np.zeros(live.shape, np.int64)
    context_of[live] = numbers
    # A unit that two phones share becomes two, so that a path's unit tells its left phone.
    owners = labelled[kept, 0]
    keys = rows[kept].astype(np.int64) * n_phones + owners[:, None]
    used, context_unit = np.unique(keys, return_inverse=True)
    return context_of, owners, context_unit.reshape(keys.shape), used // n_phones
