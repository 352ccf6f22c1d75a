"""How much audio a file holds. It is decoded to find out, since a header may say anything."""

from collections.abc import Generator
from contextlib import ExitStack
from typing import BinaryIO, NamedTuple

from harpynet.audio.recording import locate, naming
from harpynet.audio.samples import checked_rate
from harpynet.audio.sound_file import open_sound
from harpynet.storage.files import PathLike


class AudioSize(NamedTuple):
    seconds: float
    samples: int  # over all channels


def measure_audio(audio: PathLike | BinaryIO) -> Generator[AudioSize, None, None]:
    """The size so far, after each block that is read, so that the caller can stop at a limit."""
    name, place = locate(audio)
    with ExitStack() as resources, naming(name):
        sound = open_sound(place, 0, resources)
        rate, n_frames = checked_rate(sound.rate), 0
        for block in sound.blocks:
            n_frames += len(block)
            yield AudioSize(n_frames / rate, n_frames * block.shape[1])
