"""Kaldi's data folders and archives. A folder has wav.scp, and optionally text, utt2spk, segments
and slots.json.
"""

import contextlib
import functools
import importlib
import io
import json
import logging
import mmap
import os
import re
import struct
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array
from harpynet.corpus.entries import (
    Entry,
    as_slots,
    check_span,
    locate_audio,
    parse_seconds,
    read_kaldi_table,
)
from harpynet.corpus.utterance import Utterance, escape_id, some_of
from harpynet.errors import InputError
from harpynet.storage.archive import read_arrays, write_arrays
from harpynet.storage.file_watch import Stamp, note_reading, stamp_of
from harpynet.storage.files import PathLike, check_version, read_text, reading
from harpynet.text.typed import parse_json

logger = logging.getLogger(__name__)


def read_kaldi_folder(scp: Path) -> list[Utterance]:
    """The utterances of the folder that holds `scp`, in the order of segments or else of `scp`."""
    folder = scp.parent
    audio = {key: _recording(scp, entry) for key, entry in read_kaldi_table(scp).items()}
    if (path := folder / "reco2file_and_channel").is_file():
        for key, entry in read_kaldi_table(path).items():
            if len(fields := entry.value.split()) != 2:
                raise InputError(f"{path}:{entry.line}: write an id, a file's id and a channel")
            if key in audio:
                audio[key] = replace(audio[key], recording=fields[0], channel_name=fields[1])
    if (segments := folder / "segments").exists():
        audio = {
            key: _segment(f"{segments}:{entry.line}", entry, audio)
            for key, entry in read_kaldi_table(segments).items()
        }
    texts, speakers, slots = {}, {}, {}
    if (path := folder / "text").is_file():
        texts = {key: entry.value for key, entry in read_kaldi_table(path).items()}
        warn_of_strays(path, texts, audio)
    if (path := folder / "utt2spk").is_file():
        speakers = read_speakers(path)
    if (path := folder / "slots.json").is_file():
        slots = _read_slots(path)
        warn_of_strays(path, slots, audio)
    columns = read_columns(folder, speakers)
    return [
        replace(
            utterance,
            text=texts.get(key),
            speaker=speakers.get(key),
            slots=slots.get(key),
            columns=columns.get(key, {}),
        )
        for key, utterance in audio.items()
    ]


