"""The folder of a hybrid model.

    hybrid.json        the format version, the attention heads, the phones, the lexicon, the n-gram
    units.npz          the HMM units and the senones' priors
    weights.npz        the network (see "Weights" below)
    calibration.json   the weights of its confidence; without it, those of en-us-hybrid
    LICENSE            optional: the weights' terms and credit, which go with every copy

In version 1 the weights are differences from a published encoder, which hybrid.json names, and of
which encoder.safetensors may be a copy.

The lexicon and the n-gram are each a file in the folder, "en-us" or none. Nothing is pickled,
and everything is checked when it is read.
"""

import dataclasses
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.errors import HarpynetError, InputError
from harpynet.models.calibration import (
    CALIBRATION,
    Calibration,
    bundled_calibration,
    calibration_in,
    write_calibration,
)
from harpynet.models.hybrid.encoder import POSITIONS, Encoder, count_layers, read_encoder
from harpynet.models.quantising import quantised
from harpynet.models.transfer import DiskError, UnreachableError
from harpynet.models.units import Units
from harpynet.storage.archive import Arrays, read_arrays, write_arrays
from harpynet.storage.bundled import (
    BUNDLED_HYBRID,
    BUNDLED_MODEL,
    bundled_lexicon_path,
    english_ngram_path,
)
from harpynet.storage.files import (
    PathLike,
    read_description,
    reading,
    write_description,
    writing,
    written_whole,
)

FORMAT_VERSION = 2
DESCRIPTION, UNITS, WEIGHTS = "hybrid.json", "units.npz", "weights.npz"
ENCODER, LEXICON, LICENCE = "encoder.safetensors", "lexicon.dict", "LICENSE"
BUNDLED_FOLDER = Path(__file__).parent / "en-us"

_BUNDLED_FILES = {"lexicon": bundled_lexicon_path, "ngram": english_ngram_path}
_INDEX_TABLES = ("unit_of", "columns", "matrix", "plain")


@dataclass(frozen=True, eq=False, kw_only=True)
class Hybrid:
    """All of a hybrid but its weights, which a warm start does not read."""

    folder: Path
    n_heads: int
    units: Units
    log_priors: Float32Array  # (senones,)
    lexicon_path: Path | None = None
    ngram_path: Path | None = None
    licence_path: Path | None = None
    base: Encoder | None = None  # what the weights of version 1 are added to
    calibration: Calibration = dataclasses.field(
        default_factory=lambda: bundled_calibration(BUNDLED_HYBRID)
    )

    def read_weights(self) -> Arrays:
        """The whole network's, as float32."""
        published = read_encoder(self._fetch(self.base)) if self.base else None
        weights = read_weights(self.folder / WEIGHTS, len(self.log_priors), published)
        if weights[POSITIONS].shape[1] % self.n_heads:
            raise InputError(f"{self.folder / DESCRIPTION}: 'n_heads' does not fit the encoder")
        return weights

    def _fetch(self, base: Encoder) -> Path:
        try:
            return base.fetch(self.folder / ENCODER)
        except DiskError:
            raise
        except UnreachableError as error:
            raise InputError(
                f"{error}; on a machine with a network, run `harpynet models get {self.folder} "
                "-o FOLDER`, then copy FOLDER here and give --model FOLDER"
            ) from None


def read_hybrid(folder: PathLike) -> Hybrid:
    folder = Path(folder)
    description = read_description(path := folder / DESCRIPTION, FORMAT_VERSION, "a hybrid model")
    lexicon, ngram = (_named_file(path, key, description.get(key)) for key in _BUNDLED_FILES)
    arrays = read_arrays(folder / UNITS)
    try:
        units = _units(description, arrays)
        log_priors = _log_priors(arrays, units)
        base = _encoder(description) if description["version"] == 1 else None
        n_heads = base.n_heads if base else description["n_heads"]
        if type(n_heads) is not int or n_heads < 1:
            raise InputError("'n_heads' must be a whole number above 0")
    except HarpynetError as error:
        raise InputError(f"{folder}: {error}; get the model again") from None
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{folder}: a part is missing or malformed; get the model again") from None
    return Hybrid(
        folder=folder,
        n_heads=n_heads,
        units=units,
        log_priors=log_priors,
        lexicon_path=lexicon,
        ngram_path=ngram,
        licence_path=folder / LICENCE if (folder / LICENCE).is_file() else None,
        base=base,
        calibration=calibration_in(folder, BUNDLED_HYBRID),
    )


