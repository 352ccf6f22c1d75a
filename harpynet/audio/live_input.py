"""Live audio from standard input, and notices for the ways in which it can be missing."""

import logging
import sys
import threading
from collections.abc import Iterable, Iterator

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.audio.signatures import OPENING_BYTES, format_named_by
from harpynet.errors import InputError
from harpynet.storage.files import reading

_CHUNK_BYTES = 9600  # at most, when audio has piled up
_PATIENCE_SECONDS = 5
_MUTED_SECONDS = 3

logger = logging.getLogger(__name__)


def piped_chunks() -> Iterator[bytes]:
    """Bytes as they arrive. A file with a header, and an empty pipe, are refused."""
    notice = "standard input: no audio has come yet; check the program that feeds it"
    impatience = threading.Timer(_PATIENCE_SECONDS, logger.warning, [notice])
    impatience.start()
    with reading("standard input"):
        try:
            chunk = sys.stdin.buffer.read(OPENING_BYTES)
        finally:
            impatience.cancel()
        if not chunk:
            raise InputError("standard input: is empty; check the program that feeds it")
        if name := format_named_by(chunk):
            raise InputError(
                f"standard input: is {name}, not bare samples; give it to `harpynet transcribe -`, "
                "or pipe it through `ffmpeg -i - -f s16le -ac 1 -ar 16000 -`"
            )
        while chunk:
            yield chunk
            chunk = sys.stdin.buffer.read1(_CHUNK_BYTES)  # type: ignore[union-attr]


def watched_for_muting(
    chunks: Iterable[bytes | Float32Array], rate: int
) -> Iterator[bytes | Float32Array]:
    """The same chunks, with a warning if they begin with seconds of zeros, or hold nothing else.

    Zeros later on are no fault: a noise gate makes them.
    """
    chunks, zeros = iter(chunks), 0.0
    for chunk in chunks:
        yield chunk
        is_bytes = isinstance(chunk, bytes)
        if any(chunk) if is_bytes else np.any(chunk):
            zeros = 0
            break
        zeros += len(chunk) / 2 if is_bytes else len(chunk)
        if zeros >= _MUTED_SECONDS * rate:
            break
    if zeros:
        logger.warning(
            "the audio is all zeros so far; check that the microphone is not muted, "
            "and that this program is allowed to use it"
        )
    yield from chunks