def read_columns(folder: Path, speakers: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Each utterance's values from files such as utt2accent and spk2gender."""
    columns: dict[str, dict[str, str]] = {}
    for path in sorted(folder.glob("[us][tp][tk]2*")):
        kind, name = path.name[:3], path.name[4:]
        if path.suffix or name in ("spk", "utt") or not path.is_file():
            continue
        with contextlib.suppress(InputError):  # few commands need them, and --by says if it does
            table = read_kaldi_table(path)
            owners = speakers.items() if kind == "spk" else zip(table, table, strict=True)
            for key, owner in owners:
                if owner in table:
                    columns.setdefault(key, {})[name] = table[owner].value
    return columns


def read_speakers(path: Path) -> dict[str, str]:
    """Each utterance's speaker, from a file like utt2spk."""
    return {key: entry.value for key, entry in read_kaldi_table(path).items() if entry.value}


def warn_of_strays(path: Path, labelled: Collection[str], audio: Collection[str]) -> None:
    if strays := [key for key in labelled if key not in audio]:
        logger.warning("%s: no audio is listed for %s, so left out", path, some_of(strays))
    if strays := [key for key in audio if key not in labelled]:
        logger.warning("%s: has no entry for %s", path, some_of(strays))


def _recording(scp: Path, entry: Entry) -> Utterance:
    written = entry.value
    if len(written) > 1 and written[0] == written[-1] and written[0] in "\"'":
        written = written[1:-1]
    if not written:
        problem = f"{entry.id[:80]!r} has no path; write an id, a space and the audio file"
    elif written.endswith("|") or written.startswith("|"):
        problem = (
            "this is a shell command, and harpynet never runs one; give the audio file's own "
            "path (any format and rate will do), or run the command yourself and save its output"
        )
    elif re.search(r"\.ark:\d+$", written):
        problem = "audio inside an archive is not read; extract it with Kaldi's wav-copy"
    else:
        return Utterance(entry.id, locate_audio(written, scp.parent))
    return Utterance(entry.id, str(scp), problem=f"{scp}:{entry.line}: {problem}")


def _segment(place: str, entry: Entry, recordings: Mapping[str, Utterance]) -> Utterance:
    fields = entry.value.split()
    try:
        if len(fields) < 3 or not re.fullmatch(r"\d{0,3}", " ".join(fields[3:])):
            raise InputError(f"{place}: write an id, a recording's id, a start and an end")
        if fields[0] not in recordings:
            raise InputError(f"{place}: wav.scp has no recording {fields[0][:80]!r}; add it")
        start = parse_seconds(place, fields[1])
        end = None if re.fullmatch(r"-1(\.0*)?", fields[2]) else parse_seconds(place, fields[2])
        check_span(place, start, end)
    except InputError as error:
        return Utterance(entry.id, place.rpartition(":")[0], problem=str(error))
    channel = int(fields[3]) + 1 if fields[3:] else None  # Kaldi counts channels from 0
    whole = recordings[fields[0]]
    recording = whole.recording or whole.id
    return replace(whole, id=entry.id, start=start, end=end, channel=channel, recording=recording)


def _read_slots(path: Path) -> dict[str, dict[str, str]]:
    table = parse_json(path, read_text(path))
    if not isinstance(table, dict):
        raise InputError(f"{path}: must be one JSON object that gives each id its slots")
    return {key: as_slots(f"{path}: {key[:80]!r}", slots) for key, slots in table.items()}


# ── Kaldi archives of matrices, and the script files (feats.scp) that point into them ─────────────
# An archive is a run of entries, each a key, a space and a matrix: as text, as plain floats, or
# compressed in one of three ways. kaldi-io writes them. They are read here, since it trusts the
# sizes that a file claims and cannot read the compressed ones.

MAX_VALUES = 2**29  # in one matrix

# Kaldi leaves four zero bytes after an empty compressed matrix.
_GAP = re.compile(rb"(?:\xef\xbb\xbf)?[\s\0]*")
_KEY = re.compile(rb"([^\s\0]{1,4096})[ \t]")
_OPENING = re.compile(rb"\0B(FM|DM|CM|CM2|CM3) |\s*(\[)")
_VALUE_TYPES = {"FM": "<f4", "DM": "<f8", "CM": "u1", "CM2": "<u2", "CM3": "u1"}
_QUARTILE_CODES = (0, 64, 192, 255)  # the bytes that stand for a column's least, quartiles, most
_PLACE = re.compile(r"([^|]+):(\d{1,18})(\[.*\])?")


class _Layout(NamedTuple):
    kind: str
    start: int  # of the values
    end: int
    shape: tuple[int, int] = (0, 0)
    least: float = 0.0  # of compressed values
    span: float = 0.0


def list_archive(path: Path) -> list[Utterance]:
    """Its entries. Damage ends the list, with an utterance that has the `problem`."""
    utterances: list[Utterance] = []
    at = 0
    with _mapped(path) as data:
        while (at := _GAP.match(data, at).end()) < len(data):  # type: ignore[union-attr]
            key = _KEY.match(data, at)
            name = key[1].decode(errors="backslashreplace") if key else ""
            try:
                layout = _layout(data, key.end() if key else len(data))
            except InputError as error:
                place = f"the entry after {utterances[-1].id[:80]!r}" if utterances else "it"
                utterances.append(Utterance("", str(path), problem=f"{path}: {place} {error}"))
                break
            assert key
            utterances.append(Utterance(name, str(path), offset=key.end()))
            at = layout.end
    if not utterances:
        raise InputError(f"{path}: holds no matrices; write it again")
    return _with_speakers(utterances, path.parent)


def is_script_of_matrices(path: Path) -> bool:
    """As opposed to a list of recordings, which has the same suffix."""
    if path.name.lower() == "wav.scp":
        return False
    return any(_PLACE.fullmatch(entry.value) for entry in read_kaldi_table(path).values())


def list_script(path: Path) -> list[Utterance]:
    utterances = [_pointed_at(path, entry) for entry in read_kaldi_table(path).values()]
    return _with_speakers(utterances, path.parent)


def _pointed_at(script: Path, entry: Entry) -> Utterance:
    place = _PLACE.fullmatch(entry.value)
    if place and not place[3]:
        return Utterance(entry.id, locate_audio(place[1], script.parent), offset=int(place[2]))
    problem = (
        f"{script}:{entry.line}: only whole matrices, as in 'feats.ark:14', are read, and no "
        "command is run; write them out with Kaldi's copy-feats"
    )
    return Utterance(entry.id, str(script), problem=problem)


def _with_speakers(utterances: list[Utterance], folder: Path) -> list[Utterance]:
    speakers = read_speakers(path) if (path := folder / "utt2spk").is_file() else {}
    return [replace(utterance, speaker=speakers.get(utterance.id)) for utterance in utterances]


def read_matrix(path: PathLike, offset: int) -> Float32Array:
    """Raises an InputError that says what is wrong with the matrix, and leaves naming it."""
    with _mapped(Path(path)) as data:
        layout = _layout(data, offset)
        content = data[layout.start : layout.end]
    with np.errstate(all="ignore"):  # whoever uses the values checks them
        matrix = _from_text(content) if layout.kind == "[" else _from_binary(content, layout)
        return np.ascontiguousarray(matrix, np.float32)


def write_matrix(file: BinaryIO, key: str, matrix: Float32Array) -> int:
    """Returns the matrix's offset, if the file has offsets."""
    file.write(f"{escape_id(key)} ".encode(errors="backslashreplace"))  # kaldi-io's are Latin-1
    offset = file.tell() if file.seekable() else 0
    # It gets no name, which it might run as a command, and it insists on this mode.
    matrix = matrix if matrix.size else matrix.reshape(0, 0)  # Kaldi has no other empty shape
    _kaldi_io().write_mat(SimpleNamespace(mode="wb", write=file.write), matrix)
    return offset


@functools.cache
def _kaldi_io() -> ModuleType:
    """On import it prints a warning and edits the environment."""
    before = {name: os.environ.get(name) for name in ("PATH", "KALDI_ROOT")}
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return importlib.import_module("kaldi_io")
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextlib.contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap | bytes]:
    with reading(path):
        if not path.is_file() and path.stat():
            raise InputError(f"{path}: is not a plain file; save the archive to one")
        with path.open("rb") as file:
            if not path.stat().st_size:
                yield b""
                return
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield data


