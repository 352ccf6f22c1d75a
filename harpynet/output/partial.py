"""Files that hold only a part of a result, because its run was interrupted.

A part of `talk.srt` is written as `talk.partial.srt`, so nothing takes it for the whole. The cache
notes each such file. One is replaced or removed only while it is as it was written, since somebody
may have begun to correct it.
"""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from harpynet.storage.bundled import cache_folder
from harpynet.storage.files import written_whole


def write_partial(whole: Path, data: bytes) -> Path:
    remove_partial(whole)
    path = next(itertools.filterfalse(os.path.lexists, _names(whole)))
    with written_whole(path) as file:
        file.write(data)
    note_partial(path)
    return path


def remove_partial(whole: Path) -> None:
    for path in itertools.takewhile(os.path.lexists, _names(whole)):
        with contextlib.suppress(OSError):
            _note_of(path).unlink()
            path.unlink()


def note_partial(path: Path) -> None:
    with contextlib.suppress(OSError):
        note = _note_of(path)
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()


def is_partial(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return _note_of(path).exists()
    return False


def _names(whole: Path) -> Iterator[Path]:
    for number in itertools.count(1):
        mark = "partial" if number == 1 else f"partial-{number}"
        yield whole.with_name(f"{whole.stem}.{mark}{whole.suffix}")


def _note_of(path: Path) -> Path:
    status = path.stat()
    stamp = ascii((path.name, status.st_size, status.st_mtime_ns))
    return cache_folder() / "partial" / hashlib.sha256(stamp.encode()).hexdigest()[:32]