def write_hybrid(hybrid: Hybrid, weights: Arrays, rounded: bool = False) -> None:
    """A `rounded` one gives the same results, and is less exact to train further."""
    # The folder lacks its description, and so is no model, until all the rest is there.
    with writing(hybrid.folder):
        hybrid.folder.mkdir(parents=True, exist_ok=True)
        (hybrid.folder / DESCRIPTION).unlink(missing_ok=True)
    _write_weights(hybrid.folder / WEIGHTS, weights, rounded)
    if hybrid.licence_path:
        _copy(hybrid.licence_path, hybrid.folder / LICENCE)
    write_calibration(hybrid.calibration, hybrid.folder / CALIBRATION)
    _describe(hybrid)


def write_self_contained(hybrid: Hybrid, folder: PathLike) -> None:
    """A copy in today's format, which needs no network."""
    write_hybrid(dataclasses.replace(hybrid, folder=Path(folder)), hybrid.read_weights(), True)


def _describe(hybrid: Hybrid) -> None:
    units, folder = hybrid.units, hybrid.folder
    tables = (units.unit_of, units.columns, units.matrix, units.plain_units)
    arrays = {
        name: table.astype(np.min_scalar_type(table.max()))
        for name, table in zip(_INDEX_TABLES, tables, strict=True)
    }
    arrays |= {"transitions": units.transitions, "log_priors": hybrid.log_priors}
    write_arrays(folder / UNITS, arrays, compress=True)
    description: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "n_heads": hybrid.n_heads,
        "phones": units.phones,
        "silence": units.phones[units.silence],
    }
    for key, source in ("lexicon", hybrid.lexicon_path), ("ngram", hybrid.ngram_path):
        if source is None or source == _BUNDLED_FILES[key]():
            description[key] = source and BUNDLED_MODEL
        else:
            description[key] = LEXICON if key == "lexicon" else "ngram" + "".join(source.suffixes)
            _copy(source, folder / description[key])
    write_description(folder / DESCRIPTION, description)


def _copy(source: Path, target: Path) -> None:
    with reading(source), source.open("rb") as old, written_whole(target) as new:
        shutil.copyfileobj(old, new)


def _named_file(description: Path, key: str, name: object) -> Path | None:
    if name is None:
        return None
    if not (isinstance(name, str) and re.fullmatch(r"[^/\\\0]+", name)):
        raise InputError(f"{description}: {key!r} must name a file in the folder; correct it")
    return _BUNDLED_FILES[key]() if name == BUNDLED_MODEL else description.parent / name


def _encoder(description: dict[str, Any]) -> Encoder:
    encoder = Encoder(**description["encoder"])
    sound = (
        re.fullmatch(r"[^\0]+", encoder.source)
        and (encoder.revision is None or re.fullmatch(r"[0-9a-f]{40}", encoder.revision))
        and re.fullmatch(r"[0-9a-f]{64}", encoder.sha256)
    )
    if not sound:
        raise InputError("the encoder is not properly described")
    return encoder


def _units(description: dict[str, Any], arrays: Arrays) -> Units:
    phones, transitions = tuple(description["phones"]), arrays["transitions"]
    if not all(isinstance(phone, str) for phone in phones) or len(set(phones)) < len(phones):
        raise InputError("the phones must be distinct names")
    tables = {name: arrays[name] for name in _INDEX_TABLES}
    sound = all(table.dtype.kind == "u" and table.max() < 2**31 for table in tables.values())
    if not (sound and transitions.dtype == np.float32 and transitions.min() >= 0):
        raise InputError("the HMM units hold impossible values")
    indices: dict[str, Any] = {
        name: np.ascontiguousarray(table, np.int32) for name, table in tables.items()
    }
    return Units(phones, phones.index(description["silence"]), transitions=transitions, **indices)


def _log_priors(arrays: Arrays, units: Units) -> Float32Array:
    priors = arrays["log_priors"]
    fits = priors.dtype == np.float32 and priors.shape == (units.n_columns,)
    if not (fits and -100 < priors.min() <= priors.max() <= 0):
        raise InputError("the priors do not fit the senones")
    return priors


# ── The file of a hybrid's weights ────────────────────────────────────────────────────────────────
# An array is stored in floating point. Or, if it is a matrix, it may be stored as int8, with a
# scale for each row under the name NAME.scale. Version 2 holds the whole network. Version 1 holds
# the head, and how the encoder differs from the published one.

_LARGEST = 1e6  # of any weight; beyond it, scoring could overflow
_FEWEST_POSITIONS = 160  # a live chunk with its history

Shapes = dict[str, tuple[int, ...]]


