"""Gets audio ready to be read once for each of its channels."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harpynet.audio.recording import locate, naming
from harpynet.audio.samples import MOST_CHANNELS, ChunkReader, as_array
from harpynet.audio.sound_file import as_regular_file, check_track, open_sound
from harpynet.errors import InputError


@contextmanager
def channels_of(audio: Any, track: int | None = None) -> Iterator[tuple[Any, range]]:
    """The audio in a form that can be opened again, which a pipe is not, and its channels."""
    if not isinstance(audio, str | os.PathLike) and not hasattr(audio, "read"):
        yield audio, _numbered(ChunkReader().arrange(as_array(audio)).shape[1])
        return
    check_track(track)
    name, place = locate(audio)
    with ExitStack() as copies:
        with naming(name), ExitStack() as resources:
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
