"""Live audio from standard input, a microphone or a file, and notices for the ways in which it can
be missing. Another thread gathers what arrives, so nothing is lost while the decoder is busy.
"""

import logging
import math
import os
import queue
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.audio.converter import SampleConverter
from harpynet.audio.formats import OPENING_BYTES, format_named_by
from harpynet.audio.recording import Recording
from harpynet.audio.samples import checked_rate
from harpynet.errors import InputError, MissingExtraError
from harpynet.storage.files import reading

logger = logging.getLogger(__name__)

_CHUNKS_A_SECOND = 10
_MOST_WAITING_CHUNKS = 600  # a minute, which outlasts the first compilation
_PATIENCE_SECONDS = 5
_MUTED_SECONDS = 3


def played_chunks(recording: Recording) -> Iterator[Float32Array]:
    size = recording.sample_rate // _CHUNKS_A_SECOND
    for block in recording.blocks():
        yield from np.split(block, range(size, len(block), size))


def is_piped() -> bool:
    """Whether standard input may hold audio. A service's is the null device, or closed."""
    if sys.stdin is None or sys.stdin.isatty():
        return False
    try:
        return not os.path.samestat(os.fstat(sys.stdin.fileno()), Path(os.devnull).stat())
    except OSError:  # it is no file of the system's
        return True


def piped_chunks(rate: int) -> Iterator[bytes]:
    """Reading begins at once: a pipe holds two seconds, and a recorder drops what does not fit."""
    if sys.stdin is None:
        raise InputError("standard input: is closed; pipe in audio, or name a file")
    # Python could not exit while a thread held the lock of the buffered file.
    pipe = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    size = 2 * (checked_rate(rate) // _CHUNKS_A_SECOND)
    waiting: queue.Queue[bytes | OSError] = queue.Queue(_MOST_WAITING_CHUNKS)

    def read(n_bytes: int) -> bytes:
        chunk = b""
        while len(chunk) < n_bytes and (more := pipe.read(n_bytes - len(chunk))):
            chunk += more
        return chunk

    def gather() -> None:
        try:
            chunk = read(size * math.ceil(OPENING_BYTES / size))
            while chunk:
                waiting.put(chunk)
                chunk = read(size)
            waiting.put(b"")
        except OSError as error:
            waiting.put(error)

    threading.Thread(target=gather, daemon=True).start()
    return _bare_samples(waiting)


def _bare_samples(waiting: "queue.Queue[bytes | OSError]") -> Iterator[bytes]:
    """A file with a header, and an empty pipe, are refused."""

    def take(timeout: float | None = None) -> bytes:
        with reading("standard input"):
            if isinstance(chunk := waiting.get(timeout=timeout), OSError):
                raise chunk
            return chunk

    try:
        chunk = take(_PATIENCE_SECONDS)
    except queue.Empty:
        logger.warning("standard input: no audio has come yet; check the program that feeds it")
        chunk = take()
    if not chunk:
        raise InputError("standard input: is empty; check the program that feeds it")
    if name := format_named_by(chunk[:OPENING_BYTES]):
        raise InputError(
            f"standard input: is {name}, not bare samples; name the file, give it to `harpynet "
            "transcribe -`, or pipe it through `ffmpeg -i - -f s16le -ac 1 -ar 16000 -`"
        )
    yield chunk
    yield from iter(take, b"")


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


# ── Microphones, through the sounddevice extra ────────────────────────────────────────────────────


def microphone_chunks(sample_rate: int, device: int | str | None = None) -> Iterator[Float32Array]:
    """Float32 mono chunks of about 0.1 s, until the generator is closed.

    `device` is a number or part of a name, as `python -m sounddevice` lists them.
    """
    sample_rate = checked_rate(sample_rate)
    sounddevice = _import_sounddevice()
    if isinstance(device, str) and device.isdecimal():
        device = int(device)
    try:
        # Many devices run at their own rate only, so the conversion is ours.
        device_rate = round(sounddevice.query_devices(device, "input")["default_samplerate"])
        converter = SampleConverter(device_rate, sample_rate)
        for chunk in _record(sounddevice, device, device_rate):
            if len(samples := converter.feed(chunk)):
                yield samples
    except InputError:
        raise
    except (sounddevice.PortAudioError, ValueError, OverflowError, OSError) as error:
        name = "the default microphone" if device is None else f"microphone {device!r}"
        raise InputError(
            f"{name} cannot be used ({' '.join(str(error).split())}); "
            "check that it is plugged in, or choose one that 'python -m sounddevice' lists"
        ) from None


def _record(sounddevice: Any, device: int | str | None, rate: int) -> Iterator[Float32Array]:
    waiting: queue.Queue[Float32Array] = queue.Queue(_MOST_WAITING_CHUNKS)
    lost = warned = False

    def receive(frames: np.ndarray, count: int, time: object, status: Any) -> None:
        nonlocal lost
        lost = lost or status.input_overflow or waiting.full()
        if not waiting.full():
            waiting.put(frames[:, 0].copy())

    with sounddevice.InputStream(
        samplerate=rate,
        blocksize=rate // _CHUNKS_A_SECOND,
        device=device,
        channels=1,
        dtype="float32",
        callback=receive,
    ):
        while True:
            try:
                chunk = waiting.get(timeout=_PATIENCE_SECONDS)
            except queue.Empty:
                raise InputError("the microphone sends no audio; check that it is on") from None
            if lost and not warned:
                warned = True
                logger.warning("recognition fell behind the microphone, so some audio was lost")
            yield chunk


def _import_sounddevice() -> Any:
    try:
        import sounddevice
    except ImportError:
        raise MissingExtraError("sounddevice", "the microphone") from None
    except OSError:
        raise InputError(
            "the microphone needs the PortAudio library; "
            "install it (on Debian and Ubuntu: apt install libportaudio2)"
        ) from None
    except Exception as error:  # importing starts PortAudio, and its error's class is lost with it
        raise InputError(
            f"PortAudio cannot start ({' '.join(str(error).split())}); "
            "check that the sound system is running, or pipe the audio in"
        ) from None
    return sounddevice
