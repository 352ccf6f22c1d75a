"""Recordings: a file, a pipe or an array, read in blocks of mono samples at the model's rate."""

import io
import math
import os
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from harpynet.arrays import Float32Array
from harpynet.audio.converter import SampleConverter, check_channel
from harpynet.audio.ffmpeg import probed_size
from harpynet.audio.samples import (
    MOST_CHANNELS,
    ChunkReader,
    Source,
    as_array,
    as_floats,
    block_frames,
    checked_rate,
)
from harpynet.audio.sound_file import as_regular_file, check_track, open_sound
from harpynet.errors import InputError, OptionError
from harpynet.storage.files import PathLike, reading

_TOLERATED_OVERSHOOT = 0.5  # seconds by which a segment may pass the end, as in Kaldi


class Recording:
    """Audio that is read once, in bounded memory.

    `duration` and `warnings` are complete when `blocks()` is exhausted.
    """

    def __init__(
        self,
        name: str,
        source: Source,
        converter: SampleConverter,
        resources: ExitStack,
        start: float = 0.0,
        end: float | None = None,
    ) -> None:
        self.name = name
        self.sample_rate, self.source_rate = converter.sample_rate, converter.source_rate
        self._source, self._converter, self._resources = source, converter, resources
        self._start, self._end = start, end
        self._spent = False

    @property
    def duration(self) -> float:
        """Seconds read so far."""
        return self._converter.duration

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the audio, in plain sentences that do not name the file."""
        return list(dict.fromkeys(self._source.warnings + self._converter.warnings))

    def blocks(self) -> Iterator[Float32Array]:
        """Float32 mono samples on a scale of ±1, some 20 s at a time. No block is empty."""
        if self._spent:
            raise OptionError(f"{self.name}: was already read or closed; open it again")
        self._spent = True
        with self._resources, _naming(self.name):
            # One block is held back, so that a short recording comes out in one piece.
            held = np.empty(0, np.float32)
            for frames in self._wanted_frames():
                if len(held):
                    yield held
                held = self._converter.feed_frames(frames)
            if len(held := np.concatenate([held, self._converter.finish()])):
                yield held

    def read(self) -> Float32Array:
        """All the samples at once."""
        return np.concatenate([np.empty(0, np.float32), *self.blocks()])

    def close(self) -> None:
        self._spent = True
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wanted_frames(self) -> Iterator[Float32Array]:
        start, end, rate = self._start, self._end, self.source_rate
        left = sys.maxsize if end is None else round(end * rate) - round(start * rate)
        for frames in self._source.blocks:
            yield frames[:left]
            left -= len(frames)
            if left <= 0:
                return
        if start and not self.duration:
            raise InputError(f"ends before {start:g} s, where the wanted part starts")
        if end is not None and left > _TOLERATED_OVERSHOOT * rate:
            self._source.warnings.append(
                f"the audio ends at {start + self.duration:.2f} s, "
                f"before the wanted part does at {end:g} s"
            )


def open_recording(
    source: PathLike | BinaryIO,
    sample_rate: int,
    *,
    channel: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    track: int | None = None,
    needed_hz: float | None = None,
) -> Recording:
    """Open a path, "-" for standard input, or a binary file from where it now stands.

    `start` and `end` are in seconds. `track` is one of several sound tracks, from 1.
    See `SampleConverter` for `channel` and `needed_hz`.
    """
    check_channel(channel)
    check_track(track)
    checked_rate(sample_rate)
    if not (0 <= start <= (math.inf if end is None else end) and start < 1e9):
        raise OptionError(f"a recording has no part from {start} s to {end} s")
    name, place = _locate(source)
    with ExitStack() as resources, _naming(name):
        sound = open_sound(place, start, resources, track)
        converter = SampleConverter(
            sound.rate, sample_rate, channel, needed_hz=needed_hz, centre=sound.centre
        )
        end = None if end is None or end >= 1e9 else end
        return Recording(name, sound, converter, resources.pop_all(), start, end)


def recording_from_samples(
    samples: ArrayLike,
    source_rate: int,
    sample_rate: int,
    channel: int | None = None,
    *,
    needed_hz: float | None = None,
) -> Recording:
    """A recording of an array of integers or floats: mono, or 2-D with time as its longer axis."""
    converter = SampleConverter(source_rate, sample_rate, channel, needed_hz=needed_hz)
    frames = ChunkReader().arrange(as_array(samples))
    if frames.dtype.name == "int32" and 0 < max(int(frames.max()), -int(frames.min())) <= 1 << 15:
        raise InputError("the int32 samples are all in the 16-bit range; convert them to int16")
    size = block_frames(converter.source_rate, frames.shape[1])
    blocks = (as_floats(frames[first : first + size]) for first in range(0, len(frames), size))
    return Recording("samples", Source(converter.source_rate, blocks, []), converter, ExitStack())


def read_audio(
    source: PathLike | BinaryIO,
    sample_rate: int,
    *,
    channel: int | None = None,
    start: float = 0.0,
    end: float | None = None,
) -> Float32Array:
    """All the samples of `open_recording`, without its warnings."""
    with open_recording(source, sample_rate, channel=channel, start=start, end=end) as recording:
        return recording.read()


def _locate(source: PathLike | BinaryIO) -> tuple[str, Path | BinaryIO]:
    """A name for messages, and the path or stream to read."""
    if isinstance(source, str) and source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("standard input: nothing is piped in; pipe in audio, or name a file")
        return "standard input", sys.stdin.buffer
    if isinstance(source, str | os.PathLike):
        if not _could_name_a_file(name := os.fspath(source)):
            raise InputError(f"{name!r}: no such file; check the path")
        return name, Path(name)
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise OptionError(
            f"audio must be a path or a file opened in binary mode, not {type(source).__name__}"
        )
    label = getattr(source, "name", None)
    return (label if isinstance(label, str) else "audio stream"), source


def _could_name_a_file(name: str) -> bool:
    """JSON's escapes can put a NUL or half a character in a manifest's path."""
    try:
        return b"\0" not in os.fsencode(name)
    except UnicodeEncodeError:
        return False


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Put the recording's name on errors. A sample rate out of range is here the file's fault."""
    with reading(name):
        try:
            yield
        except (InputError, OptionError) as error:
            raise InputError(f"{name}: {error}") from None


