"""Keeps track of the files that are read, for two ends: that no output takes the place of an
input, and that a server can tell when what it loaded has changed.

Every reader goes through `files.reading`, which calls `note_reading`.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, Self

from harpynet.errors import OptionError
from harpynet.storage.bundled import cache_folder

# For all threads, the outputs that are reserved, each with the files that were read since.
_reserved: list[tuple[Path, set[tuple[int, int]]]] = []
_watch: ContextVar["FileWatch | None"] = ContextVar("watch", default=None)


class Stamp(NamedTuple):
    """Differs once a file has been edited or replaced."""

    size: int
    modified: int  # nanoseconds
    changed: int  # likewise; unlike that time, no program can set it
    inode: int


def stamp_of(path: str | os.PathLike[str]) -> Stamp | None:
    """None if there is no such file."""
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    return None


def note_reading(path: str | os.PathLike[str]) -> None:
    for output, read in _reserved:
        if identity := _identity(path):
            if output.is_file() and identity == _identity(output):
                raise _would_be_lost(path)
            read.add(identity)
    if watch := _watch.get():
        watch._note(Path(path).absolute())


@contextmanager
def reserved_for_output(path: Path) -> Iterator[None]:
    """While this lasts, reading the file is an error: it would be lost when it is written over.

    The files of a folder are not named yet, so each goes through `check_unread` when it is.
    """
    _reserved.append(reservation := (path, set[tuple[int, int]]()))
    try:
        yield
    finally:
        _reserved.remove(reservation)


def check_unread(output: Path) -> None:
    if any(_identity(output) in read for _, read in _reserved):
        raise _would_be_lost(output)


def _identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        return status.st_dev, status.st_ino
    return None


def _would_be_lost(path: object) -> OptionError:
    return OptionError(f"{path}: is an input, and would be lost; give the output another name")


class FileWatch:
    """Notes the files that harpynet reads, or looks for, in its `with` block on this thread."""

    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp | None] = {}

    def __enter__(self) -> Self:
        self._token = _watch.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _watch.reset(self._token)

    def changed(self) -> list[Path]:
        """Those that were edited, replaced, made or removed since they were read, or since the
        last call."""
        before, self._stamps = self._stamps, {path: stamp_of(path) for path in self._stamps}
        return [path for path in before if before[path] != self._stamps[path]]

    def _note(self, path: Path) -> None:
        is_cached = path.suffix == ".npz" and path.is_relative_to(cache_folder().absolute())
        if path not in self._stamps and not is_cached:
            self._stamps[path] = stamp_of(path)
