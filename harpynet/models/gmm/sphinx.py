"""Reads a CMU Sphinx model folder: tied, semi-continuous or continuous."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, Int32Array
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd, read_feat_params
from harpynet.models.calibration import calibration_in
from harpynet.models.gmm.mixtures import Mixtures
from harpynet.models.gmm.model import GmmModel
from harpynet.models.units import MAX_PHONES, WORD_FINAL, WORD_INITIAL, Units
from harpynet.storage.bundled import BUNDLED_MODEL, bundled_lexicon_path
from harpynet.storage.files import read_text, reading

# ── A cursor that refuses to read past the end of its file ────────────────────────────────────────


class _Cursor:
    def __init__(self, path: Path) -> None:
        with reading(path):
            self.data = path.read_bytes()
        self.path = path
        self.offset = 0
        self.byte_order = "<"

    def array(self, kind: str, count: int) -> np.ndarray:
        """The next `count` values of a numpy type such as "i4", in the machine's byte order."""
        dtype = np.dtype(kind).newbyteorder(self.byte_order)  # type: ignore[arg-type]
        if not 0 <= count * dtype.itemsize <= len(self.data) - self.offset:
            raise self.damaged("it is shorter than its header says")
        values = np.frombuffer(self.data, dtype, count, self.offset)
        self.offset += values.nbytes
        return values.astype(dtype.newbyteorder("="), copy=False)

    def integers(self, count: int) -> list[int]:
        return self.array("i4", count).tolist()

    def text(self, size: int) -> str:
        return self.array("u1", size).tobytes().decode(errors="replace")

    def text_until(self, end: bytes) -> str:
        """The text before the next `end`, which is passed too."""
        size = self.data.find(end, self.offset) - self.offset
        if size < 0:
            raise self.damaged("its header does not end")
        text = self.text(size)
        self.offset += len(end)
        return text

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path}: is damaged ({cause}); get the model again")


# ── The model definition (`mdef`): the senones and transitions of each phone and triphone ─────────

_SILENCE = "SIL"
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
    file = _Cursor(path)
    definition = _read_binary(file) if file.data[:4] in (b"BMDF", b"FDMB") else _read_text(path)
    n_phones, triphones = len(definition.phones), definition.triphones
    if n_phones > MAX_PHONES:
        raise InputError(f"{path}: has {n_phones} phones, and the limit is {MAX_PHONES}")
    if _SILENCE not in definition.phones:
        raise InputError(f"{path}: has no {_SILENCE} phone, which every model needs for pauses")
    in_range = (
        (triphones < [4, n_phones, n_phones, n_phones]).all()
        and 0 <= definition.sequence.min() <= definition.sequence.max() < len(definition.senones)
        and min(definition.matrix.min(), definition.senones.min()) >= 0
    )
    if not in_range:
        raise file.damaged("an entry is out of range")
    return definition


def _build_units(definition: Definition, transitions: Float32Array) -> Units:
    """Entries that share their senones and transitions become one unit."""
    identity = definition.sequence.astype(np.int64) << 32 | definition.matrix
    _, entry_of_unit, unit_of_entry = np.unique(identity, return_index=True, return_inverse=True)
    return Units(
        phones=definition.phones,
        silence=definition.phones.index(_SILENCE),
        unit_of=unit_of_entry.astype(np.int32)[_entry_table(definition)],
        columns=definition.senones[definition.sequence[entry_of_unit]],
        matrix=definition.matrix[entry_of_unit],
        transitions=transitions,
        plain=unit_of_entry[: len(definition.phones)].astype(np.int32),
    )


def _entry_table(definition: Definition) -> Int32Array:
    """The entry for every (position, left, phone, right), backing off where none is listed."""
    n_phones, silence = len(definition.phones), definition.phones.index(_SILENCE)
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


def _read_binary(file: _Cursor) -> Definition:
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


# ── The numeric files: Gaussians, mixture weights, transitions and transforms ─────────────────────

BYTE_ORDER_MARK = 0x11223344
QUANTUM = 1024 * math.log(1.0001)  # nats in one step of a quantised mixture weight
TRANSITION_FLOOR = 1e-4
WEIGHT_FLOOR = 1e-7


def read_gaussians(path: Path) -> tuple[Float32Array, tuple[int, ...]]:
    """Means or variances as (codebooks, densities, dimensions), and the streams' sizes."""
    file = _open_parameters(path)
    n_codebooks, n_streams, n_densities = file.integers(3)
    sizes = file.integers(n_streams)
    values = _values(file, n_codebooks, n_densities * sum(sizes))
    if min(n_densities, *sizes) < 1:
        raise file.damaged("a size is not positive")
    streams = np.split(values, n_densities * np.cumsum(sizes)[:-1], axis=1)
    return np.dstack([part.reshape(n_codebooks, n_densities, -1) for part in streams]), tuple(sizes)


def _read_transitions(path: Path) -> Float32Array:
    """Costs, as (matrices, from, to). The file holds counts."""
    probabilities = _normalised(_read_counts(path))
    floored = np.where(probabilities > 0, np.maximum(probabilities, TRANSITION_FLOOR), 0)
    with np.errstate(divide="ignore"):
        return -np.log(_normalised(floored)).astype(np.float32)


