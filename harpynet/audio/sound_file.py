"""Decoding a file: by libsndfile where it can, else by ffmpeg, else a refusal with the cause.

The format is told from the contents, or for bare telephone formats from the suffix. Pipes are
first copied to a temporary file, since most formats need seeking. Errors here leave the file's name
to the caller.
"""

import io
import os
import re
import stat
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile

from harpynet.arrays import Float32Array
from harpynet.audio.faults import is_wild
from harpynet.audio.ffmpeg import ffmpeg_installed, open_with_ffmpeg
from harpynet.audio.formats import (
    HEADERLESS_SUFFIXES,
    HOW_TO_GIVE_THE_RATE,
    OPENING_BYTES,
    TELEPHONE_SUFFIXES,
    Bare,
    format_named_by,
    has_header,
)
from harpynet.audio.samples import CENTRE, CUT_SHORT, DAMAGED, Source, block_frames
from harpynet.errors import InputError, OptionError

# ── What a file's header says about its length, where libsndfile does not tell ────────────────────
# A program that writes a WAV file to a pipe, or that dies while recording, cannot go back to fill
# in the length. libsndfile believes what it finds there, and would drop the rest without a word.

_UNKNOWN_LENGTH = 0xFFFFFFFF

# What writers put for "unknown": sox and arecord about 2³¹, ffmpeg 2³² − 1.
_PLACEHOLDERS = (range(0x7FFF0000, 0x80010000), range(0xFFFF0000, 1 << 32))
_MOST_CHUNKS = 1000
_LEAST_LOST_BYTES = 1024  # less than this after the samples is padding
_TAG = re.compile(rb"ID3|TAG|APETAGEX")
_CHUNK_NAME = re.compile(rb"[\w ]{4}")


class _WavHeader(NamedTuple):
    length_at: int  # where in the file the length of the samples is written
    stops_early: bool  # samples go on after that length
    cut_short: bool  # the file ends before it
    coding: int  # the format tag: 1 for integers
    bits: int


def _read_wav_header(file: BinaryIO) -> _WavHeader | None:
    """The header of a RIFF or RIFX file; None for any other, or if no samples are found."""
    size = file.seek(0, io.SEEK_END)
    magic = _read_at(file, 0, 12)
    if magic[:4] not in (b"RIFF", b"RIFX") or magic[8:] != b"WAVE":
        return None
    order = "<" if magic[:4] == b"RIFF" else ">"
    position, coding, bits = 12, 0, 0
    for _ in range(_MOST_CHUNKS):
        if position + 8 > size:
            break
        name, length, *format_fields = struct.unpack(
            order + "4sIH12xH", _read_at(file, position, 24)
        )
        end = position + 8 + length
        if name == b"fmt ":
            coding, bits = format_fields
        elif name == b"data":
            stops_early = size - end >= (_LEAST_LOST_BYTES if length else 1) and not any(
                _is_metadata(file, after, size, order) for after in (end, end + length % 2)
            )
            cut_short = end > size and not _is_placeholder(length)
            return _WavHeader(position + 4, stops_early, cut_short, coding, bits)
        position = end + length % 2
    return None


def _is_placeholder(length: int) -> bool:
    return any(length in lengths for lengths in _PLACEHOLDERS)


def _sphere_frames(file: BinaryIO) -> int:
    """The length that a NIST SPHERE header gives, or 0."""
    match = re.search(rb"sample_count -i (\d{1,18})", _read_at(file, 0, 1024))
    return int(match[1]) if match else 0


def _mp3_states_length(file: BinaryIO) -> bool:
    """Whether the first frame is a Xing or Info header. Without one, a length is a guess."""
    tag, first_frame = _read_at(file, 0, 10), 0
    if tag.startswith(b"ID3"):  # its size is four digits in base 128
        first_frame = 10 + sum(digit << 7 * place for place, digit in enumerate(tag[:5:-1]))
    return re.search(rb"Xing|Info", _read_at(file, first_frame, 64)) is not None


