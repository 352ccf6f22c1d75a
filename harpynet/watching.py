"""Tells when the files that something was made from have changed."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from harpynet.cache import cache_folder
from harpynet.files import PathLike, on_reading


class FileWatch:
    """Notes the files that harpynet reads, or looks for, in its `with` block on this thread."""

    def __init__(self) -> None:
        self._states: dict[Path, object] = {}

    def __enter__(self) -> Self:
        self._token = on_reading.set(self._note)
        return self

    def __exit__(self, *exception: object) -> None:
        on_reading.reset(self._token)

    def changed(self) -> list[Path]:
        """Those that were edited, replaced, made or removed since they were read, or since the
        last call."""
        before, self._states = self._states, {path: _state(path) for path in self._states}
        return [path for path in before if before[path] != self._states[path]]

    def _note(self, name: PathLike) -> None:
        path = Path(name).absolute()
        if path not in self._states and not _is_cached(path):
            self._states[path] = _state(path)


def _is_cached(path: Path) -> bool:
    return path.suffix == ".npz" and path.is_relative_to(cache_folder().absolute())


def _state(path: Path) -> object:
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
    return None