def _layout(data: mmap.mmap | bytes, at: int) -> _Layout:
    not_a_matrix = InputError("is not a Kaldi matrix; give features or log-likelihoods")
    cut_short = InputError("is cut short; write the archive again")
    if not (opening := _OPENING.match(data, at)):
        raise not_a_matrix
    kind, at = (opening[1] or opening[2]).decode(), opening.end()
    if kind == "[":
        if (end := data.find(b"]", at)) < 0:
            raise cut_short
        return _Layout(kind, at, end + 1)

    header = struct.Struct("<ffii" if kind.startswith("CM") else "<xixi")
    if at + header.size > len(data):
        raise cut_short
    *bounds, rows, columns = header.unpack_from(data, at)
    if min(rows, columns) < 0 or (rows > 0 and not columns):
        raise not_a_matrix
    start = at + header.size
    end = start + rows * columns * np.dtype(_VALUE_TYPES[kind]).itemsize
    end += 8 * columns if kind == "CM" else 0
    if end > len(data):
        raise cut_short
    if rows * columns > MAX_VALUES:
        raise InputError(f"has over {MAX_VALUES:,} values; cut it into utterances")
    return _Layout(kind, start, end, (rows, columns), *bounds)


def _from_text(content: bytes) -> np.ndarray:
    rows = [fields for line in content[:-1].splitlines() if (fields := line.split())]
    try:
        return np.array(rows, np.float64) if rows else np.zeros((0, 0))
    except ValueError:
        raise InputError("is not rows of numbers of one length; write it again") from None


