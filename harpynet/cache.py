"""The disk cache of things that take long to make. Losing it costs time and nothing else."""

import contextlib
import ctypes
import hashlib
import os
import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

import platformdirs

from harpynet.archive import Arrays, read_arrays, write_arrays
from harpynet.errors import InputError
from harpynet.files import PathLike, reading

SIZE_LIMIT = 2 * 2**30  # bytes; past it, the entries used longest ago go

_bypassed: ContextVar[str | None] = ContextVar("bypassed", default=None)


def cache_folder() -> Path:
    return Path(os.environ.get("HARPYNET_CACHE") or platformdirs.user_cache_dir("harpynet"))


def fingerprint(path: PathLike) -> str:
    """Stands for a file's contents in a cache key. Times and names can lie about edits."""
    size = checksum = 0
    with reading(path), Path(path).open("rb") as file:
        if not file.seekable():
            raise InputError(f"{path}: is a pipe, which can be read only once; save it to a file")
        while block := file.read(2**20):
            size, checksum = size + len(block), zlib.crc32(block, checksum)
    return f"{size}:{checksum}"


@contextlib.contextmanager
def bypassing(kind: str) -> Iterator[None]:
    """In this block, things of this kind are built afresh, and not kept."""
    token = _bypassed.set(kind)
    try:
        yield
    finally:
        _bypassed.reset(token)


def cached_arrays(kind: str, key: object, build: Callable[[], Arrays]) -> Arrays:
    """What `build` returns, from the cache if it was built before under an equal `repr(key)`.

    The key must hold everything that the result depends on, a version of `build` included.
    """
    if kind == _bypassed.get():
        return build()
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    path = cache_folder() / f"{kind}-{digest}.npz"
    with contextlib.suppress(OSError):
        os.utime(path)
    with contextlib.suppress(InputError):
        return read_arrays(path)
    arrays = build()
    with contextlib.suppress(OSError, InputError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_arrays(path, arrays)
        _evict_old_entries(path.parent)
    _return_freed_memory()
    return arrays


def _return_freed_memory() -> None:
    """glibc keeps what building freed for this thread alone, and others would take more."""
    with contextlib.suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def _evict_old_entries(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.glob(f"*-{'[0-9a-f]' * 32}.npz")]
    entries.sort(key=lambda entry: entry[0].st_mtime, reverse=True)
    total = 0
    for rank, (stat, path) in enumerate(entries):
        total += stat.st_size
        if rank > 0 and total > SIZE_LIMIT:
            path.unlink(missing_ok=True)
