"""What the search reads: −ln p(frame | HMM state), as (frames, columns).

A frame's costs depend on the audio and the model, never on the search.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.models.units import Units


@dataclass(frozen=True, eq=False)
class Costs:
    """A segment's costs. Iterating gives them in blocks of frames, as often as is wanted.

    Thousands of columns would fill the memory and miss the processor's cache. So a model keeps
    something smaller, such as its features, and each block of costs is made as it is read.
    """

    kept: Sequence[Float32Array]  # blocks, with a row for each frame
    expand: Callable[[Float32Array], Float32Array] = np.asarray  # from one of those to its costs
    is_slow: bool = False  # expanding takes longer than reading the costs from a disk would
    narrowed: Callable[[Sequence[Float32Array], float], "Narrowed"] | None = None  # by a beam

    def __iter__(self) -> Iterator[Float32Array]:
        return map(self.expand, self.kept)

    def matrix(self) -> Float32Array:
        return np.concatenate(list(self))

    def for_rereading(self) -> "Costs":
        """The same costs, with whatever is slow done now."""
        if not self.is_slow:
            return self
        return dataclasses.replace(self, kept=list(self), expand=np.asarray, is_slow=False)


class Narrowed(NamedTuple):
    """The same costs, over only the phones that have any chance in the segment."""

    phones: Int32Array  # ascending
    units: Units  # of one phone for all the others, and then of those
    costs: Costs


def in_blocks(rows: Float32Array, size: int) -> list[Float32Array]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def no_costs(n_columns: int = 0) -> Float32Array:
    return np.empty((0, n_columns), np.float32)
