"""Samples in one form, whether a decoder gives them or a program, in any number type and layout.

That form is float32 of shape (frames, channels), with full scale at ±1. A frame here is one
sample of every channel.
"""

from collections.abc import Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harpynet.arrays import Float32Array
from harpynet.audio.formats import format_named_by
from harpynet.errors import InputError, OptionError

# ── What every decoder of audio hands on ──────────────────────────────────────────────────────────

CUT_SHORT = "the file is truncated: it ends before its header says, so its last words may be lost"
DAMAGED = "the file is damaged or truncated, so some of its words may be lost"

CENTRE = 2  # the index of that channel in surround sound, after left and right

_BLOCK_SECONDS = 20
_MOST_BLOCK_SAMPLES = 1 << 21  # over all channels


class Source(NamedTuple):
    """Audio as it is stored, before mixing and resampling."""

    rate: int
    blocks: Iterator[Float32Array]  # each (frames, channels), with full scale at ±1
    warnings: list[str]  # may grow as the blocks are read
    centre: int = CENTRE


def block_frames(rate: int, channels: int) -> int:
    """Enough frames to make Python's overhead small, and few enough to bound memory."""
    return max(1, min(_BLOCK_SECONDS * rate, _MOST_BLOCK_SAMPLES // channels))


# ── Samples from programs ─────────────────────────────────────────────────────────────────────────

LOWEST_RATE, HIGHEST_RATE = 1000, 768_000
MOST_CHANNELS = 64
_USUAL_CHANNELS = 8  # a last axis as short as this is never taken for time

Chunk = ArrayLike | bytes | bytearray | memoryview


def checked_rate(rate: float) -> int:
    """A sample rate in whole Hz, within the limits."""
    if not isinstance(rate, Real) or not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise OptionError(
            f"the sample rate must be from {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz, not {rate!r}"
        )
    return round(float(rate))


class ChunkReader:
    """Reads the successive chunks of one recording, which must agree on their layout."""

    def __init__(self) -> None:
        self._odd_byte = b""
        self._channels = 0
        self._time_last = False
        self.has_read_bytes = False

    def read(self, chunk: Chunk) -> Float32Array:
        """The frames of an array, or of bytes of 16-bit little-endian mono PCM."""
        if isinstance(chunk, memoryview) and chunk.itemsize > 1:
            chunk = np.asarray(chunk)
        if isinstance(chunk, bytes | bytearray | memoryview):
            chunk = self._unpack(bytes(chunk))
        return as_floats(self.arrange(as_array(chunk)))

    def arrange(self, samples: np.ndarray) -> np.ndarray:
        """A view of shape (frames, channels). The first chunk's longer axis is time."""
        if samples.size == 0:
            return np.empty((0, self._channels or 1), np.float32)
        if samples.ndim == 2 and not self._channels:
            self._time_last = samples.shape[1] > max(len(samples), _USUAL_CHANNELS)
        if samples.ndim == 1:
            samples = samples[:, None]
        elif self._time_last:
            samples = samples.T
        self._channels = self._channels or samples.shape[1]
        if samples.shape[1] != self._channels:
            raise InputError(
                f"a chunk has {samples.shape[1]} channels, but the first had {self._channels}"
            )
        return samples

    def _unpack(self, data: bytes) -> np.ndarray:
        if not self._channels and (name := format_named_by(data)):
            raise InputError(
                f"the bytes begin with an audio file's header ({name}); "
                "read them as a file, or send bare 16-bit samples"
            )
        self.has_read_bytes = True
        data = self._odd_byte + data
        count = len(data) // 2
        self._odd_byte = data[2 * count :]
        return np.frombuffer(data, "<i2", count)


def as_array(samples: Chunk) -> np.ndarray:
    """The samples as an array of a usable type and shape, not yet scaled."""
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"the samples do not form an array ({error})") from None
    if array.ndim not in (1, 2):
        found = f"shape {array.shape}" if array.ndim else type(samples).__name__
        raise InputError(f"samples must be an array of one or two dimensions, not {found}")
    if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "int8", "int16", "int32"):
        raise InputError(
            f"samples of type {array.dtype.name} have no known scale; "
            "convert them to int16, or to floats from -1 to 1"
        )
    return array


def as_floats(samples: np.ndarray) -> Float32Array:
    """Float32 samples with full scale at ±1."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):  # infinities are refused later
            return samples.astype(np.float32, copy=False)
    floats = samples.astype(np.float32)
    floats *= 2.0 ** (1 - 8 * samples.itemsize)
    return floats - 1 if samples.dtype.kind == "u" else floats
