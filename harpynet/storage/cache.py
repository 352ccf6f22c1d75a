"""The disk cache of things that take long to make. Losing it costs time and nothing else."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from harpynet.errors import InputError
from harpynet.storage.archive import Arrays, read_arrays, write_arrays
from harpynet.storage.bundled import cache_folder
from harpynet.storage.files import PathLike, reading, writing
from harpynet.threads import return_freed_memory

SIZE_LIMIT = 4 * 2**30  # bytes; past it, the entries used longest ago go
KERNEL_DAYS = 30  # for which compiled code is kept unused
_CHECKSUMS, _RECORD = "checksums", "arrays.npy"
_HEX = "[0-9a-f]"

_bypassed: ContextVar[str | None] = ContextVar("bypassed", default=None)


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
    path = _entry(kind, key).with_suffix(".npz")
    with contextlib.suppress(OSError):
        os.utime(path)
    with contextlib.suppress(InputError):
        return read_arrays(path)
    arrays = build()
    with contextlib.suppress(OSError, InputError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_arrays(path, arrays)
        _evict_old_entries(path.parent)
    return_freed_memory()
    return arrays


def mapped_arrays(kind: str, key: object, build: Callable[[], Arrays]) -> Arrays:
    """As `cached_arrays`, for large weights. They are not copied, and processes share them."""
    if kind == _bypassed.get():
        return build()

    def write(folder: Path) -> None:
        np.save(folder / _RECORD, _as_record(build()))

    with cached_folder(kind, key, write) as folder:
        is_kept = folder == _entry(kind, key)  # Windows cannot move a draft that is mapped
        record = np.asarray(np.load(folder / _RECORD, mmap_mode="c" if is_kept else None))
    return {name: record[name] for name in record.dtype.names or ()}


def _as_record(arrays: Arrays) -> np.ndarray:
    """Each field begins a line of the processor's cache, as the data in a .npy file does."""
    *offsets, size = np.cumsum([0, *(one.nbytes + -one.nbytes % 64 for one in arrays.values())])
    formats = [(one.dtype, one.shape) for one in arrays.values()]
    fields: Any = {"names": [*arrays], "formats": formats, "offsets": offsets, "itemsize": size}
    record = np.zeros((), fields)
    for name, one in arrays.items():
        record[name] = one
    return record


@contextlib.contextmanager
def cached_folder(kind: str, key: object, build: Callable[[Path], object]) -> Iterator[Path]:
    """As `cached_arrays`, for a library that opens files itself. `build` fills an empty folder."""
    path = _entry(kind, key)
    if _is_intact(path):
        yield path
        return
    with contextlib.ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = stack.enter_context(_filled(build, path.parent))
        except OSError:
            with writing(tempfile.gettempdir()):
                draft = stack.enter_context(_filled(build, None))
        yield draft
        with contextlib.suppress(OSError):  # another process may have been quicker
            if not _is_intact(path):
                shutil.rmtree(path, ignore_errors=True)
                draft.rename(path)
                _evict_old_entries(path.parent)
    return_freed_memory()


def _entry(kind: str, key: object) -> Path:
    return cache_folder() / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"


@contextlib.contextmanager
def _filled(build: Callable[[Path], object], parent: Path | None) -> Iterator[Path]:
    """A temporary folder. If the process is killed, its name lets it be evicted in time."""
    suffix = f"-{'0' * 32}"
    with tempfile.TemporaryDirectory(suffix, "draft", parent, ignore_cleanup_errors=True) as name:
        build(folder := Path(name))
        (folder / _CHECKSUMS).write_bytes(_checksums(folder))
        yield folder


def _is_intact(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        os.utime(folder)
    with contextlib.suppress(OSError, InputError):
        return (folder / _CHECKSUMS).read_bytes() == _checksums(folder)
    return False


def _checksums(folder: Path) -> bytes:
    files = sorted(path for path in folder.iterdir() if path.name != _CHECKSUMS)
    return "".join(f"{path.name} {fingerprint(path)}\n" for path in files).encode()


# ── What the cache holds. Its folder may be one of the user's, so only our own names count ────────


def contents() -> Iterator[tuple[str, Path]]:
    """Each file or folder, and its kind."""
    folder = cache_folder()
    yield from ((path.name.partition("-")[0], path) for path in _entries(folder))
    yield from (("kernels", path) for path in _kernel_folders(folder))
    yield from (("batches", path) for path in folder.glob(f"batches/{_HEX * 32}-*.jsonl"))


def size_of(path: Path) -> int:
    size = 0
    for file in path, *path.rglob("*"):
        with contextlib.suppress(OSError):  # another process may have deleted it
            size += file.stat().st_size if file.is_file() else 0
    return size


def delete(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _entries(folder: Path) -> list[Path]:
    name = f"*-{_HEX * 32}"
    return [*folder.glob(name), *folder.glob(f"{name}.npz")]


def _kernel_folders(folder: Path) -> list[Path]:
    return list(folder.glob(f"kernels/{_HEX * 16}"))


def _evict_old_entries(folder: Path) -> None:
    entries = sorted(_entries(folder), key=lambda path: path.stat().st_mtime, reverse=True)
    total = 0
    for rank, path in enumerate(entries):
        total += size_of(path)
        if rank > 0 and total > SIZE_LIMIT:
            with contextlib.suppress(OSError):
                delete(path)


def evict_old_kernels(folder: Path) -> None:
    """Those of other releases, which nothing touches any more."""
    for path in _kernel_folders(folder):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > KERNEL_DAYS * 86400:
                delete(path)
