"""The one path from any samples to what a model hears, for files and live audio alike.

chunks -> slices of 0.1 s -> spikes out -> checks -> offset out -> channels mixed -> resampled
"""

from numbers import Integral

import numpy as np
import soxr

from harpynet.arrays import Float32Array
from harpynet.audio.faults import BandwidthCheck, ClippingCheck, CodingCheck
from harpynet.audio.mixing import ChannelMixer, OffsetRemover
from harpynet.audio.samples import MOST_CHANNELS, Chunk, ChunkReader, checked_rate
from harpynet.audio.source import CENTRE
from harpynet.audio.spikes import SpikeRemover
from harpynet.errors import InputError, OptionError

_SLICES_A_SECOND = 10
_USUAL_BAND = 0.425  # of the sample rate: speech models at 16 kHz listen up to 6.8 kHz


def check_channel(channel: int | None) -> None:
    """Refuse a choice that could not be a channel of any recording."""
    if channel is not None and not (isinstance(channel, Integral) and channel >= 1):
        raise OptionError(f"channels are counted from 1, so {channel!r} is not one")


class SampleConverter:
    """Turns chunks at `source_rate` into float32 mono at `sample_rate`, on a scale of ±1.

    The samples that come out do not depend on how the input was cut into chunks. `channel`
    counts from 1, and None mixes them all. `needed_hz` is the highest frequency that the model
    listens to: audio that stops short of it earns a warning. See `ChannelMixer` for `centre`.
    """

    def __init__(
        self,
        source_rate: int,
        sample_rate: int,
        channel: int | None = None,
        *,
        needed_hz: float | None = None,
        centre: int = CENTRE,
    ) -> None:
        check_channel(channel)
        self.source_rate, self.sample_rate = checked_rate(source_rate), checked_rate(sample_rate)
        self._channel = channel
        self._slice_length = self.source_rate // _SLICES_A_SECOND
        self._reader = ChunkReader()
        self._waiting: list[Float32Array] = []  # the frames of an unfinished slice
        self._frames_fed = 0
        self._finished = False
        self._spikes = SpikeRemover()
        self._coding = CodingCheck()
        self._clipping = ClippingCheck()
        self._bandwidth = BandwidthCheck(
            self.source_rate, _USUAL_BAND * self.sample_rate if needed_hz is None else needed_hz
        )
        self._offset = OffsetRemover()
        self._mixer = ChannelMixer(centre)
        self._resampler = None
        if self.source_rate != self.sample_rate:
            self._resampler = soxr.ResampleStream(self.source_rate, self.sample_rate, 1)

    @property
    def duration(self) -> float:
        """Seconds of audio fed so far."""
        return self._frames_fed / self.source_rate

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the audio so far, in plain sentences."""
        if wrong_coding := self._coding.warning():
            return [wrong_coding]  # any other fault follows from it
        verdicts = self._spikes.warning(), self._bandwidth.warning(), self._clipping.warning()
        return [verdict for verdict in verdicts if verdict and self._frames_fed]

    def feed(self, chunk: Chunk) -> Float32Array:
        """Convert an array (mono or 2-D), or bytes of 16-bit little-endian mono PCM."""
        return self.feed_frames(self._reader.read(chunk))

    def feed_frames(self, frames: Float32Array) -> Float32Array:
        """Convert float32 samples that are known to be of shape (frames, channels)."""
        if self._finished:
            raise OptionError("this stream is finished; start another for more audio")
        if len(frames) == 0:
            return np.empty(0, np.float32)
        frames = self._chosen_channels(frames)
        ready = self._frames_fed % self._slice_length + len(frames) >= self._slice_length
        self._frames_fed += len(frames)
        if not ready:
            self._waiting.append(frames.copy())  # the caller may reuse its buffer
            return np.empty(0, np.float32)

        frames = np.concatenate([*self._waiting, frames])
        count, left_over = divmod(len(frames), self._slice_length)
        whole = len(frames) - left_over
        self._waiting = [frames[whole:].copy()] if left_over else []
        slices = self._checked_slices(frames[:whole], count)
        return self._resample(self._mix(self._offset.remove(slices)), last=False)

    def finish(self) -> Float32Array:
        """The samples that were held back."""
        mono = np.empty(0, np.float32)
        if self._finished:
            return mono
        self._finished = True
        if self._waiting:
            tail = self._checked_slices(np.concatenate(self._waiting), 1)
            mono = self._mix(self._offset.remove_from_tail(tail))
        return self._resample(mono, last=True)

    def _chosen_channels(self, frames: Float32Array) -> Float32Array:
        channels = frames.shape[1]
        if self._channel is None:
            if channels > MOST_CHANNELS:
                raise InputError(
                    f"the audio has {channels} channels, and at most {MOST_CHANNELS} are mixed; "
                    "choose one"
                )
            return frames
        if self._channel > channels:
            raise InputError(
                f"there is no channel {self._channel}: the audio has only {channels}; "
                "choose another, or none"
            )
        return frames[:, self._channel - 1 : self._channel]

    def _checked_slices(self, frames: Float32Array, count: int) -> Float32Array:
        slices = np.ascontiguousarray(frames.reshape(count, -1, frames.shape[1]).swapaxes(1, 2))
        slices = self._spikes.remove(slices)
        self._clipping.watch(slices)
        if self._reader.has_read_bytes:
            self._coding.watch(slices[:, 0])
        return slices

    def _mix(self, slices: Float32Array) -> Float32Array:
        mono_slices = self._mixer.mix(slices)
        self._bandwidth.watch(mono_slices)
        return mono_slices.ravel()

    def _resample(self, mono: Float32Array, *, last: bool) -> Float32Array:
        return mono if self._resampler is None else self._resampler.resample_chunk(mono, last)