def _is_metadata(file: BinaryIO, position: int, size: int, order: str) -> bool:
    data = _read_at(file, position, 8)
    fits = position + 8 + struct.unpack(order + "4xI", data)[0] <= size
    return bool(_TAG.match(data) or (_CHUNK_NAME.match(data) and fits))


def _read_at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count).ljust(count, b"\0")


# ── Opening a file ────────────────────────────────────────────────────────────────────────────────

MOST_COPIED_BYTES = 1 << 32  # all that a WAV header can describe: 37 hours at 16 kHz

_ON_WINDOWS = sys.platform == "win32"
_UNRECOGNISED_FORMAT = 1  # libsndfile's error code
_UNKNOWN_FRAMES = 1 << 40  # it gives counts far above this for "unknown"
_SPARE_BYTES = 2048  # a tag or a last frame of padding may go undecoded
_ID3V1_BYTES = 128
_TRIAL_SECONDS = 30
_LARGEST_HEADER = 1 << 14  # a larger file of no samples never had its length filled in
# libsndfile quietly shortens a length that overruns the file, but notes it in its log.
_OVERRUN = re.compile(r"^ *(?:SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.M)
_OGG_OVERRUN = "lacks an end-of-stream bit"
_OGG_STREAM = b"OggS\0\x02"  # begins the first page of each
_OGG_CENTRE = 1  # Vorbis and Opus put it between left and right, and libsndfile leaves it there
_IS_TEXT = "is text, not audio; check that it is the right file"
_TEXT = re.compile(rb"(\xef\xbb\xbf)?[\t\r -~]*\n[\t\n\r -~]{20}")


class _ForwardSoundFile(soundfile.SoundFile):
    """Stops soundfile from seeking after each read, which upsets MP3 and FLAC decoders."""

    def seekable(self) -> bool:
        return False


def check_track(track: int | None) -> None:
    if track is not None and not (isinstance(track, Integral) and track >= 1):
        raise OptionError(f"sound tracks are counted from 1, so {track!r} is not one")


def open_sound(
    place: Path | BinaryIO, start: float, resources: ExitStack, track: int | None = None
) -> Source:
    """The audio from `start` seconds on. Whatever must be closed is put on `resources`."""
    path = as_regular_file(place, resources)
    file = resources.enter_context(path.open("rb", buffering=0))
    if not (opening := file.read(OPENING_BYTES)):
        raise InputError("is empty (0 bytes); record or copy it again")
    # libsndfile knows only a file's first track.
    if (track or 1) > 1 or opening.count(_OGG_STREAM) > 1:
        if source := resources.enter_context(open_with_ffmpeg(path, start, track=track)):
            return source
        if (track or 1) > 1:
            remedy = "leave out --track" if ffmpeg_installed() else "install ffmpeg"
            raise InputError(f"sound track {track} cannot be read; {remedy}")
    # Decoders would take some bare samples for MP3 frames, or by the name for a picture.
    suffix = place.suffix.lower() if isinstance(place, Path) else ""
    if suffix in TELEPHONE_SUFFIXES and not has_header(opening):
        if _TEXT.match(opening):  # such as Visual Studio's .sln
            raise InputError(_IS_TEXT)
        return _open_bare(TELEPHONE_SUFFIXES[suffix], path, file, start, resources)
    if suffix in HEADERLESS_SUFFIXES and not format_named_by(opening):
        raise InputError(f"has no header to give its sample rate; {HOW_TO_GIVE_THE_RATE}")
    wav = _read_wav_header(file)
    if wav and wav.stops_early:
        path = _copy_without_length(file, wav, resources)
        file = resources.enter_context(path.open("rb", buffering=0))

    try:
        file.seek(0)
        sound = resources.enter_context(_sharing_position(file, path))
    except soundfile.LibsndfileError as error:
        if wav and wav.bits > 32 and wav.coding == 1:
            raise InputError(
                f"holds {wav.bits}-bit integer samples; save it with 32 bits or fewer"
            ) from None
        # ffmpeg seeks in a compressed WAV by its stated bit rate, which can be far off.
        opened = open_with_ffmpeg(path, start, track=track, may_seek=not wav)
        if source := resources.enter_context(opened):
            return source
        raise InputError(_why_unreadable(opening, error)) from None

    if sound.frames == 0 and not wav and path.stat().st_size > _LARGEST_HEADER:
        raise InputError("has a header that gives no length; write it as plain WAV or FLAC")

    return _read_with_libsndfile(sound, path, file, start, cut_short=bool(wav and wav.cut_short))


def _open_bare(
    bare: Bare, path: Path, file: BinaryIO, start: float, resources: ExitStack
) -> Source:
    if bare.coding.islower():
        opened = open_with_ffmpeg(path, start, may_seek=False, coding=bare.coding)
        if source := resources.enter_context(opened):
            return source
        raise InputError(f"cannot be read as {bare.coding}; {_remedy()}")
    layout: dict[str, Any] = {"format": "RAW", "subtype": bare.coding}
    layout |= {"samplerate": bare.rate, "channels": 1}
    with soundfile.SoundFile(path, **layout) as trial:
        if is_wild(trial.read(_TRIAL_SECONDS * bare.rate, "float32")):
            raise InputError(
                f"has no header, and is not coded as its suffix says; {HOW_TO_GIVE_THE_RATE}"
            )
    file.seek(0)
    sound = resources.enter_context(_sharing_position(file, path, **layout))
    return _read_with_libsndfile(sound, path, file, start, cut_short=False)


def _sharing_position(file: BinaryIO, path: Path, **layout: Any) -> soundfile.SoundFile:
    """libsndfile closes a descriptor that it cannot read, even when it is told not to."""
    if not _ON_WINDOWS:
        return _ForwardSoundFile(os.dup(file.fileno()), **layout)
    # There it closes only the handle behind a descriptor, so a duplicate would stay open. It is
    # lent ours, once it has shown by name that it can read the file.
    with suppress(TypeError):  # soundfile wants to be told the rate of any file called .raw
        soundfile.SoundFile(path, **layout).close()
    return _ForwardSoundFile(file.fileno(), closefd=False, **layout)


def _read_with_libsndfile(
    sound: soundfile.SoundFile, path: Path, file: BinaryIO, start: float, *, cut_short: bool
) -> Source:
    """`file` shows how far libsndfile has read."""
    with path.open("rb") as second_look:
        warnings = [CUT_SHORT] if cut_short or _overruns(sound, second_look) else []
        length_is_known = sound.frames < _UNKNOWN_FRAMES and (
            not _is_mpeg(sound) or _mp3_states_length(second_look)
        )

    def blocks() -> Iterator[Float32Array]:
        first = position = round(start * sound.samplerate)
        try:
            for block in _read_blocks(sound, first):
                position += len(block)
                yield block
        except soundfile.LibsndfileError:
            if position == first:
                raise InputError("is damaged or truncated; record or copy it again") from None
            warnings.append(DAMAGED)
            return
        unread = path.stat().st_size - file.tell()
        spare = _SPARE_BYTES if length_is_known else _ID3V1_BYTES
        if length_is_known and position < sound.frames:
            warnings.append(CUT_SHORT)
        elif (_is_mpeg(sound) or sound.format == "OGG") and unread > spare:
            yield from _remainder(path, sound, position, warnings)

    centre = _OGG_CENTRE if sound.format == "OGG" else CENTRE
    return Source(sound.samplerate, blocks(), warnings, centre)


def _read_blocks(sound: soundfile.SoundFile, first: int) -> Iterator[Float32Array]:
    if first >= sound.frames:
        return
    size = min(block_frames(sound.samplerate, sound.channels), sound.frames - first)
    # An MP3 frame leans on those before it, and some telephone codecs cannot seek at all.
    run_up = min(first, sound.samplerate) if _is_mpeg(sound) else 0
    if not soundfile.SoundFile.seekable(sound):
        run_up = first
    if first > run_up:
        sound.seek(first - run_up)
    while run_up and (skipped := len(sound.read(min(run_up, size), "float32"))):
        run_up -= skipped
    while True:
        # FLAC reports damage only after it has delivered the good part of a block.
        block = np.empty((size, sound.channels), np.float32)
        before = sound.tell() if sound.format == "FLAC" else None
        try:
            block = sound.read(out=block)
        except soundfile.LibsndfileError:
            if before is not None:
                yield block[: sound.tell() - before]
            raise
        if len(block) == 0:
            return
        yield block


def _remainder(
    path: Path, sound: soundfile.SoundFile, position: int, warnings: list[str]
) -> Iterator[Float32Array]:
    """libsndfile stops at the first of joined files, and at its guess of an MP3's length."""
    seconds = position / sound.samplerate
    # From the start, since times to seek by are what such files lack.
    with open_with_ffmpeg(path, 0, layout=(sound.samplerate, sound.channels)) as source:
        if source is None:
            warnings.append(
                f"only {seconds:.1f} s could be read, and the file goes on; {_remedy()}"
            )
            return
        for block in source.blocks:
            yield block[position:]
            position = max(0, position - len(block))


def _is_mpeg(sound: soundfile.SoundFile) -> bool:
    return sound.subtype.startswith("MPEG")  # in a file of its own, or inside a WAV


def _overruns(sound: soundfile.SoundFile, file: BinaryIO) -> bool:
    """Whether the header of a format other than plain WAV promises more than there is."""
    if sound.format == "NIST":
        return _sphere_frames(file) > sound.frames
    log = sound.extra_info
    return _OGG_OVERRUN in log or any(
        int(actual) < int(stated) < _UNKNOWN_FRAMES and not _is_placeholder(int(stated))
        for stated, actual in _OVERRUN.findall(log)
    )


def _why_unreadable(opening: bytes, error: soundfile.LibsndfileError) -> str:
    if error.code != _UNRECOGNISED_FORMAT:
        cause = f"is damaged or in an unusual coding ({error.error_string.rstrip('.')})"
    elif opening.startswith((b"\xff\xfe", b"\xfe\xff")) or not re.search(
        rb"[\0-\x08]", opening[:512]
    ):
        return _IS_TEXT
    elif (name := format_named_by(opening)) and not ffmpeg_installed():
        return f"is in the {name} format; install ffmpeg to read it, or convert it to WAV or FLAC"
    else:
        cause = "is not in an audio format that can be read"
    if format_named_by(opening):
        return f"{cause}; {_remedy()}"
    return f"{cause}; {_remedy()}. If it has no header: {HOW_TO_GIVE_THE_RATE}"


def _remedy() -> str:
    convert = "convert it to WAV or FLAC"
    return convert if ffmpeg_installed() else f"install ffmpeg, which reads more, or {convert}"


def as_regular_file(path: Path | BinaryIO, resources: ExitStack) -> Path:
    """A stream or a pipe is copied to a file that lasts as long as `resources`."""
    if not isinstance(path, Path):
        return _copy(path, resources)
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise InputError("is a folder, not an audio file")
    if stat.S_ISFIFO(mode):
        with path.open("rb") as pipe:
            return _copy(pipe, resources)
    if not stat.S_ISREG(mode):
        raise InputError("is a device, not an audio file")
    return path.resolve()  # /dev/stdin would mean something else to ffmpeg


def _copy(stream: BinaryIO, resources: ExitStack) -> Path:
    """A temporary file that holds the rest of `stream`."""
    folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="harpynet-"))
    path = Path(folder, "audio")
    with path.open("wb") as copy:
        while data := stream.read(1 << 20):
            if copy.tell() + len(data) > MOST_COPIED_BYTES:
                raise InputError(
                    f"runs past {MOST_COPIED_BYTES >> 30} GiB, the limit for a pipe or for a WAV "
                    "file with a wrong length; save it as a FLAC or RF64 file"
                )
            copy.write(data)
    return path


def _copy_without_length(file: BinaryIO, wav: _WavHeader, resources: ExitStack) -> Path:
    file.seek(0)
    path = _copy(file, resources)
    with path.open("r+b") as copy:
        for position in (4, wav.length_at):
            copy.seek(position)
            copy.write(_UNKNOWN_LENGTH.to_bytes(4))
    return path
