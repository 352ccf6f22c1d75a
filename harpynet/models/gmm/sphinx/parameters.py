"""The numeric files of a Sphinx model: Gaussians, mixture weights, transitions, transforms."""

import math
from pathlib import Path

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.models.gmm.sphinx.binary import Cursor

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


def read_transitions(path: Path) -> Float32Array:
    """Costs, as (matrices, from, to). The file holds counts."""
    probabilities = _normalised(_read_counts(path))
    floored = np.where(probabilities > 0, np.maximum(probabilities, TRANSITION_FLOOR), 0)
    with np.errstate(divide="ignore"):
        return -np.log(_normalised(floored)).astype(np.float32)


def read_mixture_weights(path: Path) -> Float32Array:
    """Weights, as (streams, densities, senones). The file holds counts."""
    weights = _normalised(np.maximum(_normalised(_read_counts(path)), WEIGHT_FLOOR))
    return np.ascontiguousarray(weights.transpose(1, 2, 0), np.float32)


def read_quantised_weights(path: Path, n_streams: int) -> Float32Array:
    """Weights from a `sendump` file, as (streams, densities, senones)."""
    file = Cursor(path)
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


def read_feature_transform(path: Path) -> Float32Array:
    """A matrix, as (outputs, inputs)."""
    file = _open_parameters(path)
    return _values(file, *file.integers(3))[0]


def _open_parameters(path: Path) -> Cursor:
    file = Cursor(path)
    if not file.text_until(b"endhdr\n").startswith("s3"):
        raise file.damaged("it does not begin with 's3'")
    if file.integers(1) != [BYTE_ORDER_MARK]:
        file.byte_order = ">"
    return file


def _values(file: Cursor, *shape: int) -> Float32Array:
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