def _read_mixture_weights(path: Path) -> Float32Array:
    """Weights, as (streams, densities, senones). The file holds counts."""
    weights = _normalised(np.maximum(_normalised(_read_counts(path)), WEIGHT_FLOOR))
    return np.ascontiguousarray(weights.transpose(1, 2, 0), np.float32)


def _read_quantised_weights(path: Path, n_streams: int) -> Float32Array:
    """Weights from a `sendump` file, as (streams, densities, senones)."""
    file = _Cursor(path)
    if not 0 < int.from_bytes(file.data[:4], "little") < 1000:
        file.byte_order = ">"
    header = {}
    while size := file.integers(1)[0]:
        name, _, value = file.text(size).rstrip("\0").partition(" ")
        if value.isdecimal() and len(value) < 10:
            header[name] = int(value)

    steps = np.arange(256)
    if header.get("cluster_count"):
        n_densities, n_senones = header.get("mixture_count", 0), header.get("model_count", 0)
        steps = np.resize(file.array("u1", 16), 256)
    else:
        n_densities, n_senones = file.integers(2)
    if min(n_densities, n_senones) < 1:
        raise file.damaged("a size is not positive")
    n_rows = n_streams * n_densities
    if header.get("cluster_bits") == 4:
        pairs = file.array("u1", n_rows * ((n_senones + 1) // 2)).reshape(n_rows, -1)
        codes = np.dstack([pairs & 15, pairs >> 4]).reshape(n_rows, -1)[:, :n_senones]
    else:
        codes = file.array("u1", n_rows * n_senones)
    weights = np.exp(-QUANTUM * steps).astype(np.float32)
    return weights[codes].reshape(n_streams, n_densities, n_senones)


def _read_feature_transform(path: Path) -> Float32Array:
    """A matrix, as (outputs, inputs)."""
    file = _open_parameters(path)
    return _values(file, *file.integers(3))[0]


def _open_parameters(path: Path) -> _Cursor:
    file = _Cursor(path)
    if not file.text_until(b"endhdr\n").startswith("s3"):
        raise file.damaged("it does not begin with 's3'")
    if file.integers(1) != [BYTE_ORDER_MARK]:
        file.byte_order = ">"
    return file


def _values(file: _Cursor, *shape: int) -> Float32Array:
    if min(shape) < 1 or file.integers(1) != [math.prod(shape)]:
        raise file.damaged("its sizes disagree")
    values = file.array("f4", math.prod(shape))
    if not np.isfinite(values).all():
        raise file.damaged("it holds values that are not finite")
    return values.reshape(shape)


def _read_counts(path: Path) -> np.ndarray:
    file = _open_parameters(path)
    counts = _values(file, *file.integers(3))
    if counts.min() < 0:
        raise file.damaged("it holds negative counts")
    return counts.astype(np.float64)


def _normalised(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=-1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1)


# ── The folder ────────────────────────────────────────────────────────────────────────────────────


def read_sphinx_model(folder: Path) -> GmmModel:
    """Its lexicon and n-gram are files in the folder. With no lexicon, it gets the bundled one."""
    definition = read_definition(folder / "mdef")
    means, stream_sizes = read_gaussians(folder / "means")
    variances, _ = read_gaussians(folder / "variances")
    transitions = _read_transitions(folder / "transition_matrices")
    if (folder / "sendump").exists():
        weights = _read_quantised_weights(folder / "sendump", len(stream_sizes))
    else:
        weights = _read_mixture_weights(folder / "mixture_weights")
    settings, matrix = folder / "feat.params", folder / "feature_transform"
    front_end = read_feat_params(settings) if settings.exists() else FrontEnd()
    transform = _read_feature_transform(matrix) if matrix.exists() else None
    calibration = calibration_in(folder, BUNDLED_MODEL)

    try:
        codebook_of = _codebooks(definition, len(means), weights.shape[2])
        return GmmModel(
            front_end=front_end,
            transform=transform,
            units=_build_units(definition, transitions),
            mixtures=Mixtures(means, variances, stream_sizes, weights, codebook_of),
            noise_phones=tuple(
                int(phone)
                for phone in np.flatnonzero(definition.is_filler)
                if definition.phones[phone] != _SILENCE
            ),
            lexicon_path=_first_file(folder, "*.dict", "*.dic") or bundled_lexicon_path(),
            ngram_path=_first_file(folder, "*.lm.bin", "*.lm", "*.arpa", "*.lm.gz", "*.arpa.gz"),
            calibration=calibration,
        )
    except InputError as error:
        raise InputError(f"{folder}: {error}; get the model again") from None


def _codebooks(definition: Definition, n_codebooks: int, n_senones: int) -> Int32Array:
    if definition.senones.max() >= n_senones:
        raise InputError("mdef names more senones than there are mixture weights")
    codebook_of = np.zeros(n_senones, np.int32)
    if n_codebooks == n_senones:
        codebook_of[:] = np.arange(n_senones)
    elif n_codebooks == len(definition.phones):
        codebook_of[definition.senones[definition.sequence]] = definition.base_phone[:, None]
    elif n_codebooks != 1:
        raise InputError("the codebooks number neither one, one a phone nor one a senone")
    return codebook_of


def _first_file(folder: Path, *patterns: str) -> Path | None:
    return next((path for pattern in patterns for path in sorted(folder.glob(pattern))), None)
