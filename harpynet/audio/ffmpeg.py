"""Decoding through the ffmpeg program, for the formats that libsndfile does not read.

ffmpeg is given one local file and may open nothing else: no network protocol, and no format,
such as a playlist, that names other files. It answers in Sun's AU format, whose header is six
numbers.
"""

import json
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.audio.formats import OPENING_BYTES, format_named_by
from harpynet.audio.samples import DAMAGED, Source, block_frames
from harpynet.errors import InputError

_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,codec2,dss,dts,eac3,flac,flv,g722,g723_1,g729,gsm,ilbc,"
    "loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,ogg,qcp,rm,shn,tta,voc,w64,wav,wv"
)
_ONE_FILE_ONLY = ["-protocol_whitelist", "file", "-format_whitelist", _FORMATS]
# The containers that say when each sound is played. In streams, its format may change midway.
_CLOCKED = ("MP4", "AVI", "WMA or WMV", "MXF", "RealMedia")
_CLOCKED_STREAMS = ("MPEG-TS", "MPEG-PS", "WebM or Matroska", "FLV", "Ogg")
_AU_HEADER = struct.Struct(">6I")  # magic, offset of the data, its size, coding, rate, channels
_LONGEST_LABEL, _MOST_LISTED = 60, 12  # of sound tracks, in a message
_CAUSES = {
    b"matches no streams": "has no sound track",
    b"moov atom not found": "is an MP4 file without its index: it was cut short, or never finished",
    b"not on whitelist": "is a playlist, an image or another file that holds no audio of its own",
}


def ffmpeg_installed() -> bool:
    return shutil.which("ffmpeg") is not None


class _Contents(NamedTuple):
    """What ffprobe tells of a file, if it is there to ask."""

    container: str | None
    tracks: list[dict[str, Any]]  # of sound
    first_time: float | None  # on the file's clock


