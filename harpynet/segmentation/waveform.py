"""The front end of a model that listens to the waveform itself.

Recordings are still cut at their pauses by the frames of a cepstral front end, but only each
frame's level is kept, beside its samples.
"""

from dataclasses import dataclass

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.features.front_end import FrontEnd
from harpynet.segmentation.segments import WaveformSegment


@dataclass(frozen=True, kw_only=True)
class WaveformFrontEnd(FrontEnd):
    frame_samples: int = 160  # exact, where a whole number of frames a second is not

    @classmethod
    def at(cls, sample_rate: int, frame_seconds: float) -> "WaveformFrontEnd":
        """Its frames are the model's, so that segments and the search share one clock."""
        return cls(
            sample_rate=sample_rate,
            frame_rate=round(1 / frame_seconds),
            frame_samples=round(sample_rate * frame_seconds),
            window_seconds=1.25 * max(frame_seconds, 0.02),
            n_filters=25,
            lower_hz=130.0,
            upper_hz=min(6800.0, 0.425 * sample_rate),
            cosine_transform="dct",
        )

    @property
    def hop_length(self) -> int:
        return self.frame_samples


class Waveform:
    """Holds a recording's samples until their frames come."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._hop, self._waiting = front_end.hop_length, np.empty(0, np.float32)

    def rows(self, samples: Float32Array, cepstra: Float32Array, n_kept: int = 0) -> Float32Array:
        """Take in more samples, and give the next frames as rows: a level, then samples.
        The last `n_kept` frames will be asked for again."""
        waiting, size = np.concatenate([self._waiting, samples]), len(cepstra) * self._hop
        taken, self._waiting = waiting[:size], waiting[size - n_kept * self._hop :]
        if len(taken) < size:
            taken = np.pad(taken, (0, size - len(taken)))
        return np.hstack([cepstra[:, :1], taken.reshape(-1, self._hop)])


def waveform_segment(start: int, rows: Float32Array) -> WaveformSegment:
    return WaveformSegment(start, rows[:, 0], rows[:, 1:])