# ── Getting ready to read each channel apart ──────────────────────────────────────────────────────


@contextmanager
def channels_of(audio: Any, track: int | None = None) -> Iterator[tuple[Any, range]]:
    """The audio in a form that can be opened again, which a pipe is not, and its channels."""
    if not isinstance(audio, str | os.PathLike) and not hasattr(audio, "read"):
        yield audio, _numbered(ChunkReader().arrange(as_array(audio)).shape[1])
        return
    check_track(track)
    name, place = _locate(audio)
    with ExitStack() as copies:
        with _naming(name), ExitStack() as resources:
            path = as_regular_file(place, copies)
            if isinstance(place, Path) and place.is_file():
                path = place  # its own name may say how it is coded
            block = next(open_sound(path, 0, resources, track).blocks, None)
            numbers = _numbered(1 if block is None else block.shape[1])
        try:
            yield path, numbers
        except InputError as error:
            raise InputError(str(error).replace(str(path), name, 1)) from None


def _numbered(count: int) -> range:
    if count > MOST_CHANNELS:
        raise InputError(
            f"the audio has {count} channels, and at most {MOST_CHANNELS} are decoded; choose one"
        )
    return range(1, count + 1)


# ── Size ──────────────────────────────────────────────────────────────────────────────────────────
# How much audio a file holds. It is decoded to find out, since a header may say anything.

_LONGEST_CLAIM = 1e6  # seconds; libsndfile gives more for "unknown"


class AudioSize(NamedTuple):
    seconds: float
    samples: int  # over all channels


def measure_audio(audio: PathLike | BinaryIO) -> Generator[AudioSize, None, None]:
    """The size so far, after each block that is read, so that the caller can stop at a limit."""
    name, place = _locate(audio)
    with ExitStack() as resources, _naming(name):
        sound = open_sound(place, 0, resources)
        rate, n_frames = checked_rate(sound.rate), 0
        for block in sound.blocks:
            n_frames += len(block)
            yield AudioSize(n_frames / rate, n_frames * block.shape[1])


def stated_size(path: str) -> tuple[float, int] | None:
    """The seconds and the channels that a file claims to have: quick, and good enough for a bar."""
    if path == "-" or not os.path.isfile(path):  # noqa: PTH113 - Path raises if it may not look
        return None
    with suppress(soundfile.SoundFileError, OSError, TypeError, ValueError):
        header = soundfile.info(path)
        if 0 < header.duration < _LONGEST_CLAIM:
            return header.duration, header.channels
    return probed_size(Path(path))
