"""The model definition (`mdef`): the senones and transitions of each phone and triphone."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, Int32Array
from harpynet.errors import InputError
from harpynet.models.gmm.sphinx.binary import Cursor
from harpynet.models.units import MAX_PHONES, WORD_FINAL, WORD_INITIAL, Units
from harpynet.storage.files import read_text

SILENCE = "SIL"
POSITION_LETTERS = "ibes"
_ABSENT = -1


class Definition(NamedTuple):
    """Its entries are the base phones, in order, and then the triphones."""

    phones: tuple[str, ...]
    is_filler: BoolArray  # (phones,)
    triphones: Int32Array  # (entries - phones, 4) position, left, phone, right
    matrix: Int32Array  # (entries,)
    sequence: Int32Array  # (entries,) row of senones
    senones: Int32Array  # (sequences, states)

    @property
    def base_phone(self) -> Int32Array:
        """(entries,)"""
        return np.concatenate([np.arange(len(self.phones)), self.triphones[:, 2]])


def read_definition(path: Path) -> Definition:
    file = Cursor(path)
    definition = _read_binary(file) if file.data[:4] in (b"BMDF", b"FDMB") else _read_text(path)
    n_phones, triphones = len(definition.phones), definition.triphones
    if n_phones > MAX_PHONES:
        raise InputError(f"{path}: has {n_phones} phones, and the limit is {MAX_PHONES}")
    if SILENCE not in definition.phones:
        raise InputError(f"{path}: has no {SILENCE} phone, which every model needs for pauses")
    in_range = (
        (triphones < [4, n_phones, n_phones, n_phones]).all()
        and 0 <= definition.sequence.min() <= definition.sequence.max() < len(definition.senones)
        and min(definition.matrix.min(), definition.senones.min()) >= 0
    )
    if not in_range:
        raise file.damaged("an entry is out of range")
    return definition


def build_units(definition: Definition, transitions: Float32Array) -> Units:
    """Entries that share their senones and transitions become one unit."""
    identity = definition.sequence.astype(np.int64) << 32 | definition.matrix
    _, entry_of_unit, unit_of_entry = np.unique(identity, return_index=True, return_inverse=True)
    return Units(
        phones=definition.phones,
        silence=definition.phones.index(SILENCE),
        unit_of=unit_of_entry.astype(np.int32)[_entry_table(definition)],
        columns=definition.senones[definition.sequence[entry_of_unit]],
        matrix=definition.matrix[entry_of_unit],
        transitions=transitions,
        plain=unit_of_entry[: len(definition.phones)].astype(np.int32),
    )


def _entry_table(definition: Definition) -> Int32Array:
    """The entry for every (position, left, phone, right), backing off where none is listed."""
    n_phones, silence = len(definition.phones), definition.phones.index(SILENCE)
    listed = np.full((4, n_phones, n_phones, n_phones), _ABSENT, np.int32)
    listed[tuple(definition.triphones.T)] = np.arange(n_phones, len(definition.matrix))

    table = listed
    for other_position in listed:
        table = np.where(table == _ABSENT, other_position, table)
    for position, entries in enumerate(table):
        beside_silence = entries
        if position & WORD_INITIAL:
            beside_silence = beside_silence[[silence]]
        if position & WORD_FINAL:
            beside_silence = beside_silence[:, :, [silence]]
        table[position] = np.where(entries == _ABSENT, beside_silence, entries)
    table = np.where(table == _ABSENT, np.arange(n_phones, dtype=np.int32)[:, None], table)

    as_context = np.where(definition.is_filler, silence, np.arange(n_phones))
    return table[:, as_context][..., as_context]


def _read_binary(file: Cursor) -> Definition:
    file.byte_order = "<" if file.text(4) == "BMDF" else ">"
    _version, description_size = file.integers(2)
    file.text(description_size)
    n_phones, n_entries, n_states, _, _, _, n_sequences, _, n_nodes, _ = file.integers(10)
    if n_states == 0:
        raise InputError(f"{file.path}: phones of unequal length are not supported")
    if not 0 < n_phones <= n_entries or n_states < 0:
        raise file.damaged("its sizes disagree")
    names_start = file.offset
    phones = tuple(file.text_until(b"\0") for _ in range(n_phones))
    file.offset += -(file.offset - names_start) % 4
    file.array("u8", n_nodes)  # an index of the entries, which a table makes needless
    entries = file.array("i4,i4,4u1", n_entries)
    if file.integers(1) != [n_sequences * n_states]:
        raise file.damaged("its sizes disagree")
    senones = file.array("u2", n_sequences * n_states).reshape(-1, n_states)
    return Definition(
        phones=phones,
        is_filler=entries["f2"][:n_phones, 0] != 0,
        triphones=entries["f2"][n_phones:, [0, 2, 1, 3]].astype(np.int32),
        matrix=entries["f1"],
        sequence=entries["f0"],
        senones=senones.astype(np.int32),
    )


def _read_text(path: Path) -> Definition:
    phones: dict[str, int] = {}
    sequences: dict[tuple[np.int32, ...], int] = {}
    is_filler, triphones, matrix, sequence = [], [], [], []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = line.split()
        if len(fields) <= 2 or fields[0].startswith("#"):  # the version and the counts
            continue
        try:
            phone, left, right, position, kind, matrix_id, *senones, _ = fields
            if left != "-":
                context = [phones[left], phones[phone], phones[right]]
                triphones.append([POSITION_LETTERS.index(position), *context])
            elif triphones or phone in phones:
                raise ValueError
            else:
                phones[phone] = len(phones)
                is_filler.append(kind == "filler")
            matrix.append(np.int32(matrix_id))
            sequence.append(sequences.setdefault(tuple(map(np.int32, senones)), len(sequences)))
            if not senones or len(senones) != len(next(iter(sequences))):
                raise ValueError
        except (ValueError, KeyError, OverflowError):
            raise InputError(
                f"{path}:{number}: is not a phone's definition; get the model again"
            ) from None
    return Definition(
        phones=tuple(phones),
        is_filler=np.array(is_filler, bool),
        triphones=np.array(triphones, np.int32).reshape(-1, 4),
        matrix=np.array(matrix, np.int32),
        sequence=np.array(sequence, np.int32),
        senones=np.array(list(sequences), np.int32),
    )