def _from_binary(content: bytes, layout: _Layout) -> np.ndarray:
    def expanded(codes: np.ndarray) -> np.ndarray:
        return layout.least + np.float32(layout.span / np.iinfo(codes.dtype).max) * codes

    if layout.kind != "CM":
        values = np.frombuffer(content, _VALUE_TYPES[layout.kind]).reshape(layout.shape)
        return values if values.dtype.kind == "f" else expanded(values)
    rows, columns = layout.shape
    quartiles = expanded(np.frombuffer(content, "<u2", 4 * columns)).reshape(columns, 4)
    codes = np.frombuffer(content, "u1")[8 * columns :].reshape(columns, rows)
    matrix = np.empty((columns, rows), np.float32)
    for column, marks in enumerate(quartiles):
        matrix[column] = np.interp(codes[column], _QUARTILE_CODES, marks)
    return matrix.T


# ── The file that `features` writes beside an archive, to say where its recordings pause ──────────
# Recognition cuts audio at pauses that it finds in the spectrum, which no matrix holds. With this
# file a matrix is cut at the same frames. Entries are known by their offset and checksum, so the
# file is ignored once another program has rewritten the archive.

FORMAT_VERSION = 1


class Activity(NamedTuple):
    levels: Float32Array  # (frames,) the first cepstrum, or NaN in digital silence
    active: BoolArray  # (frames,) whether there is more than background
    front_end: Mapping[str, Any] = {}  # the settings that made the matrix, if they were noted


Pauses = dict[tuple[int, int], Activity]  # by `entry_key`


def entry_key(offset: int, matrix: Float32Array) -> tuple[int, int]:
    return offset, zlib.crc32(matrix.ravel().data)


def write_pauses(archive: PathLike, pauses: Pauses, front_end: Mapping[str, Any]) -> None:
    entries = [(*key, len(activity.levels)) for key, activity in pauses.items()]
    levels = np.concatenate([activity.levels for activity in pauses.values()])
    active = np.concatenate([activity.active for activity in pauses.values()])
    arrays = {"entries": np.array(entries, np.int64), "levels": levels, "active": active}
    arrays["front_end"] = np.frombuffer(json.dumps(front_end).encode(), np.uint8)
    write_arrays(_beside(archive), {"version": np.array(FORMAT_VERSION), **arrays})


def activity_of(archive: PathLike, offset: int, matrix: Float32Array) -> Activity | None:
    if not (path := _beside(archive)).is_file():
        return None
    note_reading(path)
    found = _read(path.absolute(), stamp_of(path)).get(entry_key(offset, matrix))
    return found if found and len(found.levels) == len(matrix) else None


def _beside(archive: PathLike) -> Path:
    return Path(f"{archive}.pauses")


@functools.lru_cache(maxsize=4)
def _read(path: Path, stamp: Stamp | None) -> Pauses:
    arrays = read_arrays(path)
    try:
        check_version(int(arrays["version"]), FORMAT_VERSION, path)
        levels = arrays["levels"].astype(np.float32, casting="equiv").ravel()
        active = arrays["active"].astype(bool, casting="equiv").reshape(len(levels))
        noted = dict(json.loads(arrays["front_end"].tobytes())) if "front_end" in arrays else {}
        pauses, end = {}, 0
        for offset, checksum, n_frames in arrays["entries"].tolist():
            frames = slice(end, end := end + n_frames)
            pauses[offset, checksum] = Activity(levels[frames], active[frames], noted)
        return pauses
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path}: is damaged; delete it, or run `features` again") from None