def _write_weights(path: Path, weights: Arrays, rounded: bool) -> None:
    """`rounded` stores the very integers that the graph multiplies by, in half the room."""
    stored = {}
    for name, array in sorted(weights.items()):
        if not _is_multiplied(name, array):
            short = array.astype(np.float16)
            stored[name] = short if np.array_equal(short, array) else array.astype(np.float32)
        elif rounded:
            stored[name], stored[f"{name}.scale"] = quantised(array)
        else:
            stored[name] = array.astype(np.float16)
    write_arrays(path, stored, compress=True)


def dithered(trained: Arrays, start: Arrays, seed: int) -> Arrays:
    """Weights that were trained a little, made ready to be rounded to int8 again.

    A weight that starts as a whole number of steps is rounded back there unless it moves half a
    step, and most do not. With noise of one step added, its chance of reaching the next step is
    the share of the way that it moved, so what was learned survives in each row's sum.
    """
    random, weights = np.random.default_rng(seed), dict(trained)
    for name, array in sorted(start.items()):
        if _is_multiplied(name, array) and np.array_equal(np.multiply(*quantised(array)), array):
            _, steps = quantised(trained[name])
            noise = steps * random.uniform(-0.5, 0.5, array.shape).astype(np.float32)
            peaks = np.abs(trained[name]).max(axis=tuple(range(1, array.ndim)), keepdims=True)
            noise[np.abs(trained[name]) == peaks] = 0  # these set the steps
            weights[name] = np.clip(trained[name] + noise, -peaks, peaks)
    return weights


def read_weights(path: Path, n_senones: int, published: Arrays | None = None) -> Arrays:
    """The whole network's weights, as float32. Version 1 needs the `published` encoder's."""
    stored, weights = read_arrays(path), {}
    if published:
        stored[POSITIONS] = np.zeros_like(published[POSITIONS])
    for name, shape in _shapes(stored, n_senones).items():
        array = _restored(stored, name, shape)
        if array is None or not (array.size and (np.abs(array) < _LARGEST).all()):
            raise InputError(f"{path}: the array {name!r} is missing or malformed; get it again")
        weights[name] = array
    if not published:
        return weights
    if any(name not in weights or weights[name].shape != a.shape for name, a in published.items()):
        raise InputError(f"{path}: does not fit its encoder; get it again")
    return {name: array + published.get(name, 0) for name, array in weights.items()}


def _is_multiplied(name: str, array: np.ndarray) -> bool:
    return array.ndim > 1 and name != POSITIONS


def _shapes(stored: Arrays, n_senones: int) -> Shapes:
    """Of every array of the network, given the sizes that a few of them have."""

    def size(name: str, axis: int = 0) -> int:
        shape = np.shape(stored.get(name, 0))
        return shape[axis] if axis < len(shape) else 0

    width, n_inner = size("conv1.bias"), size("layers.0.fc1.bias")
    n_bottleneck = size("bottleneck.bias")
    parts: Shapes = {
        "conv1": (width, size("conv1.weight", 1), 3),
        "conv2": (width, width, 3),
        "layer_norm": (width,),
        "hidden": (width, width),
        "bottleneck": (n_bottleneck, width),
        "output": (n_senones, n_bottleneck),
    }
    layer: Shapes = {
        "self_attn_layer_norm": (width,),
        **{f"self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")},
        "final_layer_norm": (width,),
        "fc1": (n_inner, width),
        "fc2": (width, n_inner),
    }
    # Counted twice, so that the last layer's absent array is missed.
    n_layers = max(count_layers(stored), sum(name.endswith(".fc2.weight") for name in stored), 1)
    for index in range(n_layers):
        parts |= {f"layers.{index}.{name}": shape for name, shape in layer.items()}
    shapes: Shapes = {POSITIONS: (max(size(POSITIONS), _FEWEST_POSITIONS), width)}
    for name, shape in parts.items():
        shapes[f"{name}.weight"] = shape
        if not name.endswith("k_proj"):
            shapes[f"{name}.bias"] = shape[:1]
    return shapes


def _restored(stored: Arrays, name: str, shape: tuple[int, ...]) -> Float32Array | None:
    array, scales = stored.get(name), stored.get(f"{name}.scale")
    if array is None or array.shape != shape:
        return None
    if array.dtype in (np.float16, np.float32):
        return array.astype(np.float32)
    if scales is None or (array.dtype, scales.dtype) != (np.int8, np.float32):
        return None
    return array * scales if scales.shape == (shape[0], *[1] * (array.ndim - 1)) else None
