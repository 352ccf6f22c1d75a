"""A network as named arrays, for its file and for the cache.

Kernels check no bounds, so every index in a stored network is checked before they see it.
"""

import contextlib
import json

import numpy as np

from harpynet.errors import InputError
from harpynet.language.automaton import NO_STATE
from harpynet.models.catalogue import name_to_store
from harpynet.models.units import MAX_STATES, MAX_SYMBOLS
from harpynet.network.network import ARC, END, FIRST_PRONUNCIATION, STATE, Network, Tables
from harpynet.storage.archive import Arrays, pack_strings, read_arrays, unpack_strings, write_arrays
from harpynet.storage.files import PathLike, check_version

FORMAT = "harpynet network"
FORMAT_VERSION = 2

_LAYOUT = {  # each table's type and number of axes
    "states": (STATE, 1),
    "arcs": (ARC, 1),
    "spelling": ("u2", 1),
    "word_at": ("i4", 1),
    "phone_class": ("u2", 1),
    "context_of": ("u4", 3),
    "context_phone": ("u2", 1),
    "context_unit": ("u4", 2),
    "unit_columns": ("u2", 2),
    "unit_matrix": ("u2", 1),
    "transitions": ("f4", 3),
    "plain_unit": ("u4", 1),
}
_STRING_LISTS = ("words", "phones", "left_out")


def write_network(network: Network, path: PathLike, model: str | None = None) -> None:
    """`model` is the name of the one that it was compiled for."""
    write_arrays(path, to_arrays(network, name_to_store(model, path)))


def read_origin(path: PathLike) -> tuple[object, str]:
    """The model that a network names, if any, and the digest of that model's units."""
    with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError, RecursionError):
        header = json.loads(unpack_strings(read_arrays(path, ["header"])["header"])[0])
        if header["format"] == FORMAT and header["version"] in range(1, FORMAT_VERSION + 1):
            return header.get("model"), header["units_digest"]
    return None, read_network(path).units_digest  # which says what is wrong


def read_network(path: PathLike) -> Network:
    arrays = read_arrays(path)
    try:
        network = from_arrays(arrays)
        sound = _is_sound(network)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, IndexError, TypeError, ValueError, RecursionError):
        sound = False
    if not sound:
        raise InputError(f"{path}: is not a sound network; make it again with `harpynet compile`")
    return network


def to_arrays(network: Network, model: str | None = None) -> Arrays:
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "start": int(network.start),
        "model": model,
        "units_digest": network.units_digest,
        "guesses": network.guesses,
        "grammar": network.grammar,
    }
    return {
        "header": pack_strings([json.dumps(header)]),
        "columns": network.columns,
        **{name: pack_strings(getattr(network, name)) for name in _STRING_LISTS},
        **network.tables._asdict(),
    }


def from_arrays(arrays: Arrays) -> Network:
    header = json.loads(unpack_strings(arrays["header"])[0])
    if header["format"] != FORMAT:
        raise InputError("is not a network; make one with `harpynet compile`")
    check_version(header["version"], FORMAT_VERSION)
    if header["version"] == 1:
        arrays = _from_format_1(arrays)
    for name, (dtype, n_axes) in _LAYOUT.items():
        if arrays[name].dtype != dtype or arrays[name].ndim != n_axes:
            raise ValueError(name)
    words, phones, left_out = (tuple(unpack_strings(arrays[n])) for n in _STRING_LISTS)
    tables = {name: np.ascontiguousarray(arrays[name]).view(_LAYOUT[name][0]) for name in _LAYOUT}
    return Network(
        tables=Tables(**tables),
        start=header["start"],
        words=words,
        phones=phones,
        columns=arrays["columns"],
        units_digest=header["units_digest"],
        guesses=str(header["guesses"]),
        left_out=left_out,
        grammar=header["grammar"],
    )