@contextmanager
def open_with_ffmpeg(
    path: Path,
    start: float,
    *,
    track: int | None = None,
    may_seek: bool = True,
    layout: tuple[int, int] | None = None,
    coding: str | None = None,
) -> Iterator[Source | None]:
    """A sound track from `start` seconds on, or None if ffmpeg is absent or fails.

    `track` counts from 1, and None is the file's default. Unless it `may_seek`, ffmpeg decodes its
    way to `start`. `layout` is a sample rate and a channel count to convert to. `coding` is
    ffmpeg's name for a format that has no header.
    """
    if not ffmpeg_installed():
        yield None
        return
    contents = _Contents(None, [], None) if coding else _contents(path)
    track, warnings = _chosen(track, contents.tracks)
    # Bare frames have no clock to seek by, so the samples before the start are counted off.
    sought, counted = (0.0, start) if contents.container == "MP3 or AAC" else (start, 0.0)
    with ExitStack() as running:
        log = running.enter_context(tempfile.TemporaryFile())  # a pipe could fill and stall ffmpeg
        output = None
        processes = []
        for command in _commands(path, contents, track, sought, may_seek, layout, coding):
            process = subprocess.Popen(
                command, stdin=output or subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
            )
            processes.append(running.enter_context(process))
            running.callback(process.kill)
            if output:
                output.close()  # so that its writer stops if its reader does
            output = process.stdout
        assert output is not None

        def failed() -> bool:
            return any([process.wait() for process in processes])  # noqa: C419 - waits for all

        def complaints() -> bytes:
            log.seek(0)
            return log.read(1 << 16)

        def blocks(rate: int, channels: int) -> Iterator[Float32Array]:
            unwanted = round(counted * rate)
            while data := output.read(4 * channels * block_frames(rate, channels)):
                samples = np.frombuffer(data, ">f4", len(data) // (4 * channels) * channels)
                frames = samples.reshape(-1, channels)
                if len(frames) > unwanted:
                    yield frames[unwanted:].astype(np.float32)
                unwanted = max(0, unwanted - len(frames))
            if failed() or complaints():
                warnings.append(DAMAGED)

        if len(header := output.read(_AU_HEADER.size)) == _AU_HEADER.size:
            _, offset, _, _, rate, channels = _AU_HEADER.unpack(header)
            output.read(offset - _AU_HEADER.size)
            yield Source(rate, blocks(rate, channels), warnings)
            return
        for sign, cause in _CAUSES.items():
            if failed() and sign in complaints():
                raise InputError(cause if track == 1 else f"has no sound track {track}")
        yield None


def _commands(
    path: Path,
    contents: _Contents,
    track: int,
    start: float,
    may_seek: bool,
    layout: tuple[int, int] | None,
    coding: str | None,
) -> list[list[str]]:
    """One run of ffmpeg, or two of which the first feeds the second."""
    program = ["ffmpeg", "-nostdin", "-v", "error", "-threads", "1"]
    decode = program + _ONE_FILE_ONLY + (["-f", coding] if coding else [])
    skip, source = ["-ss", f"{start:.6f}"] if start else [], ["-i", f"file:{path.absolute()}"]
    container, _, first = contents
    if container in ("MPEG-TS", "MPEG-PS") and first is not None:
        # Their clocks begin anywhere, and ffmpeg would count from the sound, not the picture. Only
        # some frames are timed, and it would space the rest by the first sample rate that it met.
        decode += ["-fflags", "+nofillin", "-seek_timestamp", "1"]
        skip = ["-ss", f"{first + start:.6f}"]
    decode += skip + source if may_seek else source + skip
    decode += ["-map", f"0:a:{track - 1}", "-map_metadata", "-1"]
    decode += ["-ar", str(layout[0]), "-ac", str(layout[1])] if layout else []
    as_au = ["-c:a", "pcm_f32be", "-f", "au", "pipe:1"]
    fill_gaps = ["-af", "aresample=async=1:first_pts=0"]  # keeps times on the clock of a video
    if container in _CLOCKED:
        return [decode + fill_gaps + as_au]
    if container in _CLOCKED_STREAMS:
        # When the rate or the channels change, ffmpeg starts its filters again, and this one
        # would fill in all the time so far. The second run sees no change.
        relay = [*program, "-copyts", "-f", "nut", "-i", "pipe:0"]
        return [[*decode, "-c:a", "pcm_f32be", "-f", "nut", "pipe:1"], relay + fill_gaps + as_au]
    # Bare frames have no clock, and the one that ffmpeg makes up is wrong once their rate changes.
    return [decode + as_au]


def _contents(path: Path) -> _Contents:
    with path.open("rb") as file:
        container = format_named_by(file.read(OPENING_BYTES))
    entries = "format=start_time:stream_disposition=default:stream_tags=language,title"
    command = ["ffprobe", *_ONE_FILE_ONLY, "-select_streams", "a", "-show_entries", entries]
    command += ["-of", "json", "-v", "quiet", "-i", f"file:{path.absolute()}"]
    if container in _CLOCKED + _CLOCKED_STREAMS:
        with suppress(OSError, ValueError, LookupError, subprocess.CalledProcessError):
            told = json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))
            first = told["format"].get("start_time")
            return _Contents(container, told["streams"], None if first is None else float(first))
    return _Contents(container, [], None)


def probed_size(path: Path) -> tuple[float, int] | None:
    """The seconds that the file says it lasts, and the channels of its first sound track."""
    command = ["ffprobe", *_ONE_FILE_ONLY, "-select_streams", "a", "-of", "json", "-v", "quiet"]
    command += ["-show_entries", "format=duration:stream=channels", "-i", f"file:{path.absolute()}"]
    with suppress(OSError, ValueError, LookupError, subprocess.CalledProcessError):
        told = json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL))
        return float(told["format"]["duration"]), int(told["streams"][0]["channels"])
    return None


def _chosen(track: int | None, tracks: list[dict[str, Any]]) -> tuple[int, list[str]]:
    """The track to decode, and a warning that names the others if nobody chose it."""
    names = [_track_name(number, one) for number, one in enumerate(tracks, 1)]
    if track is not None:
        if 0 < len(names) < track:
            raise InputError(f"has no sound track {track}, only {_listed(names)}")
        return track, []
    marked = (n for n, one in enumerate(tracks, 1) if one.get("disposition", {}).get("default"))
    track = next(marked, 1)
    if len(names) < 2:
        return track, []
    used = names.pop(track - 1)
    return track, [f"sound track {used} was used; --track can choose {_listed(names)}"]


def _track_name(number: int, track: dict[str, Any]) -> str:
    tags = {name.lower(): value for name, value in track.get("tags", {}).items()}
    labels = [tags[name] for name in ("language", "title") if tags.get(name, "und") != "und"]
    label = "".join(filter(str.isprintable, ", ".join(labels)))[:_LONGEST_LABEL]
    return f"{number} ({label})" if label else str(number)


def _listed(names: list[str]) -> str:
    return " or ".join(names[:_MOST_LISTED]) + (" or more" if names[_MOST_LISTED:] else "")
