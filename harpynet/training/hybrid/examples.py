"""What a hybrid is trained on: speech with a senone, or a few likely ones, for every frame."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import InputError
from harpynet.models.hybrid.log_mel import count_frames
from harpynet.models.units import Units

SKIP_COST = 1.0  # nats


@dataclass(frozen=True, eq=False)
class Example:
    """An utterance. With no labels, it is of use only once a teacher has given it some."""

    id: str
    speaker: str
    samples: NDArray[np.int16]  # at 16 kHz
    senones: Int32Array | None = None  # (frames, k) the likeliest first
    posteriors: Float32Array | None = None  # (frames, k) of those senones; None where k is 1

    def __post_init__(self) -> None:
        if self.senones is not None and self.senones.shape[:-1] != (self.n_frames,):
            raise InputError(f"{self.id}: needs a row of senones for each frame of 20 ms")

    @property
    def n_frames(self) -> int:
        return count_frames(len(self.samples))


def as_int16(samples: Float32Array) -> NDArray[np.int16]:
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)


def silence_senone(units: Units) -> int:
    return int(units.columns[units.plain_units[units.silence], 0])


def merged_silence(units: Units, senones: Int32Array) -> Int32Array:
    """One senone stands for all of a pause, since nothing in the audio tells its states apart."""
    states = units.columns[units.plain_units[units.silence]]
    return np.where(np.isin(senones, states), states[0], senones).astype(np.int32)


def hybrid_units(units: Units) -> Units:
    """A GMM's units, for frames of 20 ms: a phone may last fewer frames than it has states."""
    n_states = units.columns.shape[1]
    steps = np.arange(n_states + 1) - np.arange(n_states)[:, None]
    costs = np.select([(steps == 0) | (steps == 1), steps == 2], [0, SKIP_COST], np.inf)
    return dataclasses.replace(
        units,
        columns=merged_silence(units, units.columns),
        matrix=np.zeros_like(units.matrix),
        transitions=costs.astype(np.float32)[None],
    )