def _from_format_1(arrays: Arrays) -> Arrays:
    """It numbered phones in 8 bits, and each was a class of its own."""
    spelling, phones, units = (arrays[n] for n in ("spelling", "context_phone", "context_unit"))
    if spelling.dtype != np.uint8 or phones.dtype != np.uint8:
        raise ValueError("spelling")
    return {
        **arrays,
        "spelling": np.where(spelling == 255, np.uint16(END), spelling),
        "phone_class": np.arange(units.shape[1], dtype=np.uint16),
        "context_phone": phones.astype(np.uint16),
        "context_unit": np.column_stack([units, units[np.arange(len(phones)), phones]]),
    }


def _is_sound(network: Network) -> bool:
    return (
        type(network.start) is int
        and isinstance(network.grammar, str | None)
        and _units_are_sound(network)
        and _spelling_is_sound(network)
        and _automaton_is_sound(network)
    )


def _within(indices: np.ndarray, size: int) -> bool:
    return indices.size == 0 or bool(indices.min() >= 0 and indices.max() < size)


def _units_are_sound(network: Network) -> bool:
    tables, n_phones = network.tables, len(network.phones)
    (n_units, n_states), n_classes = tables.unit_columns.shape, tables.context_of.shape[1]
    return bool(
        0 < n_phones <= MAX_SYMBOLS
        and 0 < n_states <= MAX_STATES
        and tables.phone_class.shape == (n_phones,)
        and _within(tables.phone_class, n_classes)
        and tables.context_of.shape == (4, n_classes, n_phones)
        and tables.context_unit.shape == (len(tables.context_phone), n_classes + 1)
        and tables.unit_matrix.shape == (n_units,)
        and tables.transitions.shape[1:] == (n_states, n_states + 1)
        and (tables.transitions > -np.inf).all()
        and network.columns.dtype == np.int32
        and network.columns.shape == (int(tables.unit_columns.max()) + 1,)
        and (np.diff(network.columns, prepend=-1) > 0).all()
        and _within(tables.context_of, len(tables.context_phone))
        and _within(tables.context_phone, n_phones)
        and _within(tables.context_unit, n_units)
        and _within(tables.plain_unit, n_units)
        and tables.plain_unit.shape == (n_phones,)
        and _within(tables.unit_matrix, len(tables.transitions))
    )


def _spelling_is_sound(network: Network) -> bool:
    spelling, word_at = network.tables.spelling, network.tables.word_at
    starts = network.tables.arcs["spelling"]
    return bool(
        spelling[:FIRST_PRONUNCIATION].tolist() == [network.silence, END] * 3
        and network.silence != END == spelling[-1]
        and word_at.shape == spelling.shape
        and _within(spelling[spelling != END], len(network.phones))
        and _within(word_at[FIRST_PRONUNCIATION:], len(network.words))
        and _within(starts, len(spelling))
        and (starts >= FIRST_PRONUNCIATION).all()
        and (spelling[starts] != END).all()
        and _is_sorted(spelling)
    )


def _is_sorted(spelling: np.ndarray) -> bool:
    pronunciations = "".join(map(chr, spelling[FIRST_PRONUNCIATION:].tolist())).split(chr(END))[:-1]
    return pronunciations == sorted(pronunciations) and all(len(p) < 2**16 for p in pronunciations)


def _automaton_is_sound(network: Network) -> bool:
    states, arcs = network.tables.states, network.tables.arcs
    backs_off = states["backoff_target"] != NO_STATE
    targets = states["backoff_target"][backs_off]
    descents = 1 + np.flatnonzero(arcs["spelling"][1:] < arcs["spelling"][:-1])
    return bool(
        0 <= network.start < len(states)
        and np.array_equal(
            np.append(states["first_arc"], len(arcs)), np.append(0, states["end_arc"])
        )
        and (states["first_arc"] <= states["end_arc"]).all()
        and np.isin(descents, states["first_arc"]).all()
        and (network.tables.spelling[arcs["spelling"] - 1] == END).all()
        and _within(arcs["target"], len(states))
        and _within(targets, len(states))
        and (states["level"][~backs_off] == 0).all()
        and (states["level"][backs_off] == states["level"][targets].astype(int) + 1).all()
        and np.isfinite(arcs["cost"]).all()
        and np.isfinite(states["backoff_cost"]).all()
        and (states["least_cost"] > -np.inf).all()
        and (states["least_cost"] <= states["final_cost"]).all()
    )
