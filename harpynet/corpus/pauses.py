"""The file that `features` writes beside an archive, to say where its recordings pause.

Recognition cuts audio at pauses that it finds in the spectrum, which no matrix holds. With this
file a matrix is cut at the same frames. Entries are known by their offset and checksum, so the
file is ignored once another program has rewritten the archive.
"""

import functools
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array
from harpynet.errors import InputError
from harpynet.storage.archive import read_arrays, write_arrays
from harpynet.storage.file_watch import Stamp, note_reading, stamp_of
from harpynet.storage.files import PathLike
from harpynet.storage.versions import check_version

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
