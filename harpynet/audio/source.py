"""What every decoder of audio hands on."""

from collections.abc import Iterator
from typing import NamedTuple

from harpynet.arrays import Float32Array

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
